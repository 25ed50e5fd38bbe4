"""Workloads for convolution, matrix products and batch norm."""

import math

import torch

from .inputs import LAYOUTS, Workload, per_axis, random
from .problem import Problem, ProblemError


def _conv(problem: Problem) -> Workload:
    layout = problem.choice("layout", LAYOUTS)
    x = random(problem, problem.sizes("x"), layout)
    weight = random(problem, problem.sizes("w"), problem.choice("w_layout", LAYOUTS))
    if not 3 <= x.dim() == weight.dim() <= 5:
        raise ProblemError("x and w need the same number of sizes, from 3 to 5")

    axes = x.dim() - 2
    transposed = problem.flag("transposed")
    groups = problem.number("groups", 1 if transposed else max(x.size(1) // weight.size(1), 1))
    geometry = (
        per_axis(problem, "stride", axes, 1),
        per_axis(problem, "padding", axes, 0),
        per_axis(problem, "dilation", axes, 1),
        transposed,
        per_axis(problem, "output_padding", axes, 0),
        groups,
    )
    shape = list(torch.convolution(x.to("meta"), weight.to("meta"), None, *geometry).shape)
    bias = random(problem, shape[1:2]) if problem.flag("bias") else None
    flops = 2.0 * (x.numel() if transposed else math.prod(shape)) * weight[0].numel()
    if problem.op == "conv":
        return Workload(lambda: torch.convolution(x, weight, bias, *geometry), [x, weight], flops)

    gradient = random(problem, shape, problem.choice("grad_layout", LAYOUTS, layout))
    of_input = problem.op == "conv_backward_input"
    wanted = [of_input, not of_input, not of_input and bias is not None]
    backward = torch.ops.aten.convolution_backward.default
    return Workload(
        lambda: backward(gradient, x, weight, shape[1:2], *geometry, wanted),
        [gradient, weight if of_input else x],
        flops,
    )


def _matmul(problem: Problem) -> Workload:
    a, b = (
        random(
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
        return Workload(lambda: plain(a, b), [a, b], flops)
    bias = random(problem, [b.size(-1)])
    adding = torch.addmm if a.dim() == 2 else torch.baddbmm
    return Workload(lambda: adding(bias, a, b), [a, b], flops)


def _batch_norm(problem: Problem) -> Workload:
    layout = problem.choice("layout", LAYOUTS)
    x = random(problem, problem.sizes("x"), layout)
    weight, bias, mean, spread = (random(problem, [x.size(1)]).abs() + 1 for _ in range(4))
    training = problem.flag("training")
    if problem.op == "batch_norm":
        arguments = (x, weight, bias, mean, spread, training, 0.1, 1e-5)
        return Workload(lambda: torch.native_batch_norm(*arguments), [x])
    gradient = random(problem, list(x.shape), problem.choice("grad_layout", LAYOUTS, layout))
    wanted = [problem.flag("grad_input"), True, True]
    backward = torch.ops.aten.native_batch_norm_backward.default
    return Workload(
        lambda: backward(gradient, x, weight, mean, spread, mean, spread, training, 1e-5, wanted),
        [gradient, x],
    )


BUILDERS = {
    "conv": _conv,
    "conv_backward_input": _conv,
    "conv_backward_weight": _conv,
    "matmul": _matmul,
    "batch_norm": _batch_norm,
    "batch_norm_backward": _batch_norm,
}
