"""The ops declare what they cover. The hooks and the manual must say the same."""

import re
from pathlib import Path

import torch

import cliffless
from cliffless import _core
from cliffless._coverage import served

MANUAL = (Path(__file__).parents[2] / "docs/ops.md").read_text()
HOOKED = r"^(CPU|CompositeImplicitAutograd\[alias\]): registered at \S*install\.cc"
DESCRIBED_ELSEWHERE = {"stock", "reference", "opencl", "cuda", "metal", "lowering"}


def test_the_hooks_are_those_that_the_ops_declare():
    with cliffless.enabled():
        names = [n for n in torch._C._dispatch_get_all_op_names() if n.startswith("aten::")]
        hooked = {
            name.removeprefix("aten::").partition(".")[0].removesuffix("_")
            for name in names
            if re.search(HOOKED, torch._C._dispatch_dump(name), re.M)
        }
    assert hooked == {name for op in _core.algorithms() for name in served(op) if "::" not in name}


def test_the_manual_lists_the_covered_functions():
    rows = [
        f"| `{op}` | {', '.join(f'`{name}`' for name in served(op))} |"
        for op in _core.algorithms()
        if served(op)
    ]
    section = MANUAL.partition("## Covered functions")[2].partition("\n## ")[0]
    found = [line for line in section.splitlines() if line.startswith("| `")]
    assert found == rows, "docs/ops.md needs these rows:\n" + "\n".join(rows)


def test_the_manual_lists_the_algorithms():
    listed = {}
    for line in MANUAL.splitlines():
        cells = [re.findall(r"`(\w+)`", cell) for cell in line.split(" | ")]
        if len(cells) == 4:
            listed |= {op: set(cells[3]) for op in cells[0]}
    assert listed == {op: set(all) - DESCRIBED_ELSEWHERE for op, all in _core.algorithms().items()}
