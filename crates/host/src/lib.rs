//! The Linux side of mpiscope: it finds jobs, stops and reads their ranks, and reads core files.
//!
//! A [`Job`] says where each rank is. An [`Observer`] looks at those ranks, and returns the model.

mod error;
mod job;
pub mod launch;
mod observe;
mod proc;

pub use error::{Denial, Error};
pub use job::{Job, Launcher, Member, Place, find_jobs, host_name};
pub use observe::{Observer, Wanted, observe};
