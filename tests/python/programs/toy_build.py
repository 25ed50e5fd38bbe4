"""Compiles the toy device and its GPU drivers, once for each torch build."""

import hashlib
import os
import subprocess
from pathlib import Path

from cliffless import _build, _core

HERE = Path(__file__).parent


def _library(name, *more):
    install = _build.find_torch()
    files = [HERE / f"{name}.cc"]
    if more:  # a driver
        files += [*sorted(HERE.glob("toy_*.h")), _build.PACKAGE / "adapter/gpu/shaders.h"]
    sources = b"".join(path.read_bytes() for path in files)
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
    return {**_with_driver("CUDA", driver), "TOY_CUDA": microseconds}


def metal_environment(milliseconds=0):
    """What makes the toy stand in for MPS."""
    driver = _library("toy_metal", device(), f"-I{_build.PACKAGE / 'adapter'}")
    return {**_with_driver("METAL", driver), "TOY_METAL": milliseconds}


def _with_driver(kind, driver):
    kernels = driver.with_suffix(".kernels")
    kernels.mkdir(exist_ok=True)
    return {"PYTHONPATH": HERE, f"_CLIFFLESS_{kind}_STAND_IN": driver, "TOY_GPU_FOLDER": kernels}
