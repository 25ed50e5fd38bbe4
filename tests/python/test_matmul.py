import random

import pytest
import torch
import torch.nn.functional as F

import cliffless
from support import algorithms, any_layout, assert_same_error, calls, check, near_edge

FLOATS = [torch.float32, torch.float32, torch.float64, torch.float16, torch.bfloat16]


def random_product():
    dtype = random.choice(FLOATS)
    batch = random.choice([[], [], [random.randint(1, 4)]])
    m, k, n = (near_edge(70) for _ in range(3))
    a = any_layout([*batch, m, k], dtype)
    b = random.choice([any_layout([*batch, k, n], dtype), any_layout([*batch, n, k], dtype).mT])
    if random.random() < 0.4:
        return (torch.bmm if batch else torch.mm), [a, b]
    addend = any_layout(random.choice([[n], [1], [m, 1], [m, n], [*batch, m, n]]), dtype)
    factors = {"alpha": random.choice([1, -0.5]), "beta": random.choice([1, 0, 2])}
    op = torch.baddbmm if batch else torch.addmm
    return (lambda *tensors: op(*tensors, **factors)), [addend, a, b]


# How many of 200 random products each must take, if not all.
LEAST = {"dots": 100, "rows": 30, "packed_pairs": 20, "lanes": 3}


@pytest.mark.parametrize("algorithm", sorted({*algorithms("matmul"), "reference"} - {"integers"}))
def test_random_products_match_stock(algorithm):
    forced = {"matmul": algorithm}
    ran = sum(check(*random_product(), forced, gradients=True, must_run=False) for _ in range(200))
    assert ran >= LEAST.get(algorithm, 200)


@pytest.mark.parametrize("algorithm", ["packed", "packed_transposed", "dots", "rows"])
@pytest.mark.parametrize("mean", [0, 100])
def test_long_sums_stay_accurate(algorithm, mean):
    x, weight = torch.randn(5, 100_000) + mean, torch.randn(20, 100_000) + mean
    weight = weight.T.contiguous().T if algorithm == "rows" else weight
    check(F.linear, [x, weight, torch.randn(20)], {"matmul": algorithm})


@pytest.mark.parametrize("op", [torch.mm, torch.bmm, torch.addmm, torch.baddbmm])
@pytest.mark.parametrize("columns", [False, True])
def test_out_forms_write_into_the_given_tensor(op, columns):
    batch = [3] if op in (torch.bmm, torch.baddbmm) else []
    inputs = [torch.randn(*batch, 20, 30), torch.randn(*batch, 30, 20)]
    if op in (torch.addmm, torch.baddbmm):
        inputs.insert(0, torch.randn(20))
    out = torch.full([*batch, 20, 20], torch.nan)
    out = out.mT if columns else out
    with cliffless.force("matmul", "packed"):
        assert op(*inputs, out=out) is out
    assert calls("matmul", "packed") == 1
    assert out._version == 1
    torch.testing.assert_close(out, op(*inputs), atol=1e-4, rtol=1e-4)


def test_trials_leave_the_out_tensor_alone():
    a, b, out = torch.randn(200, 300), torch.randn(300, 100), torch.empty(200, 100)
    expected = a @ b
    with cliffless.enabled():
        for _ in range(300):
            torch.testing.assert_close(torch.mm(a, b, out=out.zero_()), expected, atol=1e-3, rtol=0)


def test_an_out_that_is_an_input_or_needs_resizing_goes_to_stock():
    a, total = torch.ones(8, 8), torch.ones(8, 8)
    with cliffless.force("matmul", "packed"):
        assert (torch.addmm(total, a, a, out=total) == 9).all()
        assert torch.mm(a, a, out=torch.empty(0)).shape == (8, 8)
        assert torch.mm(a.long(), a.long())[0, 0] == 8
        assert (torch.mm(torch.ones(8, 0), torch.ones(0, 8)) == 0).all()
    assert calls("matmul") == calls("matmul", "stock") == 4


def test_a_beta_of_zero_ignores_nan():
    a = torch.ones(8, 8)
    with cliffless.force("matmul", "packed"):
        assert (torch.addmm(a * torch.nan, a, a, beta=0) == 8).all()
    assert calls("matmul", "packed") == 1


def test_autocast_reaches_the_kernel_in_its_dtype():
    with cliffless.force("matmul", "packed"), torch.autocast("cpu", torch.bfloat16):
        assert F.linear(torch.ones(4, 8), torch.ones(8, 8)).dtype == torch.bfloat16
    assert [(row.problem.split()[1], row.algorithm) for row in cliffless.stats()] == [
        ("bf16", "packed")
    ]


@pytest.mark.parametrize(
    "call",
    [
        lambda: torch.mm(torch.ones(2, 3), torch.ones(4, 2)),
        lambda: torch.mm(torch.ones(1, 2, 3), torch.ones(1, 3, 2)),
        lambda: torch.mm(torch.ones(2, 3), torch.ones(3, 2).double()),
        lambda: torch.mm(torch.ones(2, 3), torch.ones(3, 2), out=torch.ones(2, 2).double()),
        lambda: torch.bmm(torch.ones(2, 3), torch.ones(3, 2)),
        lambda: torch.bmm(torch.ones(2, 2, 3), torch.ones(1, 3, 2)),
        lambda: torch.addmm(torch.ones(3), torch.ones(2, 3), torch.ones(3, 2)),
        lambda: torch.addmm(torch.ones(1, 2, 2), torch.ones(2, 3), torch.ones(3, 2)),
        lambda: torch.addmm(torch.ones(2).double(), torch.ones(2, 3), torch.ones(3, 2)),
        lambda: torch.addmm(torch.ones(2), torch.ones(2, 3), torch.ones(3, 2), alpha=1j),
    ],
)
def test_invalid_arguments_raise_stocks_error(call):
    assert_same_error(call)


def test_repeated_tiny_calls_are_all_counted_and_follow_the_settings():
    a, b = torch.ones(2, 3), torch.ones(3, 2)
    with cliffless.enabled():
        for _ in range(100):
            assert (a @ b).tolist() == [[3, 3], [3, 3]]
            assert (b @ a).shape == (3, 3)
        assert [(row.algorithm, row.calls) for row in cliffless.stats()] == [("stock", 100)] * 2
        with cliffless.force("matmul", "packed"):
            assert (a @ b).tolist() == [[3, 3], [3, 3]]
    assert calls("matmul", "packed") == 1
