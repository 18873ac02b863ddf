//! The MPI library's state in one process.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Communicator, Recording, WorldRank, is_default};

/// Everything that bears on communication, at one moment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct MpiState {
    /// The library and its release, such as `Open MPI 5.0.11`.
    pub library: String,
    /// Where the process is between `MPI_Init` and `MPI_Finalize`.
    pub phase: Phase,
    /// Its rank, once it has one.
    pub world_rank: Option<WorldRank>,
    /// Which of its threads may call MPI, where that is known.
    pub thread_level: Option<ThreadLevel>,
    /// Its communicators, the library's own and those freed but still in use included.
    pub communicators: Vec<Communicator>,
    /// Whether a communicator is being made. That one is not listed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub creating_communicator: bool,
    /// A count that rises as the rank communicates, where the library keeps no channels.
    #[serde(default, skip_serializing_if = "is_default")]
    pub progress: Option<u64>,
    /// Why some queues are not exact, and what would help.
    #[serde(default, skip_serializing_if = "is_default")]
    pub limitation: Option<String>,
    /// What the recorder adds, if it is loaded.
    #[serde(default, skip_serializing_if = "is_default")]
    pub recording: Option<Recording>,
}

impl MpiState {
    /// The state of a process of which nothing more is known.
    pub fn new(library: String, phase: Phase) -> Self {
        Self {
            library,
            phase,
            world_rank: None,
            thread_level: None,
            communicators: Vec::new(),
            creating_communicator: false,
            progress: None,
            limitation: None,
            recording: None,
        }
    }
}

/// Where a process is in MPI's life cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// It has called neither `MPI_Init` nor `MPI_Session_init`.
    NotInitialized,
    /// It is inside `MPI_Init`.
    Initializing,
    /// It may communicate.
    Running,
    /// It is inside `MPI_Finalize`, where attribute callbacks can still communicate.
    FinalizeCallbacks,
    /// It is inside `MPI_Finalize`, and will start nothing new.
    Finalizing,
    /// It has returned from `MPI_Finalize`.
    Finalized,
}

impl Phase {
    /// Refuses a question about objects in a phase that has none.
    pub fn require_objects(self) -> Result<(), crate::Error> {
        match self {
            _ if self.has_objects() => Ok(()),
            Self::Finalized => Err(crate::Error::Finalized),
            _ => Err(crate::Error::NotInitialized),
        }
    }

    /// Whether the library has communicators and other objects to read.
    pub fn has_objects(self) -> bool {
        matches!(
            self,
            Self::Running | Self::FinalizeCallbacks | Self::Finalizing
        )
    }
}

/// The thread support that MPI granted.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "the variants are MPI's own names")]
pub enum ThreadLevel {
    Single,
    Funneled,
    Serialized,
    Multiple,
}
