/* Healthy jobs that simple rules mistake for deadlocks. Each repeats its round until a file called
 * "stop" appears, checks every result, and then prints "right". */
#define _GNU_SOURCE
#include "scene.h"
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>

static void check(int holds)
{
    if (!holds)
        MPI_Abort(WORLD, 1);
}

static void repeat(void (*round)(int), int rounds_between_checks)
{
    for (int stop = 0, number = 0; !stop;) {
        for (int i = 0; i < rounds_between_checks; i++)
            round(number = (number + 1) % 1000000);
        stop = access("stop", F_OK) == 0;
        MPI_Allreduce(MPI_IN_PLACE, &stop, 1, MPI_INT, MPI_MAX, WORLD);
    }
    printf("right on rank %d\n", rank); /* one write, where puts would make two */
}

/* The token goes once round the ring, and each rank adds one. */
static void pass_token(int number)
{
    if (rank > 0)
        MPI_Recv(&number, 1, MPI_INT, left, 0, WORLD, IGNORE);
    value = number + 1;
    MPI_Send(&value, 1, MPI_INT, right, 0, WORLD);
    if (rank == 0) {
        MPI_Recv(&value, 1, MPI_INT, left, 0, WORLD, IGNORE);
        check(value == number + size);
    }
}

static void ping_pong_beside_idle_receive(void)
{
    MPI_Request idle;
    MPI_Irecv(in, 1, MPI_INT, left, 99, WORLD, &idle);
    repeat(pass_token, 1000);
    MPI_Send(out, 1, MPI_INT, right, 99, WORLD);
    MPI_Wait(&idle, IGNORE);
}

static void crowded_on_one_core(void)
{
    cpu_set_t cores;
    sched_getaffinity(0, sizeof cores, &cores);
    for (int core = 0; CPU_COUNT(&cores) > 1; core++)
        CPU_CLR(core, &cores);
    check(sched_setaffinity(0, sizeof cores, &cores) == 0);
    repeat(pass_token, 1);
}

static void sum(int number)
{
    MPI_Allreduce(&number, &value, 1, MPI_INT, MPI_SUM, WORLD);
    check(value == number * size);
}

static void allreduce_loop(void)
{
    repeat(sum, 200);
}

static void sum_after_a_nap(int number)
{
    if (rank == number % size)
        usleep(400000);
    sum(number);
}

static void slow_rank(void)
{
    repeat(sum_after_a_nap, 1);
}

static void exchange_synchronously(int number)
{
    if (rank == 1)
        MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, IGNORE);
    MPI_Ssend(&number, 1, MPI_INT, right, 0, WORLD);
    if (rank == 0)
        MPI_Recv(&value, 1, MPI_INT, 1, 0, WORLD, IGNORE);
    check(value == number);
}

static void synchronous_sends(void)
{
    repeat(exchange_synchronously, 200);
}

static void transfer(int number)
{
    enum { COUNT = 1 << 26 };
    static int data[COUNT];
    if (rank == number % 2) {
        data[COUNT - 1] = number;
        MPI_Send(data, COUNT, MPI_INT, right, 0, WORLD);
    } else {
        MPI_Recv(data, COUNT, MPI_INT, left, 0, WORLD, IGNORE);
        check(data[COUNT - 1] == number);
    }
}

static void large_transfer(void)
{
    repeat(transfer, 2);
}

/* Rank 1 waits for rank 0, which polls for a while before it gives up and sends. */
static void poll_then_send(int number)
{
    if (rank == 0)
        for (double until = MPI_Wtime() + 0.3; MPI_Wtime() < until;)
            MPI_Iprobe(1, 5, WORLD, &value, IGNORE);
    pass_token(number);
}

static void polling(void)
{
    repeat(poll_then_send, 1);
}

static void *send_late(void *number)
{
    usleep(300000);
    MPI_Send(number, 1, MPI_INT, 1, 0, WORLD);
    return NULL;
}

static sem_t rung;

static void ring(int signal)
{
    (void)signal, sem_post(&rung);
}

static void *send_on_alarm(void *number)
{
    signal(SIGALRM, ring), alarm(1);
    while (sem_wait(&rung)) {}
    MPI_Send(number, 1, MPI_INT, 1, 0, WORLD);
    return NULL;
}

static void *(*sender)(void *) = send_late;

/* Both main threads receive first. */
static void released_by_thread(int number)
{
    pthread_t thread;
    if (rank == 0)
        pthread_create(&thread, NULL, sender, &number);
    MPI_Recv(&value, 1, MPI_INT, left, 0, WORLD, IGNORE);
    check(value == number);
    if (rank == 0)
        pthread_join(thread, NULL);
    else
        MPI_Send(&value, 1, MPI_INT, 0, 0, WORLD);
}

static void second_thread(void)
{
    repeat(released_by_thread, 1);
}

static void thread_woken_by_timer(void)
{
    sem_init(&rung, 0, 0);
    sender = send_on_alarm;
    repeat(released_by_thread, 1);
}

