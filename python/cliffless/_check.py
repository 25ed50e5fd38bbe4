"""`cliffless info --check`: each algorithm against its op's float64 reference, on this machine."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

from . import _api, _core
from ._bench.problem import ProblemError
from ._bench.workloads import prepared

CONVOLUTIONS = (
    "x=2x16x14x15 w=16x16x3x3 padding=1",
    "x=2x16x14x15 w=16x1x3x3 padding=1 layout=channels_last",
    "x=2x16x7x9 w=24x16x1x1",
    "x=9x4x30 w=5x4x5",
)
# Between them, every algorithm takes one. Their sizes leave ragged edges.
PROBLEMS = (
    *(
        f"{op} {shapes}"
        for op in ("conv", "conv_backward_input", "conv_backward_weight")
        for shapes in CONVOLUTIONS
    ),
    "layer x=2x16x14x15 w=16x16x3x3 padding=1 shift activation",
    "layer x=2x16x14x15 w=16x1x3x3 padding=1",
    "layer x=9x40 w=24x40 shift residual",
    "matmul a=37x70 b=70x45",
    "matmul a=3x70 b=70x45 b_layout=columns",
    "matmul a=3x70 b=70x45",
    "matmul bf16 a=37x70 b=70x45",
    "matmul a=99x3x4 b=99x4x3",
    "matmul i32 a=37x70 b=70x45",
    "attention q=2x4x30x16 v=2x2x50x16 mask=keys",
    "attention q=2x4x1x16 v=2x2x50x16",
    "attention_backward q=1x2x40x16 v=1x2x40x16 causal",
    "recurrent function=gru y=9x2x20",
    "batch_norm x=4x3x9x7 training layout=sliced",
    "batch_norm x=4x9x5x5",
    "batch_norm_backward x=4x3x9x7 grad_input",
    "normalize function=softmax x=9x5x300 dim=1",
    "normalize function=layer_norm x=500x21 dim=1",
    "affine_grid grid=2x15x16x2",
    *(
        f"{op} {shapes} layout={layout}"
        for layout in ("contiguous", "channels_last")
        for op, shapes in (
            ("grid_sample", "x=2x9x20x21 size=15x19"),
            ("warp_affine", "x=2x9x20x21 size=15x19"),
            ("grid_sample_backward", "x=2x9x20x21 size=15x19 grad_input grad_grid"),
            ("resize", "x=2x9x20x21 size=15x39 mode=cubic"),
            ("resize_backward", "x=2x9x20x21 size=15x39 mode=linear"),
            ("avg_pool", "x=2x9x20x21 window=3x3 stride=2x2"),
            ("avg_pool_backward", "x=2x9x20x21 window=3x3 stride=2x2"),
            ("max_pool", "x=2x9x20x21 window=3x3 stride=2x2"),
        )
    ),
    "max_pool x=2x3x30x30 adaptive=7x4",
    "max_pool_backward x=2x9x20x21 window=3x3 stride=2x2",
    "roi_align x=2x9x20x21 boxes=15 size=3",
    "roi_align_backward x=2x9x20x21 boxes=15 size=3",
    "nms boxes=300",
    "nonzero x=90x110",
    "masked_select x=90x110",
    "activation function=gelu size=10001",
    "activation bf16 function=silu size=300001",
    "elementwise function=log1p size=10001",
    "elementwise f16 function=log1p size=300001",
    "elementwise i64 function=mul size=4000x3 a=2x1 b=0x1",
    "copy size=3x4000 a=1x2 a_dtype=u8",
    "cat size=100x90x3 dim=2 pieces=3",
    "rearrange function=reflect x=2x3x40x50 y=2x3x43x54",
    "gather x=2x9x2000 dim=1 count=3",
    "gather x=900x20 dim=0 count=700 index_layout=expanded indexing",
    "scatter function=sum y=50x40 dim=0 count=600 slices",
    "scatter function=amax y=50x40 dim=0 count=600",
    "reduce function=var x=8x3x2000 dim=0x2",
    "extremum function=max x=2x3x2000 dim=1",
    "scan function=cumsum x=90x200 dim=0",
    "sort function=sort x=900x13 dim=1",
    "sort function=topk x=90x200 dim=1 k=5",
    "unique i64 x=9000x1 inverse",
    "search function=right x=90x200 list=33",
    "histogram x=90x200 bins=64",
    "random function=normal count=20000",
    "distance a=1x90x20 b=1x70x20 order=1",
    "solve f64 function=solve count=1000 order=3 columns=2",
)
# Relative L2, by the size of a float. A fault is off by far more.
TOLERANCES = {2: 1e-2, 4: 1e-4, 8: 1e-9}
ON_GPUS = ("cuda", "metal", "opencl")


def same_view_on(device: str, x: torch.Tensor) -> torch.Tensor:
    """Of a copy of its whole storage. `to` would drop its gaps and its offset."""
    whole = x.as_strided([x.untyped_storage().nbytes() // x.element_size()], [1], 0)
    return whole.to(device, copy=True).as_strided(x.shape, x.stride(), x.storage_offset())


class _OnDevice(TorchFunctionMode):
    """Makes each call on the same views of a device's memory, and fetches its results."""

    def __init__(self, device: str) -> None:
        super().__init__()
        self._move = partial(same_view_on, device)

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function.__name__ == "__get__":  # such as `x.device`
            return function(*args)
        args, kwargs = tree_map_only(torch.Tensor, self._move, (args, kwargs or {}))
        return tree_map_only(torch.Tensor, torch.Tensor.cpu, function(*args, **kwargs))


