"""Races single ops: PyTorch with a warm heap against Cliffless, in processes that take turns."""

import statistics
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

import cliffless
from cliffless._bench.race import burst
from cliffless._bench.workloads import prepared

from . import page
from .worker import WARM_HEAP, Worker

ROUNDS = 7
TURN_SECONDS = 0.08
WARM_UP_SECONDS = 1.0
SETTLING_CALLS = 30  # in which the selector tries its candidates

Call = Callable[[], object]
Program = str | Callable[[], Call]  # a problem string, or what makes the inputs and the call


def on_random(function: Callable[..., object], *shapes: tuple[int, ...]) -> Program:
    return lambda: partial(function, *map(torch.randn, shapes))


def with_gradients(function: Callable[..., Tensor], *shapes: tuple[int, ...]) -> Program:
    def build() -> Call:
        inputs = [torch.empty(shape).uniform_(-1, 1).requires_grad_() for shape in shapes]
        upstream = torch.randn_like(function(*inputs))
        forward = torch.enable_grad()(function)
        return lambda: torch.autograd.grad(forward(*inputs), inputs, upstream)

    return build


def batch_norm(view: Callable[[Tensor], Tensor], training: bool) -> Program:
    def normalise(x: Tensor, mean: Tensor, spread: Tensor) -> Tensor:
        return F.batch_norm(view(x), mean, spread.abs(), training=training)

    return on_random(normalise, (100, 100, 35, 45), (100,), (100,))


def warps(count: int, x_scale: float, noise: float) -> Call:
    theta = torch.tensor([[x_scale, 0, 0], [0, 1, 0]]) + noise * torch.randn(count, 2, 3)
    size = [count, 3, 200, 200]
    images = torch.rand(1, 200, 200, 3).movedim(3, 1).expand(size)
    return lambda: F.grid_sample(
        images, F.affine_grid(theta, size, True), "bilinear", "reflection", True
    )


def scattered(size: tuple[int, ...], points: tuple[int, ...]) -> Call:
    grid = torch.empty(size[0], *points, len(points)).uniform_(-1, 1)
    return partial(F.grid_sample, torch.randn(size), grid, align_corners=False)


SHORT_ROWS = "conv f32 x=3300x16x30 w=20x16x5"
WIDE_3X3 = "conv f32 x=1x256x200x200 w=256x256x3x3 padding=1"
BICUBIC = "resize f32 x=32x3x500x375 size=224 mode=cubic"


def message_passing() -> Callable[[], object]:
    """Two layers on 20,000 nodes with 64 features. One sums its messages, and one takes maxima."""
    x, (sources, targets) = torch.randn(20_000, 64), torch.randint(20_000, (2, 200_000))
    layers = torch.nn.ModuleList(torch.nn.Linear(64, 64) for _ in range(2))
    optimizer = torch.optim.Adam(layers.parameters())

    def step() -> None:
        optimizer.zero_grad()
        with torch.enable_grad():  # type: ignore[no-untyped-call, unused-ignore]
            sums = torch.zeros_like(x).index_add(0, targets, layers[0](x)[sources])
            messages = layers[1](F.dropout(sums.relu(), 0.1))[sources]
            places = targets[:, None].expand_as(messages)
            maxima = torch.zeros_like(x).scatter_reduce(
                0, places, messages, "amax", include_self=False
            )
            torch.autograd.backward(maxima.square().mean())
        optimizer.step()

    return step


