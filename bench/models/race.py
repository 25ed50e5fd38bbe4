"""Races the contenders of one workload, in turns."""

import statistics
import tempfile
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

from .contenders import CONTENDERS
from .worker import Failure, Worker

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
            # Nobody finds a plan or a compiled kernel of an earlier process.
            empty = tempfile.mkdtemp(dir=folder)
            fresh = {"CLIFFLESS_PLANS": f"{empty}/plans.json", "TORCHINDUCTOR_CACHE_DIR": empty}
            offline = {"YOLO_OFFLINE": "1", "YOLO_CONFIG_DIR": empty}
            worker = Worker(workload, folder, environment | fresh | offline)
            return stack.enter_context(closing(worker))

        with closing(start({})) as builder:
            builder.ask("build")
            exporting = any(CONTENDERS[name].needs_export for name in contenders)
            export_seconds = builder.ask("export") if exporting else 0

        workers: dict[str, Worker] = {}
        firsts: dict[str, list[float]] = {name: [] for name in contenders}
        for name in [name for name in contenders if name in RESTARTED] * (STARTS - 1) + contenders:
            if name in workers:
                workers.pop(name).close()
            worker = start(CONTENDERS[name].environment)
            try:
                firsts[name].append(worker.ask("first_result", name))
                workers[name] = worker
            except Failure as failure:
                results[name].failure = str(failure)

        for worker in workers.values():
            worker.ask("seconds_per_step", WARM_UP_SECONDS)
        for _ in range(rounds):
            for name, worker in workers.items():
                results[name].rounds.append(worker.ask("seconds_per_step", TURN_SECONDS))
        for name, worker in workers.items():
            result = results[name]
            result.first = statistics.median(firsts[name])
            result.first += export_seconds if CONTENDERS[name].needs_export else 0
            result.peak_bytes = worker.ask("peak_bytes")
            result.error = worker.ask("error")
    return results
