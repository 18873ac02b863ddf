//! Windows and files, each of which is made from a communicator.

use super::Objects;
use crate::Address;
use crate::error::Result;
use crate::memory::Record;
use crate::model::{Detail, FileDetail, HandleKind, Object, WindowDetail};

/// By flavour, from 1.
const CONSTRUCTORS: [&str; 4] = [
    "MPI_Win_create",
    "MPI_Win_allocate",
    "MPI_Win_create_dynamic",
    "MPI_Win_allocate_shared",
];

/// By bit, from the lowest.
const MODES: [&str; 9] = [
    "MPI_MODE_CREATE",
    "MPI_MODE_RDONLY",
    "MPI_MODE_WRONLY",
    "MPI_MODE_RDWR",
    "MPI_MODE_DELETE_ON_CLOSE",
    "MPI_MODE_UNIQUE_OPEN",
    "MPI_MODE_EXCL",
    "MPI_MODE_APPEND",
    "MPI_MODE_SEQUENTIAL",
];

const MAX_PATH: usize = 4096;

/// Which communicator a window was made from, which the window itself does not record.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Communicator(Address),
    Freed,
    Untraceable,
}

impl Objects<'_> {
    /// `None` for one that is still being made.
    pub(super) fn window(&self, record: &Record) -> Result<Option<Object>> {
        let layout = &self.query.layouts.window;
        if record.get(layout.module).is_null() {
            return Ok(None);
        }
        let constructor = CONSTRUCTORS.get(usize::from(record.get(layout.flavor)).wrapping_sub(1));
        let constructor = constructor.ok_or_else(|| record.inconsistent("has an unknown flavour"));
        let detail = WindowDetail {
            constructor: (*constructor?).to_owned(),
            group: self.query.group(record.get(layout.group))?,
            communicator: match self.origin(record)? {
                Origin::Communicator(handle) => Some(self.communicator_ref(handle)?),
                Origin::Freed | Origin::Untraceable => None,
            },
        };
        let object = Object {
            name: record.text(layout.name),
            attributes: self.attributes(record.get(layout.attributes))?,
            ..Object::new(record.address, Detail::Window(detail))
        };
        let object = self.with_settings(object, record, layout.errhandler);
        object.map(Some)
    }

    fn origin(&self, window: &Record) -> Result<Origin> {
        let table = self.communicators()?;
        let Some(duplicate) = self.query.window_duplicate(table, window)? else {
            return Ok(Origin::Untraceable);
        };
        let hidden = table.communicators[duplicate].hidden;
        let parent = hidden.and_then(|hidden| hidden.parent);
        Ok(parent.map_or(Origin::Freed, Origin::Communicator))
    }

    /// `None` if a window that may be this communicator's cannot be traced.
    pub(super) fn windows_on(&self, communicator: &Record) -> Result<Option<Vec<Address>>> {
        let shared = self.query.layouts;
        let group = communicator.get(shared.communicator.local_group);
        let mut windows = Vec::new();
        for window in self.records(HandleKind::Window)? {
            if window.get(shared.window.group) != group {
                continue;
            }
            match self.origin(&window)? {
                Origin::Untraceable => return Ok(None),
                Origin::Communicator(it) if it == communicator.address => {
                    windows.push(window.address);
                }
                _ => {}
            }
        }
        Ok(Some(windows))
    }

    /// `None` for one that is still being opened.
    pub(super) fn file(&self, record: &Record) -> Result<Option<Object>> {
        let layout = &self.query.layouts.file;
        let Some(path) = record.get(layout.name).non_null() else {
            return Ok(None);
        };
        let is_set = |(_, bit): &(&str, i32)| record.get(layout.mode) >> bit & 1 == 1;
        let modes = MODES.into_iter().zip(0..).filter(is_set);
        let detail = FileDetail {
            modes: modes.map(|(name, _)| name.to_owned()).collect(),
            communicator: self.communicator_ref(record.get(layout.communicator))?,
        };
        let object = Object {
            name: self.query.memory.text("a file's name", path, MAX_PATH)?,
            ..Object::new(record.address, Detail::File(detail))
        };
        let object = self.with_settings(object, record, layout.errhandler);
        object.map(Some)
    }

    pub(super) fn files_on(&self, communicator: &Record) -> Result<Vec<Address>> {
        let field = self.query.layouts.file.communicator;
        let files = self.records(HandleKind::File)?.into_iter();
        let files = files.filter(|file| file.get(field) == communicator.address);
        Ok(files.map(|file| file.address).collect())
    }
}
