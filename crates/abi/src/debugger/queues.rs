//! Loading a message-queue plugin, and walking what it reports.

use std::ffi::{CStr, c_char, c_int};
use std::path::{Path, PathBuf};
use std::ptr;

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use mpiscope_inspect::{MAX_ENTRIES, Target};

use super::callbacks::{BASIC_CALLBACKS, Debuggee, IMAGE_CALLBACKS, PROCESS_CALLBACKS};
use super::listing::{ListedCommunicator, ListedOperation, text_of};
use crate::sys::*;

/// Why a plugin gave no answer.
#[derive(Debug, thiserror::Error)]
pub enum PluginError {
    /// It is not a library that this process can load, or lacks an entry point.
    #[error("cannot load {} as a message-queue plugin: {reason}", path.display())]
    Load {
        /// The file.
        path: PathBuf,
        /// What the dynamic linker said, or what is wrong with the plugin's version.
        reason: String,
    },
    /// A call returned an error.
    #[error("the plugin's {call} failed: {message}")]
    Failed {
        /// The entry point.
        call: &'static str,
        /// The plugin's own words.
        message: String,
    },
    /// Its answers break the interface's rules.
    #[error("the plugin reports {0}")]
    Nonsense(&'static str),
}

macro_rules! entry_points {
    ($($name:ident: fn($($argument:ty),*) $(-> $result:ty)?;)*) => {
        struct EntryPoints {
            $($name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
        }

        impl EntryPoints {
            unsafe fn of(library: &Library) -> Result<Self, libloading::Error> {
                // SAFETY: the caller vouches that these names have the interface's types.
                unsafe { Ok(Self { $($name: *library.get(stringify!($name))?,)* }) }
            }
        }
    };
}

entry_points! {
    mqs_setup_basic_callbacks: fn(*const mqs_basic_callbacks);
    mqs_version_string: fn() -> *mut c_char;
    mqs_version_compatibility: fn() -> c_int;
    mqs_dll_error_string: fn(c_int) -> *mut c_char;
    mqs_setup_image: fn(*mut mqs_image, *const mqs_image_callbacks) -> c_int;
    mqs_image_has_queues: fn(*mut mqs_image, *mut *mut c_char) -> c_int;
    mqs_destroy_image_info: fn(*mut mqs_image_info);
    mqs_setup_process: fn(*mut mqs_process, *const mqs_process_callbacks) -> c_int;
    mqs_process_has_queues: fn(*mut mqs_process, *mut *mut c_char) -> c_int;
    mqs_destroy_process_info: fn(*mut mqs_process_info);
    mqs_update_communicator_list: fn(*mut mqs_process) -> c_int;
    mqs_setup_communicator_iterator: fn(*mut mqs_process) -> c_int;
    mqs_get_communicator: fn(*mut mqs_process, *mut mqs_communicator) -> c_int;
    mqs_next_communicator: fn(*mut mqs_process) -> c_int;
    mqs_setup_operation_iterator: fn(*mut mqs_process, c_int) -> c_int;
    mqs_next_operation: fn(*mut mqs_process, *mut mqs_pending_operation) -> c_int;
}

/// A loaded `mqs_*` plugin.
///
/// Its methods are safe only in the sense that running any library is: the plugin is trusted to
/// keep to the interface.
pub struct QueuePlugin {
    calls: EntryPoints,
    /// Older plugins lack it.
    get_group: Option<unsafe extern "C" fn(*mut mqs_process, *mut c_int) -> c_int>,
    _library: Library,
}

impl QueuePlugin {
    /// Loads the plugin, which runs its initialisers.
    pub fn load(path: &Path) -> Result<Self, PluginError> {
        let refuse = |reason| PluginError::Load {
            path: path.to_owned(),
            reason,
        };
        let explain = |error: libloading::Error| {
            refuse(
                std::error::Error::source(&error)
                    .unwrap_or(&error)
                    .to_string(),
            )
        };
        // SAFETY: the plugin is trusted to keep to the interface.
        unsafe {
            let library = Library::open(Some(path), RTLD_NOW | RTLD_LOCAL).map_err(explain)?;
            let calls = EntryPoints::of(&library).map_err(explain)?;
            (calls.mqs_setup_basic_callbacks)(&BASIC_CALLBACKS);
            let level = (calls.mqs_version_compatibility)();
            if level != MQS_INTERFACE_COMPATIBILITY {
                return Err(refuse(format!("it is at interface level {level}, not 2")));
            }
            let width = library.get::<unsafe extern "C" fn() -> c_int>("mqs_dll_taddr_width");
            if width.is_ok_and(|width| width() as usize != size_of::<mqs_taddr_t>()) {
                return Err(refuse("its addresses have another width".to_owned()));
            }
            let get_group = library.get("mqs_get_comm_group").ok().map(|symbol| *symbol);
            Ok(Self {
                calls,
                get_group,
                _library: library,
            })
        }
    }

    /// How the plugin describes itself.
    pub fn version(&self) -> String {
        // SAFETY: the plugin is trusted to keep to the interface.
        unsafe { text_at((self.calls.mqs_version_string)()) }.unwrap_or_default()
    }

    /// Sets the plugin up for one process.
    pub fn attach<'a>(
        &'a self,
        target: &'a dyn Target,
        world_rank: Option<u32>,
    ) -> Result<QueueReader<'a>, PluginError> {
        let reader = QueueReader {
            plugin: self,
            debuggee: Debuggee::new(target, world_rank),
        };
        let (calls, image, process) = (
            &self.calls,
            reader.debuggee.image(),
            reader.debuggee.process(),
        );
        let mut message = ptr::null_mut();
        // SAFETY: the plugin is trusted, and the handles and tables outlive its use of them.
        unsafe {
            self.check(
                "mqs_setup_image",
                (calls.mqs_setup_image)(image, &IMAGE_CALLBACKS),
            )?;
            let code = (calls.mqs_image_has_queues)(image, &mut message);
            self.check_with("mqs_image_has_queues", code, text_at(message))?;
            self.check(
                "mqs_setup_process",
                (calls.mqs_setup_process)(process, &PROCESS_CALLBACKS),
            )?;
            message = ptr::null_mut();
            let code = (calls.mqs_process_has_queues)(process, &mut message);
            self.check_with("mqs_process_has_queues", code, text_at(message))?;
        }
        Ok(reader)
    }

