"""Times each GPU kernel beside PyTorch's: on CUDA tensors, or through OpenCL on CPU tensors."""

import argparse
import statistics
import time
from collections.abc import Callable

import torch

import cliffless
from cliffless._bench.workloads import prepared

PROBLEMS = [
    "grid_sample x=64x3x200x200 size=200x200 padding=reflection",
    "grid_sample x=1x512x64x64 size=128x128 layout=channels_last",
    "grid_sample x=1x8x64x64x64 size=64x64x64",
    "grid_sample x=1x3x512x512 size=512x512 mode=bicubic",
    "affine_grid grid=64x200x200x2",
    "warp_affine x=64x3x200x200 size=200x200",
    "resize x=32x3x500x375 size=224x224 mode=cubic",
    "resize x=8x256x50x50 size=100x100 mode=linear",
    "batch_norm x=100x100x35x45 training layout=sliced",
    "batch_norm x=32x64x56x56 training layout=channels_last",
    "roi_align x=1x256x200x200 boxes=1000 size=7x7 sampling_ratio=2",
    "nms boxes=5000",
    "nonzero bool x=1000",
    "nonzero bool x=4096x4096",
    "conv x=8x96x56x56 w=96x1x3x3 padding=1 groups=96",
    "conv x=8x96x56x56 w=96x1x7x7 padding=3 groups=96 layout=channels_last",
    "conv x=3300x16x30 w=20x16x5",
    "conv x=1x3x1080x1920 w=3x1x1x49 padding=0x24 groups=3",
]


def seconds_of(call: Callable[[], object], device: str, count: int) -> float:
    def wait() -> None:
        if device == "cuda":
            torch.cuda.synchronize()

    wait()
    start = time.perf_counter()
    for _ in range(count):
        call()
    wait()
    return (time.perf_counter() - start) / count


def race(text: str, device: str) -> None:
    algorithm, count = ("cuda", 50) if device == "cuda" else ("opencl", 1)
    times: dict[str, list[float]] = {"stock": [], algorithm: []}
    with torch.device(device), prepared(text) as work:
        cliffless.reset_stats()
        for _ in range(8):
            for name, found in times.items():
                with cliffless.force(work.op, name):
                    found.append(seconds_of(work.call, device, count))
    if not any(row.algorithm == algorithm for row in cliffless.stats()):
        print(f"{'did not run':>32}  {text}")
        return
    stock, ours = (statistics.median(found[1:]) for found in times.values())
    print(f"{stock * 1e3:10.3f} {ours * 1e3:10.3f} {stock / ours:9.2f}x  {text}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--opencl", action="store_true")
    parser.add_argument("problems", nargs="*", default=PROBLEMS)
    options = parser.parse_args()
    print(f"{'stock, ms':>10} {'ours, ms':>10} {'ratio':>10}")
    for text in options.problems:
        race(text, "cpu" if options.opencl else "cuda")


if __name__ == "__main__":
    main()
