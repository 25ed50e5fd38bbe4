"""The conv1d report. Without oneDNN, as on a Mac, PyTorch sends this to NNPACK if it has it."""

import torch

torch.backends.mkldnn.enabled = False
x, weight = torch.randn(3300, 16, 30), torch.randn(20, 16, 5)
for _ in range(20):
    torch.conv1d(x, weight)
