//! Bounded reads of target memory, each as large as it can usefully be.
//!
//! A read may be a network round trip, so callers fetch whole objects and decode them here.

use std::borrow::Cow;

use crate::error::{Error, Result};
use crate::layout::{Field, Part, Scalar, Type};
use crate::{Address, ByteOrder, DataModel, Target};

/// The most entries that one table, list or pool may have.
pub const MAX_ENTRIES: usize = 1 << 24;

/// The most bytes in one read. A false count then fails at the edge of mapped memory, before much
/// has been allocated for it.
pub(crate) const MAX_READ: usize = 1 << 20;

/// No page is smaller, so the rest of a readable address's block of this size is readable too.
const PAGE: usize = 4096;

/// Objects this close together are fetched in one read. Being under a page, the gap is mapped.
const MAX_GAP: u64 = 1024;

/// Checks a count that was read from the target.
pub(crate) fn bounded(what: &'static str, count: impl TryInto<i128>) -> Result<usize> {
    let count = count.try_into().unwrap_or(i128::MAX);
    let limit = MAX_ENTRIES;
    let within = usize::try_from(count).ok().filter(|&count| count <= limit);
    within.ok_or(Error::TooMany {
        what,
        count,
        unit: "entries",
        limit,
    })
}

/// A target's memory. Nothing is cached, since the target may run between queries.
#[derive(Clone, Copy)]
pub(crate) struct Memory<'a> {
    pub target: &'a dyn Target,
    pub model: DataModel,
}

impl<'a> Memory<'a> {
    pub fn new(target: &'a dyn Target) -> Self {
        let model = target.data_model();
        Self { target, model }
    }

    /// The address of a global that must exist.
    pub fn symbol(self, name: &'static str) -> Result<Address> {
        self.target.symbol(name).ok_or(Error::MissingSymbol(name))
    }

    /// Replaces the contents of `buffer`, so that a loop of reads allocates once.
    pub fn read_into<'b>(
        self,
        what: &'static str,
        address: Address,
        length: usize,
        buffer: &'b mut Vec<u8>,
    ) -> Result<Record<'b>> {
        for start in (0..length).step_by(MAX_READ) {
            let end = length.min(start + MAX_READ);
            if buffer.len() < end {
                buffer.resize(end, 0);
            }
            self.target
                .read(address.offset(start), &mut buffer[start..end])
                .map_err(|source| Error::Unreadable { what, source })?;
        }
        Ok(Record {
            what,
            address,
            bytes: Cow::Borrowed(&buffer[..length]),
            model: self.model,
        })
    }

    pub fn read(
        self,
        what: &'static str,
        address: Address,
        length: usize,
    ) -> Result<Record<'static>> {
        let mut bytes = Vec::new();
        self.read_into(what, address, length, &mut bytes)?;
        Ok(Record {
            what,
            address,
            bytes: Cow::Owned(bytes),
            model: self.model,
        })
    }

    /// Takes bytes that the debugger has read already.
    pub fn copy<'b>(self, what: &'static str, address: Address, bytes: &'b [u8]) -> Record<'b> {
        Record {
            what,
            address,
            bytes: Cow::Borrowed(bytes),
            model: self.model,
        }
    }

    /// The members that we read of one struct.
    pub fn record(self, of: &Type, address: Address) -> Result<Record<'static>> {
        self.read(of.name, address, of.extent)
    }

    /// Visits many structs in address order, fetching neighbours together.
    pub fn records(
        self,
        of: &Type,
        mut addresses: Vec<Address>,
        mut visit: impl FnMut(&Record) -> Result<()>,
    ) -> Result<()> {
        addresses.sort_unstable();
        addresses.dedup();
        let reach = of.extent as u64 + MAX_GAP;
        let mut buffer = Vec::new();
        for cluster in addresses.chunk_by(|a, b| b.0 - a.0 <= reach) {
            let mut rest = cluster;
            while let Some(&first) = rest.first() {
                let distance = |address: &Address| (address.0 - first.0) as usize;
                let count = rest.partition_point(|at| distance(at) + of.extent <= MAX_READ);
                let batch = rest.split_off(..count.max(1)).unwrap_or_default();
                let length = batch.last().map_or(0, distance) + of.extent;
                let block = self.read_into(of.name, first, length, &mut buffer)?;
                for address in batch {
                    visit(&block.slice(distance(address), of.extent))?;
                }
            }
        }
        Ok(())
    }

    pub fn scalar<T: Scalar>(self, what: &'static str, address: Address) -> Result<T> {
        let record = self.read(what, address, T::width(self.model))?;
        Ok(record.get(Field::at(0)))
    }

    /// An array whose length was read from the target.
    pub fn array<T: Scalar>(
        self,
        what: &'static str,
        address: Address,
        count: impl TryInto<i128>,
    ) -> Result<Vec<T>> {
        let length = bounded(what, count)? * T::width(self.model);
        Ok(self.read(what, address, length)?.scalars().collect())
    }

    /// A C string, cut at `limit` bytes.
    pub fn text(self, what: &'static str, address: Address, limit: usize) -> Result<String> {
        let mut bytes = Vec::new();
        while bytes.len() < limit && !bytes.contains(&0) {
            let next = address.offset(bytes.len());
            let rest_of_page = PAGE - (next.0 % PAGE as u64) as usize;
            let piece = self.read(what, next, rest_of_page.min(limit - bytes.len()))?;
            bytes.extend_from_slice(&piece.bytes);
        }
        Ok(text_before_nul(&bytes))
    }
}

