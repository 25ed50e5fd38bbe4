"""What the tests share: random layouts, the comparison with stock, and child processes."""

import contextlib
import functools
import os
import random
import subprocess
import sys
import textwrap

import pytest
import torch

import cliffless
from cliffless import _core

TOLERANCE = {torch.float32: 2e-5, torch.float64: 1e-12, torch.float16: 1e-3, torch.bfloat16: 8e-3}


linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it needs what only Linux has")


def algorithms(op):
    """The SIMD kernels."""
    others = ("stock", "reference", "lowering", "opencl", "cuda", "metal")
    return [name for name in _core.algorithms()[op] if name not in others]


def any_dtype():
    return random.choice([torch.float32, torch.float32, torch.float64])


def any_float():
    return random.choice([any_dtype(), any_dtype(), random.choice([torch.float16, torch.bfloat16])])


def _normal(shape, dtype):
    if dtype.is_floating_point:
        return torch.randn(shape, dtype=dtype)
    return torch.randint(2 if dtype == torch.bool else 256, shape).to(dtype)


def near_edge(most):
    edge = random.choice([4, 8, 16]) * random.randint(1, 3) + random.randint(-1, 1)
    return min(random.choice([random.randint(1, most), edge]), most)


def any_layout(shape, dtype=torch.float32):
    """Normal values, or any bytes, in a random view."""
    shape = list(shape)
    rank = len(shape)
    kind = random.choice(
        ["plain", "plain", "last", "last", "offset", "sliced", "turned", "expanded"]
    )
    if kind == "offset":
        return _normal([shape[0] + 2, *shape[1:]], dtype)[2:]
    if kind == "sliced":
        steps = [random.choice([1, 1, 2]) for _ in shape]
        whole = _normal([n * step + 1 for n, step in zip(shape, steps, strict=True)], dtype)
        return whole[tuple(slice(1, None, step) for step in steps)]
    if kind == "expanded":
        return _normal([random.choice([n, n, 1]) for n in shape], dtype).expand(shape)
    order = list(range(rank))
    if kind == "turned":
        random.shuffle(order)
    elif kind == "last" and rank > 2:
        order = [0, *range(2, rank), 1]
    stored = _normal([shape[dim] for dim in order], dtype)
    return stored.permute([order.index(dim) for dim in range(rank)])


def twin(x):
    """The same view of a copy of its storage."""
    if not torch.is_tensor(x):
        return x
    storage = x.untyped_storage().clone()
    return x.new_empty(0).set_(storage, x.storage_offset(), x.shape, x.stride())


def calls(op, algorithm=None):
    rows = [row for row in cliffless.stats() if row.op == op]
    return sum(row.calls for row in rows if algorithm in (None, row.algorithm))


def distance(value, exact):
    """Relative L2 over the finite values. Tensors that are all rounding noise count as small."""
    finite = exact.isfinite()
    norm = max(float(exact[finite].norm()), 0.1 * exact.numel() ** 0.5)
    return float((value.double() - exact)[finite].norm()) / norm


def assert_same_strides(ours, stock, context=""):
    for size, a, b in zip(ours.shape, ours.stride(), stock.stride(), strict=True):
        assert size <= 1 or a == b or not ours.numel(), (
            f"strides {ours.stride()} and {stock.stride()}: {context}"
        )


def assert_same(ours, stock, exact, context=""):
    """Promise 1."""
    assert (ours.shape, ours.dtype) == (stock.shape, stock.dtype), context
    assert_same_strides(ours, stock, context)
    if not ours.is_floating_point():
        assert torch.equal(ours, stock), context
    elif ours.numel():
        assert torch.equal(ours.isnan(), exact.isnan()), context
        assert torch.equal(ours.isinf(), exact.isinf()), context
        assert distance(ours, exact) <= max(TOLERANCE[ours.dtype], 4 * distance(stock, exact)), (
            context
        )


def evaluate(function, inputs, gradients, plain_seed=False):
    """The results of `function`, followed by the gradients of the first for seeded weights."""
    inputs = [x.detach() if torch.is_tensor(x) else x for x in inputs]
    leaves = [
        x.requires_grad_()
        for x in inputs
        if gradients and torch.is_tensor(x) and x.is_floating_point()
    ]
    result = function(*inputs)
    results = [result] if torch.is_tensor(result) else list(result)
    if leaves:
        state = random.getstate()
        with torch.random.fork_rng(devices=[]):
            seed = any_layout(results[0].shape, torch.bfloat16).to(results[0].dtype)
        random.setstate(state)
        if plain_seed:  # stock misreads some layouts
            seed = seed.clone(memory_format=torch.contiguous_format)
        results += torch.autograd.grad(results[0], leaves, seed)
    return [x.detach() for x in results]


def check(function, inputs, forced, gradients=False, must_run=True):
    """Compares with stock and with float64, with `forced` mapping ops to algorithms.

    Returns whether all of those algorithms ran.
    """
    context = [(x.shape, x.stride(), x.dtype) if torch.is_tensor(x) else x for x in inputs]
    doubled = [
        x.double().contiguous() if torch.is_tensor(x) and x.is_floating_point() else x
        for x in inputs
    ]
    exact = evaluate(function, doubled, gradients, plain_seed=True)
    stock = evaluate(function, inputs, gradients)
    cliffless.reset_stats()
    with contextlib.ExitStack() as stack:
        for op, algorithm in forced.items():
            stack.enter_context(cliffless.force(op, algorithm))
        ours = evaluate(function, inputs, gradients)
    rows = [row.problem for row in cliffless.stats()]
    ran = all(calls(op, algorithm) > 0 for op, algorithm in forced.items())
    assert ran or not must_run, cliffless.stats()
    for number, triple in enumerate(zip(ours, stock, exact, strict=True)):
        assert_same(*triple, f"result {number} of {rows} on {context}")
    return ran


def assert_same_error(function):
    with pytest.raises(Exception) as stock:  # noqa: PT011
        function()
    with cliffless.enabled(), pytest.raises(stock.type) as ours:
        function()
    assert str(ours.value) == str(stock.value)


@functools.cache
def start_lazy_device():
    from torch._lazy import ts_backend

    ts_backend.init()


def start(*arguments, env=None, **options):
    """Starts this Python. Arguments of several lines are programs, and are dedented."""
    command = [sys.executable, *(textwrap.dedent(str(word)) for word in arguments)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    environment = {**os.environ, **{name: str(value) for name, value in (env or {}).items()}}
    return subprocess.Popen(command, env=environment, text=True, **pipes, **options)


def python(*arguments, stdin="", status=0, **options):
    with start(*arguments, **options) as process:
        try:
            out, err = process.communicate(stdin, timeout=400)
        finally:
            process.kill()
    assert process.returncode == status, out + err
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


def command(*arguments, **options):
    return python("-m", "cliffless", *arguments, **options)
