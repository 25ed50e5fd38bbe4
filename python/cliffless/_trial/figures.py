"""What one process has measured, and the tables that show it."""

import math
from collections import Counter
from dataclasses import dataclass, field

from .._doctor.text import duration, table
from .._terminal import printable

MOST_OPS, MOST_UNCOVERED = 8, 5
LEAST_CALLS = 3  # of a model, after its first
STEPS_PER_E = 200  # of a histogram of times, which so has a bounded size


@dataclass
class ModelCalls:
    """The outermost calls of one class of module. The first is start-up, and is left out."""

    first_end: float  # by time.monotonic, which all processes share
    steps: Counter[int] = field(default_factory=Counter)

    def add(self, seconds: float) -> None:
        self.steps[round(STEPS_PER_E * math.log(max(seconds, 1e-9)))] += 1

    @property
    def seconds(self) -> float:
        return sum(count * math.exp(step / STEPS_PER_E) for step, count in self.steps.items())

    def percentile(self, share: float) -> float:
        left = share * self.steps.total()
        for step in sorted(self.steps):
            if (left := left - self.steps[step]) <= 0:
                return math.exp(step / STEPS_PER_E)
        return 0


@dataclass
class OpFigures:
    calls: int = 0
    seconds: float = 0
    served: int = 0  # calls, by a kernel of ours

    def add(self, other: "OpFigures") -> None:
        self.calls += other.calls
        self.seconds += other.seconds
        self.served += other.served

    @property
    def share_served(self) -> str:
        return f"{self.served / self.calls:.0%}" if self.calls else ""


@dataclass
class Figures:
    began: float  # when torch had been imported
    ended: float
    faults: int
    models: dict[str, ModelCalls]
    ops: dict[str, OpFigures]
    uncovered: dict[str, float]  # seconds
    audit: tuple[float, str, int]  # the largest difference, its problem, and the calls checked

    def main_model(self) -> str | None:
        repeated = [
            name for name, calls in self.models.items() if calls.steps.total() >= LEAST_CALLS
        ]
        return max(repeated, key=lambda name: self.models[name].seconds, default=None)


def uncovered_lines(uncovered: dict[str, float], whole: float) -> list[str]:
    costliest = sorted(uncovered.items(), key=lambda item: -item[1])[:MOST_UNCOVERED]
    rows = [
        [duration(seconds), printable(op)] for op, seconds in costliest if seconds >= 0.01 * whole
    ]
    return ["", *table(["time", "op that Cliffless does not cover"], rows, 1)] if rows else []


def summary(figures: Figures) -> str:
    """For `run --report`."""
    whole = figures.ended - figures.began
    lines = [f"{duration(whole)} since torch was imported"]
    if name := figures.main_model():
        calls = figures.models[name]
        lines.append(
            f"{printable(name)}: {calls.steps.total()} calls after the first, median "
            f"{duration(calls.percentile(0.5))}, 99th percentile {duration(calls.percentile(0.99))}"
        )
    ops = sorted(figures.ops.items(), key=lambda item: -item[1].seconds)[:MOST_OPS]
    rows = [[duration(it.seconds), str(it.calls), it.share_served, op] for op, it in ops]
    lines += (
        ["", *table(["time", "calls", "served", "op"], rows, 3)]
        if rows
        else ["It called no op that Cliffless covers."]
    )
    return "\n".join(lines + uncovered_lines(figures.uncovered, whole))
