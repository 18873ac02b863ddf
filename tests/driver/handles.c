/* handles PLUGIN RECORDING CYCLES FETCHES COMM: prints what the plugin says of a communicator, in at
 * most FETCHES reads. Then it loads, asks and unloads CYCLES times, with an allocation or read failing. */
#include "debugger.h"
#include "mpiscope.h"

#define STOPPED &image, image.info, &process, process.info

static void release(void *block) { basic_callbacks.mqs_free_fp(block); }

static void load(const char *path)
{
    struct mpidbg_handle_info_t types;
    CHECK(plugin = dlopen(path, RTLD_NOW));
    CHECK(PLUGIN(mpidbg_init_once)(&basic_callbacks) == MPIDBG_SUCCESS);
    CHECK(PLUGIN(mpidbg_init_per_image)(&image, &image_callbacks, &types) == MPIDBG_SUCCESS);
    CHECK(PLUGIN(mpidbg_init_per_process)(&process, &process_callbacks, &types) == MPIDBG_SUCCESS);
}

static void unload(void)
{
    PLUGIN(mpidbg_finalize_per_process)(&process, process.info), process.info = NULL;
    PLUGIN(mpidbg_finalize_per_image)(&image, image.info), image.info = NULL;
    CHECK(dlclose(plugin) == 0 && live_blocks == 0);
}

static void free_comm(struct mpidbg_comm_info_t *comm)
{
    for (int i = 0; i < comm->comm_num_attrs; i++) release(comm->comm_attrs[i].keyval_name), release(comm->comm_attrs[i].value);
    release(comm->comm_local_procs), release(comm->comm_remote_procs), release(comm->comm_attrs);
    release(comm->comm_cart_dims), release(comm->comm_cart_periods), release(comm->comm_graph_index), release(comm->comm_graph_edges);
    release(comm->comm_pending_requests), release(comm->comm_derived_windows), release(comm->comm_derived_files), release(comm);
}

static void print_comm(const struct mpidbg_comm_info_t *comm)
{
    printf("%s: rank %d of %d, last member %d, flags %#x", comm->comm_name, comm->comm_rank, comm->comm_size,
           comm->comm_local_procs[comm->comm_num_local_procs - 1].mpi_comm_world_rank, comm->comm_bitflags);
    for (int i = 0; i < comm->comm_cart_num_dims; i++) printf(", dim %d/%d", comm->comm_cart_dims[i], comm->comm_cart_periods[i]);
    printf(", %d attributes, %d requests\n", comm->comm_num_attrs, comm->comm_num_pending_requests);
}

static void expect_text(int code, int expected, char **text, const char *part)
{
    CHECK(code == expected && strstr(*text, part));
    release(*text);
}

static void try_conversions_and_misuse(const struct mpidbg_comm_info_t *comm)
{
    mqs_taddr_t handle = comm->comm_c_handle, converted, wild = 16;
    struct mpidbg_request_info_t *request;
    char *text;
    CHECK(PLUGIN(mpidbg_comm_f2c)(STOPPED, comm->comm_fortran_handle, &converted) == MPIDBG_SUCCESS && converted == handle);
    CHECK(PLUGIN(mpidbg_comm_f2c)(STOPPED, -1, &converted) == MPIDBG_ERR_NOT_FOUND);
    CHECK(PLUGIN(mpidbg_request_query)(STOPPED, handle, &request) == MPIDBG_ERR_NOT_FOUND && !request);
    CHECK(PLUGIN(mpidbg_comm_query)(STOPPED, handle, NULL) == MPIDBG_ERR_OUT_OF_RANGE);
    CHECK(PLUGIN(mpidbg_comm_f2c)(NULL, NULL, NULL, NULL, 0, &converted) == MPIDBG_ERR_OUT_OF_RANGE);
    expect_text(PLUGIN(mpiscope_describe)(&process, "comm", handle, MPISCOPE_JSON, &text), MPIDBG_SUCCESS, &text, "{\"kind\":\"communicator\"");
    expect_text(PLUGIN(mpiscope_describe)(&process, "comm", handle, 9, &text), MPIDBG_ERR_OUT_OF_RANGE, &text, "no format");
    expect_text(PLUGIN(mpiscope_list)(&process, "status", MPISCOPE_TEXT, &text), MPIDBG_ERR_OUT_OF_RANGE, &text, "no list");
    expect_text(PLUGIN(mpiscope_describe_variable)(&process, "MPI_Comm", 0, &wild, sizeof wild, MPISCOPE_LINE, &text),
                MPIDBG_ERR_NOT_FOUND, &text, "0x10 <invalid MPI_Comm>");
}

static void try_text_without_memory(mqs_taddr_t handle)
{
    char *text;
    mallocs_until_failure = 0;
    CHECK(PLUGIN(mpiscope_describe)(&process, "comm", handle, MPISCOPE_TEXT, &text) == MPIDBG_ERR_NO_MEM && !text);
    mallocs_until_failure = 0;
    CHECK(PLUGIN(mpiscope_list)(&process, NULL, MPISCOPE_JSON, &text) == MPIDBG_ERR_NO_MEM && !text);
    mallocs_until_failure = 0;
    CHECK(PLUGIN(mpiscope_list_queues)(&process, &text) == MPIDBG_ERR_NO_MEM && !text);
}

int main(int argc, char **argv)
{
    struct mpidbg_comm_info_t *comm;
    CHECK(argc == 6);
    mqs_taddr_t handle = strtoul(argv[5], NULL, 0);
    load_process(argv[2]), load(argv[1]);
    fetches_until_failure = atol(argv[4]);
    CHECK(PLUGIN(mpidbg_comm_query)(STOPPED, handle, &comm) == MPIDBG_SUCCESS && fetches_until_failure >= 0);
    long blocks = live_blocks;
    fetches_until_failure = -1;
    print_comm(comm), try_conversions_and_misuse(comm), try_text_without_memory(handle), free_comm(comm), unload();

    for (long cycle = 0; cycle < atol(argv[3]); cycle++) {
        load(argv[1]);
        if (cycle < blocks) mallocs_until_failure = cycle;
        else fetches_until_failure = cycle - blocks;
        int code = PLUGIN(mpidbg_comm_query)(STOPPED, handle, &comm);
        CHECK((code == MPIDBG_ERR_NO_MEM) == (cycle < blocks) && (code == MPIDBG_SUCCESS) == (comm != NULL));
        if (comm) free_comm(comm);
        mallocs_until_failure = fetches_until_failure = -1;
        unload();
    }
    return 0;
}
