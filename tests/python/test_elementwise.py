"""Copies, elementwise functions, reductions and gathers. Most results equal stock's exactly."""

import math
import operator
import random
import re
from functools import partial

import pytest
import torch
import torch.nn.functional as F

import cliffless
import support
from support import any_float, any_layout, assert_same_error, calls, linux_only, python, twin

DTYPES = [torch.float32] * 4 + [torch.float64, torch.uint8, torch.int32, torch.int64, torch.bool]
FLOATS = [torch.float32, torch.float64, torch.float16, torch.bfloat16]
ODD = [math.nan, math.inf, -math.inf, 0.0, -0.0, 1e30, 3e9, -1e-5]


def any_shape():
    shape = [random.choice([1, 2, 3, 3, 4, 17]) for _ in range(random.randint(1, 3))]
    shape.append(8200 // math.prod(shape) + random.randint(1, 40))
    random.shuffle(shape)
    return shape


def values(shape, dtype):
    x = any_layout(shape, dtype)
    if dtype.is_floating_point and random.random() < 0.3:
        for _ in range(20):
            x[tuple(random.randrange(size) for size in shape)] = torch.tensor(
                random.choice(ODD)
            ).to(dtype)
    return x


def operand(shape):
    kind = random.random()
    if kind < 0.25:
        return random.choice([3, 6, -2, 0.7, -1.5, 300, True])
    if kind < 0.3:
        return values([1], random.choice(DTYPES))[0]
    if kind < 0.7:
        shape = [random.choice([1, size]) for size in shape][random.randint(0, 1) :]
    return values(shape, random.choice(DTYPES))


def outcome(function, inputs):
    try:
        result = function(*map(twin, inputs))
    except (RuntimeError, IndexError, TypeError) as error:
        return str(error)
    return [result] if torch.is_tensor(result) else list(result)


def check(op, algorithm, function, *inputs, tolerance=0):
    """Returns whether the algorithm ran."""
    context = [(x.dtype, x.shape, x.stride()) if torch.is_tensor(x) else x for x in inputs]
    expected = outcome(function, inputs)
    cliffless.reset_stats()
    with cliffless.force(op, algorithm):
        found = outcome(function, inputs)
    if isinstance(expected, str) or isinstance(found, str):
        assert found == expected, context
        return False
    for a, b in zip(found, expected, strict=True):
        assert a.stride() == b.stride(), context
        torch.testing.assert_close(
            a, b, rtol=tolerance, atol=tolerance, equal_nan=True, msg=lambda m: f"{m} {context}"
        )
    return calls(op, algorithm) > 0


FUNCTIONS = "add sub mul div fmod remainder"
METHODS = f"{FUNCTIONS} {FUNCTIONS.replace(' ', '_ ')}_ eq ne lt le gt ge __rsub__".split()


@pytest.mark.parametrize("name", METHODS)
def test_binary_functions(name):
    ran = 0
    for _ in range(150):
        shape = any_shape()
        inputs = values(shape, random.choice(DTYPES)), operand(shape)
        ran += check("elementwise", "tiled", lambda a, b: getattr(a, name)(b), *inputs)
    assert ran > 20


def test_alpha():
    ran = 0
    for _ in range(100):
        shape, alpha = any_shape(), random.choice([2, -0.3, 1.0, True])
        function = partial(random.choice([torch.add, torch.sub, torch.Tensor.add_]), alpha=alpha)
        inputs = any_layout(shape, random.choice(DTYPES)), any_layout(shape, random.choice(DTYPES))
        ran += check("elementwise", "tiled", function, *inputs, tolerance=1e-5)
    assert ran > 10


def test_a_16_bit_sum_with_a_factor_is_stocks():
    a, b = torch.full((9000, 3), 1000.0).bfloat16(), -torch.ones(3).bfloat16()
    assert not check("elementwise", "tiled", partial(torch.add, alpha=1001), a, b)
    assert check("elementwise", "tiled", torch.sub, a, b)


def test_remainders_are_exact_next_to_whole_quotients():
    divisor = torch.tensor(0.1)
    near = torch.arange(-5000, 5000) * divisor
    for x in (near, near.nextafter(near + 1), near.nextafter(near - 1)):
        for function in (torch.fmod, torch.remainder):
            assert check("elementwise", "tiled", function, x, divisor)
            assert check("elementwise", "tiled", function, x, -divisor)


@pytest.mark.parametrize(
    "function", [torch.where, lambda m, a, b: a.masked_fill_(m, b)], ids=["where", "fill"]
)
def test_choices(function):
    ran = 0
    for _ in range(200):
        shape = any_shape()
        mask = any_layout([random.choice([1, size, size]) for size in shape], torch.bool)
        other = (
            operand(shape)
            if function is torch.where
            else random.choice([2, 0.5, -1, 1e39, math.inf])
        )
        ran += check(
            "elementwise", "tiled", function, mask, values(shape, random.choice(DTYPES)), other
        )
    assert ran > 40


ACTIVATIONS = {
    "sigmoid": torch.sigmoid,
    "sigmoid_": torch.sigmoid_,
    "silu": F.silu,
    "silu_": partial(F.silu, inplace=True),
    "tanh": torch.tanh,
    "tanh_": torch.tanh_,
    "mish": F.mish,
    "mish_": partial(F.mish, inplace=True),
    "exact gelu": F.gelu,
    "elu": partial(F.elu, alpha=0.7),
    "gelu": partial(F.gelu, approximate="tanh"),
    "softplus": F.softplus,
    "softplus with parameters": partial(F.softplus, beta=-2, threshold=3),
}


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations(name, monkeypatch):
    # On AVX-512, oneDNN makes NaN of the GELU of inf.
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    ran = 0
    for _ in range(60):
        x = values(any_shape(), random.choice(DTYPES))
        ran += check("activation", "tiled", ACTIVATIONS[name], x, tolerance=1e-6)
    assert ran > 8


def softplus_slope(x):
    return torch.ops.aten.softplus_backward(torch.ones_like(x), x, 1, 20)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    "function",
    [torch.sigmoid, F.silu, torch.tanh, F.mish, F.softplus, softplus_slope, torch.log1p],
    ids=lambda function: function.__name__,
)
def test_every_value_of_a_function_is_good_to_a_few_bits(function, dtype):
    sizes = torch.cat([torch.logspace(-30, 1.9, 50_000), torch.linspace(0, 80, 50_000)])
    x = torch.cat([sizes, -sizes]).to(dtype)
    op = "elementwise" if function is torch.log1p else "activation"
    with cliffless.force(op, "tiled"):
        found = function(x)
    assert (calls(op, "tiled"), found.dtype) == (1, dtype)
    limits = torch.finfo(dtype)
    bits = {torch.float32: 4, torch.float64: 8}.get(dtype, 0.51)  # stock's float64 is not exact
    torch.testing.assert_close(
        found.double(),
        function(x.double()),
        rtol=bits * limits.eps,
        atol=limits.eps * limits.tiny,
        equal_nan=True,
    )


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_edges_of_log1p_and_softplus(dtype):
    x = torch.tensor([*ODD, -1, -2, -200, torch.finfo(dtype).max, -torch.finfo(dtype).max]).to(
        dtype
    )
    tolerance = 2 * torch.finfo(dtype).eps
    assert check("elementwise", "tiled", torch.log1p, x, tolerance=tolerance)
    assert check("elementwise", "tiled", lambda x: x.log1p().signbit() & (x == 0), x)
    for function in (F.softplus, softplus_slope):
        assert check("activation", "tiled", function, x, tolerance=tolerance)


