//! A rank as the operating system shows it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Inventory, MpiState, Stack, WorldRank, is_default};
use crate::Address;

/// Everything that was observed of one rank.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Rank {
    /// Its rank.
    pub rank: WorldRank,
    /// Its process, if that was found.
    pub process: Option<Process>,
    /// What was seen of it, or why nothing was.
    pub observation: Observation,
}

/// Where a rank runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Process {
    /// The machine's name.
    pub host: String,
    /// The process id on that machine.
    pub pid: u32,
    /// The path of its executable.
    pub program: String,
}

/// What came of looking at a rank.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Observation {
    /// One look, or two with time to run in between.
    Seen {
        /// The look before the latest, if there was one.
        earlier: Option<Box<Look>>,
        /// The latest look.
        latest: Box<Look>,
    },
    /// Its process is known to have ended.
    Exited,
    /// It may be alive, but could not be read, for this reason.
    Unreachable(String),
}

/// A rank at one moment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Look {
    /// When, in milliseconds since 1970 by its own machine's clock.
    pub time_ms: u64,
    /// How long the look kept the rank from running, in microseconds.
    pub paused_us: u64,
    /// Whether a signal or a debugger had stopped it already.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stopped: bool,
    /// Bytes that it has read and written through system calls, which TCP transfers raise.
    pub io_bytes: Option<u64>,
    /// Its threads, the main one first.
    pub threads: Vec<Thread>,
    /// The MPI library's state, or why that could not be read and what would help.
    pub mpi: Result<MpiState, String>,
    /// Its MPI objects or why they could not be read, if they were asked for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub objects: Option<Result<Inventory, String>>,
}

/// A thread at one moment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Thread {
    /// The kernel's id for it.
    pub id: u32,
    /// What the scheduler has counted. A core file has no such counts.
    pub usage: Option<Usage>,
    /// Whether it sleeps with no timeout on a futex that only another of these threads can wake.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parked: bool,
    /// The address of its innermost frame. The rest of its stack lies above.
    pub stack_pointer: Option<Address>,
    /// Where it is.
    pub stack: Stack,
}

/// A thread's totals since it began.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    /// Time on a processor, in nanoseconds.
    pub cpu_ns: u64,
    /// How often it has left its processor: to sleep, to yield, or because its turn was over.
    pub sleeps: u64,
}
