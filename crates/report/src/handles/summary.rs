//! The few words that say most about each kind of object.

use mpiscope_inspect::model::{
    AttributeValue, CommunicatorDetail, Detail, Group, HiddenPurpose, LocalRank, MessageDetail,
    Object, Peer, RequestDetail, RequestPurpose, Status, StatusDetail, StatusValue, Topology,
    WindowDetail, WorldRank,
};

use super::phrases::{communicator, function, members};
use super::{Viewpoint, datatype};
use crate::describe::{Whom, is_send, offset, tag};
use crate::text::{bytes, count};

/// The most characters of an info object's keys and values that its summary holds.
const LONGEST_ENTRIES: usize = 120;

/// What it is.
pub fn noun(object: &Object) -> String {
    let Detail::Request(request) = &object.detail else {
        return match &object.detail {
            Detail::Communicator(it) if it.remote_group.is_some() => "intercommunicator",
            _ => object.kind().name(),
        }
        .to_owned();
    };
    let noun = match (&request.operation, request.purpose) {
        (Some(operation), _) => operation.kind.name(),
        (_, RequestPurpose::PointToPoint) => "send or receive",
        (_, RequestPurpose::Collective) => "collective",
        (_, RequestPurpose::Compound) => "compound request",
        (_, RequestPurpose::File) => "file access",
        (_, RequestPurpose::OneSided) => "one-sided operation",
        (_, RequestPurpose::Generalized) => "generalized request",
        (_, RequestPurpose::Partitioned) => "partitioned transfer",
        (_, RequestPurpose::Immediate) => "request that needs no waiting",
    };
    let persistent = if request.persistent {
        "persistent "
    } else {
        ""
    };
    format!("{persistent}{noun}")
}

pub fn of(object: &Object, viewpoint: Viewpoint) -> String {
    let own = viewpoint == Viewpoint::Process;
    let parts = match &object.detail {
        Detail::Null { .. } => Vec::new(),
        Detail::Session => vec![Some("open".to_owned())],
        Detail::Communicator(detail) => of_communicator(detail, own),
        Detail::Group(detail) => vec![Some(membership(&detail.group, detail.rank, own))],
        Detail::Datatype(detail) => vec![
            datatype::outline(&detail.tree),
            Some(count(detail.size, "byte")),
            Some(format!("extent {}", detail.extent)),
            (detail.lower_bound != 0).then(|| format!("lower bound {}", detail.lower_bound)),
            Some(choose(detail.committed, "committed", "not committed")),
        ],
        Detail::Op(op) => vec![
            (op.callback.as_ref()).map(|it| format!("calls {}", function(it, own))),
            Some(choose(op.commutative, "commutative", "not commutative")),
        ],
        Detail::Info if tells_all_entries(object) => {
            let entries = object.info.iter();
            let pairs = entries.map(|it| Some(format!("{}={}", it.key, it.value)));
            pairs.collect()
        }
        Detail::Info => vec![Some(count(object.info.len() as u64, "key"))],
        Detail::Errhandler(handler) => vec![
            (handler.callback.as_ref()).map(|it| format!("calls {}", function(it, own))),
            handler.suits.map(|kind| format!("for {}s", kind.name())),
        ],
        Detail::Window(window) => of_window(object, window),
        Detail::File(file) => vec![
            Some(file.modes.join("|")),
            Some(format!("on {}", communicator(&file.communicator))),
        ],
        Detail::Request(request) => of_request(request, viewpoint),
        Detail::Message(message) => of_message(message, viewpoint),
        Detail::Status(status) => of_status(status),
    };
    Vec::from_iter(parts.into_iter().flatten()).join(", ")
}

/// Whether the summary of an info object spells out all its entries.
pub fn tells_all_entries(info: &Object) -> bool {
    let lengths = info.info.iter().map(|it| it.key.len() + it.value.len() + 3);
    (1..=LONGEST_ENTRIES).contains(&lengths.sum())
}

type Parts = Vec<Option<String>>;

fn choose(condition: bool, yes: &str, no: &str) -> String {
    if condition { yes } else { no }.to_owned()
}

fn membership(group: &Group, rank: Option<LocalRank>, own: bool) -> String {
    match (rank, group.size()) {
        (_, 0) => members(group),
        (Some(rank), size) if own => format!("rank {rank} of {size}, {}", members(group)),
        (Some(_), 1) => "itself alone".to_owned(),
        (None, size) if own => format!("size {size}, without this process, {}", members(group)),
        (_, size) => format!("size {size}, {}", members(group)),
    }
}

