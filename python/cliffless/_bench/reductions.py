"""Workloads of the reductions."""

from functools import partial

from .._coverage import functions
from .inputs import Workload, input_of
from .problem import Problem


def _reduction(problem: Problem) -> Workload:
    name = problem.choice("function", functions(problem.op))
    x, dims = input_of(problem), problem.sizes("dim", least=0)
    return Workload(partial(getattr(x, name), dim=dims if dims[1:] else dims[0]), [x])


BUILDERS = {"extremum": _reduction, "reduce": _reduction}
