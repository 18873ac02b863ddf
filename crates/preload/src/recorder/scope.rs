//! One communicator, window or file, and the messages and collectives counted on it.

use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::Arc;

use mpiscope_inspect::Address;
use mpiscope_inspect::model::{Group, LocalRank, WorldRank};
use mpiscope_inspect::recorder::table::{self, Collective, Doubt, RECENT, Run, tag_class};
use rustc_hash::FxHashMap;

use super::registry::Registry;
use super::{address_of, array_of};
use crate::mpi::OwnedGroup;
use crate::trampoline::Word;

/// Who belongs to a scope. Copies of a communicator share it.
pub struct Members {
    /// This process's rank.
    pub rank: u32,
    /// The local group, then any remote one.
    pub groups: [Group; 2],
    runs: [Vec<Run>; 2],
}

impl Members {
    /// Asks MPI. Not for use during an update.
    pub fn of(communicator: Word, world: &OwnedGroup) -> Option<Arc<Self>> {
        let local = OwnedGroup::of(communicator)?;
        let remote = match OwnedGroup::remote_of(communicator) {
            Some(remote) => remote.members(world)?,
            None => Group::default(),
        };
        Some(Self::new(local.place()?.0, [local.members(world)?, remote]))
    }

    /// A local group, then any remote one.
    pub fn new(rank: u32, groups: [Group; 2]) -> Arc<Self> {
        let runs = groups.each_ref().map(|group| {
            let runs = group.runs().map(|run| Run {
                first: run.first.into(),
                stride: run.stride.into(),
                count: run.count.into(),
                foreign: run.foreign_job.is_some().into(),
            });
            runs.collect()
        });
        Arc::new(Self { rank, groups, runs })
    }

    /// Whether it has two sides.
    pub fn is_inter(&self) -> bool {
        self.groups[1].size() > 0
    }

    /// Whether some belong to another job.
    pub fn include_strangers(&self) -> bool {
        self.runs.iter().flatten().any(|run| run.foreign != 0)
    }

    /// The group that a send's rank refers to.
    pub fn peers(&self) -> &Group {
        &self.groups[usize::from(self.is_inter())]
    }
}

/// The messages between this process and one peer.
#[repr(C)]
pub struct Channel {
    record: table::Channel,
    /// Where the profile counts what is sent to the peer, once it has been needed.
    destination: Option<NonNull<table::Destination>>,
    /// The peer, unless it belongs to another job.
    world_rank: Option<WorldRank>,
}

impl Channel {
    /// What the profile has seen sent to the peer, on all communicators.
    #[inline(always)]
    pub fn destination(&mut self) -> Option<&mut table::Volume> {
        if self.destination.is_none() {
            self.destination = Some(Registry::destination(self.world_rank?));
        }
        // SAFETY: destinations are never freed, and are changed only during an update.
        self.destination
            .map(|mut destination| unsafe { &mut destination.as_mut().volume })
    }

    /// Counts a send.
    #[inline(always)]
    pub fn sent(&mut self, tag: i32, bytes: u64) {
        let class = &mut self.record.classes[tag_class(tag)];
        class.sent.add(1, tag);
        (class.last_tag, class.last_bytes) = (tag.into(), bytes);
    }

    /// Takes back a send that was cancelled.
    pub fn unsent(&mut self, tag: i32) {
        let class = &mut self.record.classes[tag_class(tag)];
        class.sent.add(-1, tag);
        class.last_tag = -1;
    }

    /// Counts a receive.
    #[inline(always)]
    pub fn received(&mut self, tag: i32) {
        self.record.classes[tag_class(tag)].received.add(1, tag);
    }
}

/// A communicator, window or file.
#[repr(C)]
pub struct Scope {
    /// What a reader sees.
    pub record: table::Scope,
    /// Who belongs to it.
    pub members: Arc<Members>,
    /// How many requests and calls refer to it, and so keep it after it is freed.
    pub users: usize,
    /// How many communicators `MPI_Comm_create_group` has made from it, by members and tag.
    pub(super) made_by_members: FxHashMap<u64, u64>,
    /// Its place in the list of scopes.
    pub(super) index: usize,
    by_peer: Vec<Option<NonNull<Channel>>>,
    #[expect(clippy::vec_box, reason = "`by_peer` and readers point to them")]
    channels: Vec<Box<Channel>>,
}

impl Scope {
    /// Completes `record` with its members.
    pub fn new(mut record: table::Scope, members: Arc<Members>) -> Self {
        record.rank = members.rank.into();
        [record.group, record.remote_group] = members.runs.each_ref().map(|runs| array_of(runs));
        Self {
            record,
            members,
            users: 0,
            made_by_members: FxHashMap::default(),
            index: 0,
            by_peer: Vec::new(),
            channels: Vec::new(),
        }
    }

    /// The channel to `peer`, if that is a rank.
    #[inline(always)]
    pub fn channel(&mut self, peer: i64) -> Option<&mut Channel> {
        let mut channel = match self.by_peer.get(peer as usize) {
            Some(&Some(channel)) => channel,
            _ => self.open_channel(peer)?,
        };
        // SAFETY: `channels` owns it.
        Some(unsafe { channel.as_mut() })
    }

    #[cold]
    fn open_channel(&mut self, peer: i64) -> Option<NonNull<Channel>> {
        let rank = u32::try_from(peer).ok()?;
        let world_rank = self.members.peers().member(LocalRank(rank))?.world_rank();
        let record = table::Channel {
            peer: rank.into(),
            ..Default::default()
        };
        let channel = self.channels.push_mut(Box::new(Channel {
            record,
            destination: None,
            world_rank,
        }));
        let channel = Some(NonNull::from(&mut **channel));
        self.record.channels = array_of(&self.channels);
        let rank = rank as usize;
        self.by_peer.resize(self.by_peer.len().max(rank + 1), None);
        self.by_peer[rank] = channel;
        channel
    }

    /// Counts the beginning of a collective.
    pub fn begin_collective(
        &mut self,
        function: Address,
        root: i64,
        needs_everyone: bool,
    ) -> Collective {
        self.record.collectives += 1;
        let collective = Collective {
            scope: address_of(self),
            number: self.record.collectives,
            function,
            root,
            needs_everyone: needs_everyone.into(),
        };
        self.record.recent[collective.number as usize % RECENT] = collective;
        collective
    }

    /// Notes that its counts can no longer be trusted. The first reason stays, for copies to inherit.
    #[cold]
    pub fn doubt(&mut self, doubt: Doubt) {
        if self.record.doubt == Doubt::None {
            self.record.doubt = doubt;
        }
    }
}

/// A scope that the program has not freed, or that has `users`. Use it only during an update.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct ScopeRef(pub(super) NonNull<Scope>);

impl ScopeRef {
    /// The scope that a record points to.
    ///
    /// # Safety
    /// The address came from [`Self::address`], and the record counts among the scope's users.
    #[inline(always)]
    pub unsafe fn at(address: Address) -> Self {
        // SAFETY: the caller vouches for it.
        Self(unsafe { NonNull::new_unchecked(address.0 as *mut Scope) })
    }

    /// The scope as a record points to it.
    #[inline(always)]
    pub fn address(self) -> Address {
        address_of(self.0.as_ptr())
    }
}

impl Deref for ScopeRef {
    type Target = Scope;

    #[inline(always)]
    fn deref(&self) -> &Scope {
        // SAFETY: see the type's description.
        unsafe { self.0.as_ref() }
    }
}

impl DerefMut for ScopeRef {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Scope {
        // SAFETY: see the type's description.
        unsafe { self.0.as_mut() }
    }
}
