//! The communicators that Open MPI makes for itself, which no flag tells from the program's.

use rustc_hash::FxHashMap;

use super::build::Build;
use super::communicator::CommunicatorTable;
use super::query::Query;
use crate::Address;
use crate::error::Result;
use crate::layout::{Field, INT, Part, SHORT, Type, layout};
use crate::memory::Record;
use crate::model::{Communicator, ContextId, Hidden, HiddenPurpose, InfoEntry};

/// How far into a window's or file's private data its communicator lies, at most.
const PRIVATE_DATA_SEARCHED: usize = 1024;
const SEARCH_STEP: usize = 256;

layout! {
    pub(super) struct WindowLayout = "ompi_win_t", |build: Build| {
        [build.shape("opal_infosubscriber_t")?, build.mutex]
        name: Part = "w_name" as build.name,
        group: Field<Address> = "w_group",
        [SHORT]
        flavor: Field<u16> = "w_flavor",
        [INT]
        attributes: Field<Address> = "w_keyhash",
        fortran: Field<i32> = "w_f_to_c_index",
        errhandler: Field<Address> = "error_handler",
        [INT]
        module: Field<Address> = "w_osc_module",
        ..[INT]
    }
}

pub(super) struct FileLayout {
    pub communicator: Field<Address>,
    pub name: Field<Address>,
    pub mode: Field<i32>,
    pub fortran: Field<i32>,
    pub errhandler: Field<Address>,
    private_data: Field<Address>,
    pub whole: Type,
}

impl FileLayout {
    pub fn resolve(build: &Build) -> Result<Self> {
        let mut file = build.placer("ompi_file_t")?;
        let head = build.shape("opal_infosubscriber_t")?;
        // The private data comes last, after tables of functions that grow with each series.
        let size = build.shape("ompi_file_t")?.size;
        Ok(Self {
            communicator: file.skip(&[head]).field("f_comm")?,
            name: file.field("f_filename")?,
            mode: file.field("f_amode")?,
            fortran: file.skip(&[INT]).field("f_f_to_c_index")?,
            errhandler: file.field("error_handler")?,
            private_data: file
                .skip_to(size.saturating_sub(build.pointer.size))
                .field("f_io_selected_data")?,
            whole: file.end()?,
        })
    }
}

impl Query<'_> {
    pub fn mark_hidden(&self, table: &mut CommunicatorTable) -> Result<()> {
        let parents = self.parents(table);
        let mut found = Vec::new();
        for (position, object) in table.objects.iter().enumerate() {
            let local_side = object.get(self.layouts.communicator.local_communicator);
            if let Some(local_side) = table.position(local_side) {
                found.push((local_side, HiddenPurpose::Intercommunicator, Some(position)));
            }
            if self.serves_collectives(&table.communicators[position], object)? {
                found.push((position, HiddenPurpose::Collectives, parents[position]));
            }
        }
        for (_, window) in self.table("the table of windows", self.layouts.symbols.windows)? {
            let window = self.object(&self.layouts.window.whole, window)?;
            if let Some(duplicate) = self.window_duplicate(table, &window)? {
                // A freed parent's slot may have gone to another communicator.
                let parent = parents[duplicate].filter(|&it| self.same_group(table, it, duplicate));
                found.push((duplicate, HiddenPurpose::Window, parent));
            }
        }
        for (_, file) in self.table("the table of files", self.layouts.symbols.files)? {
            let file = self.object(&self.layouts.file.whole, file)?;
            if let Some(parent) = table.position(file.get(self.layouts.file.communicator)) {
                let duplicate = self.file_duplicate(table, &file, parent)?;
                found.extend(duplicate.map(|it| (it, HiddenPurpose::File, Some(parent))));
            }
        }

        for (position, purpose, parent) in found {
            let parent = parent.map(|parent| table.communicators[parent].handle);
            table.communicators[position].hidden = Some(Hidden { purpose, parent });
        }
        Ok(())
    }

    /// Each communicator's parent, which only a generated name records: `… DUP FROM 3`.
    fn parents(&self, table: &CommunicatorTable) -> Vec<Option<usize>> {
        const ID_LENGTH: usize = 19;
        let printed_id = |communicator: &Communicator| match communicator.context {
            ContextId(0, index) => index.to_string(),
            ContextId(base, sub) => format!("{:.ID_LENGTH$}", format!("{base:#x}{sub:08x}")),
        };
        let ids = table.communicators.iter().map(printed_id);
        let by_id: FxHashMap<String, usize> = ids.zip(0..).collect();
        let parent = |communicator: &Communicator| {
            let (_, id) = communicator.name.rsplit_once(" FROM ")?;
            by_id.get(id).copied().filter(|_| !communicator.named)
        };
        table.communicators.iter().map(parent).collect()
    }

    /// coll/han splits a communicator by node, and asks that it not be chosen for the parts.
    fn serves_collectives(&self, communicator: &Communicator, object: &Record) -> Result<bool> {
        let hints = object.get(self.layouts.subscriber.info);
        if communicator.named || !communicator.name.contains(" SPLIT") || hints.is_null() {
            return Ok(false);
        }
        let from_han = |hint: &InfoEntry| {
            hint.key == "ompi_comm_coll_preference" && hint.value.ends_with("han")
        };
        Ok(self.info(hints)?.iter().any(from_han))
    }

    pub fn window_duplicate(
        &self,
        table: &CommunicatorTable,
        window: &Record,
    ) -> Result<Option<usize>> {
        let group = window.get(self.layouts.window.group);
        let fits =
            |it: usize| table.objects[it].get(self.layouts.communicator.local_group) == group;
        self.private_duplicate(table, window.get(self.layouts.window.module), fits)
    }

    fn file_duplicate(
        &self,
        table: &CommunicatorTable,
        file: &Record,
        parent: usize,
    ) -> Result<Option<usize>> {
        let Some(data) = file.get(self.layouts.file.private_data).non_null() else {
            return Ok(None);
        };
        // Only ompio's data, which points back to the file, holds one. Searching ROMIO's would
        // run on into the program's memory.
        let back = data.offset(self.memory.model.pointer_size);
        if self.memory.scalar::<Address>("a file's data", back)? != file.address {
            return Ok(None);
        }
        self.private_duplicate(table, data, |it| {
            it != parent && self.same_group(table, it, parent)
        })
    }

    /// Finds the duplicate that a component keeps for itself.
    ///
    /// Each component has its own struct, so this looks for the first word that points to an unnamed
    /// duplicate of the right group.
    fn private_duplicate(
        &self,
        table: &CommunicatorTable,
        data: Address,
        fits: impl Fn(usize) -> bool,
    ) -> Result<Option<usize>> {
        if data.is_null() {
            return Ok(None);
        }
        let is_duplicate = |&position: &usize| {
            let communicator = &table.communicators[position];
            !communicator.named && communicator.name.contains(" DUP ") && fits(position)
        };
        for offset in (0..PRIVATE_DATA_SEARCHED).step_by(SEARCH_STEP) {
            let words = self
                .memory
                .read("a component's data", data.offset(offset), SEARCH_STEP)?;
            let mut positions = words.scalars().filter_map(|word| table.position(word));
            if let Some(duplicate) = positions.find(is_duplicate) {
                return Ok(Some(duplicate));
            }
        }
        Ok(None)
    }

    fn same_group(&self, table: &CommunicatorTable, one: usize, other: usize) -> bool {
        let group =
            |position: usize| table.objects[position].get(self.layouts.communicator.local_group);
        group(one) == group(other)
    }
}
