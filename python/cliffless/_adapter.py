"""Loads the adapter into this process, once."""

import atexit
import ctypes
import importlib
import threading

from . import _build, _core

_lock = threading.Lock()
_loaded: ctypes.CDLL | None = None


def load() -> ctypes.CDLL:
    global _loaded
    if _loaded:
        return _loaded
    torch_install = _build.find_torch()
    importlib.import_module("torch")  # before the lock, since CLIFFLESS=1 leads back here
    with _lock:
        if _loaded:
            return _loaded
        library = _open(torch_install)
        install = library.cliffless_install
        install.restype = ctypes.c_char_p
        if failure := install(torch_install.build.encode()):
            raise _build.BuildError(f"the adapter cannot hook this torch: {failure.decode()}")
        _core.look_for_nvrtc_near(torch_install.libraries)
        # The core's own exit handler may come after those of a compiler that loaded later.
        atexit.register(_core.stop_compiling)
        _loaded = library
        return library


def _open(torch_install: _build.Torch) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(str(_build.build(torch_install)))
    except OSError:
        path = _build.build(torch_install, again=True)  # the cached file may be damaged
    try:
        return ctypes.CDLL(str(path))
    except OSError as error:
        raise _build.BuildError(
            f"the adapter was built but does not load: {error}\n"
            "Likely causes: the compiler's C++ library is newer than the one this Python loads "
            "(set CXX to the environment's own compiler), or the cache folder is mounted noexec "
            "(set CLIFFLESS_CACHE)."
        ) from error
