"""Workloads of sorting, searching and counting."""

from functools import partial

import torch

from .._coverage import functions
from .inputs import Workload, input_of, random
from .problem import Problem


def _sort(problem: Problem) -> Workload:
    name = problem.choice("function", functions(problem.op))
    x, dim = input_of(problem), problem.sizes("dim", least=0)[0]
    if name == "sort":
        return Workload(partial(x.sort, dim=dim, stable=not problem.flag("unstable")), [x])
    if name == "median":
        return Workload(partial(x.median, dim), [x])
    k = problem.number("k", 1) if name == "topk" else (x.size(dim) + 1) // 2
    return Workload(partial(getattr(x, name), k, dim), [x])


def _unique(problem: Problem) -> Workload:
    x, inverse = random(problem, problem.sizes("x")), problem.flag("inverse")
    dim = 0 if x.size(-1) > 1 else None
    return Workload(partial(torch.unique, x, return_inverse=inverse, dim=dim), [x])


def _search(problem: Problem) -> Workload:
    name = problem.choice("function", functions(problem.op))
    x, values = input_of(problem), random(problem, problem.sizes("list")).sort().values
    if name.startswith("isin"):
        return Workload(partial(torch.isin, x, values, invert=name != "isin"), [x, values])
    return Workload(partial(torch.bucketize, x, values, right=name == "right"), [x, values])


def _histogram(problem: Problem) -> Workload:
    x, bins = input_of(problem), problem.number("bins", 100)
    if x.is_floating_point():
        return Workload(partial(x.histc, bins, -3, 3), [x])
    values = x.flatten() % min(bins, 128)
    return Workload(partial(values.bincount, minlength=bins), [values])


BUILDERS = {"sort": _sort, "unique": _unique, "search": _search, "histogram": _histogram}
