//! The message-queue plugin: the `mqs_*` functions of `include/mqs.h`.
//!
//! # Safety
//! Every function may be given null pointers. Any other pointer is what the header says, and the
//! debugger makes one call at a time for each process.

#![expect(
    clippy::missing_safety_doc,
    reason = "one rule covers all, and is stated above"
)]

mod convert;
mod error;
mod messages;
mod walk;

use std::ffi::{c_char, c_int};
use std::ptr::{self, NonNull};

use mpiscope_abi::plugin::{DebuggerSlot, Image, Misuse, Process, destroy, fence, out};
use mpiscope_abi::sys::*;

use crate::error::Error;
use crate::walk::Walk;

static DEBUGGER: DebuggerSlot = DebuggerSlot::new("mqs_setup_basic_callbacks");

/// Runs the body of an export, and gives the interface's code for how it went.
fn answer(body: impl FnOnce() -> Result<(), Error>) -> c_int {
    fence(body).map_or_else(|error| error.code(), |()| mqs_ok)
}

/// # Safety
/// `process` is null or one of the debugger's.
unsafe fn walk_of<'a>(process: *mut mqs_process) -> Result<&'a mut Walk, Misuse> {
    // SAFETY: the caller's promise, and `mqs_setup_process` hangs nothing but a `Walk`.
    unsafe { DEBUGGER.get()?.process_info(process) }?.ok_or(Misuse::TooEarly("mqs_setup_process"))
}

/// Takes the callbacks that belong to no image or process.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mqs_setup_basic_callbacks(callbacks: *const mqs_basic_callbacks) {
    // SAFETY: the crate's rule. If that leaves no callbacks, the next call says so.
    let _ = unsafe { DEBUGGER.fill(callbacks) };
}

/// Names the plugin.
#[unsafe(no_mangle)]
pub extern "C" fn mqs_version_string() -> *mut c_char {
    let version = concat!("mpiscope message queues ", env!("CARGO_PKG_VERSION"), "\0");
    version.as_ptr().cast_mut().cast()
}

/// The level of the interface.
#[unsafe(no_mangle)]
pub extern "C" fn mqs_version_compatibility() -> c_int {
    MQS_INTERFACE_COMPATIBILITY
}

/// The size of an address in the interface.
#[unsafe(no_mangle)]
pub extern "C" fn mqs_dll_taddr_width() -> c_int {
    size_of::<mqs_taddr_t>() as c_int
}

/// Says what went wrong in the call that returned `code`.
#[unsafe(no_mangle)]
pub extern "C" fn mqs_dll_error_string(code: c_int) -> *mut c_char {
    messages::text(code).cast_mut()
}

/// Takes an executable's callbacks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mqs_setup_image(
    image: *mut mqs_image,
    callbacks: *const mqs_image_callbacks,
) -> c_int {
    answer(|| {
        // SAFETY: the crate's rule.
        let image = unsafe { Image::new(image, callbacks) }?;
        Ok(DEBUGGER.get()?.put_image_info(&image, image)?)
    })
}

/// Leaves the question to each process, since MPI may be loaded at run time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mqs_image_has_queues(
    image: *mut mqs_image,
    message: *mut *mut c_char,
) -> c_int {
    // SAFETY: the crate's rule, and `mqs_setup_image` hangs nothing but an `Image`.
    unsafe {
        explain(message, || {
            let image = DEBUGGER.get()?.image_info::<Image>(image)?;
            Ok(image.map(drop).ok_or(Misuse::TooEarly("mqs_setup_image"))?)
        })
    }
}

/// Like [`answer`], and puts any error in `message`, as the `printf` format that belongs there.
///
/// # Safety
/// `message` is null or writable.
unsafe fn explain(message: *mut *mut c_char, body: impl FnOnce() -> Result<(), Error>) -> c_int {
    let result = fence(body);
    if let Some(message) = NonNull::new(message) {
        let format = result
            .as_ref()
            .err()
            .map_or(ptr::null(), Error::printf_format);
        // SAFETY: the caller's promise.
        unsafe { message.write(format.cast_mut()) };
    }
    answer(|| result)
}

/// Frees what `mqs_setup_image` made.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mqs_destroy_image_info(info: *mut mqs_image_info) {
    // SAFETY: the debugger gives back, once, the box that it was given.
    unsafe { destroy(info.cast::<Image>()) };
}

