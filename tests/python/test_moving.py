"""Indexing, scatters, embeddings, and ops that move values by a fixed pattern."""

import random

import pytest
import torch
import torch.nn.functional as F

import cliffless
from fuzz import ALL, FLOATS, INTEGERS, agrees, any_dim, any_shape, any_tensor, fuzz
from support import any_layout, calls

WIDE = [torch.float32, torch.float32, torch.float64, *INTEGERS]


def any_indices(shape, size, from_end=False):
    """Now and then one is out of range."""
    indices = torch.randint(-size if from_end else 0, size, shape)
    if random.random() < 0.05:
        indices.view(-1)[-1] = random.choice([size, -size - 1, -(2**63)])
    return indices


def any_list(x, dim, from_end=False):
    count = random.choice([1, 5, x.shape[dim], 2 * x.shape[dim] + 1])
    indices = any_indices([count], x.shape[dim], from_end)
    return indices.int() if random.random() < 0.2 else indices


def shape_with(x, dim, size):
    return [size if d == dim else n for d, n in enumerate(x.shape)]


def test_index_select():
    def draw():
        x = any_tensor()
        dim = random.randrange(x.dim())
        return torch.index_select, x, dim, any_list(x, dim)

    fuzz("gather", draw, rounds=150, exactly=True)


def test_indexing_with_one_tensor():
    def draw():
        x = any_tensor().contiguous()
        dim = random.randrange(x.dim())
        indices = any_indices(random.choice([[9], [3, 5]]), x.shape[dim], from_end=True)
        return lambda x, i: x[(slice(None),) * dim + (i,)], x, indices

    fuzz("gather", draw, exactly=True)
    fuzz("scatter", draw, gradients=True)


@pytest.mark.parametrize("name", ["index_add", "index_add_"])
def test_index_add(name):
    def draw():
        x, alpha = any_tensor(), random.choice([1, 1, 2, -0.5])
        dim = random.randrange(x.dim())
        indices = any_list(x, dim)
        source = any_tensor([x.dtype], shape_with(x, dim, len(indices)))
        return lambda x, *rest: getattr(x, name)(*rest, alpha=alpha), x, dim, indices, source

    fuzz("scatter", draw, rounds=150)


def any_scatter(dtypes, odd):
    x = any_tensor(dtypes, odd=odd)
    dim = random.randrange(x.dim())
    shape = shape_with(x, dim, random.choice([1, 9, x.shape[dim]]))
    whole = random.random() < 0.4
    indices = any_indices(
        [n if whole or d == dim else 1 for d, n in enumerate(shape)], x.shape[dim]
    )
    return x, dim, indices.expand(shape), any_tensor([x.dtype], [n + 1 for n in shape], odd=odd)


@pytest.mark.parametrize("name", ["scatter", "scatter_", "scatter_add", "scatter_add_"])
def test_scatters(name):
    fuzz("scatter", lambda: (getattr(torch.Tensor, name), *any_scatter(ALL, [float("nan")])))


def test_a_scatter_of_one_value():
    def draw():
        method = random.choice([torch.Tensor.scatter, torch.Tensor.scatter_])
        return method, *any_scatter(ALL, ())[:3], random.choice([0, 1, 2.5, -1, 1e6])

    fuzz("scatter", draw, rounds=200, exactly=True)


@pytest.mark.parametrize("reduction", ["sum", "prod", "mean", "amax", "amin"])
def test_scatter_reduce(reduction):
    def draw():
        method = random.choice([torch.Tensor.scatter_reduce, torch.Tensor.scatter_reduce_])
        include = random.random() < 0.5
        inputs = any_scatter(WIDE if reduction == "prod" else ALL, [float("nan")])
        return lambda *all: method(*all, reduction, include_self=include), *inputs

    fuzz("scatter", draw, rounds=120, expected=["grouped"] if reduction == "mean" else None)


def test_few_rows_of_a_large_table():
    indices = torch.tensor([7, 9000, 7, 3])
    assert agrees(
        "scatter", torch.index_add, torch.randn(10_000, 20), 0, indices, torch.randn(4, 20)
    )


