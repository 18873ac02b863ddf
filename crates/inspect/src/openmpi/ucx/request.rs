//! UCX's requests. Each that comes from its pool has an `ompi_request_t` right behind it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Worker;
use super::layouts::{DataLayout, Purpose};
use crate::Address;
use crate::error::Result;
use crate::layout::{Field, Type};
use crate::memory::{MAX_READ, Record, bounded};
use crate::model::{Operation, OperationKind, Waiter};

const COMPLETED: u32 = 0x1;
const RELEASED: u32 = 0x2;
pub(super) const HAS_CALLBACK: u32 = 0x40;

const CONTIGUOUS: u32 = 0;

/// Requests by address.
pub(super) type Requests = FxHashMap<Address, Record<'static>>;

impl Worker<'_> {
    /// The requests of the pool that are in use and not complete, UCX's own included.
    pub fn unfinished_requests(&self) -> Result<Requests> {
        let (memory, ucx) = (self.query.memory, self.ucx);
        let pool = self.address.offset(ucx.worker.requests.offset);
        let data = memory.record(&ucx.pool.whole, pool)?.get(ucx.pool.data);
        let data = memory.record(&ucx.pool_data.whole, data)?;
        let header = memory.model.pointer_size;
        let length = ucx.request.whole.shape.size + self.query.layouts.request.whole.extent;
        let size = data.get(ucx.pool_data.item_size);
        let stride = size.checked_next_multiple_of(data.get(ucx.pool_data.alignment));
        let stride = stride.filter(|stride| (header + length..MAX_READ).contains(stride));
        let stride = stride.ok_or_else(|| data.inconsistent("has items of an impossible size"))?;
        let item = Type {
            extent: header + length,
            ..ucx.request.whole
        };

        let (mut requests, mut chunks, mut total) = (Requests::default(), FxHashSet::default(), 0);
        let mut next = data.get(ucx.pool_data.chunks);
        while !next.is_null() {
            let chunk = memory.record(&ucx.chunk.whole, next)?;
            chunk.ensure(chunks.insert(next), "is on a list that never ends")?;
            let count = chunk.get(ucx.chunk.count) as usize;
            total = bounded("UCX's pool of requests", total + count)?;
            let items = (0..count).map(|index| chunk.get(ucx.chunk.items).offset(index * stride));
            memory.records(&item, items.collect(), |item| {
                // An item in use points to its pool, and a free one to the next that is free.
                let request = item.slice(header, length);
                if item.get(Field::<Address>::at(0)) == pool
                    && request.get(ucx.request.flags) & COMPLETED == 0
                {
                    requests.insert(request.address, request.into_owned());
                }
                Ok(())
            })?;
            next = chunk.get(ucx.chunk.next);
        }
        Ok(requests)
    }

    /// Adds the buffer, and who waits.
    pub fn describe(
        &self,
        operation: &mut Operation,
        request: &Record,
        data: &DataLayout,
        purpose: Purpose,
    ) -> Result<()> {
        let (ucx, layouts) = (self.ucx, self.query.layouts);
        let contiguous = data
            .class
            .is_none_or(|class| request.get(class) == CONTIGUOUS);
        operation.bytes = Some(request.get(data.bytes) as u64);
        operation.buffer =
            (contiguous && purpose != Purpose::Buffered).then(|| request.get(data.buffer));
        operation.detached =
            purpose == Purpose::Buffered || request.get(ucx.request.flags) & RELEASED != 0;
        operation.persistent = purpose == Purpose::Persistent;

        let behind = ucx.request.whole.shape.size;
        let mut handle = request.address.offset(behind);
        operation.waiter = match purpose {
            Purpose::Blocking => Waiter::Call(request.address),
            Purpose::Buffered => Waiter::Nobody,
            Purpose::Nonblocking | Purpose::Persistent => {
                let mut own = request.slice(behind, layouts.request.whole.extent);
                self.query.check_class(&own, &layouts.request.whole)?;
                // The program holds, and waits on, the persistent request that started this one.
                if let Some(persistent) = own
                    .get(layouts.request.callback_data)
                    .non_null()
                    .filter(|_| operation.persistent)
                {
                    own = self.query.object(&layouts.request.whole, persistent)?;
                    handle = persistent;
                }
                self.query
                    .completion(&own)
                    .waiter(self.all_waits_are_marked || operation.detached)
            }
        };
        // `MPI_Recv` has only UCX's own request, on its stack.
        let is_bare = (purpose, operation.kind) == (Purpose::Blocking, OperationKind::Receive);
        operation.request = (!is_bare).then_some(handle);
        Ok(())
    }
}
