"""Workloads of the ops that move elements."""

from functools import partial

import torch

from .inputs import LAYOUTS, Workload, input_of, random
from .problem import Problem


def _gather(problem: Problem) -> Workload:
    x, dim = input_of(problem), problem.sizes("dim", least=0)[0]
    shape, layout = list(x.shape), problem.choice("index_layout", LAYOUTS)
    shape[dim] = problem.sizes("count")[0]
    if problem.flag("indexing"):
        positions = torch.randint(x.size(dim), [shape[dim]])
        return Workload(lambda: x[:, positions], [x, positions])
    index = random(problem, shape, layout, torch.int64)
    distinct = index[:1] if layout == "expanded" else index
    distinct.random_(x.size(dim))
    return Workload(partial(x.gather, dim, index), [x, index])


BUILDERS = {"gather": _gather}
