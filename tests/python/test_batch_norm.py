import random

import pytest
import torch
import torch.nn.functional as F

import cliffless
from support import any_dtype, any_layout, assert_same_error, calls, check, near_edge, python

FORWARD = {"batch_norm": "tiled"}
BOTH = {**FORWARD, "batch_norm_backward": "tiled"}


def normalize(training, tracking=True):
    def function(x, weight=None, bias=None):
        ramp = torch.arange(1, x.shape[1] + 1, dtype=x.dtype) / 8
        running = [ramp - 1, ramp.clone()] if tracking or not training else [None, None]
        result = F.batch_norm(x, *running, weight, bias, training, momentum=0.3)
        return [result, *(value for value in running if value is not None)]

    return function


@pytest.mark.parametrize("training", [True, False])
def test_random_problems_match_stock(training):
    for _ in range(300):
        axes = random.randint(0, 3)
        shape = [random.randint(1, 5), near_edge(35), *(near_edge(40 // axes) for _ in range(axes))]
        if torch.Size(shape).numel() // shape[1] < 6:
            shape[0] = 6
        dtype = any_dtype()
        affine = [any_layout(shape[1:2], dtype) for _ in range(random.randint(0, 2))]
        function = normalize(training, tracking=random.random() < 0.7)
        check(function, [any_layout(shape, dtype), *affine], BOTH, gradients=True)


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("mixed", [True, False])
def test_sixteen_bit_inputs_match_stock(training, dtype, mixed):
    def function(x, weight, bias):
        running = [torch.zeros_like(weight.detach()), torch.ones_like(weight.detach())]
        return [*torch.native_batch_norm(x, weight, bias, *running, training, 0.3, 1e-5), *running]

    for _ in range(30):
        shape = [random.randint(2, 5), near_edge(35), random.randint(3, 9), near_edge(40)]
        affine = torch.randn(2, shape[1], dtype=torch.float32 if mixed else dtype)
        check(function, [any_layout(shape, dtype), *affine], BOTH, gradients=True)


def test_contiguous_evaluation_matches_stock():
    for _ in range(100):
        shape = [random.randint(1, 3), near_edge(35), random.randint(4, 30), random.randint(4, 30)]
        affine = [any_layout(shape[1:2], torch.float32) for _ in range(random.randint(0, 2))]
        inputs = [torch.randn(shape), *affine]
        check(normalize(False), inputs, {**BOTH, "batch_norm": "flat"}, gradients=True)


@pytest.mark.parametrize("training", [True, False])
def test_the_batch_stride_of_one_channels_last_gradient_does_not_matter(training):
    """PyTorch 2.16 gets this gradient wrong."""
    x = torch.randn(1, 16, 20, 5, requires_grad=True)
    seed = torch.randn(20, 5, 1, 16).permute(2, 3, 0, 1)
    (right,) = torch.autograd.grad(normalize(training)(x)[0], x, seed.contiguous())
    with cliffless.force("batch_norm_backward", "tiled"):
        (ours,) = torch.autograd.grad(normalize(training)(x)[0], x, seed)
    assert calls("batch_norm_backward", "tiled") == 1
    torch.testing.assert_close(ours, right)


VIEWS = {
    "offset": lambda x: x[5:],
    "transposed": lambda x: x.mT,
    "cropped": lambda x: x[..., 2:-2, 2:-2],
}


@pytest.mark.parametrize("view", VIEWS)
def test_large_views_are_read_in_place(view):
    x = VIEWS[view](torch.randn(60, 100, 35, 45))
    check(normalize(True), [x], FORWARD)
    with cliffless.enabled(), torch.profiler.profile(profile_memory=True) as profile:
        cliffless.reset_stats()
        normalize(True)(x)
    assert calls("batch_norm", "tiled") == 1
    allocated = sum(max(event.self_cpu_memory_usage, 0) for event in profile.events())
    assert x.numel() * 4 <= allocated < x.numel() * 4.1


def test_a_large_mean_does_not_cancel_the_variance():
    x = torch.randn(16, 4, 30, 30) + 1e5
    with cliffless.force("batch_norm", "tiled"):
        ours = normalize(True)(x)[0]
    exact = normalize(True)(x.double())[0]
    assert (ours - exact).norm() / exact.norm() < 2e-5


def test_running_statistics_move_once_per_call_through_trials():
    program = """
        import torch, cliffless
        x = torch.randn(8, 6, 50, 50) + 3
        stock, ours = (torch.nn.BatchNorm2d(6) for _ in range(2))
        stock(x)
        with cliffless.enabled():
            ours(x)
        torch.testing.assert_close(ours.state_dict(), stock.state_dict())
    """
    log = python("-c", program, env={"CLIFFLESS_TUNE": 1, "CLIFFLESS_VERBOSE": 1}).stderr
    assert "stock took" in log
    assert "tiled took" in log


def test_the_ops_of_exported_programs():
    aten = torch.ops.aten

    def function(x):
        mean, var = torch.zeros(3, dtype=x.dtype), torch.ones(3, dtype=x.dtype)
        return [
            *aten._native_batch_norm_legit(x, None, None, mean, var, True, 0.1, 1e-5),
            *aten._native_batch_norm_legit.no_stats(x, None, None, True, 0.1, 1e-5),
            *aten._native_batch_norm_legit_no_training(x, None, None, mean, var, 0.1, 1e-5),
            mean,
        ]

    check(function, [torch.randn(4, 3, 5, 6)], FORWARD)
    assert calls("batch_norm", "tiled") == 3


def test_instance_norm_and_double_backward():
    check(F.instance_norm, [torch.randn(2, 3, 9, 9)], BOTH, gradients=True)
    x = torch.randn(3, 2, 4, dtype=torch.float64, requires_grad=True)
    with cliffless.force("batch_norm", "tiled"), cliffless.force("batch_norm_backward", "tiled"):
        assert torch.autograd.gradgradcheck(lambda x: F.batch_norm(x, None, None, training=True), x)


@pytest.mark.parametrize(
    "call",
    [
        lambda: F.batch_norm(torch.ones(2, 3, 4), torch.ones(4), torch.ones(4)),
        lambda: F.batch_norm(torch.ones(2, 3, 4), torch.ones(3).double(), torch.ones(3).double()),
        lambda: F.batch_norm(torch.ones(2, 3, 4), None, None),
        lambda: F.batch_norm(torch.ones(2, 3, 4).long(), None, None, training=True),
        lambda: torch.native_batch_norm(torch.ones(0, 3), None, None, None, None, True, 0.1, 1e-5),
    ],
)
def test_invalid_arguments_raise_stocks_error(call):
    assert_same_error(call)
