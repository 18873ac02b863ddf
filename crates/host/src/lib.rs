//! The Linux side of mpiscope: it finds jobs, stops and reads their ranks, and reads core files.
//!
//! A [`Job`] says where each rank is. [`observe`] looks at those ranks, and returns the model.

mod binary;
mod call_sites;
mod core_file;
mod error;
mod job;
pub mod launch;
mod live;
mod look;
mod observe;
mod parallel;
mod plugin;
mod proc;
pub mod remote;
mod space;
mod stack;

pub use call_sites::name_call_sites;
pub use core_file::{Core, CoreProblem};
pub use error::{Denial, Error};
pub use job::{Job, Launcher, Member, Place, find_jobs, host_name, is_this_host, mpir_table};
pub use live::while_stopped;
pub use observe::{Wanted, observe};
pub use parallel::cores;
pub use plugin::{PluginChoice, PluginClient, serve_plugin};
pub use space::AddressSpace;
