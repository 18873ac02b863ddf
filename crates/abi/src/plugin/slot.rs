//! Where a plugin keeps the debugger between calls.

use std::sync::{PoisonError, RwLock};

use super::{Debugger, Misuse};
use crate::sys::mqs_basic_callbacks;

/// The debugger, once it has given its basic callbacks.
pub struct DebuggerSlot(RwLock<Result<Debugger, Misuse>>);

impl DebuggerSlot {
    /// An empty slot, which the function named `filler` will fill.
    pub const fn new(filler: &'static str) -> Self {
        Self(RwLock::new(Err(Misuse::TooEarly(filler))))
    }

    /// The debugger, or why there is none.
    pub fn get(&self) -> Result<Debugger, Misuse> {
        *self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes the callbacks. A null table leaves the slot as it was.
    ///
    /// # Safety
    /// As for [`Debugger::new`].
    pub unsafe fn fill(&self, table: *const mqs_basic_callbacks) -> Result<(), Misuse> {
        // SAFETY: the caller's promise.
        let debugger = unsafe { Debugger::new(table) }?;
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = Ok(debugger);
        Ok(())
    }
}
