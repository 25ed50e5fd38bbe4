"""Softmax, the norms of layers, and scans."""

import math
import random

import pytest
import torch
import torch.nn.functional as F

from fuzz import FLOATS, agrees, any_dim, any_tensor, fuzz


@pytest.mark.parametrize("function", [torch.softmax, torch.log_softmax])
@pytest.mark.parametrize("gradients", [False, True])
def test_softmax(function, gradients):
    def draw():
        x = any_tensor(FLOATS, odd=() if gradients else [math.nan, math.inf, -math.inf, 1e4])
        return function, x, any_dim(x)

    fuzz("normalize", draw, gradients=gradients)


def test_masked_rows_of_softmax():
    x = torch.randn(40, 50).masked_fill(torch.ones(40, 50).triu().bool(), -math.inf)
    for dim in (0, 1):
        assert agrees("normalize", torch.softmax, x, dim)
        assert agrees("normalize", torch.log_softmax, x, dim)


@pytest.mark.parametrize("gradients", [False, True])
def test_layer_norm(gradients):
    def draw():
        x = any_tensor(
            [torch.float32, torch.float64] if gradients else FLOATS,
            odd=() if gradients else [math.nan],
        )
        shape = list(x.shape[-random.randint(1, min(2, x.dim())) :])
        parameters = [random.choice([None, any_tensor([x.dtype], shape, odd=())]) for _ in "wb"]
        return F.layer_norm, x, shape, *parameters, 1e-2

    fuzz("normalize", draw, expected=["rows"], gradients=gradients)


def test_layer_norm_does_not_cancel():
    for x in (torch.randn(5000, 8) + 1000, torch.randn(9, 3000) + 1000):
        assert agrees("normalize", F.layer_norm, x, x.shape[1:])


def test_rms_norm():
    def draw():
        x = any_tensor(FLOATS, odd=[math.nan]).contiguous()
        weight = random.choice([None, any_tensor([x.dtype], x.shape[-1:], odd=())])
        return F.rms_norm, x, x.shape[-1:], weight, 1e-3

    fuzz("normalize", draw, expected=["rows"])


@pytest.mark.parametrize("name", ["cumsum", "cumprod", "cummax", "cummin", "logcumsumexp"])
def test_scans(name):
    def draw():
        x = any_tensor()
        if name == "cumprod" and x.is_floating_point():
            x = x.mul(1e-2).add(1)
        return getattr(torch, name), x, any_dim(x)

    fuzz("scan", draw, exactly=name in ("cummax", "cummin"))


def test_logcumsumexp_does_not_drift_on_a_slow_rise():
    assert agrees("scan", torch.logcumsumexp, torch.linspace(0, 0.005, 300_000), 0)


def test_a_sum_in_the_dtype_of_its_input_wraps_around():
    x = torch.randint(256, (70, 300), dtype=torch.uint8)
    for dim in (0, 1):
        assert agrees("scan", lambda x, dim: x.cumsum(dim, dtype=x.dtype), x, dim, exactly=True)
