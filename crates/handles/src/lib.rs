//! The handles plugin: the functions and data of `include/mpidbg.h` and `include/mpiscope.h`.
//!
//! # Safety
//! Every function may be given null pointers. Any other pointer is what the header says, and the
//! debugger makes one call at a time for each process.

mod blocks;
mod convert;
mod data;
mod error;
mod extension;
mod queries;
mod setup;
mod subject;
mod types;
mod wording;
