"""The passes, on seeded random graphs. Those are built without Dynamo, which would take longest."""

import operator
import random

import pytest
import torch
import torch.nn.functional as F
from torch import fx, nn

import cliffless
from cliffless._graph.backend import backend
from graph_support import widened
from support import algorithms, any_layout, assert_same, calls, twin

UNARY = [
    *(torch.relu, F.relu6, F.silu, F.gelu, F.hardswish, F.hardsigmoid, F.leaky_relu, F.elu),
    *(torch.tanh, torch.sigmoid, torch.neg, torch.sin, torch.atan, torch.abs),
]


class RandomProgram:
    """Each step is run as it is added, so the next knows its shapes. All values have rank 4."""

    def __init__(self):
        self.graph, self.inputs, self.values = fx.Graph(), [], []
        self.start = self.graph._root
        shape = [random.randint(1, 3), self.channels(), random.randint(1, 9), random.randint(1, 9)]
        self.values.append(self.given(any_layout(shape)))
        steps = [self.conv] * 4 + [self.unary, self.binary] * 3 + [self.linear, self.view] * 2
        steps += [self.norm, self.scale, self.number, self.cat, self.pool, self.copy, self.mutate]
        steps += [self.parallel, self.gate, self.grow, self.other, self.other]
        for _ in range(random.randint(2, 16)):
            x = self.values[-1] if random.random() < 0.7 else random.choice(self.values)
            self.values.append(random.choice(steps)(x))
        extra = random.sample(self.values, random.choice([0, 0, 1, 2]))
        self.graph.output((self.values[-1], *extra))

    @staticmethod
    def channels():
        return random.choice([1, 3, 8, 16, 17, 24, 70])

    @staticmethod
    def shape(x):
        return list(x.meta["example_value"].shape)

    def given(self, tensor):
        with self.graph.inserting_after(self.start):
            node = self.start = self.graph.placeholder(f"input{len(self.inputs)}")
        node.meta["example_value"] = twin(tensor)
        self.inputs.append(tensor)
        return node

    def weight(self, *shape, scale=1.0, least=None):
        values = scale * torch.randn(shape) if least is None else least + torch.rand(shape)
        return self.given(nn.Parameter(values) if random.random() < 0.9 else values)

    def call(self, target, *arguments, **options):
        values = fx.node.map_arg(arguments, lambda node: node.meta["example_value"])
        if isinstance(target, str):
            node = self.graph.call_method(target, arguments, options)
            node.meta["example_value"] = getattr(values[0], target)(*values[1:], **options)
        else:
            node = self.graph.call_function(target, arguments, options)
            node.meta["example_value"] = target(*values, **options)
        return node

    def bias(self, count):
        return self.weight(count) if random.random() < 0.7 else None

    def like(self, x):
        return random.choice([y for y in self.values if self.shape(y) == self.shape(x)])

    def conv(self, x):
        inputs, taps = self.shape(x)[1], random.choice([1, 1, 3, 3, 5])
        groups = random.choice([1, 1, 1, inputs, 2 - inputs % 2])
        outputs = inputs if groups > 1 else random.choice([inputs, self.channels()])
        depth = inputs // groups
        weight = self.weight(outputs, depth, taps, taps, scale=depth**-0.5 / taps)
        stride, dilation = random.choice([1, 1, 1, 2]), random.choice([1, 1, 1, 2])
        padding = taps // 2 * dilation
        return self.call(F.conv2d, x, weight, self.bias(outputs), stride, padding, dilation, groups)

    def linear(self, x):
        inputs = self.shape(x)[-1]
        outputs = random.choice([inputs, random.randint(1, 20)])
        if random.random() < 0.2:
            return self.call(operator.matmul, x, self.weight(inputs, outputs, scale=inputs**-0.5))
        weight = self.weight(outputs, inputs, scale=inputs**-0.5)
        return self.call(F.linear, x, weight, self.bias(outputs))

    def parallel(self, x):
        inputs = self.shape(x)[1]
        for outputs in (self.channels(), self.channels(), inputs):
            weight = self.weight(outputs, inputs, 1, 1, scale=inputs**-0.5)
            self.values.append(self.call(F.conv2d, x, weight, self.weight(outputs)))
        return self.call(torch.cat, self.values[-3:], 1)

    def gate(self, x):
        """A computed value for each channel, which later steps may read too."""
        count = self.shape(x)[1]
        weight = self.weight(count, count, 1, 1, scale=count**-0.5)
        pooled = self.call("mean", x, (2, 3), keepdim=True)
        self.values.append(self.call(F.conv2d, pooled, weight, self.bias(count)))
        return self.call(random.choice([operator.add, operator.mul]), x, self.values[-1])

    def norm(self, x):
        count = self.shape(x)[1]
        statistics = self.weight(count), self.weight(count, least=0.5)
        return self.call(F.batch_norm, x, *statistics, self.weight(count), self.bias(count))

    def unary(self, x):
        return self.call(random.choice(UNARY), x)

    def binary(self, x):
        operands = random.sample([x, self.like(x)], 2)
        if random.random() < 0.3:
            return self.call(operator.mul, operands[0], self.call(torch.sigmoid, operands[1]))
        return self.call(random.choice([operator.add, operator.add, operator.sub]), *operands)

    def scale(self, x):
        kept = random.choice([[1], [1], [3], [0, 1], [], [1, 2, 3]])
        shape = [size if dim in kept else 1 for dim, size in enumerate(self.shape(x))]
        function = random.choice([operator.mul, operator.add, operator.sub, operator.truediv])
        return self.call(function, x, self.weight(*shape, least=0.5))

    def number(self, x):
        function = random.choice([operator.mul, operator.add, operator.sub, operator.truediv])
        return self.call(function, x, random.choice([0.5, -1.5, 2]))

    def view(self, x):
        shape, dim = self.shape(x), random.randrange(4)
        first = random.randrange(shape[dim])
        return random.choice(
            [
                lambda: self.call("permute", x, random.sample(range(4), 4)),
                lambda: self.call("permute", x, random.choice([(0, 2, 3, 1), (0, 3, 1, 2)])),
                lambda: self.call("narrow", x, dim, first, shape[dim] - first),
                lambda: self.call("reshape", x, shape[0], shape[1], 1, -1),
                lambda: self.call("reshape", x, random.sample(shape, 4)),
                lambda: self.call(operator.getitem, x, (..., slice(None, None, 2))),
            ]
        )()

    def cat(self, x):
        return self.call(torch.cat, [x, self.like(x)], random.choice([0, 1, 1, 3]))

    def grow(self, x):
        parts = [x]
        for _ in range(3):
            self.values.append(self.call(torch.cat, list(parts), 1))
            count = self.shape(self.values[-1])[1]
            weight = self.weight(self.channels(), count, 1, 1, scale=count**-0.5)
            parts.append(self.call(F.conv2d, self.unary(self.values[-1]), weight))
        return self.call(torch.cat, parts, 1)

    def pool(self, x):
        return random.choice(
            [
                lambda: self.call(F.max_pool2d, x, 3, 1, 1),
                lambda: self.call(F.adaptive_avg_pool2d, x, 1),
                lambda: self.call("mean", x, random.sample(range(4), 2), keepdim=True),
                lambda: self.call("unsqueeze", self.call("mean", x, random.randrange(4)), 1),
                lambda: self.call(F.pad, x, (0, 1, 1, 0)),
            ]
        )()

    def copy(self, x):
        layout = random.choice([torch.contiguous_format, torch.channels_last])
        return self.call(random.choice(["contiguous", "clone"]), x, memory_format=layout)

    def mutate(self, x):
        value = x.meta["example_value"]
        if any(
            size > 1 and not step for size, step in zip(value.shape, value.stride(), strict=True)
        ):
            return x
        if random.random() < 0.5:
            return self.call("add_", x, self.call(torch.cos, self.like(x)))
        return self.call(random.choice(["relu_", "tanh_", "atan_"]), x)

    def other(self, x):
        width = self.shape(x)[3:]
        return random.choice(
            [
                lambda: self.call("softmax", x, random.randrange(4)),
                lambda: self.call(
                    F.layer_norm, x, width, self.weight(*width), self.weight(*width), 0.1
                ),
                lambda: self.call("flip", x, random.randrange(4)),
                lambda: self.call(F.scaled_dot_product_attention, x, x, x),
                lambda: self.call("type_as", self.call("cos", self.call("double", x)), x),
            ]
        )()


