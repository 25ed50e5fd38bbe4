"""Ways of calling, sizes and conditions that a program may bring."""

import json
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torchvision.ops import roi_align

import cliffless
from cliffless import _core
from support import algorithms, assert_same, calls, linux_only, python


def network(x, weight):
    y = F.batch_norm(F.conv2d(x, weight, padding=1), None, None, training=True).tanh()
    y = F.interpolate(F.max_pool2d(y, 2), (40, 40), mode="bicubic")
    return torch.where(y > 0, y, 0.1 * y).permute(0, 2, 3, 1).contiguous().max(1)[0]


def inputs():
    return torch.randn(4, 3, 32, 32).requires_grad_(), torch.randn(8, 3, 3, 3).requires_grad_()


def assert_unchanged(function, *ops):
    expected = function()
    with cliffless.enabled():
        found = function()
    torch.testing.assert_close(found, expected, rtol=2e-4, atol=2e-4)
    for op in ops:
        assert calls(op) > calls(op, "stock"), cliffless.stats()
    return found


def test_double_backward():
    x, weight = inputs()

    def penalty():
        (slope,) = torch.autograd.grad(network(x, weight).sum(), x, create_graph=True)
        return torch.autograd.grad(slope.square().mean(), weight)

    assert_unchanged(penalty, "conv", "resize", "extremum")


def test_forward_mode_and_per_sample_gradients():
    x, weight = (t.detach() for t in inputs())
    assert_unchanged(
        lambda: torch.func.jvp(partial(network, x), (weight,), (weight.cos(),)), "conv"
    )
    each = torch.func.grad(lambda w, image: network(image[None], w).mean())
    assert_unchanged(lambda: torch.vmap(each, (None, 0))(weight, x), "resize")


def test_a_subclass_keeps_its_type():
    class Image(torch.Tensor):
        pass

    x, weight = inputs()
    assert type(assert_unchanged(lambda: network(x.as_subclass(Image), weight), "conv")) is Image


def test_a_wrapper_subclass_reaches_our_kernels_with_what_it_wraps():
    from torch.testing._internal.two_tensor import TwoTensor

    x, weight = (t.detach() for t in inputs())
    assert_unchanged(lambda: network(TwoTensor(x, -x), weight).b, "conv")


@pytest.mark.ci
@pytest.mark.parametrize("dynamic", [False, True])
def test_torch_compile(dynamic):
    def results(function, x, weight):
        value = function(x, weight)
        return value.detach(), *torch.autograd.grad(value.sum(), weight)

    x, weight = inputs()
    exact = results(network, x.double(), weight.double())
    stock = results(network, x, weight)
    with (
        cliffless.force("conv", "direct"),
        cliffless.force("conv_backward_weight", "gemm"),
    ):
        ours = results(torch.compile(network, dynamic=dynamic), x, weight)
    for triple in zip(ours, stock, exact, strict=True):
        assert_same(*(tensor.contiguous() for tensor in triple))
    assert (calls("conv", "direct"), calls("conv_backward_weight", "gemm")) == (1, 1)


FAR = {
    "conv": lambda x: F.conv2d(x, torch.ones(2, 2, 3, 3)),
    "matmul": lambda x: torch.bmm(x[:, 0], x[:, 1]),
    "batch_norm": lambda x: F.batch_norm(x, None, None, training=True),
    "grid_sample": lambda x: F.grid_sample(
        x, torch.linspace(-1, 1, 32).view(2, 2, 4, 2), align_corners=True
    ),
    "resize": lambda x: F.interpolate(x, (9, 50), mode="bicubic"),
    "avg_pool": lambda x: F.avg_pool2d(x, 3),
    "max_pool": lambda x: F.max_pool2d(x, 3),
    "roi_align": lambda x: roi_align(x, torch.tensor([[1.0, 1, 1, 19, 19]]), 3),
    "nonzero": lambda x: x.nonzero(),
    "masked_select": lambda x: x.masked_select(torch.arange(20) % 3 == 0),
    "cat": lambda x: torch.stack([x, x], -1),
    "copy": lambda x: x.double(),
    "elementwise": lambda x: x > 0,
    "extremum": lambda x: x.argmax(0),
    "gather": lambda x: x.gather(0, torch.ones(x.shape, dtype=torch.int64)),
}


@pytest.mark.parametrize("dim", [0, 1, 2])
def test_views_that_span_over_2_to_the_31_elements(dim, tmp_path):
    near = torch.randn(2, 2, 20, 20)
    strides = list(near.stride())
    strides[dim] = 2**31 // (near.size(dim) - 1) + 2000
    # A sparse file, of which only a few pages are touched.
    memory = torch.from_file(str(tmp_path / "memory"), shared=True, size=2**31 + 10**5)
    far = memory.as_strided(near.shape, strides).copy_(near)
    for op, function in FAR.items():
        for algorithm in algorithms(op):
            with cliffless.force(op, algorithm):
                found = function(far)
            torch.testing.assert_close(found, function(near), rtol=1e-4, atol=1e-4, msg=algorithm)
        # Sampling has 32-bit offsets inside an image, and leaves this to stock.
        assert calls(op) > calls(op, "stock") or (op, dim) == ("grid_sample", 2), op


