/* A job to profile: rank 1 has more work than the others, and two objects are never freed. */
#include <mpi.h>
#include <unistd.h>

enum { CELLS = 4096, STEPS = 20 };

static double edge[CELLS], halo[CELLS];

static void exchange(int rank, int size)
{
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    MPI_Sendrecv(edge, CELLS, MPI_DOUBLE, next, 0, halo, CELLS, MPI_DOUBLE, previous, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    int rank, size;
    double residual = 0;
    MPI_Info hints;
    MPI_Datatype row;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Info_create(&hints);
    MPI_Info_set(hints, "striping_factor", "4");
    MPI_Type_contiguous(CELLS, MPI_DOUBLE, &row);
    for (int step = 0; step < STEPS; step++) {
        usleep(rank == 1 ? 50000 : 10000);
        exchange(rank, size);
        MPI_Allreduce(MPI_IN_PLACE, &residual, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return 0;
}
