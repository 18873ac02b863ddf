//! What a blocked thread needs, and who could supply it.

use std::rc::Rc;
use std::time::Duration;

use mpiscope_inspect::model::{
    CollectiveStep, NonblockingCollective, Operation, OperationKind, Status, WorldRank,
};

use super::directory::{Directory, View};
use super::recorded::Turn;
use crate::RankSet;
use crate::describe::{Outline, Whom, is_send};

/// Where messages cannot be counted, nothing must move for this long before we trust that none is
/// on its way.
pub const SILENCE: Duration = Duration::from_secs(3);

/// A transfer has stalled when it takes this much longer than its size explains.
pub const STALL: Duration = Duration::from_secs(5);

/// The slowest that a healthy transfer is taken to be, in bytes a second.
const SLOWEST_TRANSFER: u64 = 10 << 20;

/// One thing that a call waits for.
#[derive(Clone, Debug)]
pub struct Need<'a> {
    /// The communicator, window or file that the program named.
    pub view: View<'a>,
    pub subject: Subject<'a>,
    /// Any one of these is enough.
    pub suppliers: Vec<Supplier>,
    /// How long nothing must move before `suppliers` can be trusted, or a transit has stalled.
    /// Zero where messages were counted.
    pub silence: Duration,
    /// Whether the call has marked it, or the thread's registers hint at it.
    pub held: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Subject<'a> {
    Operation(Outline<'a>),
    Collective(Collective<'a>),
}

/// A collective operation. On one communicator, members that are in the same one have equal values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Collective<'a> {
    /// The function that began it, which a non-blocking one may not record.
    pub function: Option<&'a str>,
    /// What tells it from others under way, if anything does.
    pub number: Option<i64>,
    /// Whether no member can leave it before all have entered.
    pub needs_everyone: bool,
    /// Its number and root, where it was recorded.
    pub place: Option<Turn>,
}

#[derive(Clone, Debug)]
pub enum Supplier {
    /// A rank, once it gets to make another call.
    Rank(WorldRank),
    /// Any one of these ranks. Sharing the set keeps the graph linear in the number of ranks.
    AnyOf(Rc<RankSet>),
    /// Every one of these ranks. A set is shared by suppliers of one kind only.
    AllOf(Rc<RankSet>),
    /// A rank's non-blocking collectives, which advance even while it is blocked.
    Background(WorldRank),
    /// Nobody new: the data is on its way to or from this peer.
    Transit(WorldRank),
    /// A process that cannot be identified or is not of this job.
    Outsider,
}

impl Supplier {
    /// The one rank that it names.
    pub fn rank(&self) -> Option<WorldRank> {
        match self {
            Self::Rank(rank) | Self::Background(rank) | Self::Transit(rank) => Some(*rank),
            Self::AnyOf(_) | Self::AllOf(_) | Self::Outsider => None,
        }
    }

    /// The set that it names.
    pub fn set(&self) -> Option<&Rc<RankSet>> {
        match self {
            Self::AnyOf(ranks) | Self::AllOf(ranks) => Some(ranks),
            _ => None,
        }
    }
}

impl<'a> Need<'a> {
    /// The need for a send, receive or probe to finish.
    pub fn operation(directory: &Directory<'a>, view: View<'a>, operation: &'a Operation) -> Self {
        let outline = Outline::of(operation, view.communicator);
        let (supplier, counted) = if is_send(operation.kind) {
            of_send(directory, view, operation)
        } else {
            of_receive(directory, view, operation, outline.peer)
        };
        let size = operation.matched.map(|m| m.bytes).or(operation.bytes);
        let silence = match supplier {
            Supplier::Transit(_) => STALL + transfer_time(size.unwrap_or(0)),
            _ if counted => Duration::ZERO,
            _ => SILENCE,
        };
        Self {
            view,
            subject: Subject::Operation(outline),
            suppliers: vec![supplier],
            silence,
            held: false,
        }
    }

    /// The need of a send that shows only as `message`, unexpected at its receiver.
    pub fn unseen_send(view: View<'a>, receiver: View<'a>, message: &'a Operation) -> Self {
        let mut outline = Outline::of(message, view.communicator);
        outline.kind = OperationKind::Send;
        outline.peer = Whom::Rank(receiver.rank, receiver.communicator.rank);
        Self {
            view,
            subject: Subject::Operation(outline),
            suppliers: vec![Supplier::Rank(receiver.rank)],
            silence: SILENCE,
            held: false,
        }
    }

