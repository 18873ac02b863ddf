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
            let kept = self.window_communicators(table, &window)?;
            // A freed parent's slot may have gone to another communicator.
            let fits = |&parent: &usize| self.same_group(table, parent, kept[0]);
            let parent = kept
                .first()
                .and_then(|&duplicate| parents[duplicate])
                .filter(fits);
            found.extend(kept.iter().map(|&it| (it, HiddenPurpose::Window, parent)));
        }
        for (_, file) in self.table("the table of files", self.layouts.symbols.files)? {
            let file = self.object(&self.layouts.file.whole, file)?;
            if let Some(parent) = table.position(file.get(self.layouts.file.communicator)) {
                let kept = self.file_communicators(table, &file, parent)?;
                found.extend(
                    kept.iter()
                        .map(|&it| (it, HiddenPurpose::File, Some(parent))),
                );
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

    /// A window's own duplicate, and then any that it has split from that.
    pub fn window_communicators(
        &self,
        table: &CommunicatorTable,
        window: &Record,
    ) -> Result<Vec<usize>> {
        let group = window.get(self.layouts.window.group);
        let fits =
            |it: usize| table.objects[it].get(self.layouts.communicator.local_group) == group;
        self.private_communicators(table, window.get(self.layouts.window.module), fits)
    }

    fn file_communicators(
        &self,
        table: &CommunicatorTable,
        file: &Record,
        parent: usize,
    ) -> Result<Vec<usize>> {
        let Some(data) = file.get(self.layouts.file.private_data).non_null() else {
            return Ok(Vec::new());
        };
        // Only ompio's data, which points back to the file, holds one. Searching ROMIO's would
        // run on into the program's memory.
        let back = data.offset(self.memory.model.pointer_size);
        if self.memory.scalar::<Address>("a file's data", back)? != file.address {
            return Ok(Vec::new());
        }
        self.private_communicators(table, data, |it| {
            it != parent && self.same_group(table, it, parent)
        })
    }

    /// Finds the communicators that a component keeps for itself.
    ///
    /// Each component has its own struct, so this looks for the first word that points to an unnamed
    /// duplicate of the right group. The words right after it may point to splits of that.
    fn private_communicators(
        &self,
        table: &CommunicatorTable,
        data: Address,
        fits: impl Fn(usize) -> bool,
    ) -> Result<Vec<usize>> {
        let made_by = |verb, word| {
            let position = table.position(word)?;
            let communicator = &table.communicators[position];
            (!communicator.named && communicator.name.contains(verb)).then_some(position)
        };
        let mut words = Vec::new();
        for offset in (0..PRIVATE_DATA_SEARCHED)
            .step_by(SEARCH_STEP)
            .filter(|_| !data.is_null())
        {
            let block = self
                .memory
                .read("a component's data", data.offset(offset), SEARCH_STEP)?;
            words.extend(block.scalars::<Address>());
            let mut rest = words.iter();
            let duplicate = rest.find_map(|&word| made_by(" DUP ", word).filter(|&it| fits(it)));
            if let Some(duplicate) = duplicate {
                let splits = rest.take(2).filter_map(|&word| made_by(" SPLIT", word));
                return Ok([duplicate].into_iter().chain(splits).collect());
            }
        }
        Ok(Vec::new())
    }

    fn same_group(&self, table: &CommunicatorTable, one: usize, other: usize) -> bool {
        let group =
            |position: usize| table.objects[position].get(self.layouts.communicator.local_group);
        group(one) == group(other)
    }
}
