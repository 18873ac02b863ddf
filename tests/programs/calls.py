"""As calls.c, through mpi4py."""

import os

from mpi4py import MPI

world = MPI.COMM_WORLD
os.write(1, f"pid {world.rank} {os.getpid()}\n".encode())
if world.rank == 0:
    world.recv(source=1)  # rank 0: MPI_Mprobe
elif world.rank == 1:
    world.Barrier()  # rank 1: MPI_Barrier
else:
    world.Irecv(bytearray(4), source=0).Wait()  # rank 2: MPI_Wait