def test_log1p_of_integers_gives_floats():
    assert check("elementwise", "tiled", torch.log1p, torch.arange(100), tolerance=1e-6)
    assert not check("elementwise", "tiled", torch.log1p_, torch.arange(100))


def test_the_gradient_of_softplus():
    for _ in range(20):
        function = partial(F.softplus, beta=random.choice([1, 0.5, -3]))
        x = any_layout(any_shape(), any_float())
        support.check(function, [x], {"activation": "tiled"}, gradients=True)
        assert calls("activation", "tiled") == 2


@pytest.mark.parametrize(
    ("op", "function"),
    [
        ("elementwise", lambda x, out: torch.fmod(x, x.flip(0), out=out)),
        ("elementwise", lambda x, out: torch.where(x > 0, x, -x, out=out)),
        ("elementwise", lambda x, out: torch.log1p(x, out=out)),
        ("elementwise", lambda x, out: torch.log1p(out, out=out)),
        ("activation", lambda x, out: torch.sigmoid(x, out=out)),
        ("activation", lambda x, out: F.softplus(x, out=out)),
    ],
)
def test_out_forms(op, function):
    def written(x, out):
        assert function(x, out) is out
        return out

    ran = 0
    for _ in range(40):
        shape = any_shape()
        out = any_layout(shape, random.choice([torch.float32] * 4 + DTYPES))
        ran += check(op, "tiled", written, any_layout(shape), out, tolerance=1e-6)
    assert ran > 10
    check(op, "tiled", written, torch.rand(9000), torch.empty(0), tolerance=1e-6)