/// Takes a process's callbacks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mqs_setup_process(
    process: *mut mqs_process,
    callbacks: *const mqs_process_callbacks,
) -> c_int {
    answer(|| {
        let debugger = DEBUGGER.get()?;
        // SAFETY: the crate's rule.
        unsafe {
            let walk = Walk::new(Process::new(&debugger, process, callbacks)?);
            Ok(debugger.put_process_info(process, walk)?)
        }
    })
}

/// Says whether the process has an MPI library that can be read, initialised or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mqs_process_has_queues(
    process: *mut mqs_process,
    message: *mut *mut c_char,
) -> c_int {
    // SAFETY: the crate's rule.
    unsafe { explain(message, || walk_of(process)?.prepare()) }
}

/// Frees what `mqs_setup_process` made.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mqs_destroy_process_info(info: *mut mqs_process_info) {
    // SAFETY: the debugger gives back, once, the box that it was given.
    unsafe { destroy(info.cast::<Walk>()) };
}

/// Forgets the last walk. The process is read when the next begins, so that none is ever stale.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mqs_update_communicator_list(process: *mut mqs_process) -> c_int {
    // SAFETY: the crate's rule.
    answer(|| Ok(unsafe { walk_of(process) }.map(Walk::forget)?))
}

/// Reads the process, and makes its first communicator the current one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mqs_setup_communicator_iterator(process: *mut mqs_process) -> c_int {
    // SAFETY: the crate's rule.
    answer(|| unsafe { walk_of(process) }?.begin())
}

/// Moves to the next communicator.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mqs_next_communicator(process: *mut mqs_process) -> c_int {
    // SAFETY: the crate's rule.
    answer(|| unsafe { walk_of(process) }?.next_communicator())
}

/// Describes the current communicator.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mqs_get_communicator(
    process: *mut mqs_process,
    result: *mut mqs_communicator,
) -> c_int {
    answer(|| {
        // SAFETY: the crate's rule.
        unsafe { out(result)?.write(convert::communicator(walk_of(process)?.communicator()?)) };
        Ok(())
    })
}

/// Gives the world rank of each member of the current communicator's local group.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mqs_get_comm_group(
    process: *mut mqs_process,
    world_ranks: *mut c_int,
) -> c_int {
    answer(|| {
        // SAFETY: the crate's rule.
        let (walk, world_ranks) = (unsafe { walk_of(process) }?, out(world_ranks)?);
        for (index, member) in walk.communicator()?.group.members().enumerate() {
            // SAFETY: the array has the size that `mqs_get_communicator` gave for this group.
            unsafe {
                world_ranks
                    .add(index)
                    .write(convert::rank(member.world_rank()))
            };
        }
        Ok(())
    })
}

/// Begins one of the current communicator's queues.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mqs_setup_operation_iterator(
    process: *mut mqs_process,
    op_class: c_int,
) -> c_int {
    // SAFETY: the crate's rule.
    answer(|| unsafe { walk_of(process) }?.begin_queue(op_class))
}

/// Describes the next operation of that queue.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mqs_next_operation(
    process: *mut mqs_process,
    result: *mut mqs_pending_operation,
) -> c_int {
    answer(|| {
        // SAFETY: the crate's rule.
        unsafe { out(result)?.write(walk_of(process)?.next_operation()?) };
        Ok(())
    })
}

/// The process's rank in `MPI_COMM_WORLD`, or -1 if that cannot be told.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mqs_get_global_rank(process: *mut mqs_process) -> c_int {
    // SAFETY: the crate's rule.
    let rank = fence(|| unsafe { walk_of(process) }?.world_rank());
    convert::rank(rank.ok().flatten())
}

/// Says that the current communicator is in a collective, if its traffic shows that it is.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mqs_get_comm_coll_state(
    process: *mut mqs_process,
    collective: c_int,
    call_count: *mut c_int,
    active: *mut c_int,
) -> c_int {
    const NOT_COUNTED: c_int = -1;
    answer(|| {
        let (call_count, active) = (out(call_count)?, out(active)?);
        let step = convert::collective(collective).ok_or(Error::NoInformation)?;
        // SAFETY: the crate's rule.
        unsafe {
            // A collective can run without messages, so their absence proves nothing.
            if !walk_of(process)?.shows_step(step)? {
                return Err(Error::NoInformation);
            }
            call_count.write(NOT_COUNTED);
            active.write(1);
        }
        Ok(())
    })
}
