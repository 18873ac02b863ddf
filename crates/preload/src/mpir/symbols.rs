//! The variables that a debugger reads and writes in a rank. `types.c` gives their C types.

use std::ffi::{CStr, CString, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicPtr, AtomicU8};

use mpiscope_abi::mpir::ABORTING;

const PATH_MAX: usize = 4096;

type Path = [AtomicU8; PATH_MAX];
/// One path, and the null that ends the list.
type List = [AtomicPtr<u8>; 2];

#[unsafe(no_mangle)]
static MPIR_dll_name: Path = [const { AtomicU8::new(0) }; _];
#[unsafe(no_mangle)]
static mpimsgq_dll_locations: AtomicPtr<List> = AtomicPtr::new(null_mut());
#[unsafe(no_mangle)]
static mpidbg_dll_locations: AtomicPtr<List> = AtomicPtr::new(null_mut());
#[unsafe(no_mangle)]
pub static MPIR_debug_gate: AtomicI32 = AtomicI32::new(0);
#[unsafe(no_mangle)]
static MPIR_debug_state: AtomicI32 = AtomicI32::new(0);
#[unsafe(no_mangle)]
static MPIR_debug_abort_string: AtomicPtr<c_char> = AtomicPtr::new(null_mut());

static HANDLES_PATH: Path = [const { AtomicU8::new(0) }; _];
static QUEUES_LIST: List = [
    AtomicPtr::new(MPIR_dll_name[0].as_ptr()),
    AtomicPtr::new(null_mut()),
];
static HANDLES_LIST: List = [
    AtomicPtr::new(HANDLES_PATH[0].as_ptr()),
    AtomicPtr::new(null_mut()),
];

/// A debugger stops here.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn MPIR_Breakpoint() {
    std::hint::black_box(());
}

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = name_plugins;

/// Names the plugins, which lie beside this library. A debugger may ask before any MPI call.
pub extern "C" fn name_plugins() {
    let Some(library) = own_path() else { return };
    let plugins = [
        (
            "libmpiscope_msgq.so",
            &MPIR_dll_name,
            &QUEUES_LIST,
            &mpimsgq_dll_locations,
        ),
        (
            "libmpiscope_handles.so",
            &HANDLES_PATH,
            &HANDLES_LIST,
            &mpidbg_dll_locations,
        ),
    ];
    for (name, storage, list, locations) in plugins {
        let path = library.with_file_name(name);
        let path = path.as_os_str().as_bytes();
        // The program may have changed directory since the path was first made absolute.
        if storage[0].load(SeqCst) == 0 && path.len() < PATH_MAX {
            (storage.iter().zip(path)).for_each(|(slot, &byte)| slot.store(byte, SeqCst));
        }
        locations.store(std::ptr::from_ref(list).cast_mut(), SeqCst);
    }
}

fn own_path() -> Option<PathBuf> {
    // SAFETY: all zeros are a valid `Dl_info`. On success its name is the loader's own string.
    let name = unsafe {
        let mut module: libc::Dl_info = std::mem::zeroed();
        let found = libc::dladdr((&raw const ON_LOAD).cast(), &mut module) != 0;
        found.then(|| CStr::from_ptr(module.dli_fname))?
    };
    std::path::absolute(OsStr::from_bytes(name.to_bytes())).ok()
}

/// Tells an attached debugger why this rank is ending the job.
pub fn announce_abort(reason: String) {
    let reason = CString::new(reason).unwrap_or_default();
    MPIR_debug_abort_string.store(reason.into_raw(), SeqCst);
    MPIR_debug_state.store(ABORTING, SeqCst);
    MPIR_Breakpoint();
}
