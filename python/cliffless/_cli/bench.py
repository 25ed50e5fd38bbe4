"""Race every algorithm and PyTorch's own kernel on some problems."""

import argparse
import codecs
import math
import os
from pathlib import Path
from typing import TYPE_CHECKING

from .. import _adapter
from .._terminal import progress, say
from .program import UsageError

if TYPE_CHECKING:
    from .._bench.race import Race

# What a bad problem can raise, here or in PyTorch.
REPORTED = (ValueError, RuntimeError, IndexError, TypeError, MemoryError)
EXAMPLE = "conv f32 x=8x64x56x56 w=64x64x3x3 padding=1"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "problems",
        nargs="+",
        metavar="PROBLEM",
        help=f"a problem string such as '{EXAMPLE}', or a file with one on each line",
    )
    parser.add_argument(
        "--seconds", type=float, default=0.5, help="time for each algorithm (default: 0.5)"
    )


def _read_file(name: str) -> list[tuple[str, str]]:
    try:
        data = Path(name).read_bytes()
        wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror}") from error
    except UnicodeError as error:
        raise UsageError(f"{name} is not UTF-8 text: {error}") from error
    lines = [line.partition("#")[0].strip() for line in text.splitlines()]
    problems = [(f"{name}:{number}", line) for number, line in enumerate(lines, 1) if line]
    if not problems:
        raise UsageError(f"{name} holds no problem")
    return problems


def _problems(words: list[str]) -> list[tuple[str, str]]:
    """Pairs of an origin and a problem string."""
    if len(words) > 1 and not any(" " in word for word in words) and "=" in "".join(words[1:]):
        words = [" ".join(words)]  # one string that was not quoted
    problems = []
    for word in words:
        # Path.exists raises for a string that is too long for a name.
        is_string = " " in word and not os.path.exists(Path(word))
        problems += [(repr(word), word)] if is_string else _read_file(word)
    return problems


def _show(result: "Race") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    numbers = [Column(name, justify="right") for name in ("time", "ratio", "of limit")]
    table = Table("algorithm", *numbers, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    stock = result.entries[0]
    for entry in sorted((e for e in result.entries if e.times), key=lambda e: e.seconds):
        table.add_row(
            entry.name,
            f"{entry.seconds * 1e3:.4g} ms",
            f"{stock.seconds / entry.seconds:.2f}x" if stock.times else "",
            f"{result.floor / entry.seconds:.0%}",
        )
    console = Console(highlight=False, markup=False)
    console.print(result.problem, style="bold", soft_wrap=True)
    console.print(table)
    console.print(f"limit: {result.floor * 1e3:.4g} ms, for {result.bound}", soft_wrap=True)
    for entry in result.entries:
        if entry.skipped:
            console.print(f"{entry.name} not run: {entry.skipped}", style="dim", soft_wrap=True)
    console.print()


def main(options: argparse.Namespace) -> int:
    if not 0 < options.seconds < math.inf:
        raise UsageError("--seconds must be a positive number")
    problems = _problems(options.problems)
    _adapter.load()

    from .._bench.race import race
    from .._bench.workloads import prepared

    status = 0
    for number, (origin, text) in enumerate(problems, 1):
        try:
            with progress(f"racing problem {number} of {len(problems)}"), prepared(text) as work:
                result = race(work, options.seconds)
        except REPORTED as error:
            say(f"error: {origin}: {str(error).strip().splitlines()[0]}")
            status = 1
        else:
            _show(result)
    return status
