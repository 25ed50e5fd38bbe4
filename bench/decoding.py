"""Tokens a second of a small language model in each dtype, beside what memory allows.

    python -m bench.decoding [--write]

The limit is the rate at which a plain sum reads as many bytes as the weights have.
"""

import statistics
from contextlib import closing
from functools import partial

import torch

from cliffless._bench.race import burst

from . import page
from .models.language import decoder
from .worker import WARM_HEAP, Worker

ROUNDS = 7


class Jobs:
    def load(self, dtype: torch.dtype) -> None:
        program = decoder(dtype)
        self.step = program.step(program)
        self.memory = torch.ones(sum(weight.nbytes for weight in program.parameters()) // 4)
        burst(self.step, 2)

    def token(self) -> float:
        return burst(self.step, 0.3)

    def limit(self) -> float:
        return burst(self.memory.sum, 0.1)


def main() -> None:
    parser = page.argument_parser("bench.decoding", __doc__)
    options = parser.parse_args()
    table = [["tokens/s", "PyTorch", "Cliffless", "memory limit"]]
    with (
        closing(Worker(Jobs, WARM_HEAP)) as stock,
        closing(Worker(Jobs, {"CLIFFLESS": "1"})) as ours,
    ):
        turns = [
            partial(stock.ask, "token"),
            partial(ours.ask, "token"),
            partial(ours.ask, "limit"),
        ]
        for dtype in (torch.float32, torch.bfloat16, torch.float16):
            for worker in (stock, ours):
                worker.ask("load", dtype)
            rounds = [[turn() for turn in turns] for _ in range(ROUNDS)]
            rates = [f"{1 / statistics.median(column):.1f}" for column in zip(*rounds, strict=True)]
            table.append([str(dtype).removeprefix("torch."), *rates])
    page.publish("decoding", table, program=parser.prog, write=options.write)


if __name__ == "__main__":
    main()
