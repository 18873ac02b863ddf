/* Calls with known counts, sizes and delays, on three ranks. Comments name the call sites. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
static int rank, out[3000], in[3000];

__attribute__((noinline)) static void layer(int count)
{
    MPI_Allreduce(MPI_IN_PLACE, in, count, MPI_INT, MPI_SUM, WORLD); /* layer */
    out[0] = in[0];
}

static void *talk_to_self(void *tag)
{
    int word, own = *(int *)tag;
    for (int i = 0; i < 2000; i++) {
        MPI_Request request;
        MPI_Irecv(&word, 1, MPI_INT, 0, own, MPI_COMM_SELF, &request);
        MPI_Send(&own, 1, MPI_INT, 0, own, MPI_COMM_SELF); /* threads */
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    int level, tags[3] = {0, 1, 2};
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(WORLD, &rank);

    for (int i = 0; i < 10; i++) {
        if (rank == 0) MPI_Send(out, 100, MPI_INT, 2, 0, WORLD); /* ten sends */
        if (rank == 2) MPI_Recv(in, 3000, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    }

    /* On a busy machine a delay is longer than planned, so the waiting rank times it too. */
    if (rank == 1) {
        while (access("waiting", F_OK) != 0) usleep(1000);
        usleep(500000);
        MPI_Send(out, 1, MPI_INT, 0, 1, WORLD);
    } else if (rank == 0) {
        fclose(fopen("waiting", "w"));
        double start = MPI_Wtime();
        MPI_Recv(in, 1, MPI_INT, 1, 1, WORLD, MPI_STATUS_IGNORE); /* delayed */
        printf("waited %f\n", MPI_Wtime() - start);
    }

    layer(1); /* first caller */
    layer(1000); /* second caller */

    int counts[3] = {1, 2, 3}, mine[3] = {rank + 1, rank + 1, rank + 1}, places[3] = {0, 10, 20};
    MPI_Alltoallv(out, counts, places, MPI_INT, in, mine, places, MPI_INT, WORLD); /* varied */
    void *own = rank == 0 ? MPI_IN_PLACE : out;
    MPI_Gather(own, 5, rank ? MPI_INT : MPI_DATATYPE_NULL, in, 5, MPI_INT, 0, WORLD); /* in place */

    MPI_Request again;
    MPI_Pcontrol(0);
    MPI_Pcontrol(2);
    MPI_Bcast(in, 1, MPI_INT, 0, WORLD); /* paused */
    MPI_Allreduce_init(out, in, 7, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &again);
    MPI_Pcontrol(1);
    for (int i = 0; i < 2; i++) {
        MPI_Start(&again); /* persistent collective */
        MPI_Wait(&again, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&again);

    MPI_Win window;
    int *base;
    MPI_Win_allocate(1000, sizeof(int), MPI_INFO_NULL, WORLD, &base, &window);
    MPI_Win_fence(0, window);
    if (rank == 1) MPI_Put(out, 25, MPI_INT, 2, 0, 25, MPI_INT, window); /* put */
    if (rank == 1) MPI_Fetch_and_op(out, in, MPI_INT, 2, 30, MPI_SUM, window); /* atomic */
    MPI_Get(in + 1, 9, MPI_INT, rank ? MPI_PROC_NULL : 1, 0, 9, MPI_INT, window); /* get */
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);

    MPI_File file;
    MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, 800 * rank, out, 200, MPI_INT, MPI_STATUS_IGNORE); /* write */
    MPI_File_close(&file);

    pthread_t threads[3];
    for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, talk_to_self, &tags[i]);
    for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);

    if (argc > 1 && strcmp(argv[1], "hang") == 0 && rank == 2) {
        fputs("hanging\n", stdout);
        fflush(stdout);
        MPI_Ssend(out, 9, MPI_INT, 0, 2, WORLD); /* hung */
    }
    MPI_Finalize();
    return 0;
}
