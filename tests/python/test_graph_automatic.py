"""`--graph`, which captures modules with no edit to the program."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

import cliffless
from cliffless._graph import automatic
from graph_support import assert_like_eager
from support import calls, command, python

PROGRAM = """
    import time, torch, cliffless
    model = torch.nn.Sequential(*(torch.nn.Linear(32, 32) for _ in range(20)))
    x, end = torch.rand(4, 32), time.monotonic() + 100
    with torch.inference_mode():
        first = model(x)
        while not any(row.op == "layer" for row in cliffless.stats()):
            assert time.monotonic() < end
            torch.testing.assert_close([model(x) for _ in range(100)][-1], first)
"""


@pytest.fixture
def said(monkeypatch):
    """What --verbose would print. A capture costs nothing here, and no graph loses."""
    lines = []
    monkeypatch.setattr(automatic, "explain", lines.append)
    monkeypatch.setattr(automatic, "CAPTURE_SECONDS", 0)
    monkeypatch.setattr(automatic, "CAPTURE_SECONDS_PER_MODULE", 0)
    monkeypatch.setattr(automatic, "LOSING_RATIO", float("inf"))
    torch._dynamo.reset()
    with cliffless.enabled(graph=True), cliffless.force("layer", "prepacked"), torch.no_grad():
        yield lines


def network():
    return nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 4))


def repeat(model, x, times=8):
    for _ in range(times):
        cliffless.reset_stats()
        result = model(x)
    return result


def test_the_outermost_module_is_captured(said):
    model, x = nn.Sequential(network(), nn.Tanh()), torch.randn(3, 8)
    result = repeat(model, x)
    assert calls("layer") == 2
    assert said == ["capturing Sequential"]
    assert_like_eager(result, model, x)


def test_a_module_that_has_not_paid_for_its_capture_stays_eager(said, monkeypatch):
    monkeypatch.setattr(automatic, "CAPTURE_SECONDS", 1e6)
    repeat(network(), torch.randn(3, 8), 50)
    assert (calls("layer"), said) == (0, [])


def test_calls_with_gradients_stay_eager(said):
    model, x = network(), torch.randn(3, 8)
    repeat(model, x)
    with torch.enable_grad():
        repeat(model, x).sum().backward()
    assert calls("layer") == 0
    assert model[0].weight.grad is not None


def test_the_parts_of_a_module_that_cannot_be_captured_are(said):
    class Chatty(nn.Module):
        def __init__(self):
            super().__init__()
            self.inner, self.signs = network(), []

        def forward(self, x):
            self.signs.append(1 if x.sum() > 0 else -1)
            return self.inner(x)

    model, x = Chatty(), torch.randn(3, 8)
    result = repeat(model, x, 16)
    assert calls("layer") == 2
    assert len(model.signs) == 16
    assert said[1].startswith("Chatty stays eager: ")
    assert_like_eager(result, model, x)


def test_a_module_that_keeps_recompiling_stays_eager(said):
    class Counting(nn.Linear):
        label = ""

        def forward(self, x):
            self.label += "x"
            return super().forward(x) * len(self.label)

    model, x = Counting(8, 8), torch.randn(3, 8)
    result = repeat(model, x, 30)
    assert said[-1] == "Counting stays eager: it keeps needing a new capture"
    torch.testing.assert_close(result, 30 * nn.Linear.forward(model, x))


def test_a_graph_that_loses_is_dropped(said, monkeypatch):
    monkeypatch.setattr(automatic, "LOSING_RATIO", 0)
    repeat(nn.Linear(8, 8), torch.randn(3, 8), 60)
    assert calls("layer") == 0
    assert said[-1].startswith("Linear stays eager: its graph takes")


def test_changing_shapes_keep_the_graph(said):
    model = network()
    first, last = ([*model[i].parameters()] for i in (0, 2))
    for shape in [(1, 5), (2, 5), (1, 9), (3, 7), (4, 1), (6, 11), (1, 5), (9, 2)]:
        x = torch.randn(*shape, 8)
        result = repeat(model, x)
        assert calls("layer") == 2
        torch.testing.assert_close(result, F.linear(F.linear(x, *first).relu(), *last))
    assert said == ["capturing Sequential"]


def test_a_hook_that_is_added_after_the_capture_runs(said):
    model, x = network(), torch.randn(3, 8)
    before = repeat(model, x)
    hook = model[2].register_forward_hook(lambda _, __, output: -output)
    torch.testing.assert_close(model(x), -before)
    hook.remove()
    torch.testing.assert_close(model(x), before)


def test_a_bad_input_raises_the_error_of_eager_and_keeps_the_graph(said):
    model, x = network(), torch.randn(3, 8)
    repeat(model, x)
    with pytest.raises(RuntimeError, match=r"^(addmm: )?mat1 and mat2 shapes cannot be multiplied"):
        model(torch.randn(3, 9))
    repeat(model, x)
    assert said == ["capturing Sequential"]


def test_a_captured_module_can_be_copied_and_saved(said, tmp_path):
    model, x = network(), torch.randn(3, 8)
    result = repeat(model, x)
    torch.save(model, tmp_path / "model.pt")
    torch.testing.assert_close(torch.load(tmp_path / "model.pt", weights_only=False)(x), result)


def test_a_captured_module_can_be_exported_and_traced(said):
    model, x = network(), torch.randn(3, 8)
    result = repeat(model, x)
    torch.testing.assert_close(torch.export.export(model, (x,)).module()(x), result)
    torch.testing.assert_close(torch.fx.symbolic_trace(model)(x), result)
    torch.testing.assert_close(torch.vmap(model)(x), result)
    torch.testing.assert_close(torch.compile(model, backend="eager")(x), result)


def test_a_dispatch_mode_sees_the_ops_of_a_captured_module(said):
    model, x = network(), torch.randn(3, 8)
    repeat(model, x)
    with FlopCounterMode(display=False) as counter:
        model(x)
    assert counter.get_total_flops() == 2 * 3 * (8 * 16 + 16 * 4)


def test_the_program_may_compile_many_modules_itself(said):
    for factor in range(12):
        scope = {}
        exec(f"def forward(self, x): return x * {factor}", scope)
        model = type("Scaling", (nn.Module,), {"forward": scope["forward"]})()
        assert torch.compile(model, backend="eager", fullgraph=True)(torch.ones(1)) == factor


def test_a_handler_in_a_captured_module_still_catches(said):
    class Guarded(nn.Linear):
        def forward(self, x):
            try:
                return super().forward(torch.linalg.cholesky(x))
            except RuntimeError:
                return x

    model = Guarded(4, 4)
    repeat(model, torch.eye(4))
    assert calls("layer") == 1
    assert torch.equal(model(-torch.eye(4)), -torch.eye(4))


def test_numpy_keeps_its_own_random_numbers(said):
    class Noisy(nn.Module):
        def forward(self, x):
            return x + torch.from_numpy(np.random.rand(3))

    np.random.seed(0)
    result = repeat(Noisy(), torch.zeros(3))
    assert result.tolist() == np.random.RandomState(0).rand(8, 3)[-1].tolist()


def test_threads_share_a_captured_module(said):
    model, x = network(), torch.randn(3, 8)
    expected = model(x)

    def work(_):
        with torch.no_grad():
            return [model(x) for _ in range(200)][-1]

    with ThreadPoolExecutor(4) as threads:
        torch.testing.assert_close(list(threads.map(work, range(4))), [expected] * 4)
    assert calls("layer") > 0
    assert said == ["capturing Sequential"]


def test_switching_off_restores_modules():
    before = nn.Module.__call__
    with cliffless.enabled(graph=True):
        assert nn.Module.__call__ is not before
    assert nn.Module.__call__ is before


@pytest.mark.ci
def test_the_command_and_the_variable_capture_a_program():
    assert "capturing Sequential" in command("run", "--graph", "--verbose", "-c", PROGRAM).stderr
    assert python("-c", PROGRAM, env={"CLIFFLESS_GRAPH": "1"}).stderr == ""


@pytest.mark.ci
def test_tune_and_try_take_the_option(tmp_path):
    plans = {"CLIFFLESS_PLANS": tmp_path / "plans.json"}
    program = """
        import torch
        model, x = torch.nn.Conv2d(32, 32, 3), torch.rand(1, 32, 32, 32)
        with torch.no_grad():
            for _ in range(8):
                model(x)
    """
    command("tune", "--graph", "-c", program, env=plans)
    assert "layer f32" in (tmp_path / "plans.json").read_text()
    tried = command("try", "--graph", "--rounds", 1, "-c", program, env={"CLIFFLESS_TUNE": 1})
    assert "layer" in tried.stdout
