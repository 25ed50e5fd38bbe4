"""The reported programs, in plain PyTorch."""

import importlib.util
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
import torch.nn.functional as F

Call = Callable[[], torch.Tensor]


@dataclass(frozen=True)
class Program:
    name: str
    prepare: Callable[[], Call]  # makes the inputs, and returns the part to time
    tolerance: float = 2e-5


def conv1d() -> Call:
    x, weight = torch.randn(3300, 16, 30), torch.randn(20, 16, 5)
    return lambda: F.conv1d(x, weight)


def batch_norm(view: Callable[[torch.Tensor], torch.Tensor]) -> Call:
    layer = torch.nn.BatchNorm2d(100, affine=False)
    return partial(layer, view(torch.randn(100, 100, 35, 45)))


def flip() -> Call:
    images = torch.rand(200, 200, 3).permute(2, 0, 1).expand(768, 3, 200, 200)
    theta = torch.tensor([[-1.0, 0, 0], [0, 1, 0]]).repeat(768, 1, 1)

    def call() -> torch.Tensor:
        grid = F.affine_grid(theta, list(images.shape), align_corners=True)
        return F.grid_sample(images, grid, padding_mode="reflection", align_corners=True)

    return call


def median() -> Call:
    frames = torch.rand(11, 500, 1000)
    return lambda: frames.median(0).values


def broadcast_product() -> Call:
    matrices, vectors = torch.randn(3, 64, 64), torch.randn(2048, 3, 64, 1)
    return lambda: matrices @ vectors


def tiny_network() -> Call:
    layers: list[torch.nn.Module] = [torch.nn.Flatten()]
    for inputs, outputs in [(600, 128), (128, 64), (64, 32), (32, 10)]:
        layers += [torch.nn.Linear(inputs, outputs), torch.nn.ReLU()]
    return partial(torch.nn.Sequential(*layers[:-1]), torch.rand(1, 5, 10, 12))


def detector() -> Call:
    from torchvision.models.detection import fasterrcnn_resnet50_fpn_v2

    model = fasterrcnn_resnet50_fpn_v2(weights=None, weights_backbone=None).eval()
    image = torch.rand(3, 224, 224)
    # Random weights leave near-ties between boxes, so the feature map is what gets compared.
    features: dict[str, torch.Tensor] = {}
    model.backbone.register_forward_hook(lambda _module, _input, maps: features.update(maps))

    def call() -> torch.Tensor:
        model([image])
        return features["0"]

    return call


def programs() -> list[Program]:
    chosen = [
        Program("conv1d on 3300 short rows", conv1d, 1e-4),
        Program("batch norm of x[5:]", partial(batch_norm, lambda x: x[5:])),
        Program("batch norm of x.mT", partial(batch_norm, lambda x: x.mT)),
        Program("flip of 768 images", flip, 1e-4),
        Program("median of 11 frames", median),
        Program("broadcast matmul", broadcast_product),
        Program("tiny network", tiny_network),
    ]
    if importlib.util.find_spec("torchvision"):
        chosen.append(Program("Faster R-CNN", detector, 2e-4))
    return chosen
