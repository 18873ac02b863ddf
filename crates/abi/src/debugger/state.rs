//! Puts what a plugin reports into the model.

use std::collections::BTreeMap;

use mpiscope_inspect::model::{
    Communicator, ContextId, Envelope, Group, LocalRank, Member, MpiState, Operation,
    OperationKind, Peer, Phase, Queue, Waiter, WorldRank,
};
use mpiscope_inspect::{Address, MAX_ENTRIES};

use super::{ListedCommunicator, ListedEnvelope, ListedOperation};

/// The state of a process whose plugin listed these communicators.
pub fn listed_state(library: String, rank: WorldRank, listed: Vec<ListedCommunicator>) -> MpiState {
    // Some plugins list MPI_COMM_NULL, in which nobody has a rank.
    let communicators = listed.into_iter().filter_map(communicator);
    MpiState {
        world_rank: Some(rank),
        communicators: communicators.collect(),
        ..MpiState::new(library, Phase::Running)
    }
}

fn communicator(listed: ListedCommunicator) -> Option<Communicator> {
    let size = u32::try_from(listed.size).ok()?;
    let group: Group = match &listed.group {
        Some(ranks) => (0..)
            .zip(ranks)
            .map(|(local, &world)| member(local, world.try_into().ok()))
            .collect(),
        None => (0..size).map(|local| member(local, None)).collect(),
    };
    Some(Communicator {
        handle: Address(listed.id),
        context: ContextId(0, listed.id),
        named: true,
        rank: LocalRank(listed.rank.try_into().ok()?),
        remote_group: other_peers(&listed, &group),
        group,
        hidden: None,
        sends: queue(listed.sends, OperationKind::Send),
        receives: queue(listed.receives, OperationKind::Receive),
        unexpected: queue(listed.unexpected, OperationKind::Message),
        name: listed.name,
        channels: None,
        collectives: Vec::new(),
        ledger: None,
    })
}

fn member(local: u32, world: Option<u32>) -> Member {
    let stranger = Member {
        foreign_job: Some(0),
        rank: local,
    };
    world.map_or(stranger, |rank| WorldRank(rank).into())
}

/// The interface has no remote group, but each operation names its peer both ways. Where those
/// names are not the group's, they make a group of their own.
fn other_peers(listed: &ListedCommunicator, group: &Group) -> Option<Group> {
    let queues = [&listed.sends, &listed.receives, &listed.unexpected];
    let operations = queues.into_iter().flatten().flatten();
    let envelopes =
        operations.flat_map(|operation| operation.actual.into_iter().chain([operation.desired]));
    let peers = envelopes.filter_map(|envelope| Some((envelope.local_rank?, envelope.world_rank)));
    let peers: BTreeMap<_, _> = peers
        .filter(|&(local, _)| (local as usize) < MAX_ENTRIES)
        .collect();
    let agrees = |(&local, &world): (_, &Option<u32>)| {
        group.world_rank(LocalRank(local)) == world.map(WorldRank)
    };
    let &last = peers
        .keys()
        .next_back()
        .filter(|_| !peers.iter().all(agrees))?;
    Some(
        (0..=last)
            .map(|local| member(local, peers.get(&local).copied().flatten()))
            .collect(),
    )
}

fn queue(listed: Option<Vec<ListedOperation>>, kind: OperationKind) -> Queue {
    let operations = |listed: Vec<_>| listed.into_iter().map(|one| operation(one, kind)).collect();
    listed.map_or(Queue::Unknown, |listed| Queue::Exact(operations(listed)))
}

fn operation(listed: ListedOperation, kind: OperationKind) -> Operation {
    let desired = listed.desired;
    let peer = match (desired.local_rank, kind) {
        (Some(rank), _) => Peer::Rank(LocalRank(rank)),
        (None, OperationKind::Receive) => Peer::Any,
        (None, _) => Peer::Unknown,
    };
    let tag = desired.tag.and_then(|tag| tag.try_into().ok());
    let matched = listed.actual.filter(|_| kind == OperationKind::Receive);
    Operation {
        bytes: desired.bytes.try_into().ok(),
        buffer: listed.buffer.and_then(Address::non_null),
        matched: matched.and_then(envelope),
        waiter: Waiter::Unmarked,
        remarks: listed.text,
        ..Operation::new(kind, listed.status, peer, tag)
    }
}

fn envelope(listed: ListedEnvelope) -> Option<Envelope> {
    Some(Envelope {
        source: LocalRank(listed.local_rank?),
        tag: listed.tag?.try_into().ok()?,
        bytes: listed.bytes.try_into().ok()?,
        bytes_received: 0,
    })
}
