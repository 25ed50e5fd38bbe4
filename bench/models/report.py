"""The results as Markdown tables and as a chart."""

import statistics
from collections.abc import Callable
from importlib import metadata
from pathlib import Path

from ..page import Table, milliseconds
from .contenders import CONTENDERS
from .race import Result
from .workloads import WORKLOADS

Results = dict[str, dict[str, Result]]  # by workload and contender

# The tiny network's time is Python's, and the others are single ops.
NOT_MODELS = ("tiny", "warp", "resize")
CHARTED = {
    "stock-best": "#b8b8b8",
    "compile": "#e9a25b",
    "onnxruntime": "#8db4d9",
    "openvino": "#b39ddb",
    "cliffless": "#6cc08b",
    "graph": "#1b7f4b",
}


def speed_up(row: dict[str, Result], name: str, over: str) -> float | None:
    """The median of the rounds' own ratios, which leaves out the machine's slow drifts."""
    if not all(key in row and row[key].rounds for key in (name, over)):
        return None
    pairs = zip(row[over].rounds, row[name].rounds, strict=True)
    return statistics.median(theirs / ours for theirs, ours in pairs)


MEASURES: dict[str, Callable[[Result], str]] = {
    "steady, ms": lambda result: milliseconds(statistics.median(result.rounds)),
    "first result, ms": lambda result: milliseconds(result.first),
    "peak memory, MiB": lambda result: f"{result.peak_bytes >> 20:,}",
    "error": lambda result: f"{result.error:.0e}".replace("e-0", "e-"),
}


def _names(results: Results) -> list[str]:
    return [name for name in CONTENDERS if any(name in row for row in results.values())]


def speed_ups(results: Results, ours: str = "cliffless") -> Table:
    """Cliffless's losses are in bold."""
    peers = [name for name in _names(results) if name != ours]

    def mean(workloads: list[str], peer: str) -> str:
        ratios = [r for key in workloads if (r := speed_up(results[key], ours, peer))]
        if not ratios:
            return ""
        ratio = statistics.geometric_mean(ratios)
        return f"**{ratio:.2f}**" if ratio < 1 else f"{ratio:.2f}"

    rows = {WORKLOADS[key].title: [key] for key in results}
    rows["geometric mean"] = list(results)
    if all(key in results for key in NOT_MODELS):
        models = [key for key in results if key not in NOT_MODELS]
        rows["the same without the tiny network, warp and resize"] = models
    return [
        [f"{CONTENDERS[ours].title}'s speed over", *(CONTENDERS[peer].title for peer in peers)],
        *([title, *(mean(keys, peer) for peer in peers)] for title, keys in rows.items()),
    ]


def details(results: Results) -> list[Table]:
    names, tables = _names(results), []
    for measure, text_of in MEASURES.items():
        rows = [[measure, *(CONTENDERS[name].title for name in names)]]
        for workload, row in results.items():
            texts = {
                n: "failed" if result.failure else text_of(result) for n, result in row.items()
            }
            rows.append([WORKLOADS[workload].title, *(texts.get(name, "") for name in names)])
        tables.append(rows)
    return tables


def versions(results: Results) -> list[str]:
    installed = metadata.packages_distributions()
    return [
        f"{CONTENDERS[name].title} {metadata.version(installed[package][0])}"
        for name in _names(results)
        for package in CONTENDERS[name].packages
        if package in installed
    ]


def draw(results: Results, file: Path) -> None:
    import matplotlib.pyplot as plt

    shown = {key: row for key, row in results.items() if key not in NOT_MODELS}
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9})
    figure, axes = plt.subplots(figsize=(8.6, 2.7), layout="constrained")
    width = 0.88 / len(CHARTED)
    for place, row in enumerate(shown.values()):
        ratios = {name: ratio for name in CHARTED if (ratio := speed_up(row, name, "stock"))}
        for i, (name, ratio) in enumerate(ratios.items()):
            at = place + (i - (len(ratios) - 1) / 2) * width
            bar = axes.bar(at, ratio, width, color=CHARTED[name], label=CONTENDERS[name].title)
            axes.bar_label(bar, fmt="%.1f", fontsize=8)
    axes.axhline(1, color="black", linewidth=0.6, zorder=0)
    axes.set_xticks(range(len(shown)), [WORKLOADS[key].title.replace(", ", ",\n") for key in shown])
    axes.set_ylabel("speed, with PyTorch at 1")
    axes.spines[["top", "right"]].set_visible(False)
    bars, labels = axes.get_legend_handles_labels()
    legend = dict(zip(labels, bars, strict=True))
    figure.legend(legend.values(), legend, loc="outside upper center", ncols=6, frameon=False)
    figure.savefig(file, metadata={"Date": None})
