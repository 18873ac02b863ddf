//! The entry point: picks the decoders that suit a process.

use once_cell::sync::OnceCell;

use crate::error::Result;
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
    /// Empty only if there is a recorder to ask instead. The library may yet be loaded.
    open_mpi: OnceCell<OpenMpi>,
    recorder: Option<Recorder>,
}

impl Inspector {
    /// Finds the process's MPI library and, if that is initialised, its layouts.
    pub fn new(target: &dyn Target) -> Result<Self> {
        let memory = Memory::new(target);
        match (OpenMpi::find(memory), Recorder::find(memory)) {
            (Err(error), None) => Err(error),
            (found, recorder) => Ok(Self {
                open_mpi: found.map_or_default(OnceCell::with_value),
                recorder,
            }),
        }
    }

    fn open_mpi(&self, memory: Memory) -> Result<&OpenMpi> {
        self.open_mpi.get_or_try_init(|| OpenMpi::find(memory))
    }

    /// The process's rank, which can often be told when its queues cannot.
    pub fn world_rank(&self, target: &dyn Target) -> Result<Option<WorldRank>> {
        let memory = Memory::new(target);
        match self.open_mpi(memory) {
            Ok(library) => library.world_rank(memory),
            Err(_) => Ok(self.state(target)?.world_rank),
        }
    }

    /// The state of the process, which must be the same one and must be stopped.
    pub fn state(&self, target: &dyn Target) -> Result<MpiState> {
        let memory = Memory::new(target);
        let native = self
            .open_mpi(memory)
            .and_then(|library| library.state(memory));
        match &self.recorder {
            Some(recorder) => recorder.combine(memory, native),
            None => native,
        }
    }

    /// Begins questions about handles. The answerer must not outlive the stop.
    pub fn handles<'a>(&'a self, target: &'a dyn Target) -> Result<Handles<'a>> {
        let memory = Memory::new(target);
        let source = match (self.open_mpi(memory), &self.recorder) {
            (Ok(library), _) => Source::OpenMpi(Box::new(library.handles(memory)?)),
            (Err(error), Some(recorder)) if !error.is_transient() => {
                Source::Recorder(recorder.handles(memory)?)
            }
            (Err(error), _) => return Err(error),
        };
        Ok(Handles::new(memory, source))
    }

    /// The predefined handles that debuggers want named. They are known before `MPI_Init`.
    pub fn constants(&self, target: &dyn Target) -> Vec<(HandleKind, &'static str, Address)> {
        let memory = Memory::new(target);
        match (self.open_mpi(memory), &self.recorder) {
            (Ok(library), _) => library.constants(memory),
            (Err(_), Some(recorder)) => recorder.constants(memory),
            (Err(_), None) => Vec::new(),
        }
    }
}
