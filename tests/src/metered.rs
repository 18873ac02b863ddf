//! A debugger with shortcomings, which counts what it is asked for.

use std::cell::Cell;
use std::ops::Range;

use mpiscope_inspect::{Address, DataModel, ReadError, Target};

/// Stands between a plugin and a target.
pub struct Metered<'a> {
    target: &'a dyn Target,
    /// Whether it knows any types.
    pub has_types: bool,
    /// The reads that fail, counting from 0.
    pub failing: Range<usize>,
    /// How many reads there have been.
    pub fetches: Cell<usize>,
    /// What they would have cost at 256 bytes a round trip, as padb pays.
    pub trips: Cell<usize>,
}

impl<'a> Metered<'a> {
    /// One with no shortcomings yet.
    pub fn new(target: &'a dyn Target) -> Self {
        Self {
            target,
            has_types: true,
            failing: 0..0,
            fetches: Cell::new(0),
            trips: Cell::new(0),
        }
    }

    /// One that has no debug information.
    pub fn without_types(target: &'a dyn Target) -> Self {
        Self {
            has_types: false,
            ..Self::new(target)
        }
    }
}

impl Target for Metered<'_> {
    fn data_model(&self) -> DataModel {
        self.target.data_model()
    }

    fn type_size(&self, type_name: &str) -> Option<usize> {
        self.has_types.then(|| self.target.type_size(type_name))?
    }

    fn member_offset(&self, type_name: &str, member: &str) -> Option<usize> {
        self.has_types
            .then(|| self.target.member_offset(type_name, member))?
    }

    fn symbol(&self, name: &str) -> Option<Address> {
        self.target.symbol(name)
    }

    fn read(&self, address: Address, bytes: &mut [u8]) -> Result<(), ReadError> {
        let (number, length) = (self.fetches.get(), bytes.len());
        self.fetches.set(number + 1);
        self.trips.set(self.trips.get() + length.div_ceil(256));
        if self.failing.contains(&number) {
            return Err(ReadError { address, length });
        }
        self.target.read(address, bytes)
    }
}
