/* queues PLUGIN RECORDING CYCLES: prints the queues in the words of tests/programs/truth.h, misuses
 * the plugin in every way that it must survive, and then loads, walks and unloads it CYCLES times. */
#include "debugger.h"

_Static_assert(sizeof(mqs_communicator) == 88 && sizeof(mqs_pending_operation) == 416, "the debuggers' sizes");
_Static_assert(sizeof basic_callbacks == 64 && sizeof image_callbacks == 48 && sizeof process_callbacks == 32, "");

static int is_explained(int code) { return code >= mqs_first_user_code && strlen(PLUGIN(mqs_dll_error_string)(code)) > 20; }

static void print_operation(FILE *out, const mqs_pending_operation *op, int queue)
{
    static const char *const statuses[] = {"Pending", "Matched", "Complete"};
    fprintf(out, "%s peer %ld/%ld tag %ld bytes %ld at ", statuses[op->status], op->desired_local_rank,
            op->desired_global_rank, op->tag_wild ? -1 : op->desired_tag, op->desired_length);
    op->system_buffer ? fputs("none", out) : fprintf(out, "%p", (void *)op->buffer);
    if (queue != mqs_pending_sends && op->status == mqs_st_pending) {
        fputs(", actually none", out);
    } else {
        fprintf(out, ", actually peer %ld/%ld tag %ld bytes %ld", op->actual_local_rank, op->actual_global_rank,
                op->actual_tag, op->actual_length);
    }
    CHECK(op->extra_text[4][0] == 0);
    for (int line = 0; op->extra_text[line][0]; line++) fprintf(out, " | %s", op->extra_text[line]);
    fputc('\n', out);
}

static void print_communicator(FILE *out)
{
    static const char *const queues[] = {"sends", "receives", "unexpected"};
    mqs_communicator comm;
    mqs_pending_operation op;
    CHECK(PLUGIN(mqs_get_communicator)(&process, &comm) == mqs_ok);
    int *ranks = malloc(comm.size * sizeof *ranks), code;
    CHECK(PLUGIN(mqs_get_comm_group)(&process, ranks) == mqs_ok);
    fprintf(out, "%s: rank %ld of [", comm.name, comm.local_rank);
    for (int i = 0; i < comm.size; i++) fprintf(out, i ? ", %d" : "%d", ranks[i]);
    fputs("]\n", out), free(ranks);
    for (int queue = mqs_pending_sends; queue <= mqs_unexpected_messages; queue++) {
        CHECK(PLUGIN(mqs_setup_operation_iterator)(&process, queue) == mqs_ok);
        while ((code = PLUGIN(mqs_next_operation)(&process, &op)) == mqs_ok) {
            fprintf(out, "%s %s: ", comm.name, queues[queue]), print_operation(out, &op, queue);
        }
        CHECK(code == mqs_end_of_list && PLUGIN(mqs_next_operation)(&process, &op) == mqs_end_of_list);
    }
}

static void walk(FILE *out)
{
    CHECK(PLUGIN(mqs_update_communicator_list)(&process) == mqs_ok);
    int code = PLUGIN(mqs_setup_communicator_iterator)(&process);
    for (; code == mqs_ok; code = PLUGIN(mqs_next_communicator)(&process)) print_communicator(out);
    CHECK(code == mqs_end_of_list || is_explained(code));
}

static void load(const char *path)
{
    char *message;
    CHECK((plugin = dlopen(path, RTLD_NOW)));
    PLUGIN(mqs_setup_basic_callbacks)(&basic_callbacks);
    CHECK(PLUGIN(mqs_version_compatibility)() == MQS_INTERFACE_COMPATIBILITY);
    CHECK(PLUGIN(mqs_dll_taddr_width)() == sizeof(mqs_taddr_t) && strstr(PLUGIN(mqs_version_string)(), "mpiscope"));
    CHECK(PLUGIN(mqs_setup_image)(&image, &image_callbacks) == mqs_ok);
    CHECK(PLUGIN(mqs_image_has_queues)(&image, &message) == mqs_ok && !message);
    CHECK(PLUGIN(mqs_setup_process)(&process, &process_callbacks) == mqs_ok);
    int code = PLUGIN(mqs_process_has_queues)(&process, &message);
    CHECK(code == mqs_ok ? !message : is_explained(code) && message);
}

static void unload(void)
{
    PLUGIN(mqs_destroy_process_info)(process.info), PLUGIN(mqs_destroy_image_info)(image.info);
    process.info = NULL, image.info = NULL;
    CHECK(dlclose(plugin) == 0 && live_blocks == 0);
}

#define REFUSED(name, ...) CHECK(is_explained(PLUGIN(name)(__VA_ARGS__)))

static void misuse(void)
{
    mqs_image other_image = {0};
    mqs_process other_process = {0};
    mqs_communicator comm;
    mqs_pending_operation op;
    int ranks[10];
    REFUSED(mqs_setup_image, NULL, &image_callbacks), REFUSED(mqs_setup_image, &other_image, NULL);
    REFUSED(mqs_image_has_queues, NULL, NULL), REFUSED(mqs_image_has_queues, &other_image, NULL);
    REFUSED(mqs_setup_process, NULL, &process_callbacks), REFUSED(mqs_setup_process, &other_process, NULL);
    REFUSED(mqs_setup_process, &other_process, &(mqs_process_callbacks){0});
    mqs_process *const unknown[] = {NULL, &other_process};
    for (int i = 0; i < 2; i++) {
        REFUSED(mqs_process_has_queues, unknown[i], NULL), REFUSED(mqs_update_communicator_list, unknown[i]);
        REFUSED(mqs_setup_communicator_iterator, unknown[i]), REFUSED(mqs_next_communicator, unknown[i]);
        REFUSED(mqs_get_communicator, unknown[i], &comm), REFUSED(mqs_get_comm_group, unknown[i], ranks);
        REFUSED(mqs_setup_operation_iterator, unknown[i], 0), REFUSED(mqs_next_operation, unknown[i], &op);
    }
    CHECK(PLUGIN(mqs_update_communicator_list)(&process) == mqs_ok);
    REFUSED(mqs_get_communicator, &process, &comm), REFUSED(mqs_setup_operation_iterator, &process, 0);
    CHECK(PLUGIN(mqs_setup_communicator_iterator)(&process) == mqs_ok);
    REFUSED(mqs_next_operation, &process, &op);
    REFUSED(mqs_setup_operation_iterator, &process, 3), REFUSED(mqs_setup_operation_iterator, &process, -1);
    REFUSED(mqs_get_communicator, &process, NULL), REFUSED(mqs_get_comm_group, &process, NULL);
    REFUSED(mqs_next_operation, &process, NULL);
    PLUGIN(mqs_destroy_process_info)(NULL), PLUGIN(mqs_destroy_image_info)(NULL);
    CHECK(PLUGIN(mqs_dll_error_string)(-5) && PLUGIN(mqs_dll_error_string)(1 << 30));
    /* The callbacks that it has must stay, for they free what it holds. */
    PLUGIN(mqs_setup_basic_callbacks)(NULL);
    CHECK(PLUGIN(mqs_update_communicator_list)(&process) == mqs_ok);
}

int main(int argc, char **argv)
{
    CHECK(argc == 4);
    load_process(argv[2]);
    load(argv[1]), walk(stdout), misuse(), unload();
    FILE *nowhere = fopen("/dev/null", "w");
    for (int cycle = 0; cycle < atoi(argv[3]); cycle++) {
        fetches_until_failure = cycle % 10 ? 3 * cycle : -1;
        load(argv[1]), walk(nowhere), unload();
    }
    return fclose(nowhere);
}
