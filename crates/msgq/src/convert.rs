//! The model, in the interface's structs.

use std::ffi::{c_char, c_int};
use std::fmt::{self, Write};

use mpiscope_abi::plugin::{TextField, set_text};
use mpiscope_abi::sys::*;
use mpiscope_inspect::model::{
    CollectiveStep, Communicator, ContextId, Group, LocalRank, Operation, Peer, Queue, Status,
    Waiter, WorldRank,
};

pub fn rank(rank: Option<WorldRank>) -> c_int {
    rank.map_or(MQS_INVALID_PROCESS, |rank| rank.0 as c_int)
}

/// The collective that padb knows by this number.
pub fn collective(number: c_int) -> Option<CollectiveStep> {
    use CollectiveStep::*;
    let numbered = [
        Barrier,
        Bcast,
        Allgather,
        Allgatherv,
        Allreduce,
        Alltoall,
        Alltoallv,
        ReduceScatter,
        Reduce,
        Gather,
        Gatherv,
        Scan,
        Scatter,
        Scatterv,
    ];
    numbered.get(usize::try_from(number).ok()?).copied()
}

pub fn communicator(communicator: &Communicator) -> mqs_communicator {
    // Debuggers match communicators across ranks by this id. An ordinary one stays a small number.
    const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;
    let ContextId(high, low) = communicator.context;
    let mut result = mqs_communicator {
        unique_id: high.wrapping_mul(SPREAD) ^ low,
        local_rank: communicator.rank.0.into(),
        size: communicator.group.size().into(),
        ..Default::default()
    };
    set_text(&mut result.name, &communicator.name);
    result
}

pub fn operation(
    operation: &Operation,
    peers: &Group,
    queue: &Queue,
    class: mqs_op_class,
) -> mqs_pending_operation {
    let ranks = |peer: Option<LocalRank>| {
        let local = peer.map_or(MQS_INVALID_PROCESS.into(), |peer| peer.0.into());
        (
            local,
            rank(peer.and_then(|peer| peers.world_rank(peer))).into(),
        )
    };
    let peer = operation.peer_rank();
    let tag = operation.tag.unwrap_or(-1);
    let length = operation.bytes.unwrap_or(0);
    let (actual_peer, actual_tag, actual_length) = match operation.matched {
        Some(message) => (Some(message.source), message.tag, message.bytes),
        None if class == mqs_pending_receives => (None, -1, 0),
        None => (peer, tag, length),
    };
    let (desired_local_rank, desired_global_rank) = ranks(peer);
    let (actual_local_rank, actual_global_rank) = ranks(actual_peer);
    let mut result = mqs_pending_operation {
        status: match operation.status {
            Status::Inactive | Status::Pending => mqs_st_pending,
            Status::Matched => mqs_st_matched,
            Status::Complete => mqs_st_complete,
        } as c_int,
        desired_local_rank,
        desired_global_rank,
        tag_wild: operation.tag.is_none().into(),
        desired_tag: tag.into(),
        desired_length: length as mqs_tword_t,
        system_buffer: (class == mqs_unexpected_messages).into(),
        buffer: operation.buffer.unwrap_or_default().0,
        actual_local_rank,
        actual_global_rank,
        actual_tag: actual_tag.into(),
        actual_length: actual_length as mqs_tword_t,
        ..Default::default()
    };
    // Writing to a field never fails.
    let _ = describe(operation, queue, class, &mut result.extra_text);
    result
}

/// Fills at most four lines, since padb reads on until it finds an empty one.
fn describe(
    operation: &Operation,
    queue: &Queue,
    class: mqs_op_class,
    lines: &mut [[c_char; 64]; 5],
) -> fmt::Result {
    let mut lines = lines[..4].iter_mut().map(|line| TextField::new(line));
    let mut line = |text: fmt::Arguments| lines.next().ok_or(fmt::Error)?.write_fmt(text);

    let persistent = if operation.persistent {
        "persistent "
    } else {
        ""
    };
    let unknown = match (operation.peer, operation.bytes) {
        (Peer::Unknown, _) => ", peer unknown",
        (_, None) if class == mqs_unexpected_messages => ", size unknown",
        _ => "",
    };
    let cancelled = if operation.is_cancelled() {
        "cancelled "
    } else {
        ""
    };
    line(format_args!(
        "{cancelled}{persistent}{}{unknown}",
        operation.kind.name()
    ))?;
    if let Some(elements) = &operation.elements {
        line(format_args!("{} x {}", elements.count, elements.datatype))?;
    }
    if class != mqs_unexpected_messages {
        line(match operation.waiter {
            _ if operation.detached => format_args!("the program no longer holds its request"),
            Waiter::Call(_) => format_args!("a thread waits on it"),
            Waiter::Nobody => format_args!("no thread waits on it"),
            Waiter::Unmarked => format_args!("a thread may wait on it: see the stack"),
        })?;
    }
    match queue {
        Queue::Partial(_) => line(format_args!(
            "this queue may hold more, which cannot be seen"
        )),
        _ => Ok(()),
    }
}