/// The text in a C character array, which need not be terminated.
pub fn text_before_nul(bytes: &[u8]) -> String {
    let text = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
    String::from_utf8_lossy(text).into_owned()
}

/// A copy of some target memory, long enough for the members that its layout names.
pub(crate) struct Record<'a> {
    what: &'static str,
    pub address: Address,
    bytes: Cow<'a, [u8]>,
    model: DataModel,
}

impl Record<'_> {
    #[inline]
    pub fn get<T: Scalar>(&self, field: Field<T>) -> T {
        let width = T::width(self.model);
        let bytes = &self.bytes[field.offset..];
        // Constant widths compile to single loads.
        let bits = match width {
            1 => bytes[0].into(),
            2 => self.bits::<2>(bytes),
            4 => self.bits::<4>(bytes),
            _ => self.bits::<8>(bytes),
        };
        T::from_bits(bits, width)
    }

    #[inline]
    fn bits<const WIDTH: usize>(&self, bytes: &[u8]) -> u64 {
        let mut word = [0; 8];
        word[..WIDTH].copy_from_slice(&bytes[..WIDTH]);
        match self.model.byte_order {
            ByteOrder::Little => u64::from_le_bytes(word),
            ByteOrder::Big => u64::from_be_bytes(word) >> (64 - 8 * WIDTH),
        }
    }

    /// The whole record as an array.
    pub fn scalars<T: Scalar>(&self) -> impl Iterator<Item = T> {
        let width = T::width(self.model);
        (0..self.bytes.len() / width).map(move |index| self.get(Field::at(index * width)))
    }

    pub fn part(&self, part: Part) -> Record<'_> {
        self.slice(part.offset, part.size)
    }

    pub fn slice(&self, offset: usize, length: usize) -> Record<'_> {
        Record {
            address: self.address.offset(offset),
            bytes: Cow::Borrowed(&self.bytes[offset..][..length]),
            ..*self
        }
    }

    pub fn into_owned(self) -> Record<'static> {
        Record {
            bytes: Cow::Owned(self.bytes.into_owned()),
            ..self
        }
    }

    pub fn text(&self, array: Part) -> String {
        text_before_nul(&self.part(array).bytes)
    }

    /// The error for a record that cannot be right. `problem` follows its name and address.
    pub fn inconsistent(&self, problem: &'static str) -> Error {
        Error::Inconsistent {
            what: self.what,
            address: self.address,
            problem,
        }
    }

    pub fn ensure(&self, sound: bool, problem: &'static str) -> Result<()> {
        if sound {
            Ok(())
        } else {
            Err(self.inconsistent(problem))
        }
    }
}
