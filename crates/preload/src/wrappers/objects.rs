//! Constructors and destructors.

use crate::function::wrappers;
use crate::handlers::general::{general, set_communicator_name};
use crate::handlers::{datatypes, fortran};

wrappers! {
    Comm_dup => general [Comm, NewComm(Copy)] collective calls_back;
    Comm_dup_with_info => general [Comm, X, NewComm(Copy)] collective calls_back;
    Comm_idup => general [Comm, NewComm(Copy), Request] collective calls_back;
    Comm_idup_with_info => general [Comm, X, NewComm(Copy), Request] collective calls_back;
    Comm_split => general [Comm, X, X, NewComm(Parent)] barrier;
    Comm_split_type => general [Comm, X, X, X, NewComm(Parent)] collective;
    Comm_create => general [Comm, X, NewComm(Parent)] collective;
    Cart_create => general [Comm, X, X, X, X, NewComm(Parent)] collective;
    Cart_sub => general [Comm, X, NewComm(Parent)] collective;
    Graph_create => general [Comm, X, X, X, X, NewComm(Parent)] collective;
    Dist_graph_create => general [Comm, X, X, X, X, X, X, X, NewComm(Parent)] collective;
    Dist_graph_create_adjacent => general [Comm, X, X, X, X, X, X, X, X, NewComm(Parent)] collective;
    Intercomm_merge => general [Comm, X, NewComm(Parent)] collective;
    Intercomm_create => general [Comm, X, X, X, X, NewComm(Members)] collective unmodelled;
    Comm_create_group => general [Comm, X, Tag, NewComm(Members)] unmodelled;
    Comm_create_from_group => general [X, StringTag, X, X, NewComm(Members)] unmodelled;
    Intercomm_create_from_groups => general [X, X, X, X, StringTag, X, X, NewComm(Members)] unmodelled;
    Comm_spawn => general [X, X, X, X, Root, Comm, NewComm(Connection)] collective unmodelled;
    Comm_spawn_multiple => general [X, X, X, X, X, Root, Comm, NewComm(Connection)] collective unmodelled;
    Comm_accept => general [X, X, Root, Comm, NewComm(Connection)] collective unmodelled;
    Comm_connect => general [X, X, Root, Comm, NewComm(Connection)] collective unmodelled;
    Comm_join => general [X, NewComm(Connection)] unmodelled;
    Comm_free => general [Free(Object::Communicator)] calls_back unmodelled;
    Comm_disconnect => general [Free(Object::Communicator)] calls_back unmodelled;
    Comm_set_name => set_communicator_name;
    Comm_set_info => general [Comm] collective;

    Comm_group => general [X, New(Object::Group)];
    Comm_remote_group => general [X, New(Object::Group)];
    Win_get_group => general [X, New(Object::Group)];
    File_get_group => general [X, New(Object::Group)];
    Group_union => general [X, X, New(Object::Group)];
    Group_intersection => general [X, X, New(Object::Group)];
    Group_difference => general [X, X, New(Object::Group)];
    Group_incl => general [X, X, X, New(Object::Group)];
    Group_excl => general [X, X, X, New(Object::Group)];
    Group_range_incl => general [X, X, X, New(Object::Group)];
    Group_range_excl => general [X, X, X, New(Object::Group)];
    Group_from_session_pset => general [X, X, New(Object::Group)];
    Group_free => general [Free(Object::Group)];

    Type_contiguous, Type_contiguous_c => general [X, X, New(Object::Datatype)];
    Type_vector, Type_vector_c => general [X, X, X, X, New(Object::Datatype)];
    Type_create_hvector, Type_create_hvector_c => general [X, X, X, X, New(Object::Datatype)];
    Type_indexed, Type_indexed_c => general [X, X, X, X, New(Object::Datatype)];
    Type_create_hindexed, Type_create_hindexed_c => general [X, X, X, X, New(Object::Datatype)];
    Type_create_indexed_block, Type_create_indexed_block_c => general [X, X, X, X, New(Object::Datatype)];
    Type_create_hindexed_block, Type_create_hindexed_block_c => general [X, X, X, X, New(Object::Datatype)];
    Type_create_struct, Type_create_struct_c => general [X, X, X, X, New(Object::Datatype)];
    Type_create_subarray, Type_create_subarray_c => general [X, X, X, X, X, X, New(Object::Datatype)];
    Type_create_darray, Type_create_darray_c => general [X, X, X, X, X, X, X, X, X, New(Object::Datatype)];
    Type_create_resized, Type_create_resized_c => general [X, X, X, New(Object::Datatype)];
    Type_hvector => general [X, X, X, X, New(Object::Datatype)];
    Type_hindexed => general [X, X, X, X, New(Object::Datatype)];
    Type_struct => general [X, X, X, X, New(Object::Datatype)];
    Type_dup => general [X, New(Object::Datatype)] calls_back;
    Type_get_contents, Type_get_contents_c => datatypes::get_contents;
    Type_set_name => datatypes::rename;
    Type_free => general [Free(Object::Datatype)] calls_back;

    Op_create, Op_create_c => general [X, X, New(Object::Op)];
    Op_free => general [Free(Object::Op)];

    Info_create => general [New(Object::Info)];
    Info_create_env => general [X, X, New(Object::Info)];
    Info_dup => general [X, New(Object::Info)];
    Comm_get_info => general [X, New(Object::Info)];
    Win_get_info => general [X, New(Object::Info)];
    File_get_info => general [X, New(Object::Info)];
    Session_get_info => general [X, New(Object::Info)];
    Session_get_pset_info => general [X, X, New(Object::Info)];
    Get_hw_resource_info => general [New(Object::Info)];
    Info_free => general [Free(Object::Info)];

    Comm_create_errhandler => general [X, New(Object::ErrorHandler)];
    Comm_get_errhandler => general [X, New(Object::ErrorHandler)];
    Win_create_errhandler => general [X, New(Object::ErrorHandler)];
    Win_get_errhandler => general [X, New(Object::ErrorHandler)];
    File_create_errhandler => general [X, New(Object::ErrorHandler)];
    File_get_errhandler => general [X, New(Object::ErrorHandler)];
    Session_create_errhandler => general [X, New(Object::ErrorHandler)];
    Session_get_errhandler => general [X, New(Object::ErrorHandler)];
    Errhandler_create => general [X, New(Object::ErrorHandler)];
    Errhandler_free => general [Free(Object::ErrorHandler)];

    // Replacing or deleting an attribute runs its callback, which may free objects.
    Comm_set_attr => general [] calls_back;
    Comm_delete_attr => general [] calls_back;
    Attr_put => general [] calls_back;
    Attr_delete => general [] calls_back;
    Type_set_attr => general [] calls_back;
    Type_delete_attr => general [] calls_back;
    Win_set_attr => general [] calls_back;
    Win_delete_attr => general [] calls_back;
}

