//! Questions about handles, in terms that belong to no MPI implementation.

use crate::error::Result;
use crate::layout::Field;
use crate::memory::Memory;
use crate::model::{Dependents, HandleKind, HandleKinds, Inventory, Object};
use crate::{Address, Error, openmpi, recorder};

/// Answers for one stop of one process.
///
/// A null, wild, freed or wrong-kind handle is `None`. An error means that there is no telling.
pub struct Handles<'a> {
    memory: Memory<'a>,
    source: Source<'a>,
}

/// Who answers.
pub(crate) enum Source<'a> {
    OpenMpi(Box<openmpi::Objects<'a>>),
    Recorder(recorder::Objects),
}

impl<'a> Handles<'a> {
    pub(crate) fn new(memory: Memory<'a>, source: Source<'a>) -> Self {
        Self { memory, source }
    }

    /// The object behind a C handle. A status's handle is its address.
    pub fn object(&self, kind: HandleKind, handle: Address) -> Result<Option<Object>> {
        match &self.source {
            Source::OpenMpi(library) => library.object(kind, handle),
            Source::Recorder(recorder) => recorder.object(kind, handle),
        }
    }

    /// The object behind a Fortran handle.
    pub fn fortran_object(&self, kind: HandleKind, fortran: i32) -> Result<Option<Object>> {
        let handle = match &self.source {
            Source::OpenMpi(library) => library.slot(kind, fortran)?,
            Source::Recorder(recorder) => recorder.slot(fortran)?,
        };
        handle.map_or(Ok(None), |handle| self.object(kind, handle))
    }

    /// Whether C handles are `int`s, and so the same as Fortran's.
    fn are_ints(&self) -> bool {
        matches!(&self.source, Source::Recorder(recorder) if recorder.handle_size() == size_of::<i32>())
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
        // In a C++ object an integer handle is followed by padding.
        let is_padded = self.are_ints() && kind != HandleKind::File && bytes.len() == 8;
        match (kind, fortran || self.are_ints()) {
            (HandleKind::Status, _) => match &self.source {
                Source::OpenMpi(library) => Ok(library.status_in(address, bytes)),
                Source::Recorder(_) => Err(Error::NotRecorded(kind.c_type())),
            },
            (_, true) if bytes.len() == size_of::<i32>() || is_padded => {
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
        match &self.source {
            Source::OpenMpi(library) => library.dependents(object),
            Source::Recorder(recorder) => Ok(recorder.dependents(object)),
        }
    }

    /// Whether a communicator's [`Dependents`] include its requests.
    pub fn lists_requests(&self) -> Result<bool> {
        match &self.source {
            Source::OpenMpi(library) => library.lists_requests(),
            Source::Recorder(_) => Ok(true),
        }
    }

    /// The live objects of these kinds.
    pub fn inventory(&self, kinds: HandleKinds) -> Inventory {
        match &self.source {
            Source::OpenMpi(library) => library.inventory(kinds),
            Source::Recorder(recorder) => recorder.inventory(kinds),
        }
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
