//! What is particular to each kind of MPI object.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Communicator, Group, HandleKind, HiddenPurpose, LocalRank, Member, Operation, Status,
    WorldRank, is_default,
};
use crate::Address;

/// A communicator that another object refers to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CommunicatorRef {
    /// Its C handle.
    pub handle: Address,
    /// Its name, which may be empty or made up by the library.
    pub name: String,
}

impl From<&Communicator> for CommunicatorRef {
    fn from(communicator: &Communicator) -> Self {
        Self {
            handle: communicator.handle,
            name: communicator.name.clone(),
        }
    }
}

/// An `MPI_Comm`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CommunicatorDetail {
    /// This process's rank in it.
    pub rank: LocalRank,
    /// Its members; for an intercommunicator, those on this side.
    pub group: Group,
    /// The other side of an intercommunicator.
    #[serde(default, skip_serializing_if = "is_default")]
    pub remote_group: Option<Group>,
    /// Its topology, if it has one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub topology: Option<Topology>,
    /// Whether the library was allowed to reorder ranks for the topology.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reorder: bool,
    /// Why the library made it, if for its own use. Only an inventory finds this out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hidden: Option<HiddenPurpose>,
    /// The communicator that a hidden one serves, if that can be traced.
    #[serde(default, skip_serializing_if = "is_default")]
    pub serves: Option<CommunicatorRef>,
}

impl From<&Communicator> for CommunicatorDetail {
    fn from(communicator: &Communicator) -> Self {
        Self {
            rank: communicator.rank,
            group: communicator.group.clone(),
            remote_group: communicator.remote_group.clone(),
            topology: None,
            reorder: false,
            hidden: communicator.hidden.map(|hidden| hidden.purpose),
            serves: None,
        }
    }
}

/// A topology, in the arrays that MPI's own queries give.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "the members are MPI's own names")]
pub enum Topology {
    /// As from `MPI_Cart_get`.
    Cartesian {
        dims: Vec<i32>,
        periods: Vec<bool>,
        coords: Vec<i32>,
    },
    /// As from `MPI_Graph_get`.
    Graph { index: Vec<i32>, edges: Vec<i32> },
    /// As from `MPI_Dist_graph_neighbors`. The weights are null if it is unweighted.
    DistributedGraph {
        sources: Vec<i32>,
        source_weights: Option<Vec<i32>>,
        destinations: Vec<i32>,
        destination_weights: Option<Vec<i32>>,
    },
}

/// An `MPI_Group`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct GroupDetail {
    /// This process's rank in it, if it is a member.
    pub rank: Option<LocalRank>,
    /// Its members.
    pub group: Group,
}

/// An `MPI_Datatype`. Sizes and bounds are in bytes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DatatypeDetail {
    /// The size of its data.
    pub size: u64,
    /// Where it begins.
    pub lower_bound: i64,
    /// How far apart consecutive elements lie.
    pub extent: i64,
    /// Where its data begins.
    pub true_lower_bound: i64,
    /// How far its data reaches.
    pub true_extent: i64,
    /// Whether it may be used to communicate.
    pub committed: bool,
    /// How it was built, as a tree whose root is first. A type that is used twice is listed once.
    pub tree: Vec<DatatypeNode>,
}

/// One datatype of a tree, as `MPI_Type_get_contents` gives it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct DatatypeNode {
    /// Its name, which may be empty.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: String,
    /// Its constructor, unless the library has kept none.
    pub combiner: Option<Combiner>,
    /// The constructor's integer arguments.
    #[serde(default, skip_serializing_if = "is_default")]
    pub integers: Vec<i32>,
    /// The constructor's address-sized arguments.
    #[serde(default, skip_serializing_if = "is_default")]
    pub addresses: Vec<i64>,
    /// The constructor's datatypes, by their place in the tree; null past the limit on its size.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parts: Vec<Option<u32>>,
}

/// A datatype's constructor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "the variants are MPI's own names")]
pub enum Combiner {
    Named,
    Dup,
    Contiguous,
    Vector,
    Hvector,
    Indexed,
    Hindexed,
    IndexedBlock,
    HindexedBlock,
    Struct,
    Subarray,
    Darray,
    F90Real,
    F90Complex,
    F90Integer,
    Resized,
}

/// A function of the program that the library calls.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Callback {
    /// Where it is.
    pub address: Address,
    /// Its name, if a symbol gives one.
    pub name: Option<String>,
}

impl Callback {
    /// The function at `address`, not yet named, unless that is null.
    pub fn at(address: Address) -> Option<Self> {
        let name = None;
        address.non_null().map(|address| Self { address, name })
    }
}