@pytest.mark.full
def test_tensors_of_over_2_to_the_31_elements():
    x = torch.zeros(3, 2**31 // 3 + 77, dtype=torch.uint8)
    x[2, -5] = 9
    with cliffless.enabled(pool=False):
        assert x.nonzero().tolist() == [[2, x.size(1) - 5]]
        assert x[x > 3].tolist() == [9]
        assert x.T.contiguous()[-5].tolist() == [0, 0, 9]
        assert x.aminmax(dim=0).max[-6:].tolist() == [0, 9, 0, 0, 0, 0]
        assert F.interpolate(x[None, None], (3, 4), mode="nearest").sum() == 0
    for op in ("nonzero", "masked_select", "elementwise", "copy", "extremum"):
        assert calls(op) > calls(op, "stock"), op


def test_the_thread_count_may_change_between_calls():
    x, weight = inputs()
    expected, before = network(x, weight), torch.get_num_threads()
    try:
        with cliffless.enabled():
            for threads in [1, 5, 2, 16, 3] * 4:
                torch.set_num_threads(threads)
                torch.testing.assert_close(network(x, weight), expected, rtol=1e-3, atol=1e-3)
                _core.start_survey()  # which names the problem even when the statistics are full
                F.conv2d(x, weight)
                assert _core.finish_survey()[0].endswith(f" threads={threads}")
    finally:
        torch.set_num_threads(before)
    assert calls("conv") == 40


@linux_only
def test_a_program_goes_on_after_memory_ran_out_at_any_point():
    program = """
        import resource, torch, cliffless
        torch.set_num_threads(1)
        x, weight = torch.rand(1, 64, 200, 200), torch.rand(64, 64, 3, 3)
        expected, failures = torch.conv2d(x, weight), 0
        _, most = resource.getrlimit(resource.RLIMIT_AS)
        with cliffless.force("conv", "winograd_6x6"):
            for room in range(0, 40 << 20, 1 << 20):
                cliffless.empty_pool()
                used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
                resource.setrlimit(resource.RLIMIT_AS, (used + room, most))
                try:
                    found = torch.conv2d(x, weight)
                except (RuntimeError, MemoryError):
                    found, failures = expected, failures + 1
                resource.setrlimit(resource.RLIMIT_AS, (most, most))
                assert (found - expected).abs().max() < 0.01
                del found
        print(failures)
    """
    # Without a fixed threshold, malloc would keep freed blocks, and nothing would run out.
    assert 0 < int(python("-c", program, env={"MALLOC_MMAP_THRESHOLD_": 65536}).stdout) < 40


def test_a_home_that_cannot_be_written_costs_one_warning():
    program = """
        import os, torch, cliffless
        from cliffless import _adapter, _build
        path = _build.build(_build.find_torch())
        _build.cached = lambda torch: path  # as in an image that was built ahead of time
        os.environ.update(HOME="/proc", XDG_CACHE_HOME="", CLIFFLESS_CACHE="", CLIFFLESS_PLANS="")
        cliffless.enable()
        for _ in range(300):
            assert (torch.conv1d(torch.ones(64, 4, 30), torch.ones(5, 4, 3)) == 12).all()
    """
    assert python("-c", program).stderr.count("warning") == 1


# In kilobytes. `getrusage` would give the parent's peak, if that is higher.
PEAK = """
        def peak():
            return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


@pytest.mark.full
def test_a_million_shapes_leave_memory_flat():
    program = (
        PEAK
        + """
        import torch, cliffless
        cliffless.enable()
        x, peaks = torch.ones(100, 100, 100), []
        for a in range(1, 101):
            for b in range(1, 101):
                for c in range(1, 101):
                    torch.mm(x[0, :a, :b], x[1, :b, :c])
            peaks.append(peak())
        print(peaks[-1] - peaks[19], sum(row.calls for row in cliffless.stats()))
    """
    )
    kilobytes, count = map(int, python("-c", program).stdout.split())
    assert (count, kilobytes < 10_000) == (10**6, True), kilobytes


@pytest.mark.full
@pytest.mark.parametrize("name", ["resnet50", "resnet18-training", "fasterrcnn_resnet50_fpn_v2"])
def test_peak_memory_on_whole_models(name):
    program = (
        PEAK
        + """
        import sys, torch, torchvision
        name, _, training = sys.argv[1].partition("-")
        options = {"weights_backbone": None} if "rcnn" in name else {}
        model = torchvision.models.get_model(name, **options).train(bool(training))
        x = torch.rand(1 if options else 16, 3, 224, 224)
        with torch.set_grad_enabled(bool(training)):
            for _ in range(3):
                model(x).sum().backward() if training else model(x)
        print(peak())
    """
    )
    stock, ours = (
        json.loads(python("-c", program, name, env={"CLIFFLESS": on}).stdout) for on in "01"
    )
    print(f"{ours / stock:.2f} times stock's {stock >> 10} MiB")
    assert ours < 1.3 * stock
