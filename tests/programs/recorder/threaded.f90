! Two ranks: known calls from three threads each, and a planted delay.
program threaded
  use mpi_f08
  implicit none
  integer :: rank, level, round, word
  double precision :: start
  word = 0
  call MPI_Init_thread(MPI_THREAD_MULTIPLE, level)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  !$omp parallel do num_threads(3)
  do round = 1, 3000
    call MPI_Send(word, 1, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_WORLD) ! threads
  end do

  ! On a busy machine a delay is longer than planned, so the waiting rank times it too.
  call MPI_Barrier(MPI_COMM_WORLD)
  if (rank == 1) then
    call sleep(1)
    call MPI_Send(word, 1, MPI_INTEGER, 0, 1, MPI_COMM_WORLD)
  else
    start = MPI_Wtime()
    call MPI_Recv(word, 1, MPI_INTEGER, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE) ! delayed
    print *, MPI_Wtime() - start
  end if
  call MPI_Finalize()
end program
