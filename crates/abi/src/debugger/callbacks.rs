//! A [`Target`] as a debugger's callbacks.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::{ptr, slice};

use mpiscope_inspect::{Address, DataModel, Target};

use crate::sys::*;

const READ_FAILED: c_int = mqs_first_user_code;

/// What stands behind a plugin's `mqs_image` and `mqs_process`: both point to one of these.
pub struct Debuggee<'a> {
    target: &'a dyn Target,
    rank: c_int,
    /// Boxed, because the plugin holds pointers to them.
    types: RefCell<HashMap<String, Option<Box<Type<'a>>>>>,
    image_info: Cell<*mut mqs_image_info>,
    process_info: Cell<*mut mqs_process_info>,
}

/// What stands behind an `mqs_type`.
struct Type<'a> {
    target: &'a dyn Target,
    name: String,
    size: usize,
}

impl<'a> Debuggee<'a> {
    /// It is boxed, so that the pointers that a plugin keeps stay good when it moves.
    pub fn new(target: &'a dyn Target, world_rank: Option<u32>) -> Box<Self> {
        Box::new(Self {
            target,
            rank: world_rank.map_or(MQS_INVALID_PROCESS, |rank| rank as c_int),
            types: RefCell::default(),
            image_info: Cell::default(),
            process_info: Cell::default(),
        })
    }

    /// The handle to pass for its executable.
    pub fn image(&self) -> *mut mqs_image {
        ptr::from_ref(self).cast_mut().cast()
    }

    /// The handle to pass for it.
    pub fn process(&self) -> *mut mqs_process {
        self.image().cast()
    }

    /// What the plugin has hung on the image, or null.
    pub fn image_info(&self) -> *mut mqs_image_info {
        self.image_info.get()
    }

    /// What the plugin has hung on the process, or null.
    pub fn process_info(&self) -> *mut mqs_process_info {
        self.process_info.get()
    }
}

/// The callbacks that belong to no image or process.
pub static BASIC_CALLBACKS: mqs_basic_callbacks = mqs_basic_callbacks {
    mqs_malloc_fp: Some(malloc),
    mqs_free_fp: Some(free),
    mqs_dprints_fp: Some(discard_text),
    mqs_errorstring_fp: Some(error_string),
    mqs_put_image_info_fp: Some(put_image_info),
    mqs_get_image_info_fp: Some(get_image_info),
    mqs_put_process_info_fp: Some(put_process_info),
    mqs_get_process_info_fp: Some(get_process_info),
};

/// The callbacks for [`Debuggee::image`].
pub static IMAGE_CALLBACKS: mqs_image_callbacks = mqs_image_callbacks {
    mqs_get_type_sizes_fp: Some(type_sizes),
    mqs_find_function_fp: Some(find_function),
    mqs_find_symbol_fp: Some(find_symbol),
    mqs_find_type_fp: Some(find_type),
    mqs_field_offset_fp: Some(field_offset),
    mqs_sizeof_fp: Some(size_of_type),
};

/// The callbacks for [`Debuggee::process`].
pub static PROCESS_CALLBACKS: mqs_process_callbacks = mqs_process_callbacks {
    mqs_get_global_rank_fp: Some(global_rank),
    mqs_get_image_fp: Some(image_of),
    mqs_fetch_data_fp: Some(fetch_data),
    mqs_target_to_host_fp: Some(target_to_host),
};

unsafe extern "C" {
    fn malloc(size: usize) -> *mut c_void;
    fn free(block: *mut c_void);
}

// The callbacks rely on the plugin to keep to the interface: it passes back only the handles that
// it was given, while their `Debuggee` lives, with C strings and buffers of the stated sizes.

unsafe fn debuggee<'a, T>(handle: *mut T) -> &'a Debuggee<'a> {
    // SAFETY: see above.
    unsafe { &*handle.cast() }
}

extern "C" fn discard_text(_: *const c_char) {}

extern "C" fn error_string(code: c_int) -> *mut c_char {
    let text = match code {
        READ_FAILED => c"cannot read the process's memory",
        _ => c"unknown error",
    };
    text.as_ptr().cast_mut()
}

unsafe extern "C" fn put_image_info(image: *mut mqs_image, info: *mut mqs_image_info) {
    // SAFETY: the plugin keeps to the interface.
    unsafe { debuggee(image) }.image_info.set(info);
}

unsafe extern "C" fn get_image_info(image: *mut mqs_image) -> *mut mqs_image_info {
    // SAFETY: the plugin keeps to the interface.
    unsafe { debuggee(image) }.image_info()
}

unsafe extern "C" fn put_process_info(process: *mut mqs_process, info: *mut mqs_process_info) {
    // SAFETY: the plugin keeps to the interface.
    unsafe { debuggee(process) }.process_info.set(info);
}

