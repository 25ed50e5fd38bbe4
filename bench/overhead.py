"""What a hook adds to a call that goes on to stock.

Hooks cannot be removed, so a second process that never loads the adapter takes turns with this one.
"""

import multiprocessing
import statistics
import time
from collections.abc import Callable
from multiprocessing.connection import Connection

import torch

import cliffless

CALLS = 1000
ROUNDS = 101


def programs() -> dict[str, Callable[[], object]]:
    x, weight, ones = torch.ones(1, 2, 4, 4), torch.ones(2, 2, 3, 3), torch.ones(2)
    grid = torch.zeros(1, 2, 2, 2)

    def tiny_ops() -> object:
        y = (x * 2 + x - 1) / ones[0]
        return torch.cat([torch.where(y > 0, y, x).clone(), x]).argmax(1)

    return {
        "elementwise": tiny_ops,
        "conv": lambda: torch.conv2d(x, weight),
        "batch_norm": lambda: torch.native_batch_norm(x, None, None, ones, ones, False, 0.1, 1e-5),
        "grid_sample": lambda: torch.grid_sampler_2d(x, grid, 0, 0, False),
    }


def seconds_per_call(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    for _ in range(CALLS):
        call()
    return (time.perf_counter() - start) / CALLS


def serve_stock(pipe: Connection) -> None:
    torch.set_num_threads(1)
    calls = programs()
    while op := pipe.recv():
        pipe.send(seconds_per_call(calls[op]))


def main() -> None:
    pipe, theirs = multiprocessing.Pipe()
    multiprocessing.get_context("spawn").Process(
        target=serve_stock, args=(theirs,), daemon=True
    ).start()
    torch.set_num_threads(1)
    for op, call in programs().items():
        pairs = []
        with cliffless.force(op, "stock"):
            for _ in range(ROUNDS):
                pipe.send(op)
                pairs.append((pipe.recv(), seconds_per_call(call)))
        stock = statistics.median(stock for stock, _ in pairs)
        extra = statistics.median(ours - stock for stock, ours in pairs)
        print(
            f"{op:12} stock {stock * 1e6:6.2f} us, extra {extra * 1e6:5.2f} us, {extra / stock:.1%}"
        )
    pipe.send(None)


if __name__ == "__main__":
    main()
