//! Info objects: lists of keys and values.

use super::build::Build;
use super::query::Query;
use super::release::Series;
use crate::Address;
use crate::error::Result;
use crate::layout::{BYTE, Field, Part, Type, layout};
use crate::model::InfoEntry;

/// Above `MPI_MAX_INFO_VAL` as any build may configure it.
const MAX_TEXT: usize = 4096;

layout! {
    /// How a communicator, window or file begins.
    pub(super) struct SubscriberLayout = "opal_infosubscriber_t", |build: Build| {
        [build.object, build.shape("opal_hash_table_t")?]
        info: Field<Address> = "s_info",
        ..[]
    }
}

pub(super) struct InfoEntryLayout {
    value: Field<Address>,
    key: Key,
    /// Where the text lies in what a key or value points to.
    text_offset: usize,
    /// From 5.0: how often the entry has been looked up.
    uses: Option<Field<u32>>,
    /// From 5.0.4: whether nothing has taken the entry up. Before, this is padding.
    unclaimed: Option<Field<bool>>,
    whole: Type,
}

enum Key {
    Inline(Part),
    /// From 5.0.
    Shared(Field<Address>),
}

impl InfoEntryLayout {
    pub fn resolve(build: &Build) -> Result<Self> {
        let mut entry = build.placer("opal_info_entry_t")?;
        let value = entry.skip(&[build.list_item]).field("ie_value")?;
        let (key, text_offset) = if build.since(Series::V5_0) {
            let mut string = build.placer("opal_cstring_t")?;
            let text = string.skip(&[build.object, build.pointer, BYTE]);
            let text = text.part("string", BYTE.times(0))?;
            (Key::Shared(entry.field("ie_key")?), text.offset)
        } else {
            // The key is last, and its length is a configure option.
            let before = value.offset + build.pointer.size;
            let room = build
                .shape("opal_info_entry_t")?
                .size
                .saturating_sub(before);
            (Key::Inline(entry.part("ie_key", BYTE.times(room))?), 0)
        };
        let counted = build.since(Series::V5_0);
        Ok(Self {
            uses: counted.then(|| entry.field("ie_referenced")).transpose()?,
            unclaimed: counted.then(|| entry.field("ie_internal").ok()).flatten(),
            value,
            key,
            text_offset,
            whole: entry.end_early()?,
        })
    }
}

impl Query<'_> {
    /// The keys and values of an `opal_info_t` or an `ompi_info_t`.
    pub fn info(&self, address: Address) -> Result<Vec<InfoEntry>> {
        let layout = &self.layouts.info_entry;
        let text = |pointer: Address| {
            let start = pointer.offset(layout.text_offset);
            self.memory.text("an info entry", start, MAX_TEXT)
        };
        let is_kept = self.layouts.release.number >= [5, 0, 4];
        let unclaimed = layout.unclaimed.filter(|_| is_kept);
        let entries = self.list_objects(address, &layout.whole)?.into_iter();
        let pairs = entries.map(|entry| {
            let key = match layout.key {
                Key::Inline(key) => entry.text(key),
                Key::Shared(key) => text(entry.get(key))?,
            };
            Ok(InfoEntry {
                key,
                value: text(entry.get(layout.value))?,
                ignored: layout.uses.is_some_and(|uses| entry.get(uses) == 0)
                    || unclaimed.is_some_and(|unclaimed| entry.get(unclaimed)),
            })
        });
        pairs.collect()
    }
}
