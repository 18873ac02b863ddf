//! Operations, communicators and places in the program, as every report words them.

use std::fmt;

use mpiscope_inspect::model::{
    Communicator, ContextId, Frame, LocalRank, Operation, OperationKind, Peer, Status, WorldRank,
};

use crate::text::{bytes, file_name};

/// Up to this many ranks, peers are always named by number and never as `rank+1`.
pub const FEW_RANKS: u32 = 8;

/// The other end of an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Whom {
    /// A rank of this job, and the number by which the program named it.
    Rank(WorldRank, LocalRank),
    /// The rank this far from the operation's own, counting round the end of the job.
    Offset(i64),
    /// A process of another job.
    Foreign(LocalRank),
    Any,
    Unknown,
}

impl Whom {
    pub fn of(peer: Peer, communicator: &Communicator) -> Self {
        match peer {
            Peer::Any => Self::Any,
            Peer::Unknown => Self::Unknown,
            Peer::Rank(local) => match communicator.peers().member(local).map(|m| m.world_rank()) {
                Some(Some(rank)) => Self::Rank(rank, local),
                Some(None) => Self::Foreign(local),
                None => Self::Unknown,
            },
        }
    }

    pub fn rank(self) -> Option<WorldRank> {
        match self {
            Self::Rank(rank, _) => Some(rank),
            _ => None,
        }
    }
}

impl fmt::Display for Whom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rank(rank, local) if rank.0 == local.0 => write!(f, "rank {rank}"),
            Self::Rank(rank, local) => write!(f, "rank {rank} (local {local})"),
            Self::Offset(0) => f.write_str("itself"),
            Self::Offset(offset) => write!(f, "rank{offset:+}"),
            Self::Foreign(local) => write!(f, "rank {local} of another job"),
            Self::Any => f.write_str("any rank"),
            Self::Unknown => f.write_str("an unknown rank"),
        }
    }
}

/// The shorter way round from one rank to another in a job of `size` ranks.
pub fn offset(from: WorldRank, to: WorldRank, size: u32) -> i64 {
    let size = i64::from(size.max(1));
    let ahead = (i64::from(to.0) - i64::from(from.0)).rem_euclid(size);
    if 2 * ahead > size {
        ahead - size
    } else {
        ahead
    }
}

/// What a person is told of an operation. Ranks are alike if these are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Outline<'a> {
    pub kind: OperationKind,
    pub status: Status,
    pub peer: Whom,
    pub tag: Option<i32>,
    pub communicator: Name<'a>,
    elements: Option<(u64, &'a str)>,
    bytes: Option<u64>,
}

impl<'a> Outline<'a> {
    pub fn of(operation: &'a Operation, communicator: &'a Communicator) -> Self {
        let elements = operation.elements.as_ref();
        Self {
            kind: operation.kind,
            status: operation.status,
            peer: Whom::of(operation.peer, communicator),
            tag: operation.tag,
            communicator: Name::of(communicator),
            elements: elements.map(|elements| (elements.count, &*elements.datatype)),
            bytes: operation.bytes,
        }
    }

    /// The same, with the peer given by its distance from `rank`.
    pub fn relative_to(mut self, rank: WorldRank, size: u32) -> Self {
        if let Whom::Rank(peer, _) = self.peer {
            self.peer = Whom::Offset(offset(rank, peer, size));
        }
        self
    }

    /// `to rank 1` or `from rank 1`.
    pub fn direction(&self) -> String {
        let word = if is_send(self.kind) { "to" } else { "from" };
        format!("{word} {}", self.peer)
    }

    /// `tag 42`. Only a receive or a probe can ask for any tag.
    pub fn tag_words(&self) -> String {
        use OperationKind::{MatchedProbe, Probe, Receive};
        match (self.tag, self.kind) {
            (Some(_), _) | (_, Receive | Probe | MatchedProbe) => tag(self.tag),
            (None, _) => "an unknown tag".to_owned(),
        }
    }

    /// `4 × MPI_INT`, or the size where the datatype is not kept.
    pub fn amount(&self) -> Option<String> {
        let elements = |(count, datatype)| format!("{count} × {datatype}");
        (self.elements.map(elements)).or_else(|| self.bytes.map(bytes))
    }
}

/// `4 × MPI_INT from rank 0, tag 42, MPI_COMM_WORLD`.
impl fmt::Display for Outline<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(amount) = self.amount() {
            write!(f, "{amount} ")?;
        }
        let (direction, tag) = (self.direction(), self.tag_words());
        write!(f, "{direction}, {tag}, {}", self.communicator)
    }
}

/// What to call a communicator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Name<'a> {
    Given(&'a str),
    Numbered(ContextId),
}

impl<'a> Name<'a> {
    pub fn of(communicator: &'a Communicator) -> Self {
        match communicator.name.as_str() {
            "" => Self::Numbered(communicator.context),
            name => Self::Given(name),
        }
    }
}

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Given(name) => match made_up(name) {
                Some((number, origin)) => write!(f, "comm {number} ({})", origin.to_lowercase()),
                None => f.write_str(name),
            },
            Self::Numbered(ContextId(0, number) | ContextId(number, 0)) => {
                write!(f, "comm {number}")
            }
            Self::Numbered(ContextId(high, low)) => write!(f, "comm {high:x}.{low:x}"),
        }
    }
}

/// The parts of a name that Open MPI made up, such as `MPI COMMUNICATOR 3 SPLIT FROM 0`.
fn made_up(name: &str) -> Option<(&str, &str)> {
    let rest = (name.strip_prefix("MPI COMMUNICATOR ")).or_else(|| name.strip_prefix("MPI COMM "));
    rest?.split_once(' ')
}

pub fn is_send(kind: OperationKind) -> bool {
    use OperationKind::{BufferedSend, ReadySend, Send, SynchronousSend};
    matches!(kind, Send | SynchronousSend | BufferedSend | ReadySend)
}

/// `tag 42` or `any tag`.
pub fn tag(tag: Option<i32>) -> String {
    tag.map_or_else(|| "any tag".to_owned(), |tag| format!("tag {tag}"))
}

/// What tells one frame from another in a report: its line, or without one its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site<'a> {
    pub function: Option<&'a str>,
    pub place: Place<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place<'a> {
    Line(&'a str, u32),
    Address(Option<&'a str>, u64),
    /// Somewhere in the function.
    Anywhere,
}

impl<'a> Site<'a> {
    pub fn of(frame: &'a Frame) -> Self {
        Self {
            function: frame.function.as_deref(),
            place: match &frame.location {
                Some(location) => Place::Line(&location.file, location.line),
                None => Place::Address(frame.module.as_deref(), frame.offset),
            },
        }
    }

    /// The source file's path and the line.
    pub fn line(&self) -> Option<(&'a str, u32)> {
        match self.place {
            Place::Line(file, line) => Some((file, line)),
            _ => None,
        }
    }
}

/// `tag.c:14` or `app+0x11f3`.
impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(file, line) => write!(f, "{}:{line}", file_name(file)),
            Self::Address(Some(module), offset) => write!(f, "{module}+{offset:#x}"),
            Self::Address(None, address) => write!(f, "{address:#x}"),
            Self::Anywhere => Ok(()),
        }
    }
}
