//! Messages that arrived before a receive for them.

use rustc_hash::FxHashMap;

use super::matching::{Matching, PeerState};
use crate::Address;
use crate::error::{Error, Result};
use crate::layout::{BYTE, Field, INT, INT64, Part, Shape, layout};
use crate::memory::Record;
use crate::model::{LocalRank, Operation, OperationKind, Peer, Status};
use crate::openmpi::build::Build;
use crate::openmpi::collective::step_of;
use crate::openmpi::container::Links;
use crate::openmpi::pool::PoolLayout;
use crate::openmpi::query::Query;
use crate::openmpi::release::Series;

/// The header is ob1's wire format, and so has the same offsets on every target.
mod header {
    use super::Field;

    pub const KIND: Field<u8> = Field::at(0);
    pub const SOURCE: Field<u32> = Field::at(4);
    pub const TAG: Field<i32> = Field::at(8);
    pub const SEQUENCE: Field<u16> = Field::at(12);
    pub const LONG_LENGTH: Field<u64> = Field::at(16);
    pub const SENDER_REQUEST: Field<u64> = Field::at(24);

    pub const SHORT: u8 = 65;
    pub const RENDEZVOUS: u8 = 66;
    pub const RENDEZVOUS_BY_GET: u8 = 67;
}

/// The pool is read whole once this share of it is on the lists, or more.
const WORTH_SCANNING: usize = 4;
/// A count is not trusted with more memory than this until the items have been seen.
const RESERVED_AT_MOST: usize = 1 << 16;

layout! {
    pub(super) struct FragmentLayout = "mca_pml_ob1_recv_frag_t", |build: Build| {
        [build.pool_item]
        header: Part = "hdr" as INT64.times(if build.since(Series::V5_0) { 10 } else { 7 }),
        [build.pointer]
        followers: Field<Address> = "range",
        [build.pointer]
        first_segment: Part = "segments" as SEGMENT,
        ..[SEGMENT.times(15), build.pointer.times(2 * 16), BYTE]
    }
}

/// An address and a length. A queued message has been copied into one.
const SEGMENT: Shape = INT64.times(2);
const SEGMENT_LENGTH: Field<u64> = Field::at(8);

layout! {
    pub(super) struct ModuleLayout = "mca_pml_ob1_t", |build: Build| {
        [
            build.pointer.times(24), INT.times(6), build.pointer, INT.times(2), BYTE, build.mutex,
            PoolLayout::resolve(build)?.whole.shape
        ]
        fragments: Part = "recv_frags" as PoolLayout::resolve(build)?.whole.shape,
        ..
    }
}

/// What we use of one fragment. A free one decodes too, to nothing that is ever shown.
#[derive(Clone, Copy)]
struct Fragment {
    links: Links,
    /// In a ring of early messages: a second ring, of those that directly follow this one.
    followers: Option<Address>,
    kind: u8,
    source: LocalRank,
    tag: i32,
    sequence: u16,
    segment_length: u64,
    long_length: u64,
    sender_request: Address,
}

/// Finds fragments by address.
pub(super) struct Fragments<'a> {
    query: &'a Query<'a>,
    pooled: FxHashMap<Address, Fragment>,
}

impl<'a> Fragments<'a> {
    /// Reads the pool in chunks, if that is cheaper than following the lists a fragment at a time.
    pub fn read(query: &'a Query<'a>, matching: &[Matching]) -> Result<Self> {
        let ob1 = &query.layouts.ob1;
        let peers = matching.iter().flat_map(|matching| &matching.peers);
        let listed: usize = peers.map(|peer| peer.unexpected.length).sum();
        let mut pooled = FxHashMap::default();
        // The module has no class to check its layout against, so a wrong offset is no error.
        let pool = ob1.fragment_pool.filter(|_| listed > WORTH_SCANNING);
        let pool = pool.and_then(|pool| query.pool(pool, &ob1.fragment.whole).ok()?);
        if let Some(pool) = pool.filter(|pool| listed * WORTH_SCANNING >= pool.allocated) {
            pooled.reserve(pool.allocated.min(RESERVED_AT_MOST));
            query.scan(&pool, |item| {
                pooled.insert(item.address, decode(query, item));
                Ok(())
            })?;
        }
        Ok(Self { query, pooled })
    }

