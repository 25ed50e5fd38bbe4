"""The options and the output that `doctor` and `explain` share."""

import argparse
import math
import os
import sys
from pathlib import Path

from .. import _core
from .._doctor import text
from .._doctor.report import Report
from .._terminal import printable, say
from .program import UsageError

FOUND = 3  # the exit status for --fail-on


def seconds(word: str) -> float:
    if not 0 <= (value := float(word)) < math.inf:
        raise ValueError(word)
    return value


def _kinds(word: str) -> list[str]:
    kinds = _core.finding_kinds if word == "any" else word.split(",")
    for kind in kinds:
        if kind not in _core.finding_kinds:
            raise argparse.ArgumentTypeError(
                f"{kind!r} is not `any` or one of {', '.join(_core.finding_kinds)}"
            )
    return kinds


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--json", type=Path, metavar="FILE", help="save the report as JSON")
    add("--html", type=Path, metavar="FILE", help="save it as one page")
    add("--by", choices=text.TABLES, default="op", help="the table's rows (default: op)")
    add("--top", type=int, default=8, metavar="N", help="how many of them (default: 8)")
    add("--skip", type=seconds, default=0, metavar="SECONDS", help="leave out the warm-up")
    add(
        "--duration",
        type=seconds,
        default=math.inf,
        metavar="SECONDS",
        help="end the window after this long",
    )
    add(
        "--fail-on",
        type=_kinds,
        action="extend",
        default=[],
        metavar="KIND",
        help=f"exit with status {FOUND} on such a finding, or on `any`",
    )


def check_outputs(*paths: Path | None, inputs: list[Path]) -> None:
    """Before a long run, not after it."""
    taken = [os.path.realpath(path) for path in inputs]
    for path in filter(None, paths):
        if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
            raise UsageError(f"cannot write {path}")
        if os.path.realpath(path) in taken:
            raise UsageError(f"{path} is named twice, and would be overwritten")
        taken.append(os.path.realpath(path))


def show(words: str) -> None:
    print(words.encode(sys.stdout.encoding, "replace").decode(sys.stdout.encoding), flush=True)


def deliver(report: Report, options: argparse.Namespace) -> int:
    status = FOUND if any(finding.kind in options.fail_on for finding in report.findings) else 0
    for path, save in ((options.json, report.save_json), (options.html, report.save_html)):
        try:
            if path:
                save(path)
        except OSError as error:
            say(f"error: cannot write {path}: {error.strerror}")
            status = 1
    warnings = [note for note in report.data["notes"] if note.startswith("warning: ")]
    notes = [note for note in report.data["notes"] if note not in warnings]
    show(text.render({**report.data, "notes": notes}, options.by, max(options.top, 0)))
    for warning in warnings:
        say(printable(warning))
    return status
