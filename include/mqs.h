/* The MPI message-queue dumping interface, at compatibility level 2.
 *
 * A debugger loads a plugin and gives it three tables of callbacks. Through them alone, the plugin
 * reads a stopped MPI process and lists its communicators and their queues. Names, order and values
 * are fixed by existing debuggers. docs/c-interfaces.md has the calling order and ownership rules.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef MPISCOPE_MQS_H
#define MPISCOPE_MQS_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { MQS_INTERFACE_COMPATIBILITY = 2 };

/* Stands for a process that has no rank in MPI_COMM_WORLD, and for MPI_ANY_SOURCE. */
enum { MQS_INVALID_PROCESS = -1 };

/* Results. Each side has its own errors from mqs_first_user_code up, and a function to name them. */
enum { mqs_ok = 0, mqs_no_information = 1, mqs_end_of_list = 2, mqs_first_user_code = 100 };

typedef unsigned long mqs_taddr_t; /* an address in the target */
typedef long mqs_tword_t;          /* an integer from the target */

/* The debugger defines these. */
typedef struct mqs_image_ mqs_image;
typedef struct mqs_process_ mqs_process;
typedef struct mqs_type_ mqs_type;

/* The plugin defines these. */
typedef struct _mqs_image_info mqs_image_info;
typedef struct _mqs_process_info mqs_process_info;

typedef enum { mqs_lang_c = 'c', mqs_lang_cplus = 'C', mqs_lang_f77 = 'f', mqs_lang_f90 = 'F' } mqs_lang_code;
typedef enum { mqs_pending_sends, mqs_pending_receives, mqs_unexpected_messages } mqs_op_class;
enum mqs_status { mqs_st_pending, mqs_st_matched, mqs_st_complete };

/* Only Open MPI's version of this struct has the last two members. A plugin must leave room for
 * them and not trust them; a debugger must not write them. */
typedef struct {
    int short_size, int_size, long_size, long_long_size, pointer_size;
    int bool_size, size_t_size;
} mqs_target_type_sizes;

typedef struct {
    mqs_taddr_t unique_id;
    mqs_tword_t local_rank;
    mqs_tword_t size; /* of the local group */
    char name[64];
} mqs_communicator;

typedef struct {
    int status; /* an enum mqs_status */

    /* What the program asked for. */
    mqs_tword_t desired_local_rank;
    mqs_tword_t desired_global_rank;
    int tag_wild;
    mqs_tword_t desired_tag;    /* unless tag_wild */
    mqs_tword_t desired_length; /* in bytes */
    int system_buffer;          /* the data is in the library's memory, not the program's */
    mqs_taddr_t buffer;

    /* The message itself: valid for a send, and once a receive has matched. */
    mqs_tword_t actual_local_rank;
    mqs_tword_t actual_global_rank;
    mqs_tword_t actual_tag;
    mqs_tword_t actual_length;

    char extra_text[5][64]; /* lines for the user, up to the first empty one */
} mqs_pending_operation;

/* The debugger keeps each table valid for as long as the plugin may use it. */

typedef struct mqs_basic_callbacks {
    void *(*mqs_malloc_fp)(size_t size);
    void (*mqs_free_fp)(void *block);
    void (*mqs_dprints_fp)(const char *text);
    char *(*mqs_errorstring_fp)(int code);
    void (*mqs_put_image_info_fp)(mqs_image *image, mqs_image_info *info);
    mqs_image_info *(*mqs_get_image_info_fp)(mqs_image *image);
    void (*mqs_put_process_info_fp)(mqs_process *process, mqs_process_info *info);
    mqs_process_info *(*mqs_get_process_info_fp)(mqs_process *process);
} mqs_basic_callbacks;

typedef struct mqs_image_callbacks {
    void (*mqs_get_type_sizes_fp)(mqs_process *process, mqs_target_type_sizes *sizes);
    int (*mqs_find_function_fp)(mqs_image *image, char *name, mqs_lang_code language, mqs_taddr_t *address);
    int (*mqs_find_symbol_fp)(mqs_image *image, char *name, mqs_taddr_t *address);
    mqs_type *(*mqs_find_type_fp)(mqs_image *image, char *name, mqs_lang_code language); /* or NULL */
    int (*mqs_field_offset_fp)(mqs_type *type, char *member);                            /* or -1 */
    int (*mqs_sizeof_fp)(mqs_type *type);
} mqs_image_callbacks;

typedef struct mqs_process_callbacks {
    int (*mqs_get_global_rank_fp)(mqs_process *process);
    mqs_image *(*mqs_get_image_fp)(mqs_process *process);
    int (*mqs_fetch_data_fp)(mqs_process *process, mqs_taddr_t address, int length, void *bytes);
    void (*mqs_target_to_host_fp)(mqs_process *process, const void *from, void *to, int length);
} mqs_process_callbacks;

/* Once, after loading. */
void mqs_setup_basic_callbacks(const mqs_basic_callbacks *callbacks);
char *mqs_version_string(void);
int mqs_version_compatibility(void);
int mqs_dll_taddr_width(void);
char *mqs_dll_error_string(int code);

/* For each executable. A message is a printf format, to be given the executable's name. */
int mqs_setup_image(mqs_image *image, const mqs_image_callbacks *callbacks);
int mqs_image_has_queues(mqs_image *image, char **message);
void mqs_destroy_image_info(mqs_image_info *info);

/* For each process. */
int mqs_setup_process(mqs_process *process, const mqs_process_callbacks *callbacks);
int mqs_process_has_queues(mqs_process *process, char **message);
void mqs_destroy_process_info(mqs_process_info *info);

/* Each time that the process has stopped. */
int mqs_update_communicator_list(mqs_process *process);
int mqs_setup_communicator_iterator(mqs_process *process);
int mqs_next_communicator(mqs_process *process);

/* For the current communicator. */
int mqs_get_communicator(mqs_process *process, mqs_communicator *communicator);
int mqs_get_comm_group(mqs_process *process, int *world_ranks);
int mqs_setup_operation_iterator(mqs_process *process, int op_class);
int mqs_next_operation(mqs_process *process, mqs_pending_operation *operation);

/* Two additions that padb looks for. */

/* The rank in MPI_COMM_WORLD, or MQS_INVALID_PROCESS. */
int mqs_get_global_rank(mqs_process *process);

/* Whether the current communicator is in a collective, numbered from 0: Barrier, Bcast, Allgather,
 * Allgatherv, Allreduce, Alltoall, Alltoallv, Reduce_scatter, Reduce, Gather, Gatherv, Scan, Scatter,
 * Scatterv. The count of calls is -1 where it is not known. */
int mqs_get_comm_coll_state(mqs_process *process, int collective, int *call_count, int *active);

#ifdef __cplusplus
}
#endif

#endif