TABLES: dict[str, dict[str, Program]] = {
    "cliffs": {
        "conv1d, 3300x16x30 by 20x16x5": SHORT_ROWS,
        "the same without oneDNN": f"{SHORT_ROWS} no_onednn",
        "batch norm of 100x100x35x45, training": batch_norm(lambda x: x, True),
        "the same on `x[5:]`": batch_norm(lambda x: x[5:], True),
        "the same on `x.mT`": batch_norm(lambda x: x.mT, True),
        "eval, on a crop": batch_norm(lambda x: x[:, :, 2:33, 2:43], False),
        "eval, on `x[5:]`": batch_norm(lambda x: x[5:], False),
        "flipping 768 expanded 200x200 images": partial(warps, 768, x_scale=-1.0, noise=0),
        "64 random warps": partial(warps, 64, x_scale=1.0, noise=0.3),
    },
    "convolution": {
        "3x3, 256 channels, 200x200": WIDE_3X3,
        "the same, channels-last": f"{WIDE_3X3} layout=channels_last w_layout=channels_last",
        "3x3 on 1000 maps of 7x7": "conv f32 x=1000x256x7x7 w=256x256x3x3 padding=1",
        "1x1, 64 to 256 channels": "conv f32 x=1x64x200x200 w=256x64x1x1",
        "7x7 with stride 2, 3 to 64 channels": (
            "conv f32 x=1x3x800x800 w=64x3x7x7 stride=2 padding=3"
        ),
        "depthwise 3x3, 8x96x56x56": "conv f32 x=8x96x56x56 w=96x1x3x3 padding=1",
        "depthwise 9x9, 16x16x256x256": "conv f32 x=16x16x256x256 w=16x1x9x9 padding=4",
        "a row filter of 49 taps": "conv f32 x=1x1x1924x1611 w=1x1x1x49",
        "a 33x33 blur in float64": "conv f64 x=1x3x256x256 w=3x1x33x33",
        "1x1 in float16": "conv f16 x=1x16x176x320 w=16x16x1x1",
        "transposed 1-D with stride 256": (
            "conv f32 x=1x1026x224 w=1026x1x1024 stride=256 transposed"
        ),
        "3x3 with both gradients, 16x128x28x28": with_gradients(
            partial(F.conv2d, padding=1), (16, 128, 28, 28), (128, 128, 3, 3)
        ),
        "linear, 1000x12544 by 1024": (
            "matmul f32 a=1000x12544 b=12544x1024 b_layout=columns addend"
        ),
        "linear in float16, 564x768 by 768": (
            "matmul f16 a=564x768 b=768x768 b_layout=columns addend"
        ),
    },
    "detection": {
        "`roi_align`, 1000 boxes on 256x200x200": (
            "roi_align f32 x=1x256x200x200 boxes=1000 size=7 sampling_ratio=2"
        ),
        "`nms` of 5000 boxes": "nms f32 boxes=5000",
        "`nonzero` of 1000 values": "nonzero bool x=1000",
        "`nonzero` of 4096x4096, 1% set": lambda: torch.rand(4096, 4096).lt(0.01).nonzero,
        "the same, half set": "nonzero bool x=4096x4096",
        "`masked_select` of 8 million values": "masked_select f32 x=200x200x200",
        "3x3 max pooling of 64x400x400": on_random(torch.nn.MaxPool2d(3, 2, 1), (1, 64, 400, 400)),
        "bicubic resize of 32x3x500x375 to 224x224": BICUBIC,
        "the same, antialiased": f"{BICUBIC} antialias",
        "sampling 512 channels at 16,384 scattered points": (
            "grid_sample f32 x=1x512x64x64 size=16384x1"
        ),
        "sampling an 8x64x64x64 volume": partial(scattered, (1, 8, 64, 64, 64), (64, 64, 64)),
        "sampling with both gradients, 32 channels, 65,536 points": with_gradients(
            partial(F.grid_sample, align_corners=False), (1, 32, 128, 128), (1, 65536, 1, 2)
        ),
    },
    "around": {
        "`argmax` over 21 classes of 520x520": "extremum f32 x=1x21x520x520 dim=1 function=argmax",
        "`max` over the channels of 16x3x224x224": "extremum f32 x=16x3x224x224 dim=1 function=max",
        "`gather` of 3 channels from 16x18x224x224": "gather f32 x=16x18x224x224 dim=1 count=3",
        "stacking three planes along the last dimension": on_random(
            lambda *planes: torch.stack(planes, -1), *[(16, 224, 224)] * 3
        ),
        "a 1080p uint8 image, interleaved to planar": "copy u8 size=3x1080x1920 a=1x3x2",
        "8x256x56x56, channels-last to planar": "copy f32 size=8x256x56x56 a=4x1x3x2",
        "normalising a decoded 720p image": on_random(
            lambda image, mean, spread: image.movedim(2, 0).sub(mean).div(spread),
            *[(720, 1280, 3), (3, 1, 1), (3, 1, 1)],
        ),
        "`log1p` of 4 million values": lambda: torch.rand(4_000_000).log1p,
        "`softplus` with its gradient, 4 million values": with_gradients(F.softplus, (4_000_000,)),
        "`var` over the channels of 16x64x56x56": on_random(lambda x: x.var(1), (16, 64, 56, 56)),
    },
    "sequences": {
        "causal attention, 12 heads of 1024x64": "attention f32 q=1x12x1024x64 v=1x12x1024x64 "
        "layout=tokens causal",
        "the same in bfloat16": "attention bf16 q=1x12x1024x64 v=1x12x1024x64 layout=tokens causal",
        "its gradients in float32": "attention_backward f32 q=1x12x1024x64 v=1x12x1024x64 "
        "layout=tokens causal",
        "attention with dropout, 96 heads of 256x64": "attention f32 q=8x12x256x64 v=8x12x256x64 "
        "layout=tokens dropout",
        "9 query heads against 3 of 2048 keys": "attention f32 q=1x9x1x64 v=1x3x2048x64",
        "one row times 2048x8192 in bfloat16": "matmul bf16 a=1x2048 b=2048x8192 b_layout=columns",
        "the same in GPT-2's layout": "matmul bf16 a=1x2048 b=2048x8192",
        "a GRU of width 256, 200 steps": "recurrent f32 function=gru y=200x1x256",
        "its gradients at a batch of 16": "recurrent f32 function=gru y=200x16x256 backward",
    },
    "long-tail": {
        "sums of 2 million pairs": "reduce f32 function=sum x=2000000x2 dim=1",
        "counting a mask of 10 million": "reduce bool function=sum x=10000000 dim=0",
        "softmax over the middle of 1x3072x2048": "normalize f32 x=1x3072x2048 dim=1",
        "layer norm of 500,000 rows of 8": "normalize f32 function=layer_norm x=500000x8 dim=1",
        "the median of 11 frames of 500x1000": "sort f32 function=median x=11x500x1000 dim=0",
        "distinct rows of 15000x2": "unique i64 x=15000x2",
        "dropout of 4 million values": on_random(F.dropout, (4_000_000,)),
        "an int32 product of 512x512": "matmul i32 a=512x512 b=512x512",
        "3x64x64 times 2048x3x64x1": on_random(torch.matmul, (3, 64, 64), (2048, 3, 64, 1)),
        "50,000 inverses of 3x3": "solve f32 function=inv count=50000 order=3",
        "Manhattan distances of 1000x64": "distance f32 a=1x1000x64 b=1x1000x64 order=1",
        "a message-passing training step, 200,000 edges": message_passing,
    },
}


