//! The library that `LD_PRELOAD` puts into each rank.
//!
//! It links no MPI and does nothing until an MPI function is called, because shells and launchers
//! inherit it too. Each row of `wrappers` becomes two exported functions, `MPI_X` and `PMPI_X`.

mod abi;
mod function;
mod library;
mod lifecycle;
mod mpir;
mod trampoline;
mod wrappers;
