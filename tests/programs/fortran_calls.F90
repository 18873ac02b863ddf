! As calls.c, through the binding that -DBINDING chooses: 1 mpif.h, 2 use mpi, 3 use mpi_f08.
module halo
#if BINDING == 2
  use mpi
#elif BINDING == 3
  use mpi_f08
#endif
  implicit none
#if BINDING == 1
  include 'mpif.h'
#endif
contains
  subroutine exchange(rank)
    integer :: rank, value, error
    value = rank
    if (rank == 0) then
      call MPI_Recv(value, 1, MPI_INTEGER, 1, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error) ! rank 0: MPI_Recv
    else if (rank == 1) then
      call MPI_Barrier(MPI_COMM_WORLD, error) ! rank 1: MPI_Barrier
    end if
    print *, value
  end subroutine
end module

program calls
  use halo
  implicit none
  integer :: rank, error
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  print '(a,i0,a,i0)', 'pid ', rank, ' ', getpid()
  flush (6)
  call exchange(rank)
  call MPI_Finalize(error) ! rank 2: MPI_Finalize
end program
