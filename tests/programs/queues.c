/* queues SCENE [ARGUMENT...]: puts every rank's queues into a known state, and holds it there. */
#include "truth.h"

enum { LARGE = 1 << 18 }; /* ints: too many to be sent before a receive is posted */

static Comm world;

static Comm duplicate(const char *name)
{
    MPI_Comm handle;
    MPI_Comm_dup(MPI_COMM_WORLD, &handle);
    return track(handle, name);
}

static void finish(MPI_Request request)
{
    for (int done = 0; !done;) MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
}

static void await_file(const char *name)
{
    while (access(name, F_OK)) usleep(5000);
}

/* ---- Cases, each on a communicator of its own ---- */

static void wildcards(Comm c)
{
    irecv(c, (Expected){.peer = c.previous, .tag = 1, .count = 1});
    irecv(c, (Expected){.peer = MPI_ANY_SOURCE, .tag = 2, .count = 2});
    irecv(c, (Expected){.peer = c.next, .tag = MPI_ANY_TAG, .count = 3});
    irecv(c, (Expected){.peer = MPI_ANY_SOURCE, .tag = MPI_ANY_TAG, .count = 0});
    irecv(c, (Expected){.peer = c.previous, .tag = 5, .count = 5});
}

static void send_modes(Comm c)
{
    MPI_Request request;
    int small[4] = {0}, room = LARGE * sizeof(int) + MPI_BSEND_OVERHEAD;
    MPI_Buffer_attach(malloc(room), room);
    MPI_Send(small, 4, MPI_INT, c.next, 1, c.handle);
    Expected it = {"send", .peer = c.next, .tag = 2, .count = LARGE};
    MPI_Isend(expect(c, it), LARGE, MPI_INT, c.next, 2, c.handle, &request);
    it = (Expected){"buffered send", .waiter = DETACHED, .peer = c.next, .tag = 3, .count = LARGE};
    MPI_Bsend(expect(c, it), LARGE, MPI_INT, c.next, 3, c.handle);
    it = (Expected){"synchronous send", .waiter = DETACHED, .peer = c.next, .tag = 4, .count = 0};
    MPI_Issend(expect(c, it), 0, MPI_INT, c.next, 4, c.handle, &request);
    MPI_Request_free(&request);
    for (int tag = 1; tag <= 4; tag++) arrival(c, tag);
}

/* ob1 numbers sends in 16 bits, so cross the point where they start again. */
static void wrapped_numbers(Comm c)
{
    MPI_Request request;
    for (int i = 0; i < 65534; i++) MPI_Sendrecv(NULL, 0, MPI_INT, 0, 0, NULL, 0, MPI_INT, 0, 0, c.handle, MPI_STATUS_IGNORE);
    for (int tag = 1; tag <= 4; tag++) {
        MPI_Issend(expect(c, (Expected){"synchronous send", .tag = tag, .count = 1}), 1, MPI_INT, 0, tag, c.handle, &request);
        arrival(c, tag);
    }
}

static void persistent(Comm c)
{
    static int unused[2];
    MPI_Request requests[4];
    Expected in = {"persistent receive", .peer = c.previous, .tag = 1, .count = 5};
    Expected out = {"persistent synchronous send", .peer = c.next, .tag = 2, .count = 6};
    MPI_Recv_init(expect(c, in), 5, MPI_INT, c.previous, 1, c.handle, &requests[0]);
    void *buffer = expect(c, out);
    MPI_Ssend_init(buffer, 6, MPI_INT, c.next, 2, c.handle, &requests[1]);
    MPI_Recv_init(unused, 1, MPI_INT, c.previous, 3, c.handle, &requests[2]);
    MPI_Send_init(unused, 1, MPI_INT, c.next, 4, c.handle, &requests[3]);
    /* A first round, whose traces must not make the second look matched. */
    int received[6];
    MPI_Start(&requests[1]);
    MPI_Recv(received, 6, MPI_INT, c.previous, 2, c.handle, MPI_STATUS_IGNORE);
    MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
    MPI_Startall(2, requests);
    arrival(c, 2);
}

static void not_waited_for(Comm c)
{
    MPI_Request out;
    Expected in = {.status = "Complete", .waiter = UNAWAITED, .peer = MPI_ANY_SOURCE, .tag = MPI_ANY_TAG, .count = 10,
                   .matched = envelope(c, c.previous, 7, 3 * sizeof(int))};
    MPI_Request request = irecv(c, in);
    Expected sent = {"synchronous send", "Complete", UNAWAITED, .peer = c.next, .tag = 7, .count = 3};
    MPI_Issend(expect(c, sent), 3, MPI_INT, c.next, 7, c.handle, &out);
    finish(request), finish(out);

    request = irecv(c, (Expected){"cancelled receive", "Complete", UNAWAITED, .peer = c.next, .tag = 8, .count = 1,
                                  .matched = envelope(c, MPI_ANY_SOURCE, -1, 0)});
    MPI_Cancel(&request), finish(request);
}

