// Handles inside C++ objects. It prints what MPI says of them, and waits.
#include <mpi.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cstdio>

MPI::Cartcomm line;
MPI::Datatype triple;
MPI::Request request;
MPI::Status status;

// A template's argument keeps no typedef.
template <class T> struct Box { T content; };
Box<MPI_Comm> box;
struct ompi_communicator_t *bare[2] = {(MPI_Comm)0xdead, nullptr};

// Not mpi_f08's type, though Fortran would spell it so.
struct mpi_op { int code; } own = {3};

int main(int argc, char **argv)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    MPI::Init(argc, argv);
    int size = 1, data[3] = {};
    bool periodic = true;
    line = MPI::COMM_WORLD.Create_cart(1, &size, &periodic, false);
    line.Set_name("line");
    triple = MPI::INT.Create_contiguous(3);
    line.Sendrecv_replace(data, 3, MPI::INT, 0, 6, 0, 6, status);
    request = line.Irecv(data, 3, MPI::INT, 0, 21);
    box.content = line;
    printf("expect <communicator \"line\": rank %d of %d, world rank 0, Cartesian 1>\n", line.Get_rank(), line.Get_size());
    printf("expect <datatype: contiguous of MPI_INT, %d bytes, extent 12, not committed>\n", triple.Get_size());
    printf("expect <receive: from rank 0, tag 21, 3 x MPI_INT, 12 bytes, on line, pending>\n");
    printf("expect <status: source %d, tag %d, %d bytes\n", status.Get_source(), status.Get_tag(), status.Get_count(MPI::BYTE));
    printf("expect <communicator \"line\"\n");
    printf("expect {0xdead <invalid MPI_Comm>, 0x0 <invalid MPI_Comm>}\n");
    printf("expect <datatype: contiguous of MPI_INT\n");
    printf("expect {code = 3}\n");
    printf("ready 0 %d\n", getpid()), fflush(stdout);
    for (;;) pause();
}
