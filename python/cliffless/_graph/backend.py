"""The backend for torch.compile. It compiles nothing: the adapter traces an eager run."""

import operator
import weakref
from array import array
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from .. import _api, _build, _core
from .._terminal import say

# Their functions do nothing but call ops, and compute with shapes.
TRANSPARENT_MODULES = {"torch", "torchvision", "operator", "_operator", "builtins", "math"}
_address_of = operator.attrgetter("_cdata")  # of a tensor's TensorImpl


def backend(
    module: torch.fx.GraphModule, example_inputs: Sequence[Any], **_options: Any
) -> Callable[..., Any]:
    try:
        _api.enable_unless_disabled()
    except _build.BuildError as error:
        say(f"warning: running without Cliffless: {error}")
        return module.forward
    if reason := refusal(module.graph, example_inputs):
        explain(f"a function stays eager: {reason}")
        return module.forward
    return Captured(module, example_inputs).run


def explain(message: str) -> None:
    if _core.verbose():
        say(f"graph: {message}")


def _results(graph: torch.fx.Graph) -> list[Any]:
    """An example of each."""
    (nodes,) = graph.output_node().args
    assert isinstance(nodes, Sequence)
    return [n.meta.get("example_value", n) if isinstance(n, torch.fx.Node) else n for n in nodes]


def refusal(graph: torch.fx.Graph, example_inputs: Sequence[Any]) -> str | None:
    """Why a trace of its ops would not tell all that the function does."""
    from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols

    for value in example_inputs:
        if not isinstance(value, torch.Tensor | torch.SymInt | int):
            return f"it takes a {type(value).__name__}"
        if isinstance(value, torch.Tensor) and not value.is_cpu:
            return f"it takes a tensor on {value.device}"
    numbers = torch.SymInt | torch.SymBool | torch.SymFloat | int | float
    if any(not isinstance(value, torch.Tensor | numbers | None) for value in _results(graph)):
        return "it returns more than tensors and numbers"
    for node in graph.nodes:
        home = getattr(node.target, "__module__", None) or "torch"
        is_opaque = (
            home.partition(".")[0] not in TRANSPARENT_MODULES
            or home.startswith("torch._dynamo.utils")  # its stand-ins for NumPy's functions
            or isinstance(node.target, torch._ops.HigherOrderOperator)
        )
        if node.op == "call_module" or (node.op == "call_function" and is_opaque):
            return f"it calls {getattr(node.target, '__name__', node.target)}"
        values = tree_leaves(node.meta.get("example_value"))
        if any(isinstance(x, torch.Tensor) and free_unbacked_symbols(x) for x in values):
            return f"the shape of {node.name} depends on values"
    return None


def _picker(places: list[int], count: int) -> Callable[[tuple[Any, ...]], Sequence[Any]]:
    if len(places) == count:
        return tuple
    return operator.itemgetter(*places) if len(places) > 1 else lambda all: [all[i] for i in places]


class Captured:
    """One of Dynamo's graphs. The first call with a set of shapes is eager, and later ones not."""

    def __init__(self, module: torch.fx.GraphModule, example_inputs: Sequence[Any]) -> None:
        self.failure = ""  # why the latest trace gave no plan
        self._eager: Callable[..., Sequence[Any]] = module.forward
        self._ops = torch.ops.cliffless_graph
        self._run_plan = self._ops.run.default._op  # without the wrapper, which takes 0.3 us

        count = len(example_inputs)
        tensors = [i for i in range(count) if isinstance(example_inputs[i], torch.Tensor)]
        self._tensors = _picker(tensors, count)
        self._numbers = _picker(sorted(set(range(count)) - set(tensors)), count)
        # Dynamo marks parameters and buffers as static.
        inputs = module.graph.find_nodes(op="placeholder")
        self._is_weight = [
            isinstance(example_inputs[i], torch.nn.Parameter)
            or bool(inputs[i].meta.get("tensor_dict", {}).get("_dynamo_static_input_type"))
            for i in tensors
        ]
        self._results = [
            None if r is None else isinstance(r, torch.Tensor) for r in _results(module.graph)
        ]
        self._gives_tensors = all(self._results)
        self._owners: dict[int, weakref.ref[torch.UntypedStorage]] = {}
        self._handle = self._ops.create(self._is_weight, count - len(tensors))
        weakref.finalize(self, self._ops.destroy, self._handle).atexit = False

    def run(self, *arguments: Any) -> Sequence[Any]:
        words = array("q", [*map(_address_of, self._tensors(arguments)), *self._numbers(arguments)])
        address, _ = words.buffer_info()
        outputs: list[torch.Tensor] | None = self._run_plan(self._handle, address)
        if outputs is None:
            results = self._run_eagerly(arguments, address)
            # The first call must then give the bits of the later ones.
            if torch.are_deterministic_algorithms_enabled():
                outputs = self._run_plan(self._handle, address)
            if outputs is None:
                return results
        if self._gives_tensors:
            return outputs
        pairs = zip(self._results, outputs, strict=True)
        return [
            None if is_tensor is None else x if is_tensor else x.item() for is_tensor, x in pairs
        ]

    def may_run_twice(self) -> bool:
        return bool(self._ops.may_run_twice(self._handle))

    def free_plans(self) -> None:
        for address in list(self._owners):
            self._ops.forget(self._handle, address)

    def _run_eagerly(self, arguments: tuple[Any, ...], address: int) -> Sequence[Any]:
        if not self._ops.begin_trace(self._handle, address):
            return self._eager(*arguments)
        outputs = None
        try:
            results = self._eager(*arguments)
            outputs = [_as_tensor(result) for result in results]
        finally:
            self.failure = self._ops.end_trace(outputs)
        if self.failure:
            explain(f"a function stays eager: {self.failure}")
        elif True in self._is_weight:
            self._forget_with(self._tensors(arguments)[self._is_weight.index(True)])
        return results

    def _forget_with(self, weight: torch.Tensor) -> None:
        """Dynamo keeps a graph after its model is gone, but the packed weights must go."""
        me, storage = weakref.ref(self), weight.untyped_storage()
        address = storage._cdata

        def forget(_: object) -> None:
            if (captured := me()) is not None:
                del captured._owners[address]
                captured._ops.forget(captured._handle, address)

        self._owners[address] = weakref.ref(storage, forget)


def _as_tensor(result: Any) -> torch.Tensor:
    if isinstance(result, torch.Tensor):
        return result
    return torch.tensor(
        0 if result is None else result,
        device="cpu",
        dtype=torch.float64 if isinstance(result, float) else None,
    )
