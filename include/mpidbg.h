/* The MPI handles debugging interface, version 1.
 *
 * A plugin tells a debugger what a communicator, error handler, request or status is, given its
 * handle. It reads the process through the callbacks of mqs.h. Names, order and values are fixed by
 * existing debuggers. docs/c-interfaces.md has the calling order and ownership rules.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef MPISCOPE_MPIDBG_H
#define MPISCOPE_MPIDBG_H

#include <stdint.h>

#include "mqs.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { MPIDBG_INTERFACE_VERSION = 1, MPIDBG_MAX_OBJECT_NAME = 64, MPIDBG_MAX_FILENAME = 1024 };

enum {
    MPIDBG_SUCCESS,
    MPIDBG_ERR_NOT_FOUND,     /* the handle is not a live object of that kind */
    MPIDBG_ERR_NOT_SUPPORTED, /* the process has no MPI library that the plugin can read */
    MPIDBG_ERR_OUT_OF_RANGE,  /* an argument is null or meaningless, or a call came too early */
    MPIDBG_ERR_UNAVAILABLE,   /* there is no telling now: MPI is not running, or memory is unreadable */
    MPIDBG_ERR_NO_MEM         /* the debugger's allocator failed */
};

/* The types by which a debugger knows a handle when it meets one. Each is NULL if it was not found. */
struct mpidbg_handle_info_t {
    mqs_type *hi_c_aint, *hi_c_comm, *hi_c_datatype, *hi_c_errhandler, *hi_c_file, *hi_c_group;
    mqs_type *hi_c_info, *hi_c_offset, *hi_c_op, *hi_c_request, *hi_c_status, *hi_c_win;
    mqs_type *hi_cxx_aint, *hi_cxx_comm, *hi_cxx_intracomm, *hi_cxx_intercomm, *hi_cxx_graphcomm;
    mqs_type *hi_cxx_cartcomm, *hi_cxx_datatype, *hi_cxx_errhandler, *hi_cxx_file, *hi_cxx_group;
    mqs_type *hi_cxx_info, *hi_cxx_offset, *hi_cxx_op, *hi_cxx_request, *hi_cxx_prequest;
    mqs_type *hi_cxx_grequest, *hi_cxx_status, *hi_cxx_win;
};

/* One predefined handle. An entry with a null name ends each map. */
struct mpidbg_name_map_t {
    char *map_name;
    mqs_taddr_t map_handle;
};

/* In the results below:
 * - an empty list has the count 0 and a null array;
 * - a list that cannot be known has the count MPIDBG_ERR_NOT_SUPPORTED and a null array;
 * - a Fortran handle that has not been assigned yet is MPIDBG_ERR_UNAVAILABLE. */

/* ---- Communicators ---- */

enum mpidbg_comm_capabilities_t {
    MPIDBG_COMM_CAP_BASIC = 0x01,
    MPIDBG_COMM_CAP_STRING_NAMES = 0x02,
    MPIDBG_COMM_CAP_FREED_HANDLE = 0x04,
    MPIDBG_COMM_CAP_FREED_OBJECT = 0x08,
    MPIDBG_COMM_CAP_REQUEST_LIST = 0x10,
    MPIDBG_COMM_CAP_WINDOW_LIST = 0x20,
    MPIDBG_COMM_CAP_FILE_LIST = 0x40
};

enum mpidbg_comm_info_bitmap_t {
    MPIDBG_COMM_INFO_PREDEFINED = 0x001,
    MPIDBG_COMM_INFO_CARTESIAN = 0x002,
    MPIDBG_COMM_INFO_GRAPH = 0x004,
    MPIDBG_COMM_INFO_TOPO_REORDERED = 0x008, /* the program allowed reordering */
    MPIDBG_COMM_INFO_INTERCOMM = 0x010,
    MPIDBG_COMM_INFO_FREED_HANDLE = 0x020,
    MPIDBG_COMM_INFO_FREED_OBJECT = 0x040,
    MPIDBG_COMM_INFO_COMM_NULL = 0x080,
    MPIDBG_COMM_INFO_DIST_GRAPH = 0x400
};

