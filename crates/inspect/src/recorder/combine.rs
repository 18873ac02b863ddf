//! Joining what the recorder saw with what the library's own memory shows.

use rustc_hash::FxHashMap;

use crate::Address;
use crate::model::{Communicator, MpiState, Operation, Phase, Queue, Waiter};

/// The library's queues where it counts its messages, and else the recorder's.
pub(super) fn merge(mut recorded: MpiState, mut native: MpiState) -> MpiState {
    if !native
        .communicators
        .iter()
        .any(|communicator| communicator.channels.is_some())
    {
        let mut seen = by_handle(&mut native.communicators);
        for communicator in &mut recorded.communicators {
            if let Some(seen) = seen.remove(&communicator.handle) {
                communicator.unexpected = std::mem::replace(&mut seen.unexpected, Queue::Unknown);
            }
        }
        return recorded;
    }

    let mut recording = recorded.recording.take().unwrap_or_default();
    recording.supplies_queues = false;
    let mut seen = by_handle(&mut native.communicators);
    for communicator in recorded.communicators {
        match seen.remove(&communicator.handle) {
            Some(seen) => annotate(seen, communicator),
            None => recording.others.push(communicator),
        }
    }
    native.recording = Some(recording);
    // The library cannot know that the last callback, ours, will send the program nothing.
    if (recorded.phase, native.phase) == (Phase::Finalizing, Phase::FinalizeCallbacks) {
        native.phase = Phase::Finalizing;
    }
    native
}

fn by_handle(communicators: &mut [Communicator]) -> FxHashMap<Address, &mut Communicator> {
    communicators
        .iter_mut()
        .map(|communicator| (communicator.handle, communicator))
        .collect()
}

/// Adds the ledger, and says exactly which operations a thread waits for.
fn annotate(native: &mut Communicator, recorded: Communicator) {
    let queues =
        [&recorded.sends, &recorded.receives].map(|queue| queue.operations().unwrap_or_default());
    let requests = queues
        .into_iter()
        .flatten()
        .filter_map(|operation| Some((operation.request?, operation.waiter)));
    let collectives = recorded
        .collectives
        .iter()
        .map(|collective| (collective.request, collective.waiter));
    let waiters: FxHashMap<Address, Waiter> = requests.chain(collectives).collect();

    for (queue, recorded) in [&mut native.sends, &mut native.receives]
        .into_iter()
        .zip(queues)
    {
        let Queue::Exact(queue) = queue else { continue };
        // The program never sees the request behind a blocking call, which is the newest of its kind.
        let mut blocking: Vec<_> = recorded
            .iter()
            .filter(|operation| operation.request.is_none())
            .collect();
        let programs = queue
            .iter_mut()
            .rev()
            .filter(|operation| operation.is_queued_by_program());
        for operation in programs {
            if let Some(&waiter) = operation.request.and_then(|request| waiters.get(&request)) {
                operation.waiter = waiter;
            } else if let Some(at) = blocking
                .iter()
                .position(|call| same_arguments(call, operation))
            {
                operation.waiter = blocking.swap_remove(at).waiter;
            }
        }
    }
    for collective in &mut native.collectives {
        collective.waiter = waiters
            .get(&collective.request)
            .copied()
            .unwrap_or(collective.waiter);
    }
    native.ledger = recorded.ledger;
}

fn same_arguments(call: &Operation, request: &Operation) -> bool {
    !request.detached && (call.peer, call.tag) == (request.peer, request.tag)
}
