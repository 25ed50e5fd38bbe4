import random

import pytest
import torch
from torchvision.ops import batched_nms, nms, roi_align

import cliffless
from support import (
    any_dtype,
    any_layout,
    assert_same_error,
    calls,
    check,
    distance,
    linux_only,
    near_edge,
    python,
)

ROI = {"roi_align": "channels", "roi_align_backward": "channels"}


def random_boxes(count, field, side, dtype=torch.float32):
    corner = torch.rand(count, 2, dtype=dtype) * field
    return torch.cat([corner, corner + torch.rand(count, 2, dtype=dtype) * side], 1)


def random_rois(images, count, dtype):
    """Some lie partly or wholly outside, and some are inside out."""
    boxes = random_boxes(count, 100, random.choice([3, 30, 150, -20]), dtype) - 15
    return torch.cat([torch.randint(images, (count, 1), dtype=dtype), boxes], 1)


@pytest.mark.parametrize("ratio", [-1, 1, 2, 3])
@pytest.mark.parametrize("aligned", [False, True])
def test_roi_align_and_its_gradient_match_stock(ratio, aligned):
    for _ in range(40):
        shape = [
            random.randint(1, 3),
            random.choice([1, 3, 8, 32, 35]),
            near_edge(40),
            near_edge(40),
        ]
        x = any_layout(shape, any_dtype())
        rois, size = random_rois(shape[0], near_edge(30), x.dtype), (near_edge(8), near_edge(8))

        def function(x, rois=rois, size=size):
            return roi_align(x, rois.to(x.dtype), size, 0.3, ratio, aligned)

        check(function, [x], ROI, gradients=True)


def test_float16_roi_align_computes_in_float32():
    x, rois = torch.randn(2, 20, 30, 30).half(), random_rois(2, 20, torch.float32).half()
    with cliffless.force("roi_align", "channels"):
        ours = roi_align(x, rois, 7, 0.25, 2)
    assert (ours.dtype, calls("roi_align", "channels")) == (torch.float16, 1)
    assert distance(ours, roi_align(x.double(), rois.double(), 7, 0.25, 2)) < 1e-3


@pytest.mark.parametrize("algorithm", ["stock", "channels"])
@pytest.mark.parametrize(
    ("box", "message"),
    [
        (
            [2, 0, 0, 4, 4],
            r"box 1 names an image that is not in the batch.*\(2, 0, 0, 4, 4\).*batch size is 2",
        ),
        ([-1, 0, 0, 4, 4], "not in the batch"),
        ([torch.nan, 0, 0, 4, 4], "not in the batch"),
        ([0, torch.nan, 0, 4, 4], "box 1 has a corner that is not finite"),
        ([0, 0, 0, -torch.inf, 4], "not finite"),
        ([0, -3e38, 0, 3e38, 4], "not finite"),
        ([0, 0, 0, 4, 1e20], r"over 2\^24 samples"),
    ],
)
def test_a_bad_box_is_named(box, message, algorithm):
    x, rois = torch.ones(2, 3, 8, 8), torch.tensor([[0.0, 0, 0, 4, 4], box])
    with cliffless.force("roi_align", algorithm), cliffless.force("roi_align_backward", algorithm):
        with pytest.raises(ValueError, match=message):
            roi_align(x, rois, 2)
        with pytest.raises(ValueError, match=message):
            torch.ops.torchvision._roi_align_backward(x, rois, 1.0, 8, 8, *x.shape, -1, False)


def assert_same_boxes_kept(function, *arguments):
    stock = function(*arguments)
    cliffless.reset_stats()
    with cliffless.force("nms", "cells"):
        assert torch.equal(function(*arguments), stock)
    assert calls("nms", "cells") == calls("nms") > 0


@pytest.mark.parametrize("threshold", [0, 0.1, 1 / 3, 0.5, 0.6, 0.7, 0.99, 1])
def test_nms_keeps_stocks_boxes(threshold):
    for _ in range(30):
        count, dtype = near_edge(1500), any_dtype()
        boxes = random_boxes(count, random.choice([10, 300]), random.choice([6, 100]), dtype)
        scores = torch.rand(count, dtype=dtype)
        if random.random() < 0.5:  # ties in the scores and at the threshold, and boxes of no area
            boxes, scores = boxes.round(), (scores * 10 - 5).round()
        if random.random() < 0.3:
            wild = torch.tensor([torch.nan, torch.inf, -torch.inf, 1e30, -5], dtype=dtype)
            boxes.view(-1)[torch.randint(4 * count, (5,))] = wild
            scores[torch.randint(count, (5,))] = wild
        scale = random.choice([1, 1, 1e-22, 1e17])  # areas that are subnormal, or near overflow
        assert_same_boxes_kept(nms, (boxes * scale).T.contiguous().T, scores, threshold)


@pytest.mark.parametrize("count", [900, 6000])
def test_batched_nms_keeps_stocks_boxes(count):
    classes = torch.randint(20, (count,))
    assert_same_boxes_kept(
        batched_nms, random_boxes(count, 200, 80), torch.rand(count), classes, 0.5
    )


@linux_only
def test_nms_of_100000_boxes_needs_little_memory_when_torchvision_comes_late():
    program = """
        import resource, torch, cliffless
        cliffless.enable()
        from torchvision.ops import nms
        corner = 10 * torch.cartesian_prod(torch.arange(250.0), torch.arange(200.0))
        boxes = torch.cat([corner, corner + 12], 1)
        boxes, scores = torch.cat([boxes + 0.5, boxes]), -torch.arange(100_000.0)
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        assert torch.equal(nms(boxes, scores, 0.5), torch.arange(50_000))
        assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 50_000
        print(*(row.algorithm for row in cliffless.stats() if row.op == "nms"))
    """
    assert python("-c", program).stdout.split() == ["cells"]


def test_calls_under_autocast_are_served_and_other_devices_pass():
    x, rois = torch.randn(1, 16, 20, 20), random_rois(1, 9, torch.float32)
    stock = roi_align(x, rois, 7)
    with cliffless.force("roi_align", "channels"), torch.autocast("cpu"), torch.inference_mode():
        torch.testing.assert_close(roi_align(x, rois, 7), stock)
        assert roi_align(x.to("meta"), rois.to("meta"), 7).shape == stock.shape
    assert calls("roi_align", "channels") == calls("roi_align") == 1


@pytest.mark.parametrize(
    "call",
    [
        lambda: nms(torch.ones(3, 5), torch.ones(3), 0.5),
        lambda: nms(torch.ones(3, 4), torch.ones(2), 0.5),
        lambda: nms(torch.ones(3, 4), torch.ones(3).double(), 0.5),
        lambda: roi_align(torch.ones(1, 1, 4, 4), torch.zeros(1, 5).double(), 2),
        lambda: roi_align(torch.ones(1, 1, 4, 4), torch.zeros(1, 5), -2),
    ],
)
def test_invalid_arguments_raise_stocks_error(call):
    assert_same_error(call)
