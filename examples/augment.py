"""Augments whole batches of images, in plain PyTorch. Compare:

python examples/augment.py
cliffless run examples/augment.py
"""

import argparse
import time

import torch
import torch.nn.functional as F


def warp(images: torch.Tensor) -> torch.Tensor:
    """Rotates, zooms, shifts and perhaps flips each image."""
    count = len(images)
    angle, zoom = 0.3 * torch.randn(count), 0.8 + 0.3 * torch.rand(count)
    flip = torch.randint(2, (count,)) * 2 - 1
    cos, sin = zoom * angle.cos(), zoom * angle.sin()
    x, y = 0.1 * torch.randn(2, count)
    theta = torch.stack([flip * cos, -sin, x, flip * sin, cos, y], 1).view(count, 2, 3)
    grid = F.affine_grid(theta, list(images.shape), align_corners=False)
    return F.grid_sample(images, grid, padding_mode="reflection", align_corners=False)


def blur(images: torch.Tensor) -> torch.Tensor:
    taps = torch.linspace(-2, 2, 9).square().mul(-0.5).softmax(0).expand(3, 1, 1, 9)
    rows = F.conv2d(images, taps, padding=(0, 4), groups=3)
    return F.conv2d(rows, taps.mT, padding=(4, 0), groups=3)


def augment(images: torch.Tensor) -> torch.Tensor:
    images = F.interpolate(images, (224, 224), mode="bicubic", antialias=True)
    return F.instance_norm(blur(warp(images)))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--batch", type=int, default=64)
parser.add_argument("--repeats", type=int, default=5)
options = parser.parse_args()

torch.manual_seed(0)
batch = torch.rand(options.batch, 3, 375, 500)
for _ in range(options.repeats):
    start = time.perf_counter()
    result = augment(batch)
    speed = len(batch) / (time.perf_counter() - start)
    print(f"{speed:.0f} images/s, mean magnitude {result.abs().mean():.3f}")
