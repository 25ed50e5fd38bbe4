"""The detection report: a slow roi_align, and a nonzero that waits for it."""

import torch
from torchvision.ops import roi_align

import toy  # noqa: F401

features, scores = torch.randn(1, 128, 100, 100).to("toy"), torch.rand(1000).to("toy")
boxes = torch.tensor([0.0, 10, 10, 80, 80]).repeat(500, 1).to("toy")


def detect():
    for _ in range(4):
        roi_align(features, boxes, 7, sampling_ratio=2)
        (scores > 0.5).nonzero()


if __name__ == "__main__":
    detect()
