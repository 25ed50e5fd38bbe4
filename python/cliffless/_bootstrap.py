"""Runs before the compiled core is loaded.

A process has one libstdc++. A conda environment's torch needs the environment's own, so the core
must not be the first to ask for one, and get the system's older copy.
"""

import contextlib
import ctypes
import sys
from pathlib import Path

if Path(sys.base_prefix, "conda-meta").is_dir():
    with contextlib.suppress(OSError):
        ctypes.CDLL(str(Path(sys.base_prefix, "lib", "libstdc++.so.6")))
