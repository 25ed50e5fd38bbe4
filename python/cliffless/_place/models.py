"""Copies of a model on a device, and of its inputs at another batch size."""

import copy
import dataclasses
import io
import warnings
from collections.abc import Callable, MutableMapping
from types import FunctionType
from typing import IO, Any

import torch
from torch.export import ExportedProgram
from torch.jit import _serialization
from torch.nn.utils.rnn import PackedSequence
from torch.utils._pytree import tree_map

from . import devices


def _mapped(change: Callable[[torch.Tensor], torch.Tensor], values: Any) -> Any:
    """A copy of nested containers, dataclasses and mappings, with each tensor changed."""

    def visit(leaf: Any) -> Any:
        if isinstance(leaf, torch.Tensor):
            return change(leaf)
        if isinstance(leaf, PackedSequence):  # its batch sizes stay on the CPU
            data, order, back = _mapped(change, (leaf[0], *leaf[2:]))
            return PackedSequence(data, leaf.batch_sizes, order, back)
        if isinstance(leaf, MutableMapping):
            twin = copy.copy(leaf)
            twin.update(_mapped(change, dict(leaf)))
            return twin
        if dataclasses.is_dataclass(leaf) and not isinstance(leaf, type):
            record = copy.copy(leaf)
            for field in dataclasses.fields(leaf):
                object.__setattr__(record, field.name, _mapped(change, getattr(leaf, field.name)))
            return record
        return leaf

    return tree_map(visit, values, is_leaf=lambda value: isinstance(value, PackedSequence))


def tensors_in(values: Any) -> list[torch.Tensor]:
    found: list[torch.Tensor] = []

    def note(tensor: torch.Tensor) -> torch.Tensor:
        found.append(tensor)
        return tensor

    _mapped(note, values)
    return found


def moved(values: Any, device: torch.device) -> Any:
    return _mapped(lambda tensor: tensor.to(device), values)


def home_of(inputs: Any) -> torch.device:
    return next((tensor.device for tensor in tensors_in(inputs)), devices.CPU)


def _lists_images(inputs: tuple[Any, ...]) -> bool:
    """As detectors take them."""
    first = inputs[0] if inputs else None
    return isinstance(first, list) and {getattr(item, "ndim", 0) for item in first} == {3}


def batch_of(inputs: tuple[Any, ...]) -> int | None:
    if _lists_images(inputs):
        return len(inputs[0])
    return next((len(t) for t in tensors_in(inputs) if t.dim() > 0 and len(t) > 0), None)


def rebatched(inputs: tuple[Any, ...], batch: int | None) -> Any:
    """A copy, in which whatever starts with the batch repeats its rows to `batch`."""
    given = batch_of(inputs)
    inputs = _mapped(lambda tensor: tensor.detach().clone(), inputs)
    if batch is None or given is None:
        return inputs
    repeats = -(-batch // given)
    if _lists_images(inputs):
        return tuple(
            (x * repeats)[:batch] if isinstance(x, list) and len(x) == given else x for x in inputs
        )
    return _mapped(
        lambda t: torch.cat([t] * repeats)[:batch] if t.shape[:1] == (given,) else t, inputs
    )


def check(model: Any) -> None:
    if not isinstance(model, torch.nn.Module | torch._C.ScriptFunction | ExportedProgram):
        raise TypeError(
            "place: the model must be a torch.nn.Module, TorchScript or an exported program, got "
            f"{type(model).__name__}. Wrap a function in a module that owns its tensors."
        )
    for name, module in model.named_modules() if isinstance(model, torch.nn.Module) else []:
        if isinstance(vars(module).get("forward"), FunctionType):
            raise TypeError(
                f"place: `forward` of {name or 'the model'} was replaced by a function, which a "
                "copy would share with the original. Place the model first, and wrap it after."
            )


def load_script(file: IO[bytes], device: torch.device) -> Any:
    serialization: Any = _serialization
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that TorchScript is deprecated
        return serialization.load(file, device)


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
        return load_script(io.BytesIO(model.save_to_buffer()), device)
    if isinstance(model, torch.jit.ScriptModule):
        # `to` cannot give TorchScript the tensors of a lazy device.
        script = copy.deepcopy(model)
        for module in script.modules():
            for name, t in [
                *module.named_parameters(recurse=False),
                *module.named_buffers(recurse=False),
            ]:
                setattr(module, name, t.detach().to(device).requires_grad_(t.requires_grad))
        return script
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