    /// The need of a collective to get further. When any of its `steps` finishes it may send more,
    /// so any one is enough.
    pub fn collective(
        view: View<'a>,
        collective: Collective<'a>,
        steps: impl IntoIterator<Item = Self>,
    ) -> Self {
        let mut need = Self {
            view,
            subject: Subject::Collective(collective),
            suppliers: Vec::new(),
            silence: Duration::ZERO,
            held: false,
        };
        for mut step in steps {
            need.suppliers.append(&mut step.suppliers);
            need.silence = need.silence.max(step.silence);
        }
        if need.suppliers.is_empty() {
            // It is between two steps, or does not work by messages.
            need.suppliers.push(Supplier::Outsider);
        }
        need
    }

    /// The need for a non-blocking collective to finish, given its unfinished operations.
    pub fn nonblocking(
        directory: &Directory<'a>,
        view: View<'a>,
        started: &NonblockingCollective,
        steps: &[&'a Operation],
    ) -> Self {
        let collective = Collective {
            function: None,
            number: Some(started.tag.into()),
            needs_everyone: false,
            place: None,
        };
        let steps = (steps.iter()).map(|step| Self::operation(directory, view, step));
        Self::collective(directory.outermost(view), collective, steps)
    }

    /// The peers of its transfers that are under way.
    pub fn transits(&self) -> impl Iterator<Item = WorldRank> {
        self.suppliers.iter().filter_map(|supplier| match supplier {
            Supplier::Transit(peer) => Some(*peer),
            _ => None,
        })
    }
}

/// The longest that a healthy transfer of this size takes.
pub fn transfer_time(bytes: u64) -> Duration {
    Duration::from_secs(bytes / SLOWEST_TRANSFER)
}

/// Acknowledgements are not counted, so a send is unmatched only if its receiver shows that.
fn of_send(directory: &Directory, view: View, send: &Operation) -> (Supplier, bool) {
    let Some(peer) = view.peer(send) else {
        return (Supplier::Outsider, false);
    };
    let Some(receiver) = directory.view(peer, view.id) else {
        return (Supplier::Rank(peer), false);
    };
    if send.status == Status::Pending && directory.lies_unmatched(view, send, peer) {
        (of_peer(directory, view, send, peer), view.counts_messages())
    } else if holds_by_probe(receiver, view, send) {
        (Supplier::Rank(peer), false)
    } else {
        (Supplier::Transit(peer), false)
    }
}

/// Whether `MPI_Mprobe` has taken such a message, which then waits for `MPI_Mrecv`.
fn holds_by_probe(receiver: View, sender: View, send: &Operation) -> bool {
    const NEWEST: usize = 16;
    let newest = receiver.receives().iter().rev().take(NEWEST);
    newest
        .filter(|probe| probe.kind == OperationKind::MatchedProbe)
        .filter_map(|probe| probe.matched)
        .any(|held| held.source == sender.communicator.rank && Some(held.tag) == send.tag)
}

fn of_receive<'a>(
    directory: &Directory<'a>,
    view: View<'a>,
    receive: &Operation,
    source: Whom,
) -> (Supplier, bool) {
    let peers = view.communicator.peers();
    let in_flight = directory.in_flight(view);
    let matched = receive.matched.and_then(|m| peers.world_rank(m.source));
    let unmatched = receive.status == Status::Pending;
    match (source, matched.or(source.rank())) {
        (_, Some(peer)) if directory.has_exited(peer) => (Supplier::Rank(peer), false),
        (_, Some(peer)) if !unmatched || in_flight.binary_search(&peer).is_ok() => {
            (Supplier::Transit(peer), false)
        }
        (_, Some(peer)) => {
            let sender = directory.view(peer, view.id);
            let counted = view.counts_messages() && sender.is_some_and(View::counts_messages);
            (of_peer(directory, view, receive, peer), counted)
        }
        (Whom::Any, None) if unmatched => match (in_flight.first(), directory.members(peers)) {
            (Some(&peer), _) => (Supplier::Transit(peer), false),
            (None, Some(members)) => (Supplier::AnyOf(members), directory.all_count(view)),
            (None, None) => (Supplier::Outsider, false),
        },
        _ => (Supplier::Outsider, false),
    }
}

/// A peer that has begun the same non-blocking collective can supply it without a new call.
fn of_peer(directory: &Directory, view: View, operation: &Operation, peer: WorldRank) -> Supplier {
    let has_begun = || {
        let theirs = directory.view(peer, view.id);
        let started = theirs.map_or(&[][..], |theirs| &theirs.communicator.collectives);
        let creating = directory
            .state(peer)
            .is_some_and(|s| s.creating_communicator);
        let same = |started: &NonblockingCollective| Some(started.tag) == operation.tag;
        started.iter().any(|started| creating || same(started))
    };
    if operation.internal == Some(CollectiveStep::Other) && has_begun() {
        Supplier::Background(peer)
    } else {
        Supplier::Rank(peer)
    }
}
