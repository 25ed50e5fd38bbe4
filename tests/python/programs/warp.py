"""The warp report, on a lazy device: sampling and resizing leave it, and values are read."""

import torch
import torch._lazy.ts_backend
import torch.nn.functional as F

torch._lazy.ts_backend.init()
volumes = torch.rand(4, 3, 8, 100, 100).to("lazy")
grid = (2 * torch.rand(4, 8, 100, 100, 3) - 1).to("lazy")
images = torch.rand(16, 3, 200, 200).to("lazy")
for _ in range(3):
    warped = F.grid_sample(volumes, grid, align_corners=True)
    F.interpolate(images, (300, 300), mode="bicubic")
    warped.sum().item()
