//! Questions about handles, in terms that belong to no MPI implementation.

use crate::error::Result;
use crate::layout::Field;
use crate::memory::Memory;
use crate::model::{Dependents, HandleKind, HandleKinds, Inventory, Object};
use crate::{Address, openmpi};

/// Answers for one stopped process, and remembers shared objects meanwhile.
///
/// A null, wild, freed or wrong-kind handle is `None`. An error means that there is no telling.
pub struct Handles<'a> {
    memory: Memory<'a>,
    open_mpi: openmpi::Handles<'a>,
}

impl<'a> Handles<'a> {
    pub(crate) fn new(memory: Memory<'a>, open_mpi: openmpi::Handles<'a>) -> Self {
        Self { memory, open_mpi }
    }

    /// The object behind a C handle. A status's handle is its address.
    pub fn object(&self, kind: HandleKind, handle: Address) -> Result<Option<Object>> {
        self.open_mpi.object(kind, handle)
    }

    /// The object behind a Fortran handle.
    pub fn fortran_object(&self, kind: HandleKind, fortran: i32) -> Result<Option<Object>> {
        let handle = self.open_mpi.slot(kind, fortran)?;
        handle.map_or(Ok(None), |handle| self.object(kind, handle))
    }

    /// The object behind a variable, given its bytes: a C handle, a Fortran handle or a status.
    pub fn object_in(&self, variable: Variable) -> Result<Option<Object>> {
        let Variable {
            kind,
            fortran,
            address,
            bytes,
        } = variable;
        let value = self.memory.copy("a handle", address, bytes);
        match (kind, fortran) {
            (HandleKind::Status, _) => Ok(self.open_mpi.status_in(address, bytes)),
            (_, true) if bytes.len() == size_of::<i32>() => {
                self.fortran_object(kind, value.get(Field::at(0)))
            }
            (_, false) if bytes.len() == self.memory.model.pointer_size => {
                self.object(kind, value.get(Field::at(0)))
            }
            _ => Ok(None),
        }
    }

    /// The object behind the C++ `MPI::` object at `address`.
    pub fn cxx_object(&self, kind: HandleKind, address: Address) -> Result<Option<Object>> {
        // The C value follows the pointer to the virtual functions.
        let member = address.offset(self.memory.model.pointer_size);
        if kind == HandleKind::Status {
            return self.object(kind, member);
        }
        let handle = self.memory.scalar("a C++ object", member);
        handle.map_or(Ok(None), |handle| self.object(kind, handle))
    }

    /// What refers to a communicator or an error handler. This reads whole tables and pools.
    pub fn dependents(&self, object: &Object) -> Result<Dependents> {
        self.open_mpi.dependents(object)
    }

    /// Whether a communicator's [`Dependents`] include its requests.
    pub fn lists_requests(&self) -> Result<bool> {
        self.open_mpi.lists_requests()
    }

    /// The live objects of these kinds.
    pub fn inventory(&self, kinds: HandleKinds) -> Inventory {
        self.open_mpi.inventory(kinds)
    }
}

/// A variable of the program that holds a handle or a status.
#[derive(Clone, Copy, Debug)]
pub struct Variable<'a> {
    /// What its type says that it holds.
    pub kind: HandleKind,
    /// Whether it holds a Fortran handle.
    pub fortran: bool,
    /// Where it lies, or null if it is not in memory.
    pub address: Address,
    /// Its value.
    pub bytes: &'a [u8],
}