struct mpidbg_process_t {
    int mpi_comm_world_rank; /* MQS_INVALID_PROCESS for a process of another job */
};

struct mpidbg_attribute_pair_t {
    int keyval;
    char *keyval_name; /* NULL unless the key is predefined */
    char *value;       /* an integer in decimal, or a pointer as 0x... */
};

struct mpidbg_comm_info_t {
    char comm_name[MPIDBG_MAX_OBJECT_NAME];
    enum mpidbg_comm_info_bitmap_t comm_bitflags;
    int comm_rank;
    int comm_size; /* of the remote group, for an intercommunicator */

    int comm_num_local_procs;
    struct mpidbg_process_t *comm_local_procs;
    int comm_num_remote_procs;
    struct mpidbg_process_t *comm_remote_procs;

    int comm_cart_num_dims;
    int *comm_cart_dims;
    int8_t *comm_cart_periods;

    int comm_graph_num_nodes;
    int *comm_graph_index;
    int *comm_graph_edges; /* as many as the last index says */

    mqs_taddr_t comm_c_handle;
    int comm_fortran_handle;

    int comm_num_attrs;
    struct mpidbg_attribute_pair_t *comm_attrs;

    int comm_num_pending_requests;
    mqs_taddr_t *comm_pending_requests;
    int comm_num_derived_windows;
    mqs_taddr_t *comm_derived_windows;
    int comm_num_derived_files;
    mqs_taddr_t *comm_derived_files;
};

/* ---- Error handlers ---- */

enum mpidbg_errhandler_capabilities_t {
    MPIDBG_ERRH_CAP_BASIC = 0x01,
    MPIDBG_ERRH_CAP_STRING_NAMES = 0x02,
    MPIDBG_ERRH_CAP_FREED_HANDLE = 0x04,
    MPIDBG_ERRH_CAP_FREED_OBJECT = 0x08,
    MPIDBG_ERRH_CAP_HANDLE_LIST = 0x10
};

enum mpidbg_errhandler_info_bitmap_t {
    MPIDBG_ERRH_INFO_PREDEFINED = 0x01,
    MPIDBG_ERRH_INFO_COMMUNICATOR = 0x02,
    MPIDBG_ERRH_INFO_FILE = 0x04,
    MPIDBG_ERRH_INFO_WINDOW = 0x08,
    MPIDBG_ERRH_INFO_C_CALLBACK = 0x10,
    MPIDBG_ERRH_INFO_FREED_HANDLE = 0x20,
    MPIDBG_ERRH_INFO_FREED_OBJECT = 0x40
};

struct mpidbg_errhandler_info_t {
    char eh_name[MPIDBG_MAX_OBJECT_NAME]; /* empty unless it is predefined */
    enum mpidbg_errhandler_info_bitmap_t eh_bitflags;
    mqs_taddr_t eh_c_handle;
    int eh_fortran_handle;
    int16_t eh_refcount;          /* the length of eh_handles */
    mqs_taddr_t *eh_handles;      /* the objects that have it */
    mqs_taddr_t eh_callback_func; /* 0 if it is predefined */
};

/* ---- Requests and statuses ---- */

enum mpidbg_request_capabilities_t { MPIDBG_REQUEST_CAP_BASIC = 0x01 };
enum mpidbg_request_info_bitmap_t { MPIDBG_REQUEST_INFO_PREDEFINED = 0x01 };

struct mpidbg_request_info_t {
    enum mpidbg_request_info_bitmap_t req_bitflags;
    mqs_taddr_t req_c_handle;
    int req_fortran_handle;
};

enum mpidbg_status_capabilities_t { MPIDBG_STATUS_CAP_BASIC = 0x01 };
enum mpidbg_status_info_bitmap_t { MPIDBG_STATUS_INFO_PREDEFINED = 0x01 };

struct mpidbg_status_info_t {
    enum mpidbg_status_info_bitmap_t status_bitflags;
};

/* ---- Data ---- */

/* Valid on loading. */
extern char mpidbg_dll_is_big_endian;
extern char mpidbg_dll_bitness;

