/* Notices any trace of being looked at: a lost signal, or a system call that fails with EINTR.
 * It reports on SIGTERM. It needs no MPI. */
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

static atomic_long sent, received, interrupted;
static atomic_bool finishing;
static const struct timespec an_hour = {3600, 0}, a_moment = {0, 20000};

static void count_if_interrupted(long result)
{
    interrupted += result < 0 && errno == EINTR;
}

static void *wait_in_epoll(void *unused)
{
    struct epoll_event event;
    for (int set = epoll_create1(0);;)
        count_if_interrupted(epoll_wait(set, &event, 1, -1));
    return unused;
}

static void *wait_for_a_signal(void *unused)
{
    sigset_t none;
    for (sigemptyset(&none);;)
        count_if_interrupted(sigtimedwait(&none, NULL, &an_hour));
    return unused;
}

static void *wait_on_a_socket(void *unused)
{
    int ends[2];
    char byte;
    struct timeval timeout = {3600, 0};
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    for (;;)
        count_if_interrupted(recv(ends[0], &byte, 1, 0));
    return unused;
}

static void count_signal(int number)
{
    received += number == SIGRTMIN;
}

/* A signal that a thread sends itself is handled before the call returns. */
static void *signal_self(void *unused)
{
    while (!finishing) {
        for (int burst = 0; burst < 50; burst++)
            sent += raise(SIGRTMIN) == 0;
        nanosleep(&a_moment, NULL);
    }
    return unused;
}

static void *end_at_once(void *unused)
{
    return unused;
}

static void *start_threads(void *unused)
{
    for (pthread_t thread;; nanosleep(&a_moment, NULL))
        if (pthread_create(&thread, NULL, end_at_once, NULL) == 0)
            pthread_join(thread, NULL);
    return unused;
}

int main(void)
{
    void *(*jobs[])(void *) = {wait_in_epoll, wait_for_a_signal, wait_on_a_socket, start_threads, signal_self};
    pthread_t thread;
    sigset_t end;
    int number;
    sigemptyset(&end);
    sigaddset(&end, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &end, NULL);
    signal(SIGRTMIN, count_signal);
    for (size_t job = 0; job < sizeof jobs / sizeof *jobs; job++)
        pthread_create(&thread, NULL, jobs[job], NULL);
    printf("pid 0 %d\n", getpid());
    fflush(stdout);
    sigwait(&end, &number);
    finishing = 1;
    pthread_join(thread, NULL);
    printf("sent %ld\nlost %ld\ninterrupted %ld\n", sent, sent - received, interrupted);
    return 0;
}
