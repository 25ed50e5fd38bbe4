"""The tables of `cliffless try`."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

from .._doctor.text import duration
from .._terminal import printable
from .figures import MOST_OPS, Figures, ModelCalls, OpFigures, uncovered_lines

# At the least. Where the faults that we save cannot matter, no run is spent on the pool.
FAULT_SECONDS = 0.5e-6


@dataclass
class Run:
    began: float  # by time.monotonic
    seconds: float
    peak_bytes: int  # of its largest process
    processes: list[Figures]  # those that imported torch

    @property
    def ops(self) -> dict[str, OpFigures]:
        totals: dict[str, OpFigures] = {}
        for process in self.processes:
            for op, figures in process.ops.items():
                totals.setdefault(op, OpFigures()).add(figures)
        return totals

    @property
    def op_seconds(self) -> float:
        return sum(op.seconds for op in self.ops.values())

    @property
    def faults(self) -> int:
        return sum(process.faults for process in self.processes)

    @property
    def after_import(self) -> float:
        """Starting and ending Python would only add their noise."""
        return max(p.ended for p in self.processes) - min(p.began for p in self.processes)

    def calls_of(self, model: str) -> ModelCalls:
        parts = [process.models[model] for process in self.processes if model in process.models]
        first = min((part.first_end for part in parts), default=self.began)
        return ModelCalls(first, sum((part.steps for part in parts), Counter()))

    def start_up(self, model: str | None) -> float:
        return (
            self.calls_of(model).first_end if model else min(p.began for p in self.processes)
        ) - self.began

    def steady(self, model: str | None) -> float:
        return max(p.ended for p in self.processes) - self.began - self.start_up(model)


def pool_may_matter(without: list[Run], ours: list[Run]) -> bool:
    if not all(run.processes for run in (*without, *ours)):
        return False
    saved = median(run.faults for run in without) - median(run.faults for run in ours)
    return saved * FAULT_SECONDS > 0.01 * median(run.after_import for run in without)


def _row(name: str, *cells: str) -> str:
    return f"{printable(name):36}{''.join(f'{cell:>11}' for cell in cells)}".rstrip()


def _times(name: str, before: float, after: float, *more: str) -> str:
    gain = f"{before / after:.2f}x" if before > 0 and after > 0 else ""
    return _row(
        name,
        *(duration(seconds) if seconds > 0 else "-" for seconds in (before, after)),
        gain,
        *more,
    )


def _signed(seconds: float) -> str:
    return "-" * (seconds < 0) + duration(abs(seconds))


class Comparison:
    def __init__(self, without: list[Run], ours: list[Run], pooled: list[Run]) -> None:
        self._without, self._ours, self._pooled = without, ours, pooled

    def _both(self, measure: Callable[[Run], float]) -> tuple[float, float]:
        return median(map(measure, self._without)), median(map(measure, self._ours))

    def _speed(self) -> list[str]:
        models = [
            (p.models[name].seconds, name)
            for p in self._ours[0].processes
            if (name := p.main_model())
        ]
        model = max(models)[1] if models else None
        lines = [
            _times("  start-up", *self._both(lambda run: run.start_up(model))),
            _times("  after start-up", *self._both(lambda run: run.steady(model))),
        ]
        if model:
            count = self._ours[0].calls_of(model).steps.total()
            lines += [
                _times(
                    f"{model[:20]} x{count}, median",
                    *self._both(lambda run: run.calls_of(model).percentile(0.5)),
                ),
                _times(
                    "  99th percentile",
                    *self._both(lambda run: run.calls_of(model).percentile(0.99)),
                ),
            ]
        return lines

    def _causes(self) -> list[str]:
        """Ops have page faults too, so our kernels are held against a run with the pool."""
        before, after = self._both(lambda run: run.seconds)
        baseline = self._pooled or self._without
        kernels = median(run.op_seconds for run in baseline) - median(
            run.op_seconds for run in self._ours
        )
        pool = median(run.after_import for run in self._without) - median(
            run.after_import for run in baseline
        )
        parts = {
            "our kernels": kernels,
            "the memory pool": pool,
            "the rest, and noise": before - after - kernels - pool,
        }
        return [
            "",
            _row("time saved", _signed(before - after)),
            *(_row(f"  {name}", _signed(part)) for name, part in parts.items()),
        ]

    def _ops(self) -> list[str]:
        sides = [[run.ops for run in runs] for runs in (self._pooled or self._without, self._ours)]
        seconds = {
            op: [median(ops.get(op, OpFigures()).seconds for ops in side) for side in sides]
            for op in {*sides[0][0], *sides[1][0]}
        }
        if not seconds:
            return ["", "The program called no op that Cliffless covers."]
        lines = [
            "",
            _row("op", "pool only" if self._pooled else "without", "with", "gain", "served"),
        ]
        for op in sorted(seconds, key=lambda op: (-max(seconds[op]), op))[:MOST_OPS]:
            theirs, ours = (side[0].get(op, OpFigures()) for side in sides)
            before, after = seconds[op]
            lines.append(
                _times(f"{op} x{max(theirs.calls, ours.calls)}", before, after, ours.share_served)
            )
        return lines

    def __str__(self) -> str:
        sides = self._without, self._ours
        lines = [
            _row("", "without", "with", "gain"),
            _times("time, with start-up", *self._both(lambda run: run.seconds)),
        ]
        is_timed = all(run.processes for runs in sides for run in runs)
        lines += self._speed() if is_timed else []
        lines.append(
            _row(
                "peak memory",
                *(f"{max(run.peak_bytes for run in runs) / 1e6:.0f} MB" for runs in sides),
            )
        )
        if not is_timed:
            return "\n".join(
                [*lines, "", "The program did not import torch, so its ops were not timed."]
            )
        uncovered = sum(
            (Counter(process.uncovered) for process in self._ours[0].processes), Counter[str]()
        )
        lines += [
            *self._causes(),
            *self._ops(),
            *uncovered_lines(dict(uncovered), self._ours[0].after_import),
        ]
        spans = [[run.after_import for run in runs] for runs in sides]
        if len(self._ours) > 1 and max(map(min, spans)) <= min(map(max, spans)):
            lines += ["", "The runs' times overlap, so the whole gain may be noise."]
        return "\n".join(lines)


def check_report(run: Run) -> str:
    audits = [process.audit for process in run.processes]
    if not (count := sum(calls for _, _, calls in audits)):
        return "No call was served by Cliffless's kernels, so there was nothing to check."
    difference, problem, _ = max(audits)
    checked = f"Checked {count} calls against PyTorch."
    if difference == 0:
        return f"{checked} All results are equal."
    if math.isinf(difference):
        how = "The results differ in their form, or in where they have NaN or inf"
    else:
        how = f"The largest difference is {difference:.1e} (relative L2)"
    return f"{checked} {how}, in\n{problem}"
