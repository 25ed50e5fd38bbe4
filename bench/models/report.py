"""The results as Markdown tables and as a chart."""

import statistics
from collections.abc import Callable
from pathlib import Path

from .contenders import CONTENDERS
from .race import Result
from .workloads import WORKLOADS

Results = dict[str, dict[str, Result]]  # by workload and contender

CHARTED = {
    "stock-best": "#b8b8b8",
    "compile": "#e9a25b",
    "onnxruntime": "#8db4d9",
    "openvino": "#b39ddb",
    "cliffless": "#1b7f4b",
}


def speed_up(row: dict[str, Result], name: str, over: str) -> float | None:
    """The median of the rounds' own ratios, which leaves out the machine's slow drifts."""
    if not all(key in row and row[key].rounds for key in (name, over)):
        return None
    pairs = zip(row[over].rounds, row[name].rounds, strict=True)
    return statistics.median(theirs / ours for theirs, ours in pairs)


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:,.0f}" if seconds >= 0.1 else f"{seconds * 1e3:.3g}"


MEASURES: dict[str, Callable[[Result], str]] = {
    "steady, ms": lambda result: milliseconds(statistics.median(result.rounds)),
    "first result, ms": lambda result: milliseconds(result.first),
    "peak memory, MiB": lambda result: f"{result.peak_bytes >> 20:,}",
    "error": lambda result: f"{result.error:.0e}".replace("e-0", "e-"),
}


def tables(results: Results) -> str:
    names = [name for name in CONTENDERS if any(name in row for row in results.values())]
    lines = []
    for measure, text_of in MEASURES.items():
        rows = [[measure, *(CONTENDERS[n].title for n in names)], ["---", *["---:"] * len(names)]]
        for workload, row in results.items():
            texts = {
                n: "failed" if result.failure else text_of(result) for n, result in row.items()
            }
            rows.append([WORKLOADS[workload].title, *(texts.get(name, "") for name in names)])
        lines += [*("| " + " | ".join(cells) + " |" for cells in rows), ""]
    for name in names:
        ratios = {key: speed_up(row, "cliffless", name) for key, row in results.items()}
        found = {key: ratio for key, ratio in ratios.items() if ratio is not None}
        if found and name != "cliffless":
            mean = statistics.geometric_mean(found.values())
            each = ", ".join(f"{key} {ratio:.2f}" for key, ratio in found.items())
            lines.append(f"Cliffless over {CONTENDERS[name].title}: {mean:.2f}x ({each})")
    for workload, row in results.items():
        lines += [f"{name} on {workload}: {r.failure}" for name, r in row.items() if r.failure]
    return "\n".join(lines)


def draw(results: Results, file: Path) -> None:
    """Leaves out the tiny network, whose time is Python's, and the single ops."""
    import matplotlib.pyplot as plt

    shown = {key: row for key, row in results.items() if key not in ("tiny", "warp", "resize")}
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
    axes.set_xticks(range(len(shown)), [WORKLOADS[key].title for key in shown])
    axes.set_ylabel("speed, with PyTorch at 1")
    axes.spines[["top", "right"]].set_visible(False)
    bars, labels = axes.get_legend_handles_labels()
    legend = dict(zip(labels, bars, strict=True))
    figure.legend(legend.values(), legend, loc="outside upper center", ncols=5, frameon=False)
    figure.savefig(file, metadata={"Date": None})
