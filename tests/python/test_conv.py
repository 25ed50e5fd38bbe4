import random

import pytest
import torch
import torch.nn.functional as F

import cliffless
from cliffless import _core
from support import (
    algorithms,
    any_dtype,
    any_layout,
    assert_same_error,
    calls,
    check,
    evaluate,
    near_edge,
)

OPS = ("conv", "conv_backward_input", "conv_backward_weight")


def everywhere(algorithm):
    return {op: algorithm for op in OPS if algorithm in _core.algorithms()[op]}


def check_gradients(function, inputs, algorithm):
    try:
        evaluate(function, inputs, gradients=True)
    except RuntimeError:  # stock's slow back ends reject some layouts of the weight
        inputs[1] = inputs[1].clone(memory_format=torch.contiguous_format)
        inputs[0] = inputs[0].clone(memory_format=torch.contiguous_format)
    check(function, inputs, everywhere(algorithm), gradients=True)


def random_conv(dtype=None, transposed=False):
    axes = random.choice([1, 2, 2, 2, 3])
    groups = random.choice([1, 1, 1, 2, near_edge(18)])
    most = 2 if groups > 2 else 12
    ins, outs = random.randint(1, most), random.randint(1, most)
    taps = [random.choice([1, 2, 3, 3, 5]) for _ in range(axes)]
    options = {
        "stride": [random.choice([1, 1, 2, 3]) for _ in taps],
        "padding": [random.choice([0, 1, 2]) for _ in taps],
        "dilation": [random.choice([1, 1, 1, 2]) for _ in taps],
        "groups": groups,
    }
    sizes = [
        max(near_edge(60 // axes), dilation * (k - 1) + 1 - 2 * padding)
        for k, dilation, padding in zip(taps, options["dilation"], options["padding"], strict=True)
    ]
    dtype = dtype or any_dtype()
    x = any_layout([random.choice([1, 2, 3, 17 if axes < 3 else 1]), ins * groups, *sizes], dtype)
    weight = any_layout([outs * groups, ins, *taps], dtype)
    bias = random.choice([None, any_layout([outs * groups], dtype)])
    op = [F.conv1d, F.conv2d, F.conv3d][axes - 1]
    if transposed:
        op = [F.conv_transpose1d, F.conv_transpose2d, F.conv_transpose3d][axes - 1]
        weight = any_layout([ins * groups, outs, *taps], dtype)
        options["padding"] = [random.randint(0, (k - 1) // 2) for k in taps]
        if max(taps) > 1:  # with one tap, oneDNN's backward pass corrupts the heap
            options["output_padding"] = [random.randrange(stride) for stride in options["stride"]]
    return (lambda *tensors: op(*tensors, **options)), [x, weight, bias]


@pytest.mark.parametrize("onednn", [True, False])
def test_random_problems_match_stock(onednn, monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", onednn)
    for _ in range(500):
        check(*random_conv(), {"conv": "direct"})


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("onednn", [True, False])
def test_gradients_match_stock(onednn, transposed, monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", onednn)
    for _ in range(250):
        check_gradients(*random_conv(transposed=transposed), "direct")


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_sixteen_bit_floats(dtype):
    for _ in range(40):
        function, inputs = random_conv(dtype, transposed=random.random() < 0.3)
        check_gradients(function, inputs, "direct")


def test_the_reference_is_the_same_op():
    for transposed in [False, True] * 6:
        check_gradients(*random_conv(transposed=transposed), "reference")


def suitable(algorithm, channels, side):
    """A convolution that `algorithm` accepts, and the shapes of its input and weight."""
    taps = 1 if algorithm == "pointwise" else 3
    groups = channels if algorithm in ("depthwise", "sliding") else 1
    outs = channels if groups > 1 else 24
    shapes = (2, channels, side, side), (outs, channels // groups, taps, taps)
    return (lambda *tensors: F.conv2d(*tensors, padding=taps // 2, groups=groups)), shapes


@pytest.mark.parametrize("algorithm", algorithms("conv"))
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize(("mean", "weight_mean"), [(0, 0), (1000, 0), (1000, 1)])
def test_accuracy_with_2048_channels_and_a_large_mean(algorithm, layout, mean, weight_mean):
    function, (image, weight) = suitable(algorithm, 2048, 13)
    x = (torch.randn(image) + mean).contiguous(memory_format=layout)
    inputs = [x, torch.randn(weight) + weight_mean, torch.randn(weight[0])]
    ran = check(function, inputs, everywhere(algorithm), gradients=True, must_run=False)
    assert ran == (algorithm != "unfolded" or layout == torch.contiguous_format)


@pytest.mark.parametrize("algorithm", [a for a in algorithms("conv") if a.startswith("winograd")])
@pytest.mark.parametrize("taps", [2, 3, 4, 5, 6, 7])
def test_winograd_is_accurate_where_edge_filters_cancel_a_large_mean(algorithm, taps):
    weight = torch.randn(8, 512, taps, taps)
    weight -= weight.mean((2, 3), keepdim=True)
    for mean in (0, 1000):
        inputs = [torch.randn(1, 512, 18, 18) + mean, weight]
        ran = check(F.conv2d, inputs, {"conv": algorithm}, must_run=False)
        assert ran == (taps < int(algorithm[-1]))


@pytest.mark.parametrize("algorithm", algorithms("conv"))
def test_non_finite_values_land_where_stock_puts_them(algorithm):
    function, (image, weight) = suitable(algorithm, 16, 30)
    x = torch.randn(image)
    x[0, 3, 5, 7], x[1, 0, 29, 0], x[1, 9, 15, 15] = torch.inf, torch.nan, -torch.inf
    check(function, [x, torch.randn(weight)], everywhere(algorithm), gradients=True)


def test_only_the_wanted_gradients_are_computed():
    x, layer = torch.randn(2, 8, 9, 9), torch.nn.Conv2d(8, 8, 3)
    with cliffless.enabled():
        layer(x).sum().backward()
        assert (calls("conv_backward_input"), calls("conv_backward_weight")) == (0, 1)
        layer.weight.requires_grad_(False)
        layer(x).sum().backward()
    assert (layer.bias.grad == 2 * 2 * 7 * 7).all()


def test_second_derivatives():
    inputs = [torch.randn(n, 2, 5, 5, dtype=torch.float64, requires_grad=True) for n in (1, 3)]
    with cliffless.force("conv_backward_input", "direct"), cliffless.force("conv", "direct"):
        assert torch.autograd.gradgradcheck(lambda x, w: F.conv2d(x, w, None, 2, 1), inputs)
    assert calls("conv_backward_input", "direct") > 0


def test_a_huge_blur_needs_no_unfolded_image():
    x = torch.rand(1, 1, 700, 700, dtype=torch.float64)
    weight = torch.rand(1, 1, 131, 131, dtype=torch.float64)
    with cliffless.enabled():
        before = cliffless.pool_usage().peak
        result = F.conv2d(x, weight)
        assert cliffless.pool_usage().peak - before < 20e6
    assert calls("conv", "stock") == 0
    assert result[0, 0, 500, 9] == pytest.approx(float((x[..., 500:631, 9:140] * weight).sum()))


def test_the_reported_conv1d_is_ours_from_the_first_call():
    x, weight = torch.randn(3300, 16, 30), torch.randn(20, 16, 5)
    with cliffless.enabled():
        F.conv1d(x, weight)
    assert calls("conv") == calls("conv", "direct") == 1
    check(F.conv1d, [x, weight], {"conv": "direct"})


@pytest.mark.parametrize("taps", [400, 1024])
def test_an_inverse_stft_is_stocks_from_the_first_call(taps):
    with cliffless.enabled():
        F.conv_transpose1d(
            torch.randn(1, taps + 2, 224), torch.randn(taps + 2, 1, taps), stride=160
        )
    assert calls("conv") == calls("conv", "stock") == 1


def test_string_padding_unbatched_input_and_a_large_output():
    x, weight = torch.randn(3, 9, 10), torch.randn(4, 3, 3, 5)
    check(lambda x, w: F.conv2d(x, w, padding="same"), [x, weight], {"conv": "direct"})
    check(F.conv2d, [torch.randn(1, 1, 801, 803), torch.randn(11, 1, 2, 2)], {"conv": "direct"})


@pytest.mark.parametrize("algorithm", algorithms("conv"))
def test_weights_changed_behind_the_version_counter_are_seen(algorithm):
    function, shapes = suitable(algorithm, 16, 12)
    x, weight = map(torch.randn, shapes)
    with cliffless.force("conv", algorithm):
        before = function(x, weight)
        weight.data.mul_(2)
        assert torch.equal(function(x, weight), 2 * before)
    assert calls("conv", algorithm) == 2


@pytest.mark.parametrize(
    "call",
    [
        lambda: F.conv2d(torch.ones(1, 3, 8, 8), torch.ones(4, 2, 3, 3)),
        lambda: F.conv2d(torch.ones(1, 3, 2, 2), torch.ones(4, 3, 3, 3)),
        lambda: F.conv2d(torch.ones(1, 3, 8, 8), torch.ones(4, 3, 3, 3), torch.ones(3)),
        lambda: F.conv2d(torch.ones(1, 3, 8, 8), torch.ones(4, 3, 3, 3), torch.tensor(1.0)),
        lambda: F.conv2d(torch.ones(1, 3, 8, 8), torch.ones(4, 3, 3, 3).double()),
        lambda: F.conv2d(torch.ones(1, 3, 8, 8), torch.ones(4, 3, 3, 3), stride=0),
        lambda: F.conv2d(torch.ones(1, 3, 8, 8), torch.ones(4, 3, 3, 3), stride=(1, 1, 1)),
        lambda: F.conv2d(torch.ones(1, 3, 8, 8), torch.ones(4, 3, 3, 3), padding=-1),
        lambda: F.conv2d(torch.ones(1, 3, 8, 8), torch.ones(4, 3, 3, 3), dilation=0),
        lambda: F.conv2d(torch.ones(1, 3, 8, 8), torch.ones(4, 1, 3, 3), groups=3),
        lambda: F.conv2d(torch.ones(1, 3, 8, 8), torch.ones(4, 3, 3, 3), groups=0),
        lambda: F.conv1d(torch.ones(1, 3, 8), torch.ones(4, 3, 3, 3)),
        lambda: F.conv_transpose1d(torch.ones(1, 3, 8), torch.ones(4, 3, 3)),
        lambda: F.conv_transpose1d(torch.ones(1, 3, 8), torch.ones(3, 4, 3), padding=6),
        lambda: F.conv_transpose1d(torch.ones(1, 3, 8), torch.ones(3, 4, 3), output_padding=1),
        lambda: torch.nn.grad.conv1d_input((1, 3, 8), torch.ones(4, 2, 3), torch.ones(1, 4, 6)),
    ],
)
def test_invalid_arguments_raise_stocks_error(call):
    assert_same_error(call)


def test_what_we_do_not_support_goes_to_stock():
    weight = torch.ones(4, 3, 3, 3)
    with cliffless.force("conv", "direct"):
        assert F.conv2d(torch.ones(0, 3, 8, 8), weight).shape == (0, 4, 6, 6)
        assert F.conv2d(torch.ones(1, 3, 3, 3).long(), weight.long()).flatten().tolist() == [27] * 4
    assert calls("conv") == calls("conv", "stock") == 2
