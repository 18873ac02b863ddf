/* Loops whose cost the recorder adds to. Prints the best time for one round, in nanoseconds.
 *
 *   call_cost self ROUNDS       one rank: MPI_Irecv, MPI_Send, MPI_Wait
 *   call_cost tags ROUNDS       the same with a new tag each time; prints peak memory in kB instead
 *   call_cost ping-pong ROUNDS  two ranks: MPI_Send and MPI_Recv, each way
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum { BATCHES = 20 };

__attribute__((noinline)) static void to_self(long rounds, int tags) {
    static int tag;
    int in, out = 1;
    for (long round = 0; round < rounds; round++) {
        MPI_Request request;
        tag = tag + 1 < tags ? tag + 1 : 0;
        MPI_Irecv(&in, 1, MPI_INT, 0, tag, MPI_COMM_WORLD, &request);
        MPI_Send(&out, 1, MPI_INT, 0, tag, MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

static void ping_pong(long rounds, int rank) {
    int ball = 0;
    for (long round = 0; round < rounds; round++) {
        if (rank == 0) MPI_Send(&ball, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
        MPI_Recv(&ball, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank == 1) MPI_Send(&ball, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    }
}

int main(int argc, char **argv) {
    int rank, found, *tag_limit;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &tag_limit, &found);
    int new_tags = strcmp(argv[1], "tags") == 0;
    long rounds = atol(argv[2]) / BATCHES;

    double best = 1e9;
    for (int batch = 0; batch < BATCHES; batch++) {
        double start = MPI_Wtime();
        if (strcmp(argv[1], "ping-pong") == 0) {
            ping_pong(rounds, rank);
        } else {
            to_self(rounds, new_tags ? *tag_limit : 1);
        }
        double seconds = MPI_Wtime() - start;
        if (seconds < best) best = seconds;
    }

    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    if (rank == 0) printf("%f\n", new_tags ? usage.ru_maxrss : best * 1e9 / rounds);
    MPI_Finalize();
    return 0;
}
