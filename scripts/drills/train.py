"""Trains a small model with checkpoints, and meets the next fault of $FAULTS each time that it is started."""

import hashlib
import os
import socket
import time
from pathlib import Path

import torch
import torch.distributed as dist

CHECKPOINT = Path("checkpoint")
EVENTS = Path("events")


def note(event: str) -> None:
    with EVENTS.open("a") as events:
        print(f"{time.time():.3f} {event}", file=events)


def strike(kind: str) -> None:
    node = socket.gethostname()
    note(f"fault {kind} {node}")
    if kind == "bad":  # the node before it has been repaired by now
        Path("bad").write_text(node + "\n")
    if kind == "lost":
        Path("cut").write_text(node + "\n")
    if kind in ("hang", "lost"):
        time.sleep(3600)
    raise RuntimeError("uncorrectable error in the accelerator's memory")


def train(steps: int) -> None:
    fault = (os.environ["FAULTS"].split()[EVENTS.read_text().count("fault"):] or ["none:-1"])[0]
    kind, victim = fault.split(":")
    dist.init_process_group("gloo")
    rank = dist.get_rank()
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(16, 32), torch.nn.Tanh(), torch.nn.Linear(32, 1))
    first = 0
    if CHECKPOINT.exists():
        first, state = torch.load(CHECKPOINT)
        model.load_state_dict(state)
    for step in range(first, steps):
        if step == first + 3 and rank == int(victim):
            strike(kind)
        batch = torch.randn(8, 16, generator=torch.Generator().manual_seed(step * 100 + rank))
        model.zero_grad()
        (model(batch) - batch.sum(1, keepdim=True)).square().mean().backward()
        for parameter in model.parameters():
            dist.all_reduce(parameter.grad)
            parameter.data -= 0.01 * parameter.grad
        if rank == 0:
            print("step", step, flush=True)
            if step == first:
                note("running")
            if step % 2:
                torch.save((step + 1, model.state_dict()), "checkpoint.new")
                os.replace("checkpoint.new", CHECKPOINT)
    if rank == 0:
        Path("weights").write_text(hashlib.sha256(repr([p.tolist() for p in model.parameters()]).encode()).hexdigest())
    dist.destroy_process_group()


train(int(os.environ["STEPS"]))
