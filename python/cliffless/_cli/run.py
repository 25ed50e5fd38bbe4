"""Run an unchanged program with Cliffless enabled."""

import argparse
import os
import signal

from .. import _core, _trial
from .program import (
    UsageError,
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
    parser.add_argument(
        "--exclude",
        action="append",
        metavar="NAMES",
        help="ops to leave to PyTorch, and algorithms not to run: batch_norm,winograd",
    )
    parser.add_argument(
        "--pool", metavar="SIZE", help="keep at most this much free memory; 0 is off"
    )
    parser.add_argument(
        "--gpu",
        action="store_true",
        help="try Metal kernels for MPS tensors, and OpenCL for CPU tensors",
    )
    parser.add_argument(
        "--report", action="store_true", help="print a summary when the program ends"
    )
    parser.add_argument("--verbose", action="store_true", help="print each decision and refusal")


def main(options: argparse.Namespace) -> int:
    command = command_for(options.program)
    environment = loading_environment(options.program, CLIFFLESS="1", **graph_variables(options))
    try:
        if options.exclude:
            settings = _core.settings()
            settings.exclude = ",".join(options.exclude).replace(",", " ").split()
            _core.configure(settings)  # which checks the names
            environment["CLIFFLESS_EXCLUDE"] = ",".join(settings.exclude)
        if options.pool is not None:
            environment["CLIFFLESS_POOL"] = str(_core.parse_size(options.pool))
    except ValueError as error:
        raise UsageError(str(error)) from error
    if options.gpu:
        environment["CLIFFLESS_GPU"] = "1"
    if options.report:
        environment[_trial.VARIABLE] = _trial.REPORTED
    if options.verbose:
        environment["CLIFFLESS_VERBOSE"] = "1"

    # The program takes over this process, and with it the streams, signals and exit status.
    # Python ignores these two signals, and the program must not inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    try:
        os.execvpe(command[0], command, environment)
    except (OSError, ValueError) as error:
        return cannot_run(command, error)