    fn check(&self, call: &'static str, code: c_int) -> Result<(), PluginError> {
        self.check_with(call, code, None)
    }

    /// `format` is the `printf` format that the plugin gave in explanation.
    fn check_with(
        &self,
        call: &'static str,
        code: c_int,
        format: Option<String>,
    ) -> Result<(), PluginError> {
        if code == mqs_ok {
            return Ok(());
        }
        let filled_in = |format: String| {
            let pieces = format
                .split("%%")
                .map(|piece| piece.replace("%s", "the program"));
            pieces.collect::<Vec<_>>().join("%")
        };
        let named = || {
            // SAFETY: the plugin is trusted, and is asked only about its own codes.
            let name = || unsafe { text_at((self.calls.mqs_dll_error_string)(code)) };
            (code >= mqs_first_user_code).then(name)?
        };
        let message = format.map(filled_in).or_else(named);
        let message = message.unwrap_or_else(|| match code == mqs_no_information {
            true => "it has no information".to_owned(),
            false => format!("result {code}"),
        });
        Err(PluginError::Failed { call, message })
    }

    /// Whether an iterator has an item. Any code but `mqs_ok` and `mqs_end_of_list` is an error.
    fn has_item(&self, call: &'static str, code: c_int) -> Result<bool, PluginError> {
        if code == mqs_end_of_list {
            return Ok(false);
        }
        self.check(call, code).map(|()| true)
    }
}

/// # Safety
/// `text` is null or a C string.
unsafe fn text_at(text: *const c_char) -> Option<String> {
    // SAFETY: the caller's promise.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) })?;
    Some(text.to_string_lossy().into_owned())
}

