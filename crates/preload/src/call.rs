//! A call that a trampoline has caught, on its way to a handler.

use std::ffi::c_int;
use std::io::Write;
use std::marker::PhantomData;

use mpiscope_inspect::Address;
use mpiscope_inspect::recorder::table::Awaits;

use crate::abi::{self, abi};
use crate::function::Entry;
use crate::nesting::nested_call;
use crate::profile;
use crate::recorder::{self, Update, address_of, array_of, publish};
use crate::thread::{self, Thread};
use crate::trampoline::{self, Frame, MAX_ARGUMENTS, Word};

/// MPI's code for success, in every interface.
pub const SUCCESS: c_int = 0;

/// Defines [`Handlers`](crate::function::Handlers) that run `$body` on the program's own calls.
macro_rules! handlers {
    ($($(#[$meta:meta])* $name:ident = |$call:ident| $body:expr;)*) => {$(
        $(#[$meta])*
        pub const fn $name() -> $crate::function::Handlers {
            extern "C-unwind" fn handle<const PLAIN: bool>(
                frame: *const $crate::trampoline::Frame,
                entry: &'static $crate::function::Entry,
            ) -> std::ffi::c_int {
                $crate::call::dispatch(frame, entry, PLAIN, #[inline(always)] |$call| $body)
            }
            [handle::<false>, handle::<true>]
        }
    )*};
}
pub(crate) use handlers;

/// The arguments of a call, and where it is going.
#[derive(Clone, Copy)]
pub struct Call {
    frame: *const Frame,
    /// What was called.
    pub entry: &'static Entry,
    thread: *mut Thread,
    plain: bool,
}

impl Call {
    /// The call whose trampoline left `frame`.
    #[inline(always)]
    pub fn new(frame: *const Frame, entry: &'static Entry, plain: bool) -> Self {
        Self {
            frame,
            entry,
            thread: thread::current(),
            plain,
        }
    }

    /// Whether it is known to need neither a lock nor a call site.
    #[inline(always)]
    pub fn is_plain(self) -> bool {
        self.plain
    }

    /// Begins an update of the recorder.
    #[inline(always)]
    pub fn update(self) -> Update {
        self.access().marked()
    }

    /// As [`recorder::access`].
    #[inline(always)]
    pub fn access(self) -> Update {
        if self.plain {
            Update::begin(false)
        } else {
            recorder::access()
        }
    }

    /// The argument at `index`.
    #[inline(always)]
    pub fn word(self, index: usize) -> Word {
        // SAFETY: the trampoline's frame outlives the call.
        unsafe { trampoline::argument(self.frame, index).read() }
    }

    /// The `int` argument at `index`.
    #[inline(always)]
    pub fn int(self, index: usize) -> c_int {
        // Otherwise neighbours are fetched as one vector, which waits for both pushes to retire.
        // SAFETY: as for `word`.
        unsafe {
            trampoline::argument(self.frame, index)
                .cast::<c_int>()
                .read_volatile()
        }
    }

    /// The count at `index`. MPI rejects a negative one, so its value here does not matter.
    #[inline(always)]
    pub fn count(self, index: usize) -> u64 {
        self.word(index) & self.entry.count_mask
    }

    /// The handle at `index`, which is not a file.
    #[inline(always)]
    pub fn handle(self, index: usize) -> Word {
        self.word(index) & abi().handle_mask
    }

    /// The `int` that a successful call has stored through the argument at `index`.
    #[inline(always)]
    pub fn result(self, index: usize) -> c_int {
        // SAFETY: MPI has just written there.
        unsafe { (self.word(index) as *const c_int).read() }
    }

    /// The first `N` arguments.
    #[inline(always)]
    pub fn arguments<const N: usize>(self) -> [Word; N] {
        std::array::from_fn(|index| self.word(index))
    }

    /// Makes the call that the program asked for.
    pub fn forward(self) -> c_int {
        self.forward_with::<MAX_ARGUMENTS>(self.arguments())
    }

    /// Makes it with these arguments: the program's, but for a status that it did not want.
    #[inline(always)]
    pub fn forward_with<const N: usize>(self, arguments: [Word; N]) -> c_int {
        let next = self.entry.next.address();
        // SAFETY: the program vouches for its own arguments.
        unsafe { trampoline::call(next.unwrap_or_else(|| missing(self.entry)), arguments) }
    }

    /// The calling thread. The reference must not be held while MPI runs, which may re-enter.
    #[inline(always)]
    pub fn thread<'a>(self) -> &'a mut Thread {
        // SAFETY: handlers are given only calls that have a thread, which no other thread changes.
        unsafe { &mut *self.thread }
    }

    /// Shows a reader what the call waits for, until the result is dropped.
    #[inline(always)]
    pub fn awaits<T>(self, what: Awaits, items: &[T]) -> Waiting<'_> {
        let call = &mut self.thread().record.call;
        publish(&mut call.awaited, array_of(items));
        publish(&mut call.awaits, what);
        Waiting(self, PhantomData)
    }

    /// Shows a reader that the wait is over.
    #[inline(always)]
    pub fn awaits_nothing(self) {
        publish(&mut self.thread().record.call.awaits, Awaits::Nothing);
    }

    /// Its call site, if sites are kept.
    #[inline(always)]
    pub fn site(self) -> Address {
        self.thread().record.call.site
    }

    /// Whether it counts towards a profile.
    #[inline(always)]
    pub fn is_timed(self) -> bool {
        !self.plain && self.thread().record.call.began != 0
    }
}

/// A wait that readers see. It borrows what it shows them.
#[must_use]
pub struct Waiting<'a>(Call, PhantomData<&'a ()>);

impl Drop for Waiting<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.awaits_nothing();
    }
}

