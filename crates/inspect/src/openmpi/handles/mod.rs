//! The objects behind Open MPI's handles.
//!
//! A C handle is the object's address, and a Fortran handle is its place in its kind's table.

mod attribute;
mod callback;
mod communicator;
mod datatype;
mod info;
mod inventory;
mod layouts;
mod request;
mod window;

use once_cell::unsync::OnceCell;

pub(super) use self::layouts::HandleLayouts;
use super::OpenMpi;
use super::communicator::{CommunicatorTable, NULL_SLOT};
use super::query::Query;
use crate::Address;
use crate::error::{Error, Result};
use crate::layout::{Field, Type};
use crate::memory::{Memory, Record};
use crate::model::{Dependents, Detail, HandleKind, Object, Phase};

/// The predefined handles that debuggers want named, each with its symbol.
const CONSTANTS: [(HandleKind, &str, &str); 8] = {
    use HandleKind::{Communicator, Errhandler, Request};
    [
        (Communicator, "MPI_COMM_WORLD", "ompi_mpi_comm_world"),
        (Communicator, "MPI_COMM_SELF", "ompi_mpi_comm_self"),
        (Communicator, "MPI_COMM_NULL", "ompi_mpi_comm_null"),
        (
            Errhandler,
            "MPI_ERRORS_ARE_FATAL",
            "ompi_mpi_errors_are_fatal",
        ),
        (Errhandler, "MPI_ERRORS_RETURN", "ompi_mpi_errors_return"),
        (Errhandler, "MPI_ERRORS_ABORT", "ompi_mpi_errors_abort"),
        (
            Errhandler,
            "MPI_ERRHANDLER_NULL",
            "ompi_mpi_errhandler_null",
        ),
        (Request, "MPI_REQUEST_NULL", "ompi_request_null"),
    ]
};

/// One question about handles. Like a [`Query`], it must not outlive the stop.
pub(crate) struct Objects<'a> {
    library: &'a OpenMpi,
    phase: Phase,
    query: Query<'a>,
    layouts: &'a HandleLayouts,
    /// Read only for questions that need them all.
    communicators: OnceCell<CommunicatorTable>,
}

impl OpenMpi {
    /// Some predefined handles by name. They are known before `MPI_Init`.
    pub fn constants(&self, memory: Memory) -> Vec<(HandleKind, &'static str, Address)> {
        let find = |(kind, name, symbol)| Some((kind, name, memory.target.symbol(symbol)?));
        let ignore = (HandleKind::Status, "MPI_STATUS_IGNORE", Address::NULL);
        let found = CONSTANTS.into_iter().filter_map(find);
        found.chain([ignore]).collect()
    }

    pub fn handles<'a>(&'a self, memory: Memory<'a>) -> Result<Objects<'a>> {
        let phase = self.lifecycle.phase(memory)?;
        phase.require_objects()?;
        let query = self.query(memory, phase)?.ok_or(Error::NotInitialized)?;
        let resolve = || HandleLayouts::resolve(memory, query.layouts);
        Ok(Objects {
            library: self,
            phase,
            layouts: self.handle_layouts.get_or_try_init(resolve)?,
            query,
            communicators: OnceCell::new(),
        })
    }
}

/// Takes memory that is unreadable or inconsistent for something that cannot be known.
fn unless_torn<T>(read: Result<Option<T>>) -> Result<Option<T>> {
    match read {
        Err(error) if error.is_transient() => Ok(None),
        other => other,
    }
}

