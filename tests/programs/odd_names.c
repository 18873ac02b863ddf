/* Two ranks wait for each other, and all that they can name has a hostile name. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

#define ODD "odd\033[2J\302\233\"'<b>%n\377\r\n"

int main(int argc, char **argv)
{
    int rank, value;
    MPI_Comm comm;
    MPI_Datatype type;
    MPI_Info info;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_name(comm, ODD);
    MPI_Type_dup(MPI_INT, &type);
    MPI_Type_set_name(type, ODD);
    MPI_Info_create(&info);
    MPI_Info_set(info, ODD, ODD);
#line 1 "odd\033[2J\302\233\"'<b>%n\377.c"
    MPI_Barrier(comm);
    printf("pid %d %d\n", rank, getpid()), fflush(stdout);
    return MPI_Recv(&value, 1, type, 1 - rank, 0, comm, MPI_STATUS_IGNORE);
}
