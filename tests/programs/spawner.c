/* Spawns a second world of two ranks. Both worlds then sleep. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    MPI_Comm other;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&other);
    if (other == MPI_COMM_NULL) {
        MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other, MPI_ERRCODES_IGNORE);
        printf("pid 0 %d\n", getpid());
    } else {
        printf("child %d\n", getpid());
    }
    fflush(stdout);
    for (;;)
        pause();
}
