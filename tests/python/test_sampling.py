import contextlib
import itertools
import random
from functools import partial

import pytest
import torch
import torch.nn.functional as F

import cliffless
from cliffless import _core
from support import (
    TOLERANCE,
    algorithms,
    any_dtype,
    any_layout,
    assert_same_error,
    calls,
    check,
    distance,
    evaluate,
    near_edge,
)

OPTIONS = [
    {"mode": mode, "padding_mode": padding, "align_corners": align}
    for mode, padding, align in itertools.product(
        ["bilinear", "nearest", "bicubic"], ["zeros", "border", "reflection"], [False, True]
    )
]
BACKWARD = algorithms("grid_sample_backward")
sample = partial(F.grid_sample, align_corners=False)
every_option = pytest.mark.parametrize(
    "options", OPTIONS, ids=lambda o: "-".join(map(str, o.values()))
)


def random_images(dtype):
    shape = [random.randint(1, 3), random.choice([1, 3, 3, 4, 18]), near_edge(20), near_edge(20)]
    return any_layout(shape, dtype)


@every_option
@pytest.mark.parametrize("algorithm", algorithms("grid_sample"))
def test_grid_sample_matches_stock(options, algorithm):
    ran = 0
    for _ in range(30):
        images = random_images(any_dtype())
        # bfloat16 values are coarse enough for ties to fall the same way in float32 and float64.
        shape = [len(images), near_edge(9), near_edge(40), 2]
        grid = any_layout(shape, torch.bfloat16).to(images.dtype)
        function = partial(F.grid_sample, **options)
        forced = {"grid_sample": algorithm, "grid_sample_backward": random.choice(BACKWARD)}
        ran += check(function, [images, grid], forced, True, must_run=False)
    assert ran >= 2


@pytest.mark.parametrize("options", [o for o in OPTIONS if o["mode"] != "bicubic"], ids=str)
@pytest.mark.parametrize("algorithm", algorithms("grid_sample"))
def test_volumes_match_stock(options, algorithm):
    ran = 0
    for _ in range(20):
        shape = [random.randint(1, 2), random.choice([1, 3, 8, 18]), 3, near_edge(9), near_edge(9)]
        volumes = any_layout(shape, any_dtype())
        grid = any_layout([shape[0], 2, near_edge(5), near_edge(20), 3], torch.bfloat16)
        forced = {"grid_sample": algorithm, "grid_sample_backward": random.choice(BACKWARD)}
        function = partial(F.grid_sample, **options)
        ran += check(function, [volumes, grid.to(volumes.dtype)], forced, True, must_run=False)
    assert ran >= 1


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("algorithm", algorithms("grid_sample"))
def test_sixteen_bit_sampling_is_float32_sampling_rounded(dtype, algorithm):
    for axes in (2, 3):
        x = any_layout([2, 5, *[20] * axes], dtype).requires_grad_()
        theta = torch.randn(2, axes, axes + 1, dtype=dtype)
        with cliffless.force("affine_grid", "rows"):
            grid = F.affine_grid(theta, x.shape, align_corners=False).requires_grad_()
        exact = F.affine_grid(theta.double(), x.shape, align_corners=False)
        assert grid.dtype == dtype
        assert distance(grid.detach(), exact) < TOLERANCE[dtype]
        with (
            cliffless.force("grid_sample", algorithm),
            cliffless.force("grid_sample_backward", "channels"),
        ):
            ours = evaluate(sample, [x, grid], gradients=True)
        for a, b in zip(ours, evaluate(sample, [x.double(), grid.double()], True), strict=True):
            assert a.dtype == dtype
            assert distance(a, b) < TOLERANCE[dtype]
    assert calls("grid_sample", algorithm) == calls("grid_sample_backward", "channels") == 2


