"""Serves programs that link libtorch and hold no Python. adapters/preload runs this module."""

import json
import os
import sys
from pathlib import Path

from . import _build, _trial
from ._doctor import recording
from ._terminal import say

PRELOAD = _build.PACKAGE / "lib" / "preload" / "libcliffless_preload.so"


def preloading(environment: dict[str, str]) -> dict[str, str]:
    def prefixed(name: str, value: object) -> dict[str, str]:
        return {name: ":".join(filter(None, [str(value), environment.get(name)]))}

    changes = prefixed("LD_PRELOAD", PRELOAD)
    if " " in str(PRELOAD):  # which would end the name there
        changes = prefixed("LD_PRELOAD", PRELOAD.name) | prefixed("LD_LIBRARY_PATH", PRELOAD.parent)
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
        _build.PACKAGE / "lib" / "libcliffless.so",
        adapter,
        build,
        int(enable),
        folder,
        *options,
    ]


if __name__ == "__main__":
    try:
        sys.stdout.buffer.write(b"".join(os.fsencode(f"{x}\0") for x in _answer(sys.argv[1])))
    except _build.BuildError as error:
        say(f"warning: running without Cliffless: {error}")
