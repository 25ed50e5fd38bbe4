"""What the tests of graphs share."""

import copy

import torch
from torch import nn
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
