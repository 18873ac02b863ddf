/* Plays a script drawn from the seed in its argument, the same on all four ranks, and then hangs.
 *
 * Most messages are received, each through a different kind of call. Some receives are left
 * waiting, some messages unreceived, and some requests unwaited.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { RANKS = 4, COMMS = 5, STEPS = 600, MOST = 50 };
enum { FINISHED_TAGS = 0, UNSENT_TAGS = 10000, UNRECEIVED_TAGS = 20000, UNWAITED_TAGS = 30000 };

static unsigned long long state;
static int me, steps;
static double buffers[STEPS][2][MOST];
static MPI_Request kept[STEPS][2];

static int draw(int choices)
{
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (int)(state >> 33) % choices;
}

/* One message, as both of its ends see it. */
struct message {
    MPI_Comm comm;
    int source, destination, count, tag;
    MPI_Datatype type;
    double *out, *in;
};

static void finish_request(MPI_Request request, int way)
{
    MPI_Request all[3] = {MPI_REQUEST_NULL, request, MPI_REQUEST_NULL};
    MPI_Status statuses[3];
    int done = 0, which[3];
    switch (way) {
    case 0: MPI_Wait(&request, MPI_STATUS_IGNORE); break;
    case 1: MPI_Waitall(3, all, MPI_STATUSES_IGNORE); break;
    case 2: MPI_Waitany(3, all, which, statuses); break;
    case 3: MPI_Waitsome(3, all, &done, which, MPI_STATUSES_IGNORE); break;
    case 4: while (!done) MPI_Test(&request, &done, statuses); break;
    case 5: while (!done) MPI_Testall(3, all, &done, statuses); break;
    case 6: while (!done) MPI_Testany(3, all, which, &done, MPI_STATUS_IGNORE); break;
    case 7: while (!done) MPI_Testsome(3, all, &done, which, statuses); break;
    }
}

static void send(struct message m, int way, int finish)
{
    MPI_Request request;
    switch (way) {
    case 0: MPI_Send(m.out, m.count, m.type, m.destination, m.tag, m.comm); break;
    case 1: MPI_Ssend(m.out, m.count, m.type, m.destination, m.tag, m.comm); break;
    case 2:
        MPI_Issend(m.out, m.count, m.type, m.destination, m.tag, m.comm, &request);
        finish_request(request, finish);
        break;
    case 3:
        MPI_Send_init(m.out, m.count, m.type, m.destination, m.tag, m.comm, &request);
        MPI_Startall(1, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Request_free(&request);
        break;
    case 4:
        MPI_Sendrecv(m.out, m.count, m.type, m.destination, m.tag, m.in, 1, MPI_INT, MPI_PROC_NULL,
                     0, m.comm, MPI_STATUS_IGNORE);
        break;
    }
}

static void receive(struct message m, int way, int finish)
{
    MPI_Request request;
    MPI_Message message;
    int found = 0;
    switch (way) {
    case 0: MPI_Recv(m.in, m.count, m.type, m.source, m.tag, m.comm, MPI_STATUS_IGNORE); break;
    case 1:
        MPI_Irecv(m.in, m.count, m.type, MPI_ANY_SOURCE, m.tag, m.comm, &request);
        finish_request(request, finish);
        break;
    case 2:
        MPI_Mprobe(m.source, m.tag, m.comm, &message, MPI_STATUS_IGNORE);
        MPI_Mrecv(m.in, m.count, m.type, &message, MPI_STATUS_IGNORE);
        break;
    case 3:
        while (!found) MPI_Improbe(m.source, m.tag, m.comm, &found, &message, MPI_STATUS_IGNORE);
        MPI_Imrecv(m.in, m.count, m.type, &message, &request);
        finish_request(request, finish);
        break;
    case 4:
        MPI_Irecv(m.in, m.count, m.type, m.source, UNSENT_TAGS, m.comm, &request);
        MPI_Cancel(&request);
        finish_request(request, finish);
        MPI_Probe(m.source, m.tag, m.comm, MPI_STATUS_IGNORE);
        MPI_Recv_init(m.in, m.count, m.type, m.source, m.tag, m.comm, &request);
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Request_free(&request);
        break;
    }
}

static void step(struct message m, int sends, int receives)
{
    int fate = draw(8), way = draw(5), other_way = draw(5), finish = draw(8), offset = draw(13);
    MPI_Request *requests = kept[steps];
    if (fate < 5) {
        m.tag = FINISHED_TAGS + steps;
        if (sends) send(m, way, finish);
        if (receives) receive(m, other_way, finish);
    } else if (fate == 5 && receives) {
        int source = way ? m.source : MPI_ANY_SOURCE;
        MPI_Irecv(m.in, m.count, m.type, source, UNSENT_TAGS + offset, m.comm, requests);
    } else if (fate == 6 && sends && way < 2) {
        MPI_Issend(m.out, m.count, m.type, m.destination, UNRECEIVED_TAGS + offset, m.comm, requests);
    } else if (fate == 6 && sends) {
        MPI_Isend(m.out, 1, m.type, m.destination, UNRECEIVED_TAGS + offset, m.comm, requests);
        MPI_Request_free(requests);
    } else if (fate == 7) {
        m.tag = UNWAITED_TAGS + steps;
        if (receives) MPI_Irecv(m.in, m.count, m.type, m.source, m.tag, m.comm, requests);
        if (sends) MPI_Issend(m.out, m.count, m.type, m.destination, m.tag, m.comm, requests);
    }
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    state = strtoull(argv[1], NULL, 10);

    MPI_Comm comms[COMMS] = {MPI_COMM_WORLD};
    MPI_Comm_dup(MPI_COMM_WORLD, &comms[1]);
    MPI_Comm_split(MPI_COMM_WORLD, 0, -me, &comms[2]);
    MPI_Comm_split(MPI_COMM_WORLD, me % 2, me, &comms[3]);
    MPI_Intercomm_create(comms[3], 0, MPI_COMM_WORLD, 1 - me % 2, 99999, &comms[4]);
    const char *names[COMMS] = {"world", "copy", "reversed", "half", "across"};
    for (int i = 0; i < COMMS; i++) MPI_Comm_set_name(comms[i], names[i]);
    MPI_Datatype types[3] = {MPI_INT, MPI_DOUBLE};
    MPI_Type_contiguous(3, MPI_SHORT, &types[2]);
    MPI_Type_commit(&types[2]);
    MPI_Type_set_name(types[2], "triple");

    for (steps = 0; steps < STEPS; steps++) {
        int comm = draw(COMMS), from = draw(RANKS), to = (from + 1 + draw(RANKS - 1)) % RANKS;
        if (comm == 3) to = from ^ 2;
        if (comm == 4) to = (to & 2) | (1 - from % 2);
        struct message m = {comms[comm], from, to, 1 + draw(MOST), 0, types[draw(3)],
                            buffers[steps][0], buffers[steps][1]};
        if (comm == 2) m.source = RANKS - 1 - from, m.destination = RANKS - 1 - to;
        if (comm >= 3) m.source = from / 2, m.destination = to / 2;
        step(m, me == from, me == to);
    }

    /* Messages do not overtake, so these flush what is on its way, and then its acknowledgements. */
    int out[RANKS] = {0}, in[RANKS];
    for (int round = 0; round < 3; round++)
        for (int shift = 1; shift < RANKS; shift++)
            MPI_Sendrecv(out, 1, MPI_INT, (me + shift) % RANKS, 9999, in, 1, MPI_INT,
                         (me + RANKS - shift) % RANKS, 9999, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    printf("ready %d %d\n", me, getpid());
    fflush(stdout);
    pause();
}
