//! Communicators and their queues.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Group, Ledger, LocalRank, Operation, Waiter, is_default};
use crate::Address;

/// One rank's view of a communicator.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Communicator {
    /// Its C handle on this rank.
    pub handle: Address,
    /// With the groups, what identifies it across ranks. The parts of one split share theirs.
    pub context: ContextId,
    /// The name that the program or the standard gave it, else text that the library made up.
    pub name: String,
    /// Whether `name` is what `MPI_Comm_get_name` returns.
    #[serde(default, skip_serializing_if = "is_default")]
    pub named: bool,
    /// This process's rank in it.
    pub rank: LocalRank,
    /// Its members; for an intercommunicator, those on this side.
    pub group: Group,
    /// The other side of an intercommunicator.
    #[serde(default, skip_serializing_if = "is_default")]
    pub remote_group: Option<Group>,
    /// Set if the library is known to have made it for its own use.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hidden: Option<Hidden>,
    /// Sends that the program or the library has not finished with, in posting order for each peer.
    pub sends: Queue,
    /// Receives and probes, in posting order.
    pub receives: Queue,
    /// Messages that no receive has matched, in arrival order for each sender.
    pub unexpected: Queue,
    /// Message counts for each peer that has been used, or null where none are kept.
    pub channels: Option<Vec<Channel>>,
    /// Non-blocking collectives under way, including those that the library started itself.
    #[serde(default, skip_serializing_if = "is_default")]
    pub collectives: Vec<NonblockingCollective>,
    /// What the recorder has counted on it, if that is loaded.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ledger: Option<Ledger>,
}

impl Communicator {
    /// The group that point-to-point ranks refer to.
    pub fn peers(&self) -> &Group {
        self.remote_group.as_ref().unwrap_or(&self.group)
    }
}

/// The number by which a communicator's members know it.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct ContextId(pub u64, pub u64);

/// Why the library made a communicator that the program never sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Hidden {
    /// What it is for.
    pub purpose: HiddenPurpose,
    /// The handle of the communicator that it serves, if that can be traced.
    pub parent: Option<Address>,
}

/// What a hidden communicator is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum HiddenPurpose {
    /// One level of a hierarchical collective.
    Collectives,
    /// The local side of an intercommunicator.
    Intercommunicator,
    /// Synchronising a window.
    Window,
    /// Collective I/O on a file.
    File,
    /// Carrying the parts of partitioned messages.
    Partitions,
}

/// A list of operations, with how far it can be trusted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Queue {
    /// All of them.
    Exact(Vec<Operation>),
    /// Each is real, but there may be others that leave no trace.
    Partial(Vec<Operation>),
    /// Worked out from counts, not seen.
    Inferred(Vec<Operation>),
    /// Nothing can be seen, which does not mean that it is empty.
    Unknown,
}

impl Queue {
    /// What is listed, unless nothing can be seen.
    pub fn operations(&self) -> Option<&[Operation]> {
        match self {
            Self::Exact(listed) | Self::Partial(listed) | Self::Inferred(listed) => Some(listed),
            Self::Unknown => None,
        }
    }

    /// The same, to be changed.
    pub fn operations_mut(&mut self) -> Option<&mut Vec<Operation>> {
        match self {
            Self::Exact(listed) | Self::Partial(listed) | Self::Inferred(listed) => Some(listed),
            Self::Unknown => None,
        }
    }
}

/// How many messages have passed between this rank and one peer on one communicator.
///
/// A peer without an entry has both counts at 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Channel {
    /// The peer.
    pub peer: LocalRank,
    /// Messages sent to it, modulo 2³².
    pub sent: u32,
    /// Messages from it that have reached matching, modulo 2¹⁶.
    pub arrived: u16,
}

/// A non-blocking collective that has started and not finished.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NonblockingCollective {
    /// Its request.
    pub request: Address,
    /// The tag that its internal sends and receives carry.
    pub tag: i32,
    /// Whether a thread is blocked on it. Its internal operations are never marked themselves.
    pub waiter: Waiter,
}
