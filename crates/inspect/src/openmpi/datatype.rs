//! Datatypes, as far as a queue shows them.

use std::sync::Arc;

use super::build::Build;
use super::query::Query;
use crate::Address;
use crate::error::Result;
use crate::layout::{Field, INT, INT64, Part, SHORT, layout};

layout! {
    pub(super) struct BaseDatatypeLayout = "opal_datatype_t", |build: Build| {
        [build.object]
        flags: Field<u16> = "flags",
        [SHORT, INT]
        size: Field<usize> = "size",
        true_lower_bound: Field<isize> = "true_lb",
        true_upper_bound: Field<isize> = "true_ub",
        lower_bound: Field<isize> = "lb",
        upper_bound: Field<isize> = "ub",
        ..
    }
}

layout! {
    pub(super) struct DatatypeLayout = "ompi_datatype_t", |build: Build| {
        [build.shape("opal_datatype_t")?, INT]
        fortran: Field<i32> = "d_f_to_c_index",
        attributes: Field<Address> = "d_keyhash",
        arguments: Field<Address> = "args",
        [build.pointer, INT64]
        name: Part = "name" as build.name,
        ..[]
    }
}

#[derive(Clone)]
pub(super) struct Datatype {
    pub name: Arc<str>,
    pub size: u64,
}

/// Open MPI calls a copy `Dup NAME`, even when there was no name.
pub(super) fn meaningful(name: String) -> String {
    match name.trim_start_matches("Dup ") {
        "" => String::new(),
        _ => name,
    }
}

impl Query<'_> {
    pub fn datatype(&self, address: Address) -> Result<Datatype> {
        self.datatypes.get_or_try(address, || {
            let datatype = self.memory.record(&self.layouts.datatype.whole, address)?;
            // A predefined datatype claims only the base class.
            self.check_class(&datatype, &self.layouts.base_datatype.whole)?;
            let size = datatype.get(self.layouts.base_datatype.size) as u64;
            let mut name = meaningful(datatype.text(self.layouts.datatype.name));
            if name.is_empty() {
                name = format!("unnamed {size}-byte type");
            }
            Ok(Datatype {
                name: name.into(),
                size,
            })
        })
    }
}
