"""Races Cliffless against stock on seeded random problems of every op.

    python -m bench.sweep [OP ...] [--mode first|deterministic|tuned]... [--write]

first          the total of a problem's first nine calls, from an empty plan store
deterministic  a typical call under torch.use_deterministic_algorithms(True)
tuned          a typical call after the problem's contest

Both sides allocate from the pool, so stock pays no page faults. A problem that takes over 1.2 times
stock's time is measured in two more processes, and its median counts. Exit status 1 means that 1%
of the problems or more are over that.
"""

import itertools
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch

import cliffless
from cliffless import _core
from cliffless._bench.race import burst
from cliffless._bench.workloads import prepared

from . import page
from .problems import DRAWS, problems

MODES = ("first", "deterministic", "tuned")
FIRST_CALLS = 9
TOO_SLOW = 1.2
HOOK_SECONDS = 1e-6  # what a call may cost beyond stock's
# Stock's first call counts for at most this much more than its others. Our trials of stock come
# later in the same process, and would otherwise get the rest of its start-up for free.
START_UP_SECONDS = 1e-4
ROUNDS = 7
BURST_SECONDS = 0.002


@dataclass(frozen=True)
class Result:
    problem: str
    algorithm: str
    stock: float  # seconds a call
    ours: float

    @property
    def op(self) -> str:
        return self.problem.split()[0]

    @property
    def speed_up(self) -> float:
        return self.stock / self.ours

    @property
    def is_slow(self) -> bool:
        return self.ours > TOO_SLOW * self.stock + HOOK_SECONDS


def _on_stock() -> AbstractContextManager[None]:
    return cliffless.enabled(exclude=_core.algorithms())


def _times(call: Callable[[], object]) -> list[float]:
    moments = [time.perf_counter()]
    for _ in range(FIRST_CALLS):
        call()
        moments.append(time.perf_counter())
    return [b - a for a, b in itertools.pairwise(moments)]


def _first_calls(call: Callable[[], object]) -> tuple[float, float]:
    with _on_stock():
        cold = burst(call, 0)
        call()  # after which the pool keeps what the call needs
        before = _times(call)
    ours = _times(call)
    with _on_stock():
        stock = statistics.fmean(before + _times(call))
    start_up = min(max(cold - stock, 0), START_UP_SECONDS)
    return stock + start_up / FIRST_CALLS, statistics.fmean(ours)


def _typical_calls(call: Callable[[], object]) -> tuple[float, float]:
    call()
    pairs: list[tuple[float, float]] = []
    while len(pairs) < (ROUNDS if not pairs or pairs[0][0] < 0.03 else 3):
        with _on_stock():
            stock = burst(call, BURST_SECONDS)
        pairs.append((stock, burst(call, BURST_SECONDS)))
    stock = statistics.median(stock for stock, _ in pairs)
    return stock, stock * statistics.median(ours / stock for stock, ours in pairs)


def _measure(text: str, mode: str) -> Result:
    torch.use_deterministic_algorithms(mode == "deterministic")
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    with cliffless.enabled(), prepared(text) as work:
        stock, ours = (_first_calls if mode == "first" else _typical_calls)(work.call)
        cliffless.reset_stats()
        work.call()
    served = [row.algorithm for row in cliffless.stats() if row.op == work.op]
    return Result(text, served[0] if served else "stock", stock, ours)


def _warm_up(ops: list[str], mode: str) -> None:
    """Costs that a process pays once, such as loading code, belong to no problem."""
    cliffless.enable()
    for op in ops:
        _measure(next(problems(op, seed=-1)), mode)


@contextmanager
def _new_process(ops: list[str], mode: str) -> Iterator[ProcessPoolExecutor]:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CLIFFLESS_PLANS"] = f"{folder}/plans.json"
        os.environ["CLIFFLESS_TUNE"] = str(int(mode == "tuned"))
        with ProcessPoolExecutor(
            1, multiprocessing.get_context("spawn"), _warm_up, (ops, mode)
        ) as pool:
            yield pool