static void claimed_message(Comm c)
{
    MPI_Message message;
    int data[2] = {0};
    MPI_Send(data, 2, MPI_INT, c.next, 9, c.handle);
    MPI_Mprobe(c.previous, MPI_ANY_TAG, c.handle, &message, MPI_STATUS_IGNORE);
    truth("%s receives: Complete %s at (nil), actually %s | matched probe | " UNAWAITED, c.name,
          envelope(c, c.previous, MPI_ANY_TAG, 0), envelope(c, c.previous, 9, sizeof data));
}

static void datatypes(Comm c)
{
    MPI_Datatype named, unnamed;
    MPI_Type_contiguous(3, MPI_DOUBLE, &named), MPI_Type_commit(&named), MPI_Type_set_name(named, "position");
    MPI_Type_vector(4, 1, 2, MPI_INT, &unnamed), MPI_Type_commit(&unnamed);
    irecv(c, (Expected){.peer = c.previous, .tag = 1, .count = 5, .type = named});
    irecv(c, (Expected){.peer = c.previous, .tag = 2, .count = 2, .type = unnamed});
    MPI_Type_free(&unnamed);

    /* An empty send does not keep its datatype alive, so this one's memory goes to other uses. */
    MPI_Request request;
    MPI_Type_contiguous(2, MPI_INT, &unnamed), MPI_Type_commit(&unnamed);
    Expected empty = {"synchronous send", .peer = c.next, .tag = 3, .count = 0, .type = unnamed};
    MPI_Issend(expect(c, empty), 0, unnamed, c.next, 3, c.handle, &request);
    MPI_Type_free(&unnamed), arrival(c, 3);
}

/* Skips message numbers behind ob1's back, as if those messages were late on another network. */
static void out_of_order(Comm c)
{
    enum { OB1_STATE = OMPI_MAJOR_VERSION == 5 && OMPI_RELEASE_VERSION < 7 ? 312 : 328, PEERS = 216, SENT = 28 };
    int data[9] = {0};
    MPI_Send(data, 1, MPI_INT, c.next, 1, c.handle);
    arrival(c, 1);
    char **peers = *(char ***)(*(char **)((char *)c.handle + OB1_STATE) + PEERS);
    for (int tag = 2; tag <= 8; tag++) {
        if (tag == 2 || tag == 5 || tag == 6) ++*(int *)(peers[c.next] + SENT);
        MPI_Send(data, tag, MPI_INT, c.next, tag, c.handle);
        expect_message(c, "out-of-order message", c.previous, tag, tag * sizeof(int));
    }
}

/* None of this is the program's traffic, or the program's communicator. */
static void internal_traffic(Comm c)
{
    static int value;
    MPI_Request request;
    MPI_Win window;
    MPI_File file;
    void *base;
    MPI_Win_allocate(8, 1, MPI_INFO_NULL, c.handle, &base, &window);
    MPI_File_open(c.handle, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    if (me != 0) MPI_Iallreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, c.handle, &request);
}

/* ---- Scenes ---- */

static void mixed(void)
{
    MPI_Comm handle, side, bridge;
    wildcards(duplicate("wildcards"));
    send_modes(duplicate("send modes"));
    persistent(duplicate("persistent"));
    not_waited_for(duplicate("not waited for"));
    claimed_message(duplicate("claimed message"));
    datatypes(duplicate("datatypes"));
    out_of_order(duplicate("out of order"));
    internal_traffic(duplicate("100% internal %n"));
    MPI_Comm_dup(MPI_COMM_SELF, &handle);
    wrapped_numbers(track(handle, "wrapped numbers"));
    MPI_Comm_split(MPI_COMM_WORLD, 0, -me, &handle);
    unmatched_pair(track(handle, "reversed"));
    MPI_Comm_split(MPI_COMM_WORLD, me % 2, me, &side);
    track(side, "side");
    MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, 1 - me % 2, 99, &bridge);
    unmatched_pair(track(bridge, "bridge"));

    Comm busy = duplicate("freed while busy");
    unmatched_pair(busy);
    MPI_Comm_dup(MPI_COMM_WORLD, &handle);
    MPI_Comm_free(&busy.handle), MPI_Comm_free(&handle);
}

