"""What a hook adds to a call on a small tensor.

Hooks cannot be removed, so PyTorch runs in a process that never loads the adapter. It takes turns
with one where Cliffless is enabled, and one where the selector is also forced to choose stock.
"""

import statistics
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, nullcontext
from functools import partial

import torch

import cliffless

from . import page
from .worker import Worker

CALLS = 1000
ROUNDS = 101
SIDES = ("stock", "enabled", "forced")


def programs() -> dict[str, tuple[str, Callable[[], object]]]:
    """By title: the op that is forced, and the call."""
    x, weight, ones = torch.ones(1, 2, 4, 4), torch.ones(2, 2, 3, 3), torch.ones(2)
    grid = torch.zeros(1, 2, 2, 2)
    rows, square, bias = torch.ones(4, 16), torch.ones(16, 16), torch.ones(16)
    batch = torch.ones(2, 4, 4)

    def tiny_ops() -> object:
        y = (x * 2 + x - 1) / ones[0]
        return torch.cat([torch.where(y > 0, y, x).clone(), x]).argmax(1)

    return {
        "a chain of ten elementwise and other ops": ("elementwise", tiny_ops),
        "`conv2d`": ("conv", lambda: torch.conv2d(x, weight)),
        "`batch_norm`": (
            "batch_norm",
            lambda: torch.native_batch_norm(x, None, None, ones, ones, False, 0.1, 1e-5),
        ),
        "`grid_sample`": ("grid_sample", lambda: torch.grid_sampler_2d(x, grid, 0, 0, False)),
        "`mm`": ("matmul", lambda: torch.mm(rows, square)),
        "`linear`": ("matmul", lambda: torch.nn.functional.linear(rows, square, bias)),
        "`bmm`": ("matmul", lambda: torch.bmm(batch, batch)),
    }


class Jobs:
    def __init__(self, side: str) -> None:
        torch.set_num_threads(1)
        self.side, self.programs = side, programs()
        if side != "stock":
            cliffless.enable()

    def microseconds_per_call(self, title: str) -> float:
        op, call = self.programs[title]
        with cliffless.force(op, "stock") if self.side == "forced" else nullcontext():
            call()  # which is slow after a pause
            start = time.perf_counter()
            for _ in range(CALLS):
                call()
            return (time.perf_counter() - start) / CALLS * 1e6


def main() -> None:
    parser = page.argument_parser("bench.overhead", __doc__)
    options = parser.parse_args()
    torch.set_num_threads(1)
    table = [["call", "PyTorch, us", "extra when enabled, us", "extra with stock forced, us"]]
    with ExitStack() as stack:
        workers = [stack.enter_context(closing(Worker(partial(Jobs, side), {}))) for side in SIDES]
        for title in programs():
            rounds = [
                [w.ask("microseconds_per_call", title) for w in workers] for _ in range(ROUNDS)
            ]
            stock = statistics.median(times[0] for times in rounds)
            extras = [statistics.median(times[i] - times[0] for times in rounds) for i in (1, 2)]
            table.append([title, f"{stock:.2f}", *(f"{extra:+.2f}" for extra in extras)])
    page.publish("overhead", table, program=parser.prog, write=options.write)


if __name__ == "__main__":
    main()
