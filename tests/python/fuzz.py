"""Compares random calls with stock in results, strides and errors, with each algorithm forced."""

import collections
import math
import random
import warnings

import torch

import cliffless
from support import algorithms, any_layout, assert_same, assert_same_strides, calls, evaluate, twin

FLOATS = [torch.float32, torch.float32, torch.float64, torch.float16, torch.bfloat16]
INTEGERS = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
ALL = [*FLOATS, *INTEGERS, torch.bool]
ODD = [math.nan, math.inf, -math.inf, 0.0, -0.0]


def any_shape(rank=None, elements=None):
    """Short and long sides in any order. Some are large enough for several threads."""
    sides = [1, 2, 3, 4, 7, 16, 17, 33]
    shape = [random.choice(sides) for _ in range((rank or random.randint(1, 4)) - 1)]
    elements = elements or random.choice([50, 3000, 3000, 70_000])
    shape.append(elements // math.prod(shape) + random.randint(1, 9))
    random.shuffle(shape)
    return shape


def any_tensor(dtypes=ALL, shape=None, odd=ODD):
    """Some have ties, and some a few `odd` values."""
    x = any_layout(shape or any_shape(), random.choice(dtypes))
    if x.is_floating_point():
        whole = x.new_empty(0).set_(x.untyped_storage())
        if random.random() < 0.3:
            whole.round_()
        for _ in range(random.choice([0, 0, 1, 6]) if odd else 0):
            whole[random.randrange(len(whole))] = random.choice(odd)
    return x


def any_dim(x):
    """Now and then there is no such dimension."""
    return random.randrange(-x.dim(), x.dim()) if random.random() < 0.98 else x.dim()


def _outcome(function, inputs, gradients, **options):
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return evaluate(function, [twin(x) for x in inputs], gradients, **options)
    except (RuntimeError, IndexError, TypeError, ValueError) as error:
        return f"{type(error).__name__}: {error}"


def _is_identical(a, b):
    return (a.shape, a.dtype) == (b.shape, b.dtype) and bool((a.eq(b) | a.ne(a) & b.ne(b)).all())


def agrees(op, function, *inputs, exactly=False, gradients=False):
    """Returns the algorithms that ran."""
    stock, exact, ran = _outcome(function, inputs, gradients), None, []
    shown = [(x.dtype, x.shape, x.stride()) if torch.is_tensor(x) else x for x in inputs]
    for algorithm in algorithms(op):
        cliffless.reset_stats()
        with cliffless.force(op, algorithm):
            ours = _outcome(function, inputs, gradients)
        context = f"{algorithm} on {shown}: {[row.problem for row in cliffless.stats()]}"
        if isinstance(stock, str) or isinstance(ours, str):
            assert ours == stock, context
            continue
        ran += [algorithm] * (calls(op, algorithm) > 0)
        for number, (a, b) in enumerate(zip(ours, stock, strict=True)):
            if _is_identical(a, b):
                assert_same_strides(a, b, context)
                continue
            assert not exactly, f"result {number} of {context}"
            doubled = [
                x.double() if torch.is_tensor(x) and x.is_floating_point() else x for x in inputs
            ]
            exact = exact or _outcome(function, doubled, gradients, plain_seed=True)
            rounded = exact[number].to(a.dtype).double()
            expected = torch.where(rounded.isfinite(), exact[number].double(), rounded)
            assert_same(a, b, expected, f"result {number} of {context}")
    return ran


def fuzz(op, draw, rounds=80, expected=None, **options):
    """`draw` gives a function and its inputs. Each `expected` algorithm must serve some of them."""
    ran = collections.Counter()
    for _ in range(rounds):
        ran.update(agrees(op, *draw(), **options))
    assert all(ran[name] >= 3 for name in expected or algorithms(op)), ran
