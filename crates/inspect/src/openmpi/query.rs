//! One look at a stopped process.

use std::cell::RefCell;
use std::rc::Rc;

use once_cell::unsync::OnceCell;
use rustc_hash::FxHashMap;

use super::class::Class;
use super::datatype::Datatype;
use super::group::ProcessName;
use super::layouts::Layouts;
use crate::Address;
use crate::error::Result;
use crate::memory::Memory;
use crate::model::Group;

/// Reads objects, and remembers the shared ones. It must not outlive the stop.
pub(super) struct Query<'a> {
    pub memory: Memory<'a>,
    pub layouts: &'a Layouts,
    pub classes: Memo<Rc<Class>>,
    pub datatypes: Memo<Datatype>,
    pub groups: Memo<Group>,
    pub processes: RefCell<FxHashMap<Address, ProcessName>>,
    pub own_name: OnceCell<ProcessName>,
}

impl<'a> Query<'a> {
    pub fn new(memory: Memory<'a>, layouts: &'a Layouts) -> Self {
        Self {
            memory,
            layouts,
            classes: Memo::new(),
            datatypes: Memo::new(),
            groups: Memo::new(),
            processes: RefCell::default(),
            own_name: OnceCell::new(),
        }
    }
}

/// Decoded objects by address.
pub(super) struct Memo<T>(RefCell<FxHashMap<Address, T>>);

impl<T: Clone> Memo<T> {
    pub fn new() -> Self {
        Self(RefCell::default())
    }

    /// Where the objects decoded so far lie.
    pub fn addresses(&self) -> Vec<Address> {
        self.0.borrow().keys().copied().collect()
    }

    pub fn get_or_try(&self, address: Address, decode: impl FnOnce() -> Result<T>) -> Result<T> {
        if let Some(known) = self.0.borrow().get(&address) {
            return Ok(known.clone());
        }
        let decoded = decode()?;
        self.0.borrow_mut().insert(address, decoded.clone());
        Ok(decoded)
    }
}
