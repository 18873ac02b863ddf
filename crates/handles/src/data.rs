//! The exported data. It is global, so it describes the process that was set up last.

use std::ffi::c_char;
use std::ptr;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};
use std::sync::{Mutex, PoisonError};

use mpiscope_abi::plugin::set_text;
use mpiscope_abi::sys::*;
use mpiscope_inspect::model::HandleKind;

use crate::subject::Subject;

#[unsafe(no_mangle)]
static mpidbg_dll_is_big_endian: c_char = cfg!(target_endian = "big") as c_char;
#[unsafe(no_mangle)]
static mpidbg_dll_bitness: c_char = usize::BITS as c_char;

/// Open MPI never marks a freed object that is still in use, so no `FREED` capability is claimed.
const COMMUNICATOR_CAPABILITIES: u32 = MPIDBG_COMM_CAP_BASIC
    | MPIDBG_COMM_CAP_STRING_NAMES
    | MPIDBG_COMM_CAP_WINDOW_LIST
    | MPIDBG_COMM_CAP_FILE_LIST;

#[unsafe(no_mangle)]
static mpidbg_comm_capabilities: AtomicU32 = AtomicU32::new(COMMUNICATOR_CAPABILITIES);
#[unsafe(no_mangle)]
static mpidbg_errhandler_capabilities: u32 =
    MPIDBG_ERRH_CAP_BASIC | MPIDBG_ERRH_CAP_STRING_NAMES | MPIDBG_ERRH_CAP_HANDLE_LIST;
#[unsafe(no_mangle)]
static mpidbg_request_capabilities: u32 = MPIDBG_REQUEST_CAP_BASIC;
#[unsafe(no_mangle)]
static mpidbg_status_capabilities: u32 = MPIDBG_STATUS_CAP_BASIC;

type MapPointer = AtomicPtr<mpidbg_name_map_t>;

#[unsafe(no_mangle)]
static mpidbg_comm_name_map: MapPointer = AtomicPtr::new(ptr::null_mut());
#[unsafe(no_mangle)]
static mpidbg_errhandler_name_map: MapPointer = AtomicPtr::new(ptr::null_mut());
#[unsafe(no_mangle)]
static mpidbg_request_name_map: MapPointer = AtomicPtr::new(ptr::null_mut());
#[unsafe(no_mangle)]
static mpidbg_status_name_map: MapPointer = AtomicPtr::new(ptr::null_mut());

const MOST_NAMES: usize = 4;

const END: mpidbg_name_map_t = mpidbg_name_map_t {
    map_name: ptr::null_mut(),
    map_handle: 0,
};

/// A map in static memory, so that a pointer that the debugger has kept never dangles.
struct NameMap {
    names: [[c_char; 32]; MOST_NAMES],
    entries: [mpidbg_name_map_t; MOST_NAMES + 1],
}

// SAFETY: its pointers lead only into the static that holds it.
unsafe impl Send for NameMap {}

static MAPS: Mutex<[NameMap; 4]> = Mutex::new(
    [const {
        NameMap {
            names: [[0; 32]; MOST_NAMES],
            entries: [END; MOST_NAMES + 1],
        }
    }; 4],
);

pub fn publish(subject: &Subject) {
    // Before MPI_Init the transport is not chosen. A result then says for itself if it has no list.
    let lists_requests = subject.handles().and_then(|it| Ok(it.lists_requests()?));
    let request_list = match lists_requests {
        Ok(false) => 0,
        Ok(true) | Err(_) => MPIDBG_COMM_CAP_REQUEST_LIST,
    };
    mpidbg_comm_capabilities.store(COMMUNICATOR_CAPABILITIES | request_list, Ordering::Release);

    let constants = subject.inspector.constants(&subject.process);
    let exported = [
        (HandleKind::Communicator, &mpidbg_comm_name_map),
        (HandleKind::Errhandler, &mpidbg_errhandler_name_map),
        (HandleKind::Request, &mpidbg_request_name_map),
        (HandleKind::Status, &mpidbg_status_name_map),
    ];
    let mut maps = MAPS.lock().unwrap_or_else(PoisonError::into_inner);
    for (map, (kind, pointer)) in maps.iter_mut().zip(exported) {
        map.entries.fill(END);
        let slots = map.names.iter_mut().zip(&mut map.entries);
        let of_kind = constants.iter().filter(|constant| constant.0 == kind);
        for ((text, entry), (_, name, handle)) in slots.zip(of_kind) {
            set_text(text, name);
            entry.map_name = text.as_mut_ptr();
            entry.map_handle = handle.0;
        }
        pointer.store(map.entries.as_mut_ptr(), Ordering::Release);
    }
}
