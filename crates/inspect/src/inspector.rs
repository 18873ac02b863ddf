//! The entry point: picks the decoders that suit a process.

use crate::error::{Error, Result};
use crate::handles::Source;
use crate::memory::Memory;
use crate::model::WorldRank;
use crate::model::{HandleKind, MpiState};
use crate::openmpi::OpenMpi;
use crate::recorder::Recorder;
use crate::{Address, Handles, Target};

/// Reads one process's MPI state, any number of times.
///
/// It keeps layouts and symbol addresses, but nothing that changes while the process runs.
pub struct Inspector {
    /// An error only if there is a recorder to ask instead.
    open_mpi: Result<OpenMpi>,
    recorder: Option<Recorder>,
}

impl Inspector {
    /// Finds the process's MPI library and, if that is initialised, its layouts.
    pub fn new(target: &dyn Target) -> Result<Self> {
        let memory = Memory::new(target);
        match (OpenMpi::find(memory), Recorder::find(memory)) {
            (Err(error), None) => Err(error),
            (open_mpi, recorder) => Ok(Self { open_mpi, recorder }),
        }
    }

    /// The process's rank, which can often be told when its queues cannot.
    pub fn world_rank(&self, target: &dyn Target) -> Result<Option<WorldRank>> {
        match &self.open_mpi {
            Ok(library) => library.world_rank(Memory::new(target)),
            Err(_) => Ok(self.state(target)?.world_rank),
        }
    }

    /// The state of the process, which must be the same one and must be stopped.
    pub fn state(&self, target: &dyn Target) -> Result<MpiState> {
        let memory = Memory::new(target);
        let open_mpi = self.open_mpi.as_ref().map_err(Error::clone);
        let native = open_mpi.and_then(|library| library.state(memory));
        match &self.recorder {
            Some(recorder) => recorder.combine(memory, native),
            None => native,
        }
    }

    /// Begins questions about handles. The answerer must not outlive the stop.
    pub fn handles<'a>(&'a self, target: &'a dyn Target) -> Result<Handles<'a>> {
        let memory = Memory::new(target);
        let source = match (&self.open_mpi, &self.recorder) {
            (Ok(library), _) => Source::OpenMpi(Box::new(library.handles(memory)?)),
            (Err(_), Some(recorder)) => Source::Recorder(recorder.handles(memory)?),
            (Err(error), None) => return Err(error.clone()),
        };
        Ok(Handles::new(memory, source))
    }

    /// The predefined handles that debuggers want named. They are known before `MPI_Init`.
    pub fn constants(&self, target: &dyn Target) -> Vec<(HandleKind, &'static str, Address)> {
        let memory = Memory::new(target);
        match (&self.open_mpi, &self.recorder) {
            (Ok(library), _) => library.constants(memory),
            (Err(_), Some(recorder)) => recorder.constants(memory),
            (Err(_), None) => Vec::new(),
        }
    }
}
