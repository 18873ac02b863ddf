//! Sends that wait for a receive.

use rustc_hash::FxHashMap;

use super::layouts::{Purpose, Sending};
use super::request::{HAS_CALLBACK, Requests};
use super::{Placed, WireTag, Worker};
use crate::Address;
use crate::error::Result;
use crate::layout::Type;
use crate::memory::Record;
use crate::model::{LocalRank, Member, OperationKind, Peer};
use crate::openmpi::query::Memo;

const IS_SEND: u32 = 0x4;

/// The low bits of a protocol's selector. A match changes it, and overwrites the request's tag.
const OPERATION: u8 = 0xf;
const TAG_SEND: u8 = 0;
const TAG_SEND_SYNC: u8 = 1;

impl Worker<'_> {
    /// Takes the sends from the `unfinished`. UCX does not number them, so they have no order.
    pub fn unmatched_sends(&self, unfinished: &mut Requests) -> Result<Vec<Placed>> {
        let Some(sending) = &self.ucx.sending else {
            return Ok(Vec::new());
        };
        let operations = Memo::new();
        let mut unmatched = Vec::new();
        for request in unfinished.values() {
            if let Some((kind, purpose)) = self.kind_of_send(sending, request, &operations)? {
                unmatched.push((request.address, kind, purpose));
            }
        }
        if unmatched.is_empty() {
            return Ok(Vec::new());
        }
        unmatched.sort_unstable_by_key(|&(address, ..)| address);

        let endpoints = self.endpoints()?;
        let mut ranks = FxHashMap::<usize, FxHashMap<Member, LocalRank>>::default();
        let mut sends = Vec::new();
        for (address, kind, purpose) in unmatched {
            let Some(request) = unfinished.remove(&address) else {
                continue;
            };
            let tag = WireTag(request.get(sending.request.tag));
            let Some((owner, mut send)) = self.operation(kind, Peer::Unknown, tag, false) else {
                continue;
            };
            let peers = self.table.communicators[owner].peers();
            let ranks = ranks
                .entry(owner)
                .or_insert_with(|| peers.members().zip((0..).map(LocalRank)).collect());
            let rank = endpoints
                .get(&request.get(sending.request.endpoint))
                .and_then(|peer| ranks.get(peer));
            send.peer = rank.map_or(Peer::Unknown, |&rank| Peer::Rank(rank));
            self.describe(&mut send, &request, &sending.data, purpose)?;
            sends.push((owner, send));
        }
        Ok(sends)
    }

    /// `None` for a receive, for a send that has matched, and for UCX's own messages.
    fn kind_of_send(
        &self,
        sending: &Sending,
        request: &Record,
        operations: &Memo<u8>,
    ) -> Result<Option<(OperationKind, Purpose)>> {
        let (layout, protocol) = (&self.ucx.request, &sending.protocol);
        let is_send =
            request.get(layout.flags) & (IS_SEND | HAS_CALLBACK) == IS_SEND | HAS_CALLBACK;
        let Some(purpose) = self
            .ucx
            .purpose(request.get(sending.request.callback))
            .filter(|_| is_send)
        else {
            return Ok(None);
        };
        let address = request.get(sending.request.protocol);
        let read = || {
            Ok(self
                .query
                .memory
                .record(&protocol.whole, address)?
                .get(protocol.operation))
        };
        let kind = match operations.get_or_try(address, read)? & OPERATION {
            TAG_SEND if purpose == Purpose::Buffered => OperationKind::BufferedSend,
            TAG_SEND => OperationKind::Send,
            TAG_SEND_SYNC => OperationKind::SynchronousSend,
            _ => return Ok(None),
        };
        Ok(Some((kind, purpose)))
    }

    /// The process behind each endpoint. Which slot of a process holds it depends on the build.
    fn endpoints(&self) -> Result<FxHashMap<Address, Member>> {
        let base = self.query.layouts.process.whole;
        let whole = Type {
            extent: self.ucx.process_size.max(base.shape.size),
            ..base
        };
        let own = self.query.own_name()?;
        let processes = self.query.processes.borrow();
        let mut endpoints = FxHashMap::default();
        self.query
            .memory
            .records(&whole, processes.keys().copied().collect(), |process| {
                let member = processes[&process.address].seen_from(own);
                let slots = process.slice(base.shape.size, whole.extent - base.shape.size);
                endpoints.extend(slots.scalars::<Address>().map(|slot| (slot, member)));
                Ok(())
            })?;
        Ok(endpoints)
    }
}
