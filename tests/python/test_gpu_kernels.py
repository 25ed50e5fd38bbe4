"""Each GPU kernel through PyTorch. The core's tests have the many shapes.

They run through OpenCL. CLIFFLESS_TEST_DEVICE=cuda or mps has them on a GPU, toy on a stand-in.
"""

import itertools
import math
import os
import random
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torchvision.ops import nms, roi_align

import cliffless
from cliffless._check import same_view_on
from support import any_layout, assert_same, calls, linux_only

DEVICE = os.environ.get("CLIFFLESS_TEST_DEVICE", "cpu")
IS_METAL = DEVICE == "mps" or "TOY_METAL" in os.environ
ALGORITHM = "opencl" if DEVICE == "cpu" else "metal" if IS_METAL else "cuda"
DTYPES, ROUNDS = [torch.float32], 4
if DEVICE == "cuda":
    DTYPES, ROUNDS = [torch.float32, torch.float64, torch.float16, torch.bfloat16], 40
    torch.backends.cudnn.allow_tf32 = False
elif DEVICE == "mps":
    DTYPES, ROUNDS = [torch.float32, torch.float16, torch.bfloat16], 40
elif DEVICE == "toy":
    import toy  # noqa: F401

pytestmark = [
    pytest.mark.parametrize("dtype", DTYPES, ids=str),
    *[linux_only] * (DEVICE == "cpu"),  # which has PoCL
]


on_device = partial(same_view_on, DEVICE)


def check(op, function, *inputs):
    exact = function(*(x.double() if x.is_floating_point() else x for x in inputs))
    stock = function(*map(on_device, inputs)) if DEVICE == "cuda" else function(*inputs)
    cliffless.reset_stats()
    with cliffless.force(op, ALGORITHM):
        ours = function(*map(on_device, inputs))
    assert calls(op, ALGORITHM) == 1, cliffless.stats()
    if DEVICE in ("toy", "mps"):  # whose own kernels are no measure of layouts
        ours, stock = ours.cpu().contiguous(), stock.contiguous()
    assert_same(ours.cpu(), stock.cpu(), exact, cliffless.stats())


def images(dtype, channels=None, axes=2):
    sides = [random.randint(4, 13) for _ in range(axes)]
    return any_layout([2, channels or random.choice([1, 3, 9]), *sides], dtype)


@pytest.mark.parametrize(("mode", "axes"), [("bilinear", 2), ("bicubic", 2), ("bilinear", 3)])
def test_grid_sample(mode, axes, dtype):
    for _ in range(ROUNDS):
        padding = random.choice(["zeros", "border", "reflection"])
        sample = partial(F.grid_sample, mode=mode, padding_mode=padding, align_corners=False)
        grid = any_layout([2, *[5] * axes, axes], dtype)
        check("grid_sample", sample, images(dtype, axes=axes), grid)