wrappers! { @fortran
    // Open MPI's bindings make these with no C function. `mpi_f08` uses the second name.
    Comm_create_errhandler: mpi_comm_create_errhandler_, ompi_comm_create_errhandler_f => fortran::create_error_handler [];
    Win_create_errhandler: mpi_win_create_errhandler_, ompi_win_create_errhandler_f => fortran::create_error_handler [];
    File_create_errhandler: mpi_file_create_errhandler_, ompi_file_create_errhandler_f => fortran::create_error_handler [];
    Session_create_errhandler: mpi_session_create_errhandler_, ompi_session_create_errhandler_f => fortran::create_error_handler [];

    // From 4.3, MPICH's bindings use these extensions.
    Op_create: MPIX_Op_create_x, PMPIX_Op_create_x => general [X, X, X, X, New(Object::Op)];
    Comm_create_errhandler: MPIX_Comm_create_errhandler_x, PMPIX_Comm_create_errhandler_x => general [X, X, X, New(Object::ErrorHandler)];
    Win_create_errhandler: MPIX_Win_create_errhandler_x, PMPIX_Win_create_errhandler_x => general [X, X, X, New(Object::ErrorHandler)];
    File_create_errhandler: MPIX_File_create_errhandler_x, PMPIX_File_create_errhandler_x => general [X, X, X, New(Object::ErrorHandler)];
    Session_create_errhandler: MPIX_Session_create_errhandler_x, PMPIX_Session_create_errhandler_x => general [X, X, X, New(Object::ErrorHandler)];
}
