/* Two ranks pass a number back and forth for two seconds, and print the nanoseconds a round trip. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    int rank, more = 1;
    long trips = 0;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    for (; more; trips++) {
        if (rank == 0) {
            more = trips % 1000 != 0 || MPI_Wtime() - start < 2;
            MPI_Send(&more, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
        }
        MPI_Recv(&more, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank == 1)
            MPI_Send(&more, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    }
    if (rank == 0)
        printf("%f\n", (MPI_Wtime() - start) * 1e9 / trips);
    MPI_Finalize();
    return 0;
}
