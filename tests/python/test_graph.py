"""torch.compile(model, backend="cliffless")."""

import copy
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch._dynamo.utils import counters

import cliffless
from graph_support import (
    Block,
    as_graph,
    assert_like_eager,
    compiled,
    fresh_graphs,  # noqa: F401
    images,
    served,
)
from support import algorithms, calls, python


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.q, self.k, self.v, self.out = (nn.Linear(32, 32) for _ in range(4))
        self.norm = nn.LayerNorm(32)

    def forward(self, x):
        heads = (f(x).unflatten(-1, (4, 8)).transpose(1, 2) for f in (self.q, self.k, self.v))
        mixed = F.scaled_dot_product_attention(*heads).transpose(1, 2).reshape(x.shape)
        return self.norm(self.out(mixed) + x)


@pytest.mark.parametrize("algorithm", [*algorithms("layer"), "stock", "reference"])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_each_algorithm_gives_eager_results_and_strides(algorithm, layout):
    model, x = Block().to(memory_format=layout), images().to(memory_format=layout)
    with cliffless.force("layer", algorithm):
        result = as_graph(compiled(model), x)
    assert calls("layer", algorithm) > 0
    assert_like_eager(result, model, x)


def test_batch_norm_residual_and_activation_join_their_layer():
    as_graph(compiled(Block()), images())
    assert sum("scale shift residual activation" in row.problem for row in served()) == 1
    assert calls("batch_norm") == calls("conv") == calls("elementwise") == 0


def test_query_key_and_value_are_one_product():
    model, x = Attention(), torch.randn(2, 9, 32)
    result = as_graph(compiled(model), x)
    assert sorted("w=96x32 merged" in row.problem for row in served()) == [False, True]
    assert calls("copy") == 0
    assert_like_eager(result, model, x)


def test_a_list_that_grows_is_never_copied():
    class Dense(nn.ModuleList):
        def forward(self, x):
            parts = [self[0](x)]
            for layer in self[1:]:
                parts.append(layer(torch.cat(parts, 1).relu()))
            return parts[-1].mean((2, 3))

    model, x = Dense(nn.Conv2d(count, 16, 1) for count in (3, 16, 32, 48, 64)), images()
    result = as_graph(compiled(model), x)
    assert calls("copy") == 0
    assert_like_eager(result, model, x)


def test_elementwise_ops_are_one_pass():
    layer, x = nn.Linear(8, 8), torch.randn(5, 8)
    as_graph(compiled(lambda x: layer(torch.tanh(x * x + 1) * x)), x)
    (row,) = (row for row in cliffless.stats() if row.op == "elementwise")
    assert "chain=mul+plus+tanh+mul" in row.problem


def test_an_op_on_weights_alone_runs_once():
    layer, x = nn.Linear(8, 8), torch.randn(5, 8)
    run = compiled(lambda x: F.linear(x, layer.weight.cumsum(0)))
    as_graph(run, x)
    with torch.profiler.profile() as profile:
        result = run(x)
    names = {event.name for event in profile.events()}
    assert "cliffless::layer" in names
    assert "aten::cumsum" not in names
    torch.testing.assert_close(result, F.linear(x, layer.weight.cumsum(0)))


def test_results_outlive_later_calls():
    run = compiled(Block())
    results = as_graph(run, images())
    kept = copy.deepcopy(results)
    run(images())
    torch.testing.assert_close(results, kept, atol=0, rtol=0)
    assert all(x.untyped_storage().nbytes() == x.nbytes for x in results)


def test_new_batch_sizes_and_lengths_need_no_new_capture():
    model = Attention()
    run = compiled(model, dynamic=True)
    for batch, length in [(2, 9), (3, 17), (5, 4), (2, 9), (7, 33)]:
        x = torch.randn(batch, length, 32)
        assert_like_eager(as_graph(run, x), model, x)
    assert counters["stats"]["unique_graphs"] == 1


def test_plans_for_shapes_are_bounded():
    run = compiled(nn.Sequential(nn.Linear(8, 8), nn.ReLU()), dynamic=True)
    for rows in range(10, 110):
        as_graph(run, torch.randn(rows, 8))
    for rows, is_kept in [(109, True), (10, False)]:
        cliffless.reset_stats()
        run(torch.randn(rows, 8))
        assert (calls("layer") > 0) == is_kept


