"""What a program under `cliffless try` does: it leaves each process's statistics in a folder."""

import atexit
import json
import os
from contextlib import suppress
from pathlib import Path

from . import _api, _core
from ._exit import at_worker_exit

VARIABLE = "_CLIFFLESS_TRY"  # "SIDE:FOLDER"
WITHOUT, WITH, CHECKED = "without", "with", "checked"


def join(setting: str) -> None:
    side, _, folder = setting.partition(":")

    def save() -> None:
        with suppress(OSError):
            data = {"stats": _core.stats(), "audit": _core.audit()}
            draft = Path(folder, f"{os.getpid()}.draft")
            draft.write_text(json.dumps(data))
            draft.replace(draft.with_suffix(".json"))

    if side == WITHOUT:
        # PyTorch's kernels and allocator serve every call, and only the clock is ours.
        _api.enable(exclude=list(_core.algorithms()), pool=False, graph=False)
    else:
        _core.set_auditing(side == CHECKED)
        _api.enable()
    atexit.register(save)
    os.register_at_fork(after_in_child=_core.reset_stats)
    at_worker_exit(save)
