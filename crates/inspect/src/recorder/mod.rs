//! The preload library's table: its format, and how to read it.

mod calls;
mod combine;
mod handles;
mod profile;
mod reader;
mod record;
mod scopes;
pub mod switches;
pub mod table;

pub(crate) use self::handles::Objects;
use self::reader::Reader;
use crate::error::Result;
use crate::memory::Memory;
use crate::model::{MpiState, Phase, Recording, ThreadLevel, WorldRank};
use crate::{Address, Error, Target};

/// What the recorder alone knows of a process. `None` if it is absent, or has seen no call.
pub fn read(target: &dyn Target) -> Result<Option<MpiState>> {
    let memory = Memory::new(target);
    let recorded = Recorder::find(memory).map(|recorder| recorder.state(memory));
    Ok(recorded.transpose()?.flatten())
}

/// How many operations have begun or ended. It is one word, so the process need not be stopped.
pub fn count_events(target: &dyn Target) -> Option<u64> {
    let memory = Memory::new(target);
    reader::count_events(memory, Recorder::find(memory)?.0)
}

/// One process's recorder.
pub(crate) struct Recorder(Address);

impl Recorder {
    pub fn find(memory: Memory) -> Option<Self> {
        memory.target.symbol(table::SYMBOL).map(Self)
    }

    /// The best account of the process, given what came of reading the library itself.
    pub fn combine(&self, memory: Memory, native: Result<MpiState>) -> Result<MpiState> {
        match (self.state(memory), native) {
            // Ranks must agree on whose identities they use, so a passing fault is not papered over.
            (_, Err(error)) if error.is_transient() => Err(error),
            (Ok(Some(recorded)), Ok(native)) => Ok(combine::merge(recorded, native)),
            (Ok(Some(recorded)), Err(_)) => Ok(recorded),
            (Ok(None), Err(Error::NoMpi)) => Ok(MpiState::new("MPI".into(), Phase::NotInitialized)),
            (Ok(None), native) | (Err(Error::RecorderVersion(_)), native @ Ok(_)) => native,
            (Err(error), _) => Err(error),
        }
    }

    fn state(&self, memory: Memory) -> Result<Option<MpiState>> {
        let Some(reader) = Reader::open(memory, self.0)? else {
            return Ok(None);
        };
        let (registry, requests) = (&reader.registry, reader.requests()?);
        let threads = reader.threads()?;
        let mut scopes = reader.scopes()?;
        let calls = reader.calls_and_queues(&threads, &requests, &mut scopes)?;
        let (communicators, others) = scopes.into_communicators();
        let recording = Recording {
            events: reader.communication.events,
            calls,
            supplies_queues: true,
            others,
            profile: reader.profile(&threads, &requests)?,
        };
        let started = registry.world_size != 0;
        Ok(Some(MpiState {
            world_rank: started.then_some(WorldRank(registry.world_rank as u32)),
            thread_level: started.then_some(match registry.thread_level {
                table::ThreadLevel::Single => ThreadLevel::Single,
                table::ThreadLevel::Funneled => ThreadLevel::Funneled,
                table::ThreadLevel::Serialized => ThreadLevel::Serialized,
                table::ThreadLevel::Multiple => ThreadLevel::Multiple,
            }),
            communicators,
            recording: Some(recording),
            ..MpiState::new(registry.library.decode(), phase(registry.phase))
        }))
    }
}

fn phase(recorded: table::Phase) -> Phase {
    match recorded {
        table::Phase::NotInitialized => Phase::NotInitialized,
        table::Phase::Initializing => Phase::Initializing,
        table::Phase::Running => Phase::Running,
        table::Phase::FinalizeCallbacks => Phase::FinalizeCallbacks,
        table::Phase::Finalizing => Phase::Finalizing,
        table::Phase::Finalized => Phase::Finalized,
    }
}
