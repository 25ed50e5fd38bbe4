"""Workloads for sampling, resizing and pooling."""

import math
from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F

from .._warp import MODES, PADDINGS, warp_affine
from .inputs import LAYOUTS, Workload, input_of, per_axis, random, sampled
from .problem import Problem, ProblemError


def _transforms(problem: Problem, count: int, axes: int) -> torch.Tensor:
    noise = random(problem, [count, axes, axes + 1])
    return torch.eye(axes, axes + 1, dtype=noise.dtype) + 0.2 * noise


def _affine_grid(problem: Problem) -> Workload:
    shape = problem.sizes("grid")
    if shape[-1] not in (2, 3) or len(shape) != shape[-1] + 2:
        raise ProblemError("grid needs the sizes NxHxWx2 or NxDxHxWx3")
    theta = _transforms(problem, shape[0], shape[-1])
    size = [shape[0], 1, *shape[1:-1]]
    return Workload(lambda: F.affine_grid(theta, size, align_corners=False), [theta])


def _grid_sample(problem: Problem) -> Workload:
    x = input_of(problem)
    if x.dim() not in (4, 5):
        raise ProblemError("x needs 4 or 5 sizes")
    size = [*x.shape[:2], *problem.sizes("size")]
    mode = problem.choice("mode", MODES)
    padding = problem.choice("padding", PADDINGS)
    corners = problem.flag("align_corners")
    theta = _transforms(problem, x.size(0), x.dim() - 2)
    if problem.op == "warp_affine":
        return Workload(lambda: warp_affine(x, theta, size, mode, padding, corners), [x])
    points = F.affine_grid(theta, size, align_corners=corners)
    if points.size(-2) == 1 or points.size(-3) == 1:  # a list of points, not an image
        points.uniform_(-1, 1)
    layout = problem.choice("grid_layout", LAYOUTS)
    grid = random(problem, list(points.shape), layout)
    distinct = slice(1 if layout == "expanded" else None)
    grid[distinct].copy_(points[distinct])
    if problem.op == "grid_sample":
        return Workload(
            lambda: F.grid_sample(x, grid, mode, padding, corners),
            [sampled(x, math.prod(size)), grid],
        )
    gradient = random(problem, size, problem.choice("grad_layout", LAYOUTS))
    wanted = [problem.flag("grad_input"), problem.flag("grad_grid")]
    options = (
        MODES.index(mode),
        PADDINGS.index(padding),
        corners,
        wanted if any(wanted) else [True, True],
    )
    backward = getattr(torch.ops.aten, f"grid_sampler_{x.dim() - 2}d_backward").default
    return Workload(
        lambda: backward(gradient, x, grid, *options),
        [gradient, sampled(x, gradient.numel()), grid],
    )


def _spatial_input(problem: Problem) -> tuple[torch.Tensor, int]:
    x = input_of(problem)
    if not 3 <= x.dim() <= 5:
        raise ProblemError("x needs 3 to 5 sizes")
    return x, x.dim() - 2


def _either_way(
    problem: Problem, x: torch.Tensor, function: Callable[[torch.Tensor], torch.Tensor]
) -> Workload:
    """The function, or for a backward op, the node that autograd makes for it."""
    if not problem.op.endswith("_backward"):
        return Workload(partial(function, x), [x])
    with torch.enable_grad():
        y = function(x.requires_grad_())
    gradient = random(problem, list(y.shape), problem.choice("grad_layout", LAYOUTS))
    return Workload(lambda: torch.autograd.grad(y, x, gradient, retain_graph=True), [gradient])


def _resize(problem: Problem) -> Workload:
    x, axes = _spatial_input(problem)
    modes = {
        "linear": ("linear", "bilinear", "trilinear")[axes - 1],
        "cubic": "bicubic",
        "nearest": "nearest",
        "nearest_exact": "nearest-exact",
    }
    resize = partial(
        F.interpolate,
        size=per_axis(problem, "size", axes),
        mode=modes[problem.choice("mode", modes)],
        align_corners=problem.flag("align_corners") or None,
        antialias=problem.flag("antialias"),
    )
    return _either_way(problem, x, resize)


def _pool(problem: Problem) -> Workload:
    if problem.op == "max_pool" and problem.has("adaptive"):
        x = input_of(problem)
        return Workload(partial(F.adaptive_max_pool2d, x, per_axis(problem, "adaptive", 2)), [x])
    x, axes = _spatial_input(problem)
    kind = problem.op[:3]
    if kind == "avg" and problem.has("size"):
        adaptive = getattr(F, f"adaptive_avg_pool{axes}d")
        return _either_way(
            problem, x, partial(adaptive, output_size=per_axis(problem, "size", axes))
        )
    window = per_axis(problem, "window", axes)
    options = {
        "kernel_size": window,
        "stride": per_axis(problem, "stride", axes) if problem.has("stride") else window,
        "padding": per_axis(problem, "padding", axes, 0),
        "ceil_mode": problem.flag("ceil_mode"),
    }
    if kind == "avg":
        return _either_way(problem, x, partial(getattr(F, f"avg_pool{axes}d"), **options))
    options["dilation"] = per_axis(problem, "dilation", axes, 1)
    pool = partial(getattr(F, f"max_pool{axes}d"), **options, return_indices=True)
    if problem.op == "max_pool":
        return Workload(partial(pool, x), [x])
    return _either_way(problem, x, lambda x: pool(x)[0])


BUILDERS = {
    "affine_grid": _affine_grid,
    "grid_sample": _grid_sample,
    "grid_sample_backward": _grid_sample,
    "warp_affine": _grid_sample,
    "resize": _resize,
    "resize_backward": _resize,
    "avg_pool": _pool,
    "avg_pool_backward": _pool,
    "max_pool": _pool,
    "max_pool_backward": _pool,
}
