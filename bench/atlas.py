"""Maps the cliffs: common ops on one tensor, in each layout and dtype, on PyTorch and on Cliffless.

    python -m bench.atlas [--plot docs/atlas.svg] [--write]

A cell is the op's time in copies. One copy is the time of `copy_` on the same tensor in float32,
or in int64 for that column. It also races NumPy on sorting and random numbers.
"""

import math
import statistics
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F

import cliffless

from . import page
from .worker import WARM_HEAP, Worker

SHAPE = (8, 32, 96, 96)
ROUNDS, TURN_SECONDS = 3, 0.03
Function = Callable[[torch.Tensor], object]
Grid = dict[str, list[float]]  # for each op, the copies in each form; NaN where PyTorch has none

FORMS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "plain": lambda x: x,
    "channels-last": lambda x: x.contiguous(memory_format=torch.channels_last),
    "transposed": lambda x: x.mT.contiguous().mT,
    "cropped": lambda x: F.pad(x, (2, 2))[..., 2:-2],
    "bfloat16": lambda x: x.bfloat16(),
    "float16": lambda x: x.half(),
    "uint8": lambda x: x.mul(255).byte(),
    "int64": lambda x: x.mul(255).long(),
}
COLUMNS = torch.arange(SHAPE[-1]) * 7 % SHAPE[-1]
OPS: dict[str, Function] = {
    "sum(0)": lambda x: x.sum(0),
    "amax(0)": lambda x: x.amax(0),
    "argmax(1)": lambda x: x.argmax(1),
    "var(1)": lambda x: x.var(1),
    "norm(3, 1)": lambda x: x.norm(3, 1),
    "count_nonzero(-1)": lambda x: x.count_nonzero(-1),
    "softmax(1)": lambda x: x.softmax(1),
    "layer_norm": lambda x: F.layer_norm(x, x.shape[-1:]),
    "cumsum(1)": lambda x: x.cumsum(1, dtype=x.dtype),
    "cummax(2)": lambda x: x.cummax(2),
    "topk(3, 1)": lambda x: x.topk(3, 1),
    "median(0)": lambda x: x.median(0),
    "sort(1)": lambda x: x.sort(dim=1, stable=True),
    "log1p": torch.log1p,
    "pow(2.2)": lambda x: x.pow(2.2),
    "asinh": torch.asinh,
    "softplus": F.softplus,
    "rand_like": torch.rand_like,
    "dropout": F.dropout,
    "index_select(-1)": lambda x: x.index_select(-1, COLUMNS),
    "index_add(-1)": lambda x: x.index_add(-1, COLUMNS, x),
    "pixel_unshuffle": lambda x: F.pixel_unshuffle(x, 2),
    "unfold": lambda x: F.unfold(x, 2, stride=2),
    "adaptive_max_pool": lambda x: F.adaptive_max_pool2d(x, 7),
}

RANDOM, COUNT = np.random.default_rng(0), 1_000_000
# PyTorch's call, and NumPy's nearest one. They take a million random floats.
RACES: dict[str, tuple[Function, Function]] = {
    "stable sort with indices": (
        lambda x: x.sort(stable=True),
        lambda x: np.argsort(x.numpy(), kind="stable"),
    ),
    "sort; NumPy's gives no indices": (torch.sort, lambda x: np.sort(x.numpy())),
    "stable sort of rows of 32": (
        lambda x: x.view(-1, 32).sort(stable=True),
        lambda x: np.argsort(x.numpy().reshape(-1, 32), kind="stable"),
    ),
    "median": (torch.median, lambda x: np.median(x.numpy())),
    "uniform numbers": (torch.rand_like, lambda _: RANDOM.random(COUNT, np.float32)),
    "normal numbers": (torch.randn_like, lambda _: RANDOM.standard_normal(COUNT, np.float32)),
    "integers": (lambda _: torch.randint(100, [COUNT]), lambda _: RANDOM.integers(100, size=COUNT)),
}


def _fastest(call: Callable[[], object]) -> float:
    times: list[float] = []
    while sum(times) < TURN_SECONDS:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


