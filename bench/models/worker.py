"""A process that does one job for a workload, and is paused between its turns."""

import importlib
import multiprocessing
import os
import re
import signal
import statistics
import sys
import time
import traceback
import warnings
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any
from unittest import mock

import torch

from .contenders import CONTENDERS, export
from .workloads import WORKLOADS, Program


def memory_bytes(field: str) -> int:
    found = re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return int(found[0]) << 10


def flattened(tensors: Any) -> torch.Tensor:
    return torch.cat([tensor.double().flatten() for tensor in tensors])


class Jobs:
    """What a worker can be asked. Workers hand each other the program through `folder`."""

    def __init__(self, workload: str, folder: Path) -> None:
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
        times: list[float] = []
        deadline = time.perf_counter() + seconds
        while not times or time.perf_counter() < deadline:
            start = time.perf_counter()
            self.step()
            times.append(time.perf_counter() - start)
        return statistics.median(times)

    def peak_bytes(self) -> int:
        return memory_bytes("VmHWM") - self.resting_bytes

    def error(self) -> float:
        torch.manual_seed(0)
        result, reference = flattened(self.step()), torch.load(self.reference_file)
        return float((result - reference).norm() / reference.norm())


def serve(pipe: Connection, workload: str, folder: Path) -> None:
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # which is for the tables
    warnings.simplefilter("ignore")
    # OpenVINO's converter sends usage statistics when it is imported; its runtime does not need it.
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
    torch.set_grad_enabled(False)
    jobs = Jobs(workload, folder)
    while True:
        job, arguments = pipe.recv()
        try:
            pipe.send(getattr(jobs, job)(*arguments))
        except Exception:
            pipe.send(Failure(traceback.format_exc(limit=-3)))


class Failure(Exception):
    pass


class Worker:
    def __init__(self, workload: str, folder: Path, environment: dict[str, str]) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(theirs, workload, folder))
        with mock.patch.dict(os.environ, {"CLIFFLESS": "0"} | environment):
            self.process.start()
        theirs.close()

    def ask(self, job: str, *arguments: object) -> Any:
        """Idle threads spin, so the process is stopped until its next turn."""
        assert self.process.pid is not None
        os.kill(self.process.pid, signal.SIGCONT)
        try:
            self.pipe.send((job, arguments))
            answer = self.pipe.recv()
        except (EOFError, OSError):
            self.process.join()
            raise Failure(f"its process ended with status {self.process.exitcode}") from None
        os.kill(self.process.pid, signal.SIGSTOP)
        if isinstance(answer, Failure):
            raise answer
        return answer

    def close(self) -> None:
        self.process.kill()
        self.process.join()
