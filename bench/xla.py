"""Times the reported programs on torch_xla, with and without the lowerings."""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import torch
import torch.nn.functional as F
import torch_xla
from torchvision.ops import roi_align

import cliffless

Call = Callable[[], torch.Tensor]


def flip() -> Call:
    image = torch.rand(200, 200, 3).to("xla")
    theta = torch.tensor([[-1.0, 0, 0], [0, 1, 0]]).repeat(768, 1, 1).to("xla")

    def call() -> torch.Tensor:
        images = image.permute(2, 0, 1).expand(768, 3, 200, 200)
        grid = F.affine_grid(theta, list(images.shape), align_corners=True)
        return F.grid_sample(images, grid, padding_mode="reflection", align_corners=True)

    return call


def resize(antialias: bool) -> Call:
    images = torch.rand(32, 3, 500, 375).to("xla")
    return lambda: F.interpolate(images, (224, 224), mode="bicubic", antialias=antialias)


def pool() -> Call:
    features, corners = torch.rand(1, 256, 200, 200).to("xla"), 150 * torch.rand(1000, 2)
    boxes = torch.cat([torch.zeros(1000, 1), corners, corners + 40], 1).to("xla")
    return lambda: roi_align(features, boxes, 7, 1.0, 2)


PROGRAMS: dict[str, Callable[[], Call]] = {
    "flip": flip,
    "bicubic": lambda: resize(False),
    "antialiased": lambda: resize(True),
    "roi_align": pool,
}


def measure(name: str) -> None:
    """Prints the first time, the steady time and the growth of peak memory over the output."""
    call, times = PROGRAMS[name](), []
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    for _ in range(6):
        start = time.perf_counter()
        result = call()
        torch_xla.sync()
        result[0, 0, 0, 0].item()  # `sync` alone does not wait for XLA's CPU client
        times.append(time.perf_counter() - start)
        size = result.nbytes
        del result
    growth = 1024 * (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
    print(json.dumps([times[0], statistics.median(times[1:]), growth / size]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--one", choices=PROGRAMS, help="measure this in this process")
    parser.add_argument("--lowered", action="store_true")
    options = parser.parse_args()
    if options.one:
        if options.lowered:
            cliffless.enable(pool=False)
        return measure(options.one)
    for name in PROGRAMS:
        for flags in ([], ["--lowered"]):
            words = [sys.executable, __file__, "--one", name, *flags]
            first, steady, memory = json.loads(subprocess.check_output(words))
            print(
                f"{name:12} {'lowered' if flags else 'stock':8} first {first * 1e3:6.0f} ms  "
                f"steady {steady * 1e3:6.0f} ms  memory {memory:.1f} outputs"
            )


if __name__ == "__main__":
    main()
