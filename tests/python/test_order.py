"""Sorting, selecting, distinct values, searches and histograms."""

import math
import random

import pytest
import torch

from fuzz import ALL, FLOATS, INTEGERS, agrees, any_dim, any_shape, any_tensor, fuzz


def test_sorts_keep_stocks_order_of_ties_and_nan():
    def draw():
        x, stable = any_tensor(), random.random() < 0.5
        return (
            lambda x, d, down: x.sort(dim=d, descending=down, stable=stable),
            x,
            any_dim(x),
            random.random() < 0.5,
        )

    fuzz("sort", draw, rounds=200, expected=["network", "radix"], exactly=True)


def test_ties_in_a_line_that_drives_quicksort_to_its_fallback():
    rising = torch.arange(3000.0) // 2
    for x in (torch.cat([rising, rising.flip(0)]), torch.arange(6000.0) % 64, torch.zeros(500)):
        assert agrees("sort", torch.sort, x, exactly=True)


def named_values(x, dim, found):
    """Any of several equal elements may be named, but none twice."""
    order = found.indices.sort(dim).values
    return found.values, x.gather(dim, found.indices), order.diff(dim=dim).ne(0)


def test_topk():
    def top(x, k, dim, largest):
        return named_values(x, dim, x.topk(k, dim, largest))

    def draw():
        x = any_tensor()
        dim = random.randrange(x.dim())
        k = random.choice([1, 3, 5, random.randint(0, x.shape[dim] + 1)])
        return top, x, k, dim, random.random() < 0.5

    fuzz("sort", draw, rounds=200, exactly=True)


def test_kthvalue():
    def draw():
        x = any_tensor()
        dim = random.randrange(x.dim())
        k = random.randint(0, x.shape[dim])
        return lambda x, k, d: named_values(x, d, x.kthvalue(k, d, keepdim=True)), x, k, dim

    fuzz("sort", draw, rounds=120, expected=["network", "select"], exactly=True)


def test_median():
    def draw():
        x = any_tensor().clone()  # stock misreads lines whose stride is 0
        median = random.choice([torch.median, torch.nanmedian])
        return random.choice([(median, x), (median, x, any_dim(x), random.random() < 0.5)])

    fuzz("sort", draw, rounds=200, expected=["network", "select"], exactly=True)


def test_quantile():
    def draw():
        x = any_tensor([torch.float32, torch.float64], odd=[math.nan])
        shares = random.choice(
            [0.5, 0.1, 1, 1.5, torch.rand(random.choice([[], [2], [5]]), dtype=x.dtype)]
        )
        return torch.quantile, x, shares, random.choice([None, any_dim(x)]), random.random() < 0.5

    fuzz("sort", draw)


def test_unique():
    def draw():
        inverse = random.random() < 0.5  # stock numbers its NaNs in any order
        x = any_tensor(odd=[math.inf, -0.0, 0.0 if inverse else math.nan])
        return torch.unique, x, True, inverse, random.random() < 0.5

    fuzz("unique", draw, exactly=True)


def test_whole_tensors_whose_elements_form_one_strided_line():
    for x in (torch.arange(400.0)[::2], torch.arange(900.0)[7:8].expand(200)):
        assert agrees("unique", torch.unique, x, exactly=True)
        assert agrees("sort", torch.median, x, exactly=True)


def test_a_quantile_far_out_in_a_long_line():
    assert agrees("sort", torch.quantile, torch.randn(200_001) ** 3, 0.99997)


def test_unique_along_a_dimension():
    def draw():
        x = any_tensor(ALL, any_shape(elements=300), odd=[math.inf, -0.0, math.nan])
        x = x if x.is_floating_point() or x.dtype == torch.bool else x % 3
        return torch.unique, x, True, random.random() < 0.5, random.random() < 0.5, any_dim(x)

    fuzz("unique", draw, exactly=True)


@pytest.mark.parametrize("right", [False, True])
def test_searches(right):
    def draw():
        x = any_tensor([*FLOATS, *INTEGERS])
        length = random.choice([1, 2, 7, 64, 65, 3000])
        edges = any_tensor([x.dtype], [length], odd=[math.inf, -math.inf]).sort().values
        if random.random() < 0.5:
            return lambda x, edges: torch.bucketize(x, edges, right=right), x, edges
        return lambda x, edges: torch.searchsorted(edges, x, right=right, out_int32=True), x, edges

    fuzz("search", draw, exactly=True)


def test_isin():
    def draw():
        x, invert = any_tensor(), random.random() < 0.5
        members = any_tensor([x.dtype], any_shape(elements=random.choice([1, 20, 900])))
        return lambda x, members: torch.isin(x, members, invert=invert), x, members

    fuzz("search", draw, exactly=True)


def test_histc():
    def draw():
        bounds = random.choice([(0, 0), (0, 1), (-2, 2), (-0.3, 1.7), (1, -1)])
        return (
            torch.histc,
            any_tensor([torch.float32, torch.float64]),
            random.choice([1, 10, 64, 1000]),
            *bounds,
        )

    fuzz("histogram", draw, exactly=True)


def test_bincount():
    def draw():
        return torch.bincount, any_tensor(INTEGERS, any_shape(1)), None, random.choice([0, 300])

    fuzz("histogram", draw, rounds=40, exactly=True)
