"""The rank that the argument names never comes to the barrier."""
import sys
import time

from mpi4py import MPI


def load_the_batch():
    time.sleep(1000)


print("started", flush=True)
if MPI.COMM_WORLD.rank == int(sys.argv[1]):
    load_the_batch()
MPI.COMM_WORLD.Barrier()
