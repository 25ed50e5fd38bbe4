"""Show the installation, the machine and the algorithms. Builds nothing."""

import argparse
import shlex
import sys
import textwrap
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from .. import _build, _core, _coverage

NEXT_LINE = "\n" + 11 * " "


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has none."""


def _or_why_not(fact: Callable[[], str]) -> str:
    try:
        return fact()
    except _build.BuildError as error:
        return f"unavailable: {error}"


def _adapter() -> str:
    return str(_build.cached(_build.find_torch()) or "not built yet; `cliffless build` does it now")


def _pool() -> str:
    cap = _core.default_settings().pool_bytes
    try:
        huge = "[never]" not in Path("/sys/kernel/mm/transparent_hugepage/enabled").read_text()
    except OSError:
        huge = False
    pages = "huge pages" if huge else "no huge pages"
    return f"keeps up to {cap / 2**20:.0f} MiB, {pages}" if cap else "off"


def _cuda() -> list[str]:
    with suppress(_build.BuildError):
        _core.look_for_nvrtc_near(_build.find_torch().libraries)
    return _core.cuda_devices()


def main(options: argparse.Namespace) -> int:
    plans = _core.plans_path()
    facts = {
        "cliffless": _core.version,
        "python": f"{sys.version.split()[0]} ({sys.executable})",
        "torch": _or_why_not(lambda: _build.find_torch().version),
        "compiler": _or_why_not(lambda: shlex.join(_build.find_compiler())),
        "adapter": _or_why_not(_adapter),
        "cpu": _core.cpu_name(),
        "simd": f"{_core.simd_target()} (available: {', '.join(_core.simd_targets())})",
        "cuda": NEXT_LINE.join(_cuda()),
        "opencl": NEXT_LINE.join(_core.opencl_devices()),
        "pool": _pool(),
        "cache": str(_core.cache_folder()),
        "plans": str(plans),
    }
    for name, value in facts.items():
        print(f"{name:10} {value}")
    print("\nops and their algorithms")
    excluded = _core.default_settings().exclude
    for op, algorithms in _core.algorithms().items():
        print(f"  {op:22} {', '.join(algorithms)}{' (excluded)' if op in excluded else ''}")
    print("\nPyTorch's ops that they serve")
    for op in _core.algorithms():
        names = ", ".join(_coverage.served(op)) or "(only in graphs)"
        print(textwrap.fill(names, 100, initial_indent=f"  {op:22} ", subsequent_indent=25 * " "))
    if others := [name for name in excluded if name not in _core.algorithms()]:
        print(f"\nexcluded algorithms: {', '.join(others)}")
    return 0
