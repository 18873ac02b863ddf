//! Setting up the plugin, each image and each process.

use std::ffi::{c_char, c_int};
use std::ptr::NonNull;

use mpiscope_abi::plugin::{Image, Process, destroy};
use mpiscope_abi::sys::*;
use mpiscope_inspect::Inspector;

use crate::error::answer;
use crate::subject::{DEBUGGER, Subject};
use crate::{data, types};

#[unsafe(no_mangle)]
unsafe extern "C" fn mpidbg_init_once(callbacks: *const mqs_basic_callbacks) -> c_int {
    // SAFETY: the crate's rule.
    answer(|| Ok(unsafe { DEBUGGER.fill(callbacks) }?))
}

#[unsafe(no_mangle)]
extern "C" fn mpidbg_interface_version_compatibility() -> c_int {
    MPIDBG_INTERFACE_VERSION
}

#[unsafe(no_mangle)]
extern "C" fn mpidbg_version_string() -> *mut c_char {
    let version = concat!("mpiscope handles ", env!("CARGO_PKG_VERSION"), "\0");
    version.as_ptr().cast_mut().cast()
}

#[unsafe(no_mangle)]
extern "C" fn mpidbg_dll_taddr_width() -> c_int {
    size_of::<mqs_taddr_t>() as c_int
}

/// # Safety
/// `result` is null or writable.
unsafe fn give_types(image: &Image, result: *mut mpidbg_handle_info_t) {
    if let Some(result) = NonNull::new(result) {
        // SAFETY: the caller's promise.
        unsafe { result.write(types::of_handles(image)) };
    }
}

/// Leaves the question of whether it uses MPI to each process, which may load that at run time.
#[unsafe(no_mangle)]
unsafe extern "C" fn mpidbg_init_per_image(
    image: *mut mqs_image,
    callbacks: *const mqs_image_callbacks,
    types: *mut mpidbg_handle_info_t,
) -> c_int {
    // SAFETY: the crate's rule.
    answer(|| unsafe {
        let image = Image::new(image, callbacks)?;
        give_types(&image, types);
        Ok(DEBUGGER.get()?.put_image_info(&image, image)?)
    })
}

/// A code cannot say why a process is refused, so the reason goes to the debugger's log.
#[unsafe(no_mangle)]
unsafe extern "C" fn mpidbg_init_per_process(
    handle: *mut mqs_process,
    callbacks: *const mqs_process_callbacks,
    types: *mut mpidbg_handle_info_t,
) -> c_int {
    answer(|| {
        let debugger = DEBUGGER.get()?;
        // SAFETY: the crate's rule.
        let process = unsafe { Process::new(&debugger, handle, callbacks) }?;
        let tell = |error: &_| debugger.print(&format!("{error}\n"));
        let subject = Subject {
            inspector: Inspector::new(&process).inspect_err(tell)?,
            process,
            namer: None,
        };
        data::publish(&subject);
        // SAFETY: the crate's rule.
        unsafe {
            give_types(subject.process.image(), types);
            Ok(debugger.put_process_info(handle, subject)?)
        }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mpidbg_finalize_per_image(_: *mut mqs_image, info: *mut mqs_image_info) {
    // SAFETY: the debugger gives back, once, the box that it was given.
    unsafe { destroy(info.cast::<Image>()) };
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mpidbg_finalize_per_process(_: *mut mqs_process, info: *mut mqs_process_info) {
    // SAFETY: the debugger gives back, once, the box that it was given.
    unsafe { destroy(info.cast::<Subject>()) };
}
