//! Stepping from a frame to its caller's, by a rule worked out once for each return address.

use std::mem::MaybeUninit;
use std::ops::Range;

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, NativeEndian, RegisterRule, UnwindContext,
    UnwindSection, X86_64,
};

use crate::modules::Module;
use crate::trampoline::{Frame, Word};

/// A frame, as its callee's return will leave it.
pub struct Cursor {
    /// Where it will go on.
    pub return_address: Word,
    stack_pointer: Word,
    frame_pointer: Word,
}

impl Cursor {
    /// The frame that called a trampoline.
    #[inline(always)]
    pub fn new(frame: &Frame) -> Self {
        Self {
            return_address: frame.return_address,
            stack_pointer: (&raw const *frame).wrapping_add(1) as Word,
            frame_pointer: frame.frame_pointer,
        }
    }

    /// Whether it lies on `stack`. A coroutine's does not, and we cannot tell where that ends.
    #[inline(always)]
    pub fn is_on(&self, stack: &Range<Word>) -> bool {
        stack.contains(&self.stack_pointer)
    }

    /// Moves to the caller, unless that would lead off the stack that ends at `top`.
    #[inline(always)]
    pub fn step(&mut self, rule: &Rule, top: Word) -> Option<()> {
        let base = if rule.from_frame_pointer {
            self.frame_pointer
        } else {
            self.stack_pointer
        };
        let caller = base.wrapping_add(rule.frame_size);
        if caller > top || caller < self.stack_pointer + rule.lowest_read {
            return None;
        }
        // SAFETY: these words lie between this frame and the top of its stack.
        unsafe {
            self.return_address = ((caller - 8) as *const Word).read_unaligned();
            if rule.lowest_read > 8 {
                self.frame_pointer = ((caller - rule.lowest_read) as *const Word).read_unaligned();
            }
        }
        self.stack_pointer = caller;
        Some(())
    }
}

/// How to leave a frame.
#[derive(Clone, Copy)]
pub struct Rule {
    from_frame_pointer: bool,
    /// What to add to that register to get the caller's stack pointer.
    frame_size: u64,
    /// How far below that the caller's frame pointer is saved; 8 if it is not.
    lowest_read: u64,
}

impl Rule {
    /// The rule in the module's unwind tables, if they have one of the usual form.
    pub fn at(module: &Module, return_address: Word) -> Option<Self> {
        let index = module.unwind_index()?;
        let bases = BaseAddresses::default().set_eh_frame_hdr(index);
        let header = EhFrameHdr::new(module.bytes_from(index)?, NativeEndian);
        let header = header.parse(&bases, 8).ok()?;
        let start = header.eh_frame_ptr().direct().ok()?;
        let frames = EhFrame::new(module.bytes_from(start)?, NativeEndian);
        let (bases, call) = (bases.set_eh_frame(start), return_address - 1);
        let mut context = Box::new(UnwindContext::new());
        let row = header.table()?.unwind_info_for_address(
            &frames,
            &bases,
            &mut context,
            call,
            EhFrame::cie_from_offset,
        );
        let row = row.ok()?;

        let &CfaRule::RegisterAndOffset { register, offset } = row.cfa() else {
            return None;
        };
        let lowest_read = match row.register(X86_64::RBP) {
            None | Some(RegisterRule::SameValue) => 8,
            Some(RegisterRule::Offset(offset @ ..-8)) => offset.unsigned_abs(),
            _ => return None,
        };
        let usual = [X86_64::RSP, X86_64::RBP].contains(&register)
            && row.register(X86_64::RA) == Some(RegisterRule::Offset(-8));
        usual.then_some(Self {
            from_frame_pointer: register == X86_64::RBP,
            frame_size: offset.try_into().ok()?,
            lowest_read,
        })
    }
}

/// The calling thread's stack.
pub fn this_stack() -> Range<Word> {
    let (mut attributes, mut bottom, mut size) = (MaybeUninit::uninit(), std::ptr::null_mut(), 0);
    // SAFETY: the attributes are used only once initialised.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut bottom, &mut size);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    }
    bottom as Word..bottom as Word + size as Word
}
