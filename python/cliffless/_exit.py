"""Work that a process must do as it ends."""

import functools
import sys
from collections.abc import Callable


@functools.cache
def at_worker_exit(action: Callable[[], None]) -> None:
    """For the processes that multiprocessing forks from this one, which skip `atexit`."""
    from multiprocessing import util

    util.register_after_fork(sys, lambda _: util.Finalize(None, action, exitpriority=0))
