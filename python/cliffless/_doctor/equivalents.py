"""Other ways to write a call. Each includes its conversions, and is checked before it is timed."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

Arguments = dict[str, Any]  # by the names in the op's schema


@dataclass(frozen=True)
class Equivalent:
    kind: str
    advice: str
    call: Callable[[], object]


def call_of(op: Any, arguments: Arguments) -> object:
    formals = op._schema.arguments
    positional = [arguments[formal.name] for formal in formals if not formal.kwarg_only]
    return op(
        *positional,
        **{formal.name: arguments[formal.name] for formal in formals if formal.kwarg_only},
    )


def _layouts(op: Any, arguments: Arguments) -> Iterator[Equivalent]:
    tensors = {name: x for name, x in arguments.items() if isinstance(x, torch.Tensor) and x.dim()}
    # A program has no line for the arguments of a backward op.
    if not tensors or op._schema.is_mutable or "backward" in op._schema.name:
        return

    def changing(
        name: str, code: str, change: Callable[[torch.Tensor], torch.Tensor]
    ) -> Equivalent:
        which = "its input" if name in ("self", "input") else f"its `{name}`"
        return Equivalent(
            "another layout",
            f"Where `x` is {which}, write `{code}`.",
            lambda: call_of(op, arguments | {name: change(tensors[name])}),
        )

    for name, x in tensors.items():
        if not x.is_contiguous():
            yield changing(name, "x.contiguous()", torch.Tensor.contiguous)
    name, x = next(iter(tensors.items()))
    layout = {4: torch.channels_last, 5: torch.channels_last_3d}.get(x.dim())
    if layout and not x.is_contiguous(memory_format=layout):
        yield changing(
            name,
            f"x.contiguous(memory_format={layout})",
            lambda x: x.contiguous(memory_format=layout),
        )
    dim = arguments.get("dim")
    dim = dim[0] if isinstance(dim, list) and len(dim) == 1 else dim
    if isinstance(dim, int) and x.stride(dim) != 1:
        code = f"x.movedim({dim}, -1).contiguous().movedim(-1, {dim})"
        yield changing(name, code, lambda x: x.movedim(dim, -1).contiguous().movedim(-1, dim))
    if isinstance(dim, int) and x.stride(dim) == 1 and x.dim() > 1:
        code = f"x.movedim({dim}, 0).contiguous().movedim(0, {dim})"
        yield changing(name, code, lambda x: x.movedim(dim, 0).contiguous().movedim(0, dim))


def _dtypes(op: Any, arguments: Arguments) -> Iterator[Equivalent]:
    """Never a narrower one, which would lower the precision."""
    first = next((x for x in tree_leaves(arguments) if isinstance(x, torch.Tensor)), None)
    if first is None or op._schema.is_mutable:
        return
    narrow = first.dtype
    if narrow.is_complex or narrow in (torch.float32, torch.float64):
        return
    wide, method, digits = (
        (torch.float32, "float", 24) if narrow.itemsize <= 2 else (torch.float64, "double", 53)
    )

    def convert(values: Any, old: torch.dtype, new: torch.dtype) -> Any:
        return tree_map_only(torch.Tensor, lambda x: x.to(new) if x.dtype == old else x, values)

    advice = (
        f"Pass `.{method}()` of its {narrow} arguments, and call `.to({narrow})` on the result."
    )
    if not narrow.is_floating_point:
        advice += f" That is exact for values below 2^{digits}."
    yield Equivalent(
        "another dtype",
        advice,
        lambda: convert(call_of(op, convert(arguments, narrow, wide)), wide, narrow),
    )


def _other_ops(op: Any, arguments: Arguments) -> Iterator[Equivalent]:
    name = op._schema.name.removeprefix("aten::").strip("_").removesuffix("_impl")
    if name == "index_put" and arguments["accumulate"]:
        x, (*skipped, index), values = (arguments[key] for key in ("self", "indices", "values"))
        if index is not None and all(other is None for other in skipped) and index.dim() == 1:
            dim, shape = len(skipped), list(x.shape)
            shape[dim] = len(index)
            method = "index_add_" if op._schema.is_mutable else "index_add"
            yield Equivalent(
                "`index_add`",
                f"Write `x.{method}({dim}, index, values)`. If this is the gradient of `x[index]`, "
                f"write `x.index_select({dim}, index)` for that. Neither takes a negative index.",
                lambda: getattr(x, method)(dim, index, values.expand(shape)),
            )


def _agree(first: object, second: object) -> bool:
    ours, theirs = tree_leaves(first), tree_leaves(second)
    if len(ours) != len(theirs):
        return False
    for a, b in zip(ours, theirs, strict=True):
        if not isinstance(a, torch.Tensor) or not isinstance(b, torch.Tensor):
            continue
        if (a.shape, a.dtype) != (b.shape, b.dtype):
            return False
        if not (a.is_floating_point() or a.is_complex()):
            if not torch.equal(a, b):
                return False
            continue
        allowed = 1e-4 if a.dtype.itemsize > 2 else 0.05
        a, b = (
            x.to(torch.promote_types(x.dtype, torch.float64)).nan_to_num(0, 0, 0) for x in (a, b)
        )
        if (a - b).norm() > allowed * b.norm():
            return False
    return True


def equivalents(op: Any, arguments: Arguments) -> list[Equivalent]:
    """Those that run, and give the call's own result."""

    def result_of(call: Callable[[], object]) -> object:
        torch.manual_seed(0)
        if not op._schema.is_mutable:
            return call()
        target = next(iter(arguments.values()))
        before = target.clone()
        try:
            return tree_map_only(torch.Tensor, torch.clone, call())
        finally:
            target.copy_(before)

    offered = [it for source in (_layouts, _dtypes, _other_ops) for it in source(op, arguments)]
    expected = result_of(partial(call_of, op, arguments)) if offered else None
    found = []
    for equivalent in offered:
        with suppress(RuntimeError, IndexError):  # the op has no kernel for that
            if _agree(result_of(equivalent.call), expected):
                found.append(equivalent)
    return found
