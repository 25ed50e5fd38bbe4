"""Importing this loads the op cliffless::warp_affine and gives it a gradient."""

from typing import Any

import torch

from . import _adapter


def needs_composition(device: str) -> bool:
    """Whether a mode is active that has rules for PyTorch's two ops, and none for ours."""
    return (
        torch._C._are_functorch_transforms_active()
        or torch.autograd.forward_ad._current_level >= 0
        or (torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device))
    )


def _remember(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
    ctx.save_for_backward(*inputs[:2])
    ctx.options = inputs[4:]


def _backward(ctx: Any, grad: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
    # The forward pass never rounded its coordinates to 16 bits. Autograd narrows the results.
    dtype = torch.promote_types(grad.dtype, torch.float32)
    grad, images, theta = (tensor.to(dtype) for tensor in (grad, *ctx.saved_tensors))
    align_corners = ctx.options[-1]
    aten = torch.ops.aten
    grid = aten.affine_grid_generator(theta, grad.shape, align_corners)
    wanted = ctx.needs_input_grad[:2]
    grad_images, grad_grid = aten.grid_sampler_2d_backward(grad, images, grid, *ctx.options, wanted)
    grad_theta = None
    if wanted[1]:
        grad_theta = aten.affine_grid_generator_backward(grad_grid, grad.shape, align_corners)
    return grad_images, grad_theta, None, None, None, None, None


_adapter.load()
op = torch.ops.cliffless.warp_affine.default
torch.library.register_autograd(op, _backward, setup_context=_remember)
