"""Choosing a model's device by measurement."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from .evidence import Placement

if TYPE_CHECKING:
    import torch


def place(
    model: Any,
    *example_inputs: Any,
    devices: "Iterable[str | torch.device] | str | None" = None,
    seconds: float = 10,
) -> "tuple[torch.nn.Module, Placement]":
    """Times `model` on the CPU and on each device, and returns a copy on the fastest, and why.

    The copy takes inputs wherever they are, and returns its results to where they came from.
    `model` is a module, TorchScript or an exported program. It, the inputs and the random state
    stay as they were. `devices` replaces the list of those that are present. `seconds` is a rough
    limit; a slow model is still called a few times on each device.
    """
    if not 0 < seconds < math.inf:
        raise ValueError(f"place: seconds must be a positive number, got {seconds}")
    from .contest import run

    return run(model, example_inputs, devices, seconds)
