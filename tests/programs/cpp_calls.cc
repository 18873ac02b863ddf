// As calls.c, from a template, from a thread's lambda, and through the C++ bindings.
#include <mpi.h>
#include <unistd.h>

#include <cstdio>
#include <thread>

namespace halo {
template <typename T> struct Grid {
    T edge{};
    __attribute__((noinline)) T exchange()
    {
        MPI_Recv(&edge, sizeof edge, MPI_BYTE, 1, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // rank 0: MPI_Recv
        return edge;
    }
};
} // namespace halo

static void throw_code(MPI_Comm *, int *code, ...) { throw *code; }

int main(int argc, char **argv)
{
    int rank, level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    try {
        MPI_Errhandler thrower;
        MPI_Comm_create_errhandler(throw_code, &thrower);
        MPI_Comm_set_errhandler(MPI_COMM_SELF, thrower);
        return MPI_Send(&rank, 1, MPI_INT, 99, 0, MPI_COMM_SELF);
    } catch (int) {
    }
    std::printf("pid %d %d\n", rank, getpid());
    std::fflush(stdout);
    if (rank == 0) {
        halo::Grid<double>().exchange();
    } else if (rank == 1) {
        std::thread([] {
            MPI_Probe(0, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // rank 1: MPI_Probe
            std::puts("probed");
        }).join();
    } else {
        MPI::COMM_WORLD.Barrier(); // rank 2: MPI_Barrier
    }
    MPI_Finalize();
}
