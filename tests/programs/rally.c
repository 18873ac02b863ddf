/*
 * The first and the last rank pass a number back and forth for some seconds, while any others sleep.
 * It prints the percentage of the time for which either was stopped.
 *
 * Both players spin, so they leave their processors of their own accord only when they are stopped.
 */
#define _GNU_SOURCE
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static long stops(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

/* One round trip. Returns rank 0's `more`. */
static int play(int rank, int last, int more)
{
    if (rank == 0)
        MPI_Send(&more, 1, MPI_INT, last, 0, MPI_COMM_WORLD);
    MPI_Recv(&more, 1, MPI_INT, last - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == last)
        MPI_Send(&more, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    return more;
}

int main(int argc, char **argv)
{
    int rank, size, seconds = atoi(argv[1]);

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int last = size - 1, more = rank == 0 || rank == last;
    if (!more)
        sleep(seconds + 1);
    else
        play(rank, last, 1);
    if (rank == 0)
        printf("playing\n"), fflush(stdout);

    double start = MPI_Wtime(), before = start, own = 0, stopped;
    for (long known = stops(); more;) {
        more = play(rank, last, before - start < seconds);
        long count = stops();
        double now = MPI_Wtime();
        own += count > known ? now - before : 0;
        known = count, before = now;
    }
    MPI_Reduce(&own, &stopped, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0)
        printf("stopped %f\n", 100 * stopped / seconds);
    MPI_Finalize();
    return 0;
}