def test_a_forced_activation_serves_small_tensors_too():
    assert check("activation", "tiled", F.silu, torch.randn(5), tolerance=1e-6)


def test_gelu_keeps_its_error_for_an_unknown_form():
    assert not check(
        "activation", "tiled", partial(F.gelu, approximate="cubic"), torch.randn(10_000)
    )


def test_copies():
    ran, dtypes = 0, [*DTYPES, torch.float16, torch.bfloat16, torch.int16]
    for _ in range(400):
        shape, dtype = any_shape(), random.choice(dtypes)
        source = any_layout(shape, random.choice([dtype, random.choice(dtypes)]))
        source = source * 100 if source.is_floating_point() and random.random() < 0.5 else source
        ran += check("copy", "tiled", torch.Tensor.copy_, any_layout(shape, dtype), source)
    assert ran > 150


def test_cat_and_stack():
    ran = 0
    for _ in range(200):
        shape, dtype = any_shape(), random.choice([*DTYPES, torch.float16])
        pieces = [any_layout(shape, dtype) for _ in range(random.randint(1, 4))]
        if random.random() < 0.1:
            pieces.append(random.choice([torch.empty(0), pieces[0].double(), pieces[0][1:]]))
        join, dim = random.choice([torch.cat, torch.stack]), random.choice([-1, -1, 0, 1, 7])
        ran += check("cat", "tiled", lambda *all, join=join, dim=dim: join(all, dim), *pieces)
    assert ran > 80


def test_overlap_is_left_to_stock():
    x = 1 + torch.rand(100, 100)
    for op, function, raises in (
        ("elementwise", lambda x: x[1:].fmod_(x[:-1]), True),
        ("copy", lambda x: x[:, 0:8:2].copy_(x[:, 1:8:2]), False),
        ("copy", lambda x: x.copy_(x.T), True),
        ("elementwise", lambda x: x.add_(x.T), True),
        ("elementwise", lambda x: x[:, :50].fmod_(x[:, 50:]), False),
        ("elementwise", lambda x: x[1:].fmod_(x[0, 0]), False),
    ):
        assert isinstance(outcome(function, [x]), str) == raises
        assert not check(op, "tiled", function, x)
        (row,) = (row for row in cliffless.stats() if row.op == op)
        assert re.search("declined: .*(overlap|in the output)", row.problem)
    assert_same_error(lambda: x[:1].expand(100, 100).add_(x.T))
    assert_same_error(lambda: x.T + x[:, :7])
    assert_same_error(lambda: (y := x._lazy_clone()).copy_(y.T))


def test_a_trial_does_not_repeat_an_update_in_place(tmp_path):
    program = """
        import torch, cliffless
        x, y = torch.zeros(300, 300), torch.ones(300, 300, dtype=torch.uint8)
        for _ in range(3):
            x.add_(y)
        print(x.unique().tolist())
    """
    plans = tmp_path / "plans.json"
    result = python(
        "-c", program, env={"CLIFFLESS": 1, "CLIFFLESS_TUNE": 1, "CLIFFLESS_PLANS": plans}
    )
    assert result.stdout.strip() == "[3.0]"
    assert "function=add" in plans.read_text()  # it is stored only if the results agreed


@linux_only
def test_an_update_in_place_needs_no_memory_for_its_trial():
    program = """
        import resource, torch
        torch.set_num_threads(1)
        x, y = torch.zeros(1 << 25), torch.ones(1 << 25, dtype=torch.uint8)
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + (32 << 20), -1))
        print(x.add_(y)[-1].item())
    """
    assert python("-c", program, env={"CLIFFLESS": 1, "CLIFFLESS_TUNE": 1}).stdout.strip() == "1.0"


def test_what_stock_does_well_is_not_even_counted():
    small, large = torch.rand(3, 50).T, torch.rand(8, 64, 32, 32)
    with cliffless.enabled():
        results = [small * small.bool(), small.argmax(0), large * 2, large + large[0, :, :1, :1]]
        results += [large.clone(), large[..., 1:] - large[..., :-1]]
    assert cliffless.stats() == []


