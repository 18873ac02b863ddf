//! Fetching the table's records, any of which may be corrupt.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::table::{
    Array, CHUNK, Communication, MAGIC, Object, READABLE, Record, Registry, Request, Slot, Status,
    Table, Text, Thread,
};
use crate::error::Result;
use crate::memory::{Memory, bounded};
use crate::{Address, Error};

const WHAT: &str = "the recorder's table";

/// Room for ten million requests. Without a limit, pointers that repeat could multiply the work.
const MOST_BYTES: usize = 1 << 31;

/// One look at the table. It must not outlive the stop.
pub(super) struct Reader<'a> {
    source: Source<'a>,
    pub communication: Communication,
    pub registry: Registry,
    names: RefCell<FxHashMap<Address, Arc<str>>>,
}

pub(super) struct Source<'a> {
    memory: Memory<'a>,
    fetched: Cell<usize>,
}

/// The error for a record that no recorder would have written.
pub(super) fn corrupt(what: &'static str, address: Address) -> Error {
    Error::Inconsistent {
        what,
        address,
        problem: "holds an impossible value",
    }
}

/// See [`super::count_events`].
pub(super) fn count_events(memory: Memory, address: Address) -> Option<u64> {
    let fetched = Cell::new(0);
    let source = Source { memory, fetched };
    let table: Table = source.record(WHAT, address).ok()?;
    let communication: Communication = source.record(WHAT, table.communication).ok()?;
    READABLE
        .contains(&table.version)
        .then_some(communication.events)
}

impl<'a> Reader<'a> {
    /// `None` if the recorder has seen no call.
    pub fn open(memory: Memory<'a>, address: Address) -> Result<Option<Self>> {
        let source = Source {
            memory,
            fetched: Cell::new(0),
        };
        match source.record::<[u64; 2]>(WHAT, address)? {
            [MAGIC, version] if READABLE.contains(&version) => {}
            [MAGIC, other] => return Err(Error::RecorderVersion(other)),
            _ => return Err(corrupt(WHAT, address)),
        }
        let table: Table = source.record(WHAT, address)?;
        match table.status {
            Status::Unused => return Ok(None),
            Status::UnknownAbi => return Err(Error::UnknownAbi),
            Status::Recording => {}
        }
        let communication: Communication = source.record(WHAT, table.communication)?;
        let registry: Registry = source.record(WHAT, table.registry)?;
        if communication.updating != 0 || registry.updating != 0 {
            return Err(Error::MidUpdate);
        }
        Ok(Some(Self {
            source,
            communication,
            registry,
            names: RefCell::default(),
        }))
    }

    /// The threads that have called MPI.
    pub fn threads(&self) -> Result<Vec<Thread>> {
        let threads = self.pointees("a recorded thread", self.registry.threads)?;
        Ok(threads.into_iter().map(|(_, thread)| thread).collect())
    }

    /// The requests that the program holds, oldest first.
    pub fn requests(&self) -> Result<Vec<Slot<Request>>> {
        self.slots("the recorded requests", self.communication.requests)
    }

    /// The other objects that it holds, oldest first.
    pub fn objects(&self) -> Result<Vec<Slot<Object>>> {
        self.slots("the recorded objects", self.registry.objects)
    }

    fn slots<T: Record>(&self, what: &'static str, chunks: Array) -> Result<Vec<Slot<T>>> {
        let mut used = Vec::new();
        for address in self.array(what, chunks)? {
            let chunk: Vec<Slot<T>> = self.array(
                what,
                Array {
                    address,
                    length: CHUNK as u64,
                },
            )?;
            used.extend(chunk.into_iter().filter(|slot| slot.sequence != 0));
        }
        used.sort_unstable_by_key(|slot| slot.sequence);
        Ok(used)
    }

    /// The text that many records point to.
    pub fn name<const WORDS: usize>(&self, address: Address) -> Result<Arc<str>> {
        if let Some(known) = self.names.borrow().get(&address) {
            return Ok(Arc::clone(known));
        }
        let name: Arc<str> = self
            .record::<Text<WORDS>>("a recorded name", address)?
            .decode()
            .into();
        self.names.borrow_mut().insert(address, Arc::clone(&name));
        Ok(name)
    }

