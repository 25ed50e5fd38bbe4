"""What stock gets exactly stays exact: whole numbers, zeros, means, ranges and locality."""

import contextlib
import random
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torchvision.ops import roi_align

import cliffless
from support import algorithms, any_dtype, any_layout, calls, distance, evaluate

WINOGRAD = [name for name in algorithms("conv") if name.startswith("winograd")]


def whole(shape, dtype=torch.float32, most=4):
    """Whole numbers, in a random view."""
    values = any_layout(shape, dtype)
    values.as_strided([values.untyped_storage().nbytes() // dtype.itemsize], [1], 0).mul_(
        most / 2
    ).round_()
    return values


def each_kernel(op, function):
    """Yields the result of each algorithm that takes the problem."""
    for algorithm in algorithms(op):
        cliffless.reset_stats()
        with cliffless.force(op, algorithm):
            result = function()
        if calls(op, algorithm):
            yield algorithm, result


def assert_equal_on_every_kernel(op, problems, rounds=25, others=()):
    ran = set()
    for _ in range(rounds):
        function, expected = problems()
        for algorithm, result in each_kernel(op, function):
            assert torch.equal(result, expected.to(result.dtype)), cliffless.stats()
            ran.add(algorithm)
    assert ran == set(algorithms(op)) - set(others)


@pytest.mark.parametrize("op", ["conv", "conv_backward_input", "conv_backward_weight"])
def test_convolutions_of_whole_numbers(op):
    def problem():
        channels, groups, taps = random.choice(
            [(16, 1, 3), (9, 1, 3), (1, 8, 3), (16, 1, 1), (3, 1, 1)]
        )
        x, weight = whole([2, channels * groups, 13, 19]), whole([8 * groups, channels, taps, taps])
        seed = whole([2, 8 * groups, 13, 19])

        def results(x, weight, seed):
            x, weight = x.detach().requires_grad_(), weight.detach().requires_grad_()
            y = F.conv2d(x, weight, padding=1 if taps > 1 else 0, groups=groups)
            found = y, *torch.autograd.grad(y, (x, weight), seed)
            return found[["conv", "conv_backward_input", "conv_backward_weight"].index(op)]

        return partial(results, x, weight, seed), results(
            x.double(), weight.double(), seed.double()
        )

    assert_equal_on_every_kernel(op, problem, rounds=80)


def test_products_of_whole_numbers():
    def problem():
        m, k, n = (random.randint(1, 70) for _ in range(3))
        a, b = whole([m, k]), whole([k, n])
        return partial(torch.mm, a, b), a.double() @ b.double()

    assert_equal_on_every_kernel("matmul", problem, others=["integers", "lanes", "packed_pairs"])


def any_average(x):
    if random.random() < 0.3:
        return partial(
            F.adaptive_avg_pool2d, output_size=(random.randint(2, 9), random.randint(2, 9))
        )
    window = random.randint(2, min(x.shape[2:]))
    return partial(
        F.avg_pool2d,
        kernel_size=window,
        stride=random.choice([1, 2, window]),
        padding=random.randint(0, window // 2),
        ceil_mode=random.random() < 0.3,
        count_include_pad=random.random() < 0.5,
    )


def images(dtype=None):
    shape = [2, random.choice([1, 3, 20]), random.randint(5, 40), random.randint(5, 40)]
    return whole(shape, dtype or any_dtype(), most=100)


def test_a_mean_of_whole_numbers_is_rounded_once():
    def problem():
        x = images(torch.float32)
        average = any_average(x)
        return partial(average, x), average(x.double())

    assert_equal_on_every_kernel("avg_pool", problem, rounds=100)


def test_the_gradient_of_a_mean_divides_once():
    def problem():
        x, window = images(torch.float32).detach().requires_grad_(), random.randint(2, 5)
        y = F.avg_pool2d(x, window)
        seed = window**2 * whole(y.shape)
        gradient = partial(torch.autograd.grad, y, x, seed, retain_graph=True)
        return lambda: gradient()[0], gradient()[0].round()

    assert_equal_on_every_kernel("avg_pool_backward", problem)


@pytest.mark.parametrize("antialias", [False, True])
def test_resized_ones_are_ones(antialias):
    def problem():
        x = torch.ones_like(images())
        size = random.randint(2, 70), random.randint(2, 70)
        resize = partial(F.interpolate, x, size, mode="bilinear", antialias=antialias)
        return resize, torch.ones(*x.shape[:2], *size)

    assert_equal_on_every_kernel("resize", problem, rounds=60)


def any_boxes(side):
    corners = torch.rand(9, 2) * side / 2
    return [torch.cat([corners, corners + 1 + torch.rand(9, 2) * (side / 2 - 2)], 1)]


def test_ones_in_a_box_average_to_one():
    def problem():
        x, bins = torch.ones(1, random.choice([1, 3, 20]), 150, 150), random.randint(1, 9)
        pool = partial(roi_align, x, any_boxes(150), bins, 1.0, random.randint(0, 5))
        return pool, torch.ones(9, x.size(1), bins, bins)

    assert_equal_on_every_kernel("roi_align", problem, rounds=60)


@pytest.mark.parametrize("op", ["avg_pool", "resize", "roi_align"])
def test_a_mask_stays_between_zero_and_one(op):
    ran = 0
    for _ in range(40):
        coarse = torch.rand(1, random.choice([1, 5]), 4, 4) < 0.7
        mask = F.interpolate(coarse.float(), (60, 60))
        function = {
            "avg_pool": any_average(mask),
            "resize": partial(
                F.interpolate,
                size=random.randint(3, 130),
                mode="bilinear",
                antialias=random.random() < 0.5,
            ),
            "roi_align": partial(roi_align, boxes=any_boxes(60), output_size=random.randint(1, 9)),
        }[op]
        for _, result in each_kernel(op, partial(function, mask)):
            assert 0 <= result.min() <= result.max() <= 1, cliffless.stats()
            ran += 1
    assert ran >= 40


@pytest.mark.parametrize(
    ("function", "low", "high"), [(torch.sigmoid, 0, 1), (torch.tanh, -1, 1), (F.silu, -0.28, 200)]
)
def test_activations_keep_their_range(function, low, high):
    with cliffless.force("activation", "tiled"):
        y = function(torch.linspace(-200, 200, 1 << 20))
    assert calls("activation", "tiled") == 1
    assert low <= y.min() <= y.max() <= high


def test_tanh_never_steps_back():
    with cliffless.force("activation", "tiled"):
        y = torch.linspace(-10, 10, 900_000).tanh()
    assert calls("activation", "tiled") == 1
    assert y.diff().min() == 0


def winograd(algorithm, *arguments, **options):
    cliffless.reset_stats()
    with cliffless.force("conv", algorithm):
        result = F.conv2d(*arguments, **options)
    assert calls("conv", algorithm) == 1
    return result


@pytest.mark.parametrize("algorithm", WINOGRAD)
class TestWinograd:
    def problem(self):
        channels, outs = random.choice([8, 24, 40]), random.choice([8, 17, 33, 66])
        x = torch.randn(2, channels, random.randint(12, 40), random.randint(12, 40))
        return x, torch.randn(outs, channels, 3, 3) / (3 * channels**0.5)

    def test_it_does_run_on_ordinary_data(self, algorithm):
        """A tile that was computed again would have the bits of a plain sum."""
        for _ in range(20):
            x, weight = self.problem()
            result = winograd(algorithm, x.relu(), weight, padding=1)
            for _, plain in each_kernel("conv", partial(F.conv2d, x.relu(), weight, padding=1)):
                if not cliffless.stats()[0].algorithm.startswith("winograd"):
                    assert not (result == plain).all(1).any()

    def test_a_blur_keeps_the_sign(self, algorithm):
        x, weight = self.problem()
        x = x.abs() * (torch.rand(x.shape[2:]) < 0.02)
        assert winograd(algorithm, x, weight.abs()).min() == 0

    def test_one_counting_filter_among_others_counts_exactly(self, algorithm):
        x, weight = self.problem()
        x, weight[5] = (x > 0).float(), 1
        assert torch.equal(winograd(algorithm, x, weight)[:, 5], F.conv2d(x, weight)[:, 5])

    def test_a_hole_of_zeros_stays_zeros(self, algorithm):
        for _ in range(10):
            x, weight = self.problem()
            top, left = random.randint(0, 8), random.randint(0, 8)
            x[1, :, top : top + 4, left : left + 3] = 0
            assert not winograd(algorithm, x, weight)[1, :, top : top + 2, left].any()

    def test_nothing_leaks_through_a_masked_tap(self, algorithm):
        x, weight = self.problem()
        weight[..., 2, :] = weight[..., 1, 1:] = 0
        other = x.clone()
        other[..., 7:, :] = other[..., 6, 6:] = 1
        first, second = (winograd(algorithm, t, weight, padding=1) for t in (x, other))
        assert torch.equal(first[..., :6, :], second[..., :6, :])
        assert torch.equal(first[..., 6, :7], second[..., 6, :7])

    @pytest.mark.parametrize("fill", [-999, -9999, 1e10, 9.97e36])
    def test_a_fill_value_stays_in_its_window(self, algorithm, fill):
        for _ in range(10):
            x, weight = self.problem()
            y, column = random.randrange(x.size(2)), random.randrange(x.size(3))
            clean = F.conv2d(x, weight, padding=1)
            x[0, random.choice([0, slice(None)]), y, column] = fill
            error = (winograd(algorithm, x, weight, padding=1) - clean).abs()
            error[0, :, max(y - 1, 0) : y + 2, max(column - 1, 0) : column + 2] = 0
            assert error.max() < 1e-3


@pytest.mark.parametrize("algorithm", ["winograd_4x4", "winograd_6x6"])
class TestWinogradsWeightGradient:
    def gradient(self, algorithm, x, seed):
        cliffless.reset_stats()
        with cliffless.force("conv_backward_weight", algorithm):
            shape = seed.size(1), x.size(1), 3, 3
            result = torch.nn.grad.conv2d_weight(x, shape, seed, padding=1)
        assert calls("conv_backward_weight", algorithm) == 1
        return result

    def problem(self):
        sizes = random.randint(7, 40), random.randint(7, 40)
        x, seed = (torch.randn(4, random.choice([8, 17, 64]), *sizes) for _ in range(2))
        return x.relu(), seed

    def test_it_does_run_on_ordinary_data(self, algorithm):
        for _ in range(20):
            x, seed = self.problem()
            assert not torch.equal(
                self.gradient(algorithm, x, seed), self.gradient("gemm", x, seed)
            )

    @pytest.mark.parametrize("fill", [-999, -9999, 1e10, 9.97e36])
    def test_a_fill_value_under_a_masked_loss_leaves_no_trace(self, algorithm, fill):
        for _ in range(10):
            x, seed = self.problem()
            y, column = random.randint(1, 6), random.randint(1, 6)
            seed[..., y - 1 : y + 2, column - 1 : column + 2] = 0
            clean = self.gradient("stock", x.double(), seed.double())
            x[:, random.choice([0, slice(None)]), y, column] = fill
            assert distance(self.gradient(algorithm, x, seed), clean) < 2e-5

    def test_a_tap_that_meets_only_padding_stays_zero(self, algorithm):
        x, seed = self.problem()
        seed[..., 1:, :] = 0
        assert not self.gradient(algorithm, x, seed)[..., 0, :].any()


@contextlib.contextmanager
def deterministic():
    torch.use_deterministic_algorithms(True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)


@pytest.mark.parametrize("way", ["deterministic", "excluded"])
def test_without_winograd_an_output_depends_on_its_own_window_alone(way):
    x, weight = torch.randn(2, 64, 48, 48), torch.randn(64, 64, 3, 3)
    other = x.clone()
    other[..., 21:, :] = torch.randn(2, 64, 27, 48)
    with cliffless.enabled():
        F.conv2d(x, weight)
        assert cliffless.stats()[0].algorithm in WINOGRAD
    cliffless.reset_stats()
    with (
        cliffless.enabled(exclude="winograd" if way == "excluded" else []),
        deterministic() if way == "deterministic" else contextlib.nullcontext(),
    ):
        first, second = (evaluate(F.conv2d, [t, weight], True)[0] for t in (x, other))
    assert torch.equal(first[..., :19, :], second[..., :19, :])
    assert not [row for row in cliffless.stats() if row.algorithm in WINOGRAD]
