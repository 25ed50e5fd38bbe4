"""Two augmentation pipelines, each inside DataLoader workers, with and without Cliffless."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

import torch

from . import page
from .worker import WARM_HEAP

Step = Callable[[], torch.Tensor]
WORKERS, BATCH, WARM_UP, TIMED = 2, 16, 8, 40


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


def in_new_process(name: str, environment: dict[str, str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        defaults = {"CLIFFLESS": "0", "CLIFFLESS_PLANS": f"{folder}/plans.json"}
        words = [sys.executable, "-m", "bench.pipelines", "--one", name]
        return float(subprocess.check_output(words, env=os.environ | defaults | environment))


def main() -> None:
    parser = page.argument_parser("bench.pipelines", __doc__)
    parser.add_argument("--one", choices=PIPELINES, help="time this in this process")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    if options.one:
        return print(images_per_second(options.one))
    sides = {"PyTorch": {}, "with a warm heap": WARM_HEAP, "Cliffless": {"CLIFFLESS": "1"}}
    table = [["images/s", *sides, "ratio to PyTorch", "to the warm heap"]]
    for name in PIPELINES:
        rounds = [
            [in_new_process(name, environment) for environment in sides.values()]
            for _ in range(options.rounds)
        ]
        speeds = [f"{statistics.median(side):.0f}" for side in zip(*rounds, strict=True)]
        ratios = [statistics.median(speed[2] / speed[i] for speed in rounds) for i in (0, 1)]
        table.append([name, *speeds, *map(page.ratio, ratios)])
    torch.set_num_threads(1)  # as in each DataLoader worker
    page.publish("pipelines", table, program=parser.prog, write=options.write)


if __name__ == "__main__":
    main()
