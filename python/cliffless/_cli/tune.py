"""Run a program once and race the algorithms on all its problems, to fill the plan store."""

import argparse
import json
import signal
import subprocess

from .. import _core
from .._terminal import say
from .program import (
    add_graph_option,
    add_program,
    cannot_run,
    command_for,
    graph_variables,
    loading_environment,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_program(parser)
    add_graph_option(parser)


def _stored() -> set[tuple[str, ...]]:
    """The program itself warns of a store that it cannot use."""
    try:
        store = json.loads(_core.plans_path().read_bytes())
        return {
            (profile["cpu"], profile["host"], profile["algorithms"], plan["problem"])
            for profile in store["profiles"]
            for plan in profile["plans"]
        }
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return set()


def main(options: argparse.Namespace) -> int:
    command = command_for(options.program)
    before = _stored()
    say("tuning: the first call of each problem runs every algorithm several times")
    environment = loading_environment(
        options.program, CLIFFLESS="1", CLIFFLESS_TUNE="1", **graph_variables(options)
    )
    try:
        process = subprocess.Popen(command, env=environment)
    except (OSError, ValueError) as error:
        return cannot_run(command, error)
    # A terminal sends its interrupt to the program too. We stay to report what was stored.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: process.terminate())
    status = process.wait()
    count = len(_stored() - before)
    say(f"{count} new plan{'' if count == 1 else 's'} in {_core.plans_path()}")
    return status if status >= 0 else 128 - status