impl Objects<'_> {
    /// The live object of this kind that `handle` stands for, if there is one.
    pub fn object(&self, kind: HandleKind, handle: Address) -> Result<Option<Object>> {
        if kind == HandleKind::Status {
            return Ok(self.status_at(handle));
        }
        let null_index = match kind {
            HandleKind::Communicator => NULL_SLOT as i32,
            _ => 0,
        };
        // Some null handles have no class, so they must be told by their address.
        if self.slot(kind, null_index)? == Some(handle) {
            let fortran = Some(null_index);
            return Ok(Some(Object {
                fortran,
                ..Object::null(handle, kind)
            }));
        }
        let Some((record, fortran)) = self.live_record(kind, handle)? else {
            return Ok(None);
        };
        let object = match kind {
            HandleKind::Session => Some(self.session(&record)?),
            HandleKind::Communicator => self.communicator(&record)?,
            HandleKind::Group => Some(self.group(&record)?),
            HandleKind::Datatype => Some(self.datatype(&record)?),
            HandleKind::Op => Some(self.op(&record)),
            HandleKind::Info => self.info(&record)?,
            HandleKind::Errhandler => Some(self.errhandler(&record)?),
            HandleKind::Window => self.window(&record)?,
            HandleKind::File => self.file(&record)?,
            HandleKind::Request => self.request(&record)?,
            HandleKind::Message => self.message(&record)?,
            HandleKind::Status => None,
        };
        Ok(object.map(|object| Object { fortran, ..object }))
    }

    /// The C handle for a Fortran one, without asking whether its object is live.
    pub fn slot(&self, kind: HandleKind, fortran: i32) -> Result<Option<Address>> {
        match self.table(kind)? {
            Some(table) => self.query.slot(table, fortran),
            None => Ok(None),
        }
    }

    pub fn dependents(&self, object: &Object) -> Result<Dependents> {
        let mut dependents = Dependents::default();
        match object.detail {
            Detail::Communicator(_) => {
                let layout = &self.query.layouts.communicator.whole;
                let communicator = self.query.object(layout, object.handle)?;
                dependents.requests = unless_torn(self.requests_on(&communicator))?;
                dependents.windows = unless_torn(self.windows_on(&communicator))?;
                dependents.files = unless_torn(self.files_on(&communicator).map(Some))?;
            }
            Detail::Errhandler(_) => dependents.users = Some(self.users_of(object.handle)?),
            _ => {}
        }
        Ok(dependents)
    }

    /// The table of a kind, unless this release has none.
    fn table(&self, kind: HandleKind) -> Result<Option<Address>> {
        match self.layouts.kind(kind).map(|it| it.table) {
            // This one symbol points to its table.
            Some(symbol) if kind == HandleKind::Op => {
                let memory = self.query.memory;
                memory.scalar("ompi_op_f_to_c_table", symbol).map(Some)
            }
            table => Ok(table),
        }
    }

    /// The handles in the table of a kind, each with its Fortran handle.
    fn listed(&self, kind: HandleKind) -> Result<Vec<(usize, Address)>> {
        match self.table(kind)? {
            Some(table) => self.query.table("a table of handles", table),
            None => Ok(Vec::new()),
        }
    }

    /// The objects in the table of a kind that lists them all.
    fn records(&self, kind: HandleKind) -> Result<Vec<Record<'static>>> {
        let Some(layout) = self.layouts.kind(kind) else {
            return Ok(Vec::new());
        };
        let read = |(_, handle)| self.query.object(&layout.whole, handle);
        self.listed(kind)?.into_iter().map(read).collect()
    }

    /// Reads an object and its Fortran handle, if its class and its table vouch for it.
    fn live_record(
        &self,
        kind: HandleKind,
        handle: Address,
    ) -> Result<Option<(Record<'static>, Option<i32>)>> {
        let Some(layout) = self.layouts.kind(kind) else {
            return Ok(None);
        };
        let Some(record) = self.candidate(&layout.whole, &layout.class, handle)? else {
            return Ok(None);
        };
        let index = record.get(layout.fortran);
        if index >= 0 {
            let listed = self.slot(kind, index)? == Some(handle);
            return Ok(listed.then_some((record, Some(index))));
        }
        // These kinds enter their tables only when Fortran asks for them.
        let class = record.get(self.query.layouts.header.class);
        let may_be_unlisted = match kind {
            HandleKind::Datatype => self.query.is_a(class, &layout.whole)?,
            _ => matches!(kind, HandleKind::Request | HandleKind::Message),
        };
        Ok(may_be_unlisted.then_some((record, None)))
    }

    /// Reads what may be any address, if an unreleased object of this class lies there.
    fn candidate(&self, of: &Type, class: &Type, at: Address) -> Result<Option<Record<'static>>> {
        let read = || {
            let record = self.query.memory.record(of, at)?;
            self.query.check_class(&record, class)?;
            Ok::<_, Error>(record)
        };
        let record = unless_torn(read().map(Some))?;
        Ok(record.filter(|record| !self.query.is_released(record)))
    }

    /// Adds the hints and the error handler that a communicator, window, file or session has.
    fn with_settings(
        &self,
        object: Object,
        record: &Record,
        errhandler: Field<Address>,
    ) -> Result<Object> {
        let errhandler = self.object(HandleKind::Errhandler, record.get(errhandler))?;
        Ok(Object {
            info: self.hints(record)?,
            errhandler: errhandler.map(Box::new),
            ..object
        })
    }

    fn communicators(&self) -> Result<&CommunicatorTable> {
        self.communicators.get_or_try_init(|| {
            let mut table = self.query.communicators()?;
            self.query.mark_hidden(&mut table)?;
            Ok(table)
        })
    }
}