unsafe extern "C" fn get_process_info(process: *mut mqs_process) -> *mut mqs_process_info {
    // SAFETY: the plugin keeps to the interface.
    unsafe { debuggee(process) }.process_info()
}

unsafe extern "C" fn type_sizes(process: *mut mqs_process, sizes: *mut mqs_target_type_sizes) {
    // SAFETY: the plugin keeps to the interface.
    let word = unsafe { debuggee(process) }
        .target
        .data_model()
        .pointer_size as c_int;
    // SAFETY: every version of the struct begins with these five ints, and some end there.
    unsafe { sizes.cast::<[c_int; 5]>().write([2, 4, word, 8, word]) };
}

unsafe extern "C" fn find_function(
    image: *mut mqs_image,
    name: *mut c_char,
    _: mqs_lang_code,
    address: *mut mqs_taddr_t,
) -> c_int {
    // SAFETY: the plugin keeps to the interface.
    unsafe { find_symbol(image, name, address) }
}

unsafe extern "C" fn find_symbol(
    image: *mut mqs_image,
    name: *mut c_char,
    address: *mut mqs_taddr_t,
) -> c_int {
    // SAFETY: the plugin keeps to the interface. It may pass null to ask only whether a symbol exists.
    let (debuggee, name, address) =
        unsafe { (debuggee(image), CStr::from_ptr(name), address.as_mut()) };
    let Some(found) = debuggee.target.symbol(&name.to_string_lossy()) else {
        return mqs_no_information;
    };
    if let Some(address) = address {
        *address = found.0;
    }
    mqs_ok
}

unsafe extern "C" fn find_type(
    image: *mut mqs_image,
    name: *mut c_char,
    _: mqs_lang_code,
) -> *mut mqs_type {
    // SAFETY: the plugin keeps to the interface.
    let (debuggee, name) = unsafe { (debuggee(image), CStr::from_ptr(name)) };
    let target = debuggee.target;
    let mut types = debuggee.types.borrow_mut();
    let found = types
        .entry(name.to_string_lossy().into_owned())
        .or_insert_with_key(|name| {
            let (name, size) = (name.clone(), target.type_size(name)?);
            Some(Box::new(Type { target, name, size }))
        });
    found.as_deref().map_or(ptr::null_mut(), |found| {
        ptr::from_ref(found).cast_mut().cast()
    })
}

unsafe extern "C" fn field_offset(of: *mut mqs_type, member: *mut c_char) -> c_int {
    // SAFETY: the plugin keeps to the interface, though some pass on the null of a failed lookup.
    let (of, member) = unsafe { (of.cast::<Type>().as_ref(), CStr::from_ptr(member)) };
    let offset = of.and_then(|of| of.target.member_offset(&of.name, &member.to_string_lossy()));
    offset.map_or(-1, |offset| offset as c_int)
}

unsafe extern "C" fn size_of_type(of: *mut mqs_type) -> c_int {
    // SAFETY: as for `field_offset`.
    unsafe { of.cast::<Type>().as_ref() }.map_or(-1, |of| of.size as c_int)
}

unsafe extern "C" fn global_rank(process: *mut mqs_process) -> c_int {
    // SAFETY: the plugin keeps to the interface.
    unsafe { debuggee(process) }.rank
}

extern "C" fn image_of(process: *mut mqs_process) -> *mut mqs_image {
    process.cast()
}

unsafe extern "C" fn fetch_data(
    process: *mut mqs_process,
    address: mqs_taddr_t,
    length: c_int,
    buffer: *mut c_void,
) -> c_int {
    let Ok(length) = usize::try_from(length) else {
        return READ_FAILED;
    };
    // SAFETY: the plugin keeps to the interface. The buffer is zeroed, as it may be uninitialised.
    let (debuggee, bytes) = unsafe {
        buffer.cast::<u8>().write_bytes(0, length);
        (
            debuggee(process),
            slice::from_raw_parts_mut(buffer.cast(), length),
        )
    };
    debuggee
        .target
        .read(Address(address), bytes)
        .map_or(READ_FAILED, |()| mqs_ok)
}

unsafe extern "C" fn target_to_host(
    process: *mut mqs_process,
    from: *const c_void,
    to: *mut c_void,
    length: c_int,
) {
    let length = usize::try_from(length).unwrap_or(0);
    // SAFETY: the plugin keeps to the interface. The buffers may overlap.
    let (debuggee, bytes) = unsafe {
        ptr::copy(from.cast::<u8>(), to.cast(), length);
        (
            debuggee(process),
            slice::from_raw_parts_mut(to.cast::<u8>(), length),
        )
    };
    if debuggee.target.data_model().byte_order != DataModel::NATIVE.byte_order {
        bytes.reverse();
    }
}
