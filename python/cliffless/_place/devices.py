"""Which devices there are, how to wait for one, and their random states."""

import random
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import torch

CPU = torch.device("cpu")


def _module_of(kind: str) -> Any:
    return sys.modules.get("torch_xla") if kind == "xla" else getattr(torch, kind, None)


def present() -> list[torch.device]:
    """XLA counts once torch_xla is imported, since importing it claims the machine's TPUs."""
    found = []
    for kind in ("cuda", "mps", "xpu", torch._C._get_privateuse1_backend_name()):
        if (module := _module_of(kind)) and module.is_available():
            found += [torch.device(kind, index) for index in range(module.device_count())]
    return [*found, torch.device("xla", 0)] if _module_of("xla") else found


def chosen(names: Iterable[str | torch.device] | str | None) -> list[torch.device]:
    """The CPU comes first."""
    if names is None:
        return [CPU, *present()]
    found = [CPU]
    for name in [names] if isinstance(names, str | torch.device) else names:
        try:
            device = torch.device(name)
        except (RuntimeError, TypeError) as error:
            raise ValueError(f"{name!r} is no device of this PyTorch, such as 'cuda:0'") from error
        if device.type != "cpu" and device not in found:
            found.append(device)
    return found


def flush(device: torch.device) -> None:
    """Starts the graph that a lazy device has recorded. Each download would else run its own."""
    if device.type == "xla":
        _module_of("xla").sync()
    elif device.type == "lazy":
        from torch import _lazy

        _lazy.mark_step()


def wait(device: torch.device) -> None:
    if device.type == "xla":
        _module_of("xla").sync(wait=True)
    elif device.type == "lazy":
        flush(device)
    elif device.type != "cpu":
        torch.accelerator.synchronize(device)


def _keep_state_of(device: torch.device, stack: ExitStack) -> None:
    if device.type == "xla":
        model = sys.modules["torch_xla.core.xla_model"]
        stack.callback(model.set_rng_state, model.get_rng_state(str(device)), str(device))
    elif hasattr(module := _module_of(device.type), "get_rng_state"):
        state = module.get_rng_state(device)

        @stack.callback
        def restore() -> None:
            with suppress(RuntimeError):  # it failed meanwhile, and was reported as skipped
                module.set_rng_state(state, device)


@contextmanager
def random_state_kept(devices: list[torch.device]) -> Iterator[None]:
    with ExitStack() as stack:
        stack.callback(torch.set_rng_state, torch.get_rng_state())
        stack.callback(random.setstate, random.getstate())
        if numpy := sys.modules.get("numpy"):
            stack.callback(numpy.random.set_state, numpy.random.get_state())
        for device in devices:
            with suppress(Exception):  # a device that cannot start is reported when it is timed
                _keep_state_of(device, stack)
        yield
