"""For each op, the PyTorch call that a problem string names."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import torch
import torch.nn.functional as F

from .._warp import warp_affine
from .problem import Problem, ProblemError

LAYOUTS = ("contiguous", "channels_last", "sliced", "expanded", "strided")


@dataclass(frozen=True)
class Workload:
    op: str
    call: Callable[[], object]
    inputs: list[torch.Tensor]  # those that the op must read
    flops: float = 0  # of the plain definition; 0 for an op that only moves data


def _random(problem: Problem, shape: list[int], layout: str = "contiguous") -> torch.Tensor:
    """A typical tensor of a layout class."""
    dtype = getattr(torch, problem.dtype)
    *outer, last = shape
    if layout == "channels_last" and len(shape) > 2:
        return torch.randn(shape[0], *shape[2:], shape[1], dtype=dtype).movedim(-1, 1)
    if layout == "columns" and len(shape) > 1:
        return torch.randn(*outer[:-1], last, outer[-1], dtype=dtype).mT
    if layout == "sliced":
        return torch.randn(*outer, last + 4, dtype=dtype)[..., 2:-2]
    if layout == "expanded":
        return torch.randn(1, *shape[1:], dtype=dtype).expand(shape)
    if layout == "strided":
        return torch.randn(*outer, 2 * last, dtype=dtype)[..., ::2]
    return torch.randn(shape, dtype=dtype)


def _conv(problem: Problem) -> Workload:
    layout = problem.choice("layout", LAYOUTS)
    x = _random(problem, problem.sizes("x"), layout)
    weight = _random(problem, problem.sizes("w"), problem.choice("w_layout", LAYOUTS))
    if not 3 <= x.dim() == weight.dim() <= 5:
        raise ProblemError("x and w need the same number of sizes, from 3 to 5")

    def per_axis(name: str, default: int) -> list[int]:
        values = problem.sizes(name, default, least=default)
        return values * (x.dim() - 2) if len(values) == 1 else values

    transposed = problem.flag("transposed")
    groups = problem.number("groups", 1 if transposed else max(x.size(1) // weight.size(1), 1))
    geometry = (
        per_axis("stride", 1),
        per_axis("padding", 0),
        per_axis("dilation", 1),
        transposed,
        per_axis("output_padding", 0),
        groups,
    )
    shape = list(torch.convolution(x.to("meta"), weight.to("meta"), None, *geometry).shape)
    bias = _random(problem, shape[1:2]) if problem.flag("bias") else None
    flops = 2.0 * (x.numel() if transposed else math.prod(shape)) * weight[0].numel()
    if problem.op == "conv":
        return Workload(
            "conv", lambda: torch.convolution(x, weight, bias, *geometry), [x, weight], flops
        )

    gradient = _random(problem, shape, problem.choice("grad_layout", LAYOUTS, layout))
    of_input = problem.op == "conv_backward_input"
    wanted = [of_input, not of_input, not of_input and bias is not None]
    backward = torch.ops.aten.convolution_backward.default
    return Workload(
        problem.op,
        lambda: backward(gradient, x, weight, shape[1:2], *geometry, wanted),
        [gradient, weight if of_input else x],
        flops,
    )


def _matmul(problem: Problem) -> Workload:
    a, b = (
        _random(
            problem,
            problem.sizes(name),
            problem.choice(f"{name}_layout", ("rows", "columns", "strided")),
        )
        for name in "ab"
    )
    if not 2 <= a.dim() == b.dim() <= 3:
        raise ProblemError("a and b need 2 sizes each, or 3")
    flops = 2.0 * a.numel() * b.size(-1)
    if not problem.flag("addend"):
        plain = torch.mm if a.dim() == 2 else torch.bmm
        return Workload("matmul", lambda: plain(a, b), [a, b], flops)
    bias = _random(problem, [b.size(-1)])
    adding = torch.addmm if a.dim() == 2 else torch.baddbmm
    return Workload("matmul", lambda: adding(bias, a, b), [a, b], flops)


def _batch_norm(problem: Problem) -> Workload:
    layout = problem.choice("layout", LAYOUTS)
    x = _random(problem, problem.sizes("x"), layout)
    weight, bias, mean, spread = (_random(problem, [x.size(1)]).abs() + 1 for _ in range(4))
    training = problem.flag("training")
    if problem.op == "batch_norm":
        arguments = (x, weight, bias, mean, spread, training, 0.1, 1e-5)
        return Workload(problem.op, lambda: torch.native_batch_norm(*arguments), [x])
    gradient = _random(problem, list(x.shape), problem.choice("grad_layout", LAYOUTS, layout))
    wanted = [problem.flag("grad_input"), True, True]
    backward = torch.ops.aten.native_batch_norm_backward.default
    return Workload(
        problem.op,
        lambda: backward(gradient, x, weight, mean, spread, mean, spread, training, 1e-5, wanted),
        [gradient, x],
    )


def _transforms(problem: Problem, count: int, axes: int) -> torch.Tensor:
    noise = _random(problem, [count, axes, axes + 1])
    return torch.eye(axes, axes + 1, dtype=noise.dtype) + 0.2 * noise


def _affine_grid(problem: Problem) -> Workload:
    shape = problem.sizes("grid")
    if shape[-1] not in (2, 3) or len(shape) != shape[-1] + 2:
        raise ProblemError("grid needs the sizes NxHxWx2 or NxDxHxWx3")
    theta = _transforms(problem, shape[0], shape[-1])
    size = [shape[0], 1, *shape[1:-1]]
    return Workload(problem.op, lambda: F.affine_grid(theta, size, align_corners=False), [theta])


def _grid_sample(problem: Problem) -> Workload:
    x = _random(problem, problem.sizes("x"), problem.choice("layout", LAYOUTS))
    size = [*x.shape[:2], *problem.sizes("size")]
    mode = problem.choice("mode", ("bilinear", "nearest", "bicubic"))
    padding = problem.choice("padding", ("zeros", "border", "reflection"))
    corners = problem.flag("align_corners")
    theta = _transforms(problem, x.size(0), 2)
    if problem.op == "warp_affine":
        return Workload(
            problem.op, lambda: warp_affine(x, theta, size, mode, padding, corners), [x]
        )
    points = F.affine_grid(theta, size, align_corners=corners)
    layout = problem.choice("grid_layout", LAYOUTS)
    grid = _random(problem, list(points.shape), layout)
    (grid[:1] if layout == "expanded" else grid).copy_(
        points[:1] if layout == "expanded" else points
    )
    return Workload(problem.op, lambda: F.grid_sample(x, grid, mode, padding, corners), [x, grid])


BUILDERS = {
    "conv": _conv,
    "conv_backward_input": _conv,
    "conv_backward_weight": _conv,
    "matmul": _matmul,
    "batch_norm": _batch_norm,
    "batch_norm_backward": _batch_norm,
    "affine_grid": _affine_grid,
    "grid_sample": _grid_sample,
    "warp_affine": _grid_sample,
}


@contextmanager
def prepared(text: str) -> Iterator[Workload]:
    """The workload of a problem string, with the string's threads and flags in force."""
    problem = Problem(text)
    if problem.op not in BUILDERS:
        raise ProblemError(f"unknown op {problem.op!r}; the ops are {', '.join(BUILDERS)}")
    with ExitStack() as stack:
        stack.enter_context(torch.no_grad())
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(problem.number("threads", torch.get_num_threads(), most=1024))
        onednn = torch.backends.mkldnn
        if problem.flag("no_onednn"):
            _set_for(stack, onednn, "enabled", False)
        if problem.flag("no_nnpack"):
            stack.enter_context(torch.backends.nnpack.flags(enabled=False))  # type: ignore[no-untyped-call]
        if problem.flag("low_precision"):
            for kind in ("conv", "matmul"):
                _set_for(stack, getattr(onednn, kind), "fp32_precision", "bf16")
        torch.manual_seed(0)
        workload = BUILDERS[problem.op](problem)
        problem.finish()
        yield workload


def _set_for(stack: ExitStack, owner: object, name: str, value: object) -> None:
    stack.callback(setattr, owner, name, getattr(owner, name))
    setattr(owner, name, value)
