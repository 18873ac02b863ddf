//! What every plugin needs in order to live inside a debugger.

mod callbacks;
mod fence;
mod slot;
mod text;

pub use callbacks::{Debugger, Image, Misuse, Process, destroy, out};
pub use fence::{Panicked, fence};
pub use slot::DebuggerSlot;
pub use text::{TextField, set_text};