/// An `MPI_Op`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct OpDetail {
    /// What `MPI_Op_commutative` says.
    pub commutative: bool,
    /// Its function, unless it is predefined.
    pub callback: Option<Callback>,
}

/// An `MPI_Errhandler`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ErrhandlerDetail {
    /// The kind of object that it is for. A predefined one suits any.
    #[serde(default, skip_serializing_if = "is_default")]
    pub suits: Option<HandleKind>,
    /// Its function, unless it is predefined.
    #[serde(default, skip_serializing_if = "is_default")]
    pub callback: Option<Callback>,
    /// Whether that function was given from C, not from Fortran or C++.
    #[serde(default, skip_serializing_if = "is_default")]
    pub from_c: bool,
}

/// An `MPI_Win`. Its base, size and displacement unit are among its attributes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct WindowDetail {
    /// The call that made it, such as `MPI_Win_allocate`.
    pub constructor: String,
    /// Its members.
    pub group: Group,
    /// The communicator that it was made from, if that still exists and can be traced.
    pub communicator: Option<CommunicatorRef>,
}

/// An `MPI_File`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FileDetail {
    /// The names of its access mode's flags, such as `MPI_MODE_RDWR`.
    pub modes: Vec<String>,
    /// The communicator that it was opened on.
    pub communicator: CommunicatorRef,
}

/// An `MPI_Request`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RequestDetail {
    /// What it is for.
    pub purpose: RequestPurpose,
    /// How far it has got.
    pub status: Status,
    /// Whether it can be started again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub persistent: bool,
    /// Whether `MPI_Cancel` has taken effect.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cancelled: bool,
    /// Its communicator, where the library keeps one.
    pub communicator: Option<CommunicatorRef>,
    /// The send or receive, where the library keeps it.
    pub operation: Option<Operation>,
    /// The world rank of that operation's peer, if it names one of this job.
    pub world_peer: Option<WorldRank>,
    /// A generalized request's query function.
    #[serde(default, skip_serializing_if = "is_default")]
    pub callback: Option<Callback>,
}

impl RequestDetail {
    /// A request of which nothing more is known.
    pub fn new(purpose: RequestPurpose, status: Status) -> Self {
        Self {
            purpose,
            status,
            persistent: false,
            cancelled: false,
            communicator: None,
            operation: None,
            world_peer: None,
            callback: None,
        }
    }

    /// The request of a send or receive, given its peer if that is one process.
    pub fn of(operation: Operation, communicator: CommunicatorRef, peer: Option<Member>) -> Self {
        let bare = Self::new(RequestPurpose::PointToPoint, operation.status);
        Self {
            persistent: operation.persistent,
            cancelled: operation.is_cancelled(),
            communicator: Some(communicator),
            world_peer: peer.and_then(Member::world_rank),
            operation: Some(operation),
            ..bare
        }
    }
}

/// What a request is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RequestPurpose {
    /// A send or a receive.
    PointToPoint,
    /// A non-blocking or persistent collective.
    Collective,
    /// `MPI_Comm_idup` or `MPI_Isendrecv`, which the library does in several steps.
    Compound,
    /// Reading or writing a file.
    File,
    /// `MPI_Rput` and its kin.
    OneSided,
    /// `MPI_Grequest_start`.
    Generalized,
    /// A partitioned send or receive.
    Partitioned,
    /// An operation that was over at once, of which the library has kept nothing.
    Immediate,
}

/// An `MPI_Message`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct MessageDetail {
    /// Its communicator. `MPI_MESSAGE_NO_PROC` has none.
    pub communicator: Option<CommunicatorRef>,
    /// Its sender.
    pub source: Option<LocalRank>,
    /// Its sender's world rank, if that is of this job.
    pub world_source: Option<WorldRank>,
    /// Its tag, where the library keeps it.
    pub tag: Option<i32>,
    /// Its size.
    pub bytes: u64,
}

/// An `MPI_Status`, as the program would read it. Nothing tells whether a call has filled it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct StatusDetail {
    /// `MPI_SOURCE`.
    pub source: StatusValue,
    /// `MPI_TAG`.
    pub tag: StatusValue,
    /// `MPI_ERROR`, which only calls that complete several requests set.
    pub error: i32,
    /// What `MPI_Get_count` gives for `MPI_BYTE`.
    pub bytes: u64,
    /// What `MPI_Test_cancelled` gives.
    pub cancelled: bool,
}

/// A source or a tag in a status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StatusValue {
    /// `MPI_ANY_SOURCE` or `MPI_ANY_TAG`.
    Any,
    /// `MPI_PROC_NULL`.
    ProcNull,
    /// Any other value.
    #[serde(untagged)]
    Number(i32),
}
