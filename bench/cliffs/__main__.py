"""Does the doctor's top finding name each hidden cliff? python -m bench.cliffs [PROGRAM ...]

It exits with 1 if under nine in ten are named, or if a healthy program gets any finding.
"""

import inspect
import re
import sys
import time

import torch

import cliffless

from .. import page
from . import programs

SECONDS = 0.6
SOUND_STEPS = 3  # for each step of a cliff


def diagnosed(*steps: programs.Step) -> list[cliffless.Finding]:
    for step in steps:
        step()
    with cliffless.diagnose() as report:
        end = time.perf_counter() + SECONDS
        while time.perf_counter() < end:
            for step in steps:
                step()
    return report.findings


def told(findings: list[cliffless.Finding]) -> str:
    return f"`{findings[0].kind}`, `{findings[0].op}`" if findings else "nothing"


def try_cliff(name: str) -> tuple[bool, str]:
    lines, first = inspect.getsourcelines(programs.CLIFFS[name])
    ((line, op),) = (
        (first + i, found[1])
        for i, text in enumerate(lines)
        if (found := re.search(r"# cliff: (\w+)", text))
    )
    findings = diagnosed(*[programs.sound_work()] * SOUND_STEPS, programs.CLIFFS[name]())
    return bool(findings) and op in findings[0].op and findings[
        0
    ].where == f"{programs.__file__}:{line}", told(findings)


def try_healthy(name: str) -> tuple[bool, str]:
    findings = diagnosed(programs.HEALTHY[name]())
    return not findings, told(findings)


def main() -> int:
    parser = page.argument_parser("bench.cliffs", __doc__)
    parser.add_argument("names", nargs="*", metavar="PROGRAM")
    options = parser.parse_args()
    if unknown := set(options.names) - {*programs.CLIFFS, *programs.HEALTHY}:
        parser.error(f"no such program: {', '.join(sorted(unknown))}")
    if options.write and options.names:
        parser.error("--write replaces the whole table, so it takes no programs")

    rows, fails = [["programs", "right", "what the others got"]], False
    for title, group, attempt, least in (
        (
            "cliffs, where the top finding must name the op and its line",
            programs.CLIFFS,
            try_cliff,
            0.9,
        ),
        ("healthy programs, which must get no finding", programs.HEALTHY, try_healthy, 1),
    ):
        names, misses = [name for name in group if name in (options.names or group)], []
        for name in names:
            torch.manual_seed(0)
            is_right, verdict = attempt(name)
            print(f"{name:30}{'ok' if is_right else 'MISSED':8}{verdict}", file=sys.stderr)
            misses += [] if is_right else [f"{name}: {verdict}"]
        rows.append([title, f"{len(names) - len(misses)} of {len(names)}", "; ".join(misses)])
        fails |= len(names) - len(misses) < least * len(names)
    page.publish("findings", rows, program=parser.prog, write=options.write)
    return int(fails)


if __name__ == "__main__":
    sys.exit(main())
