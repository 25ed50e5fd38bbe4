"""Workloads of the ops around a network: copies and elementwise functions."""

from functools import partial

import torch

from .._coverage import functions
from .inputs import LAYOUTS, Workload, random
from .problem import DTYPES, Problem, ProblemError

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
    return Workload(partial(target.copy_, source), [source])


def _elementwise(problem: Problem) -> Workload:
    sizes, name = problem.sizes("size"), problem.choice("function", functions(problem.op))
    problem.choice("layout", GAPS)  # of a result that was written in place
    options = {"approximate": "tanh"} if name == "gelu_tanh" else {}
    packet = getattr(torch.ops.aten, name.removesuffix("_tanh"))
    schema = getattr(packet, "Tensor" if "Tensor" in packet.overloads() else "default")._schema
    required = [str(each.type) for each in schema.arguments if not each.has_default_value()]
    operands = "ab"[: 2 if name == "where" else required.count("Tensor")]
    inputs = [_operand(problem, operand, sizes, problem.dtype) for operand in operands]
    if name in ("fmod", "remainder") and not inputs[0].is_floating_point():
        inputs[1] = torch.tensor(6)
    if name == "where":
        inputs.insert(0, _operand(problem, "if", sizes, "bool"))
    parameters = [1] * required.count("number")
    function = getattr(torch, packet.__name__, None) or getattr(
        torch._C._nn, packet.__name__, packet
    )
    return Workload(partial(function, *inputs, *parameters, **options), inputs)


def _cat(problem: Problem) -> Workload:
    sizes, dim = problem.sizes("size"), problem.sizes("dim", least=0)[0]
    layout, count = problem.choice("layout", LAYOUTS), problem.number("pieces", 2, most=4096)
    whole = torch.empty(sizes, device="meta")
    pieces = [random(problem, list(part.shape), layout) for part in whole.tensor_split(count, dim)]
    return Workload(partial(torch.cat, pieces, dim), pieces)


BUILDERS = {
    "activation": _elementwise,
    "cat": _cat,
    "copy": _copy,
    "elementwise": _elementwise,
}
