"""What the doctor costs: recording's time and memory, and reading a large trace."""

import argparse
import ctypes
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
import torchvision

import cliffless
from cliffless._doctor import recording


def timed(call: Callable[[], object], count: int) -> float:
    start = time.perf_counter()
    for _ in range(count):
        call()
    return (time.perf_counter() - start) / count


def overhead(name: str, call: Callable[[], object], count: int, rounds: int) -> None:
    """Each recording starts afresh, and has `count` calls."""
    ratios, plain = [], timed(call, count)
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as folder:
            recording.start(recording.Settings(folder))
            recorded = timed(call, count)
            recording.stop()
        before, plain = plain, timed(call, count)
        ratios.append(2 * recorded / (before + plain))
    print(f"{name}: {plain * 1e3:.4g} ms, recording adds {statistics.median(ratios) - 1:.1%}")


def models() -> None:
    # Any small allocation can decide whether glibc trims its heap in each pass, which moves the
    # time by a tenth either way. So it never does: M_TRIM_THRESHOLD is -1, and M_MMAP_MAX is 0.
    libc = ctypes.CDLL(None)
    libc.mallopt(-1, -1)
    libc.mallopt(-4, 0)
    model, image = torchvision.models.resnet50().eval(), torch.rand(1, 3, 224, 224)
    with torch.inference_mode():
        overhead("ResNet-50 inference, 5 images", lambda: model(image), 5, 25)
        overhead("ResNet-50 inference, 20 images", lambda: model(image), 20, 15)

    model, batch = torchvision.models.resnet18(), torch.rand(8, 3, 224, 224)
    optimizer = torch.optim.SGD(model.parameters(), 1e-4, momentum=0.9)

    def step() -> None:
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()

    overhead("ResNet-18 training step", step, 1, 15)


def memory() -> None:
    x = torch.ones(100_000)
    with cliffless.diagnose(replay=False):
        for million in range(10):
            start = time.perf_counter()
            for i in range(500_000):
                x[: 1 + i % len(x)].t()
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            each = time.perf_counter() - start
            print(f"{million + 1:2} million ops: {each:.1f} us each, peak {peak:.0f} MiB")


def trace() -> None:
    shapes = {"Input Dims": [[64, 128], [64, 128], []], "Input type": ["float", "float", "Scalar"]}
    step = [
        ("cpu_op", "aten::add", 0, 20, shapes),
        ("cuda_runtime", "cudaMemcpyAsync", 5, 10, {}),
        ("kernel", "add", 8, 4, {}),
    ]
    with tempfile.TemporaryDirectory() as folder, Path(folder, "trace.json").open("w") as file:
        lines = (
            "".join(
                json.dumps(
                    {
                        "ph": "X",
                        "cat": category,
                        "name": name,
                        "pid": 1,
                        "tid": 1,
                        "ts": f"@{at:02}.125",
                        "dur": length,
                        "args": {"correlation": "@", **more},
                    }
                )
                + ",\n"
                for category, name, at, length, more in step
            )
            .replace('"@"', "@")
            .replace('"@', "@")
            .replace('.125"', ".125")
        )
        file.write("[")
        for number in range(1, 10**9 // (len(lines) + 34)):
            file.write(lines.replace("@", str(number)))
        file.write("{}]")
        file.flush()
        # A process inherits its peak from one that forks it, so it reports its own.
        program = (
            "import sys; from cliffless._cli import main; main(sys.argv[1:]); "
            "print(*(line for line in open('/proc/self/status') if 'VmHWM' in line))"
        )
        start = time.perf_counter()
        subprocess.run([sys.executable, "-c", program, "explain", file.name], check=True)
        print(f"{file.tell() / 1e9:.2f} GB in {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    parts = {"models": models, "memory": memory, "trace": trace}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()
