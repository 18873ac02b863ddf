//! A hash table of handles whose slots never move, and which a reader can scan.

use std::ptr::{NonNull, null_mut};

use mpiscope_inspect::Address;
use mpiscope_inspect::recorder::table::{Array, CHUNK, Slot};

use super::{address_of, array_of};
use crate::trampoline::Word;

/// Values by handle. MPI gives out some handles many times over, so keys need not be unique.
pub struct HandleTable<T> {
    /// Chains of slots, newest first. Their number is a power of two.
    buckets: Vec<Address>,
    shift: u32,
    free: *mut Slot<T>,
    chunks: Vec<NonNull<[Slot<T>; CHUNK]>>,
}

/// A slot that has been found, and the link that leads to it.
pub struct Found<'a, T> {
    link: &'a mut Address,
    free: &'a mut *mut Slot<T>,
    /// The slot.
    pub slot: &'a mut Slot<T>,
}

impl<T> Default for HandleTable<T> {
    fn default() -> Self {
        Self {
            buckets: vec![Address::NULL; 2],
            shift: 63,
            free: null_mut(),
            chunks: Vec::new(),
        }
    }
}

impl<T: Copy + Default> HandleTable<T> {
    #[inline(always)]
    fn bucket(&mut self, handle: Word) -> *mut Address {
        let index = handle.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> self.shift;
        // SAFETY: `shift` leaves just the bits that index the buckets.
        unsafe { self.buckets.as_mut_ptr().add(index as usize) }
    }

    /// Makes a slot, whose value is stale. `view` is where a reader finds the chunks.
    #[inline(always)]
    pub fn insert(&mut self, view: &mut Array, handle: Word, sequence: u64) -> &mut T {
        if self.free.is_null() {
            *view = self.grow();
        }
        // SAFETY: slots live as long as the table, and a free one is referred to by nothing else.
        let slot = unsafe { &mut *self.free };
        self.free = slot.next.0 as *mut _;
        (slot.handle, slot.sequence) = (handle, sequence);
        self.link(slot);
        &mut slot.value
    }

    #[inline(always)]
    fn link(&mut self, slot: &mut Slot<T>) {
        // SAFETY: the bucket is this table's.
        slot.next = unsafe { self.bucket(slot.handle).replace(address_of(slot)) };
    }

    /// The newest slot with this handle that `accept` takes.
    #[inline(always)]
    pub fn find(
        &mut self,
        handle: Word,
        accept: impl Fn(&Slot<T>) -> bool,
    ) -> Option<Found<'_, T>> {
        // SAFETY: chains hold only this table's slots, each once.
        unsafe {
            let mut link = &mut *self.bucket(handle);
            loop {
                let slot = (link.0 as *mut Slot<T>).as_mut()?;
                if slot.handle == handle && accept(slot) {
                    return Some(Found {
                        link,
                        free: &mut self.free,
                        slot,
                    });
                }
                link = &mut slot.next;
            }
        }
    }

    #[cold]
    fn grow(&mut self) -> Array {
        if self.chunks.len() * CHUNK >= self.buckets.len() / 2 {
            self.rehash((self.buckets.len() * 2).max(4 * CHUNK));
        }
        let chunk = Box::leak(Box::new([Slot::default(); CHUNK]));
        for slot in chunk.iter_mut().rev() {
            slot.next = address_of(self.free);
            self.free = slot;
        }
        self.chunks.push(NonNull::from(chunk));
        array_of(&self.chunks)
    }

    /// Only called when every slot is in use.
    fn rehash(&mut self, buckets: usize) {
        self.buckets = vec![Address::NULL; buckets];
        self.shift = Word::BITS - buckets.ilog2();
        // SAFETY: the chunks are distinct, and `&mut self` excludes other references to them.
        let chunks = self
            .chunks
            .iter()
            .map(|chunk| unsafe { &mut *chunk.as_ptr() });
        let mut slots: Vec<_> = chunks.flatten().collect();
        slots.sort_unstable_by_key(|slot| slot.sequence);
        for slot in slots {
            self.link(slot);
        }
    }
}

impl<T> Found<'_, T> {
    /// Frees the slot.
    #[inline(always)]
    pub fn remove(self) {
        *self.link = self.slot.next;
        self.slot.sequence = 0;
        self.slot.next = address_of(*self.free);
        *self.free = self.slot;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_handles_come_out_newest_first_after_growth() {
        let (mut table, mut view) = (HandleTable::default(), Array::default());
        for sequence in 1..=5000 {
            *table.insert(&mut view, sequence % 7, sequence) = sequence;
        }
        for sequence in (1..=5000).rev() {
            let found = table.find(sequence % 7, |_| true).unwrap();
            assert_eq!(found.slot.value, sequence);
            found.remove();
        }
        assert!(table.find(0, |_| true).is_none());
    }

    #[test]
    fn slots_are_reused() {
        let (mut table, mut view) = (HandleTable::<u64>::default(), Array::default());
        for handle in 1..10_000 {
            table.insert(&mut view, handle, handle);
            table.find(handle, |_| true).unwrap().remove();
        }
        assert_eq!(view.length, 1);
    }
}
