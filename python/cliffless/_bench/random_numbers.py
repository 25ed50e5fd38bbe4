"""Workloads of the random ops."""

from collections.abc import Callable
from functools import partial

import torch

from .._coverage import functions
from .inputs import Workload
from .problem import DTYPES, Problem


def _random(problem: Problem) -> Workload:
    name = problem.choice("function", functions(problem.op))
    count, words = problem.number("count", 1, most=1 << 31), problem.number("words", 1, most=2)
    x = torch.empty(count, dtype=getattr(torch, problem.dtype))
    if problem.flag("pairs"):
        x = x[: count // 2 * 2].view(2, -1).T
    call: Callable[[], object]
    if name == "randint":
        call = partial(x.random_, 2 if words == 1 else 1 << 30)
    elif problem.has("chances"):
        dtype = getattr(torch, DTYPES[problem.choice("chances", DTYPES)])
        chances = torch.rand(count, dtype=dtype)
        return Workload(partial(x.bernoulli_, chances), [chances])
    else:
        call = getattr(x, f"{name}_")
    return Workload(call, [])


BUILDERS = {"random": _random}
