"""Lowerings, on the lazy device. CLIFFLESS_TEST_DEVICE=xla or toy chooses another."""

import contextlib
import itertools
import math
import os
import random
from functools import partial
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from torchvision.ops import roi_align

import cliffless
from support import assert_same, calls, command, evaluate, python, start_lazy_device

PROGRAMS = Path(__file__).with_name("programs")
DEVICE = os.environ.get("CLIFFLESS_TEST_DEVICE", "lazy")
if DEVICE == "xla":
    import torch_xla
    import torch_xla.debug.metrics as metrics

    torch.ones(1).to("xla")  # autograd counts the devices at its first use
    step, reset_counters = torch_xla.sync, metrics.clear_all
elif DEVICE == "lazy":
    import torch._lazy.metrics as metrics

    start_lazy_device()
    step, reset_counters = torch._lazy.mark_step, metrics.reset
else:
    import toy  # noqa: F401

    metrics = None
    step = reset_counters = lambda: None

on_graphs = pytest.mark.skipif(metrics is None, reason="the device has no counters")
OPTIONS = [
    {"mode": mode, "padding_mode": padding, "align_corners": corners}
    for mode, padding, corners in itertools.product(
        ["bilinear", "nearest", "bicubic"], ["zeros", "border", "reflection"], [False, True]
    )
]


def fallbacks():
    return [name for name in metrics.counter_names() if "aten::" in name] if metrics else []


def compilations():
    return metrics.counter_value("UncachedCompile") or 0


def on_device(function, keep=lambda x: x):
    def call(*inputs):
        return function(*(keep(x.to(DEVICE)) for x in inputs)).cpu()

    return call


def check(function, inputs, ops, gradients=True, forced=False):
    """Compares with the CPU and float64, and asserts that `ops` were lowered, with no fallback."""
    exact = evaluate(function, [x.double() for x in inputs], gradients)
    stock = evaluate(function, inputs, gradients)
    cliffless.reset_stats()
    reset_counters()
    with cliffless.enabled(), contextlib.ExitStack() as stack:
        for op in ops if forced else []:
            stack.enter_context(cliffless.force(op, "lowering"))
        ours = evaluate(on_device(function), inputs, gradients)
    assert fallbacks() == []
    for op in ops:
        assert calls(op, "lowering") == calls(op) > 0, cliffless.stats()
    for number, (a, b, c) in enumerate(zip(ours, stock, exact, strict=True)):
        assert_same(a.contiguous(), b.contiguous(), c, f"result {number} of {cliffless.stats()}")


def check_sampling(x, grid, options, gradients=True):
    # The lazy device has a 2-D sampler of its own.
    ops = ["grid_sample", "grid_sample_backward"][: 1 + gradients]
    forced = DEVICE == "lazy" and x.dim() == 4
    check(partial(F.grid_sample, **options), [x, grid], ops, gradients, forced)


def stock_has(options, axes):
    try:
        F.grid_sample(
            torch.ones([1] * (axes + 2)), torch.ones([1] * (axes + 1) + [axes]), **options
        )
    except RuntimeError:
        return False
    return True


@pytest.mark.parametrize("axes", [2, 3])
@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_sampling(options, axes):
    if not stock_has(options, axes):
        pytest.skip("this torch has no bicubic mode for volumes")
    random.seed(str(options))
    x = torch.randn(2, 3, *(random.choice([1, 2, 5, 9]) for _ in range(axes)))
    grid = 1.5 * torch.randn(2, *(random.randint(1, 6) for _ in range(axes)), axes)
    check_sampling(x, grid, options)


@pytest.mark.parametrize("options", OPTIONS[::2], ids=str)
def test_odd_values_land_where_they_do_on_the_cpu(options):
    x, grid = torch.randn(1, 2, 8, 9), 2 * torch.rand(1, 6, 7, 2) - 1
    x[0, 0, 3, 4], x[0, 1, 0, 0] = math.nan, math.inf
    if options["padding_mode"] != "reflection":
        grid[0, 0, :4, 0] = torch.tensor([3.0, -3.0, 1e6, -1e6])
    check_sampling(x, grid, options, gradients=False)


