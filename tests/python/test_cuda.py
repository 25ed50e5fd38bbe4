"""What only a real CUDA device can show. test_gpu.py has the same rules on its stand-in."""

import pytest
import torch
import torch.nn.functional as F

import cliffless
from support import calls, python

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


def resize(x):
    return F.interpolate(x, (300, 300), mode="bicubic")


def test_a_kernel_runs_on_the_current_stream():
    x = torch.zeros(8, 3, 200, 200, device="cuda")
    torch.cuda.synchronize()
    with cliffless.force("resize", "cuda"), torch.cuda.stream(torch.cuda.Stream()):
        resize(x)  # compiles it
        torch.cuda._sleep(10**8)
        total = resize(x.add_(1)).mean().item()
    assert (total, calls("resize", "cuda")) == (pytest.approx(1), 2)


def test_a_contest_ends_and_changes_the_result_once_at_most():
    program = """
        import time, torch, cliffless
        x = torch.rand(16, 3, 400, 400, device="cuda")
        resize = lambda: torch.nn.functional.interpolate(x, (300, 300), mode="bicubic")
        expected = last = resize()
        cliffless.enable()
        changes, deadline = 0, time.monotonic() + 15
        while time.monotonic() < deadline:
            now = resize()
            changes, last = changes + (not torch.equal(now, last)), now
        torch.testing.assert_close(last, expected, atol=1e-4, rtol=0)
        print(changes)
    """
    result = python("-c", program, env={"CLIFFLESS_VERBOSE": 1})
    assert "cuda took" in result.stderr
    assert int(result.stdout) <= 1


@pytest.mark.parametrize("algorithm", [None, "cuda"])
def test_graph_capture(algorithm):
    x, graph = torch.rand(4, 3, 100, 100, device="cuda"), torch.cuda.CUDAGraph()
    with cliffless.force("resize", algorithm) if algorithm else cliffless.enabled():
        resize(x)
        with torch.cuda.graph(graph):
            results = [resize(x) for _ in range(100)]
    x.uniform_()
    graph.replay()
    torch.testing.assert_close(results[-1], resize(x), atol=1e-4, rtol=0)
