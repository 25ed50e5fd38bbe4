"""`--graph`: captures the outermost modules that a program keeps calling, with no edit to it.

A module is captured whole or not at all, so a capture that fails has run none of its code. Its
submodules then count as outermost.
"""

import os
import statistics
import threading
import types
from collections import deque
from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any

import torch
from torch.utils.weak import WeakIdKeyDictionary

from .._module_calls import Nesting, hide_from_dynamo, is_traced
from .backend import Captured, backend, explain

# A module must have run for as long as its capture will take.
CAPTURE_SECONDS, CAPTURE_SECONDS_PER_MODULE = 1.0, 0.01
LEAST_CALLS = 4
MOST_CAPTURES = 6
# A graph is judged by this many calls, once it has had as many to settle.
TRIAL_CALLS = 16
LOSING_RATIO = 1.05

Call = Callable[..., Any]
_eager_call: Call = torch.nn.Module.__call__
_modules: Any = WeakIdKeyDictionary()


_thread = Nesting()


def switch(on: bool) -> None:
    hide_from_dynamo(_call)
    torch.nn.Module.__call__ = _call if on else _eager_call  # type: ignore[method-assign]
    _modules.clear()


def _call(module: torch.nn.Module, /, *args: Any, **kwargs: Any) -> Any:
    if torch.compiler.is_compiling() or _thread.is_inside or torch.is_grad_enabled() or is_traced():
        return _eager_call(module, *args, **kwargs)
    if (candidate := _modules.get(module)) is None:
        candidate = _modules[module] = _Candidate(module)
    if candidate.is_rejected:
        return _eager_call(module, *args, **kwargs)
    _thread.is_inside = True
    try:
        return candidate.call(module, args, kwargs)
    finally:
        _thread.is_inside = False


def _forward(module: torch.nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return module(*args, **kwargs)


class _NoGraphError(Exception):
    pass


class _Candidate:
    """One module's way from eager calls to a graph. It must not keep the module alive."""

    def __init__(self, module: torch.nn.Module) -> None:
        self.is_rejected = False
        self._name = type(module).__name__
        self._owed = CAPTURE_SECONDS + CAPTURE_SECONDS_PER_MODULE * len(list(module.modules()))
        if os.environ.get("CLIFFLESS_TUNE") == "1":
            self._owed = 0
        self._calls = 0
        self._eager_seconds: dict[object, deque[float]] = {}  # by the arguments' shapes
        self._ratios: list[float] = []  # of a graph's times to those
        self._compiled: Call | None = None
        self._graphs: list[Captured] = []
        self._lock = threading.Lock()

    def call(self, module: torch.nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self._compiled is not None and len(self._ratios) >= 2 * TRIAL_CALLS:
            return self._call_graph(module, args, kwargs)
        tensors = [x for x in (*args, *kwargs.values()) if isinstance(x, torch.Tensor)]
        if not all(x.is_cpu and not x.is_nested for x in tensors):
            return _eager_call(module, *args, **kwargs)
        shapes = tuple(x.shape for x in tensors)
        if self._compiled is None and self._owed <= 0 and self._calls >= LEAST_CALLS:
            self._prepare(module)
        has_graph, start = self._compiled is not None, perf_counter()
        result = (
            self._call_graph(module, args, kwargs)
            if has_graph
            else _eager_call(module, *args, **kwargs)
        )
        (self._judge if has_graph else self._count)(shapes, perf_counter() - start)
        return result

    def _count(self, shapes: object, seconds: float) -> None:
        self._calls += 1
        if self._calls > 1:  # the first is no measure of the rest
            self._owed -= seconds
        if shapes in self._eager_seconds or len(self._eager_seconds) < 256:
            self._eager_seconds.setdefault(shapes, deque(maxlen=TRIAL_CALLS)).append(seconds)

    def _judge(self, shapes: object, seconds: float) -> None:
        eager = self._eager_seconds.get(shapes)
        self._ratios.append(seconds / statistics.median(eager) if eager else 1)
        if len(self._ratios) == 2 * TRIAL_CALLS and not self.is_rejected:
            ratio = statistics.median(self._ratios[TRIAL_CALLS:])
            if ratio > LOSING_RATIO:
                self._reject(f"its graph takes {ratio:.2f} times as long")

    def _reject(self, reason: str) -> None:
        for graph in self._graphs:
            graph.free_plans()
        self.is_rejected, self._compiled, self._graphs = True, None, []
        explain(f"{self._name} stays eager: {reason}")

    def _prepare(self, module: torch.nn.Module) -> None:
        from torch._dynamo.eval_frame import OptimizedModule

        if torch.are_deterministic_algorithms_enabled():
            return self._reject("under deterministic algorithms, results must not change midway")
        if torch._dynamo.config.disable or os.environ.get("TORCHDYNAMO_DISABLE") == "1":
            return self._reject("torch.compile is switched off")
        if isinstance(module, OptimizedModule | torch.jit.ScriptModule):
            return self._reject("it is compiled already")
        with self._lock:
            if self._compiled is None and not self.is_rejected:
                # Dynamo keeps its graphs with a code object, so each module gets one of its own.
                function = types.FunctionType(_forward.__code__.replace(), globals())
                self._compiled = torch.compile(function, backend=self._capture, fullgraph=True)
                explain(f"capturing {self._name}")

    def _capture(self, graph: torch.fx.GraphModule, example_inputs: Sequence[Any]) -> Call:
        if len(self._graphs) >= MOST_CAPTURES:
            raise _NoGraphError("it keeps needing a new capture")
        run = backend(graph, example_inputs)
        if not isinstance(captured := getattr(run, "__self__", None), Captured):
            raise _NoGraphError("its graph would run eagerly")
        self._graphs.append(captured)
        return run

    def _call_graph(
        self, module: torch.nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        from torch._dynamo import config, exc

        # By default, Dynamo would not notice a hook that is added after the capture.
        if config.skip_nnmodule_hook_guards:
            config.skip_nnmodule_hook_guards = False
        failure = ""
        try:
            if (compiled := self._compiled) is not None:
                result = compiled(module, args, kwargs)
                if self._graphs and (failure := self._graphs[-1].failure):
                    self._reject(failure)
                return result
        except (exc.TorchDynamoException, exc.FailOnRecompileLimitHit) as error:
            failure = str(getattr(error, "inner_exception", error)).strip().partition("\n")[0]
        except Exception:
            # The module may have a handler for it, which is no part of the graph.
            if not all(graph.may_run_twice() for graph in self._graphs):
                raise
        result = _eager_call(module, *args, **kwargs)
        # Only now is it clear that the fault was not with the arguments.
        if failure:
            self._reject(failure)
        return result