def test_threads_share_one_model():
    model = Block()
    run = compiled(model, dynamic=True)
    as_graph(run, images())
    inputs = [images(2 + i % 3, 8 + i % 2) for i in range(8)]
    together = threading.Barrier(len(inputs))

    def work(x):
        together.wait()
        with torch.no_grad():
            return [run(x) for _ in range(20)]

    with ThreadPoolExecutor(len(inputs)) as threads:
        results = list(threads.map(work, inputs))
    assert calls("layer") > 400
    for x, its in zip(inputs, results, strict=True):
        assert_like_eager(its[-1], model, x)
        torch.testing.assert_close(its, [its[-1]] * 20)


def test_both_sides_of_a_graph_break_run_as_graphs():
    class Branching(Block):
        def forward(self, x):
            x = self.stem(x)
            return self.conv(x) if x.sum().item() > 0 else self.depthwise(x)

    model = Branching()
    nn.init.constant_(model.stem.weight, 0.1)
    run = compiled(model)
    for x in (images() + 3, images() - 3):
        result = as_graph(run, x)
        assert calls("layer") == 2
        assert_like_eager(result, model, x)


def test_hooks_run_and_see_eager_tensors():
    model, x, seen = Block(), images(), {}
    model.conv.register_forward_hook(lambda _, __, output: seen.update(last=output))
    model.stem.register_forward_pre_hook(lambda _, inputs: inputs[0] * 2)
    result = as_graph(compiled(model), x)
    ours = seen.pop("last")
    model(x)
    torch.testing.assert_close(ours, seen["last"], check_stride=True)
    assert_like_eager(result, model, x)


def test_inputs_and_buffers_are_mutated_as_in_eager():
    class Remembering(nn.Linear):
        def forward(self, x, y):
            before = super().forward(x)
            x[1:].mul_(2).relu_()
            self.total += super().forward(y)
            return before + self.total, x.t()

    model = Remembering(8, 8)
    model.register_buffer("total", torch.zeros(4, 8))
    twin, run = copy.deepcopy(model), compiled(model)
    for shares_memory in (False, False, False, True, True, True):
        ours, theirs = (torch.arange(64.0).sin().view(8, 8) for _ in range(2))
        other = slice(2, 6) if shares_memory else slice(4, 8)
        version = ours._version
        results = run(ours[:4], ours[other])
        torch.testing.assert_close(results, twin(theirs[:4], theirs[other]))
        torch.testing.assert_close(ours, theirs)
        assert results[1].data_ptr() == ours.data_ptr()
        assert ours._version > version
    assert calls("layer") >= 8


def test_a_layer_may_be_both_a_shift_and_a_result():
    class Conditioned(Block):
        def forward(self, x, step):
            shift = self.head(step)
            return self.last(x) + shift[:, :, None, None], F.silu(shift)

    model, inputs = Conditioned(), (images(batch=1), torch.randn(1, 16))
    model.last = nn.Conv2d(3, 10, 3)
    assert_like_eager(as_graph(compiled(model), *inputs), model, *inputs)


def test_a_large_constant_may_need_another_layout():
    model = nn.Conv2d(64, 2, 1)
    model.register_buffer("table", torch.randn(1, 64, 160, 160))
    run, x = compiled(lambda x: x + model(model.table[..., :150])), torch.randn(160, 150)
    expected = x + model(model.table[..., :150])
    torch.testing.assert_close([run(x) for _ in range(3)], [expected] * 3)


def test_a_single_pixel_may_lie_outside_the_only_window():
    model, x = nn.Conv2d(8, 8, 1, stride=3, padding=1), torch.randn(2, 8, 1, 1)
    for algorithm in ("unpacked", "stock"):
        with cliffless.force("layer", algorithm):
            assert_like_eager(as_graph(compiled(model), x), model, x)


def test_shapes_that_depend_on_values_stay_eager():
    run = compiled(lambda x: x.sum() / (torch.where(x > 0)[0].numel() + 1), fullgraph=True)
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        for positive in (3, 3, 3, 5):
            x = (torch.arange(8) < positive).float()
            torch.testing.assert_close(run(x), x.sum() / (positive + 1))


def test_a_detached_weight_is_not_the_parameter():
    model, x = nn.Linear(8, 8), torch.randn(3, 8)
    _, weight = as_graph(compiled(lambda x: (model(x), model.weight.detach())), x)
    assert not weight.requires_grad
    assert weight.data_ptr() == model.weight.data_ptr()


def test_a_function_may_enter_inference_mode():
    layer, x = nn.Linear(8, 8), torch.randn(8)
    with torch.inference_mode():
        cache = torch.zeros(4, 8)

    @torch.inference_mode()
    def remember(x):
        cache[1] += layer(x)

    as_graph(compiled(remember), x)
    torch.testing.assert_close(cache[1], 3 * layer(x))


