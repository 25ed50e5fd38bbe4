"""Records this process into a folder, and turns such a folder into a report."""

import atexit
import ctypes
import json
import math
import os
import site
import sysconfig
import time
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass
from importlib import metadata
from pathlib import Path

from .. import _adapter, _build, _core
from .._exit import at_worker_exit
from . import replay
from .report import Report, from_profile

VARIABLE = "_CLIFFLESS_DOCTOR"
_until_stop = ExitStack()


@dataclass(frozen=True)
class Settings:
    folder: str
    skip: float = 0
    duration: float = math.inf
    verify: bool = False
    trace: bool = False

    def text(self) -> str:
        return json.dumps(asdict(self))


def start(settings: Settings) -> bool:
    """False if this process is being recorded already."""
    adapter = _adapter.load()
    import torch

    from . import optimizers

    libraries = {*site.getsitepackages(), site.getusersitepackages(), str(_build.PACKAGE)}
    libraries |= {sysconfig.get_path(name) for name in ("stdlib", "platlib", "purelib")}
    _core.locate_in_python([f"{path}/" for path in libraries], f"{Path(torch.__file__).parent}/")
    at_worker_exit(stop)
    begin = adapter.cliffless_start_recording
    begin.argtypes = [ctypes.c_char_p, *[ctypes.c_double] * 2, *[ctypes.c_bool] * 2]
    begin.restype = ctypes.c_bool
    folder = os.fsencode(settings.folder)
    if not begin(folder, settings.skip, settings.duration, settings.verify, settings.trace):
        return False
    _until_stop.enter_context(optimizers.watch(settings.folder))
    return True


def stop() -> None:
    _until_stop.close()
    _adapter.load().cliffless_stop_recording()


def join(text: str) -> None:
    """Records until exit, in a process that the doctor or a `diagnose` block started."""
    settings = Settings(**json.loads(text))
    if Path(settings.folder).is_dir() and start(settings):
        atexit.register(stop)


def running_processes(settings: Settings) -> list[int]:
    """Those that are still recording."""
    parts = Path(settings.folder).glob("*.profile")
    pids = [
        int(part.name.split("-")[0]) for part in parts if not part.with_suffix(".done").exists()
    ]
    return [pid for pid in pids if _exists(pid)]


def _exists(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True


def freeze(settings: Settings) -> None:
    """Has every process save what it has, with the op that it is in, and stop recording."""
    Path(settings.folder, "stop").touch()
    deadline = time.monotonic() + 3
    while running_processes(settings) and time.monotonic() < deadline:
        time.sleep(0.01)


def report(settings: Settings, source: str, *, replaying: bool = True) -> Report:
    folder = Path(settings.folder)
    profile = json.loads(_core.gather(folder))
    if not profile["sites"]:
        late = settings.skip > 0 and any(folder.glob("*.profile"))
        profile["notes"].append(
            "warning: no PyTorch op was recorded"
            + (
                " in the window."
                if late
                else ". A native program needs `--` before it, and a shared libtorch."
            )
        )
    if settings.verify:
        count = sum(site["verified"] for site in profile["sites"])
        profile["notes"].append(f"{count} calls were checked against float64 on the CPU.")
    with suppress(metadata.PackageNotFoundError):
        profile["torchvision"] = metadata.version("torchvision")
    if replaying:
        replay.measure(profile, folder)
    return from_profile(json.dumps(profile), source)


def save_trace(settings: Settings, path: Path) -> None:
    with path.open("wb") as file:
        file.write(b'{"traceEvents": [\n')
        for part in sorted(Path(settings.folder).glob("*.events")):
            with part.open("rb") as lines:
                file.writelines(line for line in lines if line.endswith(b",\n"))
        file.write(
            b'{"ph": "M", "name": "process_labels", "pid": 0, "args": {"labels": "cliffless"}}]}\n'
        )
