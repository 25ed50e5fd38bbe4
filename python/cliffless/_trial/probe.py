"""What each process of the measured program does."""

import atexit
import ctypes
import json
import os
import pickle
import resource
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from .. import _adapter, _api, _core, _coverage
from .._exit import at_worker_exit
from .._module_calls import Nesting, hide_from_dynamo, is_traced
from .._terminal import say
from . import CHECKED, POOLED, REPORTED, WITHOUT
from .figures import Figures, ModelCalls, OpFigures, summary


class _Probe:
    def __init__(self, side: str, folder: str) -> None:
        self._side, self._folder = side, folder
        self.restart()

    def restart(self) -> None:
        self._began = time.monotonic()
        self._models: dict[str, ModelCalls] = {}
        self._is_done = False
        _core.reset_stats()
        _adapter.load().cliffless_start_op_clock()

    def time_models(self) -> None:
        inner, thread = torch.nn.Module.__call__, Nesting()

        def call(module: torch.nn.Module, /, *args: Any, **kwargs: Any) -> Any:
            if torch.compiler.is_compiling() or thread.is_inside or is_traced():
                return inner(module, *args, **kwargs)
            thread.is_inside, start = True, time.monotonic()
            try:
                result = inner(module, *args, **kwargs)
            finally:
                thread.is_inside = False
            end, name = time.monotonic(), type(module).__name__
            if name in self._models:
                self._models[name].add(end - start)
            else:
                self._models[name] = ModelCalls(end)
            return result

        hide_from_dynamo(call)
        torch.nn.Module.__call__ = call  # type: ignore[method-assign]

    def finish(self) -> None:
        if self._is_done:
            return
        self._is_done, ended = True, time.monotonic()
        ops: dict[str, OpFigures] = {}
        for op, _, algorithm, calls, seconds in _core.stats():
            ops.setdefault(op, OpFigures()).add(
                OpFigures(calls, seconds, calls * (algorithm != "stock"))
            )
        faults = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        # Other threads may still be calling models.
        models = {
            name: ModelCalls(it.first_end, it.steps.copy()) for name, it in [*self._models.items()]
        }
        figures = Figures(self._began, ended, faults, models, ops, _uncovered(), _core.audit())
        if self._side != REPORTED:
            with suppress(OSError):
                draft = Path(self._folder, f"{os.getpid()}.draft")
                draft.write_bytes(pickle.dumps(figures))
                draft.replace(draft.with_suffix(".figures"))
        elif (ops or figures.uncovered) and torch.utils.data.get_worker_info() is None:
            say(f"process {os.getpid()}: {summary(figures)}")

    def finish_and_die(self, number: int, _frame: object) -> None:
        # A handler of the program's own may call the one that it replaced.
        if signal.getsignal(number) != self.finish_and_die:
            return
        signal.signal(number, signal.SIG_DFL)
        try:
            self.finish()
        finally:
            signal.raise_signal(number)

    def report_on_termination(self) -> None:
        """That is how a server is stopped, and Python would end without its exit handlers."""
        if threading.current_thread() is not threading.main_thread():
            return
        if signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
            return
        signal.signal(signal.SIGTERM, self.finish_and_die)
        masks: dict[int, set[int | signal.Signals]] = {}

        # A forked child must die at once, as its parent expects, even before it is under way.
        def hold() -> None:
            masks[threading.get_ident()] = signal.pthread_sigmask(
                signal.SIG_BLOCK, [signal.SIGTERM]
            )

        def release() -> None:
            signal.pthread_sigmask(signal.SIG_SETMASK, masks.pop(threading.get_ident()))

        def release_in_child() -> None:
            if signal.getsignal(signal.SIGTERM) == self.finish_and_die:
                signal.signal(signal.SIGTERM, signal.SIG_DFL)
            release()

        os.register_at_fork(before=hold, after_in_parent=release, after_in_child=release_in_child)


def _uncovered() -> dict[str, float]:
    read = _adapter.load().cliffless_read_op_clock
    read.restype = ctypes.c_char_p
    profile = json.loads(read())
    in_part = {name for op in _core.algorithms() for name in _coverage.served(op)}
    return {
        site["op"]: site["own"]
        for site in profile["sites"]
        if not site["covered"] and site["op"].removeprefix("aten::").rstrip("_") not in in_part
    }


def join(setting: str) -> None:
    side, _, folder = setting.partition(":")
    if side in (WITHOUT, POOLED):
        # PyTorch's kernels serve every call, and only the clock is ours.
        _api.enable(exclude=list(_core.algorithms()), pool=side == POOLED, graph=False)
    elif side != REPORTED:
        _core.set_auditing(side == CHECKED)
        _api.enable()
    probe = _Probe(side, folder)
    probe.time_models()
    atexit.register(probe.finish)
    os.register_at_fork(after_in_child=probe.restart)
    at_worker_exit(probe.finish)
    if side == REPORTED:
        probe.report_on_termination()
