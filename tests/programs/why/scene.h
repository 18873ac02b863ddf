/* The frame of a program that plays the scene named by its argument.
 *
 * In a scene that hangs, a comment "at: RANKS" marks the line where those ranks end up. The tests
 * read the expected calls and lines from these comments.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE
#define SCENE(name) {#name, name, MPI_THREAD_SINGLE}
#define THREADED(name, level) {#name, name, level}

/* More ints than any transport sends without waiting for the receive. */
#define LARGE (1 << 18)

struct scene {
    const char *name;
    void (*play)(void);
    int level;
};

static int rank, size, left, right, value;
static int out[LARGE], in[LARGE];

static int play(int argc, char **argv, const struct scene *scenes, size_t bytes)
{
    for (size_t i = 0; argc == 2 && i < bytes / sizeof *scenes; i++) {
        if (strcmp(argv[1], scenes[i].name) != 0)
            continue;
        int provided;
        MPI_Init_thread(&argc, &argv, scenes[i].level, &provided);
        MPI_Comm_rank(WORLD, &rank);
        MPI_Comm_size(WORLD, &size);
        left = (rank + size - 1) % size;
        right = (rank + 1) % size;
        MPI_Barrier(WORLD);
        printf("playing %d %d\n", rank, getpid());
        fflush(stdout);
        scenes[i].play();
        MPI_Finalize();
        return 0;
    }
    fprintf(stderr, "no such scene\n");
    return 1;
}
