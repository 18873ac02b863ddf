//! The objects that hold a function of the program: error handlers and reduction operations.

use super::Objects;
use crate::Address;
use crate::error::Result;
use crate::layout::{Field, INT, Part, Type, layout};
use crate::memory::Record;
use crate::model::{Callback, Detail, ErrhandlerDetail, HandleKind, Object, OpDetail};
use crate::openmpi::build::Build;
use crate::openmpi::release::Series;

const OP_PREDEFINED: u32 = 0x1;
const OP_COMMUTES: u32 = 0x40;

const LANGUAGE_C: i32 = 0;

layout! {
    pub(super) struct OpLayout = "ompi_op_t", |build: Build| {
        [build.object]
        name: Part = "o_name" as build.name,
        [INT]
        flags: Field<u32> = "o_flags",
        fortran: Field<i32> = "o_f_to_c_index",
        function: Field<Address> = "o_func",
        ..
    }
}

pub(super) struct ErrhandlerLayout {
    name: Part,
    suits: Field<i32>,
    language: Field<i32>,
    /// What `language` holds for Fortran. 5.0 dropped C++, which came before it.
    language_fortran: i32,
    for_communicator: Field<Address>,
    for_file: Field<Address>,
    for_window: Field<Address>,
    /// From 5.0.
    for_session: Option<Field<Address>>,
    for_fortran: Field<Address>,
    pub fortran: Field<i32>,
    pub whole: Type,
}

impl ErrhandlerLayout {
    pub fn resolve(build: &Build) -> Result<Self> {
        let mut e = build.placer("ompi_errhandler_t")?;
        let sessions = build.since(Series::V5_0);
        let cxx_dispatcher = build.pointer.when(!sessions);
        Ok(Self {
            name: e.skip(&[build.object]).part("eh_name", build.name)?,
            suits: e.field("eh_mpi_object_type")?,
            language: e.field("eh_lang")?,
            language_fortran: if sessions { 1 } else { 2 },
            for_communicator: e.field("eh_comm_fn")?,
            for_file: e.field("eh_file_fn")?,
            for_window: e.field("eh_win_fn")?,
            for_session: sessions.then(|| e.field("eh_instance_fn")).transpose()?,
            for_fortran: e.field("eh_fort_fn")?,
            fortran: e.skip(&[cxx_dispatcher]).field("eh_f_to_c_index")?,
            whole: e.end()?,
        })
    }
}

impl Objects<'_> {
    pub(super) fn op(&self, record: &Record) -> Object {
        let layout = &self.layouts.op;
        let flags = record.get(layout.flags);
        let predefined = flags & OP_PREDEFINED != 0;
        let detail = OpDetail {
            commutative: flags & OP_COMMUTES != 0,
            callback: Callback::at(record.get(layout.function)).filter(|_| !predefined),
        };
        let mut object = Object::new(record.address, Detail::Op(detail));
        if predefined {
            object.predefined = true;
            object.name = record.text(layout.name);
        }
        object
    }

    pub(super) fn errhandler(&self, record: &Record) -> Result<Object> {
        let layout = &self.layouts.errhandler;
        let (suits, function) = match (record.get(layout.suits), layout.for_session) {
            (0, _) => {
                let detail = ErrhandlerDetail {
                    suits: None,
                    callback: None,
                    from_c: false,
                };
                return Ok(Object {
                    name: record.text(layout.name),
                    predefined: true,
                    ..Object::new(record.address, Detail::Errhandler(detail))
                });
            }
            (1, _) => (HandleKind::Communicator, layout.for_communicator),
            (2, _) => (HandleKind::Window, layout.for_window),
            (3, _) => (HandleKind::File, layout.for_file),
            (4, Some(function)) => (HandleKind::Session, function),
            _ => return Err(record.inconsistent("is for an unknown kind of object")),
        };
        let language = record.get(layout.language);
        let function = match language == layout.language_fortran {
            true => layout.for_fortran,
            false => function,
        };
        let detail = ErrhandlerDetail {
            suits: Some(suits),
            callback: Callback::at(record.get(function)),
            from_c: language == LANGUAGE_C,
        };
        Ok(Object::new(record.address, Detail::Errhandler(detail)))
    }

    /// The objects that have this error handler.
    pub(super) fn users_of(&self, errhandler: Address) -> Result<Vec<Address>> {
        let shared = self.query.layouts;
        let sessions = self.layouts.session.as_ref();
        let holders = [
            (HandleKind::Communicator, shared.communicator.errhandler),
            (HandleKind::Window, shared.window.errhandler),
            (HandleKind::File, shared.file.errhandler),
        ];
        let sessions = sessions.map(|(layout, _)| (HandleKind::Session, layout.errhandler));
        let mut users = Vec::new();
        for (kind, field) in holders.into_iter().chain(sessions) {
            let records = self.records(kind)?.into_iter();
            let using = records.filter(|record| record.get(field) == errhandler);
            users.extend(using.map(|record| record.address));
        }
        // Without `MPI_Init`, the null communicator fills the first slots of its table.
        users.dedup();
        Ok(users)
    }
}
