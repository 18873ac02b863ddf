/* Makes one object of each kind, and frees them only if it is given an argument. */
#include <mpi.h>
#include <stddef.h>

#define WORLD MPI_COMM_WORLD
static MPI_Comm freed_late[2];

static void add(void *in, void *inout, int *count, MPI_Datatype *type) {}
static void ignore(MPI_Comm *comm, int *code, ...) {}

static int free_comm(MPI_Comm owner, int key, void *comm, void *extra)
{
    return MPI_Comm_free(comm);
}

/* None of these is a leak. */
static void tidy_things(void)
{
    MPI_Group world, none;
    MPI_Comm_group(WORLD, &world);
    MPI_Group_difference(world, world, &none);
    MPI_Group_free(&world);
    MPI_Errhandler predefined;
    MPI_Comm_get_errhandler(WORLD, &predefined);
    MPI_Comm null, outer;
    MPI_Comm_split(WORLD, MPI_UNDEFINED, 0, &null);

    /* MPICH serves this with sends, receives and datatypes of its own, from inside the wait. */
    MPI_File shared;
    MPI_Datatype every_other;
    MPI_Request request;
    int rank, words[8] = {0};
    MPI_Comm_rank(WORLD, &rank);
    MPI_Type_create_resized(MPI_INT, 0, 8, &every_other);
    MPI_Type_commit(&every_other);
    MPI_File_open(WORLD, "shared", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &shared);
    MPI_File_set_view(shared, 4 * rank, MPI_INT, every_other, "native", MPI_INFO_NULL);
    MPI_File_iwrite_all(shared, words, 8, MPI_INT, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_close(&shared);
    MPI_Type_free(&every_other);

    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_comm, &key, NULL);
    MPI_Comm_dup(WORLD, &freed_late[0]);
    MPI_Comm_dup(WORLD, &freed_late[1]);
    MPI_Comm_dup(WORLD, &outer);
    MPI_Comm_set_attr(outer, key, &freed_late[0]);
    MPI_Comm_free(&outer);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, &freed_late[1]);
}

int main(int argc, char **argv)
{
    MPI_Info hints, empty;
    MPI_Comm comm;
    MPI_Group group, same;
    MPI_Datatype types[3], outer, inner, elementary, viewed;
    MPI_Op op;
    MPI_Errhandler handler;
    MPI_Win window;
    MPI_File file;
    MPI_Request persistent, forgotten, waited, freed;
    MPI_Offset offset;
    char representation[MPI_MAX_DATAREP_STRING];
    int rank, word = 0, *base;

    MPI_Init(&argc, &argv);
    tidy_things();
    MPI_Info_create(&hints); /* info 1 */
    MPI_Info_set(hints, "colour", "deep red");
    MPI_Info_create(&empty); /* info 1 */
    MPI_Comm_dup(WORLD, &comm); /* communicator 1 */
    MPI_Comm_group(WORLD, &same);
    MPI_Comm_group(WORLD, &group); /* group 1 */
    MPI_Group_free(&same);
    for (int i = 0; i < 3; i++)
        MPI_Type_contiguous(i + 2, MPI_INT, &types[i]); /* datatype 3 */
    MPI_Type_dup(types[0], &outer);
    MPI_Type_get_contents(types[0], 1, 0, 1, &word, NULL, &inner);
    MPI_Type_get_contents(outer, 0, 0, 1, NULL, NULL, &inner); /* datatype 1 */
    MPI_Type_commit(&outer);
    MPI_Op_create(add, 1, &op); /* op 1 */
    MPI_Comm_create_errhandler(ignore, &handler); /* errhandler 1 */
    MPI_Win_allocate(8, 1, MPI_INFO_NULL, WORLD, &base, &window); /* window 1 */
    MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, hints, &file); /* file 1 */
    MPI_File_set_view(file, 0, MPI_INT, outer, "native", MPI_INFO_NULL);
    MPI_File_get_view(file, &offset, &elementary, &viewed, representation); /* datatype 1 */
    MPI_Type_free(&outer);
    MPI_Recv_init(&word, 1, MPI_INT, 0, 0, WORLD, &persistent); /* request 1 */
    /* Between ranks that have met, these finish at once, and MPI gives them the same handle. */
    MPI_Comm_rank(WORLD, &rank);
    MPI_Isend(NULL, 0, MPI_INT, 1 - rank, 0, WORLD, &waited);
    MPI_Isend(NULL, 0, MPI_INT, 1 - rank, 0, WORLD, &freed);
    MPI_Isend(NULL, 0, MPI_INT, 1 - rank, 0, WORLD, &forgotten); /* request 1 */
    MPI_Wait(&waited, MPI_STATUS_IGNORE);
    MPI_Request_free(&freed);
    for (int i = 0; i < 3; i++) MPI_Recv(NULL, 0, MPI_INT, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);

    if (argc > 1) {
        MPI_Wait(&forgotten, MPI_STATUS_IGNORE);
        MPI_Request_free(&persistent);
        MPI_File_close(&file);
        MPI_Win_free(&window);
        MPI_Errhandler_free(&handler);
        MPI_Op_free(&op);
        for (int i = 0; i < 3; i++) MPI_Type_free(&types[i]);
        MPI_Type_free(&viewed);
        MPI_Type_free(&inner);
        MPI_Group_free(&group);
        MPI_Comm_free(&comm);
        MPI_Info_free(&empty);
        MPI_Info_free(&hints);
    }
    MPI_Finalize();
    return 0;
}
