/* Correct programs that lead the recorder through its corners. The argument picks one. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
static int rank, word;

static void report_and_rest(void)
{
    printf("ready %d %d\n", rank, getpid());
    fflush(stdout);
    while (access("stop", F_OK) != 0) usleep(20000);
}

static void tell_self(MPI_Comm *comm, int *code, ...)
{
    MPI_Request request;
    MPI_Isend(&word, 1, MPI_INT, 0, 5, MPI_COMM_SELF, &request);
    MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
}

/* One rank: fails in harmless ways, sends from an error handler, and leaves a cancel unfinished. */
static void errors(void)
{
    MPI_File file;
    MPI_File_open(WORLD, "absent", MPI_MODE_RDONLY, MPI_INFO_NULL, &file);

    MPI_Comm handled, lenient, cancelling;
    MPI_Errhandler handler;
    MPI_Request receive, cancelled;
    MPI_Comm_dup(WORLD, &handled);
    MPI_Comm_create_errhandler(tell_self, &handler);
    MPI_Comm_set_errhandler(handled, handler);
    MPI_Irecv(&rank, 1, MPI_INT, 0, 5, MPI_COMM_SELF, &receive);
    MPI_Send(&word, 1, MPI_INT, 99, 0, handled);

    MPI_Comm_dup(WORLD, &lenient);
    MPI_Comm_set_errhandler(lenient, MPI_ERRORS_RETURN);
    MPI_Send(&word, 1, (MPI_Datatype)12345, 0, 0, lenient);

    MPI_Comm_dup(WORLD, &cancelling);
    MPI_Comm_set_name(cancelling, "cancelling");
    MPI_Irecv(&word, 1, MPI_INT, 0, 0, cancelling, &cancelled);
    MPI_Cancel(&cancelled);
    report_and_rest();
}

/* Asks the library to complain of anything that is left when the session ends. */
static int strict_session(void)
{
    MPI_Info info;
    MPI_Session session;
    MPI_Info_create(&info);
    MPI_Info_set(info, "strict_finalize", "true");
    MPI_Session_init(info, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Info_free(&info);
    return MPI_Session_finalize(&session);
}

/* Two ranks. Open MPI 5.0.11 hangs here by itself. */
static int partitioned(void)
{
    static int words[100];
    MPI_Request request;
    MPI_Comm_rank(WORLD, &rank);
    if (rank == 0) {
        MPI_Psend_init(words, 4, 25, MPI_INT, 1, 0, WORLD, MPI_INFO_NULL, &request);
        MPI_Start(&request); /* partitioned */
        MPI_Pready_range(0, 3, request);
    } else {
        MPI_Precv_init(words, 4, 25, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL, &request);
        MPI_Start(&request);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
    return MPI_Finalize();
}

/* Two ranks. The receive is for more than 2^32 bytes, and stays pending. */
static int large_counts(void)
{
    static int out[8], in[8];
    const MPI_Count huge = 5000000000, counts[] = {1, 3};
    const MPI_Aint places[] = {0, 4};
    MPI_Comm_rank(WORLD, &rank);
    MPI_Count mine[] = {counts[rank], counts[rank]}, blocks[2];
    MPI_Alltoallv_c(out, counts, places, MPI_INT, in, mine, places, MPI_INT, WORLD); /* large varied */

    MPI_Comm ring;
    MPI_Cart_create(WORLD, 1, (int[]){2}, (int[]){1}, 0, &ring);
    MPI_Neighbor_alltoall(out, 3, MPI_INT, in, 3, MPI_INT, ring); /* neighbours */
    MPI_Comm_free(&ring);

    MPI_Datatype pair, outer, inner;
    MPI_Type_contiguous_c(2, MPI_INT, &pair);
    MPI_Type_contiguous_c(huge, pair, &outer);
    MPI_Type_get_contents_c(outer, 0, 0, 1, 1, NULL, NULL, blocks, &inner); /* large contents */
    MPI_Type_free(&outer), MPI_Type_free(&pair);

    MPI_Request request;
    void *room = mmap(NULL, huge, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    MPI_Irecv_c(room, huge, MPI_BYTE, 1 - rank, 9, WORLD, &request);
    MPI_Send_c(out, 5, MPI_INT, 1 - rank, 8, WORLD); /* large send */
    report_and_rest();
    MPI_Recv_c(in, 5, MPI_INT, 1 - rank, 8, WORLD, MPI_STATUS_IGNORE);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}

int main(int argc, char **argv)
{
    if (strcmp(argv[1], "session") == 0) return strict_session();
    MPI_Init(&argc, &argv);
    if (strcmp(argv[1], "partitioned") == 0) return partitioned();
    if (strcmp(argv[1], "large") == 0) return large_counts();
    errors();
}
