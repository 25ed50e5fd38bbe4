"""Show the installation, the machine and the algorithms, or test them."""

import argparse
import faulthandler
import platform
import shlex
import sys
import textwrap
from collections.abc import Callable
from contextlib import suppress

from .. import _adapter, _build, _core, _coverage, _system

NEXT_LINE = "\n" + 11 * " "


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--check", action="store_true", help="test every algorithm here, for a bug report"
    )


def _or_why_not(fact: Callable[[], str]) -> str:
    try:
        return fact()
    except _build.BuildError as error:
        return f"unavailable: {error}"


def _built_adapter() -> str:
    return str(_build.cached(_build.find_torch()) or "not built yet; `cliffless build` does it now")


def _pool() -> str:
    cap = _core.default_settings().pool_bytes
    pages = "huge pages" if _system.current.has_huge_pages() else "no huge pages"
    return f"keeps up to {cap / 2**20:.0f} MiB, {pages}" if cap else "off"


def _cuda() -> list[str]:
    with suppress(_build.BuildError):
        _core.look_for_nvrtc_near(_build.find_torch().libraries)
    return _core.cuda_devices()


def main(options: argparse.Namespace) -> int:
    if options.check:
        _adapter.load()
    plans = _core.plans_path()
    facts = {
        "cliffless": _core.version,
        "system": platform.platform(),
        "python": f"{sys.version.split()[0]} ({sys.executable})",
        "torch": _or_why_not(lambda: _build.find_torch().version),
        "compiler": _or_why_not(lambda: shlex.join(_build.find_compiler())),
        "adapter": _or_why_not(_built_adapter),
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
    if options.check:
        from .._check import check

        faulthandler.enable()
        return 0 if check() else 1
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
