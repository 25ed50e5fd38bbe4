"""Times a model on each device, at the given batch size and then at others."""

import statistics
import time
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.export import ExportedProgram

from .. import _core
from . import devices, models
from .evidence import DeviceTiming, Placement

MARGIN = 1.05  # a device must be this much faster, since the CPU is the simpler choice
WARM_UP_CALLS = 3  # TorchScript optimises in its third call
FEWEST_ROUNDS, MOST_ROUNDS = 3, 30
# The search for the batch size stops here. Time also bounds the memory that a call can touch.
LARGEST_BATCH, LARGEST_INPUT_BYTES, LONGEST_CALL_SECONDS = 1 << 16, 1 << 28, 1.0
REFINEMENTS = 3


def reason_of(error: Exception) -> str:
    lines = str(error).strip().splitlines() or traceback.format_tb(error.__traceback__)[-1:] or [""]
    # TorchScript puts its traceback before the cause.
    if "TorchScript interpreter" in lines[0]:
        return lines[-1]
    return f"{type(error).__name__}: {' '.join(lines[0].split())[:200]}"


@dataclass
class Entrant:
    device: torch.device
    placed: models.Placed
    cold: float = 0
    by_batch: dict[int, float] = field(default_factory=dict)

    def seconds_of(self, call: Callable[[], object]) -> float:
        devices.wait(self.device)
        start = time.perf_counter()
        call()
        devices.wait(self.device)
        return time.perf_counter() - start

    def call_seconds(self, inputs: tuple[Any, ...]) -> float:
        return self.seconds_of(lambda: self.placed(*inputs))

    def transfer_seconds(self, inputs: tuple[Any, ...]) -> float:
        home = models.home_of(inputs)
        if home == self.device:
            return 0
        results = self.placed.model(*models.moved(inputs, self.device))

        def transfer() -> None:
            uploaded = models.moved(inputs, self.device)
            devices.flush(self.device)
            models.moved(results, home)
            del uploaded

        return statistics.median(self.seconds_of(transfer) for _ in range(9))


def _enter(model: Any, inputs: tuple[Any, ...], device: torch.device) -> Entrant:
    start = time.perf_counter()
    entrant = Entrant(device, models.Placed(model, device))
    entrant.call_seconds(inputs)
    entrant.cold = time.perf_counter() - start
    return entrant


def _race(
    entrants: list[Entrant], inputs: tuple[Any, ...], seconds: float
) -> dict[torch.device, float | Exception]:
    """Each one's median time, or its failure. They take turns, so that noise meets them all."""
    times: dict[torch.device, list[float]] = {entrant.device: [] for entrant in entrants}
    failures: dict[torch.device, Exception] = {}
    deadline = 0.0
    for number in range(-WARM_UP_CALLS, MOST_ROUNDS):
        if number == 0:
            deadline = time.perf_counter() + seconds
        if number >= FEWEST_ROUNDS and time.perf_counter() > deadline:
            break
        for entrant in entrants:
            try:
                if entrant.device not in failures:
                    times[entrant.device].append(entrant.call_seconds(inputs))
            except Exception as error:
                failures[entrant.device] = error.with_traceback(None)  # which holds its memory
    return {
        device: failures.get(device) or statistics.median(all_times[WARM_UP_CALLS:])
        for device, all_times in times.items()
    }


