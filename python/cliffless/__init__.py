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
from ._doctor.diagnose import diagnose
from ._doctor.report import Finding, Report
from ._place import place
from ._place.evidence import DeviceTiming, Placement
from ._warp import warp_affine

__all__ = [
    "BuildError",
    "DeviceTiming",
    "Finding",
    "Placement",
    "PoolUsage",
    "Report",
    "Stat",
    "__version__",
    "diagnose",
    "disable",
    "empty_pool",
    "enable",
    "enabled",
    "force",
    "place",
    "pool_usage",
    "reset_stats",
    "stats",
    "warp_affine",
]
