"""Workloads of distances and of tiny linear systems."""

from functools import partial

import torch

from .._coverage import functions
from .inputs import Workload, random
from .problem import Problem
from .reductions import ORDERS


def _distance(problem: Problem) -> Workload:
    a, b = (random(problem, problem.sizes(name)) for name in "ab")
    order = ORDERS[problem.choice("order", ORDERS)]
    call = partial(torch.cdist, a, b, order, "donot_use_mm_for_euclid_dist")
    return Workload(call, [a, b], flops=3 * a.numel() * b.size(-2))


def _solve(problem: Problem) -> Workload:
    name = problem.choice("function", functions(problem.op))
    count, order = problem.number("count", 1), problem.number("order", 3, most=64)
    columns = problem.sizes("columns", 1, least=0)[0]
    inputs = [random(problem, [count, order, order])]
    inputs[0].diagonal(0, 1, 2).add_(4 * order)
    if name == "solve":
        inputs.append(random(problem, [count, order, columns]))
    return Workload(partial(getattr(torch.linalg, name), *inputs), inputs)


BUILDERS = {"distance": _distance, "solve": _solve}