    /// The name of a function.
    pub fn function(&self, address: Address) -> Result<String> {
        const WORDS: usize = size_of::<super::table::FunctionName>() / 8;
        Ok(self.name::<WORDS>(address)?.to_string())
    }
}

impl<'a> std::ops::Deref for Reader<'a> {
    type Target = Source<'a>;

    fn deref(&self) -> &Source<'a> {
        &self.source
    }
}

impl Source<'_> {
    /// Counts what is about to be read against the limit, and gives its size.
    fn spend(&self, what: &'static str, items: u64, item_size: usize) -> Result<usize> {
        let size = bounded(what, items)? * item_size;
        // Even a read of nothing takes time.
        self.fetched.set(self.fetched.get() + size.max(64));
        if self.fetched.get() > MOST_BYTES {
            let count = self.fetched.get() as i128;
            return Err(Error::TooMany {
                what: WHAT,
                count,
                unit: "bytes",
                limit: MOST_BYTES,
            });
        }
        Ok(size)
    }

    pub fn array<T: Record>(&self, what: &'static str, array: Array) -> Result<Vec<T>> {
        let size = self.spend(what, array.length, size_of::<T>())?;
        let bytes = self.memory.read(what, array.address, size)?;
        let mut words = bytes.scalars::<u64>();
        let items: Option<Vec<T>> = (0..array.length).map(|_| T::parse(&mut words)).collect();
        items.ok_or(corrupt(what, array.address))
    }

    pub fn record<T: Record>(&self, what: &'static str, address: Address) -> Result<T> {
        let mut one = self.array(what, Array { address, length: 1 })?;
        one.pop().ok_or(corrupt(what, address))
    }

    /// What an array of pointers leads to.
    pub fn pointees<T: Record>(
        &self,
        what: &'static str,
        pointers: Array,
    ) -> Result<Vec<(Address, T)>> {
        let fetch = |address| Ok((address, self.record(what, address)?));
        self.array(what, pointers)?.into_iter().map(fetch).collect()
    }

    /// A linked list. One that loops is refused when it meets its own midpoint.
    pub fn list<T: Record>(
        &self,
        what: &'static str,
        first: Address,
        next: fn(&T) -> Address,
    ) -> Result<Vec<(Address, T)>> {
        let (mut items, mut address) = (Vec::<(Address, T)>::new(), first);
        while !address.is_null() {
            if items
                .get(items.len() / 2)
                .is_some_and(|(earlier, _)| *earlier == address)
            {
                return Err(corrupt(what, address));
            }
            let item = self.record(what, address)?;
            let following = next(&item);
            items.push((std::mem::replace(&mut address, following), item));
        }
        Ok(items)
    }

    /// An array of bytes that is no longer than a path.
    pub fn bytes(&self, what: &'static str, array: Array) -> Result<Vec<u8>> {
        let length = self.spend(what, array.length.min(4096), 1)?;
        self.memory.array(what, array.address, length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{DataModel, ReadError, Target};

    struct Untouchable;

    impl Target for Untouchable {
        fn data_model(&self) -> DataModel {
            DataModel::NATIVE
        }

        fn type_size(&self, _: &str) -> Option<usize> {
            None
        }

        fn member_offset(&self, _: &str, _: &str) -> Option<usize> {
            None
        }

        fn symbol(&self, _: &str) -> Option<Address> {
            None
        }

        fn read(&self, _: Address, _: &mut [u8]) -> Result<(), ReadError> {
            panic!("it was read")
        }
    }

    #[test]
    fn an_array_that_passes_the_limit_on_a_look_is_not_read() {
        let source = Source {
            memory: Memory::new(&Untouchable),
            fetched: Cell::new(MOST_BYTES - 799),
        };
        let (address, length) = (Address(8), 100);
        let error = source
            .array::<u64>("words", Array { address, length })
            .unwrap_err();
        assert!(
            error.to_string().contains("claims 2147483649 bytes"),
            "{error}"
        );
    }
}
