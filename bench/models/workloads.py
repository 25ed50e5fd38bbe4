"""The programs that are raced. Those for vision have seeded random weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torchvision
from torch import Tensor, nn

from ..pipelines import BATCH, kornia_augmentation
from . import language
from .program import Forward, Program, Step, Training

EAGER = ("stock", "stock-best", "compile", "cliffless")
EXPORTED = (*EAGER, "onnxruntime", "openvino", "graph")


class Augmentation(Program):
    def widen(self) -> None:
        """The network stays, since it would draw other random numbers in float64."""
        self.inputs = [x.double() for x in self.inputs]


class FasterRcnn(Program):
    """Random weights leave near-ties between boxes, so a feature map is compared instead."""

    def forward(self, *inputs: Tensor) -> Sequence[Tensor]:
        model = self.network
        sizes = [tuple(image.shape[-2:]) for image in inputs]
        images, _ = model.transform(list(inputs))
        features = model.backbone(images.tensors)
        proposals, _ = model.rpn(images, features)
        found, _ = model.roi_heads(features, proposals, images.image_sizes)
        (found,) = model.transform.postprocess(found, images.image_sizes, sizes)
        return features["3"], found["boxes"], found["labels"], found["scores"]

    def step(self, forward: Forward) -> Step:
        return lambda: forward(*self.inputs)[:1]


class Yolo(Program):
    """As in ultralytics' own predictor, its NMS follows whichever back end ran the network."""

    confidence = 0.25

    def forward(self, *inputs: Tensor) -> Sequence[Tensor]:
        return (self.network(*inputs)[0],)

    def step(self, forward: Forward) -> Step:
        from ultralytics.utils.nms import non_max_suppression

        def detect() -> Sequence[Tensor]:
            (predictions,) = forward(*self.inputs)
            non_max_suppression(predictions.clone(), self.confidence)
            return (predictions,)

        return detect


class Warp(Program):
    def forward(self, *inputs: Tensor) -> Sequence[Tensor]:
        images, theta = inputs
        grid = nn.functional.affine_grid(theta, list(images.shape), align_corners=True)
        return (nn.functional.grid_sample(images, grid, align_corners=True),)


def calibrated(network: nn.Module, images: Tensor) -> nn.Module:
    """Gives batch norm the statistics of `images`, without which activations vanish or explode."""
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1
    network.train()(images)
    return network.eval()


def classifier(name: str) -> Program:
    images = torch.rand(8, 3, 224, 224)
    return Program(calibrated(torchvision.models.get_model(name), images), images[:1].clone())


def faster_rcnn() -> Program:
    name = "fasterrcnn_resnet50_fpn_v2"
    return FasterRcnn(torchvision.models.get_model(name), torch.rand(3, 224, 224))


def yolo() -> Program:
    from ultralytics.nn.tasks import DetectionModel

    image = torch.rand(1, 3, 640, 640)
    network: Any = calibrated(DetectionModel("yolov8s.yaml", verbose=False), image)
    program = Yolo(network.fuse(verbose=False), image)
    # A thousand candidates reach the NMS, as in a crowded scene.
    program.confidence = float(program(image)[0][0, 4:].amax(0).topk(1000).values[-1])
    return program


def training() -> Program:
    batch = torch.rand(16, 3, 224, 224), torch.randint(1000, (16,))
    return Training(torchvision.models.resnet18(), *batch)


def tiny() -> Program:
    layers = [nn.Flatten(), nn.Linear(600, 128), nn.ReLU(), nn.Linear(128, 64), nn.ReLU()]
    layers += [nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 10)]
    return Program(nn.Sequential(*layers), torch.rand(1, 5, 10, 12))


def photos(count: int, height: int, width: int) -> Tensor:
    """Interleaved, as a decoder gives them and as OpenCV wants them."""
    return torch.rand(count, height, width, 3).permute(0, 3, 1, 2)


def warp() -> Program:
    return Warp(None, photos(32, 375, 500), torch.eye(2, 3) + 0.2 * torch.randn(32, 2, 3))


def resize() -> Program:
    return Program(nn.Upsample((224, 224), mode="bicubic"), photos(32, 375, 500))


@dataclass(frozen=True)
class Workload:
    title: str
    build: Callable[[], Program]
    contenders: tuple[str, ...] = EXPORTED
    packages: tuple[str, ...] = ()  # imported before the clock starts


VISION = {
    "faster-rcnn": Workload("Faster R-CNN", faster_rcnn),
    "yolov8s": Workload("YOLOv8s", yolo, packages=("ultralytics.nn.tasks",)),
    "resnet50": Workload("ResNet-50", lambda: classifier("resnet50")),
    "mobilenet-v3": Workload("MobileNetV3", lambda: classifier("mobilenet_v3_large")),
    "training": Workload("ResNet-18 training", training, EAGER),
    "augmentation": Workload(
        "Augmentation",
        lambda: Augmentation(kornia_augmentation(), torch.rand(BATCH, 3, 224, 224)),
        EAGER,
        packages=("kornia",),
    ),
    "tiny": Workload("Tiny network", tiny),
    "warp": Workload("Warp", warp, (*EAGER, "opencv")),
    "resize": Workload("Resize", resize, (*EAGER, "opencv")),
}
TRANSFORMERS = ("transformers",)
LANGUAGE = {
    "minilm-query": Workload(
        "MiniLM, one query", lambda: language.minilm(1, 16), EXPORTED, TRANSFORMERS
    ),
    "minilm-batch": Workload(
        "MiniLM, a batch", lambda: language.minilm(16, 128), EXPORTED, TRANSFORMERS
    ),
    "decoding": Workload("SmolLM2 decoding", language.decoder, EAGER, TRANSFORMERS),
    "fine-tuning": Workload("DistilBERT fine-tuning", language.fine_tuning, EAGER, TRANSFORMERS),
}
WORKLOADS = VISION | LANGUAGE
WORKLOADS["efficientnet-b0"] = Workload("EfficientNet-B0", lambda: classifier("efficientnet_b0"))
WORKLOADS["generation"] = Workload(
    "SmolLM2, static cache", language.generation, (*EAGER, "graph"), TRANSFORMERS
)
# Faster R-CNN can run as a graph too, but racing it takes half as long as all of these.
GRAPHS = [
    "yolov8s",
    "resnet50",
    "mobilenet-v3",
    "efficientnet-b0",
    "tiny",
    "minilm-query",
    "minilm-batch",
    "generation",
]