/* These describe the process of the latest mpidbg_init_per_process that succeeded. */
extern enum mpidbg_comm_capabilities_t mpidbg_comm_capabilities;
extern enum mpidbg_errhandler_capabilities_t mpidbg_errhandler_capabilities;
extern enum mpidbg_request_capabilities_t mpidbg_request_capabilities;
extern enum mpidbg_status_capabilities_t mpidbg_status_capabilities;
extern struct mpidbg_name_map_t *mpidbg_comm_name_map;
extern struct mpidbg_name_map_t *mpidbg_errhandler_name_map;
extern struct mpidbg_name_map_t *mpidbg_request_name_map;
extern struct mpidbg_name_map_t *mpidbg_status_name_map;

/* ---- Functions ---- */

/* Once, after loading. */
int mpidbg_init_once(const mqs_basic_callbacks *callbacks);
int mpidbg_interface_version_compatibility(void);
char *mpidbg_version_string(void);
int mpidbg_dll_taddr_width(void);

/* For each executable, and then each process. `types` may be NULL. */
int mpidbg_init_per_image(mqs_image *image, const mqs_image_callbacks *callbacks, struct mpidbg_handle_info_t *types);
int mpidbg_init_per_process(mqs_process *process, const mqs_process_callbacks *callbacks,
                            struct mpidbg_handle_info_t *types);
void mpidbg_finalize_per_image(mqs_image *image, mqs_image_info *info);
void mpidbg_finalize_per_process(mqs_process *process, mqs_process_info *info);

#define MPIDBG_STOPPED_PROCESS \
    mqs_image *image, mqs_image_info *image_info, mqs_process *process, mqs_process_info *process_info

/* A result, and each array and string in it, is a block from mqs_malloc_fp for the debugger to free.
 * A status's handle is its address. */
int mpidbg_comm_query(MPIDBG_STOPPED_PROCESS, mqs_taddr_t handle, struct mpidbg_comm_info_t **info);
int mpidbg_errhandler_query(MPIDBG_STOPPED_PROCESS, mqs_taddr_t handle, struct mpidbg_errhandler_info_t **info);
int mpidbg_request_query(MPIDBG_STOPPED_PROCESS, mqs_taddr_t handle, struct mpidbg_request_info_t **info);
int mpidbg_status_query(MPIDBG_STOPPED_PROCESS, mqs_taddr_t handle, struct mpidbg_status_info_t **info);

/* From a Fortran handle, or the address of a Fortran status, to the C handle. */
int mpidbg_comm_f2c(MPIDBG_STOPPED_PROCESS, mqs_taddr_t fortran, mqs_taddr_t *handle);
int mpidbg_errhandler_f2c(MPIDBG_STOPPED_PROCESS, mqs_taddr_t fortran, mqs_taddr_t *handle);
int mpidbg_request_f2c(MPIDBG_STOPPED_PROCESS, mqs_taddr_t fortran, mqs_taddr_t *handle);
int mpidbg_status_f2c(MPIDBG_STOPPED_PROCESS, mqs_taddr_t fortran, mqs_taddr_t *handle);

/* From the address of a C++ MPI:: object to the C handle. `flags` tells its class, and is not needed. */
int mpidbg_comm_cxx2c(MPIDBG_STOPPED_PROCESS, mqs_taddr_t object, enum mpidbg_comm_info_bitmap_t flags,
                      mqs_taddr_t *handle);
int mpidbg_errhandler_cxx2c(MPIDBG_STOPPED_PROCESS, mqs_taddr_t object, mqs_taddr_t *handle);
int mpidbg_request_cxx2c(MPIDBG_STOPPED_PROCESS, mqs_taddr_t object, enum mpidbg_request_info_bitmap_t flags,
                         mqs_taddr_t *handle);
int mpidbg_status_cxx2c(MPIDBG_STOPPED_PROCESS, mqs_taddr_t object, mqs_taddr_t *handle);

#undef MPIDBG_STOPPED_PROCESS

#ifdef __cplusplus
}
#endif

#endif
