import random

import pytest
import torch

import cliffless
from support import any_layout, assert_same_error, calls, check, near_edge

DTYPES = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64"
every_dtype = pytest.mark.parametrize(
    "dtype", [getattr(torch, name) for name in DTYPES.split()], ids=str
)
SELECT = {"masked_select": "bits"}


def random_shape():
    rank = random.randint(1, 4)
    return [near_edge([0, 20000, 200, 40, 15][rank]) for _ in range(rank)]


def random_mask(shape):
    density = random.choice([0, 0.01, 0.5, 1, None])
    return any_layout(shape, torch.bool) if density is None else torch.rand(shape) < density


@every_dtype
def test_nonzero_equals_stock(dtype):
    for _ in range(40):
        shape = random_shape()
        check(torch.nonzero, [random_mask(shape).to(dtype)], {"nonzero": "bits"})
        check(torch.nonzero, [any_layout(shape, dtype)], {"nonzero": "bits"})


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_negative_zero_is_zero_and_nan_is_not(dtype):
    x = torch.tensor([-0.0, torch.nan, 0, torch.finfo(dtype).tiny / 4, -torch.inf], dtype=dtype)
    with cliffless.force("nonzero", "bits"):
        assert torch.where(x)[0].tolist() == [1, 3, 4]
    assert calls("nonzero", "bits") == 1


@every_dtype
def test_masked_select_equals_stock_and_broadcasts(dtype):
    for _ in range(40):
        shape = random_shape()
        smaller = [random.choice([n, n, 1]) for n in shape[random.randrange(len(shape)) :]]
        of_x, of_mask = random.choice([(shape, shape), (shape, smaller), (smaller, shape)])
        check(torch.masked_select, [any_layout(of_x, dtype), random_mask(of_mask)], SELECT)


@every_dtype
def test_indexing_with_a_mask_equals_stock(dtype):
    ran = 0
    for _ in range(60):
        shape = random_shape()
        first = random.choice([0, random.randrange(len(shape))])
        mask = random_mask(shape[first : random.randint(first + 1, len(shape))])
        index = (*[slice(None)] * first, mask)
        ran += check(
            lambda x, index=index: x[index],
            [any_layout(shape, dtype)],
            SELECT,
            True,
            must_run=False,
        )
    assert ran >= 30


def test_indexing_keeps_stocks_strides_beside_a_dimension_of_one():
    for shape, dim in [((3, 1, 4, 5), 0), ((2, 3, 5, 1), 2)]:
        x = torch.empty(shape, memory_format=torch.channels_last)
        index = (*[slice(None)] * dim, torch.arange(shape[dim]) != 1)
        stock = x[index]
        with cliffless.force("masked_select", "bits"):
            assert x[index].stride() == stock.stride()


def test_other_indices_go_to_stock_whose_nonzero_is_served():
    x, mask = torch.randn(300, 5), torch.rand(300) < 0.5
    check(
        lambda x: [x[mask, 2:4], x[mask, torch.tensor([1])], x[torch.tensor([7, 1])]],
        [x],
        {"nonzero": "bits", **SELECT},
    )
    assert calls("masked_select") == 1


@pytest.mark.parametrize(
    "call",
    [
        lambda: torch.ones(3, 4).masked_select(torch.ones(5).bool()),
        lambda: torch.ones(3, 4).masked_select(torch.ones(4).int()),
        lambda: torch.ones(3, 4)[torch.ones(4).bool()],
        lambda: torch.ones(3, 4)[:, torch.ones(4, 1).bool()],
        lambda: torch.ops.aten.index(torch.ones(3), [torch.ones(3).bool(), None]),
    ],
)
def test_invalid_arguments_raise_stocks_error(call):
    assert_same_error(call)
