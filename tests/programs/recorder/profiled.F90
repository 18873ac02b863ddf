! Known calls through the binding that -DHEADER, -DMODULE or -DF08 chooses.
module binding
#if defined(MODULE)
  use mpi
#elif defined(F08)
  use mpi_f08
#endif
  implicit none
#if defined(HEADER)
  include 'mpif.h'
#endif
#if defined(F08)
#define HANDLE(name) type(name)
#else
#define HANDLE(name) integer
#endif
contains
  subroutine tell_nobody(communicator, code)
    HANDLE(MPI_Comm) :: communicator
    integer :: code, error
    call MPI_Ssend(code, 1, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_WORLD, error)
  end subroutine

  subroutine keep(incoming, kept, length, datatype)
#if defined(F08)
    use iso_c_binding, only: c_ptr
    type(c_ptr), value :: incoming, kept
#else
    integer :: incoming(*), kept(*)
#endif
    integer :: length
    HANDLE(MPI_Datatype) :: datatype
  end subroutine
end module

program profiled
  use binding
  implicit none
  HANDLE(MPI_Request) :: requests(1)
  HANDLE(MPI_Comm) :: copy
  HANDLE(MPI_Op) :: operator
  HANDLE(MPI_Errhandler) :: freed, kept
  integer :: rank, error, round, outgoing(25), incoming(25)
  outgoing = 0
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_dup(MPI_COMM_WORLD, copy, error) ! leak
  do round = 1, 7
    call MPI_Irecv(incoming, 25, MPI_INTEGER, 1 - rank, 0, copy, requests(1), error)
    call MPI_Send(outgoing, 25, MPI_INTEGER, 1 - rank, 0, copy, error) ! send
    call MPI_Waitall(1, requests, MPI_STATUSES_IGNORE, error) ! wait
  end do
  call MPI_Op_create(keep, .true., operator, error)
  call MPI_Comm_create_errhandler(tell_nobody, freed, error)
  call MPI_Comm_create_errhandler(tell_nobody, kept, error)
  call MPI_Comm_set_errhandler(copy, freed, error)
  call MPI_Errhandler_free(freed, error)
  call MPI_Bsend(outgoing, 25, MPI_INTEGER, 99, 0, copy, error)
  call MPI_Finalize(error)
end program
