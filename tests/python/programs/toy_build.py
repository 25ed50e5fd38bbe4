"""Compiles the toy device and its CUDA driver, once for each torch build."""

import hashlib
import os
import subprocess
from pathlib import Path

from cliffless import _build, _core

HERE = Path(__file__).parent


def _library(name, *more):
    install = _build.find_torch()
    sources = b"".join(
        path.read_bytes() for path in sorted(HERE.glob(f"{name}*")) if path.is_file()
    )
    digest = hashlib.sha256(sources + str((HERE, more)).encode()).hexdigest()[:12]
    path = _core.cache_folder() / "tests" / f"{name}-{install.build}-{digest}.so"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        flags = ["-std=c++20", "-O1", "-DNDEBUG", "-fPIC", "-shared", f"-isystem{install.headers}"]
        libraries = [f"-L{install.libraries}", "-ltorch_cpu", "-lc10"]
        draft = path.with_suffix(f".{os.getpid()}")
        words = [*flags, HERE / f"{name}.cc", *more, *libraries, "-o", draft]
        subprocess.run([*_build.find_compiler(), *words], check=True)
        draft.replace(path)
    return path


def device():
    return _library("toy_device")


def cuda_environment(microseconds=10):
    """What makes the toy stand in for CUDA. None if torch came without NVIDIA's headers."""
    nvidia = _build.find_torch().libraries.parents[1] / "nvidia"
    headers = [*nvidia.glob("*/include/cuda.h"), *nvidia.glob("*/include/nvrtc.h")]
    if len({path.name for path in headers}) < 2:
        return None
    driver = _library("toy_cuda", device(), *(f"-isystem{path.parent}" for path in headers))
    driver.with_suffix(".kernels").mkdir(exist_ok=True)
    return {
        "PYTHONPATH": HERE,
        "_CLIFFLESS_CUDA_STAND_IN": driver,
        "TOY_CUDA": microseconds,
        "TOY_CUDA_FOLDER": driver.with_suffix(".kernels"),
    }
