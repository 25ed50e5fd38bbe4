"""The warp report, on torch_xla."""

import torch
import torch.nn.functional as F
import torch_xla

images = torch.rand(16, 3, 200, 200).to("xla")
theta = torch.tensor([[-1.0, 0, 0], [0, 1, 0]]).repeat(16, 1, 1).to("xla")
for _ in range(3):
    grid = F.affine_grid(theta, list(images.shape), align_corners=True)
    flipped = F.grid_sample(images, grid, padding_mode="reflection", align_corners=True)
    resized = F.interpolate(flipped, (300, 300), mode="bicubic")
    torch_xla.sync()
