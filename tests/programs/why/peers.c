/* Waits for a peer that has ended, is stopped or is busy, and waits among threads. */
#include "scene.h"
#include <pthread.h>
#include <signal.h>

static void finalized_peer(void)
{
    if (rank == 0)
        MPI_Recv(in, 1, MPI_INT, 1, 0, WORLD, IGNORE); /* at: 0 */
}

/* A child keeps the rank's connections open, so that the launcher does not end the job. */
static void dead_peer(void)
{
    if (rank == 1) {
        if (fork() == 0)
            execlp("env", "env", "-i", "sleep", "1000", NULL);
        raise(SIGKILL);
    }
    MPI_Recv(in, 1, MPI_INT, 1, 0, WORLD, IGNORE); /* at: 0 */
}

static void stopped_peer(void)
{
    if (rank == 1)
        raise(SIGSTOP); /* at: 1 */
    MPI_Barrier(WORLD); /* at: 0,2 */
}

static void computing_peer(void)
{
    volatile int residual = 1;
    if (rank == 2)
        while (residual > 0) continue; /* at: 2 */
    if (rank == 1)
        MPI_Recv(in, 1, MPI_INT, 2, 0, WORLD, IGNORE); /* at: 1 */
    MPI_Recv(in, 1, MPI_INT, 1, 0, WORLD, IGNORE); /* at: 0 */
}

static void reading_peer(void)
{
    int ends[2];
    if (rank == 0 && pipe(ends) == 0)
        value = read(ends[0], in, 1); /* at: 0 */
    MPI_Bcast(in, 1, MPI_INT, 0, WORLD); /* at: 1-2 */
}

static void *sleep_then_send(void *unused)
{
    sleep(1000);
    MPI_Send(out, 1, MPI_INT, 1, 0, WORLD);
    return unused;
}

static void thread_may_send(void)
{
    pthread_t thread;
    if (rank == 0)
        pthread_create(&thread, NULL, sleep_then_send, NULL);
    MPI_Recv(in, 1, MPI_INT, 1 - rank, 0, WORLD, IGNORE); /* at: 0-1 */
}

static void idle_openmp_threads(void)
{
#pragma omp parallel for num_threads(3)
    for (int i = 0; i < LARGE; i++)
        out[i] = i;
    MPI_Recv(in, 1, MPI_INT, 1 - rank, 0, WORLD, IGNORE); /* at: 0-1 */
}

static void *receive_too(void *unused)
{
    MPI_Recv(&in[1], 1, MPI_INT, 1 - rank, 1, WORLD, IGNORE);
    return unused;
}

static void two_blocked_threads(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, receive_too, NULL);
    MPI_Recv(in, 1, MPI_INT, 1 - rank, 0, WORLD, IGNORE); /* at: 0-1 */
}

static void held_lock(void)
{
    MPI_Win window;
    int *base;
    MPI_Win_allocate(sizeof *base, sizeof *base, MPI_INFO_NULL, WORLD, &base, &window);
    if (rank == 0)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Barrier(WORLD);
    if (rank == 1)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window); /* at: 1 */
    MPI_Barrier(WORLD); /* at: 0 */
}

/* The test takes the network away, and then makes the file. */
static void broken_network(void)
{
    while (access("go", F_OK) != 0)
        usleep(10000);
    if (rank == 0)
        MPI_Ssend(out, 1, MPI_INT, 1, 0, WORLD); /* at: 0 */
    else
        MPI_Recv(in, 1, MPI_INT, 0, 0, WORLD, IGNORE); /* at: 1 */
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        SCENE(finalized_peer), SCENE(dead_peer), SCENE(stopped_peer), SCENE(computing_peer),
        SCENE(reading_peer), SCENE(held_lock), SCENE(broken_network),
        THREADED(thread_may_send, MPI_THREAD_MULTIPLE),
        THREADED(idle_openmp_threads, MPI_THREAD_MULTIPLE),
        THREADED(two_blocked_threads, MPI_THREAD_MULTIPLE),
    };
    return play(argc, argv, scenes, sizeof scenes);
}
