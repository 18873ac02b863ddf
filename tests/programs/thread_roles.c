/* Rank 0 has a thread of each kind that a diagnosis must tell apart. Rank 1 computes inside MPI. */
#include <mpi.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static sem_t never;
static volatile int forever = 1;

static void *wait_for_a_thread(void *unused)
{
    sem_wait(&never);
    return unused;
}

static void *wait_for_an_hour(void *unused)
{
    sem_timedwait(&never, &(struct timespec){.tv_sec = time(NULL) + 3600});
    return unused;
}

static void *wait_for_a_message(void *unused)
{
    MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return unused;
}

/* It sleeps, as a wait loop may, but it is the program's own code. */
static void slow_operator(void *in, void *out, int *count, MPI_Datatype *type)
{
    while (forever)
        usleep(100);
}

int main(int argc, char **argv)
{
    int rank, level, sum = 0;
    pthread_t thread;
    MPI_Op op;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    printf("pid %d %d\n", rank, getpid());
    fflush(stdout);
    if (rank == 0) {
#pragma omp parallel num_threads(2) reduction(+ : sum)
        sum += forever;
        sem_init(&never, 0, 0);
        pthread_create(&thread, NULL, wait_for_a_thread, NULL);
        pthread_create(&thread, NULL, wait_for_an_hour, NULL);
        pthread_create(&thread, NULL, wait_for_a_message, NULL);
        pthread_join(thread, NULL);
    } else {
        MPI_Op_create(slow_operator, 1, &op);
        MPI_Reduce_local(&rank, &sum, 1, MPI_INT, op);
    }
    return sum;
}
