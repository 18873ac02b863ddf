! Says when MPI_Init has returned.
program started
    use mpi_f08
    implicit none
    call MPI_Init()
    print '(a)', 'running in Fortran'
    flush(6)
    call MPI_Finalize()
end program
