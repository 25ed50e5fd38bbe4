"""The batch norm report: a view with a storage offset, which the device misreads or copies."""

import torch

import toy  # noqa: F401

x = torch.rand(50, 100, 35, 45).to("toy")
mean, variance = torch.zeros(100).to("toy"), torch.ones(100).to("toy")
for _ in range(10):
    torch.nn.functional.batch_norm(x[5:], mean, variance)
