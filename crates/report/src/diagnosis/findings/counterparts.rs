//! What was probably meant to match an operation: a near miss, or a request never started.

use mpiscope_inspect::model::{Operation, OperationKind, Status, WorldRank};

use super::{Finding, Kind};
use crate::RankSet;
use crate::describe::{Name, Outline, Whom, is_send, tag};
use crate::diagnosis::Scene;
use crate::diagnosis::directory::View;

/// How many of a peer's operations are examined. Every rank may be waiting for the same peer.
const MOST_OF_A_PEER: usize = 64;

/// The one way in which a message and a receive differ, most telling first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Difference {
    Tag,
    Communicator,
    Source,
}

/// A message and a receive that would match but for one thing.
pub struct NearMiss<'a> {
    pub difference: Difference,
    receive: End<'a>,
    message: End<'a>,
}

/// A receive or a message, as matching sees it.
#[derive(Clone, Copy)]
struct End<'a> {
    /// The communicator, in the view of the rank that has the operation.
    view: View<'a>,
    /// `None` for any.
    source: Option<WorldRank>,
    tag: Option<i32>,
}

impl<'a> End<'a> {
    /// A receive or an unexpected message.
    fn incoming(view: View<'a>, outline: &Outline) -> Option<Self> {
        let source = outline.peer.rank();
        (source.is_some() || outline.peer == Whom::Any).then_some(Self {
            view,
            source,
            tag: outline.tag,
        })
    }

    fn outgoing(view: View<'a>, tag: Option<i32>) -> Self {
        Self {
            view,
            source: Some(view.rank),
            tag,
        }
    }

    /// The ways in which a message fails to match this receive.
    fn differences(self, message: Self) -> Vec<Difference> {
        let (wrong_tag, wrong_source) = (
            self.tag.is_some() && self.tag != message.tag,
            self.source.is_some() && self.source != message.source,
        );
        let differences = [
            wrong_tag.then_some(Difference::Tag),
            (self.view.id != message.view.id).then_some(Difference::Communicator),
            wrong_source.then_some(Difference::Source),
        ];
        differences.into_iter().flatten().collect()
    }
}

impl<'a> NearMiss<'a> {
    /// The nearest miss of an operation that can never finish.
    pub fn of(scene: &Scene<'a>, view: View<'a>, stuck: &Outline<'a>) -> Option<Self> {
        let misses: Vec<_> = if is_send(stuck.kind) {
            let message = End::outgoing(view, stuck.tag);
            scene
                .directory
                .own_operations(stuck.peer.rank()?, View::receives)
                .take(MOST_OF_A_PEER)
                .filter(|(_, receive)| receive.status == Status::Pending)
                .filter_map(|found| Self::between(incoming(found)?, message))
                .filter(|miss| miss.difference != Difference::Source)
                .collect()
        } else {
            let receive = End::incoming(view, stuck)?;
            scene
                .directory
                .own_operations(view.rank, View::unexpected)
                .filter(|(_, message)| {
                    message.kind == OperationKind::Message && message.tag.is_some()
                })
                .filter_map(|found| Self::between(receive, incoming(found)?))
                .collect()
        };
        // Such messages from several senders are more likely waiting their turn.
        let one_sender = misses
            .windows(2)
            .all(|two| two[0].sender() == two[1].sender());
        let nearest = misses.into_iter().min_by_key(|miss| miss.difference)?;
        (nearest.difference != Difference::Source || one_sender).then_some(nearest)
    }

    fn between(receive: End<'a>, message: End<'a>) -> Option<Self> {
        let [difference] = receive.differences(message)[..] else {
            return None;
        };
        Some(Self {
            difference,
            receive,
            message,
        })
    }

    pub fn receiver(&self) -> WorldRank {
        self.receive.view.rank
    }

    pub fn sender(&self) -> WorldRank {
        self.message.source.unwrap_or(self.message.view.rank)
    }

    pub fn finding(&self) -> Finding {
        let (receiver, sender) = (self.receiver(), self.sender());
        let source = (self.receive.source).map_or("any rank".to_owned(), |r| format!("rank {r}"));
        let (wanted, sent) = (tag(self.receive.tag), tag(self.message.tag));
        let expectation = format!("rank {receiver} waits for {wanted} from {source}");
        let (summary, hint) = match self.difference {
            Difference::Tag => (
                format!("{expectation}, but rank {sender} sent {sent}"),
                "Make the tags agree, or receive the messages in the order that they are sent.",
            ),
            Difference::Communicator => (
                format!(
                    "{expectation} on {}, but rank {sender} sent it on {}",
                    Name::of(self.receive.view.communicator),
                    Name::of(self.message.view.communicator),
                ),
                "Send and receive on the same communicator. A duplicate is a different one.",
            ),
            Difference::Source => (
                format!("{expectation}, but the only such message came from rank {sender}"),
                "Check the source of the receive, which is a rank in its own communicator. If \
                 that is right, see why the awaited rank has not sent.",
            ),
        };
        Finding {
            kind: Kind::NearMiss,
            ranks: RankSet::from_iter([receiver, sender]),
            summary,
            hint,
        }
    }
}

/// Finds a persistent request of the peer that would match, had it been started.
pub fn never_started<'a>(scene: &Scene<'a>, view: View<'a>, stuck: &Outline) -> Option<Finding> {
    let (rank, peer) = (view.rank, stuck.peer.rank()?);
    let theirs = scene.directory.view(peer, view.id)?;
    let (counterpart, operations) = match is_send(stuck.kind) {
        true => ("receive", theirs.receives()),
        false => ("send", theirs.sends()),
    };
    let would_match = |other: &Operation| {
        let (receive, message) = match is_send(stuck.kind) {
            true => (incoming((theirs, other)), End::outgoing(view, stuck.tag)),
            false if theirs.peer(other) != Some(rank) => return false,
            false => (End::incoming(view, stuck), End::outgoing(theirs, other.tag)),
        };
        receive.is_some_and(|receive| receive.differences(message).is_empty())
    };
    let mut operations = operations.iter().take(MOST_OF_A_PEER);
    operations.find(|other| other.status == Status::Inactive && would_match(other))?;
    Some(Finding {
        kind: Kind::NoPartner,
        ranks: RankSet::from_iter([rank, peer]),
        summary: format!(
            "rank {rank} {}, which has not started its persistent {counterpart} for it",
            awaits(stuck, false)
        ),
        hint: "Call MPI_Start before each wait: a wait on a request not started returns at once.",
    })
}

/// `waits for tag 42 from rank 0` or `waits to send tag 42 to rank 0`.
pub fn awaits(operation: &Outline, plural: bool) -> String {
    let verb = if plural { "wait" } else { "waits" };
    let purpose = if is_send(operation.kind) {
        "to send"
    } else {
        "for"
    };
    let what = operation
        .tag
        .map_or("a message".to_owned(), |t| tag(Some(t)));
    format!("{verb} {purpose} {what} {}", operation.direction())
}

fn incoming<'a>((view, operation): (View<'a>, &Operation)) -> Option<End<'a>> {
    End::incoming(view, &Outline::of(operation, view.communicator))
}
