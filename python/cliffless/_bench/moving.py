"""Workloads of the ops that move elements."""

from functools import partial

import torch
import torch.nn.functional as F

from .._coverage import functions
from .inputs import LAYOUTS, Workload, input_of, random
from .problem import Problem


def _gather(problem: Problem) -> Workload:
    x, dim = input_of(problem), problem.sizes("dim", least=0)[0]
    shape, layout = list(x.shape), problem.choice("index_layout", LAYOUTS)
    shape[dim] = problem.sizes("count")[0]
    if layout == "expanded" or problem.has("indexing"):
        positions = torch.randint(x.size(dim), [shape[dim]])
        if problem.flag("indexing"):
            return Workload(lambda: x[(slice(None),) * dim + (positions,)], [x, positions])
        return Workload(partial(x.index_select, dim, positions), [x, positions])
    index = random(problem, shape, layout, torch.int64)
    index.random_(x.size(dim))
    return Workload(partial(x.gather, dim, index), [x, index])


def _scatter(problem: Problem) -> Workload:
    name, dim = problem.choice("function", functions(problem.op)), problem.sizes("dim", least=0)[0]
    y = random(problem, problem.sizes("y"), problem.choice("layout", LAYOUTS))
    shape = list(y.shape)
    shape[dim] = problem.sizes("count")[0]
    source = random(problem, shape, problem.choice("source_layout", LAYOUTS))
    slices, suffix = problem.flag("slices"), "_" * problem.flag("in_place")
    rows = torch.randint(y.size(dim), [shape[dim]])
    problem.ignore("bags")
    if problem.flag("from_zero"):
        table = torch.ops.aten.embedding_dense_backward
        return Workload(partial(table, source, rows, len(y), -1, False), [source, rows])
    if problem.flag("indexing"):
        put = partial(torch.ops.aten.index_put_, y, [*[None] * dim, rows], source, True)
        return Workload(put, [source, rows])
    if slices and name == "sum":
        return Workload(
            partial(getattr(y, f"index_add{suffix}"), dim, rows, source), [source, rows]
        )
    distinct = torch.randint(
        y.size(dim), [n if d == dim or not slices else 1 for d, n in enumerate(shape)]
    )
    method = getattr(y, ("scatter" if name == "assign" else "scatter_reduce") + suffix)
    reduction = [] if name == "assign" else [name]
    return Workload(
        partial(method, dim, distinct.expand(shape), source, *reduction), [source, distinct]
    )


def _rearrange(problem: Problem) -> Workload:
    """The string has only the two shapes, so the arguments are typical ones that give those."""
    name, x = problem.choice("function", functions(problem.op)), input_of(problem)
    y = problem.sizes("y") if problem.has("y") else list(x.shape)
    backwards = problem.flag("backwards")
    if name == "flip":
        dims = sorted(range(x.dim()), key=lambda dim: (x.shape[dim] == 1, x.stride(dim)))
        return Workload(partial(x.flip, dims[0 if backwards else min(1, x.dim() - 1)]), [x])
    if name in ("reflect", "replicate"):
        extra = [after - before for before, after in zip(x.shape, y, strict=False)]
        sides = [side for n in extra[: min(x.dim() - 2, 1) : -1] for side in (n // 2, n - n // 2)]
        return Workload(partial(F.pad, x, sides, name), [x])
    if name == "unfold":
        window = y[2:4] if len(y) == 6 else [3, 3]
        stride = [
            max(round(n / windows), 1) for n, windows in zip(x.shape[2:], y[-2:], strict=True)
        ]
        padding = [
            max((count - 1) * step + taps - n + 1, 0) // 2
            for count, step, taps, n in zip(y[-2:], stride, window, x.shape[2:], strict=True)
        ]
        return Workload(partial(F.unfold, x, tuple(window), 1, tuple(padding), tuple(stride)), [x])
    factor = [y[-1] if len(y) == 6 else 2] if "shuffle" in name else []
    return Workload(partial(getattr(torch, name), x, *factor), [x])


BUILDERS = {"gather": _gather, "scatter": _scatter, "rearrange": _rearrange}
