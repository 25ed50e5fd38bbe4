"""Sums, norms, moments, counts and extremes, over any set of dimensions."""

import math
import random

import pytest
import torch

import cliffless
from fuzz import ALL, FLOATS, agrees, any_dim, any_tensor, fuzz
from support import calls


def any_dims(x):
    return random.sample(range(x.dim()), random.randint(1, x.dim()))


@pytest.mark.parametrize("name", ["sum", "mean", "nansum", "nanmean", "logsumexp", "any", "all"])
def test_totals(name):
    def draw():
        x = any_tensor()
        return getattr(torch, name), x, any_dims(x), random.random() < 0.5

    fuzz("reduce", draw)


def test_totals_in_another_dtype():
    def draw():
        x, dtype = (
            any_tensor(odd=()),
            random.choice([torch.float64, torch.int64, torch.int32, torch.bool]),
        )
        return lambda x, dims: x.sum(dims, dtype=dtype), x, any_dims(x)

    fuzz("reduce", draw)


def test_products():
    def draw():
        x = any_tensor(
            [torch.float32, torch.float64, torch.int32, torch.uint8, torch.bool], odd=[math.nan]
        )
        x = x.mul(1e-3).add(1) if x.is_floating_point() else x
        return random.choice([(torch.prod, x), (torch.prod, x, any_dim(x))])

    fuzz("reduce", draw)


def test_counts():
    def draw():
        x = any_tensor()
        return torch.count_nonzero, x, random.choice([None, any_dims(x)])

    fuzz("reduce", draw, exactly=True)


@pytest.mark.parametrize("order", [0, 1, 2, 3, 0.5, -1, math.inf, -math.inf])
def test_norms(order):
    def draw():
        x = any_tensor(FLOATS)
        return torch.linalg.vector_norm, x, order, random.choice([None, any_dims(x)])

    fuzz("reduce", draw, rounds=40)


@pytest.mark.parametrize("name", ["std", "var_mean", "std_mean"])
def test_moments(name):
    def draw():
        x = any_tensor(FLOATS, odd=[math.nan])
        return getattr(torch, name), x, any_dims(x)

    fuzz("reduce", draw, rounds=40)


def test_extremes_of_several_dimensions_and_of_all():
    def draw():
        x = any_tensor(ALL)
        whole = random.choice([torch.max, torch.min, torch.argmax, torch.argmin, torch.aminmax])
        return random.choice(
            [(whole, x), (random.choice([torch.amax, torch.amin]), x, any_dims(x))]
        )

    fuzz("extremum", draw, rounds=200, exactly=True)


def test_whole_numbers_sum_exactly_and_equal_values_are_their_mean():
    x = torch.randint(100, (300, 7, 50)).float()
    for dims in (0, 1, 2, (0, 2)):
        assert agrees("reduce", torch.sum, x, dims, exactly=True)
        assert agrees("reduce", torch.mean, torch.full_like(x, 3), dims, exactly=True)


def test_a_long_sum_does_not_drift():
    x = torch.full((4_000_000, 2), 0.1)
    with cliffless.force("reduce", "rows"):
        totals = torch.stack([x.sum() / 2, *x.sum(0)])
    assert calls("reduce", "rows") == 2
    torch.testing.assert_close(totals, torch.full((3,), 4e5), rtol=5e-6, atol=0)
