/*
 * Each rank says where it is once MPI_Init has returned. Then, by its argument:
 *   abort  the last rank calls MPI_Abort with code 7
 *   echo   rank 0 repeats its standard input
 *   wait   every rank sleeps until it is killed
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    const char *task = argc > 1 ? argv[1] : "";
    char host[256], line[256];
    int rank, size;

#ifdef THREADED
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
#else
    MPI_Init(&argc, &argv);
#endif
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    gethostname(host, sizeof host);
    printf("I am %d %s %d %s\n", rank, host, getpid(), realpath("/proc/self/exe", NULL));
    fflush(stdout);

    if (strcmp(task, "abort") == 0 && rank == size - 1)
        MPI_Abort(MPI_COMM_WORLD, 7);
    while (strcmp(task, "echo") == 0 && rank == 0 && fgets(line, sizeof line, stdin))
        printf("read %s", line);
    while (strcmp(task, "wait") == 0)
        pause();
    /* After a message over TCP, Debian's MPICH may hang in MPI_Finalize by a race of its own. */
    if (*task)
        MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
