"""Prints tables of results, and writes them into docs/performance.md.

A table's place on the page is the block between `<!-- table: NAME -->` and `<!-- end -->`.
"""

import argparse
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

import torch

from cliffless import _core

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
Table = list[list[str]]  # the first row has the headings

# Virtual machines give many generations one name, so family and model tell them apart.
GENERATIONS = {"23/49": "Zen 2", "25/1": "Zen 3", "25/17": "Zen 4", "26/2": "Zen 5"}


def argument_parser(module: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        f"python -m {module}",
        description=description,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--write", action="store_true", help=f"update docs/{PAGE.name}")
    return parser


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:,.0f}" if seconds >= 0.1 else f"{seconds * 1e3:.3g}"


def ratio(value: float) -> str:
    return f"{value:.{0 if value >= 10 else 1 if value >= 1 else 2}f}"


def processor(cpu_name: str, simd_target: str) -> str:
    name, _, numbers = cpu_name.partition("/")
    simd = simd_target.upper().replace("AVX512", "AVX-512")
    generation = GENERATIONS.get(numbers, numbers and f"family/model {numbers}")
    return f"{name.strip() or 'CPU'} ({', '.join(filter(None, (generation, simd)))})"


def markdown(table: Table) -> str:
    headings, *rows = table
    rule = ["---", *["---:"] * (len(headings) - 1)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (headings, rule, *rows))


def replace(name: str, text: str) -> None:
    start = f"<!-- table: {name} -->"
    # A block that has lost its end must not swallow the next one.
    block = re.compile(f"{re.escape(start)}(?:(?!<!--).)*<!-- end -->", re.DOTALL)
    page, count = block.subn(lambda _: f"{start}\n\n{text}\n\n<!-- end -->", PAGE.read_text())
    if count != 1:
        raise ValueError(f"{PAGE} needs one block from {start} to <!-- end -->, and has {count}")
    PAGE.write_text(page)


def publish(
    name: str, *tables: Table, program: str, write: bool, versions: Sequence[str] = ()
) -> None:
    """Follows the tables with a line that says where and how they were measured."""
    threads = torch.get_num_threads()
    facts = [
        processor(_core.cpu_name(), _core.simd_target()),
        f"{threads} thread{'s' * (threads > 1)}",
        f"torch {torch.__version__}",
        *versions,
    ]
    command = " ".join([program, *map(shlex.quote, sys.argv[1:])])
    text = "\n\n".join([*map(markdown, tables), f"{', '.join(facts)}: `{command}`"])
    print(text, end="\n\n", flush=True)
    if write:
        replace(name, text)
