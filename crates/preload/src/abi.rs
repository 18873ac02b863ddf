//! Which binary interface the MPI has.

use std::ffi::c_int;
use std::sync::OnceLock;

use crate::library;
use crate::trampoline::Word;

/// The values that `mpi.h` would have supplied.
pub struct Abi {
    /// `MPI_COMM_WORLD`.
    pub world: Word,
}

/// The MPI's interface, or `None` if it is not one that we know. Legal before `MPI_Init`.
pub fn abi() -> Option<&'static Abi> {
    static ABI: OnceLock<Option<Abi>> = OnceLock::new();
    ABI.get_or_init(detect).as_ref()
}

fn detect() -> Option<Abi> {
    let mut version: [c_int; 2] = [-1; 2];
    let [major, minor] = version.each_mut().map(|part| &raw mut *part as Word);
    // SAFETY: the function takes two pointers to `int`.
    unsafe { library::call(c"PMPI_Abi_get_version", &[major, minor]) };
    let world = match library::variable(c"ompi_mpi_comm_world") {
        _ if version[0] >= 1 => 0x101,
        Some(world) => world,
        None => 0x4400_0000,
    };
    Some(Abi { world })
}
