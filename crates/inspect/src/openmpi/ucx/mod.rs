//! The queues of pml/ucx, which lie inside the UCX library.
//!
//! UCX changes its structs in every release, so every offset comes from the debugger. It forgets an
//! operation's envelope once that has matched, and keeps none for a probe or a blocking `MPI_Send`.

mod layouts;
mod receive;
mod request;
mod send;
mod unexpected;

use rustc_hash::FxHashMap;

pub(super) use self::layouts::Ucx;
use super::collective::step_of;
use super::communicator::CommunicatorTable;
use super::query::Query;
use crate::Address;
use crate::error::Result;
use crate::layout::Field;
use crate::memory::Record;
use crate::model::{LocalRank, Operation, OperationKind, Peer, Queue, Status};

/// Why the queues of a readable UCX are not exact.
pub(super) const PARTIAL: &str = "UCX keeps no record of probes, of a blocking MPI_Send, of \
    operations that have matched, or before 1.16 of any send";

/// How pml/ucx packs an envelope into UCX's 64-bit tag.
#[derive(Clone, Copy)]
struct WireTag(u64);

impl WireTag {
    const FIELD: u64 = (1 << 20) - 1;

    fn communicator(self) -> u32 {
        (self.0 & Self::FIELD) as u32
    }

    fn source(self) -> LocalRank {
        LocalRank((self.0 >> 20 & Self::FIELD) as u32)
    }

    fn tag(self) -> i32 {
        (self.0 as i64 >> 40) as i32
    }
}

/// One look at UCX's worker.
struct Worker<'a> {
    query: &'a Query<'a>,
    ucx: &'a Ucx,
    table: &'a CommunicatorTable,
    /// Positions in the table, by the index that tags carry.
    positions: FxHashMap<u32, usize>,
    address: Address,
    matching: Record<'static>,
    all_waits_are_marked: bool,
}

/// An operation, after the position of its communicator.
type Placed = (usize, Operation);

impl Worker<'_> {
    /// `None` if its communicator has been freed or is yet to be made, since UCX cannot tell.
    fn operation(
        &self,
        kind: OperationKind,
        peer: Peer,
        tag: WireTag,
        any_tag: bool,
    ) -> Option<Placed> {
        let owner = *self.positions.get(&tag.communicator())?;
        let size = self.table.communicators[owner].peers().size();
        if matches!(peer, Peer::Rank(rank) if rank.0 >= size) {
            return None;
        }
        let operation = Operation {
            internal: step_of(tag.tag(), self.query.layouts.release.series),
            ..Operation::new(kind, Status::Pending, peer, (!any_tag).then_some(tag.tag()))
        };
        Some((owner, operation))
    }
}

impl Query<'_> {
    /// Returns a count of receives posted, unless data is moving, which no count would show.
    pub fn add_ucx_queues(&self, ucx: &Ucx, table: &mut CommunicatorTable) -> Result<Option<u64>> {
        let worker = self.worker(ucx, table)?;
        let mut unfinished = worker.unfinished_requests()?;
        let receives = worker.posted_receives(&mut unfinished)?;
        let sends = worker.unmatched_sends(&mut unfinished)?;
        let unexpected = worker.unexpected_messages()?;
        let progress = unfinished
            .is_empty()
            .then(|| worker.matching.get(ucx.matching.posted));

        let count = table.communicators.len();
        let [sends, receives, unexpected] = [sends, receives, unexpected].map(|owned| {
            let mut queues = vec![Vec::new(); count];
            owned
                .into_iter()
                .for_each(|(owner, operation)| queues[owner].push(operation));
            queues
        });
        let queues = sends.into_iter().zip(receives).zip(unexpected);
        for (communicator, ((sends, receives), unexpected)) in
            table.communicators.iter_mut().zip(queues)
        {
            communicator.sends = Queue::Partial(sends);
            communicator.receives = Queue::Partial(receives);
            communicator.unexpected = Queue::Exact(unexpected);
        }
        Ok(progress)
    }

    fn worker<'a>(&'a self, ucx: &'a Ucx, table: &'a CommunicatorTable) -> Result<Worker<'a>> {
        let word = self.memory.model.pointer_size;
        let handles = self
            .memory
            .read("ompi_pml_ucx", ucx.context_slot, 2 * word)?;
        let [context, address] = [0, word].map(|at| handles.get(Field::<Address>::at(at)));
        let owner: Address = self
            .memory
            .scalar("UCX's worker", address.offset(ucx.worker.context.offset))?;
        handles.ensure(owner == context, "does not point to UCX's worker")?;
        let index = |object: &Record| object.get(self.layouts.communicator.index);
        Ok(Worker {
            query: self,
            ucx,
            table,
            positions: table.objects.iter().map(index).zip(0..).collect(),
            address,
            matching: self.memory.record(
                &ucx.matching.whole,
                address.offset(ucx.worker.matching.offset),
            )?,
            all_waits_are_marked: self.all_waits_are_marked()?,
        })
    }
}
