"""The `cliffless` command. Each subcommand is a module with `add_arguments` and `main`."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence

from .. import _core
from .._build import BuildError
from .._doctor.report import ReportError
from .._terminal import printable, say
from . import bench, build, compare, demo, doctor, explain, info, place, run, trial, tune
from .program import UsageError, split_program

COMMANDS = {
    "run": run,
    "try": trial,
    "doctor": doctor,
    "explain": explain,
    "compare": compare,
    "demo": demo,
    "bench": bench,
    "tune": tune,
    "place": place,
    "info": info,
    "build": build,
}


def main(argv: Sequence[str] | None = None) -> int:
    try:
        try:
            return _run_command(argv)
        finally:
            if sys.stdout is not None:
                sys.stdout.flush()
    except BrokenPipeError:  # its reader has seen enough, as in `cliffless info | head`
        status = 128 + signal.SIGPIPE
    except OSError as error:
        say(f"error: {error}")
        status = 1
    # Python flushes once more as it exits.
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    return status


def _run_command(argv: Sequence[str] | None) -> int:
    parser = argparse.ArgumentParser(
        prog="cliffless", description="Removes performance cliffs from unchanged PyTorch programs."
    )
    parser.add_argument("--version", action="version", version=f"cliffless {_core.version}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    parsers = {}
    for name, module in COMMANDS.items():
        parsers[name] = subparsers.add_parser(
            name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
        )
        module.add_arguments(parsers[name])

    words = list(sys.argv[1:] if argv is None else argv)
    program: list[str] = []
    if words and words[0] in parsers and parsers[words[0]].get_default("takes_program"):
        ours, program = split_program(parsers[words[0]], words[1:])
        if words[0] == "doctor" and program and program[0].endswith((".json", ".gz")):
            words[0], program = "explain", []
        else:
            words = [words[0], *ours]
    options = parser.parse_args(words, argparse.Namespace(program=program))
    try:
        status: int = COMMANDS[options.command].main(options)
    except UsageError as error:
        parsers[options.command].error(str(error))
    except (BuildError, ReportError) as error:
        say(f"error: {printable(str(error)) if isinstance(error, ReportError) else error}")
        return 1
    except ImportError as error:
        say(f"error: a package that this command needs does not load: {error}")
        return 1
    except KeyboardInterrupt:
        return 130
    return status
