/* With -DLIBRARY, an MPI whose binary interface is none of the known ones. Else, its user, which
 * is also built as a module for itself to load once MPI has started. */
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

int MPI_Init(void *, void *);
int MPI_Initialized(int *);
int MPI_Sendrecv(long, long, long, long, long, long, long, long, long, long, long, long);

#ifdef LIBRARY
int PMPI_Init(void *argc, void *argv)
{
    return 0;
}

int MPI_Init(void *argc, void *argv)
{
    return PMPI_Init(argc, argv);
}

int MPI_Initialized(int *flag)
{
    *flag = 1;
    return 0;
}

int MPI_Sendrecv(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j,
                 long k, long l)
{
    return printf("got %ld %ld %ld %ld %ld %ld %ld %ld %ld %ld %ld %ld\n", a, b, c, d, e, f, g, h, i,
                  j, k, l);
}
#else
/* As mpi4py does, to learn whether the library has it. */
int MPI_Send_c(void) __attribute__((weak));

void use_mpi(void)
{
    int started;
    MPI_Initialized(&started);
    if (started && MPI_Send_c) MPI_Send_c();
}

int main(void)
{
    MPI_Init(NULL, NULL);
    if (MPI_Send_c) MPI_Send_c();
    ((void (*)(void))dlsym(dlopen("./module.so", RTLD_NOW), "use_mpi"))();
    printf("returned %d\n", MPI_Sendrecv(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 0));
    fflush(stdout);
    pause();
}
#endif