@pytest.mark.parametrize("axes", [2, 3])
@pytest.mark.parametrize("mode", ["bilinear", "nearest"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
def test_coordinates_that_are_not_finite_follow_the_device(padding, mode, axes, dtype):
    x = torch.arange(1, 5, dtype=dtype).expand(1, 1, *[4] * axes).contiguous()
    grid = torch.zeros(1, *[1] * (axes - 1), 3, axes, dtype=dtype)
    grid[..., 0] = torch.tensor([math.nan, math.inf, -math.inf])
    sample = partial(F.grid_sample, mode=mode, padding_mode=padding, align_corners=True)
    with cliffless.force("grid_sample", ALGORITHM):
        ours = sample(on_device(x), on_device(grid)).cpu()
    assert calls("grid_sample", ALGORITHM) == 1
    if IS_METAL:
        torch.testing.assert_close(ours, sample(x.float(), grid.float()).to(dtype), equal_nan=True)
    elif DEVICE != "toy":
        stock = sample(on_device(x), on_device(grid)).cpu()
        torch.testing.assert_close(ours, stock, equal_nan=True)
    if ALGORITHM == "cuda":
        on_cuda = {"zeros": [0, 0, 0], "border": [1, 4, 1], "reflection": [1, 1, 1]}
        assert ours.flatten().tolist() == on_cuda[padding]


def test_affine_grid_and_the_fused_warp(dtype):
    for _ in range(ROUNDS):
        theta = any_layout([2, 2, 3], dtype)
        check("affine_grid", partial(F.affine_grid, size=(2, 1, 7, 9), align_corners=True), theta)
        check("warp_affine", partial(cliffless.warp_affine, size=(7, 9)), images(dtype), theta)


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
def test_resize(mode, dtype):
    for _ in range(ROUNDS):
        check("resize", partial(F.interpolate, size=(17, 3), mode=mode), images(dtype))


@pytest.mark.parametrize("training", [False, True])
def test_batch_norm(training, dtype):
    def normalize(x, weight, mean):
        mean, variance = mean.clone(), weight * weight
        y = torch.native_batch_norm(x, weight, weight, mean, variance, training, 0.1, 1e-5)[0]
        return torch.cat([y.cpu().flatten(), mean.cpu(), variance.cpu()])

    wide = torch.promote_types(dtype, torch.float32)
    for _ in range(ROUNDS):
        check(
            "batch_norm",
            normalize,
            images(dtype, 9),
            1 + torch.rand(9, dtype=wide),
            torch.rand(9, dtype=wide),
        )


def test_conv(dtype):
    for _ in range(ROUNDS):
        convolve = partial(F.conv2d, padding=1)
        weight, bias = any_layout([9, 1, 3, 3], dtype), any_layout([9], dtype)
        check("conv", partial(convolve, groups=9), images(dtype, 9), weight, bias)
        check("conv", convolve, images(dtype, 3), any_layout([10, 3, 3, 2], dtype))


def boxes(count, dtype):
    corners = 12 * torch.rand(count, 2)
    return torch.cat([corners, corners + 6 * torch.rand(count, 2)], 1).to(dtype)


def test_roi_align(dtype):
    if dtype == torch.bfloat16:
        pytest.skip("torchvision has no such kernel")
    for ratio in range(ROUNDS):
        rois = torch.cat([torch.randint(2, (5, 1)).to(dtype), boxes(5, dtype)], 1)
        pool = partial(roi_align, output_size=3, spatial_scale=0.93, sampling_ratio=ratio % 3)
        check("roi_align", pool, images(dtype), rois)


def test_roi_align_backward(dtype):
    if dtype == torch.bfloat16:
        pytest.skip("torchvision has no such kernel")

    def spread(gradient, rois, ratio):
        backward = torch.ops.torchvision._roi_align_backward
        return backward(gradient, rois, 1.43, 3, 2, 2, 9, 18, 21, ratio % 3, ratio % 2 == 1)

    for ratio, count in zip(range(ROUNDS), itertools.cycle([5, 300])):
        rois = torch.cat([torch.randint(2, (count, 1)).to(dtype), boxes(count, dtype) - 1], 1)
        gradient = any_layout([count, 9, 3, 2], dtype)
        check("roi_align_backward", partial(spread, ratio=ratio), gradient, rois)


def test_nms(dtype):
    if dtype.itemsize == 2:
        pytest.skip("it stays with stock")
    for _ in range(ROUNDS):
        count = random.randint(1, 300)
        check(
            "nms", partial(nms, iou_threshold=0.3), boxes(count, dtype), any_layout([count], dtype)
        )


def test_nonzero(dtype):
    for _ in range(ROUNDS):
        check("nonzero", torch.nonzero, images(dtype).relu())
        check("nonzero", torch.nonzero, any_layout([70, 90], torch.bool))
    check("nonzero", torch.nonzero, torch.zeros(5, 3, dtype=dtype))
