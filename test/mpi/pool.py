"""Prints the size of mpi4py's pool, how many cores its workers used, and a sum."""
import os
import time

from mpi4py import MPI
from mpi4py.futures import MPIPoolExecutor


def square(number):
    time.sleep(0.01)
    return number * number, (os.environ["SLURMD_NODENAME"], os.environ["GLAUNCH_CPUS"]), MPI.COMM_WORLD.size


if __name__ == "__main__":
    with MPIPoolExecutor() as pool:
        squares, cores, sizes = zip(*pool.map(square, range(100)))
    universe = MPI.COMM_WORLD.Get_attr(MPI.UNIVERSE_SIZE)
    print(f"universe={universe} workers={sizes[0]} nodes={len({node for node, _ in cores})} sum={sum(squares)}")
