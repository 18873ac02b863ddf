//! The x86-64 calling convention: how a call's arguments are caught, and passed on.
//!
//! Every argument of a wrapped function is an integer or a pointer, so each fits one word whatever
//! the MPI's types are.

use std::ffi::c_int;

/// One argument. Above a narrower value, its bits are arbitrary.
pub type Word = u64;

/// The most that any wrapped function takes.
pub const MAX_ARGUMENTS: usize = 13;

/// The stack as a trampoline leaves it.
#[repr(C)]
pub struct Frame {
    registers: [Word; 6],
    /// The caller's `rbp`.
    pub frame_pointer: Word,
    /// Where the call returns to. The caller's stack begins just after it.
    pub return_address: Word,
}

/// A place for a C function's result, as an argument.
pub fn out<T: ?Sized>(place: &mut T) -> Word {
    (&raw mut *place).cast::<u8>() as Word
}

/// Defines an exported function that calls one of the entry's handlers with `(frame, &$entry)`.
macro_rules! trampoline {
    ($symbol:expr, $entry:path) => {
        const _: () = {
            #[unsafe(naked)]
            #[unsafe(export_name = $symbol)]
            unsafe extern "C" fn trampoline() {
                std::arch::naked_asm!(
                    ".cfi_startproc",
                    ".irp register, rbp, r9, r8, rcx, rdx, rsi, rdi",
                    "push \\register",
                    ".cfi_adjust_cfa_offset 8",
                    ".endr",
                    "mov rdi, rsp",
                    "lea rsi, [rip + {entry}]",
                    "movzx eax, byte ptr [rip + {plain}]",
                    "call [rsi + 8 * rax + {handlers}]",
                    "add rsp, 56",
                    ".cfi_adjust_cfa_offset -56",
                    "ret",
                    ".cfi_endproc",
                    entry = sym $entry,
                    plain = sym $crate::recorder::PLAIN,
                    handlers = const std::mem::offset_of!($crate::function::Entry, handlers),
                )
            }
        };
    };
}
pub(crate) use trampoline;

/// Where the argument at `index` is.
///
/// # Safety
/// `frame` is a trampoline's, and `index` is below [`MAX_ARGUMENTS`].
#[inline(always)]
pub unsafe fn argument(frame: *const Frame, index: usize) -> *const Word {
    let slot = if index < 6 { index } else { index + 2 };
    // SAFETY: further arguments follow the return address; past them lie the callers' frames.
    unsafe { frame.cast::<Word>().add(slot) }
}

/// Calls the C function at `address`.
///
/// # Safety
/// It takes at most `N` arguments, and these suit it.
#[inline(always)]
pub unsafe fn call<const N: usize>(address: Word, arguments: [Word; N]) -> c_int {
    macro_rules! call_with {
        ($($index:literal)*) => {{
            // C++ error handlers throw through MPI.
            type Function = unsafe extern "C-unwind" fn($(call_with!(@word $index)),*) -> c_int;
            // SAFETY: the caller vouches for the address and the arguments.
            unsafe {
                std::mem::transmute::<Word, Function>(address)(
                    $(arguments.get($index).copied().unwrap_or(0)),*
                )
            }
        }};
        (@word $index:literal) => { Word };
    }
    match N {
        ..=2 => call_with!(0 1),
        3..=6 => call_with!(0 1 2 3 4 5),
        7 => call_with!(0 1 2 3 4 5 6),
        _ => call_with!(0 1 2 3 4 5 6 7 8 9 10 11 12),
    }
}

/// Whether six bytes of code end with a direct call, or one through the global offset table.
pub fn is_call_by_name(code: &[u8]) -> bool {
    matches!(code, [_, 0xe8, ..] | [0xff, 0x15, ..])
}

// One word for each thread. `thread_local!` would call the loader on every access; a preloaded
// library can use the static model instead, for which Rust has no syntax.
std::arch::global_asm!(
    ".pushsection .tbss,\"awT\",@nobits",
    ".globl mpiscope_thread_word",
    ".hidden mpiscope_thread_word",
    ".balign 8",
    "mpiscope_thread_word: .zero 8",
    ".popsection",
);

/// The calling thread's word, which starts as 0.
#[inline(always)]
pub fn thread_word() -> Word {
    let word;
    // SAFETY: it reads this thread's own copy.
    unsafe {
        std::arch::asm!(
            "mov {0}, [rip + mpiscope_thread_word@GOTTPOFF]",
            "mov {0}, fs:[{0}]",
            out(reg) word,
            options(nostack, pure, readonly, preserves_flags),
        );
    }
    word
}

/// Sets the calling thread's word.
pub fn set_thread_word(word: Word) {
    // SAFETY: it writes this thread's own copy.
    unsafe {
        std::arch::asm!(
            "mov {0}, [rip + mpiscope_thread_word@GOTTPOFF]",
            "mov fs:[{0}], {1}",
            out(reg) _,
            in(reg) word,
            options(nostack, preserves_flags),
        );
    }
}