/// A plugin that is set up for one process.
pub struct QueueReader<'a> {
    plugin: &'a QueuePlugin,
    debuggee: Box<Debuggee<'a>>,
}

/// Calls an entry point on the process, and gives its name and result.
macro_rules! call {
    ($reader:ident.$name:ident($($argument:expr),*), $judge:ident) => {{
        // SAFETY: the plugin is trusted and set up, and each pointer is to a value of its type.
        let code = unsafe { ($reader.plugin.calls.$name)($reader.debuggee.process(), $($argument),*) };
        $reader.plugin.$judge(stringify!($name), code)
    }};
}

impl QueueReader<'_> {
    /// Lists the communicators and their queues. The process must be stopped.
    pub fn walk(&self) -> Result<Vec<ListedCommunicator>, PluginError> {
        call!(self.mqs_update_communicator_list(), check)?;
        let mut communicators = Vec::new();
        let mut raw = mqs_communicator::default();
        let mut more = call!(self.mqs_setup_communicator_iterator(), has_item)?;
        while more && call!(self.mqs_get_communicator(&mut raw), has_item)? {
            let communicator = ListedCommunicator {
                id: raw.unique_id,
                name: text_of(&raw.name),
                rank: raw.local_rank,
                size: raw.size,
                group: self.group(raw.size)?,
                sends: self.queue(mqs_pending_sends)?,
                receives: self.queue(mqs_pending_receives)?,
                unexpected: self.queue(mqs_unexpected_messages)?,
            };
            push_bounded(&mut communicators, communicator)?;
            more = call!(self.mqs_next_communicator(), has_item)?;
        }
        Ok(communicators)
    }

    fn group(&self, size: i64) -> Result<Option<Vec<i32>>, PluginError> {
        let size = usize::try_from(size)
            .ok()
            .filter(|&size| size <= MAX_ENTRIES);
        let mut ranks = vec![0; size.ok_or(PluginError::Nonsense("an impossible size"))?];
        // SAFETY: the plugin is trusted and set up, and `ranks` has the size that it gave.
        let ask = |get: unsafe extern "C" fn(_, _) -> _| unsafe {
            get(self.debuggee.process(), ranks.as_mut_ptr())
        };
        let code = self.plugin.get_group.map(ask);
        Ok((code == Some(mqs_ok)).then_some(ranks))
    }

    fn queue(&self, queue: mqs_op_class) -> Result<Option<Vec<ListedOperation>>, PluginError> {
        let set_up = self.plugin.calls.mqs_setup_operation_iterator;
        // SAFETY: the plugin is trusted and set up.
        let code = unsafe { set_up(self.debuggee.process(), queue as c_int) };
        if code == mqs_no_information {
            return Ok(None);
        }
        let mut operations = Vec::new();
        let started = self.plugin.has_item("mqs_setup_operation_iterator", code)?;
        let mut raw = mqs_pending_operation::default();
        while started && call!(self.mqs_next_operation(&mut raw), has_item)? {
            let operation = ListedOperation::new(&std::mem::take(&mut raw), queue);
            push_bounded(
                &mut operations,
                operation.ok_or(PluginError::Nonsense("an unknown status"))?,
            )?;
        }
        Ok(Some(operations))
    }
}

fn push_bounded<T>(list: &mut Vec<T>, item: T) -> Result<(), PluginError> {
    if list.len() == MAX_ENTRIES {
        return Err(PluginError::Nonsense("a list that does not end"));
    }
    list.push(item);
    Ok(())
}

impl Drop for QueueReader<'_> {
    fn drop(&mut self) {
        let (process, image) = (self.debuggee.process_info(), self.debuggee.image_info());
        // SAFETY: the plugin is trusted, and gets each of its own blocks back once.
        unsafe {
            if !process.is_null() {
                (self.plugin.calls.mqs_destroy_process_info)(process);
            }
            if !image.is_null() {
                (self.plugin.calls.mqs_destroy_image_info)(image);
            }
        }
    }
}
