"""Seeded random problems for every op, as the strings that `cliffless bench` reads."""

import math
import random
from collections.abc import Iterator, Sequence

from cliffless._coverage import functions

MOST_VALUES = 16e6  # of one tensor
LAYOUTS = {"contiguous": 55, "channels_last": 30, "sliced": 8, "strided": 4, "expanded": 3}
FLOATS = {"f32": 80, "f64": 10, "f16": 5, "bf16": 5}
ANY_DTYPE = {"f32": 60, "f64": 10, "u8": 10, "i32": 10, "i64": 10}


def _sizes(values: Sequence[int]) -> str:
    return "x".join(map(str, values))


class _Draw(random.Random):
    """Each public method gives the words after the op's name, or None for too large a draw."""

    def _spread(self, low: int, high: int) -> int:
        return round(math.exp(self.uniform(math.log(low), math.log(high))))

    def _pick(self, weights: dict[str, int]) -> str:
        return self.choices(list(weights), list(weights.values()))[0]

    def _maybe(self, word: str, chance: float = 0.5) -> str:
        return word if self.random() < chance else ""

    def _channels(self) -> int:
        return self.choice([self._spread(1, 512), 8 * self._spread(1, 64), 2 ** self.randint(4, 9)])

    def _space(self, axes: int) -> list[int]:
        low, high = {1: (16, 16000), 2: (6, 512), 3: (6, 64)}[axes]
        side = self._spread(low, high)
        alike = self.random() < 0.7
        return [side if alike else self._spread(low, high) for _ in range(axes)]

    def _batch(self, axes: int) -> list[int]:
        channels = self.choice([1, 3, self._channels(), self._channels()])
        return [self.choice([1, self._spread(1, 64)]), channels, *self._space(axes)]

    def _shape(self) -> list[int]:
        """Of 1 to 4 dimensions, of which some are short."""
        while True:
            shape = [
                self._spread(2, self.choice([8, 300, 100000])) for _ in range(self.randint(1, 4))
            ]
            if 1e4 <= math.prod(shape) <= MOST_VALUES / 2:
                return shape

    def _layouts(self, op: str) -> str:
        layout = self._pick(LAYOUTS)
        gradient = self.choice([layout, layout, "contiguous"])
        return f"layout={layout}" + (f" grad_layout={gradient}" if "backward" in op else "")

    def conv(self, op: str) -> str | None:
        kind = self._pick({"dense": 60, "depthwise": 20, "grouped": 10, "transposed": 10})
        axes = self.choices([1, 2, 3], [15, 75, 10])[0]
        ins, outs, groups = self._channels(), self._channels(), 1
        if kind == "depthwise":
            ins, outs, groups = 1, 1, self._channels()
        elif kind == "grouped":
            ins, outs, groups = self._spread(2, 64), self._spread(2, 64), self.choice([2, 4, 8, 32])
        transposed = kind == "transposed"
        taps = self.choices([1, 2, 3, 4, 5, 7, 11], [20, 3, 45, 4, 14, 10, 4])[0]
        stride = self.choices([1, 2, 4], [30, 65, 5] if transposed else [75, 22, 3])[0]
        dilation = self.choices([1, 2, 4], [88, 8, 4])[0] if taps > 1 else 1
        reach = dilation * (taps - 1) + 1
        sizes = [max(side, reach) for side in self._space(axes)]
        batch = self.choice([1, self._spread(1, 64)])
        positions = batch * math.prod(sizes)
        outputs = positions * float(stride) ** (axes if transposed else -axes)
        work = min(positions, outputs) * groups * ins * outs * taps**axes
        dtype = self._pick(FLOATS)
        most = 4e9 if dtype == "f32" else 2e8  # stock can be 100 times slower in the others
        if not 1e5 <= work <= most or groups * max(positions * ins, outputs * outs) > MOST_VALUES:
            return None
        weight = ([ins, outs] if transposed else [groups * outs, ins]) + [taps] * axes
        layout = "channels_last" if axes > 1 and self.random() < 0.3 else "contiguous"
        return (
            f"{dtype} x={_sizes([batch, groups * ins, *sizes])} w={_sizes(weight)} stride={stride} "
            f"padding={self.choice([reach // 2] * 4 + [0])} dilation={dilation} groups={groups} "
            f"layout={layout} w_layout={layout} {'transposed' * transposed} "
            + self._maybe("bias", 0.5 * (op != "conv_backward_input"))
        )

    def matmul(self, _op: str) -> str | None:
        m, k, n = (self.choice([1, *(self._spread(2, 4096) for _ in range(6))]) for _ in range(3))
        batch = [self._spread(2, 2048)] if self.random() < 0.35 else []
        count, dtype = math.prod(batch), self._pick(FLOATS)
        most = 4e9 if dtype == "f32" else 2e8
        if not 1e4 <= count * m * k * n <= most or count * max(m * k, k * n, m * n) > MOST_VALUES:
            return None
        a, b = (self._pick({"rows": 60, "columns": 35, "strided": 5}) for _ in range(2))
        return (
            f"{dtype} a={_sizes([*batch, m, k])} b={_sizes([*batch, k, n])} "
            f"a_layout={a} b_layout={b} {self._maybe('addend')}"
        )

    def batch_norm(self, op: str) -> str | None:
        x = self._batch(self.choice([1, 2, 2, 2, 3]))
        x = [self._spread(2, 8192), x[1]] if self.random() < 0.15 else x
        words = f"{self._pick(FLOATS)} x={_sizes(x)} {self._maybe('training')} {self._layouts(op)}"
        gradient = self._maybe("grad_input", 0.9 * ("backward" in op))
        return f"{words} {gradient}" if math.prod(x) <= MOST_VALUES else None

    def affine_grid(self, _op: str) -> str | None:
        axes = self.choice([2, 2, 2, 3])
        grid = [self._spread(1, 64), *self._space(axes), axes]
        return (
            f"{self._pick(FLOATS)} grid={_sizes(grid)}" if math.prod(grid) <= MOST_VALUES else None
        )

    def grid_sample(self, op: str) -> str | None:
        axes = 2 if op == "warp_affine" else self.choice([2, 2, 2, 3])
        x, size = self._batch(axes), self._space(axes)
        if max(math.prod(x), math.prod(x[:2] + size)) > MOST_VALUES / 4:
            return None
        mode = self._pick({"bilinear": 70, "nearest": 15, "bicubic": 15 * (axes == 2)})
        return (
            f"{self._pick({'f32': 85, 'f64': 15})} x={_sizes(x)} size={_sizes(size)} mode={mode} "
            f"padding={self.choice(['zeros', 'border', 'reflection'])} {self._layouts(op)}"
        )

    def resize(self, op: str) -> str | None:
        axes = self.choice([1, 2, 2, 2, 3])
        x = self._batch(axes)
        size = self.choice([self._space(axes), [2 * n for n in x[2:]], [n // 2 for n in x[2:]]])
        if max(math.prod(x), math.prod(x[:2] + size)) > MOST_VALUES / 2:
            return None
        mode = self._pick({"linear": 45, "nearest": 35, "cubic": 20 * (axes == 2)})
        smooth = self._maybe("antialias", 0.3 * (axes == 2 and mode != "nearest"))
        dtype = self._pick({"f32": 80, "f64": 10, "u8": 15 * (op == "resize" and axes == 2)})
        return f"{dtype} x={_sizes(x)} size={_sizes(size)} mode={mode} {smooth} {self._layouts(op)}"

    def pool(self, op: str) -> str | None:
        axes = self.choice([1, 2, 2, 2, 3])
        x, window = self._batch(axes), self.choice([2, 2, 3, 3, 5])
        stride, padding = self.choice([1, 2, window]), self.choice([0, window // 2])
        how = f"window={window} stride={stride} padding={padding}"
        if op.startswith("avg") and self.random() < 0.3:
            how = f"size={self.randint(2, 14)}"
        dtype = self._pick(FLOATS) if axes < 3 else "f32"
        words = f"{dtype} x={_sizes(x)} {how} {self._layouts(op)}"
        return words if math.prod(x) <= MOST_VALUES / 4 else None

    def roi_align(self, _op: str) -> str | None:
        x, boxes, size = self._batch(2), self._spread(1, 1000), self.choice([1, 7, 7, 14])
        if math.prod(x) > MOST_VALUES or boxes * x[1] * max(size**2, x[2] * x[3] / 100) > 2e6:
            return None
        return (
            f"f32 x={_sizes(x)} boxes={boxes} size={size} sampling_ratio={self.choice([0, 2])} "
            f"layout={self.choice(['contiguous', 'channels_last'])}"
        )

    def nms(self, _op: str) -> str:
        return f"f32 boxes={self._spread(2, 5000)}"

    def mask(self, op: str) -> str:
        dtype = self.choice(["bool", self._pick(ANY_DTYPE)])
        shape = self.choice([self._shape(), [self._spread(2, 10000)]])
        words = f"{dtype} x={_sizes(shape)} layout={self._pick(LAYOUTS)}"
        if op == "nonzero" or self.random() < 0.5:
            return words
        return f"{words} mask={_sizes(shape[: self.randint(1, len(shape))])} indexing"

    def cat(self, _op: str) -> str:
        shape = self._shape()
        dim = self.choice([len(shape) - 1, self.randrange(len(shape))])
        pieces = min(self._spread(2, 16), shape[dim])
        layout, dtype = self._pick(LAYOUTS), self._pick(ANY_DTYPE)
        return f"{dtype} size={_sizes(shape)} dim={dim} pieces={pieces} layout={layout}"

    def _operand(self, name: str, rank: int) -> str:
        order = list(range(rank, 0, -1))
        if self.random() < 0.3:
            self.shuffle(order)
        repeats = self.choice([0, 0.4]) * (name != "a")
        order = [0 if self.random() < repeats else place for place in order]
        gaps = self._pick({"contiguous": 80, "sliced": 12, "strided": 8})
        return f"{name}={_sizes(order)} {name}_layout={gaps}"

    def elementwise(self, op: str) -> str:
        shape = self._shape()
        words = f"size={_sizes(shape)} {self._operand('a', len(shape))}"
        if op == "activation":
            return f"{self._pick(FLOATS)} function={self.choice(functions(op))} {words}"
        dtype = self._pick(ANY_DTYPE)
        if op == "copy":
            return f"{dtype} {words} {self._maybe('a_dtype=' + self._pick(ANY_DTYPE))}"
        function = self.choice(["add", "mul", "div", "remainder", "where", "eq", "lt"])
        return f"{dtype} function={function} {words} {self._operand('b', len(shape))}"

    def along_a_dimension(self, op: str) -> str | None:
        shape = self._shape()
        dim = self.randrange(len(shape))
        words = f"{self._pick(ANY_DTYPE)} x={_sizes(shape)} dim={dim} layout={self._pick(LAYOUTS)}"
        if op == "extremum":
            return f"{words} function={self.choice(functions(op))}"
        if op == "gather":
            indices = self._maybe("index_layout=expanded")
            return f"{words} count={self._spread(1, shape[dim])} {indices}"
        function = self.choice(functions(op))
        if function.startswith(("layer_norm", "rms_norm")):
            words = words.replace(f"dim={dim}", f"dim={len(shape) - 1}")
        if function == "topk":
            words += f" k={self._spread(1, shape[dim])}"
        if op == "sort" and math.prod(shape) > MOST_VALUES / 16:
            return None
        return f"{self._pick(FLOATS)} {words.partition(' ')[2]} function={function}"

    def unique(self, _op: str) -> str:
        width = self.choice([1, 1, self._spread(2, 16)])
        rows = self._spread(10000, 400000 if width == 1 else 20000)
        return f"{self._pick(ANY_DTYPE)} x={rows}x{width} {self._maybe('inverse')}"

    def search(self, op: str) -> str | None:
        shape, count = self._shape(), self._spread(2, 2000)
        words = f"x={_sizes(shape)} layout={self._pick(LAYOUTS)}"
        if math.prod(shape) > MOST_VALUES / 16:
            return None
        if op == "histogram":
            return f"f32 {words} bins={count}"
        return f"{self._pick(ANY_DTYPE)} {words} list={count} function={self.choice(functions(op))}"

    def numbers(self, op: str) -> str:
        function = self.choice(functions(op))
        return f"{self._pick(FLOATS)} function={function} count={self._spread(10000, 2000000)}"

    def scatter(self, op: str) -> str | None:
        shape = self._shape()
        dim = self.randrange(len(shape))
        count = self._spread(max(shape[dim] // 4, 1), 4 * shape[dim])
        words = f"y={_sizes(shape)} dim={dim} count={count} {self._maybe('slices', 0.7)}"
        words += f" source_layout={self._pick(LAYOUTS)} {self._maybe('in_place')}"
        function = self.choice(["sum", self.choice(functions(op))])
        return (
            f"{self._pick(FLOATS)} function={function} {words}"
            if math.prod(shape) <= MOST_VALUES / 8
            else None
        )

    def rearrange(self, op: str) -> str | None:
        n, c, h, w = self._batch(2)
        x, function = [n, 4 * c, h // 2 * 2, w // 2 * 2], self.choice(functions(op))
        padded = [*x[:2], *(side + self.randint(1, 5) for side in x[2:])]
        words = (
            f"y={_sizes(padded)}"
            if function in ("reflect", "replicate")
            else self._maybe("backwards")
        )
        words += f" x={_sizes(x)} layout={self._pick(LAYOUTS)}"
        return (
            f"{self._pick(FLOATS)} function={function} {words}"
            if 1e4 <= math.prod(x) <= MOST_VALUES / 16
            else None
        )

    def attention(self, _op: str) -> str | None:
        batch, heads, width = (
            self._spread(1, 16),
            self._spread(1, 8),
            self.choice([16, 32, 64, 80, 128]),
        )
        keys, group = self._spread(8, 2048), self.choice([1, 1, 4])
        queries = self.choice([1, keys, keys, self._spread(2, 512)])
        if batch * heads * group * (queries + 8) * keys * width > 3e8:
            return None
        q, v = _sizes([batch, heads * group, queries, width]), _sizes([batch, heads, keys, width])
        mask = self.choice(["", "causal", "mask=keys", "mask=pairs"])
        layout = self.choice(["contiguous", "tokens"])
        return f"{self._pick(FLOATS)} q={q} v={v} layout={layout} {mask}"

    def recurrent(self, op: str) -> str:
        y = _sizes([self._spread(1, 60), self._spread(1, 32), self._spread(8, 384)])
        return f"f32 function={self.choice(functions(op))} y={y}"

    def distance(self, _op: str) -> str:
        width, order = self._spread(2, 128), self.choice(["1", "2", "inf", "other"])
        a, b = self._spread(2, 600), self._spread(2, 600)
        return f"f32 a=1x{a}x{width} b=1x{b}x{width} order={order}"

    def solve(self, op: str) -> str:
        words = f"count={self._spread(1000, 100000)} order={self.randint(2, 4)}"
        return f"{self.choice(['f32', 'f64'])} function={self.choice(functions(op))} {words}"


DRAWS = {
    op: draw
    for ops, draw in {
        "conv conv_backward_input conv_backward_weight": _Draw.conv,
        "matmul": _Draw.matmul,
        "batch_norm batch_norm_backward": _Draw.batch_norm,
        "affine_grid": _Draw.affine_grid,
        "grid_sample grid_sample_backward warp_affine": _Draw.grid_sample,
        "resize resize_backward": _Draw.resize,
        "avg_pool avg_pool_backward max_pool max_pool_backward": _Draw.pool,
        "roi_align roi_align_backward": _Draw.roi_align,
        "nms": _Draw.nms,
        "nonzero masked_select": _Draw.mask,
        "cat": _Draw.cat,
        "copy elementwise activation": _Draw.elementwise,
        "extremum gather reduce normalize scan sort": _Draw.along_a_dimension,
        "unique": _Draw.unique,
        "search histogram": _Draw.search,
        "random": _Draw.numbers,
        "scatter": _Draw.scatter,
        "rearrange": _Draw.rearrange,
        "attention attention_backward": _Draw.attention,
        "recurrent": _Draw.recurrent,
        "distance": _Draw.distance,
        "solve": _Draw.solve,
    }.items()
    for op in ops.split()
}


def problems(op: str, seed: int) -> Iterator[str]:
    draw = _Draw(f"{op} {seed}")
    while True:
        if (words := DRAWS[op](draw, op)) is not None:
            yield " ".join([op, *words.split()])
