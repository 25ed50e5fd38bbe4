"""Two augmentation pipelines, each inside DataLoader workers, with and without Cliffless."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import torch

Step = Callable[[], torch.Tensor]
WORKERS, BATCH, WARM_UP, TIMED = 2, 16, 8, 40
# With these, glibc never returns memory, so a program pays no page faults.
WARM_HEAP = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 40)}


def decoded(count: int, height: int, width: int) -> list[torch.Tensor]:
    """As a decoder gives them: interleaved bytes, seen as channels first."""
    shape = (height, width, 3)
    return [torch.randint(256, shape, dtype=torch.uint8).permute(2, 0, 1) for _ in range(count)]


def kornia_augmentation() -> torch.nn.Module:
    import kornia.augmentation as K

    augment: torch.nn.Module = K.AugmentationSequential(
        K.RandomAffine(20, translate=(0.1, 0.1), scale=(0.8, 1.2), p=1),
        K.RandomPerspective(0.3, p=1),
        K.RandomGaussianBlur((7, 7), (0.1, 2), p=1),
        K.ColorJitter(0.3, 0.3, 0.3, 0.1, p=1),
    )
    return augment


def kornia_pipeline() -> Step:
    images, augment = decoded(BATCH, 224, 224), kornia_augmentation()
    return lambda: augment(torch.stack(images) / 255)


def transforms_pipeline() -> Step:
    from torchvision.transforms import v2

    images = decoded(BATCH, 375, 500)
    augment = v2.Compose(
        [
            v2.RandomResizedCrop(224, antialias=True),
            v2.RandomHorizontalFlip(),
            v2.RandomAffine(20, translate=(0.1, 0.1), interpolation=v2.InterpolationMode.BILINEAR),
            v2.ColorJitter(0.3, 0.3, 0.3, 0.1),
            v2.GaussianBlur(7),
            v2.ToDtype(torch.float32, scale=True),
            v2.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
        ]
    )
    return lambda: torch.stack([augment(image) for image in images])


PIPELINES = {"kornia": kornia_pipeline, "transforms": transforms_pipeline}


class Batches(torch.utils.data.Dataset[torch.Tensor]):
    def __init__(self, step: Step) -> None:
        self.step = step

    def __len__(self) -> int:
        return WARM_UP + TIMED

    def __getitem__(self, index: int) -> torch.Tensor:
        torch.manual_seed(index)
        return self.step()


def images_per_second(name: str) -> float:
    torch.manual_seed(0)
    loader = torch.utils.data.DataLoader(Batches(PIPELINES[name]()), None, num_workers=WORKERS)
    arrivals = [time.perf_counter() for _ in loader]
    return BATCH * TIMED / (arrivals[-1] - arrivals[WARM_UP - 1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--one", choices=PIPELINES, help="time this in this process")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    if options.one:
        return print(images_per_second(options.one))
    sides = {
        "stock": {"CLIFFLESS": "0"},
        "warm heap": WARM_HEAP,
        "cliffless": {"CLIFFLESS": "1"},
    }
    for name in PIPELINES:
        speeds: dict[str, list[float]] = {side: [] for side in sides}
        for _ in range(options.rounds):
            for side, env in sides.items():
                words = [sys.executable, __file__, "--one", name]
                speeds[side].append(
                    json.loads(subprocess.check_output(words, env=os.environ | env))
                )
        stock, warm, ours = (statistics.median(found) for found in speeds.values())
        print(
            f"{name}: {ours:.0f} images/s, {ours / stock:.2f}x stock's {stock:.0f}, "
            f"{ours / warm:.2f}x its {warm:.0f} with a warm heap"
        )


if __name__ == "__main__":
    main()
