"""What the contenders run."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

Forward = Callable[..., Sequence[Tensor]]
# One run of a program. It returns the tensors that are compared with the float64 run's.
Step = Callable[[], Sequence[Tensor]]


class Program(nn.Module):
    """`forward` is what a compiler or an exporter is given; `step` is the whole of one run."""

    def __init__(self, network: Any, *inputs: Tensor) -> None:
        super().__init__()
        self.network = network
        self.inputs = list(inputs)
        self.eval()

    def forward(self, *inputs: Tensor) -> Sequence[Tensor]:
        return (self.network(*inputs),)

    def step(self, forward: Forward) -> Step:
        return lambda: forward(*self.inputs)

    def widen(self) -> None:
        """Makes this the float64 run."""
        self.double()
        self.inputs = [x.double() if x.is_floating_point() else x for x in self.inputs]


class Training(Program):
    def forward(self, *inputs: Tensor) -> Sequence[Tensor]:
        images, labels = inputs
        return (nn.functional.cross_entropy(self.network(images), labels),)

    def optimizer(self) -> torch.optim.Optimizer:
        """A rate of 0 does the same work, and keeps every step's gradients comparable."""
        return torch.optim.SGD(self.parameters(), lr=0, momentum=0.9)

    def step(self, forward: Forward) -> Step:
        weights = list(self.train().parameters())
        optimizer = self.optimizer()

        def train() -> Sequence[Tensor]:
            optimizer.zero_grad()
            with torch.enable_grad():
                torch.autograd.backward(forward(*self.inputs))
            optimizer.step()
            return [weight.grad for weight in weights if weight.grad is not None]

        return train
