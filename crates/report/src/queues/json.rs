//! Queues for programs.

use mpiscope_inspect::Address;
use mpiscope_inspect::model::{
    CollectiveStep, Communicator, Envelope, LocalRank, Operation, OperationKind, Peer, Phase,
    Queue, Status, Waiter, WorldRank,
};
use serde::{Serialize, Serializer};

use super::Queues;
use crate::describe::{Name, Whom};
use crate::missing::Missing;

#[derive(Serialize)]
struct Report<'a> {
    ranks: Vec<RankEntry<'a>>,
    missing: &'a [Missing<'a>],
}

#[derive(Serialize)]
struct RankEntry<'a> {
    rank: WorldRank,
    library: &'a str,
    phase: Phase,
    limitation: Option<&'a str>,
    communicators: Vec<CommunicatorEntry<'a>>,
}

#[derive(Serialize)]
struct CommunicatorEntry<'a> {
    name: String,
    handle: String,
    size: u32,
    local_rank: LocalRank,
    sends: Option<Vec<OperationEntry<'a>>>,
    receives: Option<Vec<OperationEntry<'a>>>,
    unexpected: Option<Vec<OperationEntry<'a>>>,
    knowledge: Knowledge,
}

#[derive(Serialize)]
struct Knowledge {
    sends: &'static str,
    receives: &'static str,
    unexpected: &'static str,
}

#[derive(Serialize)]
struct OperationEntry<'a> {
    kind: OperationKind,
    status: Status,
    peer: Option<WorldRank>,
    local_peer: Peer,
    tag: Option<i32>,
    bytes: Option<u64>,
    count: Option<u64>,
    datatype: Option<&'a str>,
    buffer: Option<String>,
    persistent: bool,
    awaited: Option<bool>,
    matched: Option<Envelope>,
    #[serde(skip_serializing_if = "Option::is_none")]
    internal: Option<CollectiveStep>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    remarks: &'a [String],
}

impl Serialize for Queues<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let ranks = self.states.iter().map(|&(rank, state)| RankEntry {
            rank,
            library: &state.library,
            phase: state.phase,
            limitation: state.limitation.as_deref(),
            communicators: self.communicators(state).map(|c| self.entry(c)).collect(),
        });
        let report = Report {
            ranks: ranks.collect(),
            missing: &self.missing,
        };
        report.serialize(serializer)
    }
}

impl<'a> Queues<'a> {
    fn entry(&self, communicator: &'a Communicator) -> CommunicatorEntry<'a> {
        let list = |queue: &'a Queue| {
            let entry = |operation| operation_entry(operation, communicator);
            (queue.operations()).map(|_| self.operations(queue).map(entry).collect())
        };
        CommunicatorEntry {
            name: Name::of(communicator).to_string(),
            handle: communicator.handle.to_string(),
            size: communicator.group.size(),
            local_rank: communicator.rank,
            sends: list(&communicator.sends),
            receives: list(&communicator.receives),
            unexpected: list(&communicator.unexpected),
            knowledge: Knowledge {
                sends: knowledge(&communicator.sends),
                receives: knowledge(&communicator.receives),
                unexpected: knowledge(&communicator.unexpected),
            },
        }
    }
}

fn knowledge(queue: &Queue) -> &'static str {
    match queue {
        Queue::Exact(_) => "exact",
        Queue::Partial(_) => "partial",
        Queue::Inferred(_) => "inferred",
        Queue::Unknown => "unknown",
    }
}

fn operation_entry<'a>(operation: &'a Operation, on: &Communicator) -> OperationEntry<'a> {
    let elements = operation.elements.as_ref();
    OperationEntry {
        kind: operation.kind,
        status: operation.status,
        peer: Whom::of(operation.peer, on).rank(),
        local_peer: operation.peer,
        tag: operation.tag,
        bytes: operation.bytes,
        count: elements.map(|elements| elements.count),
        datatype: elements.map(|elements| &*elements.datatype),
        buffer: operation.buffer.as_ref().map(Address::to_string),
        persistent: operation.persistent,
        awaited: match operation.waiter {
            Waiter::Call(_) => Some(true),
            Waiter::Nobody => Some(false),
            Waiter::Unmarked => None,
        },
        matched: operation.matched,
        internal: operation.internal,
        remarks: &operation.remarks,
    }
}
