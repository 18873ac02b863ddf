//! Keeps panics from reaching the debugger, which they would abort.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

/// A fault in the plugin itself.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("internal error in mpiscope's plugin\nhelp: please report it, with your MPI's release")]
pub struct Panicked;

/// Runs the body of an exported function, turning a panic into an error and printing nothing.
///
/// For plugins only: it silences all panics of the copy of `std` that it is linked with.
pub fn fence<T, E: From<Panicked>>(body: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    static SILENCE: Once = Once::new();
    SILENCE.call_once(|| panic::set_hook(Box::new(|_| {})));
    // A walk's state is replaced whole, so a panic leaves nothing half-built for the next call.
    panic::catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|_| Err(Panicked.into()))
}