def test_nearest_rounds_ties_to_even():
    grid = torch.stack([torch.arange(-8, 9) / 8, torch.zeros(17)], -1).view(1, 1, 17, 2)
    options = {"mode": "nearest", "align_corners": True}
    check_sampling(torch.randn(1, 1, 1, 9), grid, options, gradients=False)


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
def test_other_dtypes(dtype):
    x = torch.randn(2, 3, 4, 5, 6).to(dtype)
    check_sampling(x, (2 * torch.rand(2, 3, 3, 3, 3) - 1).to(dtype), OPTIONS[0], gradients=False)
    resize = partial(F.interpolate, size=(9, 4), mode="bicubic")
    check(resize, [x[0]], ["resize"], gradients=False)


@pytest.mark.parametrize("size", [(2, 3, 5, 7), (2, 3, 1, 4), (2, 1, 3, 4, 5)], ids=str)
@pytest.mark.parametrize("corners", [False, True])
@pytest.mark.filterwarnings("ignore:Since version 1.3.0")
def test_affine_grid(size, corners):
    theta = torch.randn(2, len(size) - 2, len(size) - 1)
    grid = partial(F.affine_grid, size=size, align_corners=corners)
    check(grid, [theta], ["affine_grid"], forced=DEVICE != "lazy")


@pytest.mark.parametrize(
    "options",
    [
        {"mode": "bicubic"},
        {"mode": "bicubic", "align_corners": True},
        {"mode": "bicubic", "antialias": True},
        {"mode": "bilinear", "antialias": True},
    ],
    ids=str,
)
@pytest.mark.parametrize(
    "target",
    [{"size": (31, 45)}, {"size": (2, 17)}, {"size": (1, 1)}, {"scale_factor": 0.7}],
    ids=str,
)
def test_resizing(options, target):
    resize = partial(F.interpolate, **options, **target)
    check(resize, [torch.randn(2, 3, 23, 17)], ["resize", "resize_backward"])


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
def test_resized_bytes_are_equal(mode):
    x = torch.randint(256, (2, 3, 40, 30), dtype=torch.uint8)
    resize = partial(F.interpolate, size=(17, 41), mode=mode, antialias=True)
    check(resize, [x], ["resize"], gradients=False)


def test_one_nan_does_not_spread_over_a_resized_image():
    x = torch.randn(1, 1, 20, 20)
    x[0, 0, 9, 9] = math.nan
    check(partial(F.interpolate, size=(27, 33), mode="bicubic"), [x], ["resize"], gradients=False)


def boxes_on(images):
    corners = 40 * torch.rand(9, 2) - 6
    image = torch.randint(images, (9, 1))
    return torch.cat([image, corners, corners + 20 * torch.rand(9, 2)], 1)


@pytest.mark.parametrize(("ratio", "aligned"), [(1, False), (2, True), (3, False)])
def test_roi_align(ratio, aligned):
    boxes = boxes_on(2)

    def pool(x):
        return roi_align(x, boxes.to(x.dtype).to(x.device), (3, 4), 0.5, ratio, aligned)

    ops = ["roi_align", "roi_align_backward"]
    check(pool, [torch.randn(2, 5, 14, 17)], ops, forced=DEVICE == "toy")


@on_graphs
def test_a_box_on_no_image_gives_nan():
    boxes = boxes_on(2)
    boxes[4, 0] = 2
    with cliffless.enabled():
        pooled = on_device(lambda x, b: roi_align(x, b, 2, 1.0, 2))(torch.rand(2, 3, 30, 30), boxes)
    assert pooled.isnan().flatten(1).all(1).tolist() == [i == 4 for i in range(9)]


@on_graphs
def test_an_adaptive_ratio_stays_with_stock():
    x, boxes = torch.rand(2, 3, 30, 30), boxes_on(2)
    with cliffless.enabled():
        pooled = on_device(lambda x, b: roi_align(x, b, 2))(x, boxes)
    assert calls("roi_align", "lowering") == 0
    torch.testing.assert_close(pooled, roi_align(x, boxes, 2))


@on_graphs
def test_a_devices_own_kernel_is_kept():
    with cliffless.enabled():
        if DEVICE == "lazy":
            sample = partial(F.grid_sample, align_corners=True)
            on_device(sample)(torch.rand(1, 1, 4, 4), torch.rand(1, 2, 2, 2))
        else:
            on_device(lambda t: F.affine_grid(t, (1, 1, 4, 4), False))(torch.rand(1, 2, 3))
    served = [row.algorithm for row in cliffless.stats() if f"device={DEVICE}" in row.problem]
    assert served == ["stock"]


