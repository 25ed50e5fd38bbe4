"""Run an unchanged program, and name what makes it slow."""

import argparse
import contextlib
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from .. import _build
from .._doctor import recording
from .._terminal import say
from . import reporting
from .program import add_program, cannot_run, command_for, loading_environment

GRACE_SECONDS = 3  # between asking a program to stop and killing it
TIMED_OUT = 124


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_program(parser)
    reporting.add_arguments(parser)
    add = parser.add_argument
    add("--trace", type=Path, metavar="FILE", help="save a trace that Perfetto opens")
    add("--verify", action="store_true", help="check sampled calls against float64 on the CPU")
    add(
        "--timeout",
        type=reporting.seconds,
        metavar="SECONDS",
        help="stop the program after this long",
    )
    add("--no-replay", action="store_true", help="do not time the costliest calls again")


def _stop(
    process: subprocess.Popen[bytes], settings: recording.Settings, number: int | None
) -> None:
    """`number` is the signal to send, or None if the terminal has sent one."""
    others = recording.running_processes(settings)
    recording.freeze(settings)
    if number is None:
        # An interrupt that came to us alone has not reached the program.
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(1)
    process.send_signal(number or signal.SIGINT)
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(GRACE_SECONDS)
    process.kill()  # Python cannot act on a signal inside an op
    process.wait()
    for pid in set(others) - {process.pid}:
        with contextlib.suppress(OSError):
            os.kill(pid, signal.SIGKILL)


def _supervise(
    process: subprocess.Popen[bytes], settings: recording.Settings, timeout: float | None
) -> tuple[int, str]:
    """Returns the exit status, and a sentence about an ending that was not a good one."""
    received: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    start = time.monotonic()
    try:
        while process.poll() is None and not received:
            if timeout is not None and time.monotonic() - start > timeout:
                _stop(process, settings, signal.SIGINT)
                return TIMED_OUT, f"The program was stopped after {timeout:g} s."
            time.sleep(0.01)
        if received:
            _stop(process, settings, None if received[0] == signal.SIGINT else received[0])
            return 128 + received[0], "The program was interrupted."
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    recording.freeze(settings)
    if (status := process.returncode) < 0:
        return 128 - status, f"The program was killed: {signal.strsignal(-status)}."
    return status, f"The program ended with status {status}." if status else ""


def main(options: argparse.Namespace) -> int:
    command = command_for(options.program)
    script = [Path(options.program[0])]
    reporting.check_outputs(options.json, options.html, options.trace, inputs=script)
    if command[0] == sys.executable:
        _build.build(_build.find_torch())  # now, so that it does not count against --timeout

    with tempfile.TemporaryDirectory(prefix="cliffless-", ignore_cleanup_errors=True) as folder:
        settings = recording.Settings(
            folder, options.skip, options.duration, options.verify, bool(options.trace)
        )
        try:
            process = subprocess.Popen(
                command,
                env=loading_environment(options.program, **{recording.VARIABLE: settings.text()}),
            )
        except (OSError, ValueError) as error:
            return cannot_run(command, error)
        status, ending = _supervise(process, settings, options.timeout)
        report = recording.report(
            settings, shlex.join(options.program), replaying=not options.no_replay
        )
        report.data["ending"] = ending
        try:
            if options.trace:
                recording.save_trace(settings, options.trace)
        except OSError as error:
            say(f"error: cannot write {options.trace}: {error.strerror}")
            status = status or 1
    verdict = reporting.deliver(report, options)
    return status or verdict
