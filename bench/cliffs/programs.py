"""Programs for the doctor. Each function sets up, and returns one step.

A cliff is the line with the comment, which names a part of the op's name.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
import torchvision
from torch import nn

Step = Callable[[], object]
CLIFFS: dict[str, Callable[[], Step]] = {}
HEALTHY: dict[str, Callable[[], Step]] = {}


def cliff(program: Callable[[], Step]) -> None:
    CLIFFS[program.__name__] = program


def healthy(program: Callable[[], Step]) -> None:
    HEALTHY[program.__name__] = program


def sound_work() -> Step:
    """What each cliff is hidden in."""
    x, weight = torch.randn(256, 512), torch.randn(512, 512) / 23
    return lambda: F.layer_norm(F.linear(F.linear(x, weight).relu(), weight) + x, [512])


@cliff
def argmax_over_classes() -> Step:
    x = torch.randn(2, 21, 128, 128)
    return lambda: x.argmax(1)  # cliff: argmax


@cliff
def variance_over_channels() -> Step:
    x = torch.randn(4, 32, 96, 96)
    return lambda: x.var(1)  # cliff: var


@cliff
def unique_rows() -> Step:
    x = torch.randint(100, (5000, 2))
    return lambda: torch.unique(x, dim=0)  # cliff: unique


@cliff
def sort_short_rows() -> Step:
    x = torch.randn(20_000, 16)
    return lambda: x.sort(-1)  # cliff: sort


@cliff
def median_by_sorting() -> Step:
    x = torch.randn(200_000)
    return lambda: x.quantile(0.5)  # cliff: quantile


@cliff
def bernoulli_mask() -> Step:
    p = torch.rand(1_000_000)
    return lambda: torch.bernoulli(p)  # cliff: bernoulli


@cliff
def normal_in_float64() -> Step:
    shape = [400_000]
    return lambda: torch.randn(shape, dtype=torch.float64)  # cliff: randn


@cliff
def tiny_inverses() -> Step:
    x = torch.randn(20_000, 3, 3) + 4 * torch.eye(3)
    return lambda: torch.linalg.inv(x)  # cliff: inv


@cliff
def integer_product() -> Step:
    a = torch.randint(9, (256, 256))
    return lambda: a @ a  # cliff: matmul


@cliff
def half_convolution() -> Step:
    x, weight = torch.randn(1, 16, 40, 40).half(), torch.randn(16, 16, 3, 3).half()
    return lambda: F.conv_transpose2d(x, weight)  # cliff: conv


@cliff
def depthwise_in_float64() -> Step:
    x, weight = torch.randn(4, 128, 28, 28).double(), torch.randn(128, 1, 3, 3).double()
    return lambda: F.conv2d(x, weight, groups=128)  # cliff: conv


@cliff
def bicubic_resize() -> Step:
    x = torch.rand(4, 3, 256, 256)
    return lambda: F.interpolate(x, (400, 400), mode="bicubic")  # cliff: bicubic


@cliff
def max_pooling() -> Step:
    x = torch.randn(2, 64, 112, 112)
    return lambda: F.max_pool2d(x, 3, 2, 1)  # cliff: max_pool


@cliff
def running_maximum() -> Step:
    x = torch.randn(2000, 500)
    return lambda: x.cummax(0)  # cliff: cummax


@cliff
def accumulating_index_put() -> Step:
    x, index, rows = torch.zeros(1000, 64), torch.randint(1000, [20_000]), torch.randn(20_000, 64)
    return lambda: x.index_put_((index,), rows, accumulate=True)  # cliff: index_put


@cliff
def narrow_softmax() -> Step:
    x = torch.randn(200_000, 3)
    return lambda: x.softmax(-1)  # cliff: softmax


@cliff
def boxes() -> Step:
    x, corners = torch.randn(1, 64, 50, 50), 20 * torch.rand(100, 2)
    rois = torch.cat([torch.zeros(100, 1), corners, corners + 20], 1)
    return lambda: torchvision.ops.roi_align(x, rois, 7)  # cliff: roi_align


@cliff
def greatest_divisors() -> Step:
    a, b = torch.randint(1, 10**9, (2, 200_000), dtype=torch.int32)
    return lambda: a.gcd(b)  # cliff: gcd


@cliff
def search_in_bins() -> Step:
    x, edges = torch.rand(400_000), torch.linspace(0, 1, 255)
    return lambda: torch.bucketize(x, edges)  # cliff: bucketize


@cliff
def unfused_optimizer() -> Step:
    weights = [torch.randn(500_000, requires_grad=True) for _ in range(8)]
    for weight in weights:
        weight.grad = torch.randn_like(weight)
    optimizer = torch.optim.AdamW(weights)
    return lambda: optimizer.step()  # cliff: step


@healthy
def large_products() -> Step:
    a, out = torch.randn(768, 768), torch.empty(768, 768)
    return lambda: torch.mm(a, a, out=out)


@healthy
def perceptron() -> Step:
    net = nn.Sequential(*(it for _ in range(4) for it in (nn.Linear(512, 512), nn.ReLU())))
    x = torch.randn(256, 512)
    net.requires_grad_(False)
    return lambda: net(x)


@healthy
def arithmetic_in_place() -> Step:
    x, y = torch.randn(2, 4_000_000)
    return lambda: x.mul_(0.5).add_(y).clamp_(-9, 9)


@healthy
def sums_along_rows() -> Step:
    x = torch.randn(2000, 2000)
    return lambda: (x.sum(1), x.mean())


@healthy
def wide_pointwise_convolution() -> Step:
    x = torch.randn(2, 256, 20, 20).contiguous(memory_format=torch.channels_last)
    weight = torch.randn(256, 256, 1, 1)
    return lambda: F.conv2d(x, weight)


@healthy
def einsum_of_matrices() -> Step:
    a = torch.randn(4, 192, 192)
    return lambda: torch.einsum("bij,bjk->bik", a, a)


@healthy
def least_squares() -> Step:
    a, b = torch.randn(400, 400) + 40 * torch.eye(400), torch.randn(400, 400)
    return lambda: torch.linalg.solve(a, b)


@healthy
def spectra() -> Step:
    x = torch.randn(64, 2048)
    return lambda: torch.fft.irfft(torch.fft.rfft(x))


@healthy
def long_short_term_memory() -> Step:
    net, x = nn.LSTM(256, 256).requires_grad_(False), torch.randn(16, 32, 256)
    return lambda: net(x)


@healthy
def fused_training() -> Step:
    net, x = (
        nn.Sequential(nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, 512)),
        torch.randn(256, 512),
    )
    optimizer = torch.optim.AdamW(net.parameters(), fused=True)

    def step() -> None:
        optimizer.zero_grad()
        net(x).square().mean().backward()
        optimizer.step()

    return step
