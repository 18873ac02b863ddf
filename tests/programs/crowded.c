/* crowded COMMUNICATORS REQUESTS: two ranks with that many unmatched requests wait for each other. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int communicators = atoi(argv[1]), count = atoi(argv[2]), rank, value = 0;
    MPI_Comm *all = malloc(communicators * sizeof *all);
    MPI_Request *requests = malloc(count * sizeof *requests);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; i < communicators; i++) MPI_Comm_dup(MPI_COMM_WORLD, &all[i]);
    for (int tag = 0; tag < count; tag++) {
        MPI_Comm comm = all[tag / 2 % communicators];
        if (tag % 2) MPI_Issend(&value, 1, MPI_INT, 1 - rank, tag, comm, &requests[tag]);
        else MPI_Irecv(&value, 1, MPI_INT, 1 - rank, tag, comm, &requests[tag]);
        if (tag % 100 == 99) MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    printf("pid %d\n", getpid()), fflush(stdout);
    return MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
}
