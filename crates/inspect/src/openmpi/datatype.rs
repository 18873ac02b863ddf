//! Datatypes, as far as a queue shows them.

use std::sync::Arc;

use super::build::Build;
use super::query::Query;
use crate::Address;
use crate::error::Result;
use crate::layout::{Field, INT, INT64, Part, SHORT, layout};

layout! {
    pub(super) struct BaseDatatypeLayout = "opal_datatype_t", |build: Build| {
        [build.object, SHORT.times(2), INT]
        size: Field<usize> = "size",
        ..
    }
}

layout! {
    pub(super) struct DatatypeLayout = "ompi_datatype_t", |build: Build| {
        [build.shape("opal_datatype_t")?, INT.times(2), build.pointer.times(3), INT64]
        name: Part = "name" as build.name,
        ..[]
    }
}

#[derive(Clone)]
pub(super) struct Datatype {
    pub name: Arc<str>,
    pub size: u64,
}

impl Query<'_> {
    pub fn datatype(&self, address: Address) -> Result<Datatype> {
        self.datatypes.get_or_try(address, || {
            let datatype = self.memory.record(&self.layouts.datatype.whole, address)?;
            // A predefined datatype claims only the base class.
            self.check_class(&datatype, &self.layouts.base_datatype.whole)?;
            let size = datatype.get(self.layouts.base_datatype.size) as u64;
            let mut name = datatype.text(self.layouts.datatype.name);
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
