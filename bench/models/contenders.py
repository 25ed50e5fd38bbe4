"""The ways to run a program. Each turns it into a function from its inputs to its outputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..worker import WARM_HEAP
from .program import Forward, Program
from .workloads import Warp


def as_it_is(program: Program, _exported: Path) -> Forward:
    return program.forward


def channels_last(program: Program, _exported: Path) -> Forward:
    layout = torch.channels_last
    for weight in program.parameters():
        if weight.dim() == 4:
            weight.data = weight.data.contiguous(memory_format=layout)
    if any(weight.dim() == 4 for weight in program.parameters()):
        program.inputs = [x.to(memory_format=layout) if x.dim() == 4 else x for x in program.inputs]
    return program.forward


def compiled(program: Program, _exported: Path) -> Forward:
    # With eager's random numbers, an augmentation can be compared with the float64 run.
    return torch.compile(program.forward, options={"fallback_random": True})


def as_graph(program: Program, _exported: Path) -> Forward:
    return torch.compile(program.forward, backend="cliffless")


def export(program: Program, file: Path) -> None:
    """The tracing exporter, which is the quicker one and the one that takes Faster R-CNN."""
    torch.onnx.export(program, tuple(program.inputs), file, opset_version=17, dynamo=False)


def onnx_runtime(program: Program, exported: Path) -> Forward:
    import onnxruntime

    program.network = None
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(exported, options, ["CPUExecutionProvider"])
    names = [entry.name for entry in session.get_inputs()]

    def forward(*inputs: Tensor) -> Sequence[Tensor]:
        feed = {name: x.numpy() for name, x in zip(names, inputs, strict=True)}
        return [torch.from_numpy(output) for output in session.run(None, feed)]

    return forward


def open_vino(program: Program, exported: Path) -> Forward:
    import openvino

    program.network = None
    # It would otherwise compute in bfloat16 where the CPU can.
    options = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": torch.get_num_threads()}
    request = openvino.Core().compile_model(exported, "CPU", options).create_infer_request()

    def forward(*inputs: Tensor) -> Sequence[Tensor]:
        outputs = request.infer([x.numpy() for x in inputs], share_inputs=True, share_outputs=True)
        return [torch.from_numpy(output) for output in outputs.values()]

    return forward


def open_cv(program: Program, _exported: Path) -> Forward:
    import cv2

    cv2.setNumThreads(torch.get_num_threads())
    count, channels, height, width = program.inputs[0].shape
    rows, cols = (height, width) if isinstance(program, Warp) else program.network.size
    # From pixels to PyTorch's coordinates, which run from -1 to 1.
    scale = np.array([[2 / (width - 1), 0, -1], [0, 2 / (height - 1), -1], [0, 0, 1]])

    def forward(images: Tensor, theta: Tensor | None = None) -> Sequence[Tensor]:
        output: Any = np.empty((count, rows, cols, channels), np.float32)
        for i, image in enumerate(images.permute(0, 2, 3, 1).numpy()):
            if theta is None:
                cv2.resize(image, (cols, rows), output[i], interpolation=cv2.INTER_CUBIC)
            else:
                matrix = np.linalg.inv(scale) @ np.vstack([theta[i].numpy(), [0, 0, 1]]) @ scale
                flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
                cv2.warpAffine(image, matrix[:2], (cols, rows), output[i], flags)
        return (torch.from_numpy(output).permute(0, 3, 1, 2),)

    return forward


@dataclass(frozen=True)
class Contender:
    title: str
    prepare: Callable[[Program, Path], Forward]
    environment: dict[str, str] = field(default_factory=lambda: WARM_HEAP)
    packages: tuple[str, ...] = ()  # imported before the clock starts
    needs_export: bool = False


CONTENDERS = {
    "stock": Contender("PyTorch", as_it_is, {}),
    "stock-best": Contender("PyTorch at its best", channels_last),
    "compile": Contender("torch.compile", compiled),
    "onnxruntime": Contender("ONNX Runtime", onnx_runtime, WARM_HEAP, ("onnxruntime",), True),
    "openvino": Contender("OpenVINO", open_vino, WARM_HEAP, ("openvino",), True),
    "opencv": Contender("OpenCV", open_cv, packages=("cv2",)),
    "cliffless": Contender("Cliffless", as_it_is, {"CLIFFLESS": "1"}),
    "graph": Contender("Cliffless graph", as_graph, {"CLIFFLESS": "1"}),
}
