"""Run a program without and with Cliffless, in turns, and show what it gains."""

import argparse
import json
import math
import os
import stat
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from .. import _build, _trial
from .._doctor.text import duration
from .._terminal import progress, say
from .program import (
    UsageError,
    add_graph_option,
    add_program,
    cannot_run,
    command_for,
    graph_variables,
    loading_environment,
)
from .reporting import show

MOST_OPS = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_program(parser)
    add_graph_option(parser)
    add = parser.add_argument
    add("--rounds", type=int, default=2, metavar="N", help="runs of each kind (default: 2)")
    add(
        "--check", action="store_true", help="run once more, comparing sampled calls with PyTorch's"
    )


@dataclass
class Run:
    seconds: float
    peak_bytes: int  # of its largest process
    processes: int = 0  # that imported torch
    op_seconds: dict[str, float] = field(default_factory=dict)
    op_calls: Counter[str] = field(default_factory=Counter)
    # Of each process: the largest difference, its problem, and the calls that were checked.
    audits: list[tuple[float, str, int]] = field(default_factory=list)

    def read(self, folder: Path) -> None:
        for path in folder.glob("*.json"):
            data = json.loads(path.read_text())
            self.processes += 1
            self.audits.append(data["audit"])
            for op, _, _, calls, seconds in data["stats"]:
                self.op_seconds[op] = self.op_seconds.get(op, 0) + seconds
                self.op_calls[op] += calls


class FailedError(Exception):
    def __init__(self, side: str, status: int, output: str) -> None:
        how = "without Cliffless" if side == _trial.WITHOUT else "with Cliffless"
        ending = f"status {status}" if status > 0 else f"signal {-status}"
        lines = [f"the program ended with {ending} {how}.", *output.splitlines()[-20:]]
        super().__init__("\n".join(lines))
        self.status = status if status > 0 else 128 - status


def _standard_input() -> int | None:
    """A file is read again by each run. Nothing else can be."""
    with suppress(OSError):
        if stat.S_ISREG(os.fstat(0).st_mode):
            os.lseek(0, 0, os.SEEK_SET)
            return None
    return subprocess.DEVNULL


def _run(options: argparse.Namespace, side: str) -> Run:
    program = options.program
    command = command_for(program)
    with (
        tempfile.TemporaryDirectory(prefix="cliffless-") as folder,
        tempfile.TemporaryFile() as log,
    ):
        environment = loading_environment(
            program,
            CLIFFLESS="0",
            **{_trial.VARIABLE: f"{side}:{folder}"},
            **graph_variables(options),
        )
        start = time.perf_counter()
        with subprocess.Popen(
            command, env=environment, stdin=_standard_input(), stdout=log, stderr=log
        ) as process:
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        run = Run(time.perf_counter() - start, 1024 * usage.ru_maxrss)
        if process.returncode != 0:
            log.seek(max(log.seek(0, os.SEEK_END) - 4096, 0))
            raise FailedError(side, process.returncode, log.read().decode(errors="replace"))
        run.read(Path(folder))
        return run


def _report(without: list[Run], ours: list[Run]) -> str:
    def row(name: str, before: str, after: str, gain: str = "") -> str:
        return f"{name:30}{before:>12}{after:>12}{gain:>9}".rstrip()

    def times(name: str, before: float, after: float) -> str:
        return row(name, duration(before), duration(after), f"{before / max(after, 1e-9):.2f}x")

    sides = without, ours
    walls = [[run.seconds for run in runs] for runs in sides]
    lines = [
        row("", "without", "with", "gain"),
        times("time, with start-up", *map(statistics.median, walls)),
        row("peak memory", *(f"{max(r.peak_bytes for r in runs) / 1e6:.0f} MB" for runs in sides)),
    ]
    ops = {
        op: [statistics.median(run.op_seconds.get(op, 0) for run in runs) for runs in sides]
        for op in without[0].op_seconds
    }
    ranked = sorted(ops, key=lambda op: -abs(ops[op][0] - ops[op][1]))[:MOST_OPS]
    lines += [""] * bool(ranked)
    lines += [times(f"{op} x{without[0].op_calls[op]}", *ops[op]) for op in ranked]
    if not ops:
        cause = (
            "called no op that Cliffless covers"
            if ours[0].processes
            else "did not import torch, so its ops were not timed"
        )
        lines += ["", f"The program {cause}."]
    elif len(ours) > 1 and max(map(min, walls)) <= min(map(max, walls)):
        lines += ["", "The runs' times overlap, so the whole gain may be noise."]
    return "\n".join(lines)


def _check_report(run: Run) -> str:
    if not (count := sum(calls for _, _, calls in run.audits)):
        return "No call was served by Cliffless's kernels, so there was nothing to check."
    difference, problem, _ = max(run.audits)
    checked = f"Checked {count} calls against PyTorch."
    if difference == 0:
        return f"{checked} All results are equal."
    if math.isinf(difference):
        how = "The results differ in their form, or in where they have NaN or inf"
    else:
        how = f"The largest difference is {difference:.1e} (relative L2)"
    return f"{checked} {how}, in\n{problem}"


def main(options: argparse.Namespace) -> int:
    command = command_for(options.program)
    if options.rounds < 1:
        raise UsageError("--rounds must be 1 or more")
    sides = [_trial.WITHOUT, _trial.WITH] * options.rounds + [_trial.CHECKED] * options.check
    say(f"the program will run {len(sides)} times, with all that it does, such as writing files")
    _build.build(_build.find_torch())
    runs: dict[str, list[Run]] = {side: [] for side in sides}
    try:
        for number, side in enumerate(sides, 1):
            with progress(f"run {number} of {len(sides)}: {side}"):
                runs[side].append(_run(options, side))
    except (OSError, ValueError) as error:
        return cannot_run(command, error)
    except FailedError as error:
        say(f"error: {error}")
        return error.status
    show(_report(runs[_trial.WITHOUT], runs[_trial.WITH]))
    if options.check:
        show(f"\n{_check_report(runs[_trial.CHECKED][0])}")
    return 0
