"""The process that replay.py starts. It writes one line for each call that it could time."""

import contextlib
import importlib
import json
import statistics
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

from .. import _api, _core
from .._bench.race import burst

BURST_SECONDS = 0.03
ROUNDS = 3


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


def _call(site: dict[str, Any], folder: Path, denormals: float = 0) -> Callable[[], object]:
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
    pairs = list(zip(op._schema.arguments, map(rebuild, site["arguments"]), strict=True))
    positional = [value for formal, value in pairs if not formal.kwarg_only]
    named = {formal.name: value for formal, value in pairs if formal.kwarg_only}
    return lambda: op(*positional, **named)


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
    call = _call(site, folder)
    as_it_ran = _api.enabled if site["cliffless"] else contextlib.nullcontext
    sides: dict[str, tuple[Callable[[], Any], Callable[[], object]]] = {}
    if not site["cliffless"]:
        sides["pooled"] = (lambda: _api.enabled(exclude=_core.algorithms()), call)
        if site["covered"]:
            sides["ours"] = (_api.enabled, call)
    sides["stock"] = (contextlib.nullcontext, call)
    if site["retune"]:
        sides["retuned"] = (lambda: _threads(site["retune"]), call)
    if site["denormal_share"] > 0.05:
        sides["denormal"] = (contextlib.nullcontext, _call(site, folder, site["denormal_share"]))

    slow = site["host"] / site["calls"] > 0.2
    times: dict[str, list[float]] = {name: [] for name in sides}
    algorithm = "stock"
    with as_it_ran():
        for _ in range(1 if slow else ROUNDS):
            for name, (setting, function) in sides.items():
                with setting():
                    if name in ("ours", "pooled") or not slow:
                        function()  # fills the pool, and settles the plan
                    _api.reset_stats()
                    times[name].append(burst(function, BURST_SECONDS))
                if name == "ours":
                    algorithm = next(
                        (row.algorithm for row in _api.stats() if row.algorithm != "stock"), "stock"
                    )
    return {"algorithm": algorithm, **{name: statistics.median(t) for name, t in times.items()}}


def main(folder: Path) -> None:
    torch.set_grad_enabled(False)
    with (folder / "replays").open("a") as results:
        for site in json.loads((folder / "requests").read_text()):
            # Made-up values do not suit every op.
            with contextlib.suppress(
                RuntimeError, ValueError, TypeError, IndexError, AttributeError, ImportError
            ):
                print(json.dumps([site["key"], _time(site, folder)]), file=results, flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
