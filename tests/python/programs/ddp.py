"""Trains a small network under torchrun. Rank 0 prints the losses."""

import json

import torch
import torch.distributed as distributed
from torch import nn

distributed.init_process_group("gloo")
torch.manual_seed(0)
layers = nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.Tanh(), nn.AvgPool2d(2), nn.Conv2d(16, 16, 3)
model = nn.parallel.DistributedDataParallel(
    nn.Sequential(*layers, nn.Flatten(), nn.Linear(16 * 13**2, 4))
)
optimizer = torch.optim.SGD(model.parameters(), 0.01)

# Each rank has a batch size, and so problems, of its own.
torch.manual_seed(1 + distributed.get_rank())
batch = 8 * (1 + distributed.get_rank())
images, labels, losses = torch.rand(batch, 3, 32, 32), torch.randint(4, (batch,)), []
for _ in range(20):
    optimizer.zero_grad()
    loss = nn.functional.cross_entropy(model(images), labels)
    loss.backward()
    optimizer.step()
    losses.append(loss.item())
if distributed.get_rank() == 0:
    print(json.dumps(losses), flush=True)
distributed.destroy_process_group()
