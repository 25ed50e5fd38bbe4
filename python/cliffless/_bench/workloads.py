"""For each op, the PyTorch call that a problem string names."""

import pkgutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import torch

from .inputs import Workload
from .problem import Problem, ProblemError


def _builders() -> dict[str, Callable[[Problem], Workload]]:
    """Each family of ops has a module beside this one, with a table named BUILDERS."""
    found: dict[str, Callable[[Problem], Workload]] = {}
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        if module.name not in ("race", "workloads"):
            found |= getattr(import_module(f".{module.name}", __package__), "BUILDERS", {})
    return found


BUILDERS = _builders()


@contextmanager
def prepared(text: str) -> Iterator[Workload]:
    """The workload of a problem string, with the string's threads and flags in force."""
    problem = Problem(text)
    if problem.op not in BUILDERS:
        known = ", ".join(sorted(BUILDERS))
        raise ProblemError(f"unknown op {problem.op!r}; the ops are {known}")
    with ExitStack() as stack:
        stack.enter_context(torch.no_grad())
        problem.ignore("gpu")
        problem.ignore("in_graph")
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(problem.number("threads", torch.get_num_threads(), most=1024))
        onednn = torch.backends.mkldnn
        if problem.flag("no_onednn"):
            _set_for(stack, onednn, "enabled", False)
        if problem.flag("no_nnpack"):
            stack.enter_context(torch.backends.nnpack.flags(enabled=False))  # type: ignore[no-untyped-call, unused-ignore]
        if problem.flag("low_precision"):
            for kind in ("conv", "matmul"):
                _set_for(stack, getattr(onednn, kind), "fp32_precision", "bf16")
        torch.manual_seed(0)
        workload = BUILDERS[problem.op](problem)
        problem.finish()
        yield replace(workload, op=problem.op)


def _set_for(stack: ExitStack, owner: object, name: str, value: object) -> None:
    stack.callback(setattr, owner, name, getattr(owner, name))
    setattr(owner, name, value)
