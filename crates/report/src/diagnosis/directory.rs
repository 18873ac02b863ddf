//! What one rank's state cannot tell alone: which communicators are the same across ranks, and
//! which messages are on their way.

use std::cell::RefCell;
use std::rc::Rc;

use mpiscope_inspect::Address;
use mpiscope_inspect::model::{
    Communicator, ContextId, Group, HiddenPurpose, MpiState, Observation, Operation, WorldRank,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::recorded::Ledgers;
use crate::describe::Whom;
use crate::group_numbers::GroupNumbers;
use crate::snapshot::latest;
use crate::{RankSet, Snapshot};

/// Libraries nest their own communicators far less deeply than this.
const DEEPEST_NESTING: usize = 8;

/// Identifies a communicator across the job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CommunicatorId(u32);

/// A communicator as one rank sees it.
#[derive(Clone, Copy, Debug)]
pub struct View<'a> {
    pub rank: WorldRank,
    pub id: CommunicatorId,
    pub communicator: &'a Communicator,
}

impl<'a> View<'a> {
    pub fn sends(self) -> &'a [Operation] {
        self.communicator.sends.operations().unwrap_or_default()
    }

    pub fn receives(self) -> &'a [Operation] {
        self.communicator.receives.operations().unwrap_or_default()
    }

    pub fn unexpected(self) -> &'a [Operation] {
        let unexpected = &self.communicator.unexpected;
        unexpected.operations().unwrap_or_default()
    }

    /// The other end of one of its operations, if that is one rank of this job.
    pub fn peer(self, operation: &Operation) -> Option<WorldRank> {
        Whom::of(operation.peer, self.communicator).rank()
    }

    pub fn counts_messages(self) -> bool {
        self.communicator.channels.is_some()
    }
}

/// How an unexpected message is traced to its send.
#[derive(PartialEq, Eq, Hash)]
enum Link {
    Request(Address),
    Envelope(CommunicatorId, Option<i32>),
}

impl Link {
    /// Only a library that counts messages keeps the sender's request in them.
    fn of(view: View, operation: &Operation) -> Option<Self> {
        match view.counts_messages() {
            true => operation.request.map(Self::Request),
            false => Some(Self::Envelope(view.id, operation.tag)),
        }
    }
}

/// An index of the latest look at every rank.
pub struct Directory<'a> {
    pub snapshot: &'a Snapshot,
    pub ledgers: Ledgers<'a>,
    /// For each listed rank, its views in order of id.
    views: Vec<Vec<View<'a>>>,
    /// For each communicator, how many members count its messages.
    counting: Vec<u32>,
    /// By receiver, the senders with messages in flight to it, ascending.
    in_flight: FxHashMap<(WorldRank, CommunicatorId), Vec<WorldRank>>,
    /// The sender and receiver of each unexpected message.
    unmatched: FxHashSet<(WorldRank, WorldRank, Link)>,
    /// By sender, the unexpected messages that keep it waiting, each in its receiver's view.
    unanswered: FxHashMap<WorldRank, Vec<(View<'a>, &'a Operation)>>,
    groups: RefCell<GroupNumbers>,
    members: RefCell<FxHashMap<u32, Option<Rc<RankSet>>>>,
}

impl<'a> Directory<'a> {
    pub fn of(snapshot: &'a Snapshot) -> Self {
        let mut directory = Self {
            snapshot,
            ledgers: Ledgers::default(),
            views: Vec::with_capacity(snapshot.ranks().len()),
            counting: Vec::new(),
            in_flight: FxHashMap::default(),
            unmatched: FxHashSet::default(),
            unanswered: FxHashMap::default(),
            groups: RefCell::default(),
            members: RefCell::default(),
        };
        directory.identify_communicators();
        for rank in 0..directory.views.len() {
            for index in 0..directory.views[rank].len() {
                let view = directory.views[rank][index];
                directory.ledgers.add(view);
                directory.find_messages_in_flight(view);
                directory.trace_unexpected(view);
            }
        }
        directory
    }

