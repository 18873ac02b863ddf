//! ob1's state for each communicator and each peer in it.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::operation::Posted;
use crate::Address;
use crate::error::Result;
use crate::layout::{Field, Part, layout};
use crate::memory::Record;
use crate::model::{Channel, Communicator, LocalRank, Peer};
use crate::openmpi::build::Build;
use crate::openmpi::communicator::CommunicatorTable;
use crate::openmpi::container::List;
use crate::openmpi::query::Query;

/// The communicator flag that is set once the PML has made its state.
const PML_ADDED: u32 = 0x1000;
/// The assertion under which messages are not numbered.
const ALLOW_OVERTAKING: u32 = 0x8;

layout! {
    pub(super) struct MatchingLayout = "mca_pml_ob1_comm_t", |build: Build| {
        [build.object]
        receives_posted: Field<u32> = "recv_sequence",
        [build.mutex]
        wild_receives: Part = "wild_receives" as build.list,
        [build.mutex]
        peers: Field<Address> = "procs",
        peer_count: Field<usize> = "num_procs",
        ..[build.pointer]
    }
}

layout! {
    pub(super) struct PeerLayout = "mca_pml_ob1_comm_proc_t", |build: Build| {
        [build.object, build.pointer]
        next_expected: Field<u16> = "expected_sequence",
        sent: Field<u32> = "send_sequence",
        early: Field<Address> = "frags_cant_match",
        receives: Part = "specific_receives" as build.list,
        unexpected: Part = "unexpected_frags" as build.list,
        ..[]
    }
}

/// The matching state of one communicator.
#[derive(Default)]
pub(super) struct Matching {
    receives_posted: u32,
    wild_receives: Option<List>,
    numbered: bool,
    /// The peers that have been used, in rank order.
    pub peers: Vec<PeerState>,
}

pub(super) struct PeerState {
    pub channel: Channel,
    receives: List,
    pub unexpected: List,
    /// A ring of messages that wait for an earlier one.
    pub early: Option<Address>,
}

impl Matching {
    pub fn posted_lists(&self) -> impl Iterator<Item = &List> {
        let specific = self.peers.iter().map(|peer| &peer.receives);
        self.wild_receives.iter().chain(specific)
    }

    pub fn channels(&self) -> Option<Vec<Channel>> {
        let channels = self.peers.iter().map(|peer| peer.channel);
        let used = channels.filter(|channel| channel.sent != 0 || channel.arrived != 0);
        self.numbered.then(|| used.collect())
    }

    /// Sequence numbers wrap, so receives are ordered by how many have been posted since.
    pub fn place_of_receive(&self, receive: &Posted) -> Reverse<u32> {
        Reverse(self.receives_posted.wrapping_sub(receive.sequence as u32))
    }

    /// Sends are numbered for each peer, in 16 bits. Nothing records their order across peers.
    pub fn place_of_send(&self, send: &Posted) -> Option<(LocalRank, Reverse<u16>)> {
        let Peer::Rank(rank) = send.operation.peer else {
            return None;
        };
        let peer = self
            .peers
            .binary_search_by_key(&rank, |peer| peer.channel.peer);
        let sent = peer.map_or(0, |peer| self.peers[peer].channel.sent);
        Some((
            rank,
            Reverse((sent as u16).wrapping_sub(send.sequence as u16)),
        ))
    }
}

impl Query<'_> {
    /// The matching state of each communicator, in the order of the table.
    pub(super) fn matching(&self, table: &CommunicatorTable) -> Result<Vec<Matching>> {
        let pairs = table.communicators.iter().zip(&table.objects);
        pairs
            .map(|(communicator, object)| self.matching_of(communicator, object))
            .collect()
    }

    fn matching_of(&self, communicator: &Communicator, object: &Record) -> Result<Matching> {
        let (owner, layout) = (&self.layouts.communicator, &self.layouts.ob1.matching);
        let address = object.get(owner.matching);
        if address.is_null() && object.get(owner.flags) & PML_ADDED == 0 {
            return Ok(Matching::default());
        }
        let matching = self.object(&layout.whole, address)?;
        let count = matching.get(layout.peer_count);
        let agrees = count == communicator.peers().size() as usize;
        matching.ensure(agrees, "does not have its communicator's size")?;
        let peers = self
            .memory
            .array("ob1's peers", matching.get(layout.peers), count)?;
        Ok(Matching {
            receives_posted: matching.get(layout.receives_posted),
            wild_receives: Some(self.list(&matching.part(layout.wild_receives))?),
            numbered: object.get(owner.assertions) & ALLOW_OVERTAKING == 0,
            peers: self.peers(&peers)?,
        })
    }

    /// An entry is null until that peer is used.
    fn peers(&self, entries: &[Address]) -> Result<Vec<PeerState>> {
        let layout = &self.layouts.ob1.peer;
        let ranked = entries.iter().copied().zip((0..).map(LocalRank));
        let ranks: FxHashMap<_, _> = ranked.filter(|(entry, _)| !entry.is_null()).collect();
        let mut peers = Vec::with_capacity(ranks.len());
        self.memory
            .records(&layout.whole, ranks.keys().copied().collect(), |peer| {
                self.check_class(peer, &layout.whole)?;
                peers.push(PeerState {
                    channel: Channel {
                        peer: ranks[&peer.address],
                        sent: peer.get(layout.sent),
                        // The first message has the number 1.
                        arrived: peer.get(layout.next_expected).wrapping_sub(1),
                    },
                    receives: self.list(&peer.part(layout.receives))?,
                    unexpected: self.list(&peer.part(layout.unexpected))?,
                    early: peer.get(layout.early).non_null(),
                });
                Ok(())
            })?;
        peers.sort_unstable_by_key(|peer| peer.channel.peer);
        Ok(peers)
    }
}
