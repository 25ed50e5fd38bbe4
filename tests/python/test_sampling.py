import itertools
import random
from functools import partial

import pytest
import torch
import torch.nn.functional as F

import cliffless
from support import algorithms, any_dtype, any_layout, assert_same_error, calls, check, near_edge

OPTIONS = [
    {"mode": mode, "padding_mode": padding, "align_corners": align}
    for mode, padding, align in itertools.product(
        ["bilinear", "nearest", "bicubic"], ["zeros", "border", "reflection"], [False, True]
    )
]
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
        ran += check(function, [images, grid], {"grid_sample": algorithm}, True, must_run=False)
    assert ran >= 2


@every_option
def test_non_finite_coordinates_give_stocks_result(options):
    images = torch.randn(1, 3, 6, 7)
    values = [torch.nan, torch.inf, -torch.inf, 0.3]
    if options["padding_mode"] != "reflection":
        values += [3e30, -1e10]
    grid = torch.cartesian_prod(torch.tensor(values), torch.tensor(values))[None, None]
    check(partial(F.grid_sample, **options), [images, grid], {"grid_sample": "gather"})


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
    torch.library.opcheck(
        torch.ops.cliffless.warp_affine.default, (images, theta, 5, 6, 0, 0, False)
    )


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


sample = partial(F.grid_sample, align_corners=False)


@pytest.mark.parametrize(
    "call",
    [
        lambda: sample(torch.ones(1, 1, 4, 4), torch.ones(2, 4, 4, 2)),
        lambda: sample(torch.ones(1, 1, 4, 4), torch.ones(1, 4, 4, 3)),
        lambda: sample(torch.ones(1, 1, 4, 4), torch.ones(1, 4, 4, 2).double()),
        lambda: sample(torch.ones(1, 1, 0, 4), torch.ones(1, 4, 4, 2)),
        lambda: torch.grid_sampler_2d(torch.ones(1, 4, 4), torch.ones(1, 4, 2), 0, 0, False),
        lambda: torch.affine_grid_generator(torch.ones(2, 2, 3), [3, 1, 4, 4], False),
        lambda: torch.affine_grid_generator(torch.ones(2, 2, 3), [2, 1, 4], False),
        lambda: torch.affine_grid_generator(torch.ones(2, 2, 3), [2, 1, -4, 4], False),
    ],
)
def test_invalid_arguments_raise_stocks_error(call):
    assert_same_error(call)
