"""What the tests of graphs share."""

import copy

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch._dynamo.utils import counters
from torch.utils._pytree import tree_leaves, tree_map

import cliffless
from support import assert_same, calls


def with_statistics(model):
    """Batch norm's default statistics would make it an identity."""
    for layer in model.modules():
        if isinstance(layer, nn.modules.batchnorm._BatchNorm):
            nn.init.normal_(layer.running_mean, 0, 0.2)
            nn.init.uniform_(layer.running_var, 0.5, 1.5)
            nn.init.uniform_(layer.weight, 0.5, 1.5)
            nn.init.normal_(layer.bias, 0, 0.2)
    return model.eval()


def widened(values):
    return tree_map(
        lambda x: x.double() if torch.is_tensor(x) and x.is_floating_point() else x, values
    )


def tensors(result):
    return [x for x in tree_leaves(result) if torch.is_tensor(x)]


def assert_like_eager(ours, model, *inputs):
    """Promise 1, for a result of `model` as it is now."""
    with cliffless.enabled(exclude=list(cliffless._core.algorithms())), torch.no_grad():
        stock = model(*inputs)
        exact = copy.deepcopy(model).double()(*widened(inputs))
    for number, triple in enumerate(zip(*map(tensors, (ours, stock, exact)), strict=True)):
        assert_same(*triple, f"result {number}")


def as_graph(compiled, *inputs):
    """The result of a call that ran as a graph. The first call is eager, and the second plans."""
    compiled(*inputs)
    compiled(*inputs)
    cliffless.reset_stats()
    result = compiled(*inputs)
    assert calls("layer") > 0, cliffless.stats()
    return result


class Block(nn.Module):
    def __init__(self, channels=16):
        super().__init__()
        self.stem = nn.Conv2d(3, channels, 3, padding=1)
        self.conv = nn.Conv2d(channels, channels, 3, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(channels)
        self.depthwise = nn.Conv2d(channels, channels, 3, 2, 1, groups=channels)
        self.head = nn.Linear(channels, 10)
        with_statistics(self)

    def forward(self, x):
        x = F.silu(self.stem(x))
        x = self.depthwise(torch.relu(self.norm(self.conv(x)) + x))
        return self.head(x.mean((2, 3))), x


def compiled(model, **options):
    return torch.compile(model, backend="cliffless", **options)


def images(batch=2, size=12):
    return torch.randn(batch, 3, size, size)


def served():
    return [row for row in cliffless.stats() if row.op == "layer"]


@pytest.fixture(autouse=True)
def fresh_graphs():
    torch._dynamo.reset()
    counters.clear()
    # With a forced algorithm, no plan is dropped for a slow run on a busy machine.
    with cliffless.enabled(), cliffless.force("layer", "prepacked"), torch.no_grad():
        yield
