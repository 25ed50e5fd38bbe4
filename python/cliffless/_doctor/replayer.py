"""The process that replay.py starts. It writes one line for each call that it could time."""

import contextlib
import importlib
import json
import statistics
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch

from .. import _api, _core
from .._bench.race import burst
from .equivalents import Arguments, call_of, equivalents
from .optimizers import time_steps

BURST_SECONDS = 0.03
ROUNDS = 3
LONGEST_SMALL_CALL, LONGEST_REWRITTEN = 2e-3, 2  # seconds


def _tensor(argument: dict[str, Any], folder: Path, denormals: float) -> torch.Tensor:
    """Has the recorded layout. Its values are random, or repeat the recorded sample."""
    dtype, sizes, strides = (
        getattr(torch, argument["dtype"]),
        argument["sizes"],
        argument["strides"],
    )
    span = 1 + sum(max(size - 1, 0) * stride for size, stride in zip(sizes, strides, strict=True))
    if argument["sample"]:
        values = torch.frombuffer(
            bytearray((folder / argument["sample"]).read_bytes()), dtype=dtype
        )
    else:
        values = (
            (0.5 + torch.rand(min(span, 1_000_003))).to(dtype)
            if sizes
            else torch.ones(1, dtype=dtype)
        )
        if denormals and dtype.is_floating_point:
            values[torch.rand(len(values)) < denormals] = torch.finfo(dtype).tiny / 16
    lead = min(argument["offset"], 64 + argument["offset"] % 64)
    memory = torch.cat([values.new_zeros(lead), *[values] * -(-span // len(values))])
    return memory.as_strided(sizes, strides, lead)


def _rebuilt(site: dict[str, Any], folder: Path, denormals: float = 0) -> tuple[Any, Arguments]:
    def rebuild(argument: dict[str, Any]) -> object:
        nonlocal denormals
        if argument["items"]:
            return [rebuild(item) for item in argument["items"]]
        if not argument["dtype"]:
            return json.loads(argument["literal"])
        # In one tensor only: a product of two denormals is plain zero.
        share, denormals = denormals, 0
        return _tensor(argument, folder, share)

    namespace, name = site["op"].split("::")
    if namespace == "torchvision":
        importlib.import_module(namespace)
    op = getattr(getattr(getattr(torch.ops, namespace), name), site["overload"] or "default")
    names = [formal.name for formal in op._schema.arguments]
    return op, dict(zip(names, map(rebuild, site["arguments"]), strict=True))


@contextlib.contextmanager
def _threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _time(site: dict[str, Any], folder: Path) -> dict[str, object]:
    torch.set_num_threads(site["threads"])
    torch.backends.mkldnn.enabled = site["onednn"]
    op, arguments = _rebuilt(site, folder)
    call = partial(call_of, op, arguments)
    as_it_ran = _api.enabled if site["cliffless"] else contextlib.nullcontext
    sides: dict[str, tuple[Callable[[], Any], Callable[[], object]]] = {}
    if not site["cliffless"]:
        sides["pooled"] = (lambda: _api.enabled(exclude=_core.algorithms()), call)
        sides["ours"] = (_api.enabled, call)
    sides["stock"] = (contextlib.nullcontext, call)
    if site["retune"]:
        sides["retuned"] = (lambda: _threads(site["retune"]), call)
    if site["denormal_share"] > 0.05:
        sides["denormal"] = (
            contextlib.nullcontext,
            partial(call_of, *_rebuilt(site, folder, site["denormal_share"])),
        )

    each = site["host"] / site["calls"]
    if site["threads"] > 1 and each < LONGEST_SMALL_CALL:
        sides["serial"] = (lambda: _threads(1), call)
    others = {
        other.advice: other
        for other in (equivalents(op, arguments) if each < LONGEST_REWRITTEN else [])
    }
    sides |= {advice: (contextlib.nullcontext, other.call) for advice, other in others.items()}

    slow = each > 0.2
    times: dict[str, list[float]] = {name: [] for name in sides}
    algorithm = "stock"
    with as_it_ran():
        for _ in range(1 if slow else ROUNDS):
            for name, (setting, function) in list(sides.items()):
                with setting():
                    if name in ("ours", "pooled") or not (slow or times[name]):
                        function()  # fills the pool, and settles the plan
                    _api.reset_stats()
                    times[name].append(burst(function, BURST_SECONDS))
                if name == "ours":
                    algorithm = next(
                        (row.algorithm for row in _api.stats() if row.algorithm != "stock"), "stock"
                    )
                if name in others and times[name][-1] > times["stock"][-1]:
                    del sides[name]
    found: dict[str, Any] = {name: statistics.median(t) for name, t in times.items()}
    if others:
        better, advice = min((found.pop(advice), advice) for advice in others)
        tried = " or ".join(dict.fromkeys(other.kind for other in others.values()))
        found |= {"better": better, "advice": advice, "tried": tried}
    return {"algorithm": algorithm, **found}


def main(folder: Path) -> None:
    torch.set_grad_enabled(False)
    with (folder / "replays").open("a") as results:
        for request in json.loads((folder / "requests").read_text()):
            # Made-up values do not suit every op.
            with contextlib.suppress(
                RuntimeError, ValueError, TypeError, IndexError, AttributeError, ImportError
            ):
                times = _time(request, folder) if "op" in request else time_steps(request)
                print(json.dumps([request["key"], times]), file=results, flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
