/* Loops whose cost the recorder adds to. Prints the best time for one round, in nanoseconds.
 *
 *   call_cost self ROUNDS       one rank: MPI_Irecv, MPI_Send, MPI_Wait
 *   call_cost tags ROUNDS       the same with a new tag each time; prints peak memory in kB instead
 *   call_cost ping-pong ROUNDS  two ranks: MPI_Send and MPI_Recv, each way; prints the bare time, then
 *                               the time with what is preloaded
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum { BATCHES = 20, RALLY = 2000 };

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

struct calls {
    typeof(MPI_Send) *send;
    typeof(MPI_Recv) *receive;
};

static double round_trip(struct calls calls, int rank) {
    int ball = 0;
    double start = MPI_Wtime();
    for (int round = 0; round < RALLY; round++) {
        if (rank == 0) calls.send(&ball, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
        calls.receive(&ball, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank == 1) calls.send(&ball, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    }
    return (MPI_Wtime() - start) * 1e9 / RALLY;
}

static int ascending(const void *a, const void *b) {
    return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b);
}

static double median(double *values, long count) {
    qsort(values, count, sizeof *values, ascending);
    return values[count / 2];
}

/* Latency depends on where the ranks happen to run, so both kinds take short turns in one job. */
static void ping_pong(long turns, int rank) {
    Dl_info mpi;
    dladdr(dlsym(RTLD_DEFAULT, "PMPI_Comm_rank"), &mpi);
    void *library = dlopen(mpi.dli_fname, RTLD_NOW | RTLD_NOLOAD);
    struct calls bare = {dlsym(library, "MPI_Send"), dlsym(library, "MPI_Recv")};
    double times[turns], ratios[turns];
    for (long turn = 0; turn < turns; turn++) {
        times[turn] = round_trip(bare, rank);
        ratios[turn] = round_trip((struct calls){MPI_Send, MPI_Recv}, rank) / times[turn];
    }
    double time = median(times, turns);
    if (rank == 0) printf("%f %f\n", time, time * median(ratios, turns));
}

int main(int argc, char **argv) {
    int rank, found, *tag_limit;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &tag_limit, &found);
    if (strcmp(argv[1], "ping-pong") == 0) {
        ping_pong(atol(argv[2]) / RALLY, rank);
        return MPI_Finalize();
    }
    int new_tags = strcmp(argv[1], "tags") == 0;
    long rounds = atol(argv[2]) / BATCHES;

    double best = 1e9;
    for (int batch = 0; batch < BATCHES; batch++) {
        double start = MPI_Wtime();
        to_self(rounds, new_tags ? *tag_limit : 1);
        double seconds = MPI_Wtime() - start;
        if (seconds < best) best = seconds;
    }

    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    if (rank == 0) printf("%f\n", new_tags ? usage.ru_maxrss : best * 1e9 / rounds);
    MPI_Finalize();
    return 0;
}
