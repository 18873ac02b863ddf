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
pub const MPIDBG_INTERFACE_VERSION: _bindgen_ty_4 = 1;
pub const MPIDBG_MAX_OBJECT_NAME: _bindgen_ty_4 = 64;
pub const MPIDBG_MAX_FILENAME: _bindgen_ty_4 = 1024;
pub type _bindgen_ty_4 = ::std::os::raw::c_int;
pub const MPIDBG_SUCCESS: _bindgen_ty_5 = 0;
pub const MPIDBG_ERR_NOT_FOUND: _bindgen_ty_5 = 1;
pub const MPIDBG_ERR_NOT_SUPPORTED: _bindgen_ty_5 = 2;
pub const MPIDBG_ERR_OUT_OF_RANGE: _bindgen_ty_5 = 3;
pub const MPIDBG_ERR_UNAVAILABLE: _bindgen_ty_5 = 4;
pub const MPIDBG_ERR_NO_MEM: _bindgen_ty_5 = 5;
pub type _bindgen_ty_5 = ::std::os::raw::c_int;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct mpidbg_handle_info_t {
    pub hi_c_aint: *mut mqs_type,
    pub hi_c_comm: *mut mqs_type,
    pub hi_c_datatype: *mut mqs_type,
    pub hi_c_errhandler: *mut mqs_type,
    pub hi_c_file: *mut mqs_type,
    pub hi_c_group: *mut mqs_type,
    pub hi_c_info: *mut mqs_type,
    pub hi_c_offset: *mut mqs_type,
    pub hi_c_op: *mut mqs_type,
    pub hi_c_request: *mut mqs_type,
    pub hi_c_status: *mut mqs_type,
    pub hi_c_win: *mut mqs_type,
    pub hi_cxx_aint: *mut mqs_type,
    pub hi_cxx_comm: *mut mqs_type,
    pub hi_cxx_intracomm: *mut mqs_type,
    pub hi_cxx_intercomm: *mut mqs_type,
    pub hi_cxx_graphcomm: *mut mqs_type,
    pub hi_cxx_cartcomm: *mut mqs_type,
    pub hi_cxx_datatype: *mut mqs_type,
    pub hi_cxx_errhandler: *mut mqs_type,
    pub hi_cxx_file: *mut mqs_type,
    pub hi_cxx_group: *mut mqs_type,
    pub hi_cxx_info: *mut mqs_type,
    pub hi_cxx_offset: *mut mqs_type,
    pub hi_cxx_op: *mut mqs_type,
    pub hi_cxx_request: *mut mqs_type,
    pub hi_cxx_prequest: *mut mqs_type,
    pub hi_cxx_grequest: *mut mqs_type,
    pub hi_cxx_status: *mut mqs_type,
    pub hi_cxx_win: *mut mqs_type,
}
impl Default for mpidbg_handle_info_t {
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
pub struct mpidbg_name_map_t {
    pub map_name: *mut ::std::os::raw::c_char,
    pub map_handle: mqs_taddr_t,
}
impl Default for mpidbg_name_map_t {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub const MPIDBG_COMM_CAP_BASIC: mpidbg_comm_capabilities_t = 1;
pub const MPIDBG_COMM_CAP_STRING_NAMES: mpidbg_comm_capabilities_t = 2;
pub const MPIDBG_COMM_CAP_FREED_HANDLE: mpidbg_comm_capabilities_t = 4;
pub const MPIDBG_COMM_CAP_FREED_OBJECT: mpidbg_comm_capabilities_t = 8;
pub const MPIDBG_COMM_CAP_REQUEST_LIST: mpidbg_comm_capabilities_t = 16;
pub const MPIDBG_COMM_CAP_WINDOW_LIST: mpidbg_comm_capabilities_t = 32;
pub const MPIDBG_COMM_CAP_FILE_LIST: mpidbg_comm_capabilities_t = 64;
pub type mpidbg_comm_capabilities_t = ::std::os::raw::c_uint;
pub const MPIDBG_COMM_INFO_PREDEFINED: mpidbg_comm_info_bitmap_t = 1;
pub const MPIDBG_COMM_INFO_CARTESIAN: mpidbg_comm_info_bitmap_t = 2;
pub const MPIDBG_COMM_INFO_GRAPH: mpidbg_comm_info_bitmap_t = 4;
pub const MPIDBG_COMM_INFO_TOPO_REORDERED: mpidbg_comm_info_bitmap_t = 8;
pub const MPIDBG_COMM_INFO_INTERCOMM: mpidbg_comm_info_bitmap_t = 16;
pub const MPIDBG_COMM_INFO_FREED_HANDLE: mpidbg_comm_info_bitmap_t = 32;
pub const MPIDBG_COMM_INFO_FREED_OBJECT: mpidbg_comm_info_bitmap_t = 64;
pub const MPIDBG_COMM_INFO_COMM_NULL: mpidbg_comm_info_bitmap_t = 128;
pub const MPIDBG_COMM_INFO_DIST_GRAPH: mpidbg_comm_info_bitmap_t = 1024;
pub type mpidbg_comm_info_bitmap_t = ::std::os::raw::c_uint;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct mpidbg_process_t {
    pub mpi_comm_world_rank: ::std::os::raw::c_int,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct mpidbg_attribute_pair_t {
    pub keyval: ::std::os::raw::c_int,
    pub keyval_name: *mut ::std::os::raw::c_char,
    pub value: *mut ::std::os::raw::c_char,
}
impl Default for mpidbg_attribute_pair_t {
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
pub struct mpidbg_comm_info_t {
    pub comm_name: [::std::os::raw::c_char; 64usize],
    pub comm_bitflags: mpidbg_comm_info_bitmap_t,
    pub comm_rank: ::std::os::raw::c_int,
    pub comm_size: ::std::os::raw::c_int,
    pub comm_num_local_procs: ::std::os::raw::c_int,
    pub comm_local_procs: *mut mpidbg_process_t,
    pub comm_num_remote_procs: ::std::os::raw::c_int,
    pub comm_remote_procs: *mut mpidbg_process_t,
    pub comm_cart_num_dims: ::std::os::raw::c_int,
    pub comm_cart_dims: *mut ::std::os::raw::c_int,
    pub comm_cart_periods: *mut i8,
    pub comm_graph_num_nodes: ::std::os::raw::c_int,
    pub comm_graph_index: *mut ::std::os::raw::c_int,
    pub comm_graph_edges: *mut ::std::os::raw::c_int,
    pub comm_c_handle: mqs_taddr_t,
    pub comm_fortran_handle: ::std::os::raw::c_int,
    pub comm_num_attrs: ::std::os::raw::c_int,
    pub comm_attrs: *mut mpidbg_attribute_pair_t,
    pub comm_num_pending_requests: ::std::os::raw::c_int,
    pub comm_pending_requests: *mut mqs_taddr_t,
    pub comm_num_derived_windows: ::std::os::raw::c_int,
    pub comm_derived_windows: *mut mqs_taddr_t,
    pub comm_num_derived_files: ::std::os::raw::c_int,
    pub comm_derived_files: *mut mqs_taddr_t,
}
impl Default for mpidbg_comm_info_t {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub const MPIDBG_ERRH_CAP_BASIC: mpidbg_errhandler_capabilities_t = 1;
pub const MPIDBG_ERRH_CAP_STRING_NAMES: mpidbg_errhandler_capabilities_t = 2;
pub const MPIDBG_ERRH_CAP_FREED_HANDLE: mpidbg_errhandler_capabilities_t = 4;
pub const MPIDBG_ERRH_CAP_FREED_OBJECT: mpidbg_errhandler_capabilities_t = 8;
pub const MPIDBG_ERRH_CAP_HANDLE_LIST: mpidbg_errhandler_capabilities_t = 16;
pub type mpidbg_errhandler_capabilities_t = ::std::os::raw::c_uint;
pub const MPIDBG_ERRH_INFO_PREDEFINED: mpidbg_errhandler_info_bitmap_t = 1;
pub const MPIDBG_ERRH_INFO_COMMUNICATOR: mpidbg_errhandler_info_bitmap_t = 2;
pub const MPIDBG_ERRH_INFO_FILE: mpidbg_errhandler_info_bitmap_t = 4;
pub const MPIDBG_ERRH_INFO_WINDOW: mpidbg_errhandler_info_bitmap_t = 8;
pub const MPIDBG_ERRH_INFO_C_CALLBACK: mpidbg_errhandler_info_bitmap_t = 16;
pub const MPIDBG_ERRH_INFO_FREED_HANDLE: mpidbg_errhandler_info_bitmap_t = 32;
pub const MPIDBG_ERRH_INFO_FREED_OBJECT: mpidbg_errhandler_info_bitmap_t = 64;
pub type mpidbg_errhandler_info_bitmap_t = ::std::os::raw::c_uint;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct mpidbg_errhandler_info_t {
    pub eh_name: [::std::os::raw::c_char; 64usize],
    pub eh_bitflags: mpidbg_errhandler_info_bitmap_t,
    pub eh_c_handle: mqs_taddr_t,
    pub eh_fortran_handle: ::std::os::raw::c_int,
    pub eh_refcount: i16,
    pub eh_handles: *mut mqs_taddr_t,
    pub eh_callback_func: mqs_taddr_t,
}
impl Default for mpidbg_errhandler_info_t {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub const MPIDBG_REQUEST_CAP_BASIC: mpidbg_request_capabilities_t = 1;
pub type mpidbg_request_capabilities_t = ::std::os::raw::c_uint;
pub const MPIDBG_REQUEST_INFO_PREDEFINED: mpidbg_request_info_bitmap_t = 1;
pub type mpidbg_request_info_bitmap_t = ::std::os::raw::c_uint;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct mpidbg_request_info_t {
    pub req_bitflags: mpidbg_request_info_bitmap_t,
    pub req_c_handle: mqs_taddr_t,
    pub req_fortran_handle: ::std::os::raw::c_int,
}
impl Default for mpidbg_request_info_t {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub const MPIDBG_STATUS_CAP_BASIC: mpidbg_status_capabilities_t = 1;
pub type mpidbg_status_capabilities_t = ::std::os::raw::c_uint;
pub const MPIDBG_STATUS_INFO_PREDEFINED: mpidbg_status_info_bitmap_t = 1;
pub type mpidbg_status_info_bitmap_t = ::std::os::raw::c_uint;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct mpidbg_status_info_t {
    pub status_bitflags: mpidbg_status_info_bitmap_t,
}
impl Default for mpidbg_status_info_t {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub const MPISCOPE_EXTENSION_VERSION: _bindgen_ty_6 = 2;
pub type _bindgen_ty_6 = ::std::os::raw::c_int;
pub const MPISCOPE_LINE: _bindgen_ty_7 = 0;
pub const MPISCOPE_TEXT: _bindgen_ty_7 = 1;
pub const MPISCOPE_JSON: _bindgen_ty_7 = 2;
pub type _bindgen_ty_7 = ::std::os::raw::c_int;