class Jobs:
    def __init__(self, ours: bool) -> None:
        self.flags = ExitStack()  # those of a problem string, which hold until the next program
        self.ours = ours
        if ours:
            cliffless.enable()

    def warm_up(self, table: str, title: str, seconds: float) -> None:
        self.flags.close()
        torch.manual_seed(0)
        program = TABLES[table][title]
        if isinstance(program, str):
            self.call = self.flags.enter_context(prepared(program)).call
        else:
            self.call = program()
        for _ in range(SETTLING_CALLS if self.ours else 1):
            self.call()
        burst(self.call, seconds)

    def seconds_per_call(self, seconds: float) -> float:
        return burst(self.call, seconds)


def race(table: str, title: str, workers: list[Worker]) -> list[str]:
    for worker in workers:
        worker.ask("warm_up", table, title, WARM_UP_SECONDS)
    rounds = [[w.ask("seconds_per_call", TURN_SECONDS) for w in workers] for _ in range(ROUNDS)]
    times = [page.milliseconds(statistics.median(side)) for side in zip(*rounds, strict=True)]
    return [title, *times, page.ratio(statistics.median(stock / ours for stock, ours in rounds))]


def main() -> None:
    parser = page.argument_parser("bench.ops", __doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(TABLES))
    options = parser.parse_args()
    if unknown := set(options.tables) - set(TABLES):
        parser.error(f"no such table: {', '.join(sorted(unknown))}")

    with (
        closing(Worker(partial(Jobs, ours=False), WARM_HEAP)) as stock,
        closing(Worker(partial(Jobs, ours=True), {})) as ours,
    ):
        for name in options.tables or TABLES:
            table = [["program", "PyTorch, ms", "Cliffless, ms", "ratio"]]
            table += [race(name, title, [stock, ours]) for title in TABLES[name]]
            page.publish(name, table, program=parser.prog, write=options.write)


if __name__ == "__main__":
    main()
