/*
 * Hangs that involve every rank, and so every node. By its argument:
 *   ring        each receives from the next, which it has never heard from
 *   tag         rank 0 sends tag 43 to rank 2, which wants tag 42; the others go on to a barrier
 *   collective  after one good MPI_Allreduce, rank 3 receives while the others do another
 *   slow        rank 0 sleeps for two seconds before a barrier
 *   healthy     a token goes round for ever
 */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int rank, size, value = 0, sum;
    char host[256];

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    if (strcmp(argv[1], "collective") == 0)
        MPI_Allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    gethostname(host, sizeof host);
    printf("I am %d %s %d\n", rank, host, getpid());
    fflush(stdout);

    if (strcmp(argv[1], "ring") == 0) {
        MPI_Recv(&value, 1, MPI_INT, next, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else if (strcmp(argv[1], "tag") == 0) {
        if (rank == 0)
            MPI_Send(&value, 1, MPI_INT, 2, 43, MPI_COMM_WORLD);
        if (rank == 2)
            MPI_Recv(&value, 1, MPI_INT, 0, 42, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Barrier(MPI_COMM_WORLD);
    } else if (strcmp(argv[1], "collective") == 0) {
        if (rank == 3)
            MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    } else if (strcmp(argv[1], "slow") == 0) {
        if (rank == 0)
            sleep(2);
        MPI_Barrier(MPI_COMM_WORLD);
    } else {
        if (rank == 0)
            MPI_Send(&value, 1, MPI_INT, next, 0, MPI_COMM_WORLD);
        for (;;) {
            MPI_Recv(&value, 1, MPI_INT, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            MPI_Send(&value, 1, MPI_INT, next, 0, MPI_COMM_WORLD);
        }
    }
    MPI_Finalize();
    return 0;
}
