/* Hangs in point-to-point communication. */
#include "scene.h"

static void send_ring(void)
{
    MPI_Send(out, LARGE, MPI_INT, right, 0, WORLD); /* at: 0-3 */
    MPI_Recv(in, LARGE, MPI_INT, left, 0, WORLD, IGNORE);
}

static void receive_ring(void)
{
    if (rank < 3) {
        MPI_Recv(in, 1, MPI_INT, (rank + 2) % 3, 0, WORLD, IGNORE); /* at: 0-2 */
        MPI_Send(out, 1, MPI_INT, (rank + 1) % 3, 0, WORLD);
    }
    MPI_Barrier(WORLD); /* at: 3 */
}

static void probe_ring(void)
{
    MPI_Message message;
    if (rank == 0)
        MPI_Probe(1, 0, WORLD, IGNORE); /* at: 0 */
    else
        MPI_Mprobe(0, 0, WORLD, &message, IGNORE); /* at: 1 */
}

static void wait_ring(void)
{
    MPI_Request request;
    MPI_Irecv(in, 1, MPI_INT, left, 0, WORLD, &request);
    MPI_Wait(&request, IGNORE); /* at: 0-2 */
    MPI_Send(out, 1, MPI_INT, right, 0, WORLD);
}

/* The others not only run, but keep sending to a deadlocked rank. */
static void ring_among_busy(void)
{
    if (rank < 2)
        MPI_Ssend(out, 1, MPI_INT, 1 - rank, 0, WORLD); /* at: 0-1 */
    for (;; usleep(2000)) {
        MPI_Sendrecv(out, 1, MPI_INT, 5 - rank, 1, in, 1, MPI_INT, 5 - rank, 1, WORLD, IGNORE);
        if (value++ < 5000)
            MPI_Send(out, 1, MPI_INT, 0, 2, WORLD);
    }
}

static void ring_across_intercommunicator(void)
{
    MPI_Comm half, inter;
    MPI_Comm_split(WORLD, rank / 2, rank, &half);
    MPI_Intercomm_create(half, 0, WORLD, rank < 2 ? 2 : 0, 9, &inter);
    if (rank % 2)
        MPI_Recv(in, 1, MPI_INT, 1, 0, inter, IGNORE); /* at: 1,3 */
    MPI_Barrier(inter); /* at: 0,2 */
}

static void send_to_self(void)
{
    if (rank == 1)
        MPI_Ssend(out, 1, MPI_INT, 1, 0, WORLD); /* at: 1 */
    MPI_Barrier(WORLD); /* at: 0 */
}

static void wrong_tag(void)
{
    if (rank == 0)
        MPI_Send(out, 1, MPI_INT, 2, 43, WORLD);
    if (rank == 2)
        MPI_Recv(in, 1, MPI_INT, 0, 42, WORLD, IGNORE); /* at: 2 */
    MPI_Barrier(WORLD); /* at: 0-1,3 */
}

static void wrong_source(void)
{
    if (rank == 1)
        MPI_Send(out, 1, MPI_INT, 2, 5, WORLD);
    if (rank == 2)
        MPI_Recv(in, 1, MPI_INT, 0, 5, WORLD, IGNORE); /* at: 2 */
    MPI_Barrier(WORLD); /* at: 0-1 */
}

static void wrong_communicator(void)
{
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    MPI_Comm_set_name(copy, "copy");
    if (rank == 0)
        MPI_Send(out, LARGE, MPI_INT, 1, 5, copy); /* at: 0 */
    else
        MPI_Recv(in, LARGE, MPI_INT, 0, 5, WORLD, IGNORE); /* at: 1 */
}

static void one_of_waitall(void)
{
    MPI_Request requests[3];
    if (rank == 0) {
        for (int peer = 1; peer < 4; peer++)
            MPI_Irecv(&in[peer], 1, MPI_INT, peer, 7, WORLD, &requests[peer - 1]);
        MPI_Waitall(3, requests, MPI_STATUSES_IGNORE); /* at: 0 */
    } else if (rank != 2) {
        MPI_Send(out, 1, MPI_INT, 0, 7, WORLD);
    }
    MPI_Barrier(WORLD); /* at: 1-3 */
}

static void none_of_waitany(void)
{
    MPI_Request requests[2];
    MPI_Irecv(&in[0], 1, MPI_INT, left, 0, WORLD, &requests[0]);
    MPI_Irecv(&in[1], 1, MPI_INT, right, 0, WORLD, &requests[1]);
    MPI_Waitany(2, requests, &value, IGNORE); /* at: 0-2 */
}

static void never_started(void)
{
    MPI_Request request;
    if (rank == 0) {
        MPI_Send_init(out, 1, MPI_INT, 1, 3, WORLD, &request);
        MPI_Wait(&request, IGNORE);
    } else {
        MPI_Recv_init(in, 1, MPI_INT, 0, 3, WORLD, &request);
        MPI_Start(&request);
        MPI_Wait(&request, IGNORE); /* at: 1 */
    }
    MPI_Barrier(WORLD); /* at: 0 */
}

static void no_sender_left(void)
{
    if (rank > 0)
        MPI_Send(out, 1, MPI_INT, 0, 0, WORLD);
    for (int i = 0; rank == 0 && i < size; i++)
        MPI_Recv(in, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, IGNORE); /* at: 0 */
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        SCENE(send_ring), SCENE(receive_ring), SCENE(probe_ring), SCENE(wait_ring),
        SCENE(ring_among_busy), SCENE(ring_across_intercommunicator), SCENE(send_to_self),
        SCENE(wrong_tag), SCENE(wrong_source), SCENE(wrong_communicator), SCENE(one_of_waitall),
        SCENE(none_of_waitany), SCENE(never_started), SCENE(no_sender_left),
    };
    return play(argc, argv, scenes, sizeof scenes);
}
