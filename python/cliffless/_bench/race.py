"""Times the candidates for one workload in turns, and finds the machine's limit for it."""

import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import torch

from .. import _api, _core
from .inputs import Workload
from .problem import ProblemError

ROUNDS = 7
# A candidate is not run if it is expected to take both this long and this many times the best.
ABSURD_SECONDS, ABSURD_RATIO = 10, 20


@dataclass
class Entry:
    name: str
    estimate: float
    skipped: str | None  # the reason
    times: list[float] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return statistics.median(self.times)


@dataclass(frozen=True)
class Race:
    problem: str  # as the selector spells it
    entries: list[Entry]  # stock is the first
    floor: float  # seconds
    bound: str  # what sets the floor


def burst(call: Callable[[], object], seconds: float) -> float:
    """The median time of as many calls as fit, and at least one."""
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while not times or time.perf_counter() < deadline:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def _footprint(tensor: torch.Tensor) -> int:
    return min(tensor.numel() * tensor.element_size(), tensor.untyped_storage().nbytes())


def _floor(workload: Workload, result: object) -> tuple[float, str]:
    results = result if isinstance(result, tuple) else (result,)
    size = sum(_footprint(t) for t in (*workload.inputs, *results) if isinstance(t, torch.Tensor))
    memory = _core.reading_seconds(size)
    peak = _core.peak_flops(workload.inputs[0].dtype == torch.float64) if workload.flops else 1.0
    if workload.flops / peak > memory:
        return (
            workload.flops / peak,
            f"{workload.flops / 1e9:.3g} GFLOP at {peak / 1e9:.0f} GFLOP/s",
        )
    return memory, f"{size / 1e6:.3g} MB at {size / memory / 1e9:.0f} GB/s"


def race(workload: Workload, seconds: float) -> Race:
    """Gives each candidate about `seconds`. All of them allocate from the pool."""
    with _api.enabled(exclude=[]):
        _core.start_survey()
        try:
            result = workload.call()
        finally:
            problem, candidates = _core.finish_survey()
        if not candidates:
            raise ProblemError(problem or f"the call does not reach {workload.op}")
        floor, bound = _floor(workload, result)
        del result

        entries = [Entry(*candidate) for candidate in candidates if candidate[0] != "reference"]
        limit = max(ABSURD_SECONDS, ABSURD_RATIO * min(entry.estimate for entry in entries))
        for entry in entries:
            if entry.skipped is None and entry.estimate > limit:
                fits = math.isfinite(entry.estimate)
                entry.skipped = (
                    f"estimated at {entry.estimate:.0f} s" if fits else "too much memory"
                )
        for number in range(ROUNDS + 1):
            for entry in entries:
                if entry.skipped is None and (
                    len(entry.times) < 2 or sum(entry.times) < 4 * seconds
                ):
                    with _api.force(workload.op, entry.name):
                        time_taken = burst(workload.call, seconds / ROUNDS if number else 0)
                    entry.times += [time_taken] if number else []
    return Race(problem, entries, floor, bound)