    /// A communicator's unexpected messages: each sender's in the order in which they will match.
    pub fn unexpected(&self, matching: &Matching) -> Result<Vec<Operation>> {
        let mut messages = Vec::new();
        for peer in &matching.peers {
            peer.unexpected.walk(|address| {
                let fragment = self.get(address)?;
                messages.push(self.message(address, &fragment, peer, OperationKind::Message)?);
                Ok(fragment.links)
            })?;
            for (address, fragment) in self.early(peer)? {
                messages.push(self.message(
                    address,
                    &fragment,
                    peer,
                    OperationKind::EarlyMessage,
                )?);
            }
        }
        Ok(messages)
    }

    fn early(&self, peer: &PeerState) -> Result<Vec<(Address, Fragment)>> {
        let mut early = Vec::new();
        self.walk_ring(peer.early, &mut early)?;
        for leader in 0..early.len() {
            self.walk_ring(early[leader].1.followers, &mut early)?;
        }
        early.sort_by_key(|(_, fragment)| fragment.sequence.wrapping_sub(peer.channel.arrived));
        Ok(early)
    }

    /// A ring has no sentinel and no length, but there are only so many sequence numbers.
    fn walk_ring(
        &self,
        first: Option<Address>,
        found: &mut Vec<(Address, Fragment)>,
    ) -> Result<()> {
        let Some(first) = first else { return Ok(()) };
        let mut current = (first, self.get(first)?);
        loop {
            found.push(current);
            let next = current.1.links.next;
            let fragment = self.get(next)?;
            if fragment.links.previous != current.0 || found.len() > usize::from(u16::MAX) {
                return Err(self.inconsistent(next, "is on a broken ring"));
            }
            if next == first {
                return Ok(());
            }
            current = (next, fragment);
        }
    }

    fn get(&self, address: Address) -> Result<Fragment> {
        if let Some(&fragment) = self.pooled.get(&address) {
            return Ok(fragment);
        }
        let layout = &self.query.layouts.ob1.fragment;
        Ok(decode(
            self.query,
            &self.query.object(&layout.whole, address)?,
        ))
    }

    fn message(
        &self,
        address: Address,
        fragment: &Fragment,
        peer: &PeerState,
        kind: OperationKind,
    ) -> Result<Operation> {
        let layouts = self.query.layouts;
        let short_length = fragment
            .segment_length
            .checked_sub(layouts.ob1.short_header as u64);
        let (bytes, request) = match fragment.kind {
            header::SHORT => (short_length, None),
            header::RENDEZVOUS | header::RENDEZVOUS_BY_GET => {
                (Some(fragment.long_length), Some(fragment.sender_request))
            }
            _ => (None, None),
        };
        if bytes.is_none_or(|bytes| bytes > i64::MAX as u64) || fragment.source != peer.channel.peer
        {
            return Err(self.inconsistent(address, "has a header that no message has"));
        }
        let source = Peer::Rank(fragment.source);
        Ok(Operation {
            bytes,
            request,
            internal: step_of(fragment.tag, layouts.release.series),
            ..Operation::new(kind, Status::Pending, source, Some(fragment.tag))
        })
    }

    fn inconsistent(&self, address: Address, problem: &'static str) -> Error {
        Error::Inconsistent {
            what: self.query.layouts.ob1.fragment.whole.name,
            address,
            problem,
        }
    }
}

fn decode(query: &Query, fragment: &Record) -> Fragment {
    let layout = &query.layouts.ob1.fragment;
    let header = fragment.part(layout.header);
    Fragment {
        links: query.links(fragment),
        followers: fragment.get(layout.followers).non_null(),
        kind: header.get(header::KIND),
        source: LocalRank(header.get(header::SOURCE)),
        tag: header.get(header::TAG),
        sequence: header.get(header::SEQUENCE),
        segment_length: fragment.part(layout.first_segment).get(SEGMENT_LENGTH),
        long_length: header.get(header::LONG_LENGTH),
        sender_request: Address(header.get(header::SENDER_REQUEST)),
    }
}