class Sweep:
    """Doubles the batch until each device wins twice in a row, then narrows each crossing."""

    def __init__(self, entrants: list[Entrant], inputs: tuple[Any, ...], seconds: float) -> None:
        self.cpu, *self.others = entrants
        self.inputs = inputs
        self.seconds = seconds
        self.deadline = time.perf_counter() + seconds
        self.notes: list[str] = []

    def wins_from(self, entrant: Entrant) -> int | None:
        """The batch size from which it won at every one that was measured."""
        least = None
        for batch in sorted(entrant.by_batch, reverse=True):
            if entrant.by_batch[batch] * MARGIN > self.cpu.by_batch[batch]:
                break
            least = batch
        return least

    def _measure(self, batch: int, others: list[Entrant]) -> list[Entrant]:
        """Returns those of `others` that ran."""
        if time.perf_counter() > self.deadline:
            self._note("The search for the batch size ran out of time.")
            return []
        entrants = [self.cpu, *others]
        results = _race(entrants, models.rebatched(self.inputs, batch), self.seconds / 50)
        ran = []
        for entrant in entrants:
            if not isinstance(result := results[entrant.device], Exception):
                entrant.by_batch[batch] = result
                ran.append(entrant)
                continue
            self._note(f"A batch of {batch} fails on {entrant.device}: {reason_of(result)}")
            if entrant is self.cpu:
                break
        return ran[1:]

    def _note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def run(self, given: int) -> None:
        row_bytes = sum(t.nbytes for t in models.tensors_in(self.inputs)) / given
        largest = min(LARGEST_BATCH, LARGEST_INPUT_BYTES / max(row_bytes, 1))
        batch, running = given, self.others
        while running and 2 * batch <= largest:
            if (
                max(entrant.by_batch[batch] for entrant in [self.cpu, *running])
                > LONGEST_CALL_SECONDS
            ):
                break
            undecided = [e for e in running if (self.wins_from(e) or batch) == batch]
            batch *= 2
            running = self._measure(batch, undecided) if undecided else []
        batch, running = given, self.others
        while batch > 1 and (running := [e for e in running if self.wins_from(e) == batch]):
            batch //= 2
            running = self._measure(batch, running)
        for entrant in self.others * REFINEMENTS:
            high = self.wins_from(entrant) or 0
            low = max((batch for batch in entrant.by_batch if batch < high), default=high)
            if high - low > 1:
                self._measure((low + high) // 2, [entrant])


def _compare(
    model: Any, inputs: tuple[Any, ...], wanted: list[torch.device], seconds: float
) -> Placement:
    entrants = [_enter(model, inputs, devices.CPU)]  # a failure here is the caller's to see
    skipped: dict[str, str] = {}
    for device in wanted[1:]:
        try:
            entrants.append(_enter(model, inputs, device))
        except Exception as error:
            skipped[str(device)] = reason_of(error)

    results = _race(entrants, inputs, seconds / 5)
    given = models.batch_of(inputs)
    measured: list[tuple[Entrant, float, float]] = []
    for entrant in entrants:
        try:
            if isinstance(steady := results[entrant.device], Exception):
                raise steady
            measured.append((entrant, steady, min(entrant.transfer_seconds(inputs) / steady, 1)))
            entrant.by_batch = {given: steady} if given else {}
        except Exception as error:
            if entrant.device == devices.CPU:
                raise
            skipped[str(entrant.device)] = reason_of(error)

    sweep = Sweep([entrant for entrant, _, _ in measured], inputs, seconds * 4 / 5)
    if given and sweep.others:
        sweep.run(given)
    timings = [
        DeviceTiming(
            str(e.device),
            e.cold,
            steady,
            share,
            sweep.wins_from(e),
            dict(sorted(e.by_batch.items())),
        )
        for e, steady, share in measured
    ]
    best = min(timings, key=lambda t: t.steady_seconds * (1 if t is timings[0] else MARGIN))
    notes = sweep.notes if len(wanted) > 1 else ["There is no device to compare the CPU with."]
    if isinstance(model, ExportedProgram) and not model.range_constraints and sweep.others:
        notes = ["To find the batch size at which a device wins, export with a dynamic batch."]
    return Placement(best.device, given, _core.settings().enabled, timings, skipped, notes)


def run(
    model: Any,
    inputs: tuple[Any, ...],
    names: Iterable[str | torch.device] | str | None,
    seconds: float,
) -> tuple[torch.nn.Module, Placement]:
    models.check(model)
    if not inputs and isinstance(model, ExportedProgram) and model.example_inputs:
        inputs = model.example_inputs[0]
    wanted = devices.chosen(names)
    with devices.random_state_kept(wanted):
        with torch.no_grad():
            evidence = _compare(model, models.rebatched(inputs, None), wanted, seconds)
        # A fresh copy, since timing moved the running statistics of the others.
        return models.Placed(model, torch.device(evidence.device)), evidence
