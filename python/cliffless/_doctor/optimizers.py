"""Optimisers that could be fused: a program describes its own, and the replayer times stand-ins."""

import json
import os
import statistics
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook
from torch.utils.hooks import RemovableHandle

from .._bench.race import burst

FUSABLE = ("Adam", "AdamW", "SGD", "Adagrad")
MOST_ELEMENTS = 20_000_000  # in a replay


def watch(folder: str) -> RemovableHandle:
    seen: weakref.WeakSet[torch.optim.Optimizer] = weakref.WeakSet()

    def describe(optimizer: torch.optim.Optimizer, *_: object) -> None:
        if torch.compiler.is_compiling() or optimizer in seen:
            return
        seen.add(optimizer)
        name = type(optimizer).__name__
        if name not in FUSABLE or type(optimizer) is not getattr(torch.optim, name):
            return
        group = optimizer.param_groups[0]
        weights = [p for it in optimizer.param_groups for p in it["params"] if p.requires_grad]
        if (
            not weights
            or group.get("fused")
            or not all(p.is_cpu and (p.grad is None or not p.grad.is_sparse) for p in weights)
        ):
            return
        options = {key: value for key, value in group.items() if isinstance(value, int | float)}
        shapes = [(list(p.shape), str(p.dtype).removeprefix("torch.")) for p in weights]
        with suppress(OSError):
            described = {
                "key": name,
                "options": options,
                "weights": shapes,
                "threads": torch.get_num_threads(),
            }
            Path(folder, f"{os.getpid()}-{name}.optimizer").write_text(json.dumps(described))

    return register_optimizer_step_pre_hook(describe)


def time_steps(described: dict[str, Any]) -> dict[str, object]:
    torch.set_num_threads(described["threads"])
    weights, room = [], MOST_ELEMENTS
    for shape, dtype in described["weights"]:
        if room > 0:
            weight = torch.rand(min(torch.Size(shape).numel(), room), dtype=getattr(torch, dtype))
            weight.grad = torch.rand_like(weight)
            weights.append(weight)
            room -= weight.numel()
    kind = getattr(torch.optim, described["key"])
    plain, fused = kind(weights), kind(weights, fused=True)
    plain.param_groups[0] |= described["options"]
    fused.param_groups[0] |= described["options"] | {"fused": True, "foreach": None}
    rounds = [[burst(optimizer.step, 0.03) for optimizer in (plain, fused)] for _ in range(4)]
    stock, better = map(statistics.median, zip(*rounds[1:], strict=True))
    advice = f"Write `torch.optim.{described['key']}(..., fused=True)`."
    return {"stock": stock, "better": better, "advice": advice}
