//! Receives that UCX has yet to match.

use rustc_hash::FxHashSet;

use super::layouts::Purpose;
use super::request::{HAS_CALLBACK, Requests};
use super::{Placed, WireTag, Worker};
use crate::Address;
use crate::error::Result;
use crate::memory::Record;
use crate::model::{OperationKind, Peer};

/// UCX hashes tags into this many queues. It keeps the number in no variable.
const BUCKETS: usize = 1024;
/// The network card does the matching, and UCX leaves the receive out of its count.
const OFFLOADED: u32 = 0x400;

impl Worker<'_> {
    /// The receives in posting order. Each that is among the `unfinished` is taken from there.
    pub fn posted_receives(&self, unfinished: &mut Requests) -> Result<Vec<Placed>> {
        let (ucx, layout) = (self.ucx, &self.ucx.request);
        let size = ucx.bucket.whole.shape.size;
        let buckets = self.matching.get(ucx.matching.buckets);
        let buckets = self
            .query
            .memory
            .read("UCX's posted receives", buckets, BUCKETS * size)?;
        let wildcards = self
            .matching
            .slice(ucx.matching.wildcards.offset, ucx.bucket.whole.extent);

        let (mut posted, mut seen, mut in_software) = (Vec::new(), FxHashSet::default(), 0);
        for bucket in (0..BUCKETS)
            .map(|index| buckets.slice(index * size, size))
            .chain([wildcards])
        {
            // The last element's link is not cleared, so a queue ends where its tail pointer says.
            let (mut link, mut next) = (
                bucket.address.offset(ucx.bucket.first.offset),
                bucket.get(ucx.bucket.first),
            );
            while link != bucket.get(ucx.bucket.last_link) {
                bucket.ensure(seen.insert(next), "does not reach its tail")?;
                let address = Address(next.0.wrapping_sub(layout.link.offset as u64));
                let (request, pooled) = match unfinished.remove(&address) {
                    Some(request) => (request, true),
                    None => (
                        self.query.memory.read(
                            layout.whole.name,
                            address,
                            layout.whole.shape.size,
                        )?,
                        false,
                    ),
                };
                in_software += u32::from(request.get(layout.flags) & OFFLOADED == 0);
                posted.extend(
                    self.receive(&request, pooled)?
                        .map(|it| (request.get(layout.receive_number), it)),
                );
                (link, next) = (next, request.get(layout.link));
            }
        }
        let counted = self.matching.get(ucx.matching.in_software);
        self.matching.ensure(
            in_software == counted,
            "does not hold the receives that it counts",
        )?;
        posted.sort_unstable_by_key(|&(number, _)| number);
        Ok(posted.into_iter().map(|(_, receive)| receive).collect())
    }

    fn receive(&self, request: &Record, pooled: bool) -> Result<Option<Placed>> {
        let layout = &self.ucx.request;
        let [tag, mask] =
            [layout.receive_tag, layout.receive_mask].map(|field| WireTag(request.get(field)));
        let peer = match mask.source().0 {
            0 => Peer::Any,
            _ => Peer::Rank(tag.source()),
        };
        // The mask always has the sign bit, so that a wildcard never takes a collective's message.
        let any_tag = mask.tag() != -1;
        let Some((owner, mut receive)) = self.operation(OperationKind::Receive, peer, tag, any_tag)
        else {
            return Ok(None);
        };
        // MPI_Recv keeps its request on the stack, and polls it.
        let blocking = request.get(layout.flags) & HAS_CALLBACK == 0;
        request.ensure(blocking || pooled, "is posted, but not in use")?;
        let purpose = match self.ucx.purpose(request.get(layout.receive_callback)) {
            _ if blocking => Purpose::Blocking,
            purpose => purpose.unwrap_or(Purpose::Nonblocking),
        };
        self.describe(&mut receive, request, &self.ucx.receive_data, purpose)?;
        Ok(Some((owner, receive)))
    }
}