/* Ranks 0 and 1 seem to wait for each other, but rank 1's barrier goes on behind its receive. */
static void barrier_behind_receive(int number)
{
    MPI_Request barrier;
    if (rank == 3)
        usleep(300000);
    MPI_Ibarrier(WORLD, &barrier);
    if (rank == 1 || rank == 2) {
        MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, IGNORE);
        check(value == number);
    }
    MPI_Wait(&barrier, IGNORE);
    for (int peer = 1; rank == 0 && peer < 3; peer++)
        MPI_Send(&number, 1, MPI_INT, peer, 0, WORLD);
}

static void background_collective(void)
{
    repeat(barrier_behind_receive, 1);
}

static void add_slowly(void *from, void *to, int *count, MPI_Datatype *type)
{
    usleep(200000);
    for (int i = 0; *type == MPI_INT && i < *count; i++)
        ((int *)to)[i] += ((int *)from)[i];
}

static void sum_slowly(int number)
{
    MPI_Op slow;
    MPI_Request request;
    MPI_Op_create(add_slowly, 1, &slow);
    MPI_Iallreduce(&number, &value, 1, MPI_INT, slow, WORLD, &request);
    MPI_Wait(&request, IGNORE);
    MPI_Op_free(&slow);
    check(value == number * size);
}

static void slow_reduction_operator(void)
{
    repeat(sum_slowly, 1);
}

static void sum_on_a_copy(int number)
{
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    MPI_Allreduce(&number, &value, 1, MPI_INT, MPI_SUM, copy);
    MPI_Comm_free(&copy);
    check(value == number * size);
}

static void short_lived_communicators(void)
{
    repeat(sum_on_a_copy, 20);
}

/* The scenes from here on stand still until the file appears, however long that takes. */
static void pause_until_stopped(void)
{
    printf("pausing on rank %d\n", rank), fflush(stdout);
    while (access("stop", F_OK) != 0)
        usleep(20000);
}

static void add_after_a_pause(void *from, void *to, int *count, MPI_Datatype *type)
{
    if (rank == 0)
        pause_until_stopped();
    add_slowly(from, to, count, type);
}

static void pause_in_reduction_operator(void)
{
    MPI_Op paused;
    MPI_Op_create(add_after_a_pause, 1, &paused);
    out[0] = rank + 1;
    MPI_Allreduce(out, in, LARGE, MPI_INT, paused, WORLD);
    check(in[0] == size * (size + 1) / 2);
    repeat(sum, 1);
}

/* The receive has matched, but most transports move the data only inside the sender's calls. */
static void pause_in_mid_transfer(void)
{
    MPI_Request request;
    out[LARGE - 1] = 7;
    if (rank == 0) {
        MPI_Isend(out, LARGE, MPI_INT, 1, 0, WORLD, &request);
        pause_until_stopped();
        MPI_Wait(&request, IGNORE);
    } else {
        MPI_Recv(in, LARGE, MPI_INT, 0, 0, WORLD, IGNORE);
        check(in[LARGE - 1] == 7);
    }
    repeat(sum, 1);
}

static void pause_before_receive(void)
{
    if (rank == 1)
        pause_until_stopped();
    repeat(exchange_synchronously, 1);
}

/* Rank 1's messages have matched unseen, and the recorder's sums cannot give their tags back. */
static void pause_beside_irregular_tags(void)
{
    static const int tags[] = {0, 13, 65};
    MPI_Request requests[4];
    if (rank == 0) {
        for (int i = 0; i < 3; i++)
            MPI_Irecv(&in[i], 1, MPI_INT, 1, tags[i], WORLD, &requests[i]);
        MPI_Irecv(&in[3], 1, MPI_INT, 2, 1, WORLD, &requests[3]);
        MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
        MPI_Send(out, 1, MPI_INT, 1, 1, WORLD);
    } else if (rank == 1) {
        for (int i = 0; i < 3; i++)
            MPI_Send(out, 1, MPI_INT, 0, tags[i], WORLD);
        MPI_Recv(in, 1, MPI_INT, 0, 1, WORLD, IGNORE);
    } else {
        pause_until_stopped();
        MPI_Send(out, 1, MPI_INT, 0, 1, WORLD);
    }
    repeat(sum, 1);
}

static void *send_after_a_pause(void *number)
{
    pause_until_stopped();
    return send_late(number);
}

static void pause_in_second_thread(void)
{
    sender = send_after_a_pause;
    repeat(released_by_thread, 1);
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        SCENE(ping_pong_beside_idle_receive), SCENE(crowded_on_one_core), SCENE(allreduce_loop),
        SCENE(slow_rank), SCENE(synchronous_sends), SCENE(large_transfer), SCENE(polling),
        SCENE(background_collective), SCENE(slow_reduction_operator),
        SCENE(short_lived_communicators), THREADED(second_thread, MPI_THREAD_MULTIPLE),
        THREADED(thread_woken_by_timer, MPI_THREAD_MULTIPLE),
        SCENE(pause_in_reduction_operator), SCENE(pause_in_mid_transfer),
        SCENE(pause_before_receive), THREADED(pause_in_second_thread, MPI_THREAD_MULTIPLE),
        SCENE(pause_beside_irregular_tags),
    };
    return play(argc, argv, scenes, sizeof scenes);
}
