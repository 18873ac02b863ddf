//! Open MPI's linked lists and handle tables.

use super::build::Build;
use super::query::Query;
use crate::Address;
use crate::error::{Error, Result};
use crate::layout::{Field, INT, Part, Type, layout};
use crate::memory::{Record, bounded};

layout! {
    pub(super) struct ItemLayout = "opal_list_item_t", |build: Build| {
        [build.object]
        next: Field<Address> = "opal_list_next",
        previous: Field<Address> = "opal_list_prev",
        ..[INT]
    }
}

layout! {
    pub(super) struct ListLayout = "opal_list_t", |build: Build| {
        [build.object]
        sentinel: Part = "opal_list_sentinel" as build.list_item,
        length: Field<usize> = "opal_list_length",
        ..[]
    }
}

layout! {
    pub(super) struct TableLayout = "opal_pointer_array_t", |build: Build| {
        [build.object, build.mutex, INT.times(2)]
        size: Field<i32> = "size",
        [INT.times(2), build.pointer]
        slots: Field<Address> = "addr",
        ..[]
    }
}

/// An item's neighbours in its list.
#[derive(Clone, Copy)]
pub(super) struct Links {
    pub next: Address,
    pub previous: Address,
}

/// The head of a doubly linked list.
#[derive(Clone, Copy)]
pub(super) struct List {
    sentinel: Address,
    ends: Links,
    pub length: usize,
}

impl List {
    /// Calls `visit` on each item, to read it and say where its links lead.
    ///
    /// Each item must point back to the one before, so a cycle is caught when it closes.
    pub fn walk(&self, mut visit: impl FnMut(Address) -> Result<Links>) -> Result<()> {
        let torn = Error::Inconsistent {
            what: "the list",
            address: self.sentinel,
            problem: "has links that disagree with each other or with its length",
        };
        let (mut previous, mut item) = (self.sentinel, self.ends.next);
        for _ in 0..self.length {
            if item == self.sentinel {
                return Err(torn);
            }
            let links = visit(item)?;
            if links.previous != previous {
                return Err(torn);
            }
            (previous, item) = (item, links.next);
        }
        let closed = item == self.sentinel && previous == self.ends.previous;
        closed.ok_or(torn)
    }
}

impl Query<'_> {
    pub fn links(&self, item: &Record) -> Links {
        Links {
            next: item.get(self.layouts.item.next),
            previous: item.get(self.layouts.item.previous),
        }
    }

    /// Decodes a list head, which usually lies inside its owner.
    pub fn list(&self, head: &Record) -> Result<List> {
        let layout = &self.layouts.list;
        let sentinel = head.part(layout.sentinel);
        Ok(List {
            sentinel: sentinel.address,
            ends: self.links(&sentinel),
            length: bounded("a list", head.get(layout.length))?,
        })
    }

    /// The objects on the list at `address`, with one read each.
    pub fn list_objects(&self, address: Address, of: &Type) -> Result<Vec<Record<'static>>> {
        let mut objects = Vec::new();
        let head = self.object(&self.layouts.list.whole, address)?;
        self.list(&head)?.walk(|item| {
            let object = self.object(of, item)?;
            let links = self.links(&object);
            objects.push(object);
            Ok(links)
        })?;
        Ok(objects)
    }

    /// What one slot of the table at `address` holds, if anything.
    pub fn slot(&self, address: Address, index: i32) -> Result<Option<Address>> {
        let layout = &self.layouts.table;
        let table = self.object(&layout.whole, address)?;
        if !(0..table.get(layout.size)).contains(&index) {
            return Ok(None);
        }
        let offset = index as usize * self.memory.model.pointer_size;
        let slot = table.get(layout.slots).offset(offset);
        let handle: Address = self.memory.scalar("a table of handles", slot)?;
        Ok(handle.non_null())
    }

    /// The occupied slots of the table at `address`, each with its index.
    pub fn table(&self, what: &'static str, address: Address) -> Result<Vec<(usize, Address)>> {
        let layout = &self.layouts.table;
        let table = self.object(&layout.whole, address)?;
        let (slots, size) = (table.get(layout.slots), table.get(layout.size));
        let slots = self.memory.array::<Address>(what, slots, size)?;
        let occupied = slots.into_iter().enumerate();
        Ok(occupied.filter(|(_, slot)| !slot.is_null()).collect())
    }
}
