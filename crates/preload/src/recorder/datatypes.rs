//! The sizes and names of the datatypes in use.

use mpiscope_inspect::Address;
use mpiscope_inspect::recorder::table::ObjectName;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Recorder, address_of, update};
use crate::abi::abi;
use crate::mpi;
use crate::trampoline::Word;

/// Names are kept for ever, so beyond this many a datatype goes without.
const MAX_NAMES: usize = 4096;

/// What is known of a datatype.
#[derive(Clone, Copy, Default)]
pub struct Datatype {
    handle: Word,
    /// Its size.
    pub size: u64,
    /// Its name; null if MPI would not describe it.
    pub name: Address,
}

#[derive(Default)]
pub(super) struct Datatypes {
    latest: Datatype,
    known: FxHashMap<Word, Datatype>,
    names: FxHashSet<&'static ObjectName>,
}

impl Datatype {
    /// Describes a handle, asking MPI only the first time. Not for use during an update.
    pub fn of(handle: Word) -> Self {
        if let Some(known) = update().datatype(handle) {
            return known;
        }
        let Some((size, name)) = mpi::datatype(handle) else {
            return Self::default();
        };
        let datatypes = &mut update().datatypes;
        let name = datatypes.intern(name);
        let datatype = Self { handle, size, name };
        datatypes.known.insert(handle, datatype);
        datatype
    }
}

impl Datatypes {
    fn intern(&mut self, mut name: ObjectName) -> Address {
        if self.names.len() >= MAX_NAMES && !self.names.contains(&name) {
            name = ObjectName::default();
        }
        let kept = self.names.get(&name).copied();
        let kept = kept.unwrap_or_else(|| Box::leak(Box::new(name)));
        self.names.insert(kept);
        address_of(kept)
    }

    #[inline(never)]
    fn make_latest(&mut self, handle: Word) -> Option<()> {
        self.latest = Datatype {
            handle,
            ..*self.known.get(&(handle & abi().handle_mask))?
        };
        Some(())
    }
}

impl Recorder {
    /// The datatype, if [`Datatype::of`] has described it. The handle need not be masked.
    #[inline(always)]
    pub fn datatype(&mut self, handle: Word) -> Option<Datatype> {
        if self.datatypes.latest.handle != handle {
            self.datatypes.make_latest(handle)?;
        }
        Some(self.datatypes.latest)
    }

    /// Forgets a handle that is about to mean something else.
    pub fn forget_datatype(&mut self, handle: Word) {
        self.datatypes.latest = Datatype::default();
        self.datatypes.known.remove(&handle);
    }
}
