//! Attributes, which an object keeps in a hash table by keyval.

use super::Objects;
use crate::Address;
use crate::error::Result;
use crate::layout::{Field, INT, INT64, Shape, layout};
use crate::memory::{Record, bounded};
use crate::model::{Attribute, AttributeValue};
use crate::openmpi::build::Build;
use crate::openmpi::release::Series;

/// The predefined keys, in order from 0.
const KEYS: [&str; 13] = [
    "MPI_TAG_UB",
    "MPI_HOST",
    "MPI_IO",
    "MPI_WTIME_IS_GLOBAL",
    "MPI_APPNUM",
    "MPI_LASTUSEDCODE",
    "MPI_UNIVERSE_SIZE",
    "MPI_WIN_BASE",
    "MPI_WIN_SIZE",
    "MPI_WIN_DISP_UNIT",
    "MPI_WIN_CREATE_FLAVOR",
    "MPI_WIN_MODEL",
    "MPI_FT",
];

layout! {
    struct HashLayout = "opal_hash_table_t", |build: Build| {
        [build.object]
        elements: Field<Address> = "ht_table",
        capacity: Field<usize> = "ht_capacity",
        ..[build.pointer.times(2), INT.times(4), build.pointer]
    }
}

layout! {
    struct ElementLayout = "opal_hash_element_t", |build: Build| {
        valid: Field<i32> = "valid",
        [Shape { size: INT64.size.max(2 * build.pointer.size), ..build.pointer }]
        value: Field<Address> = "value",
        ..[]
    }
}

layout! {
    /// From 4.1.4.
    struct ValueLayout = "attribute_key_value_t", |build: Build| {
        [build.object]
        key: Field<i32> = "av_key",
        value: Field<isize> = "av_value",
        origin: Field<i32> = "av_set_from",
        ..[INT]
    }
}

layout! {
    struct OldValueLayout = "attribute_value_t", |build: Build| {
        [build.object]
        key: Field<i32> = "av_key",
        value: Field<isize> = "av_value",
        [build.pointer.times(3)]
        origin: Field<i32> = "av_set_from",
        ..[INT]
    }
}

pub(super) struct AttributeLayouts {
    hash: HashLayout,
    element: ElementLayout,
    value: ValueLayout,
    /// In later releases its name belongs to a union, which it does not fit.
    old_value: Option<OldValueLayout>,
}

impl AttributeLayouts {
    pub fn resolve(build: &Build) -> Result<Self> {
        Ok(Self {
            hash: HashLayout::resolve(build)?,
            element: ElementLayout::resolve(build)?,
            value: ValueLayout::resolve(build)?,
            old_value: OldValueLayout::resolve(build).ok(),
        })
    }
}

impl Objects<'_> {
    /// The attributes in the table that `table` points to, which is null until one is set.
    pub(super) fn attributes(&self, table: Address) -> Result<Vec<Attribute>> {
        if table.is_null() {
            return Ok(Vec::new());
        }
        let AttributeLayouts { hash, element, .. } = &self.layouts.attribute;
        let table = self.query.object(&hash.whole, table)?;
        let count = bounded("a table of attributes", table.get(hash.capacity))?;
        let (start, size) = (table.get(hash.elements), element.whole.shape.size);
        let elements = (self.query.memory).read("a table of attributes", start, count * size)?;
        let elements = (0..count).map(|index| elements.slice(index * size, size));
        let mut attributes = elements
            .filter(|it| it.get(element.valid) != 0)
            .map(|it| self.attribute(it.get(element.value)))
            .collect::<Result<Vec<_>>>()?;
        attributes.sort_by_key(|attribute| attribute.key);
        Ok(attributes)
    }

    fn attribute(&self, address: Address) -> Result<Attribute> {
        let (query, layouts) = (&self.query, &self.layouts.attribute);
        let new = &layouts.value;
        let record = query.memory.record(&new.whole, address)?;
        let class = record.get(query.layouts.header.class);
        if let Some(old) = &layouts.old_value
            && query.is_a(class, &old.whole)?
        {
            let record = query.memory.record(&old.whole, address)?;
            let int = record.get(old.value) as i32;
            return self.stored(&record, [old.key, old.origin], old.value, int);
        }
        query.check_class(&record, &new.whole)?;
        let int = record.get(Field::at(new.value.offset));
        self.stored(&record, [new.key, new.origin], new.value, int)
    }

    /// `int` is the value if an `int` was stored.
    fn stored(
        &self,
        record: &Record,
        [key, origin]: [Field<i32>; 2],
        word: Field<isize>,
        int: i32,
    ) -> Result<Attribute> {
        let key = record.get(key);
        let since_5_0 = self.query.layouts.release.series >= Series::V5_0;
        let name = KEYS.get(key as usize).copied();
        let name = name.filter(|&name| name != "MPI_FT" || since_5_0);
        let pointer = record.get(Field::at(word.offset));
        let value = match record.get(origin) {
            // A duplicate inherits a predefined integer as a pointer to it.
            0 if name.is_some_and(|name| name != "MPI_WIN_BASE") => {
                let int: i32 = self.query.memory.scalar("an attribute", pointer)?;
                AttributeValue::Integer(int.into())
            }
            0 => AttributeValue::Pointer(pointer),
            1 | 2 => AttributeValue::Integer(int.into()),
            3 => AttributeValue::Integer(record.get(word) as i64),
            _ => return Err(record.inconsistent("was set in an unknown way")),
        };
        let name = name.map(str::to_owned);
        Ok(Attribute { key, name, value })
    }
}
