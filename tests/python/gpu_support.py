"""Runs a program that samples an image, in a process with its own GPU settings."""

import json
import sys
import textwrap
from pathlib import Path

from support import python

HERE = Path(__file__).parent
sys.path.append(str(HERE / "programs"))
import toy_build  # noqa: E402

__all__ = ["HERE", "PRELUDE", "run", "toy_build"]

PRELUDE = """
import ctypes, json, os, time, torch, cliffless
from torch.nn.functional import grid_sample
x, grid = torch.rand(1, 3, 9, 9), torch.rand(1, 5, 5, 2)
def sample(x=x, grid=grid):
    return grid_sample(x, grid, align_corners=True)
expected = sample()
def served():
    counts = {}
    for row in cliffless.stats():
        if row.op == "grid_sample":
            counts[row.algorithm] = counts.get(row.algorithm, 0) + row.calls
    cliffless.reset_stats()
    return counts
"""


def run(program, **env):
    """Returns what the program printed as JSON, and its warnings."""
    result = python("-c", PRELUDE + textwrap.dedent(program), env=env)
    lines = [line for line in result.stderr.splitlines() if line.startswith("cliffless: warning")]
    return json.loads(result.stdout), lines
