"""The tiny-model report: launches and transfers cost more than the work."""

import torch

import toy  # noqa: F401

layers = [torch.nn.Flatten()]
for inputs, outputs in [(600, 128), (128, 64), (64, 32), (32, 10)]:
    layers += [torch.nn.Linear(inputs, outputs), torch.nn.ReLU()]
model = torch.nn.Sequential(*layers[:-1]).to("toy")
with torch.no_grad():
    for _ in range(200):
        model(torch.rand(1, 5, 10, 12).to("toy")).cpu()