class Jobs:
    def __init__(self, ours: bool) -> None:
        if ours:
            cliffless.enable()
        torch.manual_seed(0)
        values = torch.rand(SHAPE)
        self.forms = [make(values) for make in FORMS.values()]
        self.vector = torch.rand(COUNT)

    def row(self, op: str) -> list[float]:
        seconds = []
        for x in self.forms:
            try:
                seconds.append(_fastest(partial(OPS[op], x)))
            except RuntimeError:
                seconds.append(math.nan)
        return seconds

    def copies(self) -> list[float]:
        sources = [x if x.dtype == torch.int64 else self.forms[0] for x in self.forms]
        return [_fastest(partial(torch.empty_like(x).copy_, x)) for x in sources]

    def race(self, name: str, side: int) -> float:
        return _fastest(partial(RACES[name][side], self.vector))


def measure(stock: Worker, ours: Worker) -> tuple[Grid, Grid]:
    turns: dict[tuple[str, Worker], list[list[float]]] = {}
    units = []
    for _ in range(ROUNDS):
        units.append(stock.ask("copies"))
        for op in OPS:
            for worker in (stock, ours):
                turns.setdefault((op, worker), []).append(worker.ask("row", op))

    def grid(worker: Worker) -> Grid:
        return {op: list(np.min(turns[op, worker], 0) / np.min(units, 0)) for op in OPS}

    return grid(stock), grid(ours)


def plot(grids: dict[str, Grid], path: Path) -> None:
    from matplotlib import colors, pyplot

    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "atlas", "font.size": 8})
    figure, sides = pyplot.subplots(1, 2, figsize=(8.6, 5.6), sharey=True, layout="constrained")
    for axes, (title, grid) in zip(sides, grids.items(), strict=True):
        cells = np.array(list(grid.values()))
        axes.pcolormesh(
            cells, cmap="YlOrRd", norm=colors.LogNorm(2, 500), edgecolors="white", linewidth=0.5
        )
        for (row, column), copies in np.ndenumerate(cells):
            if not math.isnan(copies):
                text, ink = f"{copies:.{int(copies < 3)}f}", "white" if copies > 80 else "black"
                axes.text(column + 0.5, row + 0.55, text, ha="center", va="center", color=ink)
        axes.set_title(f"{title}: time in copies of the tensor")
        axes.set_xticks(np.arange(len(FORMS)) + 0.5, FORMS, rotation=30, ha="right")
        axes.set_yticks(np.arange(len(OPS)) + 0.5, OPS)
        axes.set_ylim(len(OPS), 0)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    figure.savefig(path, metadata={"Date": None, "Creator": None} if path.suffix == ".svg" else {})


def summary(grids: dict[str, Grid]) -> page.Table:
    table = [["copies", "median cell", "worst cell", "cells over 20"]]
    for title, grid in grids.items():
        cells = [copies for row in grid.values() for copies in row if not math.isnan(copies)]
        over = f"{sum(copies > 20 for copies in cells)} of {len(cells)}"
        table.append([title, page.ratio(statistics.median(cells)), page.ratio(max(cells)), over])
    return table


def numpy_table(stock: Worker, ours: Worker) -> page.Table:
    table = [["a million values, ms", "PyTorch", "NumPy", "Cliffless"]]
    sides = [(stock, 0), (stock, 1), (ours, 0)]
    for name in RACES:
        rounds = [[worker.ask("race", name, side) for worker, side in sides] for _ in range(5)]
        table.append([name, *map(page.milliseconds, np.min(rounds, 0))])
    return table


def main() -> None:
    parser = page.argument_parser("bench.atlas", __doc__)
    parser.add_argument("--plot", type=Path, metavar="SVG", help="where to draw the atlas")
    options = parser.parse_args()
    with (
        closing(Worker(partial(Jobs, ours=False), WARM_HEAP)) as stock,
        closing(Worker(partial(Jobs, ours=True), {})) as ours,
    ):
        grids = dict(zip(("PyTorch", "Cliffless"), measure(stock, ours), strict=True))
        tables = summary(grids), numpy_table(stock, ours)
    page.publish(
        "atlas",
        *tables,
        program=parser.prog,
        write=options.write,
        versions=[f"NumPy {np.__version__}"],
    )
    if options.plot:
        plot(grids, options.plot)


if __name__ == "__main__":
    main()
