//! Sends, receives and messages.

use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use super::{LocalRank, is_default};
use crate::Address;

/// A send, a receive, a probe, or a message that arrived before its receive.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Operation {
    /// What it is.
    pub kind: OperationKind,
    /// How far it has got.
    pub status: Status,
    /// The destination, or the source asked for, as a rank among the communicator's peers.
    pub peer: Peer,
    /// The tag, or null for `MPI_ANY_TAG`.
    pub tag: Option<i32>,
    /// The message's size, or a receive buffer's capacity. Probes have none.
    pub bytes: Option<u64>,
    /// The count and datatype that the program gave, where they are kept.
    #[serde(default, skip_serializing_if = "is_default")]
    pub elements: Option<Elements>,
    /// The program's buffer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub buffer: Option<Address>,
    /// The message that a receive or probe has matched.
    #[serde(default, skip_serializing_if = "is_default")]
    pub matched: Option<Envelope>,
    /// Its request. For an unexpected message, the request in the sender that awaits the match.
    #[serde(default, skip_serializing_if = "is_default")]
    pub request: Option<Address>,
    /// Whether it came from `MPI_Send_init` or its kin.
    #[serde(default, skip_serializing_if = "is_default")]
    pub persistent: bool,
    /// Whether the program has given up its handle, so that no thread can wait for it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub detached: bool,
    /// Whether a thread is blocked on it.
    pub waiter: Waiter,
    /// The collective step that it carries out, if the library made it for its own use.
    #[serde(default, skip_serializing_if = "is_default")]
    pub internal: Option<CollectiveStep>,
    /// What a message-queue plugin says of it, in its own words.
    #[serde(default, skip_serializing_if = "is_default")]
    pub remarks: Vec<String>,
}

impl Operation {
    /// An operation of which only the envelope is known.
    pub fn new(kind: OperationKind, status: Status, peer: Peer, tag: Option<i32>) -> Self {
        Self {
            kind,
            status,
            peer,
            tag,
            bytes: None,
            elements: None,
            buffer: None,
            matched: None,
            request: None,
            persistent: false,
            detached: false,
            waiter: Waiter::Nobody,
            internal: None,
            remarks: Vec::new(),
        }
    }

    /// Its request, if that is the program's: not the library's, not given up, and no probe's.
    pub fn program_request(&self) -> Option<Address> {
        let probes = matches!(
            self.kind,
            OperationKind::Probe | OperationKind::MatchedProbe
        );
        (self.request).filter(|_| self.internal.is_none() && !self.detached && !probes)
    }

    /// Its peer's rank, if it names one.
    pub fn peer_rank(&self) -> Option<LocalRank> {
        match self.peer {
            Peer::Rank(rank) => Some(rank),
            Peer::Any | Peer::Unknown => None,
        }
    }

    /// Whether it is a receive that has ended without a message.
    pub fn is_cancelled(&self) -> bool {
        self.kind == OperationKind::Receive
            && self.status == Status::Complete
            && self.matched.is_none()
    }

    /// Whether the program would count it as queued: it is the program's own, and it is started.
    pub fn is_queued_by_program(&self) -> bool {
        self.internal.is_none() && self.status != Status::Inactive
    }
}

/// The kinds of [`Operation`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OperationKind {
    /// A standard send, or one whose mode is not kept.
    Send,
    /// `MPI_Ssend` and its kin.
    SynchronousSend,
    /// `MPI_Bsend` and its kin.
    BufferedSend,
    /// `MPI_Rsend` and its kin.
    ReadySend,
    /// A receive.
    Receive,
    /// A blocked `MPI_Probe`.
    Probe,
    /// `MPI_Mprobe`: blocked, or holding a message for `MPI_Mrecv`.
    MatchedProbe,
    /// A message that no receive has matched.
    Message,
    /// A message that overtook an earlier one, and cannot match until that arrives.
    EarlyMessage,
}

impl OperationKind {
    /// What a person calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Send => "send",
            Self::SynchronousSend => "synchronous send",
            Self::BufferedSend => "buffered send",
            Self::ReadySend => "ready send",
            Self::Receive => "receive",
            Self::Probe => "probe",
            Self::MatchedProbe => "matched probe",
            Self::Message => "unexpected message",
            Self::EarlyMessage => "out-of-order message",
        }
    }
}

/// How far an operation has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// A persistent request that is not started. It is on no queue.
    Inactive,
    /// Not known to have met its counterpart.
    Pending,
    /// It has met its counterpart, and the data has yet to finish moving.
    Matched,
    /// Finished, but the program has not waited for it.
    Complete,
}

/// The other end of an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Peer {
    /// `MPI_ANY_SOURCE`.
    Any,
    /// The library does not keep it.
    Unknown,
    /// A rank in the communicator, or in the remote group of an intercommunicator.
    #[serde(untagged)]
    Rank(LocalRank),
}

// The derived form would word an error for each rank before it tried that as a number.
impl<'de> Deserialize<'de> for Peer {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(PeerVisitor)
    }
}

struct PeerVisitor;

impl de::Visitor<'_> for PeerVisitor {
    type Value = Peer;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a rank, `any` or `unknown`")
    }

    fn visit_u64<E: de::Error>(self, rank: u64) -> Result<Peer, E> {
        Ok(Peer::Rank(LocalRank(rank.try_into().map_err(E::custom)?)))
    }

    fn visit_str<E: de::Error>(self, word: &str) -> Result<Peer, E> {
        match word {
            "any" => Ok(Peer::Any),
            "unknown" => Ok(Peer::Unknown),
            _ => Err(E::invalid_value(de::Unexpected::Str(word), &self)),
        }
    }
}

/// A count of one datatype.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Elements {
    /// How many.
    pub count: u64,
    /// The datatype's name, or a short description if it has none.
    pub datatype: Arc<str>,
}

/// Where an actual message came from, and what it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Envelope {
    /// Its sender.
    pub source: LocalRank,
    /// Its tag.
    pub tag: i32,
    /// Its size.
    pub bytes: u64,
    /// How much of it is known to have arrived. Some transports count only at the end.
    pub bytes_received: u64,
}

/// Whether a thread is blocked on a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Waiter {
    /// None is.
    Nobody,
    /// The library does not mark a wait for a single request, so only the stack can tell.
    Unmarked,
    /// One is. Requests with the same address belong to one call.
    Call(Address),
}

/// The step of a collective algorithm that an internal message belongs to.
///
/// It is not the MPI call: `MPI_Comm_split`, for one, runs an allgather.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "the variants are MPI's own names")]
pub enum CollectiveStep {
    Allgather,
    Allgatherv,
    Allreduce,
    Alltoall,
    Alltoallv,
    Alltoallw,
    Barrier,
    Bcast,
    Exscan,
    Gather,
    Gatherv,
    Reduce,
    ReduceScatter,
    ReduceScatterBlock,
    Scan,
    Scatter,
    Scatterv,
    /// Part of a non-blocking or neighbourhood collective, or of making a communicator.
    Other,
}

impl CollectiveStep {
    /// The function of the same name, such as `MPI_Bcast`.
    pub fn function(self) -> Option<String> {
        let name = format!("MPI_{self:?}").replace("eScatter", "e_scatter");
        (self != Self::Other).then(|| name.replace("Block", "_block"))
    }
}