@dataclass
class _Score:
    has_run: bool = False
    failures: list[str] = field(default_factory=list)


def _results(text: str, algorithm: str, device: str) -> list[torch.Tensor] | None:
    """None if the algorithm did not take the problem."""
    with prepared(text) as work, _api.force(work.op, algorithm):
        _api.reset_stats()
        with nullcontext() if device == "cpu" else _OnDevice(device):
            result = work.call()
        ran = any((row.op, row.algorithm) == (work.op, algorithm) for row in _api.stats())
    return [x for x in tree_leaves(result) if isinstance(x, torch.Tensor)] if ran else None


def _error(ours: torch.Tensor, exact: torch.Tensor) -> float:
    """As a multiple of what is allowed."""
    if (ours.shape, ours.dtype) != (exact.shape, exact.dtype):
        return math.inf
    if not exact.is_floating_point():
        return 0 if torch.equal(ours, exact) else math.inf
    alike = (ours == exact) | (ours.isnan() & exact.isnan())
    gap = (ours.double() - exact.double()).masked_fill(alike, 0).norm()
    size = exact.double().nan_to_num(0, 0, 0).norm().clamp(min=1e-300)
    return float((gap / size).nan_to_num(math.inf, math.inf)) / TOLERANCES[exact.element_size()]


def _score(texts: list[str], algorithm: str, device: str) -> _Score:
    score = _Score()
    for text in texts:
        try:
            if (ours := _results(text, algorithm, device)) is None:
                continue
            exact = _results(text, "reference", "cpu")
            if exact is None:
                raise RuntimeError("the reference did not run")
            # What a device keeps for its backward pass is its own affair.
            compared = len(exact) if device == "cpu" else 1
            error = max(map(_error, ours[:compared], exact))
        except ProblemError:  # torchvision is not installed
            return _Score()
        except Exception as problem:
            score.failures.append(f"`{text}`: {str(problem).strip().partition(chr(10))[0]}")
            continue
        score.has_run = True
        if error > 1:
            score.failures.append(f"`{text}`: {error:.3g} times the allowed error")
    # A GPU kernel that fails to compile or to launch leaves its calls to stock.
    if texts and not (score.has_run or score.failures) and algorithm in ON_GPUS:
        score.failures.append(f"{texts[0].split()[0]}: it did not run; a warning says why")
    return score


def _places() -> dict[str, str]:
    """For the algorithms that need a GPU and have one, the device of their tensors."""
    places: dict[str, str] = {}
    if torch.cuda.is_available():
        places |= {"cuda": "cuda", "lowering": "cuda"}
    if torch.backends.mps.is_available():
        places |= {"metal": "mps", "lowering": "mps"}
    if any("used with --gpu" in line for line in _core.opencl_devices()):
        places["opencl"] = "cpu"
    return places


def check(places: dict[str, str] | None = None) -> bool:
    """Prints each result as it comes, so that a crash shows where it was. True if none failed."""
    places = _places() if places is None else places
    absent = [name for name in (*ON_GPUS, "lowering") if name not in places]
    passed, failures, untested = 0, [], []
    print("\neach algorithm against its float64 reference")
    for op, algorithms in _core.algorithms().items():
        texts = [text for text in PROBLEMS if text.split()[0] == op]
        print(f"  {op:22}", end="", flush=True)
        for algorithm in algorithms:
            if algorithm in ("stock", "reference", *absent):
                continue
            print(f" {algorithm}", end="", flush=True)
            score = _score(texts, algorithm, places.get(algorithm, "cpu"))
            failures += [f"{algorithm} on {failure}" for failure in score.failures]
            if score.failures:
                print(" (FAILED)", end="")
            elif score.has_run:
                passed += 1
            else:
                print(" (not run)", end="")
                untested.append(f"{op} {algorithm}")
        print()
    print(f"\n{passed} algorithms passed, and {len(failures)} checks failed.")
    for failure in failures:
        print(f"FAILED: {failure}")
    if untested:
        print(f"Took no problem on this machine: {', '.join(untested)}")
    if absent:
        print(f"No device for: {', '.join(absent)}")
    return not failures
