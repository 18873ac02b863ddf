//! mpiscope as the debugger: running a plugin over any [`Target`](mpiscope_inspect::Target).
//!
//! A plugin is foreign code, and nothing here contains its crashes. Run one that is not trusted in
//! a process of its own.

mod callbacks;
mod listing;
mod queues;
mod state;

pub use callbacks::{BASIC_CALLBACKS, Debuggee, IMAGE_CALLBACKS, PROCESS_CALLBACKS};
pub use listing::{ListedCommunicator, ListedEnvelope, ListedOperation};
pub use queues::{PluginError, QueuePlugin, QueueReader};
pub use state::listed_state;