fn of_communicator(detail: &CommunicatorDetail, own: bool) -> Parts {
    let topology = |topology: &Topology| match topology {
        Topology::Cartesian { dims, .. } if dims.is_empty() => "Cartesian point".to_owned(),
        Topology::Cartesian { dims, .. } => {
            let dims: Vec<_> = dims.iter().map(i32::to_string).collect();
            format!("Cartesian {}", dims.join("x"))
        }
        Topology::Graph { .. } => "graph".to_owned(),
        Topology::DistributedGraph { .. } => "distributed graph".to_owned(),
    };
    let hidden = |purpose| {
        let purpose = match purpose {
            HiddenPurpose::Collectives => "collectives on",
            HiddenPurpose::Intercommunicator => "the local side of",
            HiddenPurpose::Window => "a window on",
            HiddenPurpose::File => "a file on",
            HiddenPurpose::Partitions => "partitioned messages on",
        };
        let served = detail.serves.as_ref().map(communicator);
        let served = served.unwrap_or("an untraced communicator");
        format!("hidden: the library's own, for {purpose} {served}")
    };
    vec![
        Some(membership(&detail.group, Some(detail.rank), own)),
        (detail.remote_group.as_ref()).map(|remote| format!("facing {}", members(remote))),
        detail.topology.as_ref().map(topology),
        detail.hidden.map(hidden),
    ]
}

fn of_window(object: &Object, window: &WindowDetail) -> Parts {
    let integer = |name| {
        let mut attributes = object.attributes.iter();
        match attributes
            .find(|it| it.name.as_deref() == Some(name))?
            .value
        {
            AttributeValue::Integer(number) => u64::try_from(number).ok(),
            AttributeValue::Pointer(_) => None,
        }
    };
    let origin = window.communicator.as_ref().map(communicator);
    vec![
        Some(window.constructor.clone()),
        integer("MPI_WIN_SIZE").map(bytes),
        integer("MPI_WIN_DISP_UNIT").map(|unit| format!("displacement unit {unit}")),
        Some(origin.map_or_else(|| members(&window.group), |name| format!("on {name}"))),
    ]
}

fn whom(local: LocalRank, world: Option<WorldRank>, viewpoint: Viewpoint) -> Whom {
    match (world, viewpoint) {
        (None, _) => Whom::Foreign(local),
        (Some(peer), Viewpoint::RelativeTo { rank, job_size }) => {
            Whom::Offset(offset(rank, peer, job_size))
        }
        (Some(peer), _) => Whom::Rank(peer, local),
    }
}

fn of_request(request: &RequestDetail, viewpoint: Viewpoint) -> Parts {
    let mut parts = Vec::new();
    if let Some(operation) = &request.operation {
        let peer = match operation.peer {
            Peer::Rank(local) => whom(local, request.world_peer, viewpoint),
            Peer::Any => Whom::Any,
            Peer::Unknown => Whom::Unknown,
        };
        let direction = if is_send(operation.kind) {
            "to"
        } else {
            "from"
        };
        let elements = operation.elements.as_ref();
        parts.extend([
            Some(format!("{direction} {peer}")),
            Some(tag(operation.tag)),
            elements.map(|it| format!("{} x {}", it.count, it.datatype)),
            operation.bytes.map(bytes),
        ]);
    }
    let status = match request.status {
        _ if request.cancelled => "cancelled",
        Status::Inactive => "not started",
        Status::Pending => "pending",
        Status::Matched => "matched",
        Status::Complete => "complete",
    };
    let matched = request.operation.as_ref().and_then(|it| it.matched);
    let own = viewpoint == Viewpoint::Process;
    parts.extend([
        (request.communicator.as_ref()).map(|it| format!("on {}", communicator(it))),
        (request.callback.as_ref()).map(|it| format!("queries {}", function(it, own))),
        Some(status.to_owned()),
        matched.map(|it| {
            let size = bytes(it.bytes);
            format!("with {size} from source {} with tag {}", it.source, it.tag)
        }),
    ]);
    parts
}

fn of_message(message: &MessageDetail, viewpoint: Viewpoint) -> Parts {
    let source = |local| format!("from {}", whom(local, message.world_source, viewpoint));
    vec![
        message.source.map(source),
        message.tag.map(|number| tag(Some(number))),
        Some(bytes(message.bytes)),
        (message.communicator.as_ref()).map(|it| format!("on {}", communicator(it))),
    ]
}

fn of_status(status: &StatusDetail) -> Parts {
    let value = |value, any: &str| match value {
        StatusValue::Any => any.to_owned(),
        StatusValue::ProcNull => "MPI_PROC_NULL".to_owned(),
        StatusValue::Number(number) => number.to_string(),
    };
    vec![
        Some(format!("source {}", value(status.source, "MPI_ANY_SOURCE"))),
        Some(format!("tag {}", value(status.tag, "MPI_ANY_TAG"))),
        Some(count(status.bytes, "byte")),
        Some(format!("error {}", status.error)),
        status.cancelled.then(|| "cancelled".to_owned()),
    ]
}
