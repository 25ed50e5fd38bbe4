"""Each element of each function is within 2 ulp of stock's own error, over the whole domain."""

import math

import pytest
import torch
import torch.nn.functional as F

import cliffless
from fuzz import ALL, FLOATS, any_shape, any_tensor, fuzz
from support import algorithms, calls, evaluate

UNARY = """sqrt rsqrt exp expm1 log log1p log2 log10 sin cos tan asin acos atan sinh cosh asinh
    acosh atanh erf erfinv lgamma digamma logit isfinite"""
FUNCTIONS = {name: ("elementwise", getattr(torch, name)) for name in UNARY.split()} | {
    "pow": ("elementwise", lambda x: x.pow(2.25)),
    "odd power": ("elementwise", lambda x: x.pow(-5)),
    "entr": ("elementwise", torch.special.entr),
    "elu": ("activation", F.elu),
    "log_sigmoid": ("activation", F.logsigmoid),
    "tanh": ("activation", torch.tanh),
    "sigmoid": ("activation", torch.sigmoid),
}
BINARY = [
    torch.pow,
    torch.atan2,
    torch.xlogy,
    torch.floor_divide,
    torch.hypot,
    lambda a, b: a.div(b, rounding_mode="floor"),
]
EDGES = [0.0, 0.5, 1, 2, 3, math.inf, math.nan, math.pi, 88.7, 89.4, 103.9, 1e-45, 3e38]


def whole_domain():
    """Any bits, and more values where functions bend."""
    bits = torch.randint(-(2**31), 2**31, (200_000,)).int().view(torch.float32)
    near_one = 1 + torch.arange(-500, 500) * 2.0**-24
    sizes = torch.cat(
        [
            torch.rand(50_000),
            torch.rand(50_000) * 12,
            torch.rand(20_000) * 110,
            near_one,
            torch.tensor(EDGES),
        ]
    )
    return torch.cat([bits, sizes, -sizes])


def assert_close_to_stocks_error(op, algorithm, function, *inputs, least=0.0):
    """Results under `least` are measured in its ulp."""
    stock, exact = function(*inputs), function(*(x.double() for x in inputs))
    cliffless.reset_stats()
    with cliffless.force(op, algorithm):
        ours = function(*inputs)
    assert calls(op, algorithm) == 1
    if not ours.is_floating_point():
        assert torch.equal(ours, stock)
        return
    limits = torch.finfo(ours.dtype)
    size = exact.abs().clamp(max(limits.tiny, least), limits.max)
    ulp = torch.exp2(size.log2().floor()) * limits.eps

    def error(values):
        same = (values == exact.to(values.dtype)) | (values.isnan() & exact.isnan())
        return torch.where(same, 0, ((values.double() - exact).abs() / ulp).nan_to_num(math.inf))

    fine = (error(ours) <= error(stock) + 2) | (ours == stock)
    assert fine.all(), [x[~fine][:5] for x in (*inputs, ours, stock, exact)]
    zeros = (ours == 0) & (stock == 0) & (exact == 0) & (stock.signbit() == exact.signbit())
    assert torch.equal(ours[zeros].signbit(), stock[zeros].signbit())


@pytest.mark.parametrize("name", FUNCTIONS)
def test_float32(name):
    op, function = FUNCTIONS[name]
    assert_close_to_stocks_error(op, "tiled", function, whole_domain())


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_16_bit_value(name, dtype):
    op, function = FUNCTIONS[name]
    x = torch.arange(-(2**15), 2**15).short().view(dtype)
    for algorithm in algorithms(op):
        assert_close_to_stocks_error(op, algorithm, function, x)


@pytest.mark.parametrize("function", BINARY)
def test_two_operands(function):
    x, edges = whole_domain(), torch.tensor([*EDGES, *(-edge for edge in EDGES)])
    pairs = torch.cat(
        [torch.stack([x, x[torch.randperm(len(x))]], 1), torch.cartesian_prod(edges, edges)]
    )
    assert_close_to_stocks_error("elementwise", "tiled", function, *pairs.T.contiguous())


def test_functions_whose_terms_cancel_are_good_to_the_size_of_those_terms():
    x = whole_domain()
    assert_close_to_stocks_error("activation", "tiled", F.gelu, x[x.isfinite()], least=1)
    assert_close_to_stocks_error("elementwise", "tiled", torch.logaddexp, x, x.flip(0), least=1)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_any_layout_and_dtype(name):
    op, function = FUNCTIONS[name]
    dtypes = [
        dtype for dtype in ALL if dtype.itemsize >= 4 or name not in ("logit", "exp", "expm1")
    ]
    fuzz(op, lambda: (function, any_tensor(dtypes, any_shape(elements=3000))), 25, ["tiled"])


@pytest.mark.parametrize("function", [torch.fmax, torch.fmin])
def test_extremes_that_pass_over_nan(function):
    def draw():
        x = any_tensor()
        return function, x, any_tensor([x.dtype], list(x.shape))

    fuzz("elementwise", draw, 40, ["tiled"], exactly=True)


@pytest.mark.parametrize(
    "function", [F.silu, F.mish, F.gelu, lambda x: F.gelu(x, approximate="tanh")]
)
def test_gradients_of_activations(function):
    x = torch.cat([torch.linspace(-120, 120, 100_001), torch.tensor([math.nan, 1e12, -1e12])])
    exact = evaluate(function, [x.double()], gradients=True)[1]
    with cliffless.force("activation", "tiled"):
        found = evaluate(function, [x], gradients=True)[1]
    assert calls("activation", "tiled") == 2
    torch.testing.assert_close(found.double(), exact, rtol=1e-6, atol=1e-6, equal_nan=True)
    fuzz(
        "activation", lambda: (function, any_tensor(FLOATS, odd=())), 20, ["tiled"], gradients=True
    )


@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
def test_binary_cross_entropy(reduction):
    def draw():
        shape = any_shape()
        x, target, weight = (any_tensor([torch.float32], shape, odd=()).sigmoid() for _ in "xtw")
        return (
            lambda x, t: F.binary_cross_entropy(x, t, weight.to(x.dtype), reduction=reduction),
            x,
            target,
        )

    fuzz("elementwise", draw, 20, ["tiled"], gradients=reduction == "none")


def test_a_probability_out_of_range_raises_stocks_error():
    x = torch.rand(20_000)
    with (
        cliffless.force("elementwise", "tiled"),
        pytest.raises(RuntimeError, match="between 0 and 1"),
    ):
        F.binary_cross_entropy(x + 0.01, x)
