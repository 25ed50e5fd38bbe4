"""Run a program without and with Cliffless, in turns, and show what it gains."""

import argparse
import os
import pickle
import stat
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from .. import _build, _system, _trial
from .._terminal import progress, say
from .._trial.comparison import Comparison, Run, check_report, pool_may_matter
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


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_program(parser)
    add_graph_option(parser)
    add = parser.add_argument
    add("--rounds", type=int, default=2, metavar="N", help="runs of each kind (default: 2)")
    add(
        "--check", action="store_true", help="run once more, comparing sampled calls with PyTorch's"
    )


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
        start = time.monotonic()
        with subprocess.Popen(
            command, env=environment, stdin=_standard_input(), stdout=log, stderr=log
        ) as process:
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        seconds = time.monotonic() - start
        if process.returncode != 0:
            log.seek(max(log.seek(0, os.SEEK_END) - 4096, 0))
            raise FailedError(side, process.returncode, log.read().decode(errors="replace"))
        processes = [pickle.loads(path.read_bytes()) for path in Path(folder).glob("*.figures")]
        return Run(start, seconds, _system.current.peak_memory_unit * usage.ru_maxrss, processes)


def main(options: argparse.Namespace) -> int:
    command = command_for(options.program)
    if options.rounds < 1:
        raise UsageError("--rounds must be 1 or more")
    pair = [_trial.WITHOUT, _trial.WITH]
    sides = [
        side for number in range(options.rounds) for side in (pair[::-1] if number % 2 else pair)
    ]
    sides += [_trial.CHECKED] * options.check
    say(
        f"the program will run {len(sides)} times, with all that it does, such as writing files; "
        "and once more if the memory pool's share of the gain needs measuring"
    )
    _build.build(_build.find_torch())
    runs: dict[str, list[Run]] = {side: [] for side in (*sides, _trial.POOLED)}
    try:
        for number, side in enumerate(sides, 1):
            with progress(f"run {number} of {len(sides)}: {side}"):
                runs[side].append(_run(options, side))
        if pool_may_matter(runs[_trial.WITHOUT], runs[_trial.WITH]):
            with progress("one more run: with the memory pool alone"):
                runs[_trial.POOLED].append(_run(options, _trial.POOLED))
    except (OSError, ValueError) as error:
        return cannot_run(command, error)
    except FailedError as error:
        say(f"error: {error}")
        return error.status
    show(str(Comparison(runs[_trial.WITHOUT], runs[_trial.WITH], runs[_trial.POOLED])))
    if options.check:
        show(f"\n{check_report(runs[_trial.CHECKED][0])}")
    return 0
