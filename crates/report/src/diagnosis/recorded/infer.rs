//! Plays MPI's matching over the unreceived messages, to see which operations have a partner.

use std::collections::{BTreeMap, BTreeSet};

use mpiscope_inspect::model::{
    Communicator, Ledger, LocalRank, Observation, Operation, OperationKind, Peer, Queue, Rank,
    Status, TagClass, WorldRank,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::tags::{Batch, unreceived};
use crate::Snapshot;
use crate::diagnosis::directory::{CommunicatorId, Directory, View};

/// The most messages that are listed one by one, in a whole job. After that, one of each tag is.
const MOST_LISTED: u64 = 1 << 22;

/// The messages that no receive has taken, by sender and tag.
type Unmatched = BTreeMap<(LocalRank, Option<i32>), Batch>;

/// What the counts show of one rank's communicator.
struct Inference {
    /// Whether each send, then each receive, has a partner.
    matched: [Vec<bool>; 2],
    unexpected: Queue,
}

/// What [`infer`] has found, by rank and ledger.
#[derive(Default)]
pub struct Inferences(FxHashMap<(WorldRank, u64), Inference>);

/// Compares the ledgers of the ranks whose queues are the recorder's.
pub fn infer(snapshot: &Snapshot) -> Inferences {
    let everyone = crate::RankSet::all();
    let states = snapshot.states(&everyone);
    let recorded =
        states.filter(|(_, state)| state.recording.as_ref().is_some_and(|r| r.supplies_queues));
    let recorded: Vec<_> = recorded.map(|(rank, _)| rank).collect();
    if recorded.is_empty() {
        return Inferences::default();
    }
    let directory = Directory::of(snapshot);
    let views = recorded
        .iter()
        .flat_map(|&rank| directory.views(rank))
        .copied();
    let mut views: Vec<_> = views
        .filter(|&view| directory.ledgers.trust(view).is_ok())
        .collect();

    let mut unmatched: FxHashMap<(WorldRank, CommunicatorId), Unmatched> = FxHashMap::default();
    for &sender in &views {
        add_unreceived(&directory, sender, &mut unmatched);
    }
    // Without a rank's receives, every message to it would seem unexpected.
    views.retain(|view| view.communicator.receives != Queue::Unknown);
    let receive = |view: &View| {
        match_receives(
            view.receives(),
            unmatched.entry((view.rank, view.id)).or_default(),
        )
    };
    let receives: Vec<_> = views.iter().map(receive).collect();

    let mut allowance = MOST_LISTED;
    let infer = |(&view, receives): (&View, _)| {
        let messages = list(&unmatched[&(view.rank, view.id)], &mut allowance);
        let telling = directory.ledgers.all_keep(view) || !messages.is_empty();
        let inference = Inference {
            matched: [match_sends(view, &unmatched), receives],
            unexpected: if telling {
                Queue::Inferred(messages)
            } else {
                Queue::Unknown
            },
        };
        Some((
            (view.rank, view.communicator.ledger.as_ref()?.id),
            inference,
        ))
    };
    Inferences(views.iter().zip(receives).filter_map(infer).collect())
}

/// The receivers that have yet to take messages whose tags cannot be recovered.
pub(super) fn owed_unknown_tags(directory: &Directory) -> FxHashSet<(WorldRank, CommunicatorId)> {
    let mut unmatched = FxHashMap::default();
    for rank in directory.snapshot.ranks() {
        for &sender in directory.views(rank.rank) {
            add_unreceived(directory, sender, &mut unmatched);
        }
    }
    unmatched.retain(|_, messages| messages.keys().any(|(_, tag)| tag.is_none()));
    unmatched.into_keys().collect()
}

fn classes(ledger: Option<&Ledger>, peer: LocalRank) -> &[TagClass] {
    let traffic = ledger.map_or(&[][..], |ledger| &ledger.traffic);
    let found = traffic.binary_search_by_key(&peer, |traffic| traffic.peer);
    found.map_or(&[], |index| &traffic[index].classes)
}

fn add_unreceived(
    directory: &Directory,
    sender: View,
    unmatched: &mut FxHashMap<(WorldRank, CommunicatorId), Unmatched>,
) {
    let Communicator {
        rank: source,
        ledger,
        ..
    } = sender.communicator;
    for traffic in ledger.iter().flat_map(|ledger| &ledger.traffic) {
        let receiver = sender.communicator.peers().world_rank(traffic.peer);
        let Some(receiver) = receiver.and_then(|rank| directory.view(rank, sender.id)) else {
            continue;
        };
        let theirs = classes(receiver.communicator.ledger.as_ref(), *source);
        for class in &traffic.classes {
            let received = theirs.iter().find(|theirs| theirs.class == class.class);
            for batch in unreceived(class, received.map_or_default(|class| class.received)) {
                let messages = unmatched.entry((receiver.rank, receiver.id)).or_default();
                let known = messages
                    .entry((*source, batch.tag))
                    .or_insert(Batch { count: 0, ..batch });
                known.count = known.count.saturating_add(batch.count);
            }
        }
    }
}

/// Gives each receive a message if one fits, in posting order. A probe takes none.
fn match_receives(receives: &[Operation], unmatched: &mut Unmatched) -> Vec<bool> {
    let mut by_tag: BTreeSet<_> = unmatched
        .keys()
        .map(|&(source, tag)| (tag, source))
        .collect();
    let mut take = |receive: &Operation| {
        let key = match (receive.peer, receive.tag) {
            (Peer::Unknown, _) => return None,
            (Peer::Rank(source), tag @ Some(_)) => (source, tag),
            (Peer::Rank(source), None) => {
                *unmatched
                    .range((source, None)..=(source, Some(i32::MAX)))
                    .next()?
                    .0
            }
            (Peer::Any, tag @ Some(_)) => (
                by_tag
                    .range((tag, LocalRank(0))..=(tag, LocalRank(u32::MAX)))
                    .next()?
                    .1,
                tag,
            ),
            (Peer::Any, None) => *unmatched.keys().next()?,
        };
        let batch = unmatched.get_mut(&key)?;
        batch.count -= u64::from(receive.kind == OperationKind::Receive);
        if batch.count == 0 {
            unmatched.remove(&key);
            by_tag.remove(&(key.1, key.0));
        }
        Some(())
    };
    receives
        .iter()
        .map(|receive| receive.status != Status::Inactive && take(receive).is_some())
        .collect()
}

/// Messages with one tag do not overtake, so the unmatched ones are the newest.
fn match_sends(
    view: View,
    unmatched: &FxHashMap<(WorldRank, CommunicatorId), Unmatched>,
) -> Vec<bool> {
    let mut newer: FxHashMap<_, u64> = FxHashMap::default();
    let mut is_matched = |send: &Operation| {
        let messages = unmatched.get(&(view.peer(send)?, view.id))?;
        let waiting = |tag| {
            messages
                .get(&(view.communicator.rank, tag))
                .map_or(0, |batch| batch.count)
        };
        let newer = newer.entry((send.peer, send.tag)).or_default();
        *newer += u64::from(send.status != Status::Inactive);
        Some(waiting(None) == 0 && *newer > waiting(send.tag))
    };
    let mut matched: Vec<_> = view
        .sends()
        .iter()
        .rev()
        .map(|send| is_matched(send) == Some(true))
        .collect();
    matched.reverse();
    matched
}

fn list(unmatched: &Unmatched, allowance: &mut u64) -> Vec<Operation> {
    let mut messages = Vec::new();
    for (&(source, tag), batch) in unmatched {
        let message = Operation::new(
            OperationKind::Message,
            Status::Pending,
            Peer::Rank(source),
            tag,
        );
        let earlier = (batch.count - 1).min(*allowance);
        *allowance -= earlier;
        messages.extend(std::iter::repeat_n(message.clone(), earlier as usize));
        messages.push(Operation {
            bytes: batch.last_bytes,
            ..message
        });
    }
    messages
}

impl Inferences {
    /// Writes them into the latest looks, in place of what a smaller part of the job showed.
    pub fn apply(mut self, ranks: &mut [Rank]) {
        for Rank {
            rank, observation, ..
        } in ranks
        {
            let Observation::Seen { latest, .. } = observation else {
                continue;
            };
            let Ok(state) = &mut latest.mpi else { continue };
            let Some(recording) = state.recording.as_mut().filter(|r| r.supplies_queues) else {
                continue;
            };
            for communicator in state.communicators.iter_mut().chain(&mut recording.others) {
                let key = communicator
                    .ledger
                    .as_ref()
                    .map(|ledger| (*rank, ledger.id));
                if let Some(inference) = key.and_then(|key| self.0.remove(&key)) {
                    inference.apply(communicator);
                }
            }
        }
    }
}

impl Inference {
    fn apply(self, communicator: &mut Communicator) {
        let queues = [&mut communicator.sends, &mut communicator.receives];
        for (queue, matched) in queues.into_iter().zip(self.matched) {
            let Queue::Exact(operations) = queue else {
                continue;
            };
            for (operation, matched) in operations.iter_mut().zip(matched) {
                if matches!(operation.status, Status::Pending | Status::Matched) {
                    operation.status = if matched {
                        Status::Matched
                    } else {
                        Status::Pending
                    };
                }
            }
        }
        // What the network library shows is better than what is inferred.
        if matches!(communicator.unexpected, Queue::Unknown | Queue::Inferred(_)) {
            communicator.unexpected = self.unexpected;
        }
    }
}