def check_a_random_graph():
    program = RandomProgram()
    module = fx.GraphModule(nn.Module(), program.graph)
    first, *weights = program.inputs

    def results(function, x, others):
        return [*function(x, *others), x]

    cliffless.disable()
    stock = results(module, twin(first), weights)
    storage = first.new_empty(0).set_(first.untyped_storage()).double()
    wide = storage.as_strided(first.shape, first.stride(), first.storage_offset())
    exact = results(module, wide, widened(weights))
    with cliffless.enabled(), cliffless.force("layer", random.choice(algorithms("layer"))):
        run = backend(module, program.inputs)
        for _ in range(3):
            ours = results(run, twin(first), weights)
    assert run.__self__.failure == "", module.code
    for number, triple in enumerate(zip(ours, stock, exact, strict=True)):
        assert_same(*triple, f"result {number} on {first.shape} {first.stride()} of {module.code}")


@pytest.mark.parametrize("count", [300, pytest.param(3000, marks=pytest.mark.ci)])
def test_random_graphs_give_eager_results(count):
    with torch.no_grad():
        for _ in range(count):
            check_a_random_graph()
    problems = " ".join(row.problem for row in cliffless.stats())
    for sign in ("merged", "scale shift", "residual", "activation", "chain=", "changing_weights"):
        assert sign in problems
    assert all(calls("layer", algorithm) > 0 for algorithm in algorithms("layer"))