/* Unnamed communicators of the program's that look like those which a window or a file keeps. */
static void lookalikes(void)
{
    MPI_Comm parent, split, *handles[300];
    MPI_Win window;
    MPI_File file;
    void *base;
    MPI_Comm_dup(MPI_COMM_WORLD, &parent);
    MPI_Comm_split(parent, 0, me, &split);
    MPI_Comm_free(&parent);
    MPI_Win_create(&base, sizeof base, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Comm_dup(MPI_COMM_WORLD, &parent);
    for (int i = 0; i < 300; i++) *(handles[i] = malloc(sizeof parent)) = parent;
    for (int i = 0; i < 300; i += 2) free(handles[i]);
    MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    irecv(track(split, NULL), (Expected){.tag = 1, .count = 1});
    irecv(track(parent, NULL), (Expected){.tag = 2, .count = 1});
}

/* Rank 0 leaves MPI in the middle of a transfer that needs its help. */
static void matched(void)
{
    MPI_Datatype strided;
    MPI_Request request;
    MPI_Type_vector(4 * LARGE, 1, 2, MPI_DOUBLE, &strided), MPI_Type_commit(&strided);
    Expected it = {"send", .peer = 1 - me, .tag = 6, .count = 1, .type = strided};
    if (me == 0) {
        await_file("posted");
        MPI_Isend(expect(world, it), 1, strided, 1, 6, MPI_COMM_WORLD, &request);
        ready(), pause();
    }
    it.kind = "receive", it.status = "Matched";
    it.matched = envelope(world, 0, 6, 4 * LARGE * sizeof(double));
    it.peer = MPI_ANY_SOURCE, it.waiter = AWAITED;
    request = irecv(world, it);
    fclose(fopen("posted", "w"));
    ready(), MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
}

/* Each rank blocks in another way. Only the last has left MPI, and nothing reaches it. */
static void blocked(void)
{
    enum { RECEIVE, SEND, PROBE, MATCHED_PROBE, WAIT_ALL, BARRIER, DUPLICATE, OUTSIDE };
    Comm other = duplicate("other");
    const char *lone = strcmp(idle, UNMARKED) ? AWAITED : UNMARKED;
    MPI_Request requests[2];
    MPI_Message message;
    MPI_Comm never;
    void *buffer = NULL;
    if (me == RECEIVE) buffer = expect(world, (Expected){"receive", .waiter = lone, .peer = OUTSIDE, .tag = 1, .count = 4});
    if (me == SEND) {
        buffer = expect(world, (Expected){"send", .waiter = lone, .peer = RECEIVE, .tag = 2, .count = LARGE});
    }
    if (me == RECEIVE) expect_message(world, "unexpected message", SEND, 2, LARGE * sizeof(int));
    if (me == PROBE || me == MATCHED_PROBE) {
        truth("%s receives: Pending %s at (nil), actually none | %s | " AWAITED, world.name,
              envelope(world, OUTSIDE, 3, 0), me == PROBE ? "probe" : "matched probe");
    }
    if (me == WAIT_ALL) {
        requests[0] = irecv(world, (Expected){.waiter = AWAITED, .peer = OUTSIDE, .tag = 4, .count = 1});
        irecv(world, (Expected){.peer = OUTSIDE, .tag = 5, .count = 1});
        requests[1] = irecv(other, (Expected){.waiter = AWAITED, .peer = OUTSIDE, .tag = 6, .count = 1});
    }
    ready();
    switch (me) {
    case RECEIVE: MPI_Recv(buffer, 4, MPI_INT, OUTSIDE, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE); break;
    case SEND: MPI_Send(buffer, LARGE, MPI_INT, RECEIVE, 2, MPI_COMM_WORLD); break;
    case PROBE: MPI_Probe(OUTSIDE, 3, MPI_COMM_WORLD, MPI_STATUS_IGNORE); break;
    case MATCHED_PROBE: MPI_Mprobe(OUTSIDE, 3, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE); break;
    case WAIT_ALL: MPI_Waitall(2, requests, MPI_STATUSES_IGNORE); break;
    case BARRIER: MPI_Barrier(other.handle); break;
    case DUPLICATE: MPI_Comm_dup(MPI_COMM_WORLD, &never); break;
    }
    pause();
}

/* Rank 0 receives from a peer that it has never contacted, while the others wait in a collective. */
static void strangers(void)
{
    int value = 0;
    MPI_Request request = irecv(world, (Expected){.waiter = me ? idle : AWAITED, .peer = world.previous, .tag = 1, .count = 1});
    ready();
    if (me == 0) MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

static void after_collective(void)
{
    int value = 0;
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    strangers();
}

/* The child plays rank 1, though that is its rank in neither world. */
static void spawn(char **argv)
{
    MPI_Comm bridge, merged;
    MPI_Comm_get_parent(&bridge);
    int is_child = bridge != MPI_COMM_NULL;
    if (!is_child) MPI_Comm_spawn(argv[0], argv + 1, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &bridge, MPI_ERRCODES_IGNORE);
    MPI_Intercomm_merge(bridge, is_child, &merged);
    unmatched_pair(track(bridge, "family"));
    unmatched_pair(track(merged, "merged"));
}

/* Under UCX, where rank 0 blocks in MPI_Recv, and rank 1 in MPI_Ssend. */
static void ucx(void)
{
    MPI_Comm handle;
    MPI_Request request;
    int piecemeal[5000] = {0};
    wildcards(duplicate("wildcards"));
    persistent(duplicate("persistent"));
    MPI_Comm_split(MPI_COMM_WORLD, 0, -me, &handle);
    unmatched_pair(track(handle, "reversed"));
    Comm c = duplicate("large");
    MPI_Isend(expect(c, (Expected){"send", .peer = c.next, .tag = 1, .count = LARGE}), LARGE, MPI_INT, c.next, 1, c.handle, &request);
    MPI_Send(piecemeal, 5000, MPI_INT, c.next, 2, c.handle);
    MPI_Send(piecemeal, 3, MPI_INT, c.next, 3, c.handle);
    for (int tag = 1; tag <= 3; tag++) arrival(c, tag);
    if (me != 2) MPI_Ibarrier(c.handle, &request);
    MPI_Barrier(MPI_COMM_WORLD);

    Expected in = {"receive", .waiter = AWAITED, .peer = 2, .tag = 4, .count = 2};
    Expected out = {"synchronous send", .waiter = AWAITED, .peer = 0, .tag = 5, .count = 6};
    void *buffer = me == 2 ? NULL : expect(world, me ? out : in);
    if (me == 0) expect_message(world, "unexpected message", 1, 5, 6 * sizeof(int));
    ready();
    if (me == 0) MPI_Recv(buffer, 2, MPI_INT, 2, 4, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (me == 1) MPI_Ssend(buffer, 6, MPI_INT, 0, 5, MPI_COMM_WORLD);
    pause();
}

static void many(int communicators, int requests)
{
    MPI_Request request;
    Comm *all = malloc(communicators * sizeof *all);
    for (int i = 0; i < communicators; i++) {
        char name[32];
        sprintf(name, "comm %d", i);
        all[i] = duplicate(name);
    }
    for (int tag = 0; tag < requests; tag++) {
        Comm c = all[tag / 2 % communicators];
        Expected it = {"synchronous send", .peer = c.next, .tag = tag, .count = 1};
        if (tag % 2) MPI_Issend(expect(c, it), 1, MPI_INT, c.next, tag, c.handle, &request), arrival(c, tag);
        else irecv(c, (Expected){.peer = c.next, .tag = tag, .count = 1});
    }
}

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
static void session(void)
{
    MPI_Session session;
    MPI_Comm handle;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &world_group);
    MPI_Group_rank(world_group, &me);
    MPI_Comm_create_from_group(world_group, "queues", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &handle);
    unmatched_pair(track(handle, "from a session"));
    ready(), pause();
}

static void partitioned(void)
{
    static int data[3];
    MPI_Request request;
    if (me == 0) MPI_Psend_init(data, 3, 1, MPI_INT, 1, 42, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    else MPI_Precv_init(data, 3, 1, MPI_INT, 0, 42, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request), ready(), MPI_Wait(&request, MPI_STATUS_IGNORE);
}
#endif

int main(int argc, char **argv)
{
#define IS(name) (strcmp(argv[1], name) == 0)
    int provided, multiple = argc > 2 && strcmp(argv[2], "multiple") == 0;
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
    if (IS("session")) session();
#endif
    if (IS("life")) ready(), await_file("initialize");
    MPI_Init_thread(&argc, &argv, multiple ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    if (multiple) idle = UNAWAITED;
    MPI_Comm parent;
    MPI_Comm_get_parent(&parent);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    if (parent != MPI_COMM_NULL) me = 1;
    MPI_Comm_group(MPI_COMM_WORLD, &world_group);
    world = track(MPI_COMM_WORLD, NULL);
    track(MPI_COMM_SELF, NULL);

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
    if (IS("partitioned")) partitioned();
#endif
    if (IS("lookalikes")) lookalikes();
    if (IS("mixed")) mixed();
    if (IS("matched")) matched();
    if (IS("blocked")) blocked();
    if (IS("strangers")) strangers();
    if (IS("after-collective")) after_collective();
    if (IS("spawn")) spawn(argv);
    if (IS("ucx")) ucx();
    if (IS("many")) many(atoi(argv[2]), atoi(argv[3]));
    if (IS("life")) {
        ready(), await_file("finalize");
        MPI_Finalize();
        pause();
    }
    MPI_Barrier(MPI_COMM_WORLD), MPI_Barrier(MPI_COMM_WORLD);
    ready(), pause();
}
