//! The queues of ob1, Open MPI's own matching engine.
//!
//! Requests come from their pools, since sends and matched receives are on no list. The matching
//! lists add blocked probes, which live on a stack, and the unexpected messages.

mod fragment;
mod lone;
mod matching;
mod operation;

use rustc_hash::FxHashMap;

use self::fragment::{FragmentLayout, Fragments, ModuleLayout};
use self::matching::{Matching, MatchingLayout, PeerLayout};
use self::operation::{
    MatchedSizeLayout, PmlRequestLayout, Posted, ReceiveLayout, SendLayout, SendModeLayout,
};
use super::build::Build;
use super::communicator::CommunicatorTable;
use super::container::Links;
use super::pool::Pool;
use super::query::Query;
use super::release::Series;
use crate::Address;
use crate::error::{Error, Result};
use crate::layout::Type;
use crate::memory::Record;
use crate::model::{Operation, Queue};

/// ob1's layouts and globals.
pub(super) struct Ob1 {
    matching: MatchingLayout,
    peer: PeerLayout,
    request: PmlRequestLayout,
    send_mode: SendModeLayout,
    send: SendLayout,
    matched_size: MatchedSizeLayout,
    receive: ReceiveLayout,
    fragment: FragmentLayout,
    /// The bytes that precede the data in a short message.
    short_header: usize,
    send_pool: Address,
    receive_pool: Address,
    /// Only speeds things up, so it does no harm if the debugger cannot see the component.
    fragment_pool: Option<Address>,
}

impl Ob1 {
    pub fn resolve(build: &Build) -> Result<Self> {
        let padded = build.is_debug() && build.since(Series::V5_0)
            || (build.memory.target)
                .member_offset("mca_pml_ob1_match_hdr_t", "hdr_padding")
                .is_some();
        let module = build.memory.target.symbol("mca_pml_ob1");
        let fragments = ModuleLayout::resolve(build)?.fragments;
        Ok(Self {
            matching: MatchingLayout::resolve(build)?,
            peer: PeerLayout::resolve(build)?,
            request: PmlRequestLayout::resolve(build)?,
            send_mode: SendModeLayout::resolve(build)?,
            send: SendLayout::resolve(build)?,
            matched_size: MatchedSizeLayout::resolve(build)?,
            receive: ReceiveLayout::resolve(build)?,
            fragment: FragmentLayout::resolve(build)?,
            short_header: if padded { 16 } else { 14 },
            send_pool: build.memory.symbol("mca_pml_base_send_requests")?,
            receive_pool: build.memory.symbol("mca_pml_base_recv_requests")?,
            fragment_pool: module.map(|module| module.offset(fragments.offset)),
        })
    }
}

/// The operations of each communicator, in the order of the table.
type ByCommunicator = Vec<Vec<Posted>>;

impl Query<'_> {
    /// The name alone does not tell: a monitoring layer puts its own over ob1's.
    pub fn uses_ob1(&self) -> Result<bool> {
        let ob1 = &self.layouts.ob1;
        Ok(self.layouts.release.pml == "ob1"
            || self.pool(ob1.receive_pool, &ob1.receive.whole)?.is_some())
    }

    pub fn add_ob1_queues(&self, table: &mut CommunicatorTable) -> Result<()> {
        let matching = self.matching(table)?;
        let marked = self.all_waits_are_marked()?;
        let sends = self.sends(table, marked)?;
        let receives = self.receives(table, &matching, marked)?;
        let fragments = Fragments::read(self, &matching)?;

        let queues = matching.iter().zip(sends).zip(receives);
        for (communicator, ((matching, sends), receives)) in
            table.communicators.iter_mut().zip(queues)
        {
            communicator.sends = in_order(sends, |send| matching.place_of_send(send));
            communicator.receives = in_order(receives, |it| matching.place_of_receive(it));
            communicator.unexpected = Queue::Exact(fragments.unexpected(matching)?);
            communicator.channels = matching.channels();
        }
        Ok(())
    }

    fn sends(&self, table: &CommunicatorTable, marked: bool) -> Result<ByCommunicator> {
        let ob1 = &self.layouts.ob1;
        let mut sends = ByCommunicator::new();
        sends.resize_with(table.objects.len(), Vec::new);
        self.scan(
            &self.request_pool(ob1.send_pool, &ob1.send.whole)?,
            |request| {
                if let Some((owner, send)) = self.send(request, table, marked)? {
                    sends[owner].push(send);
                }
                Ok(())
            },
        )?;
        Ok(sends)
    }

    fn receives(
        &self,
        table: &CommunicatorTable,
        matching: &[Matching],
        marked: bool,
    ) -> Result<ByCommunicator> {
        let ob1 = &self.layouts.ob1;
        let mut receives = ByCommunicator::new();
        receives.resize_with(table.objects.len(), Vec::new);
        let mut add = |request: &Record| -> Result<Option<Links>> {
            let Some((owner, receive)) = self.receive(request, table, marked)? else {
                return Ok(None);
            };
            receives[owner].push(receive);
            Ok(Some(self.links(request)))
        };

        let mut pooled = FxHashMap::default();
        self.scan(
            &self.request_pool(ob1.receive_pool, &ob1.receive.whole)?,
            |request| {
                pooled.extend(add(request)?.map(|links| (request.address, links)));
                Ok(())
            },
        )?;
        for list in matching.iter().flat_map(Matching::posted_lists) {
            list.walk(|address| {
                if let Some(&links) = pooled.get(&address) {
                    return Ok(links);
                }
                let probe = self.object(&ob1.receive.whole, address)?;
                add(&probe)?.ok_or_else(|| probe.inconsistent("is posted, but not in use"))
            })?;
        }
        Ok(receives)
    }

    fn request_pool(&self, address: Address, requests: &Type) -> Result<Pool> {
        self.pool(address, requests)?.ok_or(Error::Inconsistent {
            what: "the pool of requests",
            address,
            problem: "does not hold ob1's requests",
        })
    }
}

fn in_order<K: Ord>(mut posted: Vec<Posted>, place: impl Fn(&Posted) -> K) -> Queue {
    posted.sort_by_cached_key(place);
    let operations: Vec<Operation> = posted.into_iter().map(|it| it.operation).collect();
    Queue::Exact(operations)
}