def test_a_scatter_repeats_bit_for_bit_on_any_number_of_threads():
    rows, source, results = torch.randint(50, (20_000,)), torch.randn(20_000, 40), []
    threads = torch.get_num_threads()
    try:
        for count in (1, 2, 3):
            torch.set_num_threads(count)
            with cliffless.force("scatter", "grouped"):
                results.append(torch.zeros(50, 40).index_put_((rows,), source, accumulate=True))
    finally:
        torch.set_num_threads(threads)
    assert calls("scatter", "grouped") == 3
    assert all(torch.equal(result, results[0]) for result in results)


def test_a_bad_index_leaves_the_error_to_stock():
    x, rows = torch.zeros(50, 300), torch.arange(1, 51)
    with cliffless.force("scatter", "grouped"), pytest.raises(IndexError, match="out of"):
        x.index_put_((rows,), torch.ones(50, 300), accumulate=True)
    assert x.max() <= 1


def test_a_source_that_overlaps_the_target_is_stocks_error():
    index = torch.zeros(50, 64).long()
    assert not agrees("scatter", lambda x: x[100:].scatter_add_(0, index, x), torch.zeros(200, 64))


def test_gradients_of_embeddings():
    def draw():
        table = any_tensor(FLOATS, [random.choice([5, 300]), random.choice([8, 20, 70])], odd=())
        indices = any_indices(random.choice([[100], [7, 30]]), len(table))
        return F.embedding, indices, table, random.choice([None, 0, 3])

    fuzz("scatter", draw, expected=["grouped"], gradients=True)


@pytest.mark.parametrize("mode", ["sum", "mean"])
def test_gradients_of_bags(mode):
    def bags(indices, table, offsets, weights, padding):
        return F.embedding_bag(
            indices, table, offsets, mode=mode, per_sample_weights=weights, padding_idx=padding
        )

    def draw():
        table = any_layout([40, random.choice([16, 70])]).contiguous()
        offsets = torch.cat([torch.zeros(1).long(), torch.randint(200, (30,)).sort().values])
        weights = torch.randn(200) if mode == "sum" and random.random() < 0.5 else None
        return bags, torch.randint(40, (200,)), table, offsets, weights, random.choice([None, 3])

    fuzz("scatter", draw, rounds=20, expected=["grouped"], gradients=True)


def test_flip():
    def draw():
        x = any_tensor()
        return torch.flip, x, [any_dim(x) for _ in range(random.randint(1, 2))]

    fuzz("rearrange", draw, rounds=150, exactly=True)


@pytest.mark.parametrize("function", [torch.tril, torch.triu])
def test_triangles(function):
    fuzz(
        "rearrange",
        lambda: (function, any_tensor(), random.choice([0, 1, -2, 40, -(10**9)])),
        exactly=True,
    )


@pytest.mark.parametrize("mode", ["reflect", "replicate"])
def test_pads(mode):
    def draw():
        axes = random.randint(1, 3)
        x = any_tensor(ALL, any_shape(axes + random.randint(1, 2)))
        return F.pad, x, [random.choice([0, 1, 1, 2, 2, 5, -1]) for _ in range(2 * axes)], mode

    fuzz("rearrange", draw, rounds=300, exactly=True)


def test_pixel_shuffles():
    def draw():
        (n, c, h, w), f = any_shape(4, 3000), random.randint(1, 4)
        if random.random() < 0.5:
            return F.pixel_shuffle, any_tensor(ALL, [n, c * f * f, h, w]), f
        return F.pixel_unshuffle, any_tensor(ALL, [n, c, h * f, w * f + (random.random() < 0.1)]), f

    fuzz("rearrange", draw, rounds=150, exactly=True)


def test_unfold():
    def draw():
        window = [[random.randint(low, 3) for _ in "hw"] for low in (1, 1, 0, 1)]
        return F.unfold, any_tensor(ALL, any_shape(4)), *window

    fuzz("rearrange", draw, rounds=150, exactly=True)


def test_adaptive_max_pool():
    def draw():
        x = any_tensor(FLOATS, any_shape(random.randint(3, 4)))
        return F.adaptive_max_pool2d, x, [random.choice([1, 2, 7, 8]) for _ in "hw"], True

    fuzz("max_pool", draw, rounds=200, expected=["bands"], exactly=True)