@pytest.mark.parametrize("wanted", [0, 1])
def test_only_the_wanted_gradient_is_computed_and_it_repeats_exactly(wanted):
    inputs = [torch.randn(1, 3, 16, 16), torch.rand(1, 20000, 1, 2) * 2 - 1]
    leaf = inputs[wanted].requires_grad_()
    y = sample(*inputs)
    seed = torch.randn_like(y)
    stock = torch.autograd.grad(y, leaf, seed, retain_graph=True)[0]
    _core.start_survey()  # which names the problem even when the statistics are full
    with cliffless.force("grid_sample_backward", "channels"):
        ours = [torch.autograd.grad(y, leaf, seed, retain_graph=True)[0] for _ in range(20)]
    problem, _ = _core.finish_survey()
    assert calls("grid_sample_backward", "channels") == 20
    assert [" grad_input" in problem, " grad_grid" in problem] == [wanted == 0, wanted == 1]
    assert all(torch.equal(ours[0], other) for other in ours)
    assert distance(ours[0], stock.double()) < 2e-5


@every_option
def test_non_finite_coordinates_give_stocks_result(options):
    values = [torch.nan, torch.inf, -torch.inf, 0.3]
    if options["padding_mode"] != "reflection":
        values += [3e30, -1e10]
    for axes in (2,) if options["mode"] == "bicubic" else (2, 3):
        images = torch.randn(1, 3, *[6, 7, 5][:axes])
        grid = torch.cartesian_prod(*[torch.tensor(values)] * axes)[(None,) * axes]
        for algorithm in ("gather", "channels"):
            check(partial(F.grid_sample, **options), [images, grid], {"grid_sample": algorithm})


@pytest.mark.filterwarnings("ignore:Since version 1.3.0")
def test_affine_grid_matches_stock():
    for _ in range(100):
        axes = random.randint(2, 3)
        size = [random.randint(1, 3), 2, *(near_edge(30) for _ in range(axes))]
        theta = any_layout([size[0], axes, axes + 1], any_dtype())
        function = partial(F.affine_grid, size=size, align_corners=random.random() < 0.5)
        check(function, [theta], {"affine_grid": "rows"}, gradients=True)


def test_the_reported_flip_is_ours_from_the_first_call():
    images = torch.rand(200, 200, 3).permute(2, 0, 1).expand(96, 3, 200, 200)
    theta = torch.tensor([[-1.0, 0, 0], [0, 1, 0]]).repeat(96, 1, 1)
    with cliffless.enabled():
        grid = F.affine_grid(theta, images.shape, align_corners=True)
        flipped = F.grid_sample(images, grid, padding_mode="reflection", align_corners=True)
    assert calls("affine_grid", "rows") == calls("grid_sample", "runs") == 1
    torch.testing.assert_close(flipped, images.flip(3), atol=1e-4, rtol=0)


def through_grid(images, theta, size, **options):
    grid = F.affine_grid(theta, [*images.shape[:2], *size], align_corners=options["align_corners"])
    return F.grid_sample(images, grid, **options)


@every_option
def test_warp_affine_equals_the_two_ops(options):
    for _ in range(5):
        images = random_images(torch.float64).requires_grad_()
        theta = torch.randn(len(images), 2, 3, dtype=torch.float64, requires_grad=True)
        size = (near_edge(30) + 1, near_edge(30) + 1)
        ours = cliffless.warp_affine(images, theta, size, **options)
        stock = through_grid(images, theta, size, **options)
        torch.testing.assert_close(ours, stock)
        seed = torch.randn_like(stock)
        torch.testing.assert_close(
            *(torch.autograd.grad(y, (images, theta), seed) for y in (ours, stock))
        )
    assert calls("warp_affine") == 5
    assert calls("warp_affine", "stock") == 0


def test_warp_affine_never_builds_the_grid():
    images, theta = torch.rand(4, 1, 100, 100), torch.eye(2, 3)
    with torch.profiler.profile(profile_memory=True) as profile:
        results = [cliffless.warp_affine(images, theta, images.shape) for _ in range(100)]
    allocated = sum(max(event.self_cpu_memory_usage, 0) for event in profile.events())
    assert allocated == 100 * images.numel() * 4
    torch.testing.assert_close(results[-1], images, atol=1e-4, rtol=0)


