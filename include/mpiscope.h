/* mpiscope's extension of mpidbg.h: every kind of handle, in words or as JSON.
 *
 * A process is one that mpidbg_init_per_process has set up. A kind is a name such as "communicator",
 * "comm" or "MPI_Comm". Results are the codes of mpidbg.h.
 *
 * Each function with a `text` sets it to a UTF-8 string from mqs_malloc_fp, for the debugger to free:
 * the answer, or on failure the reason. It is NULL only if that allocation failed, or before
 * mpidbg_init_once. Names from the process have their control characters escaped.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef MPISCOPE_H
#define MPISCOPE_H

#include "mpidbg.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { MPISCOPE_EXTENSION_VERSION = 2 };

/* Formats. */
enum {
    MPISCOPE_LINE, /* one line with no newline, to print in place of a value; a list is as TEXT */
    MPISCOPE_TEXT, /* everything, in whole lines */
    MPISCOPE_JSON
};

int mpiscope_extension_version(void);

/* The name of each kind, counting from 0, and then NULL. */
const char *mpiscope_kind_name(int index);

/* Lets descriptions name callbacks. `name` gives NULL, or a string that lasts until its next call. */
int mpiscope_set_function_namer(mqs_process *process, const char *(*name)(mqs_process *, mqs_taddr_t));

/* The object behind a C handle. */
int mpiscope_describe(mqs_process *process, const char *kind, mqs_taddr_t handle, int format, char **text);

/* The live objects of one kind, or with NULL of all, and which kinds may have more. */
int mpiscope_list(mqs_process *process, const char *kind, int format, char **text);

/* From a Fortran handle, or the address of a Fortran status, to the C handle. On success the text is empty. */
int mpiscope_f2c(mqs_process *process, const char *kind, mqs_tword_t fortran, mqs_taddr_t *handle, char **text);

/* Whether variables of a type hold a handle or a status. It is named as in debug information:
 * "MPI_Comm", "MPI::Intracomm", or a pointer such as "ompi_communicator_t *". Fortran's names have no
 * case and could be a C program's own, so an mpi_f08 type needs a member too: "mpi_comm%mpi_val", or
 * "mpi_status%mpi_source". */
int mpiscope_knows_type(const char *type_name);

/* The object behind a variable of such a type, given its bytes and its address, or 0 if it has none.
 *
 * With MPISCOPE_LINE the text can be printed whatever the result, for it shows a bad handle's value
 * marked as invalid. Only MPIDBG_ERR_NOT_SUPPORTED asks the debugger to print the value itself. */
int mpiscope_describe_variable(mqs_process *process, const char *type_name, mqs_taddr_t address,
                               const void *bytes, size_t size, int format, char **text);

/* A process's queues, as `mpiscope queues` shows them. */
int mpiscope_list_queues(mqs_process *process, char **text);

#ifdef __cplusplus
}
#endif

#endif