@on_graphs
@pytest.mark.parametrize(
    "how", [contextlib.nullcontext, partial(cliffless.enabled, exclude="resize")]
)
def test_disabled_or_excluded_it_falls_back_as_before(how):
    reset_counters()
    with how():
        on_device(partial(F.interpolate, size=5, mode="bicubic"))(torch.rand(1, 1, 4, 4))
    assert any("bicubic" in name for name in fallbacks())


@pytest.mark.skipif(DEVICE != "xla", reason="test_doctor.py has the lazy device's")
def test_the_doctor_names_the_fix_and_the_fix_works():
    program = PROGRAMS / "warp_xla.py"
    before = command("doctor", "--fail-on", "cpu-fallback", program, status=3).stdout
    assert before.count("Fix: Use `cliffless run`") == 2
    command("doctor", "--fail-on", "cpu-fallback", program, env={"CLIFFLESS": "1"})


@pytest.mark.skipif(DEVICE != "lazy", reason="it chooses its own device")
def test_a_device_without_gathers_keeps_its_one_fallback():
    program = """
        import torch, toy, cliffless
        cliffless.enable()
        torch.nn.functional.interpolate(torch.rand(1, 1, 4, 4).to("toy"), 5, mode="bicubic")
        print(*[row.algorithm for row in cliffless.stats() if "device=toy" in row.problem])
    """
    assert python("-c", program, env={"PYTHONPATH": PROGRAMS}).stdout.split() == ["stock"]


@pytest.mark.full
@pytest.mark.skipif(DEVICE != "lazy", reason="it chooses its own device")
def test_all_of_this_on_an_eager_device():
    env = {"CLIFFLESS_TEST_DEVICE": "toy", "TOY_GATHERS": "1", "PYTHONPATH": PROGRAMS}
    assert " passed" in python("-m", "pytest", "-q", __file__, env=env).stdout


@pytest.mark.skipif(DEVICE != "xla", reason="test_place.py has the other devices")
def test_torchscript_is_placed_on_xla():
    x = torch.rand(1, 3, 8, 8)
    _, evidence = cliffless.place(torch.jit.trace(torch.nn.Conv2d(3, 2, 3), x), x, seconds=0.5)
    assert ([timing.device for timing in evidence.timings], evidence.skipped) == (
        ["cpu", "xla:0"],
        {},
    )


def test_bad_arguments_are_errors():
    with cliffless.enabled(), pytest.raises(RuntimeError, match="same batch size"):
        on_device(partial(F.grid_sample, align_corners=True))(
            torch.rand(2, 1, 3, 3, 3), torch.rand(3, 2, 2, 2, 3)
        )


@on_graphs
def test_repeated_calls_compile_once():
    def work(x, theta):
        x, theta = x.to(DEVICE).requires_grad_(), theta.to(DEVICE).requires_grad_()
        grid = F.affine_grid(theta, (3, 2, 7, 6), align_corners=False)
        y = F.interpolate(F.grid_sample(x, grid, align_corners=False), (11, 5), mode="bicubic")
        results = y.detach(), *torch.autograd.grad((y * y).sum(), [x, theta])
        step()
        return [result.cpu() for result in results]

    step()
    reset_counters()
    with cliffless.enabled():
        for _ in range(4):
            work(torch.rand(3, 2, 8, 8), torch.rand(3, 2, 3))
    assert (compilations(), fallbacks()) == (1, [])


@pytest.mark.skipif(DEVICE != "xla", reason="it is the report about XLA")
def test_the_flip_of_768_images():
    def flip(image, theta):
        images = image.permute(2, 0, 1).expand(768, 3, 200, 200)
        grid = F.affine_grid(theta, list(images.shape), align_corners=True)
        return F.grid_sample(images, grid, padding_mode="reflection", align_corners=True)

    theta = torch.tensor([[-1.0, 0, 0], [0, 1, 0]]).repeat(768, 1, 1)
    reset_counters()
    with cliffless.enabled():
        for _ in range(3):
            image = torch.rand(200, 200, 3)
            flipped = on_device(flip)(image, theta)
    assert (compilations(), fallbacks(), calls("grid_sample", "lowering")) == (1, [], 3)
    assert (flipped - image.permute(2, 0, 1).flip(2)).abs().max() < 1e-4
    del flipped
    # Theta's gradient is left out: on whole pixels it depends on the last bit of a position.
    check(lambda x: flip(x, theta.to(x.dtype).to(x.device)), [image], ["grid_sample_backward"])
