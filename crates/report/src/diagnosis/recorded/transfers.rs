//! What a recorded send, receive or probe needs.

use std::time::Duration;

use mpiscope_inspect::model::{Operation, OperationKind, Peer, Status, WorldRank};
use rustc_hash::FxHashMap;

use super::Prospect;
use super::infer::owed_unknown_tags;
use crate::describe::{Outline, is_send};
use crate::diagnosis::directory::{Directory, View};
use crate::diagnosis::needs::{Need, SILENCE, STALL, Subject, Supplier, transfer_time};
use crate::diagnosis::standing::Doubt;

/// Why the matching inferred on one rank's communicator may not be the one that took place.
#[derive(Clone, Copy)]
pub struct Guesses {
    /// A wildcard had a choice of messages, or took one that another receive could have had.
    wildcard: bool,
    /// Some unreceived messages have unknown tags.
    tags: bool,
}

fn guesses(directory: &Directory, receiver: View) -> Guesses {
    let examine = || {
        let mut active = receiver
            .receives()
            .iter()
            .filter(|r| r.status != Status::Inactive);
        let is_wild = |receive: &&Operation| receive.peer == Peer::Any || receive.tag.is_none();
        let wild = active
            .clone()
            .filter(is_wild)
            .find(|receive| receive.status == Status::Matched);
        let wildcard = wild.is_some_and(|wild| {
            !receiver.unexpected().is_empty()
                || active.any(|other| (other.peer, other.tag) != (wild.peer, wild.tag))
        });
        // Its unexpected queue does not tell: UCX's lacks the messages that have matched.
        let receivers = &directory.ledgers.owed_unknown_tags;
        let receivers = receivers.get_or_init(|| owed_unknown_tags(directory));
        let tags = receivers.contains(&(receiver.rank, receiver.id));
        Guesses { wildcard, tags }
    };
    let mut known = directory.ledgers.guessed.borrow_mut();
    *known
        .entry((receiver.rank, receiver.id))
        .or_insert_with(examine)
}

/// `None` if the operation is known to need nothing.
pub(super) fn awaited<'a>(
    directory: &Directory<'a>,
    view: View<'a>,
    operation: &'a Operation,
) -> Option<Prospect<'a>> {
    if matches!(operation.status, Status::Complete | Status::Inactive)
        || operation.kind == OperationKind::BufferedSend
    {
        return None;
    }
    let need = |supplier, silence| Need {
        view,
        subject: Subject::Operation(Outline::of(operation, view.communicator)),
        suppliers: vec![supplier],
        silence,
        held: false,
    };
    let (peer, sends) = (view.peer(operation), is_send(operation.kind));
    let theirs = peer.and_then(|peer| directory.view(peer, view.id));
    let guessed =
        if sends { theirs } else { Some(view) }.map(|receiver| guesses(directory, receiver));
    let (by_wildcard, by_tags) =
        guessed.map_or((false, false), |guessed| (guessed.wildcard, guessed.tags));
    let transfer = transfer_time(operation.bytes.unwrap_or(0));

    if operation.status == Status::Matched {
        let supplier = peer
            .filter(|_| !by_wildcard)
            .map_or(Supplier::Outsider, Supplier::Transit);
        return Some(Prospect::Answered(need(supplier, STALL + transfer)));
    }
    let members = || directory.members(view.communicator.peers());
    let (supplier, counted) = match (peer, operation.peer) {
        (Some(peer), _) => (Supplier::Rank(peer), theirs.is_some()),
        (None, Peer::Any) => (
            members().map_or(Supplier::Outsider, Supplier::AnyOf),
            directory.ledgers.all_keep(view),
        ),
        _ => (Supplier::Outsider, false),
    };
    // A send that needs no receive may still wait a while, for a connection or for room.
    Some(match sends || by_wildcard || by_tags || !counted {
        true => Prospect::Unanswered(need(supplier, SILENCE + transfer)),
        false => Prospect::Unfinished(need(supplier, Duration::ZERO)),
    })
}

/// What all of one receiver's senders ask of its queues.
pub struct Inbox<'a> {
    first_from: FxHashMap<WorldRank, &'a Operation>,
    is_taking: bool,
}

impl<'a> Inbox<'a> {
    fn of(receiver: View<'a>) -> Self {
        let messages = receiver.unexpected().iter().rev();
        Self {
            first_from: messages
                .filter_map(|it| Some((receiver.peer(it)?, it)))
                .collect(),
            is_taking: receiver
                .receives()
                .iter()
                .any(|it| it.status == Status::Matched),
        }
    }
}

/// The rank's messages that no receive has taken. Any of them may be what its buffer still holds.
pub(super) fn undelivered<'a>(
    directory: &Directory<'a>,
    rank: WorldRank,
) -> Result<Vec<Need<'a>>, Doubt<'a>> {
    let (mut needs, mut largest) = (Vec::new(), 0);
    for &view in directory.views(rank) {
        directory.ledgers.trust(view)?;
        for traffic in view
            .communicator
            .ledger
            .iter()
            .flat_map(|ledger| &ledger.traffic)
        {
            let receiver = view.communicator.peers().world_rank(traffic.peer);
            let receiver = receiver.and_then(|peer| directory.view(peer, view.id));
            let receiver = receiver.ok_or(Doubt::Traceless)?;
            let mut inboxes = directory.ledgers.inboxes.borrow_mut();
            let inbox = inboxes
                .entry((receiver.rank, receiver.id))
                .or_insert_with(|| Inbox::of(receiver));
            let message = inbox.first_from.get(&rank);
            needs.extend(message.map(|message| Need::unseen_send(view, receiver, message)));
            // One that has been matched waits for its receiver too.
            if inbox.is_taking {
                return Err(Doubt::Traceless);
            }
            largest = traffic
                .classes
                .iter()
                .fold(largest, |most, class| most.max(class.last_bytes));
        }
    }
    needs
        .iter_mut()
        .for_each(|need| need.silence += transfer_time(largest));
    Ok(needs)
}
