"""Copies of a model on a device, and of its inputs at another batch size."""

import copy
import dataclasses
import io
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.jit import _serialization
from torch.utils._pytree import tree_leaves, tree_map

from . import devices

MOVABLE = (torch.nn.Module, torch._C.ScriptFunction, ExportedProgram)


def tensors_in(values: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor)]


def moved(values: Any, device: torch.device) -> Any:
    def move(leaf: Any) -> Any:
        if isinstance(leaf, torch.Tensor):
            return leaf.to(device)
        if dataclasses.is_dataclass(leaf) and not isinstance(leaf, type):
            twin = copy.copy(leaf)
            for field in dataclasses.fields(leaf):
                object.__setattr__(twin, field.name, moved(getattr(leaf, field.name), device))
            return twin
        return leaf

    return tree_map(move, values)


def home_of(inputs: Any) -> torch.device:
    return next((tensor.device for tensor in tensors_in(inputs)), devices.CPU)


def batch_of(inputs: Any) -> int | None:
    return next((len(t) for t in tensors_in(inputs) if t.dim() > 0 and len(t) > 0), None)


def rebatched(inputs: Any, batch: int | None) -> Any:
    """A copy, in which each tensor that starts with the batch repeats its rows to `batch`."""
    given = batch_of(inputs)

    def resize(leaf: Any) -> Any:
        if not isinstance(leaf, torch.Tensor):
            return leaf
        if batch is None or batch == given or leaf.shape[:1] != (given,):
            return leaf.detach().clone()
        return torch.cat([leaf.detach()] * -(-batch // len(leaf)))[:batch]

    return tree_map(resize, inputs)


def _copy_of(model: Any, device: torch.device) -> Any:
    if isinstance(model, torch._C.ScriptFunction):
        return model
    if isinstance(model, ExportedProgram):
        from torch.export.passes import move_to_device_pass

        twin = copy.deepcopy(model)
        # Copying renames a node called `input`, which the signature still refers to.
        for node, original in zip(twin.graph.nodes, model.graph.nodes, strict=True):
            node.name = original.name
        return move_to_device_pass(twin, device).module()
    if isinstance(model, torch.jit.ScriptModule) and not model.state_dict():
        # A frozen module's weights are constants of its graph, which only loading moves.
        file = io.BytesIO()
        serialization: Any = _serialization
        serialization.save(model, file)
        file.seek(0)
        return serialization.load(file, map_location=device)
    # deepcopy refuses a tensor with a history, such as the weight that `weight_norm` computes.
    computed = {
        id(value): value.detach().clone()
        for module in model.modules()
        for value in vars(module).values()
        if isinstance(value, torch.Tensor) and not value.is_leaf
    }
    with torch.no_grad():
        return copy.deepcopy(model, computed).to(device)


class Placed(torch.nn.Module):
    """A copy of a model on `device`. Results return to where the first input tensor was."""

    def __init__(self, model: Any, device: torch.device) -> None:
        super().__init__()
        self.device = device
        self.model = _copy_of(model, device)
        self.training = getattr(self.model, "training", False)

    def forward(self, *inputs: Any, **keywords: Any) -> Any:
        home = home_of((inputs, keywords))
        results = self.model(*moved(inputs, self.device), **moved(keywords, self.device))
        devices.flush(self.device)
        return moved(results, home)
