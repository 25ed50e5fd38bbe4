"""Switching Cliffless on and off, and asking what it did. All settings are process-wide."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from . import _adapter, _core

_is_disabled = False  # by the program
_captures_modules = False


@dataclass(frozen=True)
class Stat:
    """The calls of one problem that one algorithm served. PyTorch's own kernel is "stock"."""

    op: str
    problem: str
    algorithm: str
    calls: int
    seconds: float


@dataclass(frozen=True)
class PoolUsage:
    """The memory pool, in bytes."""

    live: int  # in tensors now
    peak: int  # the most that `live` has been
    kept: int  # free, and held for reuse
    cap: int  # the limit on `kept`; 0 while the pool is off


def enable(
    *,
    exclude: str | Iterable[str] | None = None,
    pool: bool | int | str = True,
    gpu: bool | None = None,
    graph: bool | None = None,
) -> None:
    """Routes the ops that Cliffless covers through its selector.

    `exclude` names ops to leave to PyTorch, and algorithms such as "winograd" that are not to run
    (default: CLIFFLESS_EXCLUDE). `pool` is the most free memory to keep, in bytes or as text such
    as "512M"; False switches the pool off, and True takes CLIFFLESS_POOL or the default. With
    `gpu`, Metal kernels compete for MPS tensors, and OpenCL kernels for CPU tensors (default:
    CLIFFLESS_GPU). With `graph`, modules that are called again and again without gradients run as
    graphs (default: CLIFFLESS_GRAPH). The first use with a torch build compiles the adapter, and
    raises BuildError if that fails.
    """
    global _is_disabled
    settings = _core.default_settings()
    if exclude is not None:
        settings.exclude = [exclude] if isinstance(exclude, str) else list(exclude)
    if gpu is not None:
        settings.gpu = bool(gpu)
    if pool is not True:
        settings.pool_bytes = _core.parse_size(str(pool or 0))
    _adapter.load()
    _core.configure(settings)
    _is_disabled = False
    if graph is None:
        graph = os.environ.get("CLIFFLESS_GRAPH", "").strip().lower() in ("1", "true", "yes", "on")
    _capture_modules(bool(graph))


def enable_unless_disabled() -> None:
    _adapter.load()
    if not _is_disabled and not _core.settings().enabled:
        enable()


def _capture_modules(on: bool) -> None:
    global _captures_modules
    if on != _captures_modules:
        from ._graph import automatic

        automatic.switch(on)
        _captures_modules = on


def disable() -> None:
    """Gives every op back to PyTorch, and the pool's free memory back to the system."""
    global _is_disabled
    settings = _core.settings()
    settings.enabled = False
    _core.configure(settings)
    _is_disabled = True
    _capture_modules(False)


@contextmanager
def enabled(
    *,
    exclude: str | Iterable[str] | None = None,
    pool: bool | int | str = True,
    gpu: bool | None = None,
    graph: bool | None = None,
) -> Iterator[None]:
    """Like `enable`, for one `with` block. The earlier settings return after it."""
    global _is_disabled
    _adapter.load()  # which may import torch, and so act on CLIFFLESS=1
    before, was_disabled, captured = _core.settings(), _is_disabled, _captures_modules
    enable(exclude=exclude, pool=pool, gpu=gpu, graph=graph)
    try:
        yield
    finally:
        _core.configure(before)
        _is_disabled = was_disabled
        _capture_modules(captured)


@contextmanager
def force(op: str, algorithm: str) -> Iterator[None]:
    """Has `algorithm` serve `op` inside the block, which it enables if need be.

    A call that the algorithm refuses goes to stock; `stats` shows which ran. Raises ValueError,
    with the valid names, for an unknown op or algorithm.
    """
    _adapter.load()
    before, wanted = _core.settings(), _core.settings()
    if not wanted.enabled:
        wanted = _core.default_settings()
    wanted.exclude = [name for name in wanted.exclude if name != op]
    earlier = _core.force(op, algorithm)
    try:
        _core.configure(wanted)
        yield
    finally:
        _core.force(op, earlier)
        _core.configure(before)


def stats() -> list[Stat]:
    """What ran in this process since the last `reset_stats`, the costliest first."""
    return [Stat(*row) for row in _core.stats()]


def reset_stats() -> None:
    """Clears the statistics. Plans are kept."""
    _core.reset_stats()


def empty_pool() -> None:
    """Gives the pool's free memory back to the system."""
    _core.empty_pool()


def pool_usage() -> PoolUsage:
    return PoolUsage(*_core.pool_usage())
