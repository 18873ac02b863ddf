! Known calls through the binding that -DHEADER, -DMODULE or -DF08 chooses.
program profiled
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
  type(MPI_Request) :: requests(1)
  type(MPI_Comm) :: copy
#else
  integer :: requests(1), copy
#endif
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
  call MPI_Finalize(error)
end program
