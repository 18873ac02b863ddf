//! Info objects, the hints on other objects, and sessions, which hold little else.

use rustc_hash::FxHashMap;

use super::Objects;
use crate::Address;
use crate::error::Result;
use crate::layout::{Field, INT, layout};
use crate::memory::Record;
use crate::model::{Detail, InfoEntry, Object};
use crate::openmpi::build::Build;

const FORTRAN_INFO_ENV: i32 = 1;

/// Before 5.0, what the program asked for is kept under its key with a prefix: 4.0's, or 3.1's.
const AS_GIVEN: [&str; 2] = ["_OMPI_IN_", "__IN_"];

layout! {
    pub(super) struct InfoLayout = "ompi_info_t", |build: Build| {
        [build.shape("opal_info_t")?]
        fortran: Field<i32> = "i_f_to_c_index",
        freed: Field<bool> = "i_freed",
        ..[]
    }
}

layout! {
    pub(super) struct SessionLayout = "ompi_instance_t", |build: Build| {
        [build.shape("opal_infosubscriber_t")?, build.mutex, INT, build.name, INT, build.pointer]
        fortran: Field<i32> = "i_f_to_c_index",
        errhandler: Field<Address> = "error_handler",
        ..[INT]
    }
}

impl Objects<'_> {
    pub(super) fn info(&self, record: &Record) -> Result<Option<Object>> {
        let layout = &self.layouts.info;
        if record.get(layout.freed) {
            return Ok(None);
        }
        let mut object = Object::new(record.address, Detail::Info);
        object.info = self.query.info(record.address)?;
        // Only a hint can be ignored.
        object.info.iter_mut().for_each(|it| it.ignored = false);
        if record.get(layout.fortran) == FORTRAN_INFO_ENV {
            object.name = "MPI_INFO_ENV".to_owned();
            object.predefined = true;
        }
        Ok(Some(object))
    }

    pub(super) fn hints(&self, owner: &Record) -> Result<Vec<InfoEntry>> {
        match owner.get(self.query.layouts.subscriber.info).non_null() {
            Some(info) => Ok(as_the_program_sees(self.query.info(info)?)),
            None => Ok(Vec::new()),
        }
    }

    pub(super) fn session(&self, record: &Record) -> Result<Object> {
        let mut object = Object::new(record.address, Detail::Session);
        let Some((layout, default)) = &self.layouts.session else {
            return Ok(object);
        };
        let default: Address = (self.query.memory).scalar("ompi_mpi_instance_default", *default)?;
        if record.address == default {
            object.name = "the session of MPI_Init".to_owned();
            object.predefined = true;
        }
        self.with_settings(object, record, layout.errhandler)
    }
}

/// Joins each hint with the copy of what the program gave, as `MPI_Comm_get_info` does. A hint that
/// has only that copy was dropped by the library.
fn as_the_program_sees(entries: Vec<InfoEntry>) -> Vec<InfoEntry> {
    let given_key = |key: &str| {
        let mut prefixes = AS_GIVEN.iter();
        prefixes.find_map(|prefix| key.strip_prefix(prefix).map(str::to_owned))
    };
    let (given, mut hints): (Vec<_>, Vec<_>) =
        (entries.into_iter()).partition(|entry| given_key(&entry.key).is_some());
    let places: FxHashMap<_, _> = hints.iter().map(|it| it.key.clone()).zip(0..).collect();
    for InfoEntry { key, value, .. } in given {
        let key = given_key(&key).unwrap_or(key);
        match places.get(&key) {
            Some(&place) => hints[place as usize].value = value,
            None => hints.push(InfoEntry {
                key,
                value,
                ignored: true,
            }),
        }
    }
    hints
}
