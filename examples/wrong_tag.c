/* A job that hangs on three ranks or more: rank 2 waits for a tag that rank 0 does not send. */
#include <mpi.h>

static void exchange(int rank)
{
    int value = rank;
    if (rank == 0)
        MPI_Send(&value, 1, MPI_INT, 2, 43, MPI_COMM_WORLD);
    if (rank == 2)
        MPI_Recv(&value, 1, MPI_INT, 0, 42, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    exchange(rank);
    MPI_Finalize();
    return 0;
}
