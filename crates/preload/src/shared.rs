//! Statics that the hot path reads with no check.

use std::cell::UnsafeCell;

/// A static whose users arrange for exclusive access.
#[repr(transparent)]
pub struct Shared<T>(UnsafeCell<T>);

// SAFETY: it gives out only a raw pointer, and each use says how access is made exclusive.
unsafe impl<T> Sync for Shared<T> {}

impl<T> Shared<T> {
    /// Holds `value`.
    pub const fn new(value: T) -> Self {
        Self(UnsafeCell::new(value))
    }

    /// Where the value is.
    #[inline(always)]
    pub const fn get(&self) -> *mut T {
        self.0.get()
    }
}
