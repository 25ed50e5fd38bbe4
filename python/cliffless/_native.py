"""Serves programs that link libtorch and hold no Python. adapters/preload runs this module."""

import json
import os
import sys
from pathlib import Path

from . import _build, _system, _trial
from ._doctor import recording
from ._terminal import say


def preloading(environment: dict[str, str]) -> dict[str, str]:
    system = _system.current
    library = _build.PACKAGE / "lib" / "preload" / system.library("cliffless_preload")
    changes = {
        name: ":".join(filter(None, [first, environment.get(name)]))
        for name, first in system.preloading(library).items()
    }
    return {**environment, **changes, "_CLIFFLESS_PYTHON": sys.executable}


def _answer(libtorch: str) -> list[object]:
    """In the order of preload.cc's lines. A program that links the adapter names no libtorch."""
    adapter, build = "", "libtorch"
    if libtorch:
        torch = _build.find_libtorch(Path(libtorch))
        adapter, build = str(_build.build(torch)), torch.build
    side = os.environ.get(_trial.VARIABLE, "").partition(":")[0]
    enable = os.environ.get("CLIFFLESS") == "1" or side in (_trial.WITH, _trial.CHECKED)
    doctor = recording.Settings(**json.loads(os.environ.get(recording.VARIABLE, '{"folder": ""}')))
    folder = doctor.folder if Path(doctor.folder).is_dir() else ""
    options = doctor.skip, doctor.duration, int(doctor.verify), int(doctor.trace)
    return [
        _build.PACKAGE / "lib" / _system.current.library("cliffless"),
        adapter,
        build,
        int(enable),
        folder,
        *options,
    ]


if __name__ == "__main__":
    # macOS may kill its own programs, such as the compiler, if they are given our library.
    os.environ.pop(_system.current.preload_variable, None)
    try:
        sys.stdout.buffer.write(b"".join(os.fsencode(f"{x}\0") for x in _answer(sys.argv[1])))
    except _build.BuildError as error:
        say(f"warning: running without Cliffless: {error}")
