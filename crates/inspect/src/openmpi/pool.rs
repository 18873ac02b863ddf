//! Open MPI's free lists, which hold the objects in use as well as the free ones.

use super::build::Build;
use super::container::List;
use super::query::Query;
use crate::Address;
use crate::error::{Error, Result};
use crate::layout::{Field, INT, Part, Shape, Type, layout};
use crate::memory::{MAX_READ, Record, bounded};

const MAX_ALIGNMENT: usize = 4096;

layout! {
    pub(super) struct PoolLayout = "opal_free_list_t", |build: Build| {
        [stack(build)?]
        capacity: Field<usize> = "fl_max_to_alloc",
        allocated: Field<usize> = "fl_num_allocated",
        per_chunk: Field<usize> = "fl_num_per_alloc",
        [build.pointer]
        item_size: Field<usize> = "fl_frag_size",
        alignment: Field<usize> = "fl_frag_alignment",
        [build.pointer.times(2)]
        item_class: Field<Address> = "fl_frag_class",
        [build.pointer.times(2), build.mutex, build.shape("opal_condition_t")?]
        chunks: Part = "fl_allocations" as build.list,
        ..[INT, build.pointer.times(2)]
    }
}

/// A lock-free stack is padded to two words where the processor can swap those at once.
fn stack(build: &Build) -> Result<Shape> {
    let size = build.shape("opal_lifo_t")?.size;
    let pair = 2 * build.pointer.size;
    let align = if size % pair == 0 { pair } else { pair / 2 };
    Ok(Shape { size, align })
}

/// A pool whose sizes have been checked.
pub(super) struct Pool {
    address: Address,
    items: Type,
    item_class: Address,
    pub allocated: usize,
    per_chunk: usize,
    /// It has reached its limit, so that its last chunk may be short.
    full: bool,
    stride: usize,
    alignment: usize,
    chunks: List,
}

impl Query<'_> {
    /// The pool at `address`, unless it holds another kind of item.
    pub fn pool(&self, address: Address, items: &Type) -> Result<Option<Pool>> {
        let layout = &self.layouts.pool;
        let pool = self.object(&layout.whole, address)?;
        let item_class = pool.get(layout.item_class);
        if !self.is_a(item_class, items)? {
            return Ok(None);
        }
        let (size, alignment) = (pool.get(layout.item_size), pool.get(layout.alignment));
        let plausible = (items.shape.size..=MAX_READ / 2).contains(&size)
            && alignment.is_power_of_two()
            && alignment <= MAX_ALIGNMENT;
        pool.ensure(plausible, "has items of an impossible size")?;
        let allocated = bounded("a pool", pool.get(layout.allocated))?;
        Ok(Some(Pool {
            address,
            items: *items,
            item_class,
            allocated,
            per_chunk: bounded("a pool's chunk", pool.get(layout.per_chunk))?,
            full: allocated == pool.get(layout.capacity),
            stride: size.next_multiple_of(alignment),
            alignment,
            chunks: self.list(&pool.part(layout.chunks))?,
        }))
    }

    /// Visits every item, in use or not, with about one read for each chunk.
    pub fn scan(&self, pool: &Pool, mut visit: impl FnMut(&Record) -> Result<()>) -> Result<()> {
        let miscounted = Error::Inconsistent {
            what: self.layouts.pool.whole.name,
            address: pool.address,
            problem: "does not hold the items that it counts",
        };
        let mut buffer = Vec::new();
        let (mut items_left, mut chunks_left) = (pool.allocated, pool.chunks.length);
        pool.chunks.walk(|chunk| {
            chunks_left -= 1;
            let padding = self.padding(pool, chunk);
            // Chunks do not record their count. All but the first have the usual one.
            let count = if pool.full && chunks_left > 0 {
                self.count_items(pool, chunk.offset(padding), items_left)?
            } else {
                let in_later_chunks = chunks_left.saturating_mul(pool.per_chunk);
                items_left.saturating_sub(in_later_chunks)
            };
            if count == 0 {
                return Err(miscounted.clone());
            }
            items_left -= count;

            let mut links = None;
            let per_read = (MAX_READ - padding) / pool.stride;
            for first in (0..count).step_by(per_read) {
                let batch = per_read.min(count - first);
                let start = chunk.offset(first * pool.stride);
                let length = padding + (batch - 1) * pool.stride + pool.items.extent;
                let block = self
                    .memory
                    .read_into(pool.items.name, start, length, &mut buffer)?;
                links.get_or_insert_with(|| self.links(&block));
                for index in 0..batch {
                    let item = block.slice(padding + index * pool.stride, pool.items.extent);
                    if item.get(self.layouts.header.class) != pool.item_class {
                        return Err(miscounted.clone());
                    }
                    visit(&item)?;
                }
            }
            links.ok_or_else(|| miscounted.clone())
        })?;
        (items_left == 0).ok_or(miscounted)
    }

    /// The bytes between a chunk's start and its first item.
    fn padding(&self, pool: &Pool, chunk: Address) -> usize {
        let header = self.layouts.chunk_header;
        let misalignment = chunk.offset(header).0 as usize % pool.alignment;
        header + (pool.alignment - misalignment) % pool.alignment
    }

    /// Counts a chunk's items by their class, when arithmetic cannot.
    fn count_items(&self, pool: &Pool, first: Address, at_most: usize) -> Result<usize> {
        let class = self.layouts.header.class.offset;
        for count in 0..at_most {
            let slot = first.offset(count * pool.stride + class);
            if self.memory.scalar::<Address>(pool.items.name, slot)? != pool.item_class {
                return Ok(count);
            }
        }
        Ok(at_most)
    }
}