@pytest.mark.parametrize("algorithm", ["tiled", "decoding", "stock"])
def test_grouped_keys_are_not_repeated(algorithm):
    class Grouped(nn.Linear):
        def forward(self, x, cache, mask):
            key, value = (c[:, :, None].expand(-1, -1, 3, -1, -1).flatten(1, 2) for c in cache)
            return F.scaled_dot_product_attention(super().forward(x), key, value, mask)

    model = Grouped(8, 8)
    inputs = torch.randn(2, 6, 1, 8), torch.randn(2, 2, 2, 20, 8), torch.rand(2, 1, 1, 20) > 0.3
    with cliffless.force("attention", algorithm):
        result = as_graph(compiled(model), *inputs)
    assert (calls("attention", algorithm), calls("copy")) == (1, 0)
    assert_like_eager(result, model, *inputs)


def test_random_numbers_are_those_of_eager():
    model, x = nn.Sequential(nn.Linear(8, 64), nn.Dropout(0.5)), torch.randn(5, 8)
    run = compiled(model)
    as_graph(run, x)
    results = []
    for function in (run, model):
        torch.manual_seed(3)
        results.append((function(x), function(x), torch.rand(1)))
    torch.testing.assert_close(*results)


def test_autocast_goes_through_the_eager_kernels():
    model, x = Block(), images()
    run = compiled(model)
    as_graph(run, x)
    with torch.autocast("cpu"):
        for _ in range(3):
            torch.testing.assert_close(run(x), model(x), atol=0.05, rtol=0.05)


def test_gradients_are_those_of_eager():
    model, x = Block(), images()
    run = compiled(model)
    as_graph(run, x)
    with torch.enable_grad():
        for _ in range(3):
            ours, eager = (
                torch.autograd.grad(f(x)[0].square().sum(), [*model.parameters()])
                for f in (run, model)
            )
            torch.testing.assert_close(ours, eager, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
def test_other_dtypes_give_eager_results(dtype):
    model, x = Block().to(dtype), images().to(dtype)
    run = compiled(model)
    for _ in range(3):
        torch.testing.assert_close(run(x), model(x), atol=0.05, rtol=0.05, check_stride=True)


def test_an_error_in_a_graph_is_the_one_that_eager_raises():
    model = nn.Sequential(nn.Embedding(10, 8), nn.Linear(8, 8))
    run, good = compiled(model), torch.tensor([1, 2])
    as_graph(run, good)
    with pytest.raises(IndexError, match="index out of range"):
        run(torch.tensor([1, 10]))
    assert_like_eager(as_graph(run, good), model, good)


@pytest.mark.parametrize("algorithm", algorithms("layer"))
def test_values_that_are_not_finite_land_where_eager_puts_them(algorithm):
    model, x = Block(), images(size=24)
    x[0, 1, 5, 5], x[1, 0, 17, 3] = torch.nan, torch.inf
    with cliffless.force("layer", algorithm):
        result = as_graph(compiled(model), x)
    assert_like_eager(result, model, x)


def test_under_deterministic_algorithms_every_call_gives_the_same_bits():
    python(
        "-c",
        """
        import torch, torchvision, cliffless
        torch.use_deterministic_algorithms(True)
        torch.set_grad_enabled(False)
        model = torchvision.models.resnet18().eval()
        run, x = torch.compile(model, backend="cliffless"), torch.rand(1, 3, 64, 64)
        first = run(x)
        assert all(torch.equal(run(x), first) for _ in range(30))
        assert sum(row.calls for row in cliffless.stats() if row.op == "layer") == 31 * 21
        """,
    )


def test_the_backend_needs_no_import_and_obeys_disable():
    python(
        "-c",
        """
        import sys, torch
        assert "cliffless" not in sys.modules
        torch.set_grad_enabled(False)
        run, x = torch.compile(torch.nn.Linear(8, 8), backend="cliffless"), torch.rand(2, 8)
        results = [run(x), run(x)]
        import cliffless
        assert [row.calls for row in cliffless.stats() if row.op == "layer"] == [1]
        cliffless.disable()
        torch.testing.assert_close([run(x), run(x)], results)
        assert [row.calls for row in cliffless.stats() if row.op == "layer"] == [1]
        """,
    )


def test_the_doctor_sees_inside_a_graph():
    layer, x = nn.Linear(512, 512), torch.randn(64, 512)
    run = compiled(lambda x: layer(x).cumsum(0))
    as_graph(run, x)
    with cliffless.diagnose() as report:
        run(x)
    assert {"cliffless::layer", "aten::cumsum"} <= {call["op"] for call in report.data["calls"]}