/// Does what the loader would have done about the call without this library.
#[cold]
fn missing(entry: &Entry) -> ! {
    let name = entry.next.name.to_string_lossy();
    let _ = writeln!(
        std::io::stderr(),
        "mpiscope: {name} was called, but no loaded MPI has it"
    );
    // SAFETY: it takes any status.
    unsafe { libc::_exit(127) }
}

/// Runs `forward`, and also `failed` if an error handler throws a C++ exception out of it.
#[inline(always)]
pub fn noting_throw<T>(forward: impl FnOnce() -> T, failed: impl FnMut()) -> T {
    struct Guard<F: FnMut()>(F);
    impl<F: FnMut()> Drop for Guard<F> {
        fn drop(&mut self) {
            self.0();
        }
    }
    let guard = Guard(failed);
    let result = forward();
    std::mem::forget(guard);
    result
}

/// Marks the thread as outside MPI again, even if an error handler throws.
struct Inside(Call);

impl Drop for Inside {
    #[inline(always)]
    fn drop(&mut self) {
        let thread = self.0.thread();
        if self.0.is_timed() {
            profile::end(thread);
        }
        publish(&mut thread.record.call.function, Address::NULL);
    }
}

/// Runs `handler` on a call that the program made, and passes any other straight on.
#[inline(always)]
pub fn dispatch(
    frame: *const Frame,
    entry: &'static Entry,
    plain: bool,
    handler: impl FnOnce(Call) -> c_int,
) -> c_int {
    let call = Call::new(frame, entry, plain);
    if call.thread.is_null() {
        first_call(frame, entry)
    } else if !call.thread().record.call.function.is_null() {
        nested_call(frame, entry)
    } else {
        enter(call, handler)
    }
}

#[inline(always)]
fn enter(call: Call, handler: impl FnOnce(Call) -> c_int) -> c_int {
    let thread = call.thread();
    thread.record.call.frame = address_of(call.frame);
    thread.record.call.function = call.entry.address();
    if !call.plain
        && let Some(profiler) = &mut thread.profiler
    {
        // SAFETY: the trampoline's frame outlives the call.
        profiler.begin(&mut thread.record, unsafe { &*call.frame }, call.entry);
    }
    let inside = Inside(call);
    handler(inside.0)
}

#[cold]
fn first_call(frame: *const Frame, entry: &'static Entry) -> c_int {
    let known = abi::detect().is_some();
    recorder::start(known);
    if !known && !entry.signature.any_abi {
        return Call::new(frame, entry, false).forward();
    }
    thread::adopt();
    let result = entry.handlers[0](frame, entry);
    if !known {
        thread::release();
    }
    result
}
