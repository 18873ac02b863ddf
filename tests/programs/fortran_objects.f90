! Handles in mpi_f08 types and in plain integers. It prints what MPI says of them, and waits.
program objects
  use mpi_f08
  implicit none
  type(MPI_Comm) :: copy
  type(MPI_Datatype) :: triple
  type(MPI_Request) :: request
  type(MPI_Status) :: status
  type(MPI_Info) :: unset
  integer :: old_handle, old_status(6), numbers(3) = 0, rank, ranks, bytes

  call MPI_Init()
  call MPI_Comm_dup(MPI_COMM_WORLD, copy)
  call MPI_Comm_set_name(copy, 'copy')
  call MPI_Comm_rank(copy, rank)
  call MPI_Comm_size(copy, ranks)
  call MPI_Type_contiguous(3, MPI_INTEGER, triple)
  call MPI_Type_size(triple, bytes)
  call MPI_Sendrecv_replace(numbers, 3, MPI_INTEGER, 0, 6, 0, 6, copy, status)
  call MPI_Irecv(numbers, 3, MPI_INTEGER, 0, 21, copy, request)
  old_handle = copy%MPI_VAL
  old_status = transfer(status, old_status)
  unset%MPI_VAL = 12345

  print '(a,i0,a,i0)', 'expect <communicator "copy": rank ', rank, ' of ', ranks
  print '(a,i0,a)', 'expect <datatype: contiguous of MPI_INTEGER, ', bytes, ' bytes'
  print '(a)', 'expect <receive: from rank 0, tag 21, 3 x MPI_INTEGER, 12 bytes, on copy, pending>'
  print '(a,i0,a,i0,a)', 'expect <status: source ', status%MPI_SOURCE, ', tag ', status%MPI_TAG, ', 12 bytes'
  print '(a)', 'expect 12345 <invalid MPI_Info>'
  print '(a,i0,a)', 'expect ', old_handle, ' in Fortran'
  print '(a,i0)', 'expect status: source 0, tag ', status%MPI_TAG
  print '(a,i0)', 'ready 0 ', getpid()
  flush (6)
  do
    call sleep(60)
  end do
end program
