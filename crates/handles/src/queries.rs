//! The query and the two conversions that `mpidbg.h` has for each of four kinds.

use std::ffi::c_int;
use std::ptr;

use mpiscope_abi::plugin::out;
use mpiscope_abi::sys::*;
use mpiscope_inspect::Handles;
use mpiscope_inspect::model::{HandleKind, Object};

use crate::blocks::Blocks;
use crate::convert;
use crate::error::{Result, answer};
use crate::subject::{DEBUGGER, Reference, Subject};

/// # Safety
/// The crate's rule.
unsafe fn query<T: Copy>(
    process: *mut mqs_process,
    kind: HandleKind,
    handle: mqs_taddr_t,
    result: *mut *mut T,
    convert: fn(&Object, &Handles, &mut Blocks) -> Result<T>,
) -> c_int {
    answer(|| {
        let result = out(result)?;
        // SAFETY: the caller's promise.
        let handles = unsafe {
            result.write(ptr::null_mut());
            Subject::of(process)?.handles()?
        };
        let object = Reference::C(handle).find(&handles, kind)?;
        let mut blocks = Blocks::new(DEBUGGER.get()?);
        let info = convert(&object, &handles, &mut blocks)?;
        let info = blocks.array(&[info])?;
        blocks.hand_over();
        // SAFETY: the caller's promise.
        unsafe { result.write(info) };
        Ok(())
    })
}

/// # Safety
/// The crate's rule.
pub unsafe fn to_c(
    process: *mut mqs_process,
    kind: HandleKind,
    reference: Reference,
    result: *mut mqs_taddr_t,
) -> Result<()> {
    // SAFETY: the caller's promise.
    let (subject, result) = (unsafe { Subject::of(process) }?, out(result)?);
    let object = reference.find(&subject.handles()?, kind)?;
    // SAFETY: the caller's promise.
    unsafe { result.write(object.handle.0) };
    Ok(())
}

/// Defines one kind's three exports. Of their context only the process is needed.
macro_rules! exports {
    ($kind:ident, $convert:path, $info:ty, $query:ident, $f2c:ident, $cxx2c:ident $(, $flags:ty)?) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $query(
            _: *mut mqs_image,
            _: *mut mqs_image_info,
            process: *mut mqs_process,
            _: *mut mqs_process_info,
            handle: mqs_taddr_t,
            result: *mut *mut $info,
        ) -> c_int {
            // SAFETY: the crate's rule.
            unsafe { query(process, HandleKind::$kind, handle, result, $convert) }
        }

        exports!(@to_c $f2c, $kind, Fortran);
        exports!(@to_c $cxx2c, $kind, Cxx $(, $flags)?);
    };
    (@to_c $name:ident, $kind:ident, $language:ident $(, $flags:ty)?) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            _: *mut mqs_image,
            _: *mut mqs_image_info,
            process: *mut mqs_process,
            _: *mut mqs_process_info,
            value: mqs_taddr_t,
            $(_: $flags,)?
            result: *mut mqs_taddr_t,
        ) -> c_int {
            let reference = Reference::$language(value);
            // SAFETY: the crate's rule.
            answer(|| unsafe { to_c(process, HandleKind::$kind, reference, result) })
        }
    };
}

exports! {
    Communicator, convert::communicator, mpidbg_comm_info_t,
    mpidbg_comm_query, mpidbg_comm_f2c, mpidbg_comm_cxx2c, mpidbg_comm_info_bitmap_t
}
exports! {
    Errhandler, convert::errhandler, mpidbg_errhandler_info_t,
    mpidbg_errhandler_query, mpidbg_errhandler_f2c, mpidbg_errhandler_cxx2c
}
exports! {
    Request, convert::request, mpidbg_request_info_t,
    mpidbg_request_query, mpidbg_request_f2c, mpidbg_request_cxx2c, mpidbg_request_info_bitmap_t
}
exports! {
    Status, convert::status, mpidbg_status_info_t,
    mpidbg_status_query, mpidbg_status_f2c, mpidbg_status_cxx2c
}
