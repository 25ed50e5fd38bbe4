"""Name the causes of slowness in a saved PyTorch profiler trace, plain or gzipped."""

import argparse
import signal
from pathlib import Path

from .._doctor.report import from_trace
from .._terminal import printable, progress
from . import reporting


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("trace", type=Path, metavar="TRACE")
    reporting.add_arguments(parser)


def main(options: argparse.Namespace) -> int:
    reporting.check_outputs(options.json, options.html, inputs=[options.trace])
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # the reader does not return to Python
    with progress(printable(f"reading {options.trace}")):
        report = from_trace(options.trace, options.skip, options.duration)
    return reporting.deliver(report, options)
