"""Races the selector's choice against stock on seeded random convolutions, and plots the ratios."""

import argparse
import math
import os
import random
import statistics
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cliffless
from cliffless._bench.race import burst
from cliffless._bench.workloads import prepared

ROUNDS = 21
BURST_SECONDS = 0.005
KINDS = ("dense", "depthwise", "grouped", "transposed")


@dataclass(frozen=True)
class Result:
    kind: str
    problem: str
    algorithm: str
    stock: float  # seconds
    ratio: float


def problems(seed: int) -> Iterator[tuple[str, str]]:
    """Kinds and problem strings: 1e6 to 4e9 multiply-adds, up to 16M values a tensor."""
    rng = random.Random(seed)

    def spread(low: int, high: int) -> int:
        return round(math.exp(rng.uniform(math.log(low), math.log(high))))

    def channels() -> int:
        return rng.choice([spread(1, 512), 8 * spread(1, 64), 2 ** rng.randint(4, 9)])

    while True:
        kind = rng.choices(KINDS, [60, 20, 10, 10])[0]
        axes = rng.choices([1, 2, 3], [15, 75, 10])[0]
        ins, outs, groups = channels(), channels(), 1
        if kind == "depthwise":
            ins, outs, groups = 1, 1, channels()
        elif kind == "grouped":
            ins, outs, groups = spread(2, 64), spread(2, 64), rng.choice([2, 4, 8, 32])
        taps = rng.choices([1, 2, 3, 4, 5, 7, 11], [20, 3, 45, 4, 14, 10, 4])[0]
        stride = rng.choices([1, 2, 4], [30, 65, 5] if kind == "transposed" else [75, 22, 3])[0]
        dilation = rng.choices([1, 2, 4], [88, 8, 4])[0] if taps > 1 else 1
        reach = dilation * (taps - 1) + 1
        padding = rng.choices([reach // 2, 0], [80, 20])[0]
        side = spread(*{1: (16, 16000), 2: (7, 512), 3: (6, 64)}[axes])
        sizes = [max(round(side * rng.choice([1, 1, 1, 0.75, 1.3])), reach) for _ in range(axes)]
        batch = rng.choice([1, spread(1, 64)])
        dtype = rng.choices(["f32", "f64", "f16", "bf16"], [85, 5, 5, 5])[0]
        layout = rng.choices(["contiguous", "channels_last"], [70, 30 if axes > 1 else 0])[0]

        positions = batch * math.prod(sizes)
        outputs = positions * float(stride) ** (axes if kind == "transposed" else -axes)
        work = min(positions, outputs) * groups * ins * outs * taps**axes
        if not 1e6 <= work <= 4e9 or groups * max(positions * ins, outputs * outs) > 16e6:
            continue
        weight = [ins, outs] if kind == "transposed" else [groups * outs, ins]
        words = [
            f"conv {dtype} x={'x'.join(map(str, [batch, groups * ins, *sizes]))}",
            f"w={'x'.join(map(str, weight + [taps] * axes))} stride={stride} padding={padding}",
            f"dilation={dilation} groups={groups} layout={layout} w_layout={layout}",
            *(["transposed"] if kind == "transposed" else []),
            *(["bias"] if rng.random() < 0.5 else []),
        ]
        yield kind, " ".join(words)


def measure(kind: str, text: str) -> Result:
    """Both sides allocate from the pool, so stock pays no page faults."""
    with prepared(text) as work:
        work.call()  # which settles the contest
        cliffless.reset_stats()
        work.call()
        algorithm = cliffless.stats()[0].algorithm
        pairs: list[tuple[float, float]] = []
        while len(pairs) < (ROUNDS if not pairs or pairs[0][0] < 0.1 else 3):
            with cliffless.force("conv", "stock"):
                stock = burst(work.call, BURST_SECONDS)
            pairs.append((stock, burst(work.call, BURST_SECONDS)))
    stock = statistics.median(stock for stock, _ in pairs)
    return Result(kind, text, algorithm, stock, statistics.median(a / b for a, b in pairs))


def plot(results: list[Result], path: Path) -> None:
    from matplotlib import pyplot, ticker

    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "sweep"})
    figure, axes = pyplot.subplots(figsize=(8, 4.2), layout="constrained")
    for kind, marker in zip(KINDS, "os^D", strict=True):
        chosen = [result for result in results if result.kind == kind]
        times, ratios = [r.stock * 1e3 for r in chosen], [r.ratio for r in chosen]
        axes.scatter(times, ratios, s=14, marker=marker, alpha=0.8, label=kind)
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", yscale="log", xlabel="PyTorch's time, ms")
    axes.set_ylabel("PyTorch's time / Cliffless's time")
    axes.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_minor_formatter(ticker.NullFormatter())
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.3)
    axes.legend(title=f"{len(results)} convolutions")
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--plot", type=Path, metavar="SVG")
    options = parser.parse_args()

    results = []
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(CLIFFLESS_PLANS=f"{folder}/plans.json", CLIFFLESS_TUNE="1")
        cliffless.enable()
        for _, (kind, text) in zip(range(options.count), problems(options.seed), strict=False):
            results.append(r := measure(kind, text))
            print(f"{r.ratio:6.2f}x {r.stock * 1e3:9.3f} ms  {r.algorithm:13} {text}", flush=True)

    subsets = {"all": results, "float32": [r for r in results if " f32 " in r.problem]}
    subsets |= {kind: [r for r in results if r.kind == kind] for kind in KINDS}
    for name, chosen in subsets.items():
        if ratios := [result.ratio for result in chosen]:
            mean = statistics.geometric_mean(ratios)
            figures = f"geometric mean {mean:.2f}x, least {min(ratios):.2f}x"
            print(f"{name:11}{len(ratios):4} problems, {figures}")
    if options.plot:
        plot(results, options.plot)


if __name__ == "__main__":
    main()
