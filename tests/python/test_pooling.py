import random
from functools import partial

import pytest
import torch
import torch.nn.functional as F

from support import (
    algorithms,
    any_dtype,
    any_float,
    any_layout,
    assert_same_error,
    check,
    near_edge,
)

every_rank = pytest.mark.parametrize("axes", [1, 2, 3])


def random_pooling(axes, dtype, dilated=False):
    window = [random.choice([1, 2, 2, 3, 3, 5]) for _ in range(axes)]
    options = {
        "kernel_size": window,
        "stride": [random.randint(1, 3) for _ in window],
        "padding": [random.randint(0, taps // 2) for taps in window],
        "ceil_mode": random.random() < 0.3,
    }
    if dilated:
        options["dilation"] = [random.choice([1, 1, 2]) for _ in window]
    sizes = [2 * taps - 1 + near_edge(60 // axes**2) for taps in window]
    batch = random.choice(
        [[] if axes < 3 else [1], [1], [2], [2]]
    )  # stock rejects some lone volumes
    return any_layout([*batch, random.choice([1, 3, 8, 35]), *sizes], dtype), options


@every_rank
@pytest.mark.parametrize("algorithm", ["rows", "channels"])
def test_max_pool_has_stocks_values_indices_and_gradient(axes, algorithm):
    ran = 0
    for _ in range(100):
        x, options = random_pooling(axes, any_float(), dilated=True)
        pool = partial(getattr(F, f"max_pool{axes}d"), **options, return_indices=True)
        ran += check(
            pool, [x], {"max_pool": algorithm, "max_pool_backward": "scatter"}, True, must_run=False
        )
    assert ran >= 50


@pytest.mark.parametrize("algorithm", ["rows", "channels"])
def test_max_pool_breaks_ties_and_finds_nan_as_stock_does(algorithm):
    values = torch.tensor([-torch.inf] * 12 + [0.0, -0.0, 1, torch.inf, torch.nan])
    for _ in range(60):
        x, options = random_pooling(2, any_dtype(), dilated=True)
        x = values[torch.randint(len(values), (2, 9, *x.shape[-2:]))].to(x.dtype)
        check(partial(F.max_pool2d, **options, return_indices=True), [x], {"max_pool": algorithm})


@every_rank
@pytest.mark.parametrize("algorithm", algorithms("avg_pool"))
@pytest.mark.parametrize("adaptive", [False, True])
def test_average_pooling_and_its_gradient_match_stock(axes, algorithm, adaptive):
    ran = 0
    for _ in range(100):
        x, options = random_pooling(axes, any_dtype() if axes == 3 else any_float())
        options["count_include_pad"] = random.random() < 0.5
        if axes > 1 and random.random() < 0.2:
            options["divisor_override"] = random.choice([1, 7, -2])
        if adaptive:
            options = {"output_size": [near_edge(20 // axes) for _ in range(axes)]}
        pool = partial(getattr(F, f"{'adaptive_' * adaptive}avg_pool{axes}d"), **options)
        ran += check(
            pool, [x], {"avg_pool": algorithm, "avg_pool_backward": algorithm}, True, must_run=False
        )
    assert ran >= 15


@pytest.mark.parametrize("pool", [F.max_pool2d, F.avg_pool2d, F.max_pool3d, F.avg_pool3d])
@pytest.mark.parametrize(
    "arguments",
    [(0,), (9,), (2, 0), (2, -1), (2, 2, 2), (2, 2, -1), ([2] * 4,), (2, [1] * 4)],
    ids=str,
)
def test_invalid_windows_raise_stocks_error(pool, arguments):
    assert_same_error(lambda: pool(torch.ones(2, 8, 8, 8), *arguments))


@pytest.mark.parametrize(
    "call",
    [
        lambda: F.avg_pool2d(torch.ones(2, 8, 8), 2, divisor_override=0),
        lambda: F.avg_pool3d(torch.ones(2, 2, 8, 8), 3, padding=1),
        lambda: F.max_pool2d(torch.ones(8, 8), 2),
        lambda: F.max_pool2d(torch.ones(2, 8, 8), 2**40),
        lambda: F.max_pool2d(torch.ones(2, 8, 8), 2, dilation=0),
        lambda: F.adaptive_avg_pool2d(torch.ones(2, 8, 8), -1),
    ],
)
def test_invalid_arguments_raise_stocks_error(call):
    assert_same_error(call)
