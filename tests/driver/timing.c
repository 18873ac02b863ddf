/* timing PLUGIN RECORDING COMM ERRHANDLER REQUEST STATUS: times the four queries of mpidbg.h. */
#include "debugger.h"
#include "mpidbg.h"

#include <time.h>

enum { RUNS = 200 };

static double microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

/* The answers are left to the end of the process. */
#define TIME(kind, handle)                                                                                        \
    {                                                                                                             \
        struct mpidbg_##kind##_info_t *answer;                                                                    \
        mqs_taddr_t address = strtoul(handle, NULL, 0);                                                           \
        double start = microseconds();                                                                            \
        for (int run = 0; run < RUNS; run++)                                                                      \
            CHECK(PLUGIN(mpidbg_##kind##_query)(&image, image.info, &process, process.info, address, &answer) == 0); \
        printf("mpidbg_" #kind "_query %f\n", (microseconds() - start) / RUNS);                                   \
    }

int main(int argc, char **argv)
{
    CHECK(argc == 7 && (plugin = dlopen(argv[1], RTLD_NOW)));
    load_process(argv[2]);
    CHECK(PLUGIN(mpidbg_init_once)(&basic_callbacks) == MPIDBG_SUCCESS);
    CHECK(PLUGIN(mpidbg_init_per_image)(&image, &image_callbacks, NULL) == MPIDBG_SUCCESS);
    CHECK(PLUGIN(mpidbg_init_per_process)(&process, &process_callbacks, NULL) == MPIDBG_SUCCESS);
    TIME(comm, argv[3]) TIME(errhandler, argv[4]) TIME(request, argv[5]) TIME(status, argv[6])
    return 0;
}
