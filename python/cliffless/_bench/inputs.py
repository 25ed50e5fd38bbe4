"""What the builder of every workload uses."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

from .problem import Problem

LAYOUTS = ("contiguous", "channels_last", "sliced", "expanded", "strided")


@dataclass(frozen=True)
class Workload:
    call: Callable[[], object]
    inputs: list[torch.Tensor]  # those that the op must read
    flops: float = 0  # of the plain definition; 0 for an op that only moves data
    op: str = ""  # builders leave it to `prepared`


def _values(shape: list[int], dtype: torch.dtype) -> torch.Tensor:
    if dtype.is_floating_point:
        return torch.randn(shape, dtype=dtype)
    return torch.randint(2 if dtype == torch.bool else 128, shape, dtype=dtype)


def random(
    problem: Problem, shape: list[int], layout: str = "contiguous", dtype: torch.dtype | None = None
) -> torch.Tensor:
    """A typical tensor of a layout class."""
    dtype = dtype or getattr(torch, problem.dtype)
    *outer, last = shape
    if layout == "channels_last" and len(shape) > 2:
        return _values([shape[0], *shape[2:], shape[1]], dtype).movedim(-1, 1)
    if layout == "columns" and len(shape) > 1:
        return _values([*outer[:-1], last, outer[-1]], dtype).mT
    if layout == "sliced":
        return _values([*outer, last + 4], dtype)[..., 2:-2]
    if layout == "expanded":
        return _values([1, *shape[1:]], dtype).expand(shape)
    if layout == "strided":
        return _values([*outer, 2 * last], dtype)[..., ::2]
    return _values(shape, dtype)


def input_of(problem: Problem) -> torch.Tensor:
    return random(problem, problem.sizes("x"), problem.choice("layout", LAYOUTS))


def sampled(x: torch.Tensor, reads: int) -> torch.Tensor:
    """Stands for as much of `x` as an op with this many reads must touch."""
    return x if reads >= x.numel() else torch.empty(reads, dtype=x.dtype)


def per_axis(problem: Problem, name: str, axes: int, default: int | None = None) -> list[int]:
    values = problem.sizes(name, default, least=1 if default is None else default)
    return values * axes if len(values) == 1 else values
