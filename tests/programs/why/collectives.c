/* Hangs in collective operations. */
#include "scene.h"

static void absent_from_barrier(void)
{
    if (rank != 2)
        MPI_Barrier(WORLD); /* at: 0-1,3 */
}

static void absent_from_allreduce(void)
{
    if (rank == 1)
        MPI_Recv(in, 1, MPI_INT, 0, 0, WORLD, IGNORE); /* at: 1 */
    MPI_Allreduce(out, in, 1, MPI_INT, MPI_SUM, WORLD); /* at: 0,2-3 */
}

static void different_collectives(void)
{
    if (rank == 3)
        MPI_Barrier(WORLD); /* at: 3 */
    MPI_Allreduce(out, in, 1, MPI_INT, MPI_SUM, WORLD); /* at: 0-2 */
}

static void different_communicators(void)
{
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    MPI_Barrier(rank == 1 ? copy : WORLD); /* at: 0-2 */
}

static void different_roots(void)
{
    MPI_Bcast(in, 1, MPI_INT, 1 - rank, WORLD); /* at: 0-1 */
}

static void absent_from_nonblocking(void)
{
    MPI_Request request;
    if (rank == 2)
        return;
    MPI_Iallreduce(out, in, 1, MPI_INT, MPI_SUM, WORLD, &request);
    MPI_Wait(&request, IGNORE); /* at: 0-1,3 */
}

static void blocking_meets_nonblocking(void)
{
    MPI_Request request;
    if (rank == 0)
        MPI_Barrier(WORLD); /* at: 0 */
    MPI_Ibarrier(WORLD, &request);
    MPI_Wait(&request, IGNORE); /* at: 1-2 */
}

static void absent_from_dup(void)
{
    MPI_Comm copy;
    if (rank != 1)
        MPI_Comm_dup(WORLD, &copy); /* at: 0,2 */
}

static void absent_from_split(void)
{
    MPI_Comm workers;
    if (rank != 0)
        MPI_Comm_split(WORLD, 1, rank, &workers); /* at: 1-2 */
}

static void absent_from_fence(void)
{
    MPI_Win window;
    int *base;
    MPI_Win_allocate(sizeof *base, sizeof *base, MPI_INFO_NULL, WORLD, &base, &window);
    MPI_Win_fence(0, window);
    if (rank != 2)
        MPI_Win_fence(0, window); /* at: 0-1 */
    MPI_Barrier(WORLD); /* at: 2 */
}

static void absent_from_collective_write(void)
{
    MPI_File file;
    MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    if (rank == 1)
        MPI_Recv(in, 1, MPI_INT, 0, 0, WORLD, IGNORE); /* at: 1 */
    MPI_File_write_ordered(file, out, 1, MPI_INT, IGNORE); /* at: 0,2 */
}

static void absent_from_file_close(void)
{
    MPI_File file;
    MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    if (rank == 1)
        MPI_Recv(in, 1, MPI_INT, 0, 0, WORLD, IGNORE); /* at: 1 */
    MPI_File_close(&file); /* at: 0,2 */
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        SCENE(absent_from_barrier), SCENE(absent_from_allreduce), SCENE(different_collectives),
        SCENE(different_communicators), SCENE(different_roots), SCENE(absent_from_nonblocking),
        SCENE(blocking_meets_nonblocking), SCENE(absent_from_dup), SCENE(absent_from_split),
        SCENE(absent_from_fence), SCENE(absent_from_collective_write),
        SCENE(absent_from_file_close),
    };
    return play(argc, argv, scenes, sizeof scenes);
}
