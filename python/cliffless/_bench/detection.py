"""Workloads whose cost depends on their data: boxes and masks.

A problem string names no values. Boxes here have sides of up to a quarter of the image's, and half
of a mask is set.
"""

import importlib
from functools import partial
from typing import Any

import torch

from .inputs import LAYOUTS, Workload, input_of, per_axis, random, sampled
from .problem import Problem, ProblemError


def _torchvision(problem: Problem) -> Any:
    try:
        importlib.import_module("torchvision")
    except ImportError as error:
        raise ProblemError(f"{problem.op} needs torchvision: {error}") from error
    return torch.ops.torchvision


def _boxes(problem: Problem, width: int, height: int) -> torch.Tensor:
    count, image = problem.number("boxes", 1000), torch.tensor([width, height])
    corner = torch.rand(count, 2) * 0.75 * image
    boxes = torch.cat([corner, corner + (0.01 + 0.24 * torch.rand(count, 2)) * image], 1)
    return boxes.to(getattr(torch, problem.dtype))


def _nms(problem: Problem) -> Workload:
    boxes = _boxes(problem, 800, 800)
    scores = random(problem, [len(boxes)])
    return Workload(partial(_torchvision(problem).nms, boxes, scores, 0.7), [boxes, scores])


def _roi_align(problem: Problem) -> Workload:
    x, ops = input_of(problem), _torchvision(problem)
    if x.dim() != 4:
        raise ProblemError("x needs 4 sizes")
    corners = _boxes(problem, x.size(3), x.size(2))
    boxes = torch.cat([torch.randint(len(x), (len(corners), 1), dtype=x.dtype), corners], 1)
    size = per_axis(problem, "size", 2)
    ratio = problem.sizes("sampling_ratio", 0, least=0)[0]
    if problem.op == "roi_align":
        return Workload(
            partial(ops.roi_align, x, boxes, 1.0, *size, ratio, False),
            [sampled(x, 4 * len(boxes) * x.size(1) * size[0] * size[1])],
        )
    gradient = random(problem, [len(boxes), x.size(1), *size])
    backward = partial(ops._roi_align_backward, gradient, boxes, 1.0, *size, *x.shape, ratio, False)
    return Workload(backward, [gradient])


def _nonzero(problem: Problem) -> Workload:
    x = input_of(problem)
    distinct = x[:1] if x.stride(0) == 0 else x
    distinct.copy_(torch.rand(distinct.shape) < 0.5)
    return Workload(x.nonzero, [x])


def _masked_select(problem: Problem) -> Workload:
    x = input_of(problem)
    shape = problem.sizes("mask") if problem.has("mask") else list(x.shape)
    mask = random(problem, shape, problem.choice("mask_layout", LAYOUTS), torch.bool)
    if not problem.flag("indexing"):
        return Workload(partial(x.masked_select, mask), [x, mask])
    index: tuple[slice | torch.Tensor, ...] = (
        *[slice(None)] * min(problem.sizes("dim", 0, least=0)[0], x.dim()),
        mask,
    )
    return Workload(lambda: x[index], [x, mask])


BUILDERS = {
    "roi_align": _roi_align,
    "roi_align_backward": _roi_align,
    "nms": _nms,
    "nonzero": _nonzero,
    "masked_select": _masked_select,
}
