"""Training with gloo, in which one rank meets the fault that FAULT, CULPRIT, AT, MESSAGE and LINGER describe."""
import atexit
import ctypes
import os
import signal
import sys
import threading
import time

import torch
import torch.distributed as dist

fault = os.environ["FAULT"]
culprit, at, linger, noisy = (int(os.environ[name]) for name in ("CULPRIT", "AT", "LINGER", "NOISY"))


def compute(seconds):
    end, matrix = time.monotonic() + seconds, torch.ones(64, 64)
    while time.monotonic() < end:
        matrix @ matrix


def leave_slowly():
    dist.destroy_process_group()
    time.sleep(linger)


def beat():
    while True:
        print("still here", flush=True)
        time.sleep(0.5)


def meet_the_fault():
    if fault == "throw":
        atexit.register(leave_slowly)
        raise (ValueError, OSError, RuntimeError)[at % 3](os.environ["MESSAGE"])
    if fault == "crash":
        ctypes.string_at(0) if at % 2 else os.abort()
    if fault == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    hoard = [bytearray(b"x" * (32 << 20)) for _ in range(40 if fault == "memory" else 0)]
    while fault == "hang" or hoard:
        time.sleep(1)


for theirs, ours in ("RANK", "SLURM_PROCID"), ("WORLD_SIZE", "SLURM_NTASKS"):
    os.environ.setdefault(theirs, os.environ[ours])
dist.init_process_group("gloo")
rank = dist.get_rank()
if rank == noisy:
    print(os.environ["NOISE"], file=sys.stderr)
if fault == "hang":
    threading.Thread(target=beat, daemon=True).start()
gradient = torch.ones(1000)
for step in range(100000):
    compute(0.5 if fault == "slow" and rank == culprit else 0.02)
    if rank == culprit and step == at:
        meet_the_fault()
    dist.all_reduce(gradient)
    if rank == 0:
        print("step", step, flush=True)
