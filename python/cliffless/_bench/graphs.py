"""The workload for a graph's layer: a graph of that one layer."""

import operator

import torch
from torch import fx, nn

from .. import _api
from .._graph.backend import Captured
from .inputs import Workload, per_axis, random
from .problem import Problem, ProblemError


def _layer(problem: Problem) -> Workload:
    x, weight = (
        random(problem, problem.sizes("x"), "channels_last"),
        random(problem, problem.sizes("w")),
    )
    if x.dim() != weight.dim() or x.dim() not in (2, 4) or x.dtype != torch.float32:
        raise ProblemError("x and w need 2 sizes each, or 4, and the dtype is f32")
    problem.ignore("merged")  # one weight of that size does the same work
    graph, inputs = fx.Graph(), []

    def given(tensor: torch.Tensor) -> fx.Node:
        inputs.append(tensor)
        return graph.placeholder(f"input{len(inputs)}")

    operands = given(x), given(weight if problem.flag("changing_weights") else nn.Parameter(weight))
    if x.dim() == 2:
        result = nn.functional.linear(x, weight)
        node = graph.call_function(nn.functional.linear, operands)
    else:
        geometry = (
            per_axis(problem, "stride", 2, 1),
            per_axis(problem, "padding", 2, 0),
            per_axis(problem, "dilation", 2, 1),
            problem.number("groups", max(x.size(1) // weight.size(1), 1)),
        )
        result = torch.conv2d(x, weight, None, *geometry)
        node = graph.call_function(torch.conv2d, (*operands, None, *geometry))
    for name, function in (("scale", operator.mul), ("shift", operator.add)):
        if problem.flag(name):
            vector = random(problem, [weight.size(0), 1, 1][: x.dim() - 1])
            node = graph.call_function(function, (node, given(vector)))
    if problem.flag("residual"):
        node = graph.call_function(operator.add, (node, given(result)))
    if problem.flag("activation"):
        node = graph.call_function(torch.relu, (node,))
    node.meta["example_value"] = result
    graph.output((node,))

    with _api.enabled(exclude=[]):
        captured = Captured(fx.GraphModule(nn.Module(), graph), inputs)
        captured.run(*inputs)  # the call that is traced
    flops = 2.0 * result.numel() * weight[0].numel()
    return Workload(lambda: captured.run(*inputs)[0], inputs, flops)


BUILDERS = {"layer": _layer}