def test_warp_affine_is_a_well_formed_op():
    images, theta = (
        torch.rand(2, 3, 8, 8, requires_grad=True),
        torch.rand(2, 2, 3, requires_grad=True),
    )
    assert cliffless.warp_affine(images.to("meta"), theta.to("meta"), (5, 6)).shape == (2, 3, 5, 6)
    op = torch.ops.cliffless.warp_affine.default
    torch.library.opcheck(op, (images, theta, 5, 6, 0, 0, False))
    with cliffless.force("grid_sample_backward", "channels"):
        torch.library.opcheck(op, (images, theta.detach(), 5, 6, 2, 1, True))
        assert torch.autograd.gradcheck(
            partial(cliffless.warp_affine, size=(5, 6)), (images.double(), theta.double())
        )
    assert calls("grid_sample_backward", "channels") > 0


def test_warp_affine_works_under_func_transforms_and_autocast():
    images, theta = torch.randn(2, 3, 6, 7), torch.randn(2, 2, 3)
    results = []
    for warp in (cliffless.warp_affine, through_grid):
        function = partial(warp, size=(5, 4), align_corners=False)
        with torch.autocast("cpu"):
            mixed = function(images.bfloat16(), theta)
        gradient = torch.func.grad(lambda t, f=function: f(images, t).sum())(theta)
        results.append([mixed, gradient])
        with contextlib.suppress(NotImplementedError):  # older releases have no forward rule
            results[-1].append(torch.func.jacfwd(partial(function, theta=theta))(images))
    torch.testing.assert_close(*results)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"images": torch.ones(3, 8, 8)}, r"images is \(3, 8, 8\)"),
        ({"theta": torch.ones(3, 2, 3)}, r"theta is \(3, 2, 3\), expected \(2, 2, 3\)"),
        ({"theta": torch.ones(2, 2, 3).double()}, "theta is torch.float64"),
        ({"size": (0, 4)}, r"size is \(0, 4\)"),
        ({"size": (5, 3, 4, 4)}, r"size is \(5, 3, 4, 4\)"),
        ({"mode": "linear"}, "mode is 'linear'"),
        ({"padding_mode": "wrap"}, "padding_mode is 'wrap'"),
    ],
)
def test_warp_affine_names_a_bad_argument(change, message):
    arguments = {"images": torch.ones(2, 3, 8, 8), "theta": torch.ones(2, 2, 3), "size": (4, 4)}
    with pytest.raises((ValueError, TypeError), match=message):
        cliffless.warp_affine(**{**arguments, **change})


@pytest.mark.parametrize(
    "call",
    [
        lambda: sample(torch.ones(1, 1, 4, 4), torch.ones(2, 4, 4, 2)),
        lambda: sample(torch.ones(1, 1, 4, 4), torch.ones(1, 4, 4, 3)),
        lambda: sample(torch.ones(1, 1, 4, 4), torch.ones(1, 4, 4, 2).double()),
        lambda: sample(torch.ones(1, 1, 0, 4), torch.ones(1, 4, 4, 2)),
        lambda: torch.grid_sampler_2d(
            torch.ones(1, 1, 4, 4, 4), torch.ones(1, 4, 4, 4, 3), 0, 0, False
        ),
        lambda: sample(torch.ones(1, 1, 4, 4, 4), torch.ones(1, 4, 4, 4, 2)),
        lambda: torch.grid_sampler_2d(torch.ones(1, 4, 4), torch.ones(1, 4, 2), 0, 0, False),
        lambda: torch.affine_grid_generator(torch.ones(2, 2, 3), [3, 1, 4, 4], False),
        lambda: torch.affine_grid_generator(torch.ones(2, 2, 3), [2, 1, 4], False),
        lambda: torch.affine_grid_generator(torch.ones(2, 2, 3), [2, 1, -4, 4], False),
    ],
)
def test_invalid_arguments_raise_stocks_error(call):
    assert_same_error(call)