@pytest.mark.parametrize("name", ["argmax", "argmin", "max", "min", "aminmax"])
def test_extrema(name):
    ran = 0
    for _ in range(120):
        shape = any_shape()
        x = values(shape, random.choice([*DTYPES, torch.bfloat16]))
        x = x.round() if x.is_floating_point() and random.random() < 0.5 else x  # for ties
        dim, keep = random.randrange(-len(shape), len(shape)), random.random() < 0.5
        ran += check("extremum", "rows", operator.methodcaller(name, dim=dim, keepdim=keep), x)
    assert ran > 50


def test_out_forms_of_reductions():
    x, values, indices = torch.randn(50, 30, 20), torch.zeros(50, 20), torch.zeros(50, 20).long()
    assert check("extremum", "rows", lambda x, *out: torch.max(x, 1, out=out), x, values, indices)
    assert check("extremum", "rows", lambda x, out: torch.argmin(x, 1, out=out), x, indices)
    assert not check("extremum", "rows", lambda x, out: torch.argmin(x, 1, out=out), x, values)
    for out, served in ((values, True), (values.double(), False), (torch.empty(0), False)):
        ran = check("reduce", "rows", lambda x, o: torch.var(x, 1, out=o), x, out, tolerance=1e-6)
        assert ran == served


def test_var():
    for _ in range(150):
        shape = any_shape()
        dims = [shape.index(max(shape)), *random.sample(range(len(shape)), random.randint(0, 1))]
        function = partial(
            torch.var,
            dim=random.choice([None, sorted(set(dims)), [d - len(shape) for d in set(dims)]]),
            correction=random.choice([None, 0, 1, 0.5]),
            keepdim=random.random() < 0.5,
        )
        x = any_layout(shape, any_float())
        support.check(function, [x], {"reduce": "rows"}, gradients=function(x).dim() > 0)


@pytest.mark.parametrize("dtype", FLOATS)
def test_var_does_not_cancel_and_keeps_nan_in_its_row(dtype):
    x = (torch.randint(-4, 4, (5, 3000)) + 0.2 / torch.finfo(dtype).eps).to(dtype)
    x[0], x[1, 0], x[2, 7] = x[0, 0].item(), math.inf, math.nan
    with cliffless.force("reduce", "rows"):
        found = x.var(1)
    assert calls("reduce", "rows") == 1
    exact = (x.double() - x[0, 0].double()).var(1).to(dtype)
    torch.testing.assert_close(
        found, exact, rtol=4 * torch.finfo(dtype).eps, atol=0, equal_nan=True
    )


@pytest.mark.parametrize("value", [1.1e200, 1e305])
def test_equal_values_have_no_variance_however_large(value):
    x = torch.full((9000, 20), value, dtype=torch.float64)
    with cliffless.force("reduce", "rows"):
        results = [x.var(dim) for dim in (0, 1, None)]
    assert not any(result.any() for result in results)
    assert calls("reduce", "rows") == 3


def test_var_keeps_stocks_errors_and_warnings():
    x = torch.rand(1, 10_000)
    for function in (lambda x: x.var((1, -1)), lambda x: x.var(2), lambda x: x.long().var()):
        assert not check("reduce", "rows", function, x)
    with cliffless.force("reduce", "rows"), pytest.warns(UserWarning, match="degrees of freedom"):
        assert x.var(0).isnan().all()


def test_gather():
    ran = 0
    for _ in range(200):
        shape = any_shape()
        dim = random.randrange(len(shape))
        larger = [size + random.choice([0, 0, 2]) for size in shape]
        larger[dim] = random.choice([1, 5, 18])
        index = any_layout(shape, torch.int64) % larger[dim]
        if random.random() < 0.1:
            index[(0,) * len(shape)] = random.choice([-1, larger[dim], -(2**63)])
        table = values(larger, random.choice([*DTYPES, torch.float16]))
        ran += check("gather", "rows", torch.gather, table, dim, index)
    assert ran > 60


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_a_table_lookup(dtype):
    index = torch.randint(-6, 6, (100, 90), dtype=dtype)
    for table in (torch.rand(6), torch.rand(3, 6), torch.randint(9, (2, 1, 6))):
        assert check("gather", "rows", lambda t, i: t[..., i], table, index)
        assert not check("gather", "rows", lambda t, i: t[..., i], table, index + 1)


def test_gradients_flow_through_them():
    def gradient(x):
        x.requires_grad_()
        image = (x.permute(2, 0, 1) - torch.ones(3, 1, 1)) * (x[..., 0] > 0)
        return torch.autograd.grad(torch.where(image > 0, image, 0).max(0)[0].sum(), x)

    assert check("elementwise", "tiled", gradient, torch.randn(100, 90, 3))
