//! Standing between a user and a launcher: signals, the ranks' roll call, and the MPIR starter.

mod helper;
mod launcher;
mod linkage;
mod private_directory;
mod pulse;
mod roll_call;
mod signals;
pub mod starter;
mod tree;
mod world;

pub use helper::run_helper;
pub use launcher::{Launcher, Wakeup, exit_as};
pub use linkage::{is_static, lacks_library, plugin_path};
pub use private_directory::{DirectoryError, PrivateDirectory, fits_ld_preload, private_directory};
pub use pulse::{Moved, Pulse};
pub use roll_call::{Abort, RollCall};
pub use signals::PatientInput;
pub use tree::end_family;
pub(crate) use tree::family;
pub use world::World;
