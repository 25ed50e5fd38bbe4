"""Graphs whose weights change, are shared, or go away."""

import gc

import pytest
import torch
from torch import nn

import cliffless
from graph_support import (
    Block,
    as_graph,
    assert_like_eager,
    compiled,
    fresh_graphs,  # noqa: F401
    images,
    served,
)


def optimizer_step(model):
    with torch.enable_grad():
        model(images())[0].sum().backward()
    torch.optim.SGD(model.parameters(), lr=0.1, fused=True).step()


def through_numpy(model):
    model.conv.weight.detach().numpy()[3, 2] += 1


def new_data(model):
    model.conv.weight.data = torch.randn_like(model.conv.weight)


def new_parameter(model):
    model.head.weight = nn.Parameter(torch.randn_like(model.head.weight))


CHANGES = {
    "load_state_dict": lambda model: model.load_state_dict(Block().state_dict()),
    "assign": lambda model: model.load_state_dict(Block().state_dict(), assign=True),
    "optimizer": optimizer_step,
    "in place": lambda model: model.conv.weight[3, 2].add_(1),
    "data": lambda model: model.depthwise.weight.data[3].mul_(2),
    "new data": new_data,
    "new parameter": new_parameter,
    "numpy": through_numpy,
    "dlpack": lambda model: torch.from_dlpack(model.conv.weight.detach())[3, 2].add_(1),
    "storage": lambda model: model.conv.weight.untyped_storage().__setitem__(103, 63),
    "statistics": lambda model: model.norm.running_var[5:7].mul_(3),
    "a training call": lambda model: (model.train()(images()), model.eval()),
    "to and back": lambda model: model.half().float(),
    "to a layout": lambda model: model.to(memory_format=torch.channels_last).conv.weight.neg_(),
    "shared": lambda model: model.share_memory().conv.weight[3, 2].add_(1),
    "swap": lambda model: torch.utils.swap_tensors(model.norm.running_mean, torch.randn(16)),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_weight_is_seen(change):
    model, x = Block(), images()
    run = compiled(model)
    before = as_graph(run, x)
    if change == "swap":
        torch._dynamo.reset()  # PyTorch refuses to swap a tensor that its guards refer to
        gc.collect()
    CHANGES[change](model)
    first = run(x)
    assert not torch.equal(first[0], before[0])
    assert_like_eager(first, model, x)
    assert_like_eager(as_graph(run, x), model, x)


def aliased_by_numpy(weight, _):
    return weight.detach().numpy()


def made_from_numpy(weight, _):
    array = weight.detach().numpy().copy()
    weight.data = torch.from_numpy(array)
    return array


def mapped_twice(weight, folder):
    path = str(folder / "weight")
    first, second = (torch.from_file(path, shared=True, size=weight.numel()) for _ in range(2))
    weight.data = first.view(weight.shape).copy_(weight)
    return second.view(weight.shape)


@pytest.mark.parametrize("alias_of", [aliased_by_numpy, made_from_numpy, mapped_twice])
def test_a_weight_that_others_can_write_is_read_in_every_call(alias_of, tmp_path):
    model, x = Block(), images()
    alias = alias_of(model.conv.weight, tmp_path)
    run = compiled(model)
    as_graph(run, x)
    assert sum("changing_weights" in row.problem for row in served()) == 1
    alias[3, 2] += 1
    assert_like_eager(run(x), model, x)


def test_loaded_weights_are_packed_unless_numpy_holds_them(tmp_path):
    torch.save(Block(), tmp_path / "model.pt")
    model, x = torch.load(tmp_path / "model.pt", weights_only=False), images()
    alias, run = model.stem.weight.detach().numpy(), compiled(model)
    as_graph(run, x)
    assert sum("changing_weights" in row.problem for row in served()) == 1
    alias[3, 2] += 1
    through_numpy(model)
    assert_like_eager(run(x), model, x)


def test_a_change_to_an_inference_tensor_is_seen():
    with torch.inference_mode():
        model, x = Block(), images()
        run = compiled(model)
        as_graph(run, x)
        model.conv.weight[3, 2] += 1
        assert_like_eager(run(x), model, x)


def test_a_weight_that_keeps_changing_is_no_longer_packed():
    model, x = Block(), images()
    run = compiled(model)
    for _ in range(8):
        model.conv.weight[3, 2] += 0.1
        cliffless.reset_stats()
        result = run(x)
    assert sum("changing_weights" in row.problem for row in served()) == 1
    assert_like_eager(result, model, x)


def test_two_models_of_one_class_keep_their_own_weights():
    models, x = [Block(), Block()], images()
    runs = [compiled(model) for model in models]
    for _ in range(2):
        for model, run in zip(models, runs, strict=True):
            assert_like_eager(as_graph(run, x), model, x)


def test_packed_weights_go_with_their_model():
    model = nn.Linear(1024, 1024)
    before = cliffless.pool_usage().live - model.weight.nbytes
    as_graph(compiled(model), torch.randn(16, 1024))
    assert cliffless.pool_usage().live >= before + 2 * model.weight.nbytes
    del model
    gc.collect()
    assert cliffless.pool_usage().live <= before
