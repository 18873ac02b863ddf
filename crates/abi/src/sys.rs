//! Generated from `include/` by `UPDATE=1 tests/run bindings`. Do not edit.
pub const MQS_INTERFACE_COMPATIBILITY: _bindgen_ty_1 = 2;
pub type _bindgen_ty_1 = ::std::os::raw::c_int;
pub const MQS_INVALID_PROCESS: _bindgen_ty_2 = -1;
pub type _bindgen_ty_2 = ::std::os::raw::c_int;
pub const mqs_ok: _bindgen_ty_3 = 0;
pub const mqs_no_information: _bindgen_ty_3 = 1;
pub const mqs_end_of_list: _bindgen_ty_3 = 2;
pub const mqs_first_user_code: _bindgen_ty_3 = 100;
pub type _bindgen_ty_3 = ::std::os::raw::c_int;
pub type mqs_taddr_t = ::std::os::raw::c_ulong;
pub type mqs_tword_t = ::std::os::raw::c_long;
#[repr(C)]
#[derive(Debug)]
pub struct mqs_image_ {
    _unused: [u8; 0],
}
pub type mqs_image = mqs_image_;
#[repr(C)]
#[derive(Debug)]
pub struct mqs_process_ {
    _unused: [u8; 0],
}
pub type mqs_process = mqs_process_;
#[repr(C)]
#[derive(Debug)]
pub struct mqs_type_ {
    _unused: [u8; 0],
}
pub type mqs_type = mqs_type_;
#[repr(C)]
#[derive(Debug)]
pub struct _mqs_image_info {
    _unused: [u8; 0],
}
pub type mqs_image_info = _mqs_image_info;
#[repr(C)]
#[derive(Debug)]
pub struct _mqs_process_info {
    _unused: [u8; 0],
}
pub type mqs_process_info = _mqs_process_info;
pub const mqs_lang_c: mqs_lang_code = 99;
pub const mqs_lang_cplus: mqs_lang_code = 67;
pub const mqs_lang_f77: mqs_lang_code = 102;
pub const mqs_lang_f90: mqs_lang_code = 70;
pub type mqs_lang_code = ::std::os::raw::c_uint;
pub const mqs_pending_sends: mqs_op_class = 0;
pub const mqs_pending_receives: mqs_op_class = 1;
pub const mqs_unexpected_messages: mqs_op_class = 2;
pub type mqs_op_class = ::std::os::raw::c_uint;
pub const mqs_st_pending: mqs_status = 0;
pub const mqs_st_matched: mqs_status = 1;
pub const mqs_st_complete: mqs_status = 2;
pub type mqs_status = ::std::os::raw::c_uint;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct mqs_target_type_sizes {
    pub short_size: ::std::os::raw::c_int,
    pub int_size: ::std::os::raw::c_int,
    pub long_size: ::std::os::raw::c_int,
    pub long_long_size: ::std::os::raw::c_int,
    pub pointer_size: ::std::os::raw::c_int,
    pub bool_size: ::std::os::raw::c_int,
    pub size_t_size: ::std::os::raw::c_int,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct mqs_communicator {
    pub unique_id: mqs_taddr_t,
    pub local_rank: mqs_tword_t,
    pub size: mqs_tword_t,
    pub name: [::std::os::raw::c_char; 64usize],
}
impl Default for mqs_communicator {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct mqs_pending_operation {
    pub status: ::std::os::raw::c_int,
    pub desired_local_rank: mqs_tword_t,
    pub desired_global_rank: mqs_tword_t,
    pub tag_wild: ::std::os::raw::c_int,
    pub desired_tag: mqs_tword_t,
    pub desired_length: mqs_tword_t,
    pub system_buffer: ::std::os::raw::c_int,
    pub buffer: mqs_taddr_t,
    pub actual_local_rank: mqs_tword_t,
    pub actual_global_rank: mqs_tword_t,
    pub actual_tag: mqs_tword_t,
    pub actual_length: mqs_tword_t,
    pub extra_text: [[::std::os::raw::c_char; 64usize]; 5usize],
}
impl Default for mqs_pending_operation {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct mqs_basic_callbacks {
    pub mqs_malloc_fp:
        ::std::option::Option<unsafe extern "C" fn(size: usize) -> *mut ::std::os::raw::c_void>,
    pub mqs_free_fp:
        ::std::option::Option<unsafe extern "C" fn(block: *mut ::std::os::raw::c_void)>,
    pub mqs_dprints_fp:
        ::std::option::Option<unsafe extern "C" fn(text: *const ::std::os::raw::c_char)>,
    pub mqs_errorstring_fp: ::std::option::Option<
        unsafe extern "C" fn(code: ::std::os::raw::c_int) -> *mut ::std::os::raw::c_char,
    >,
    pub mqs_put_image_info_fp: ::std::option::Option<
        unsafe extern "C" fn(image: *mut mqs_image, info: *mut mqs_image_info),
    >,
    pub mqs_get_image_info_fp:
        ::std::option::Option<unsafe extern "C" fn(image: *mut mqs_image) -> *mut mqs_image_info>,
    pub mqs_put_process_info_fp: ::std::option::Option<
        unsafe extern "C" fn(process: *mut mqs_process, info: *mut mqs_process_info),
    >,
    pub mqs_get_process_info_fp: ::std::option::Option<
        unsafe extern "C" fn(process: *mut mqs_process) -> *mut mqs_process_info,
    >,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct mqs_image_callbacks {
    pub mqs_get_type_sizes_fp: ::std::option::Option<
        unsafe extern "C" fn(process: *mut mqs_process, sizes: *mut mqs_target_type_sizes),
    >,
    pub mqs_find_function_fp: ::std::option::Option<
        unsafe extern "C" fn(
            image: *mut mqs_image,
            name: *mut ::std::os::raw::c_char,
            language: mqs_lang_code,
            address: *mut mqs_taddr_t,
        ) -> ::std::os::raw::c_int,
    >,
    pub mqs_find_symbol_fp: ::std::option::Option<
        unsafe extern "C" fn(
            image: *mut mqs_image,
            name: *mut ::std::os::raw::c_char,
            address: *mut mqs_taddr_t,
        ) -> ::std::os::raw::c_int,
    >,
    pub mqs_find_type_fp: ::std::option::Option<
        unsafe extern "C" fn(
            image: *mut mqs_image,
            name: *mut ::std::os::raw::c_char,
            language: mqs_lang_code,
        ) -> *mut mqs_type,
    >,
    pub mqs_field_offset_fp: ::std::option::Option<
        unsafe extern "C" fn(
            type_: *mut mqs_type,
            member: *mut ::std::os::raw::c_char,
        ) -> ::std::os::raw::c_int,
    >,
    pub mqs_sizeof_fp:
        ::std::option::Option<unsafe extern "C" fn(type_: *mut mqs_type) -> ::std::os::raw::c_int>,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct mqs_process_callbacks {
    pub mqs_get_global_rank_fp: ::std::option::Option<
        unsafe extern "C" fn(process: *mut mqs_process) -> ::std::os::raw::c_int,
    >,
    pub mqs_get_image_fp:
        ::std::option::Option<unsafe extern "C" fn(process: *mut mqs_process) -> *mut mqs_image>,
    pub mqs_fetch_data_fp: ::std::option::Option<
        unsafe extern "C" fn(
            process: *mut mqs_process,
            address: mqs_taddr_t,
            length: ::std::os::raw::c_int,
            bytes: *mut ::std::os::raw::c_void,
        ) -> ::std::os::raw::c_int,
    >,
    pub mqs_target_to_host_fp: ::std::option::Option<
        unsafe extern "C" fn(
            process: *mut mqs_process,
            from: *const ::std::os::raw::c_void,
            to: *mut ::std::os::raw::c_void,
            length: ::std::os::raw::c_int,
        ),
    >,
}
