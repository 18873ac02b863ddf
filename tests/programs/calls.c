/* Each rank blocks for ever in a different call. A comment names the call that is made on its line. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

#define NEVER_SENT 7

static int value;

static inline __attribute__((always_inline)) void inlined_receive(void)
{
    MPI_Recv(&value, 1, MPI_INT, 1, NEVER_SENT, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* rank 0: MPI_Recv */
}

/* With optimisation, this jumps to MPI and leaves no frame. */
__attribute__((noinline)) void tail_call(void)
{
    MPI_Barrier(MPI_COMM_WORLD); /* rank 1: MPI_Barrier */
}

static MPI_Request hopeless_receive(void)
{
    MPI_Request request;
    MPI_Irecv(&value, 1, MPI_INT, 0, NEVER_SENT, MPI_COMM_WORLD, &request);
    return request;
}

int main(int argc, char **argv)
{
    int rank, index;
    MPI_Request request;
    MPI_Status status;
    MPI_Comm copy;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    printf("pid %d %d\n", rank, getpid());
    fflush(stdout);
    switch (rank % 7) {
    case 0:
        inlined_receive();
        break;
    case 1:
        tail_call();
        break;
    case 2:
        request = hopeless_receive();
        MPI_Waitall(1, &request, &status); /* rank 2: MPI_Waitall */
        break;
    case 3:
        request = hopeless_receive();
        MPI_Waitany(1, &request, &index, MPI_STATUS_IGNORE); /* rank 3: MPI_Waitany */
        break;
    case 4:
        MPI_Ssend(&value, 1, MPI_INT, 0, NEVER_SENT + 1, MPI_COMM_WORLD); /* rank 4: MPI_Ssend */
        break;
    case 5:
        MPI_Comm_dup(MPI_COMM_WORLD, &copy); /* rank 5: MPI_Comm_dup */
        break;
    }
    MPI_Finalize(); /* rank 6: MPI_Finalize */
    return 0;
}
