"""What a worker does for a workload."""

import importlib
import re
import sys
import time
from pathlib import Path
from typing import Any

import torch

from cliffless._bench.race import burst

from .contenders import CONTENDERS, export
from .program import Program
from .workloads import WORKLOADS


def memory_bytes(field: str) -> int:
    found = re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return int(found[0]) << 10


def flattened(tensors: Any) -> torch.Tensor:
    return torch.cat([tensor.double().flatten() for tensor in tensors])


class Jobs:
    """What a worker can be asked. Workers hand each other the program through `folder`."""

    def __init__(self, workload: str, folder: Path) -> None:
        # OpenVINO's converter sends usage statistics when it is imported; the runtime is enough.
        sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
        self.workload = WORKLOADS[workload]
        self.program_file, self.onnx_file = folder / "program.pt", folder / "program.onnx"
        self.reference_file = folder / "reference.pt"

    def load(self) -> Program:
        program: Program = torch.load(self.program_file, weights_only=False)
        return program

    def build(self) -> None:
        torch.manual_seed(0)
        torch.save(self.workload.build(), self.program_file)
        program = self.load()
        program.widen()
        torch.manual_seed(0)
        torch.save(flattened(program.step(program)()), self.reference_file)

    def export(self) -> float:
        program = self.load()
        start = time.perf_counter()
        export(program, self.onnx_file)
        return time.perf_counter() - start

    def first_result(self, name: str) -> float:
        contender = CONTENDERS[name]
        for package in self.workload.packages + contender.packages:
            importlib.import_module(package)
        self.resting_bytes = memory_bytes("VmRSS")
        program = self.load()
        torch.manual_seed(0)
        start = time.perf_counter()
        self.step = program.step(contender.prepare(program, self.onnx_file))
        self.step()
        return time.perf_counter() - start

    def seconds_per_step(self, seconds: float) -> float:
        return burst(self.step, seconds)

    def peak_bytes(self) -> int:
        return memory_bytes("VmHWM") - self.resting_bytes

    def error(self) -> float:
        torch.manual_seed(0)
        result, reference = flattened(self.step()), torch.load(self.reference_file)
        return float((result - reference).norm() / reference.norm())
