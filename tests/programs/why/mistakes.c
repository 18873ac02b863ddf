/* Hangs as they come about in real programs. */
#include "scene.h"

/* It worked on the small test grid, whose rows were sent eagerly. */
static void halo_outgrows_buffers(void)
{
    MPI_Comm grid;
    int extents[2] = {2, 2}, periodic[2] = {0, 0}, below, above;
    MPI_Cart_create(WORLD, 2, extents, periodic, 0, &grid);
    MPI_Cart_shift(grid, 0, 1, &below, &above);
    MPI_Send(out, LARGE, MPI_INT, above, 0, grid); /* at: 0-1 */
    MPI_Send(out, LARGE, MPI_INT, below, 0, grid); /* at: 2-3 */
    MPI_Recv(in, LARGE, MPI_INT, below, 0, grid, IGNORE);
    MPI_Recv(in, LARGE, MPI_INT, above, 0, grid, IGNORE);
}

static void last_worker_never_dismissed(void)
{
    if (rank == 0)
        for (int worker = 1; worker < size - 1; worker++)
            MPI_Send(NULL, 0, MPI_INT, worker, 99, WORLD);
    else
        MPI_Recv(in, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD, IGNORE); /* at: 3 */
}

/* Each rank decides from its own residual that the solver has converged. */
static void local_convergence_test(void)
{
    for (double residual = rank == 1 ? 1 : 8, total; residual > 0.1; residual /= 2)
        MPI_Allreduce(&residual, &total, 1, MPI_DOUBLE, MPI_SUM, WORLD); /* at: 0,2 */
    MPI_Gather(out, LARGE / 4, MPI_INT, in, LARGE / 4, MPI_INT, 0, WORLD); /* at: 1 */
}

static void root_gives_up_on_missing_input(void)
{
    if (rank == 0 && fopen("no-such-input", "r") == NULL)
        return;
    MPI_Bcast(in, 16, MPI_INT, 0, WORLD); /* at: 1-3 */
}

static void only_root_calls_reduce(void)
{
    if (rank == 0)
        MPI_Reduce(out, in, 1, MPI_INT, MPI_SUM, 0, WORLD); /* at: 0 */
    MPI_Barrier(WORLD); /* at: 1-3 */
}

static void broadcast_met_by_receive(void)
{
    if (rank == 0)
        MPI_Bcast(out, 1, MPI_INT, 0, WORLD);
    else
        MPI_Recv(in, 1, MPI_INT, 0, 0, WORLD, IGNORE); /* at: 1-2 */
}

static void skipped_broadcast_then_barrier(void)
{
    if (rank == 0)
        MPI_Bcast(out, 1, MPI_INT, 0, WORLD);
    else
        MPI_Barrier(WORLD); /* at: 1-2 */
}

static void shift_in_one_direction(void)
{
    MPI_Sendrecv(out, 1, MPI_INT, right, 0, in, 1, MPI_INT, right, 0, WORLD, IGNORE); /* at: 0-2 */
}

static void tag_is_own_rank(void)
{
    MPI_Request requests[2];
    MPI_Irecv(in, 1, MPI_INT, left, rank, WORLD, &requests[0]);
    MPI_Isend(out, 1, MPI_INT, right, rank, WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE); /* at: 0-3 */
}

/* The communicator's order is the reverse of the world's. */
static void world_rank_in_subcommunicator(void)
{
    MPI_Comm reversed;
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    MPI_Comm_set_name(reversed, "reversed");
    if (rank == 0)
        MPI_Send(out, 1, MPI_INT, 1, 0, reversed);
    if (rank == 1)
        MPI_Recv(in, 1, MPI_INT, 0, 0, reversed, IGNORE); /* at: 1 */
}

static void rows_and_columns_in_turn(void)
{
    MPI_Comm row, column;
    MPI_Comm_split(WORLD, rank / 2, rank, &row);
    MPI_Comm_split(WORLD, rank % 2, rank, &column);
    MPI_Comm_set_name(row, "row");
    MPI_Comm_set_name(column, "column");
    if (rank == 0 || rank == 3)
        MPI_Allreduce(out, in, 1, MPI_INT, MPI_SUM, row); /* at: 0,3 */
    MPI_Allreduce(out, in, 1, MPI_INT, MPI_SUM, column); /* at: 1-2 */
}

static void received_out_of_order(void)
{
    if (rank == 0) {
        MPI_Send(out, LARGE, MPI_INT, 1, 1, WORLD); /* at: 0 */
        MPI_Send(&value, 1, MPI_INT, 1, 2, WORLD);
    } else {
        MPI_Recv(&value, 1, MPI_INT, 0, 2, WORLD, IGNORE); /* at: 1 */
        MPI_Recv(in, LARGE, MPI_INT, 0, 1, WORLD, IGNORE);
    }
}

/* The messages of the later ranks wait their turn, and are no near misses. */
static void gather_by_hand(void)
{
    for (int source = 1; rank == 0 && source < size; source++)
        MPI_Recv(&in[source], 1, MPI_INT, source, 0, WORLD, IGNORE); /* at: 0 */
    if (rank > 1)
        MPI_Send(out, 1, MPI_INT, 0, 0, WORLD);
}

static void wait_beside_a_bystander(void)
{
    MPI_Request abort_notice, data;
    if (rank < 2) {
        MPI_Irecv(&value, 1, MPI_INT, 2, 666, WORLD, &abort_notice);
        MPI_Irecv(in, 1, MPI_INT, 1 - rank, 0, WORLD, &data);
        MPI_Wait(&data, IGNORE); /* at: 0-1 */
    }
    MPI_Barrier(WORLD); /* at: 2 */
}

static void barrier_between_send_and_receive(void)
{
    if (rank == 0)
        MPI_Send(out, LARGE, MPI_INT, 1, 0, WORLD); /* at: 0 */
    MPI_Barrier(WORLD); /* at: 1-2 */
    if (rank == 1)
        MPI_Recv(in, LARGE, MPI_INT, 0, 0, WORLD, IGNORE);
}

static void detach_before_delivery(void)
{
    void *buffer = in;
    MPI_Buffer_attach(buffer, sizeof in);
    MPI_Bsend(out, LARGE / 2, MPI_INT, right, 0, WORLD);
    MPI_Buffer_detach(&buffer, &value); /* at: 0-1 */
    MPI_Recv(in, LARGE / 2, MPI_INT, left, 0, WORLD, IGNORE);
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        SCENE(halo_outgrows_buffers), SCENE(last_worker_never_dismissed),
        SCENE(local_convergence_test), SCENE(root_gives_up_on_missing_input),
        SCENE(only_root_calls_reduce), SCENE(broadcast_met_by_receive),
        SCENE(skipped_broadcast_then_barrier), SCENE(shift_in_one_direction),
        SCENE(tag_is_own_rank), SCENE(world_rank_in_subcommunicator),
        SCENE(rows_and_columns_in_turn), SCENE(received_out_of_order), SCENE(gather_by_hand),
        SCENE(wait_beside_a_bystander), SCENE(barrier_between_send_and_receive),
        SCENE(detach_before_delivery),
    };
    return play(argc, argv, scenes, sizeof scenes);
}
