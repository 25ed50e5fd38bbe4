"""Random ops draw stock's numbers to the last bit, and leave the generator in stock's state."""

import math
import random
import threading

import pytest
import torch
import torch.nn.functional as F

import cliffless
from fuzz import ALL, FLOATS, any_shape, any_tensor
from support import assert_same_error, calls, python

SIZES = [16, 17, 31, 32, 33, 311, 312, 313, 623, 624, 625, 1023, 1024, 1025, 1248, 4097, 300_001]
DRAWS = {
    "uniform": lambda x, g: x.uniform_(-0.3, 1.7, generator=g),
    "rand": lambda x, g: x.uniform_(generator=g),
    "normal": lambda x, g: x.normal_(0.3, 1.7, generator=g),
    "randn": lambda x, g: x.normal_(generator=g),
    "exponential": lambda x, g: x.exponential_(0.7, generator=g),
    "bernoulli": lambda x, g: x.bernoulli_(0.3, generator=g),
    "small integers": lambda x, g: x.random_(2, generator=g),
    "integers": lambda x, g: x.random_(-100, 101, generator=g),
    "large integers": lambda x, g: x.random_(-(2**40), 2**41 + 1, generator=g),
}


def outcome(draw, x, used):
    generator = torch.Generator().manual_seed(used)
    torch.rand(used, generator=generator)
    torch.randn(used % 2, generator=generator)  # leaves a spare normal number
    try:
        return draw(torch.empty_like(x), generator), generator.get_state()
    except RuntimeError as error:
        return str(error)


def draws_as_stock(draw, x):
    used = random.choice([0, 1, 2, 7, 622, 623, 624])
    expected = outcome(draw, x, used)
    cliffless.reset_stats()
    with cliffless.force("random", "stream"):
        found = outcome(draw, x, used)
    if isinstance(expected, str):
        assert found == expected
        return False
    assert all(map(torch.equal, found, expected)), (x.dtype, x.shape, x.stride(), used)
    return calls("random", "stream") > (used >= 16)


def is_drawn_otherwise():
    """As torch 2.9 does with MKL's own generator, and in 16 bits."""
    return any("in another way" in row.problem for row in cliffless.stats())


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", DRAWS)
def test_numbers_and_state(name):
    dtype = torch.int64 if "large" in name else torch.float32
    for size in SIZES:
        served = draws_as_stock(DRAWS[name], torch.empty(size, dtype=dtype))
        assert served or (name in ("bernoulli", "exponential") and is_drawn_otherwise())
    for _ in range(60):
        draws_as_stock(DRAWS[name], any_tensor(ALL))


def test_normal_numbers_in_another_layout_come_in_pairs():
    for dtype in FLOATS:
        for shape in ([5, 7], [6, 7], [300, 401]):
            assert draws_as_stock(DRAWS["normal"], torch.empty(shape, dtype=dtype).T)


def test_a_chance_for_each_element():
    for _ in range(60):
        shape = any_shape(elements=random.choice([3000, 70_000]))
        chances = any_tensor(FLOATS, [random.choice([1, n, n, n]) for n in shape], odd=()).sigmoid()
        assert draws_as_stock(
            lambda x, g, p=chances: x.bernoulli_(p, generator=g), any_tensor(ALL, shape)
        )


@pytest.mark.parametrize(
    "function",
    [
        lambda x: F.dropout(x, 0.1),
        lambda x: torch.multinomial(x, 5),
        lambda x: torch.randint(1000, x.shape),
        torch.bernoulli,
        torch.randn_like,
    ],
)
def test_ops_that_are_written_in_these(function):
    x = torch.rand(100, 200)
    torch.manual_seed(3)
    expected = function(x), torch.get_rng_state()
    with cliffless.force("random", "stream"):
        torch.manual_seed(3)
        found = function(x), torch.get_rng_state()
    assert calls("random", "stream") == 1 or is_drawn_otherwise()
    assert all(map(torch.equal, found, expected))


def test_errors_are_stocks():
    x = torch.empty(20_000)
    for function in (
        lambda: x.uniform_(1, 0),
        lambda: x.uniform_(0, math.inf),
        lambda: x.normal_(0, -1),
        lambda: x.exponential_(0),
        lambda: x.bernoulli_(1.5),
        lambda: x.bernoulli_(torch.full_like(x, math.nan)),
        lambda: x.bernoulli_(torch.rand(7)),
        lambda: x.random_(5, 5),
        lambda: x.byte().random_(300),
        lambda: x.long().normal_(),
        lambda: x[:1].expand(20_000).uniform_(),
    ):
        assert_same_error(function)


def test_trials_leave_a_seeded_run_as_it_is():
    program = """
        import torch
        torch.manual_seed(0)
        print([(torch.rand(50_000) + torch.randn(50_000))[-1].item() for _ in range(40)])
    """
    assert (
        python("-c", program, env={"CLIFFLESS": 1, "CLIFFLESS_TUNE": 1}).stdout
        == python("-c", program).stdout
    )


def test_threads_that_share_a_generator_draw_different_numbers():
    firsts = []

    def draw():
        firsts.extend(tuple(torch.rand(20_000)[:4].tolist()) for _ in range(100))

    with cliffless.force("random", "stream"):
        threads = [threading.Thread(target=draw) for _ in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert len(set(firsts)) == calls("random", "stream") == 400
