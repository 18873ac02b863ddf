//! The library that `LD_PRELOAD` puts into each rank.
//!
//! It links no MPI and does nothing until an MPI function is called, because shells and launchers
//! inherit it too. Each row of `wrappers` becomes two exported `trampoline`s, `MPI_X` and `PMPI_X`.
//! They lead through `call` to one of the `handlers`, which updates the `recorder`'s table.

// Elsewhere the library is empty, so that the command and the plugins still build.
#![cfg(target_arch = "x86_64")]

mod abi;
mod call;
mod function;
mod handlers;
mod host;
mod library;
mod lifecycle;
mod modules;
mod mpi;
mod mpir;
mod nesting;
mod profile;
mod recorder;
mod shared;
mod signature;
mod thread;
mod trampoline;
mod weak_references;
mod wrappers;
