"""Workloads of the ops around a network: copies and elementwise functions."""

from functools import partial

import torch

from .._coverage import functions
from .inputs import LAYOUTS, Workload, random
from .problem import DTYPES, Problem, ProblemError

GAPS = ("contiguous", "sliced", "strided")
ATEN_NAMES = {"gelu_tanh": "gelu", "gelu_tanh_backward": "gelu_backward", "entr": "special_entr"}
# Normal values would lie outside their domains.
ON_FRACTIONS = [
    "sqrt",
    "rsqrt",
    "log",
    "log2",
    "log10",
    "pow",
    "asin",
    "acos",
    "atanh",
    "erfinv",
    "lgamma",
    "digamma",
    "logit",
    "xlogy",
    "entr",
    "binary_cross_entropy",
    "binary_cross_entropy_backward",
]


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
    options = {"approximate": "tanh"} if "gelu_tanh" in name else {}
    packet = getattr(torch.ops.aten, ATEN_NAMES.get(name, name))
    overload = next(
        each for each in ("Tensor", "Tensor_Tensor", "default") if each in packet.overloads()
    )
    required = [
        str(each.type)
        for each in getattr(packet, overload)._schema.arguments
        if not each.has_default_value()
    ]
    operands = ["a", "b", "if"][: 2 if name == "where" else required.count("Tensor")]
    inputs = [_operand(problem, operand, sizes, problem.dtype) for operand in operands]
    if name in ("fmod", "remainder", "floor_divide") and not inputs[0].is_floating_point():
        inputs[1] = torch.tensor(6)
    if name == "where":
        inputs.insert(0, _operand(problem, "if", sizes, "bool"))
    for each in inputs:
        if name in ON_FRACTIONS and each.is_floating_point():
            each.new_empty(0).set_(each.untyped_storage()).sigmoid_()
    parameters = [0, 1] if name == "clamp" else [1] * required.count("number")
    function = (
        packet
        if "cross_entropy" in name
        else getattr(torch, packet.__name__, None) or getattr(torch._C._nn, packet.__name__, packet)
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
