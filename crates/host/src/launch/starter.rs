//! Makes this process an MPIR starter, through which a debugger acquires a job.

use std::collections::HashMap;
use std::ffi::{CString, c_char, c_int};
use std::sync::atomic::{AtomicI32, AtomicPtr, Ordering::SeqCst};

pub use mpiscope_abi::mpir::allow_attaching;
use mpiscope_abi::mpir::{ABORTING, SPAWNED};
use mpiscope_inspect::model::Process;

#[repr(C)]
struct ProcessDescriptor {
    host_name: *mut c_char,
    executable_name: *mut c_char,
    pid: c_int,
}

// SAFETY: starter.c defines each of these, and an atomic has the layout of its plain type.
unsafe extern "C" {
    safe static MPIR_proctable: AtomicPtr<ProcessDescriptor>;
    safe static MPIR_proctable_size: AtomicI32;
    safe static MPIR_being_debugged: AtomicI32;
    safe static MPIR_debug_state: AtomicI32;
    safe static MPIR_debug_abort_string: AtomicPtr<c_char>;
    safe fn MPIR_Breakpoint();
}

/// Whether a debugger has asked to hear of events.
pub fn being_debugged() -> bool {
    MPIR_being_debugged.load(SeqCst) != 0
}

/// Publishes the process table, and returns when a debugger that waits for it has resumed us.
///
/// A table is never freed, since a tool may be reading it at any time.
pub fn announce_spawn(processes: &[Process]) {
    let mut strings = HashMap::new();
    let mut shared = |text| *strings.entry(text).or_insert_with(|| leak(text));
    let table = processes.iter().map(|process| ProcessDescriptor {
        host_name: shared(process.host.as_str()),
        executable_name: shared(process.program.as_str()),
        pid: process.pid.cast_signed(),
    });
    let table = Vec::from_iter(table).leak();
    MPIR_proctable_size.store(0, SeqCst);
    MPIR_proctable.store(table.as_mut_ptr(), SeqCst);
    MPIR_proctable_size.store(table.len().try_into().unwrap_or(c_int::MAX), SeqCst);
    MPIR_debug_state.store(SPAWNED, SeqCst);
    MPIR_Breakpoint();
}

/// Says why the job is ending, and returns when a debugger that waits for that has resumed us.
pub fn announce_abort(reason: &str) {
    MPIR_debug_abort_string.store(leak(reason), SeqCst);
    MPIR_debug_state.store(ABORTING, SeqCst);
    MPIR_Breakpoint();
}

fn leak(text: &str) -> *mut c_char {
    CString::new(text).unwrap_or_default().into_raw()
}
