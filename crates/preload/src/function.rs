//! A wrapped function, and a call of one.

use std::cell::Cell;
use std::ffi::{CStr, c_int};

use crate::library;
use crate::trampoline::{self, Frame, MAX_ARGUMENTS, Word};

/// One exported name.
pub struct Entry {
    /// The name.
    pub symbol: &'static CStr,
}

/// A call that a trampoline has caught.
pub struct Call {
    frame: *const Frame,
    entry: &'static Entry,
}

impl Call {
    /// The argument at `index`.
    pub fn word(&self, index: usize) -> Word {
        // SAFETY: the trampoline's frame outlives the call.
        unsafe { trampoline::argument(self.frame, index) }
    }

    /// The `int` argument at `index`.
    pub fn int(&self, index: usize) -> c_int {
        self.word(index) as c_int
    }

    /// Makes the call that the program asked for.
    pub fn forward(&self) -> c_int {
        let arguments: [Word; MAX_ARGUMENTS] = std::array::from_fn(|index| self.word(index));
        // SAFETY: these are the program's own arguments.
        unsafe { library::call(self.entry.symbol, &arguments) }.unwrap_or(-1)
    }
}

/// Runs `handler`, unless MPI or another tool made the call on the way to serving an outer one.
pub fn dispatch(frame: *const Frame, entry: &'static Entry, handler: fn(&Call) -> c_int) -> c_int {
    thread_local!(static INSIDE: Cell<bool> = const { Cell::new(false) });
    let call = Call { frame, entry };
    if INSIDE.replace(true) {
        return call.forward();
    }
    let result = handler(&call);
    INSIDE.set(false);
    result
}
