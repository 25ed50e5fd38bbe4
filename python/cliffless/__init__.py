"""Cliffless removes performance cliffs from unchanged PyTorch programs."""

from . import _bootstrap  # noqa: F401
from ._api import (
    PoolUsage,
    Stat,
    disable,
    empty_pool,
    enable,
    enabled,
    force,
    pool_usage,
    reset_stats,
    stats,
)
from ._build import BuildError
from ._core import version as __version__
from ._warp import warp_affine

__all__ = [
    "BuildError",
    "PoolUsage",
    "Stat",
    "__version__",
    "disable",
    "empty_pool",
    "enable",
    "enabled",
    "force",
    "pool_usage",
    "reset_stats",
    "stats",
    "warp_affine",
]