    /// The parts of a split share a context, and an intercommunicator's sides swap their groups.
    fn identify_communicators(&mut self) {
        let mut ids: FxHashMap<(ContextId, u32, u32), usize> = FxHashMap::default();
        for rank in self.snapshot.ranks() {
            let state = latest(rank).and_then(|look| look.mpi.as_ref().ok());
            let communicators = state.map_or(&[][..], |state| &state.communicators);
            let identify = |communicator: &'a Communicator| {
                let alone = communicator.remote_group.is_none() && communicator.group.size() == 1;
                let mut key = || {
                    let sides = [&communicator.group, communicator.peers()];
                    let [near, far] = sides.map(|side| self.groups.get_mut().of(side));
                    (communicator.context, near.min(far), near.max(far))
                };
                let id = self.counting.len();
                let id = if alone {
                    id
                } else {
                    *ids.entry(key()).or_insert(id)
                };
                self.counting.resize(self.counting.len().max(id + 1), 0);
                self.counting[id] += u32::from(communicator.channels.is_some());
                View {
                    rank: rank.rank,
                    id: CommunicatorId(id as u32),
                    communicator,
                }
            };
            let recording = state.and_then(|state| state.recording.as_ref());
            let others = recording.map_or(&[][..], |recording| &recording.others);
            let mut views: Vec<_> = communicators.iter().chain(others).map(identify).collect();
            views.sort_by_key(|view| view.id);
            self.views.push(views);
        }
    }

    fn find_messages_in_flight(&mut self, sender: View<'a>) {
        for channel in sender.communicator.channels.iter().flatten() {
            let receiver = sender.communicator.peers().world_rank(channel.peer);
            let Some(receiver) = receiver.and_then(|rank| self.view(rank, sender.id)) else {
                continue;
            };
            let channels = receiver
                .communicator
                .channels
                .as_deref()
                .unwrap_or_default();
            let back = channels.binary_search_by_key(&sender.communicator.rank, |back| back.peer);
            if channel.sent as u16 != back.map_or(0, |back| channels[back].arrived) {
                let senders = self.in_flight.entry((receiver.rank, sender.id));
                senders.or_default().push(sender.rank);
            }
        }
    }

    fn trace_unexpected(&mut self, receiver: View<'a>) {
        for message in receiver.unexpected() {
            let Some((sender, link)) = receiver.peer(message).zip(Link::of(receiver, message))
            else {
                continue;
            };
            self.unmatched.insert((sender, receiver.rank, link));
            if message.request.is_some() && !receiver.counts_messages() {
                let unanswered = self.unanswered.entry(sender).or_default();
                unanswered.push((receiver, message));
            }
        }
    }

    /// A rank's MPI state, if that could be read.
    pub fn state(&self, rank: WorldRank) -> Option<&'a MpiState> {
        let rank = &self.snapshot.ranks()[self.snapshot.index_of(rank)?];
        latest(rank)?.mpi.as_ref().ok()
    }

    pub fn has_exited(&self, rank: WorldRank) -> bool {
        let index = self.snapshot.index_of(rank);
        index.is_some_and(|index| self.snapshot.ranks()[index].observation == Observation::Exited)
    }

    /// All of a rank's communicators.
    pub fn views(&self, rank: WorldRank) -> &[View<'a>] {
        let index = self.snapshot.index_of(rank);
        index.map_or(&[], |index| &self.views[index])
    }

    /// A rank's view of a communicator, unless it has freed it or cannot be read.
    pub fn view(&self, rank: WorldRank, id: CommunicatorId) -> Option<View<'a>> {
        let views = self.views(rank);
        let index = views.binary_search_by_key(&id, |view| view.id).ok()?;
        Some(views[index])
    }

    /// A rank's view of the communicator, window or file that has this ledger.
    pub fn keeper(&self, rank: WorldRank, ledger: u64) -> Option<View<'a>> {
        let mut views = self.views(rank).iter().copied();
        views.find(|view| {
            view.communicator
                .ledger
                .as_ref()
                .is_some_and(|kept| kept.id == ledger)
        })
    }

    /// One of the queues on all of a rank's communicators, without the library's own traffic.
    pub fn own_operations(
        &self,
        rank: WorldRank,
        queue: fn(View<'a>) -> &'a [Operation],
    ) -> impl Iterator<Item = (View<'a>, &'a Operation)> {
        (self.views(rank).iter())
            .filter(|view| view.communicator.hidden.is_none())
            .flat_map(move |&view| queue(view).iter().map(move |operation| (view, operation)))
            .filter(|(_, operation)| operation.internal.is_none())
    }

    /// The communicator that a hidden one works for.
    pub fn parent(&self, view: View<'a>) -> Option<View<'a>> {
        let handle = view.communicator.hidden?.parent?;
        let mut views = self.views(view.rank).iter().copied();
        views.find(|other| other.communicator.handle == handle)
    }

    /// The communicator, window or file on which a collective was called, given one that it uses.
    pub fn outermost(&self, view: View<'a>) -> View<'a> {
        let outer = |view: &View<'a>| match view.communicator.hidden?.purpose {
            HiddenPurpose::Collectives | HiddenPurpose::Intercommunicator => self.parent(*view),
            HiddenPurpose::Window | HiddenPurpose::File | HiddenPurpose::Partitions => None,
        };
        let chain = std::iter::successors(Some(view), outer);
        chain.take(DEEPEST_NESTING).last().unwrap_or(view)
    }

    /// The senders whose messages have not reached this receiver, ascending.
    pub fn in_flight(&self, receiver: View) -> &[WorldRank] {
        let senders = self.in_flight.get(&(receiver.rank, receiver.id));
        senders.map_or(&[], Vec::as_slice)
    }

    /// Whether every member counts messages on this communicator.
    pub fn all_count(&self, view: View) -> bool {
        let communicator = view.communicator;
        let remote = communicator.remote_group.as_ref().map_or(0, Group::size);
        self.counting[view.id.0 as usize] == communicator.group.size() + remote
    }

    /// Whether a send's message lies unmatched at its receiver.
    pub fn lies_unmatched(&self, sender: View, send: &Operation, receiver: WorldRank) -> bool {
        let link = Link::of(sender, send);
        link.is_some_and(|link| self.unmatched.contains(&(sender.rank, receiver, link)))
    }

    /// The messages from `sender` that betray a send which leaves no trace in the sender itself.
    pub fn unanswered(&self, sender: WorldRank) -> &[(View<'a>, &'a Operation)] {
        self.unanswered.get(&sender).map_or(&[], Vec::as_slice)
    }

    /// A group's members, as one set that all who ask share. `None` if they include processes that
    /// the snapshot cannot hold.
    pub fn members(&self, group: &'a Group) -> Option<Rc<RankSet>> {
        let collect = || {
            let fits = group.size() as usize <= self.snapshot.ranks().len();
            let members = fits.then(|| group.members().map(|member| member.world_rank()))?;
            members.collect::<Option<RankSet>>().map(Rc::new)
        };
        let mut known = self.members.borrow_mut();
        let number = self.groups.borrow_mut().of(group);
        known.entry(number).or_insert_with(collect).clone()
    }
}
