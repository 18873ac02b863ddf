//! End-to-end tests: the built command and libraries against real MPI jobs.
//!
//! They share one binary so that it links once and each MPI program is compiled once.

mod bindings;
mod clusters;
mod fuzz;
mod handles;
mod harness;
mod host;
mod install;
mod large_snapshots;
mod manual;
mod mpir;
mod page;
mod queue_plugin;
mod recorder;
mod run;
mod snapshots;
mod watch;
mod why;
