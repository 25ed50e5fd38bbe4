"""GRU and the plain RNNs."""

import random

import pytest
import torch
from torch.func import functional_call

import cliffless
from fuzz import agrees, fuzz
from support import any_dtype, assert_same_error, calls, near_edge

KINDS = [
    torch.nn.GRU,
    torch.nn.RNN,
    lambda *sizes, **options: torch.nn.RNN(*sizes, nonlinearity="relu", **options),
]


def as_function(layer):
    names = [name for name, _ in layer.named_parameters()]

    def run(x, state, *weights):
        torch.default_generator.manual_seed(1)
        output, last = functional_call(layer, dict(zip(names, weights, strict=True)), (x, state))
        return torch.cat([output.flatten(), last.flatten()]), output, last

    return run


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("gradients", [False, True])
def test_any_network(kind, gradients):
    def draw():
        options = {name: random.random() < 0.5 for name in ("bias", "batch_first", "bidirectional")}
        layers, width, dtype = random.randint(1, 2), near_edge(50), any_dtype()
        layer = kind(
            7, width, layers, dropout=random.choice([0, 0.3]) * (layers - 1), dtype=dtype, **options
        )
        batch, steps = random.choice([1, 3, 20]), random.choice([1, 2, 9])
        x = torch.randn(
            [batch, steps, 7] if options["batch_first"] else [steps, batch, 7], dtype=dtype
        )
        state = torch.randn(layers * (1 + options["bidirectional"]), batch, width, dtype=dtype)
        return as_function(layer), x, state, *(weight.detach() for weight in layer.parameters())

    fuzz("recurrent", draw, rounds=25, gradients=gradients)
    assert (
        any("backward" in row.problem and row.algorithm == "steps" for row in cliffless.stats())
        == gradients
    )


def test_a_gradient_of_a_gradient():
    layer = torch.nn.GRU(5, 6).double()

    def penalty(x):
        return torch.autograd.grad(layer(x)[0].square().sum(), x, create_graph=True)[0]

    assert agrees("recurrent", penalty, torch.randn(4, 2, 5).double(), gradients=True)


def test_a_changed_weight_is_seen():
    layer, x = torch.nn.GRU(5, 40), torch.randn(9, 1, 5)
    with torch.no_grad():
        with cliffless.force("recurrent", "steps"):
            layer(x)
            layer.weight_hh_l0.detach().numpy()[:] *= 2
            found = layer(x)[0]
        torch.testing.assert_close(found, layer(x)[0])
    assert calls("recurrent", "steps") == 2


def test_the_result_is_no_view_and_the_state_may_be_overwritten():
    layer = torch.nn.GRU(5, 6, batch_first=True).requires_grad_(False)
    x, state = torch.randn(2, 4, 5, requires_grad=True), torch.zeros(1, 2, 6)
    with cliffless.force("recurrent", "steps"):
        output, last = layer(x, state)
        state.copy_(last.detach())
        output.sum().backward()
    assert calls("recurrent", "steps") == 2
    assert not output._is_view()


def test_errors_are_stocks():
    weights = list(torch.nn.GRU(5, 6).parameters())
    for x, state in (([4, 2, 4], [1, 2, 6]), ([4, 2, 5], [1, 2, 7]), ([0, 2, 5], [1, 2, 6])):
        arguments = torch.randn(x), torch.randn(state), weights, True, 1, 0.0, False, False, False
        assert_same_error(lambda arguments=arguments: torch.gru(*arguments))
