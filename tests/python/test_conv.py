import random

import pytest
import torch
import torch.nn.functional as F

import cliffless
from support import any_dtype, any_layout, assert_same_error, calls, check, near_edge


def random_conv(dtype=None):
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
    return (lambda *tensors: op(*tensors, **options)), [x, weight, bias]


@pytest.mark.parametrize("onednn", [True, False])
def test_random_problems_match_stock(onednn, monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", onednn)
    for _ in range(500):
        check(*random_conv(), {"conv": "direct"})


def test_gradients_match_stock():
    for _ in range(40):
        check(*random_conv(), {"conv": "direct"}, gradients=True)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_sixteen_bit_floats(dtype):
    for _ in range(40):
        check(*random_conv(dtype), {"conv": "direct"})


def test_the_reference_is_the_same_op():
    for _ in range(10):
        check(*random_conv(), {"conv": "reference"})


def test_the_reported_conv1d_is_ours_from_the_first_call():
    x, weight = torch.randn(3300, 16, 30), torch.randn(20, 16, 5)
    with cliffless.enabled():
        F.conv1d(x, weight)
    assert calls("conv") == calls("conv", "direct") == 1
    check(F.conv1d, [x, weight], {"conv": "direct"})


def test_string_padding_unbatched_input_and_a_large_output():
    x, weight = torch.randn(3, 9, 10), torch.randn(4, 3, 3, 5)
    check(lambda x, w: F.conv2d(x, w, padding="same"), [x, weight], {"conv": "direct"})
    check(F.conv2d, [torch.randn(1, 1, 801, 803), torch.randn(11, 1, 2, 2)], {"conv": "direct"})


def test_weights_changed_behind_the_version_counter_are_seen():
    x, weight = torch.randn(2, 8, 12, 12), torch.randn(8, 8, 3, 3)
    with cliffless.force("conv", "direct"):
        before = F.conv2d(x, weight)
        weight.data.mul_(2)
        assert torch.equal(F.conv2d(x, weight), 2 * before)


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