def sweep(texts: list[str], mode: str) -> list[Result]:
    def measured(chosen: list[str]) -> list[Result]:
        with _new_process(sorted({text.split()[0] for text in chosen}), mode) as process:
            return list(process.map(_measure, chosen, itertools.repeat(mode)))

    results = measured(texts)
    slow = [number for number, result in enumerate(results) if result.is_slow]
    if slow:
        again = [measured([texts[number] for number in slow]) for _ in range(2)]
        for number, *others in zip(slow, *again, strict=True):
            results[number] = sorted([results[number], *others], key=lambda r: r.speed_up)[1]
    return results


def plot(results: list[Result], path: Path) -> None:
    from matplotlib import pyplot, ticker

    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "sweep"})
    figure, axes = pyplot.subplots(figsize=(8, 4.2), layout="constrained")
    for label, by_stock in (("a kernel of Cliffless", False), ("PyTorch's kernel", True)):
        chosen = [result for result in results if (result.algorithm == "stock") == by_stock]
        times, ratios = [r.stock * 1e3 for r in chosen], [r.speed_up for r in chosen]
        axes.scatter(times, ratios, s=10, alpha=0.7, label=label)
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", yscale="log", xlabel="PyTorch's time, ms")
    axes.set_ylabel("PyTorch's time / Cliffless's time")
    axes.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_minor_formatter(ticker.NullFormatter())
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.3)
    axes.legend(title=f"{len(results)} problems, served by")
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def print_by_op(results: list[Result], ops: list[str], every_problem: bool) -> None:
    for r in results:
        if every_problem or r.is_slow:
            print(f"{r.speed_up:6.2f}x {r.stock * 1e3:9.3f} ms  {r.algorithm:13} {r.problem}")
    print(f"\n{'op':22}{'problems':>9}{'ours':>6}{'slow':>6}{'geometric mean':>16}{'least':>8}")
    for op in [*ops, "all"]:
        chosen = [result for result in results if op in (result.op, "all")]
        ratios = [result.speed_up for result in chosen]
        ours = sum(result.algorithm != "stock" for result in chosen)
        slow = sum(result.is_slow for result in chosen)
        figures = f"{statistics.geometric_mean(ratios):15.2f}x{min(ratios):7.2f}x"
        print(f"{op:22}{len(chosen):9}{ours:6}{slow:6}{figures}")
    print()


def main() -> int:
    parser = page.argument_parser("bench.sweep", __doc__)
    parser.add_argument("ops", nargs="*", metavar="OP", help="default: all")
    parser.add_argument("--mode", choices=MODES, action="append", help="default: first")
    parser.add_argument("--count", type=int, default=40, help="problems for each op")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--all", action="store_true", help="list every problem, not only slow ones")
    parser.add_argument("--plot", type=Path, metavar="SVG", help="a chart of the last mode")
    options = parser.parse_args()
    if unknown := set(options.ops) - set(DRAWS):
        parser.error(f"no such op: {', '.join(sorted(unknown))}")
    if options.write and options.ops:
        parser.error("--write replaces the table of all ops, so it takes no OP")

    ops = options.ops or list(DRAWS)
    texts = [
        text for op in ops for text in itertools.islice(problems(op, options.seed), options.count)
    ]
    table = [["mode", "geometric mean", f"over {TOO_SLOW} times PyTorch's time", "worst ratio"]]
    failed = False
    for mode in options.mode or ["first"]:
        results = sweep(texts, mode)
        print_by_op(results, ops, options.all)
        ratios, slow = [r.speed_up for r in results], sum(r.is_slow for r in results)
        mean, worst = page.ratio(statistics.geometric_mean(ratios)), page.ratio(min(ratios))
        table.append([f"`{mode}`", mean, f"{slow} of {len(results):,}", worst])
        failed |= 100 * slow >= len(results)
    page.publish("sweep", table, program=parser.prog, write=options.write)
    if options.plot:
        plot(results, options.plot)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
