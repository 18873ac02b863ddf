//! The entry point: picks the decoders that suit a process.

use crate::Target;
use crate::error::Result;
use crate::memory::Memory;
use crate::model::MpiState;
use crate::openmpi::OpenMpi;

/// Reads one process's MPI state, any number of times.
///
/// It keeps layouts and symbol addresses, but nothing that changes while the process runs.
pub struct Inspector {
    open_mpi: OpenMpi,
}

impl Inspector {
    /// Finds the process's MPI library and, if that is initialised, its layouts.
    pub fn new(target: &dyn Target) -> Result<Self> {
        let open_mpi = OpenMpi::find(Memory::new(target))?;
        Ok(Self { open_mpi })
    }

    /// The state of the process, which must be the same one and must be stopped.
    pub fn state(&self, target: &dyn Target) -> Result<MpiState> {
        self.open_mpi.state(Memory::new(target))
    }
}
