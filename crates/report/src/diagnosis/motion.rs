//! Whether a rank communicated between two looks.

use mpiscope_inspect::model::{Channel, Communicator, LocalRank, MpiState, Peer, Status};
use rustc_hash::FxHashSet;

/// A number that rises as the rank communicates, where something other than its channels keeps one.
pub fn progress(state: &MpiState) -> Option<u64> {
    let recorded = state.recording.as_ref().map(|recording| recording.events);
    recorded.or(state.progress)
}

/// Whether the rank sent, posted or received anything.
///
/// A message that merely joins the unexpected ones does not count: a rank that runs may well keep
/// sending to one that is deadlocked.
pub fn communicated(earlier: &MpiState, latest: &MpiState) -> bool {
    let mut pairs = earlier.communicators.iter().zip(&latest.communicators);
    // The recorder's count tells all, and its queues also change with what is inferred.
    let recorded = latest.recording.as_ref().is_some_and(|r| r.supplies_queues);
    earlier.phase != latest.phase
        || progress(earlier) != progress(latest)
        || earlier.communicators.len() != latest.communicators.len()
        || !recorded && pairs.any(|(earlier, latest)| was_used(earlier, latest))
}

fn was_used(earlier: &Communicator, latest: &Communicator) -> bool {
    earlier.context != latest.context
        || earlier.sends != latest.sends
        || earlier.receives != latest.receives
        || earlier.collectives != latest.collectives
        || earlier.channels != latest.channels && counts_differ(earlier, latest)
}

fn counts_differ(earlier: &Communicator, latest: &Communicator) -> bool {
    let posted = latest.receives.operations().into_iter().flatten();
    let posted = posted.filter(|receive| receive.status == Status::Pending);
    let sources: FxHashSet<Peer> = posted.map(|receive| receive.peer).collect();
    let awaited = |peer| sources.contains(&Peer::Any) || sources.contains(&Peer::Rank(peer));
    let telling = |communicator: &Communicator| -> Vec<(LocalRank, u32, u16)> {
        let counts = |c: &Channel| (c.peer, c.sent, if awaited(c.peer) { c.arrived } else { 0 });
        let counts = communicator.channels.iter().flatten().map(counts);
        counts
            .filter(|&(_, sent, arrived)| (sent, arrived) != (0, 0))
            .collect()
    };
    telling(earlier) != telling(latest)
}
