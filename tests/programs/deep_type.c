/* deep_type LAYERS: holds a datatype that is made of one that is made of one, and so on. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    MPI_Datatype type = MPI_INT;
    MPI_Init(&argc, &argv);
    for (int layer = 0; layer < atoi(argv[1]); layer++) MPI_Type_contiguous(1, type, &type);
    printf("ready %d\n", MPI_Type_c2f(type)), fflush(stdout);
    return pause();
}
