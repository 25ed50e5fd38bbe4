"""Races the contenders of one workload, in turns."""

import statistics
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ..worker import Failure, Worker
from .contenders import CONTENDERS
from .jobs import Jobs

WARM_UP_SECONDS = 3.0
TURN_SECONDS = 0.25
# A first call is one noisy sample, so these two are started several times.
RESTARTED, STARTS = ("stock", "cliffless"), 3


@dataclass
class Result:
    first: float = 0  # seconds from the loaded program to its first result
    rounds: list[float] = field(default_factory=list)  # seconds per step
    peak_bytes: int = 0
    error: float = 0
    failure: str | None = None


def race(workload: str, contenders: list[str], rounds: int) -> dict[str, Result]:
    results = {name: Result() for name in contenders}
    with tempfile.TemporaryDirectory() as temporary, ExitStack() as stack:
        folder = Path(temporary)

        def start(environment: dict[str, str]) -> Worker:
            # Nobody finds a compiled kernel of an earlier process.
            empty = tempfile.mkdtemp(dir=folder)
            fresh = {"TORCHINDUCTOR_CACHE_DIR": empty}
            offline = {"YOLO_OFFLINE": "1", "YOLO_CONFIG_DIR": empty}
            worker = Worker(partial(Jobs, workload, folder), environment | fresh | offline)
            return stack.enter_context(closing(worker))

        @contextmanager
        def trying(*names: str) -> Iterator[None]:
            """A failure costs these contenders their place, and the others go on."""
            try:
                yield
            except Failure as failure:
                for name in names:
                    results[name] = Result(failure=str(failure))

        def running() -> list[str]:
            return [name for name in contenders if results[name].failure is None]

        exported = [name for name in contenders if CONTENDERS[name].needs_export]
        with closing(start({})) as builder, trying(*contenders):
            builder.ask("build")
            with trying(*exported):
                export_seconds = builder.ask("export") if exported else 0

        workers: dict[str, Worker] = {}
        firsts: dict[str, list[float]] = {name: [] for name in contenders}
        for again in range(STARTS - 1, -1, -1):
            for name in running():
                if again and name not in RESTARTED:
                    continue
                workers[name] = start(CONTENDERS[name].environment)
                with trying(name):
                    firsts[name].append(workers[name].ask("first_result", name))
                if again:
                    workers[name].close()

        for seconds in [WARM_UP_SECONDS] + [TURN_SECONDS] * rounds:
            for name in running():
                with trying(name):
                    results[name].rounds.append(workers[name].ask("seconds_per_step", seconds))
        for name in running():
            with trying(name):
                result = results[name]
                del result.rounds[0]  # the warm-up
                result.first = statistics.median(firsts[name])
                result.first += export_seconds if name in exported else 0
                result.peak_bytes = workers[name].ask("peak_bytes")
                result.error = workers[name].ask("error")
    return results
