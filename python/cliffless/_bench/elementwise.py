"""Workloads of the ops around a network: copies, arithmetic, activations, extrema and gathers."""

from collections.abc import Callable
from functools import partial

import torch

from .inputs import LAYOUTS, Workload, input_of, random
from .problem import DTYPES, Problem, ProblemError

FUNCTIONS = ("add", "mul", "div", "fmod", "remainder", "where", "eq", "ne", "lt", "le")
ACTIVATIONS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "sigmoid": torch.sigmoid,
    "silu": torch.nn.functional.silu,
    "tanh": torch.tanh,
    "mish": torch.nn.functional.mish,
    "gelu_tanh": partial(torch.nn.functional.gelu, approximate="tanh"),
}
GAPS = ("contiguous", "sliced", "strided")


def _operand(problem: Problem, name: str, sizes: list[int], dtype: str) -> torch.Tensor:
    """Its setting has, for each size, 0 where it repeats, and else the rank of its stride."""
    ranks = problem.sizes(name, least=0) if problem.has(name) else [*range(len(sizes), 0, -1)]
    if len(ranks) != len(sizes):
        raise ProblemError(f"{name} needs one number for each size")
    if problem.has(f"{name}_dtype"):
        dtype = DTYPES[problem.choice(f"{name}_dtype", DTYPES)]
    order = sorted(range(len(sizes)), key=lambda dim: -(ranks[dim] or len(sizes) + 1))
    shape = [sizes[dim] if ranks[dim] else 1 for dim in order]
    stored = random(problem, shape, problem.choice(f"{name}_layout", GAPS), getattr(torch, dtype))
    return stored.permute([order.index(dim) for dim in range(len(sizes))]).expand(sizes)


def _copy(problem: Problem) -> Workload:
    sizes = problem.sizes("size")
    source = _operand(problem, "a", sizes, problem.dtype)
    target = random(problem, sizes, problem.choice("layout", GAPS))
    return Workload(problem.op, partial(target.copy_, source), [source])


def _elementwise(problem: Problem) -> Workload:
    sizes, name = problem.sizes("size"), problem.choice("function", FUNCTIONS)
    problem.choice("layout", GAPS)  # of a result that was written in place
    inputs = [_operand(problem, operand, sizes, problem.dtype) for operand in "ab"]
    if name in ("fmod", "remainder") and not inputs[0].is_floating_point():
        inputs[1] = torch.tensor(6)
    if name == "where":
        inputs.insert(0, _operand(problem, "if", sizes, "bool"))
    return Workload(problem.op, partial(getattr(torch, name), *inputs), inputs)


def _activation(problem: Problem) -> Workload:
    function = ACTIVATIONS[problem.choice("function", ACTIVATIONS)]
    problem.choice("layout", GAPS)  # of a result that was written in place
    x = _operand(problem, "a", problem.sizes("size"), problem.dtype)
    return Workload(problem.op, partial(function, x), [x])


def _cat(problem: Problem) -> Workload:
    sizes, dim = problem.sizes("size"), problem.sizes("dim", least=0)[0]
    layout, count = problem.choice("layout", LAYOUTS), problem.number("pieces", 2, most=4096)
    whole = torch.empty(sizes, device="meta")
    pieces = [random(problem, list(part.shape), layout) for part in whole.tensor_split(count, dim)]
    return Workload(problem.op, partial(torch.cat, pieces, dim), pieces)


def _extremum(problem: Problem) -> Workload:
    name = problem.choice("function", ("argmax", "argmin", "max", "min", "aminmax"))
    x = input_of(problem)
    return Workload(
        problem.op, partial(getattr(x, name), dim=problem.sizes("dim", least=0)[0]), [x]
    )


def _gather(problem: Problem) -> Workload:
    x, dim = input_of(problem), problem.sizes("dim", least=0)[0]
    shape, layout = list(x.shape), problem.choice("index_layout", LAYOUTS)
    shape[dim] = problem.sizes("count")[0]
    if problem.flag("indexing"):
        positions = torch.randint(x.size(dim), [shape[dim]])
        return Workload(problem.op, lambda: x[:, positions], [x, positions])
    index = random(problem, shape, layout, torch.int64)
    distinct = index[:1] if layout == "expanded" else index
    distinct.random_(x.size(dim))
    return Workload(problem.op, partial(x.gather, dim, index), [x, index])


BUILDERS = {
    "activation": _activation,
    "cat": _cat,
    "copy": _copy,
    "elementwise": _elementwise,
    "extremum": _extremum,
    "gather": _gather,
}
