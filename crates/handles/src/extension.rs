//! The functions of `mpiscope.h`.

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr;
use std::sync::LazyLock;

use mpiscope_abi::plugin::{Misuse, fence, out};
use mpiscope_abi::sys::*;
use mpiscope_inspect::Address;
use mpiscope_inspect::model::{HandleKind, HandleKinds};

use crate::blocks::Blocks;
use crate::error::{Error, Result, answer};
use crate::queries::to_c;
use crate::subject::{DEBUGGER, FunctionNamer, Reference, Subject};
use crate::types;
use crate::wording::{Format, Value};

/// # Safety
/// `pointer` is null or a C string that outlives the call.
unsafe fn string<'a>(pointer: *const c_char) -> Result<Cow<'a, str>, Misuse> {
    if pointer.is_null() {
        return Err(Misuse::Null("name"));
    }
    // SAFETY: the caller's promise.
    Ok(unsafe { CStr::from_ptr(pointer) }.to_string_lossy())
}

/// # Safety
/// `pointer` is null or points to `count` items that outlive the call.
unsafe fn array<'a, T>(pointer: *const T, count: usize) -> Result<&'a [T], Misuse> {
    match (pointer.is_null(), count) {
        (_, 0) => Ok(&[]),
        (true, _) => Err(Misuse::Null("array")),
        // SAFETY: the caller's promise.
        (false, _) => Ok(unsafe { std::slice::from_raw_parts(pointer, count) }),
    }
}

/// Runs the body of an export, and gives the debugger its text or the reason that there is none.
///
/// # Safety
/// `text` is null or writable.
unsafe fn reply(text: *mut *mut c_char, body: impl FnOnce() -> Result<String>) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { reply_or(text, body, Error::to_string) }
}

/// # Safety
/// `text` is null or writable.
unsafe fn reply_or(
    text: *mut *mut c_char,
    body: impl FnOnce() -> Result<String>,
    explain: impl FnOnce(&Error) -> String,
) -> c_int {
    answer(|| {
        let text = out(text)?;
        // SAFETY: the caller's promise.
        unsafe { text.write(ptr::null_mut()) };
        let (words, outcome) = match fence(body) {
            Ok(words) => (words, Ok(())),
            Err(error) => (explain(&error), Err(error)),
        };
        let mut blocks = Blocks::new(DEBUGGER.get()?);
        // SAFETY: the caller's promise.
        unsafe { text.write(blocks.text(&words)?) };
        blocks.hand_over();
        outcome
    })
}

#[unsafe(no_mangle)]
extern "C" fn mpiscope_extension_version() -> c_int {
    MPISCOPE_EXTENSION_VERSION
}

#[unsafe(no_mangle)]
extern "C" fn mpiscope_kind_name(index: c_int) -> *const c_char {
    static NAMES: LazyLock<[CString; HandleKind::ALL.len()]> =
        LazyLock::new(|| HandleKind::ALL.map(|it| CString::new(it.name()).unwrap_or_default()));
    (NAMES.get(index as usize)).map_or(ptr::null(), |name| name.as_ptr())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mpiscope_set_function_namer(
    process: *mut mqs_process,
    name: Option<FunctionNamer>,
) -> c_int {
    answer(|| {
        // SAFETY: the crate's rule.
        unsafe { Subject::of(process) }?.namer = name.map(|name| (name, process));
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mpiscope_describe(
    process: *mut mqs_process,
    kind: *const c_char,
    handle: mqs_taddr_t,
    format: c_int,
    text: *mut *mut c_char,
) -> c_int {
    // SAFETY: the crate's rule.
    unsafe {
        reply(text, || {
            let (subject, kind) = (Subject::of(process)?, string(kind)?.parse()?);
            let handles = subject.handles()?;
            let object = Reference::C(handle).find(&handles, kind)?;
            subject.describe(&handles, object, format.try_into()?)
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mpiscope_list(
    process: *mut mqs_process,
    kind: *const c_char,
    format: c_int,
    text: *mut *mut c_char,
) -> c_int {
    // SAFETY: the crate's rule.
    unsafe {
        reply(text, || {
            let kinds = match string(kind) {
                Ok(kind) => HandleKinds::from_iter([HandleKind::listable(&kind)?]),
                Err(_) => HandleKinds::ALL,
            };
            Subject::of(process)?.list(kinds, format.try_into()?)
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mpiscope_f2c(
    process: *mut mqs_process,
    kind: *const c_char,
    fortran: mqs_tword_t,
    handle: *mut mqs_taddr_t,
    text: *mut *mut c_char,
) -> c_int {
    let reference = Reference::Fortran(fortran as mqs_taddr_t);
    // SAFETY: the crate's rule.
    unsafe {
        reply(text, || {
            to_c(process, string(kind)?.parse()?, reference, handle)?;
            Ok(String::new())
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mpiscope_knows_type(type_name: *const c_char) -> c_int {
    // SAFETY: the crate's rule.
    let name = unsafe { string(type_name) };
    name.is_ok_and(|name| types::meaning(&name).is_some())
        .into()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mpiscope_describe_variable(
    process: *mut mqs_process,
    type_name: *const c_char,
    address: mqs_taddr_t,
    bytes: *const c_void,
    size: usize,
    format: c_int,
    text: *mut *mut c_char,
) -> c_int {
    // SAFETY: the crate's rule.
    let type_name = unsafe { string(type_name) };
    let arguments = || -> Result<_> {
        let value = Value {
            type_name: type_name.as_deref().map_err(|misuse| *misuse)?,
            address: Address(address),
            // SAFETY: the crate's rule.
            bytes: unsafe { array(bytes.cast(), size) }?,
        };
        // SAFETY: the crate's rule.
        Ok((unsafe { Subject::of(process) }?, value, format.try_into()?))
    };
    let describe = || {
        let (subject, value, format) = arguments()?;
        subject.describe_variable(value, format)
    };
    let explain = |error: &Error| match arguments() {
        Ok((subject, value, Format::Line)) => subject.excuse(value, error),
        _ => error.to_string(),
    };
    // SAFETY: the crate's rule.
    unsafe { reply_or(text, describe, explain) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mpiscope_list_queues(
    process: *mut mqs_process,
    text: *mut *mut c_char,
) -> c_int {
    // SAFETY: the crate's rule.
    unsafe { reply(text, || Subject::of(process)?.queues()) }
}
