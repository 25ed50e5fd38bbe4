"""Products of integers and of tiny matrices, broadcast products, distances and tiny systems."""

import math
import random

import pytest
import torch

import cliffless
from fuzz import ALL, INTEGERS, agrees, any_tensor, fuzz
from support import any_dtype, assert_same, evaluate, near_edge


def test_products_of_integers_wrap_around():
    def draw():
        dtype, batch = random.choice([*INTEGERS, torch.bool]), random.choice([[], [3]])
        m, k, n = (near_edge(150) for _ in "mkn")
        a, b, c = (any_tensor([dtype], [*batch, *sides]) for sides in ([m, k], [k, n], [m, n]))
        a = a * 2**40 if dtype == torch.int64 else a
        return random.choice(
            [(torch.matmul, a, b), (torch.baddbmm if batch else torch.addmm, c, a, b)]
        )

    fuzz("matmul", draw, expected=["integers"], exactly=True)


def test_batches_of_tiny_products():
    def draw():
        dtype, batch = random.choice(ALL), random.choice([1, 15, 17, 3000])
        m, k, n = random.choice([[random.randint(1, 5) for _ in "mkn"], [1, 40, 1]])
        a, b, c = (
            any_tensor([dtype], [batch, *sides], odd=()) for sides in ([m, k], [k, n], [m, n])
        )
        return random.choice(
            [(torch.bmm, a, b), (lambda *all: torch.baddbmm(*all, alpha=2, beta=3), c, a, b)]
        )

    fuzz("matmul", draw, expected=["lanes"])


@pytest.mark.parametrize(
    "shapes",
    [
        ([3, 64, 64], [200, 3, 64, 1]),
        ([200, 3, 2, 64], [3, 64, 48]),
        ([1, 1, 64, 64], [20, 30, 64, 2]),
        ([40, 1, 2, 3, 200], [1, 50, 2, 200, 2]),
    ],
)
def test_a_broadcast_product_copies_no_factor_for_each_matrix(shapes):
    inputs = [torch.randn(shape) for shape in shapes]
    exact = evaluate(torch.matmul, [x.double() for x in inputs], gradients=True, plain_seed=True)
    stock = evaluate(torch.matmul, inputs, gradients=True)
    with cliffless.enabled():
        ours = evaluate(torch.matmul, inputs, gradients=True)
        with torch.profiler.profile(profile_memory=True) as profile:
            result = torch.matmul(*inputs)
    assert_same(ours[0], stock[0], exact[0])
    for found, expected in zip(ours[1:], exact[1:], strict=True):
        assert_same(
            found, found.new_empty_strided(found.shape, found.stride()).copy_(expected), expected
        )
    largest = max(event.self_cpu_memory_usage for event in profile.events())
    assert 0 < largest <= max(x.nbytes for x in (*inputs, result))


@pytest.mark.parametrize("order", [0, 1, 2, 3, 0.5, math.inf])
def test_cdist(order):
    def draw():
        dtype, batch, width = any_dtype(), random.choice([[], [2], [2, 3]]), near_edge(150)
        a, b = (any_tensor([dtype], [*batch, near_edge(140), width]) for _ in "ab")
        return torch.cdist, a, b, order, "donot_use_mm_for_euclid_dist"

    fuzz("distance", draw, rounds=25)


def any_matrices():
    """Well conditioned, and with rows in any order, so that they need pivoting."""
    n, batch = random.randint(1, 5), random.choice([[1], [17], [2000], [5, 9]])
    rows = torch.rand(*batch, n).argsort()
    matrices = (torch.eye(n)[rows] * 4 + torch.rand(*batch, n, n)).to(any_dtype())
    return random.choice([matrices, matrices.mT, matrices[..., :1, :, :].expand_as(matrices)])


@pytest.mark.parametrize("function", [torch.linalg.inv, torch.linalg.det])
def test_inverses_and_determinants(function):
    fuzz("solve", lambda: (function, any_matrices()), rounds=60, gradients=True)


def test_systems():
    def draw():
        matrices = any_matrices()
        shape = [*matrices.shape[:-1], *random.choice([[], [1], [3]])]
        return torch.linalg.solve, matrices, any_tensor([matrices.dtype], shape, odd=())

    fuzz("solve", draw, rounds=80, gradients=True)


def test_the_factors_that_are_kept_for_gradients_are_stocks():
    fuzz("solve", lambda: (torch._linalg_det, any_matrices()), rounds=30)
    fuzz("solve", lambda: (lambda a: torch._linalg_solve_ex(a, a + 1), any_matrices()), rounds=30)


def test_matrices_that_stock_calls_singular_are_never_served():
    rows = torch.randint(1, 10, (400, 2, 3)).float()
    matrices = torch.cat([rows, rows.sum(1, True)], 1)
    singular = matrices[torch.linalg.inv_ex(matrices).info != 0]
    assert len(singular) > 20
    for matrix in singular:
        assert not agrees("solve", torch.linalg.inv_ex, matrix[None], exactly=True)


@pytest.mark.parametrize("bad", [0, math.nan, math.inf])
def test_a_bad_matrix_gets_stocks_answer(bad):
    matrices = torch.rand(100, 3, 3) + 3 * torch.eye(3)
    matrices[41, :, 1] = bad
    for function in (torch.linalg.inv, torch.linalg.inv_ex, lambda a: torch.linalg.solve(a, a)):
        assert not agrees("solve", function, matrices, exactly=True)
    assert bool(agrees("solve", torch.linalg.det, matrices)) == (bad == 0)
