"""The same call gives the same bits: through contests, backward passes and autocast."""

import json
import textwrap

import pytest
import torch
from torch.utils._pytree import tree_leaves

import cliffless
from cliffless._bench.workloads import prepared
from support import algorithms, python
from test_bench import CANONICAL


def test_a_problem_changes_its_algorithm_once_at_most():
    program = """
        import json, random, torch, cliffless
        import torch.nn.functional as F
        cliffless.enable()
        random.seed(0)
        changes = []
        for _ in range(12):
            c, n = random.randint(4, 40), random.randint(8, 48)
            x, w, a = torch.randn(2, c, n, n), torch.randn(c, c, 3, 3), torch.randn(4 * n, 9 * c)
            call = random.choice([
                lambda: F.conv2d(x, w),
                lambda: a @ a.T,
                lambda: F.interpolate(x, (50, 31), mode="bicubic"),
            ])
            last, count = call(), 0
            for _ in range(1000):
                now = call()
                count, last = count + (not torch.equal(now, last)), now
            changes.append(count)
        print(json.dumps(changes))
    """
    result = python("-c", program, env={"CLIFFLESS_VERBOSE": 1})
    assert max(json.loads(result.stdout)) <= 1
    assert "(measured)" in result.stderr


# No estimate of ours is far below stock's for this convolution, so stock serves it at first. It
# does so through a kernel that is planted here.
PLANTED = """
import functools, json, time, warnings, torch, cliffless
from torch.utils.checkpoint import checkpoint
warnings.simplefilter("ignore")
torch.manual_seed(0)
x, weight = torch.randn(2, 32, 40, 40), torch.randn(32, 32, 1, 1, requires_grad=True)
x, weight = (t.contiguous(memory_format=torch.channels_last) for t in (x, weight))
def plant(change):
    def kernel(x, weight, bias, padding, stride, dilation, groups):
        exact = torch.einsum("nchw,oc->nohw", x.double(), weight.double()[:, :, 0, 0])
        return change(exact.float().contiguous(memory_format=torch.channels_last))
    plant.library = torch.library.Library("aten", "IMPL")
    plant.library.impl("mkldnn_convolution", kernel, "CPU")
def convolve(x=x):
    return torch.conv2d(x, weight)
def served():
    return sorted({row.algorithm == "stock" for row in cliffless.stats() if row.op == "conv"})
torch.set_num_threads(2)
cliffless.enable()
"""


def run_planted(program):
    if not torch.backends.mkldnn.is_available():
        pytest.skip("the fault is planted in oneDNN's kernel")
    result = python("-c", PLANTED + textwrap.dedent(program))
    return json.loads(result.stdout), result.stderr


@pytest.mark.parametrize("gradients", [True, False], ids=["grad", "no_grad"])
@pytest.mark.parametrize("nesting", [[False], [True], [True, False], [True, True]], ids=str)
def test_a_checkpoint_is_computed_again_with_the_same_bits(nesting, gradients):
    """Two forward passes are always under way, as in a pipeline."""
    program = f"""
        plant(lambda y: time.sleep(0.003) or y)
        def begin():
            seen = []
            def region(x):
                with torch.set_grad_enabled({gradients} and torch.is_grad_enabled()):
                    y = convolve(x)
                seen.append(y.detach())
                return (x * y).sum()
            for reentrant in reversed({nesting}):
                region = functools.partial(checkpoint, region, use_reentrant=reentrant)
            return region(x.clone().requires_grad_()), seen
        waiting, same = [begin()], []
        for _ in range(90):
            waiting.append(begin())
            loss, seen = waiting.pop(0)
            loss.backward()
            same += [torch.equal(seen[0], again) for again in seen[1:]]
        print(json.dumps([all(same), served()]))
    """
    assert run_planted(program)[0] == [True, [False, True]]


@pytest.mark.parametrize("fault", ["y * torch.nan", "y * 1.01", "y.roll(1, 3)"])
def test_the_reference_overrules_stock_with_one_warning(fault):
    program = f"""
        plant(lambda y: time.sleep(0.003) or {fault})
        with torch.no_grad():
            for other in (x, x[:1]):
                results = [convolve(other) for _ in range(60)]
        cliffless.disable()
        exact = torch.conv2d(other.double(), weight.double())
        print(json.dumps([torch.allclose(results[-1].double(), exact, atol=1e-4), served()]))
    """
    found, said = run_planted(program)
    assert found == [True, [False, True]]
    assert said.count("PyTorch's own kernel is far from the float64 result") == 1


def test_the_check_notices_a_result_of_nans():
    program = """
        plant(lambda y: y * torch.nan)
        cliffless._core.set_auditing(True)
        with cliffless.force("conv", "gemm"):
            convolve()
        print(json.dumps(cliffless._core.audit()[0]))
    """
    assert run_planted(program)[0] == float("inf")


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize("text", CANONICAL, ids=lambda text: text.split()[0])
def test_every_hook_gives_stocks_dtype_under_autocast(text, dtype):
    op, _, *words = text.split()
    dtypes = {}
    with prepared(" ".join([op, "f32", *words])) as work:
        for algorithm in ["stock", *algorithms(op)]:
            with cliffless.force(op, algorithm), torch.autocast("cpu", dtype):
                results = tree_leaves(work.call())
            dtypes[algorithm] = [x.dtype for x in results if x is not None]
    assert all(found == dtypes["stock"] for found in dtypes.values()), dtypes
