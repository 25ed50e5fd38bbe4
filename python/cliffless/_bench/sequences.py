"""Workloads of attention and of recurrent layers."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F

from .._coverage import functions
from .inputs import Workload, random
from .problem import Problem, ProblemError


def _backward(
    forward: Callable[[], torch.Tensor], inputs: list[torch.Tensor], flops: float
) -> Workload:
    with torch.enable_grad():
        leaves = [x.requires_grad_() for x in inputs]
        result = forward()
    gradient = torch.randn_like(result)
    return Workload(
        partial(torch.autograd.grad, result, leaves, gradient, retain_graph=True), inputs, flops
    )


def _attention(problem: Problem) -> Workload:
    q, v = problem.sizes("q"), problem.sizes("v")
    if len(q) != 4 or len(v) != 4:
        raise ProblemError("q and v need 4 sizes each: batch, heads, length and width")
    layout = problem.choice("layout", ("contiguous", "tokens", "strided"))

    def heads(shape: list[int]) -> torch.Tensor:
        x = random(problem, shape, layout)
        return x.transpose(1, 2).contiguous().transpose(1, 2) if layout == "tokens" else x

    query, key, value, mask = heads(q), heads([*v[:3], q[3]]), heads(v), None
    if problem.has("mask"):
        rows = q[2] if problem.choice("mask", ("keys", "pairs")) == "pairs" else 1
        mask = (torch.arange(v[2]) <= torch.randint(v[2], (q[0], 1, 1, 1))).repeat(1, 1, rows, 1)
    causal, dropout = problem.flag("causal"), 0.1 * problem.flag("dropout")
    problem.ignore("unfused")
    call = partial(
        F.scaled_dot_product_attention,
        query,
        key,
        value,
        mask,
        dropout,
        causal,
        enable_gqa=q[1] != v[1],
    )
    flops = q[0] * q[1] * q[2] * v[2] * (q[3] + v[3]) * (1.0 if causal else 2.0)
    if problem.op == "attention":
        return Workload(call, [query, key, value], flops)
    return _backward(call, [query, key, value], 2.5 * flops)


def _recurrent(problem: Problem) -> Workload:
    name, sizes = problem.choice("function", functions(problem.op)), problem.sizes("y")
    if len(sizes) != 3:
        raise ProblemError("y needs 3 sizes: steps, batch and width")
    steps, batch, width = sizes
    gates = (3 if name == "gru" else 1) * width
    # With one input feature, the steps take nearly all of the time.
    x, state = random(problem, [steps, batch, 1]), random(problem, [1, batch, width])
    weights = [random(problem, [gates, 1]), random(problem, [gates, width]) / width]

    def call() -> torch.Tensor:
        output: torch.Tensor = getattr(torch, name)(
            x, state, weights, False, 1, 0.0, False, False, False
        )[0]
        return output

    flops = 2.0 * steps * batch * gates * width
    return (
        _backward(call, weights, 2 * flops)
        if problem.flag("backward")
        else Workload(call, weights, flops)
    )


BUILDERS = {"attention": _attention, "attention_backward": _attention, "recurrent": _recurrent}
