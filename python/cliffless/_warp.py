"""`warp_affine`, the checked front of the op cliffless::warp_affine."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor

MODES = ("bilinear", "nearest", "bicubic")
PADDINGS = ("zeros", "border", "reflection")


def warp_affine(
    images: Tensor,
    theta: Tensor,
    size: Sequence[int],
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = False,
) -> Tensor:
    """`grid_sample(images, affine_grid(theta, size))`, without building the grid.

    `images` is N x C x H x W. `theta` is N x 2 x 3, or 2 x 3 for all images. `size` is the output's
    height and width, or all four of its sizes. It is differentiable, and needs no `enable()`.
    Under autocast, `torch.func` and forward-mode AD it does build the grid.
    """
    from ._warp_op import needs_composition, op

    if mode not in MODES:
        raise ValueError(f"warp_affine: mode is {mode!r}, expected one of {MODES}")
    if padding_mode not in PADDINGS:
        raise ValueError(
            f"warp_affine: padding_mode is {padding_mode!r}, expected one of {PADDINGS}"
        )
    if images.dim() != 4:
        raise ValueError(f"warp_affine: images is {tuple(images.shape)}, expected N x C x H x W")
    batch, channels = images.shape[:2]
    if theta.shape == (2, 3):
        theta = theta.expand(batch, 2, 3)
    if theta.shape != (batch, 2, 3):
        raise ValueError(
            f"warp_affine: theta is {tuple(theta.shape)}, expected ({batch}, 2, 3) or (2, 3)"
        )
    composed = needs_composition(images.device.type)
    if not images.is_floating_point() or (theta.dtype != images.dtype and not composed):
        raise TypeError(
            f"warp_affine: images is {images.dtype} and theta is {theta.dtype}, "
            "expected one floating-point dtype"
        )
    if len(size) < 2 or tuple(size[:-2]) not in ((), (batch, channels)) or min(size[-2:]) < 1:
        raise ValueError(
            f"warp_affine: size is {tuple(size)}, expected (height, width) or "
            f"({batch}, {channels}, height, width), with a positive height and width"
        )
    if composed:
        from torch.nn.functional import affine_grid, grid_sample

        grid = affine_grid(theta, [batch, channels, *size[-2:]], align_corners)
        return grid_sample(images, grid, mode, padding_mode, align_corners)
    result: Tensor = op(
        images,
        theta,
        *size[-2:],
        MODES.index(mode),
        PADDINGS.index(padding_mode),
        bool(align_corners),
    )
    return result
