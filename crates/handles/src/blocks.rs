//! Results in the debugger's memory, all of which are freed again unless the whole succeeds.

use std::ffi::{c_char, c_void};
use std::ptr::{self, NonNull};

use mpiscope_abi::plugin::Debugger;

use crate::error::{Error, Result};

/// The blocks of one result.
pub struct Blocks {
    debugger: Debugger,
    allocated: Vec<NonNull<c_void>>,
}

impl Blocks {
    pub fn new(debugger: Debugger) -> Self {
        let allocated = Vec::new();
        Self {
            debugger,
            allocated,
        }
    }

    /// A copy of `items`, or null if there are none.
    pub fn array<T: Copy>(&mut self, items: &[T]) -> Result<*mut T> {
        if items.is_empty() {
            return Ok(ptr::null_mut());
        }
        let block = self.debugger.allocate(size_of_val(items))?;
        let block = block.ok_or(Error::NoMemory)?;
        self.allocated.push(block);
        let block = block.cast::<T>().as_ptr();
        // SAFETY: the block is new, has this size, and like any from `malloc` suits a C type.
        unsafe { block.copy_from_nonoverlapping(items.as_ptr(), items.len()) };
        Ok(block)
    }

    pub fn text(&mut self, text: &str) -> Result<*mut c_char> {
        Ok(self.array(&[text.as_bytes(), b"\0"].concat())?.cast())
    }

    /// Leaves every block for the debugger to free.
    pub fn hand_over(mut self) {
        self.allocated.clear();
    }
}

impl Drop for Blocks {
    fn drop(&mut self) {
        for &block in &self.allocated {
            // SAFETY: each came from this debugger's allocator, and nobody else has seen it.
            unsafe { self.debugger.free(block) };
        }
    }
}
