"""Importing this registers the device of toy_device.cc, which it compiles if need be."""

import hashlib
import subprocess
import types
from pathlib import Path

import torch
import torch._dynamo  # meta kernels would import it inside the first op

from cliffless import _build, _core

SOURCE = Path(__file__).with_name("toy_device.cc")


def _library():
    install = _build.find_torch()
    digest = hashlib.sha256(SOURCE.read_bytes()).hexdigest()[:12]
    path = _core.cache_folder() / "tests" / f"toy-{install.build}-{digest}.so"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        flags = ["-std=c++20", "-O1", "-DNDEBUG", "-fPIC", "-shared", f"-isystem{install.headers}"]
        libraries = [f"-L{install.libraries}", "-ltorch_cpu", "-lc10"]
        draft = path.with_suffix(".draft")
        subprocess.run(
            [*_build.find_compiler(), *flags, SOURCE, *libraries, "-o", draft], check=True
        )
        draft.replace(path)
    return path


torch.ops.load_library(_library())
torch.utils.rename_privateuse1_backend("toy")
module = types.ModuleType("toy")
vars(module).update(
    is_available=lambda: True,
    is_initialized=lambda: True,
    device_count=lambda: 1,
    current_device=lambda: 0,
    manual_seed_all=lambda seed: None,
    _is_in_bad_fork=lambda: False,
)
torch._register_device_module("toy", module)
