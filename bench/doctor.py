"""What the doctor costs: recording's time and memory, and reading a large trace."""

import ctypes
import json
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
import torchvision

import cliffless
from cliffless._doctor import recording

from . import page

Row = list[str]  # what was measured, and its cost
MILLIONS_OF_OPS = 10
TRACE_BYTES = 10**9


def timed(call: Callable[[], object], count: int) -> float:
    start = time.perf_counter()
    for _ in range(count):
        call()
    return (time.perf_counter() - start) / count


def overhead(name: str, call: Callable[[], object], count: int, rounds: int) -> Row:
    """Each recording starts afresh, and has `count` calls."""
    ratios, plain = [], timed(call, count)
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as folder:
            recording.start(recording.Settings(folder))
            recorded = timed(call, count)
            recording.stop()
        before, plain = plain, timed(call, count)
        ratios.append(2 * recorded / (before + plain))
    return [name, f"{statistics.median(ratios) - 1:+.0%} time"]


def models() -> Iterator[Row]:
    # Any small allocation can decide whether glibc trims its heap in each pass, which moves the
    # time by a tenth either way. So it never does: M_TRIM_THRESHOLD is -1, and M_MMAP_MAX is 0.
    libc = ctypes.CDLL(None)
    libc.mallopt(-1, -1)
    libc.mallopt(-4, 0)
    model, image = torchvision.models.resnet50().eval(), torch.rand(1, 3, 224, 224)
    with torch.inference_mode():
        yield overhead("recording ResNet-50 on 5 images", lambda: model(image), 5, 25)
        yield overhead("recording ResNet-50 on 20 images", lambda: model(image), 20, 15)

    model, batch = torchvision.models.resnet18(), torch.rand(8, 3, 224, 224)
    optimizer = torch.optim.SGD(model.parameters(), 1e-4, momentum=0.9)

    def step() -> None:
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()

    yield overhead("recording a ResNet-18 training step", step, 1, 15)


def memory() -> Iterator[Row]:
    x = torch.ones(100_000)
    seconds, peaks = [], []
    with cliffless.diagnose(replay=False):
        for _ in range(MILLIONS_OF_OPS):
            start = time.perf_counter()
            for i in range(500_000):
                x[: 1 + i % len(x)].t()
            seconds.append(time.perf_counter() - start)
            peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10)
    yield [
        f"recording {MILLIONS_OF_OPS} million view ops on {len(x):,} shapes",
        f"{statistics.median(seconds):.1f} us each, with the op",
    ]
    yield ["growth of peak memory after the first million", f"{peaks[-1] - peaks[0]} MiB"]


def trace() -> Iterator[Row]:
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
        steps = TRACE_BYTES // (len(lines) + 34)
        for number in range(1, steps + 1):
            file.write(lines.replace("@", str(number)))
        file.write("{}]")
        file.flush()
        # A process inherits its peak from one that forks it, so it reports its own.
        program = (
            "import sys; from cliffless._cli import main; main(sys.argv[1:]); "
            "print(*(line for line in open('/proc/self/status') if 'VmHWM' in line))"
        )
        start = time.perf_counter()
        output = subprocess.check_output([sys.executable, "-c", program, "explain", file.name])
        seconds = time.perf_counter() - start
        peak = int(re.findall(rb"VmHWM:\s*(\d+)", output)[-1]) >> 10
        size = f"{file.tell() / 1e9:.1f} GB trace of {steps * len(step) / 1e6:.0f} million events"
    yield [f"`explain` on a {size}", f"{seconds:.0f} s and {peak} MiB"]


# Memory comes first, because the models would raise the peak that it watches.
PARTS = {"memory": memory, "models": models, "trace": trace}


def main() -> None:
    parser = page.argument_parser("bench.doctor", __doc__)
    parser.add_argument("part", nargs="?", choices=PARTS, help="default: all")
    options = parser.parse_args()
    if options.write and options.part:
        parser.error("--write replaces the whole table, so it takes no part")
    rows = [row for name, part in PARTS.items() if options.part in (name, None) for row in part()]
    page.publish("doctor", [["what", "cost"], *rows], program=parser.prog, write=options.write)


if __name__ == "__main__":
    main()
