/* Writes down what a rank's queues must hold, from the arguments and results of its own MPI calls.
 * tests/src/truth.rs writes a plugin's answer in the same words. */
#include <mpi.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define AWAITED "a thread waits on it"
#define UNAWAITED "no thread waits on it"
#define UNMARKED "a thread may wait on it: see the stack"
#define DETACHED "the program no longer holds its request"

typedef struct {
    MPI_Comm handle;
    char name[MPI_MAX_OBJECT_NAME];
    int next, previous; /* peers, so that traffic goes round a ring */
    int *world_ranks;   /* of the peers */
} Comm;

/* The program sets these before anything else. */
static int me;
static MPI_Group world_group;
static const char *idle = UNMARKED;

/* Each rank has a file, because launchers tear the lines of ranks that print a lot. */
__attribute__((format(printf, 1, 2))) static void truth(const char *format, ...)
{
    static FILE *file;
    char name[32];
    va_list arguments;
    sprintf(name, "truth-%d", me);
    if (!file) file = fopen(name, "w");
    va_start(arguments, format);
    vfprintf(file, format, arguments);
    va_end(arguments);
    fputc('\n', file), fflush(file);
}

static void ready(void)
{
    printf("ready %d %d\n", me, getpid());
    fflush(stdout);
}

static int *in_world(MPI_Group group, int *size)
{
    MPI_Group_size(group, size);
    int *ranks = malloc(*size * sizeof *ranks);
    for (int i = 0; i < *size; i++) {
        MPI_Group_translate_ranks(group, 1, &i, world_group, &ranks[i]);
        if (ranks[i] == MPI_UNDEFINED) ranks[i] = -1;
    }
    return ranks;
}

static Comm track(MPI_Comm handle, const char *name)
{
    Comm comm = {.handle = handle};
    MPI_Group group;
    char members[500] = "";
    int length, rank, size, inter;
    if (name) MPI_Comm_set_name(handle, name);
    MPI_Comm_get_name(handle, comm.name, &length);
    MPI_Comm_rank(handle, &rank);
    MPI_Comm_group(handle, &group);
    comm.world_ranks = in_world(group, &size);
    for (int i = 0; i < size; i++) sprintf(members + strlen(members), i ? ", %d" : "%d", comm.world_ranks[i]);
    truth("%s: rank %d of [%s]", comm.name, rank, members);

    MPI_Comm_test_inter(handle, &inter);
    if (inter) {
        MPI_Comm_remote_group(handle, &group);
        comm.world_ranks = in_world(group, &size);
    }
    comm.next = (rank + 1) % size;
    comm.previous = (rank + size - 1) % size;
    return comm;
}

/* "peer 1/3 tag 7 bytes 40", in a new string. */
static char *envelope(Comm comm, int peer, int tag, int bytes)
{
    char *text = malloc(100);
    int any = peer == MPI_ANY_SOURCE;
    sprintf(text, "peer %d/%d tag %d bytes %d", any ? -1 : peer, any ? -1 : comm.world_ranks[peer],
            tag == MPI_ANY_TAG ? -1 : tag, bytes);
    return text;
}

typedef struct {
    const char *kind, *status, *waiter;
    int peer, tag, count;
    MPI_Datatype type;
    const char *matched; /* an envelope */
} Expected;

/* Announces a send or a receive, and returns a buffer for it. Most members have a default. */
static void *expect(Comm comm, Expected it)
{
    char type_name[MPI_MAX_OBJECT_NAME];
    int length, size;
    if (!it.type) it.type = MPI_INT;
    MPI_Type_get_name(it.type, type_name, &length);
    MPI_Type_size(it.type, &size);
    if (!length) sprintf(type_name, "unnamed %d-byte type", size);
    void *buffer = calloc(2, it.count * size + 1); /* twice over, for strided types */
    const char *desired = envelope(comm, it.peer, it.tag, it.count * size);
    int is_send = strstr(it.kind, "send") != NULL;
    char elements[100] = "";
    if (it.count || !is_send) sprintf(elements, " | %d x %s", it.count, type_name);
    truth("%s %s: %s %s at %p, actually %s | %s%s | %s", comm.name, is_send ? "sends" : "receives",
          it.status ? it.status : "Pending", desired, buffer, is_send ? desired : it.matched ? it.matched : "none",
          it.kind, elements, it.waiter ? it.waiter : idle);
    return buffer;
}

static void expect_message(Comm comm, const char *kind, int source, int tag, int bytes)
{
    truth("%s unexpected: Pending %s at none, actually none | %s", comm.name, envelope(comm, source, tag, bytes), kind);
}

/* Waits until a message is in the unexpected queue, and announces it as MPI describes it. */
static void arrival(Comm comm, int tag)
{
    MPI_Status status;
    int bytes;
    MPI_Probe(comm.previous, tag, comm.handle, &status);
    MPI_Get_count(&status, MPI_BYTE, &bytes);
    expect_message(comm, "unexpected message", status.MPI_SOURCE, status.MPI_TAG, bytes);
}

static MPI_Request irecv(Comm comm, Expected it)
{
    MPI_Request request;
    if (!it.kind) it.kind = "receive";
    MPI_Irecv(expect(comm, it), it.count, it.type ? it.type : MPI_INT, it.peer, it.tag, comm.handle, &request);
    return request;
}

/* One receive and one send that nothing matches, on every rank of a ring. */
static void unmatched_pair(Comm comm)
{
    MPI_Request request;
    irecv(comm, (Expected){.peer = comm.previous, .tag = 11, .count = 10});
    Expected send = {"synchronous send", .peer = comm.next, .tag = 22, .count = 3, .type = MPI_DOUBLE};
    MPI_Issend(expect(comm, send), 3, MPI_DOUBLE, comm.next, 22, comm.handle, &request);
    arrival(comm, 22);
}
