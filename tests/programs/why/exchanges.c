/* Hangs in MPI_Isendrecv, whose one request stands for a send and a receive. */
#include "scene.h"

/* Rank 0's receive is answered, but not its send. */
static void exchange(MPI_Request *request)
{
    MPI_Isendrecv(out, 1, MPI_INT, 1 - rank, 0, in, 1, MPI_INT, 1 - rank, 0, WORLD, request);
    MPI_Wait(request, IGNORE);
    if (rank == 0)
        MPI_Isendrecv(out, LARGE, MPI_INT, 1, 1, in, 1, MPI_INT, 1, 1, WORLD, request);
    else
        MPI_Send(out, 1, MPI_INT, 0, 1, WORLD);
}

static void half_an_exchange(void)
{
    MPI_Request request;
    exchange(&request);
    if (rank == 0)
        MPI_Wait(&request, IGNORE); /* at: 0 */
    MPI_Recv(in, LARGE, MPI_INT, 0, 2, WORLD, IGNORE); /* at: 1 */
}

static void any_exchange(void)
{
    MPI_Request request;
    exchange(&request);
    if (rank == 0)
        MPI_Waitany(1, &request, &value, IGNORE); /* at: 0 */
    MPI_Recv(in, LARGE, MPI_INT, 0, 2, WORLD, IGNORE); /* at: 1 */
}

int main(int argc, char **argv)
{
    const struct scene scenes[] = {SCENE(half_an_exchange), SCENE(any_exchange)};
    return play(argc, argv, scenes, sizeof scenes);
}
