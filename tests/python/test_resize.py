import random
from functools import partial

import pytest
import torch
import torch.nn.functional as F

import cliffless
from support import (
    algorithms,
    any_dtype,
    any_float,
    any_layout,
    assert_same_error,
    calls,
    check,
    near_edge,
)

MODES = [
    *((mode, axes, False) for mode in ("nearest", "nearest-exact") for axes in (1, 2, 3)),
    ("linear", 1, False),
    ("trilinear", 3, False),
    *((mode, 2, antialias) for mode in ("bilinear", "bicubic") for antialias in (False, True)),
]
every_algorithm = pytest.mark.parametrize("algorithm", algorithms("resize"))


def random_resize(mode, axes, antialias, dtype, most):
    sizes = [near_edge(most) for _ in range(axes)]
    x = any_layout([random.randint(1, 2), random.choice([1, 3, 3, 4, 9, 35]), *sizes], dtype)
    options = {"mode": mode, "antialias": antialias}
    if not mode.startswith("nearest"):
        options["align_corners"] = random.random() < 0.3
    if random.random() < 0.3:
        options["scale_factor"] = [
            max(random.choice([0.3, 0.5, 1, 1.7, 2, 2.01]), 1.01 / n) for n in sizes
        ]
    else:
        options["size"] = [near_edge(most) for _ in sizes]
    return x, partial(F.interpolate, **options)


@every_algorithm
@pytest.mark.parametrize(("mode", "axes", "antialias"), MODES)
def test_floats_and_their_gradients_match_stock(mode, axes, antialias, algorithm):
    ran = 0
    for _ in range(60):
        dtype = any_dtype() if antialias else any_float()
        x, function = random_resize(mode, axes, antialias, dtype, 12 if axes == 3 else 70)
        forced = {"resize": algorithm, "resize_backward": algorithm}
        ran += check(function, [x], forced, gradients=True, must_run=False)
    assert ran >= 10


@every_algorithm
@pytest.mark.parametrize(
    ("mode", "axes", "antialias"), [m for m in MODES if "linear" not in m[0] or m[1] == 2]
)
def test_uint8_equals_stock(mode, axes, antialias, algorithm):
    ran = 0
    for _ in range(150):
        x, function = random_resize(mode, axes, antialias, torch.uint8, 12 if axes == 3 else 150)
        ran += check(function, [x], {"resize": algorithm}, must_run=False)
    assert ran >= 30


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
@pytest.mark.parametrize("antialias", [False, True])
def test_uint8_weights_that_tie_round_as_stocks_do(mode, antialias):
    for _ in range(40):
        x = any_layout([1, 3, random.randint(20, 700), random.randint(20, 700)], torch.uint8)
        size = [random.choice([96, 224, 256, 320, 448, 800]) for _ in range(2)]
        check(
            partial(F.interpolate, size=size, mode=mode, antialias=antialias),
            [x],
            {"resize": "rows"},
        )


@every_algorithm
@pytest.mark.parametrize(("mode", "axes", "antialias"), MODES)
def test_a_nan_reaches_only_the_outputs_that_read_it(mode, axes, antialias, algorithm):
    x = torch.randn(1, 5, *[23] * axes)
    x[(0, 2, *[10] * axes)] = torch.nan
    for size in (9, 31):
        check(
            partial(F.interpolate, size=size, mode=mode, antialias=antialias),
            [x],
            {"resize": algorithm},
        )


def test_a_decoded_image_keeps_stocks_layout_and_a_nearly_whole_edge_weight_its_precision():
    x = torch.randint(256, (300, 225, 3), dtype=torch.uint8).permute(2, 0, 1)[None]
    check(partial(F.interpolate, size=224, mode="bicubic"), [x], {"resize": "rows"})


def test_the_reported_bicubic_resize_is_ours_from_the_first_call():
    with cliffless.enabled():
        F.interpolate(torch.rand(4, 3, 500, 375), (224, 224), mode="bicubic", antialias=True)
    assert calls("resize", "rows") == 1


@pytest.mark.parametrize(
    "call",
    [
        lambda: F.interpolate(torch.ones(1, 1, 4, 4), (0, 4), mode="bilinear"),
        lambda: F.interpolate(torch.ones(1, 1, 4, 4), (-1, 4), mode="nearest-exact"),
        lambda: F.interpolate(torch.ones(1, 0, 4, 4), (2, 2), mode="bicubic"),
        lambda: F.interpolate(torch.ones(1, 1, 4, 4).int(), (2, 2)),
        lambda: F.interpolate(torch.ones(1, 1, 40).byte(), 20, mode="linear"),
        lambda: torch.ops.aten.upsample_bilinear2d.default(torch.ones(1, 4, 4), [2, 2], False),
        lambda: torch.ops.aten.upsample_nearest2d_backward(
            torch.ones(1, 1, 4, 4), [4, 5], [1, 1, 2, 2]
        ),
        lambda: torch.ops.aten.upsample_nearest2d_backward(
            torch.ones(1, 1, 4, 4), [4, 4], [1, 2, 2, 2]
        ),
    ],
)
def test_invalid_arguments_raise_stocks_error(call):
    assert_same_error(call)
