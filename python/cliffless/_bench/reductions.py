"""Workloads of the ops that work along some dimensions: reductions, norms and scans."""

import math
from functools import partial

import torch
import torch.nn.functional as F

from .._coverage import functions
from .inputs import Workload, input_of, random
from .problem import DTYPES, Problem

ORDERS = {"2": 2, "1": 1, "inf": math.inf, "other": 3, "0": 0}


def _result_dtype(problem: Problem) -> dict[str, torch.dtype]:
    if not problem.has("to"):
        return {}
    return {"dtype": getattr(torch, DTYPES[problem.choice("to", DTYPES)])}


def _reduction(problem: Problem) -> Workload:
    name = problem.choice("function", functions(problem.op))
    x, dims = input_of(problem), problem.sizes("dim", least=0)
    options = _result_dtype(problem)
    if name == "norm":
        order = ORDERS[problem.choice("order", ORDERS)]
        return Workload(partial(torch.linalg.vector_norm, x, order, dims, **options), [x])
    function = partial(getattr(torch, name), x, **({} if name == "logsumexp" else options))
    if name in ("argmax", "argmin", "aminmax", "prod") and len(dims) == x.dim():
        return Workload(function, [x])
    return Workload(partial(function, dim=dims if dims[1:] else dims[0]), [x])


def _normalize(problem: Problem) -> Workload:
    name = problem.choice("function", functions(problem.op))
    x, dim = input_of(problem), problem.sizes("dim", least=0)[0]
    weight = random(problem, [x.size(dim)]) if problem.flag("weight") else None
    forward = getattr(F, name.removesuffix("_backward"))
    arguments = [dim] if "softmax" in name else [x.shape[dim:], weight]
    if not name.endswith("_backward"):
        return Workload(partial(forward, x, *arguments), [x])
    with torch.enable_grad():  # type: ignore[no-untyped-call, unused-ignore]
        result = forward(x.requires_grad_(), *arguments)
    gradient = torch.randn_like(result)
    call = partial(torch.autograd.grad, result, x, gradient, retain_graph=True)
    return Workload(call, [x, gradient])


def _scan(problem: Problem) -> Workload:
    name = problem.choice("function", functions(problem.op))
    x, dim = input_of(problem), problem.sizes("dim", least=0)[0]
    options = _result_dtype(problem) or {"dtype": x.dtype}
    takes_dtype = name in ("cumsum", "cumprod")
    return Workload(partial(getattr(x, name), dim, **(options if takes_dtype else {})), [x])


BUILDERS = {"extremum": _reduction, "reduce": _reduction, "normalize": _normalize, "scan": _scan}
