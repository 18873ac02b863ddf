//! The handles plugin, `mpiscope handles` and the gdb script.

mod c_driver;
pub mod gdb;
mod live;
mod recorded;
mod truth;

/// The recording of rank 1 of `objects.c`.
const RECORDING: &str = "5.0.11-objects";
