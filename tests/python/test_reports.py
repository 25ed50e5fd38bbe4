"""The five reports that Cliffless starts from, cut down so that an emulator can run them."""

from contextlib import ExitStack

import torch
import torch.nn.functional as F
from torchvision.models.detection import fasterrcnn_mobilenet_v3_large_320_fpn

import cliffless
from cliffless._demo import programs
from support import calls


def check(call, tolerance=2e-5, **algorithms):
    with torch.no_grad(), ExitStack() as stack:
        stock = call()
        for op, algorithm in algorithms.items():
            stack.enter_context(cliffless.force(op, algorithm))
        ours = call()
    assert [op for op, algorithm in algorithms.items() if not calls(op, algorithm)] == []
    assert (ours - stock).norm() <= tolerance * stock.norm()


def test_detection():
    options = {"min_size": 96, "max_size": 96, "rpn_post_nms_top_n_test": 8, "rpn_score_thresh": 0}
    model = fasterrcnn_mobilenet_v3_large_320_fpn(weights_backbone=None, **options).eval()
    image, features = torch.rand(3, 96, 96), {}
    # Random weights leave near-ties between boxes, so the feature map is what gets compared.
    model.backbone.register_forward_hook(lambda _module, _input, maps: features.update(maps))

    def detect():
        model([image])
        return features["0"].double()

    check(detect, 2e-4, conv="gemm", roi_align="channels", nms="cells", nonzero="bits")


def test_conv1d():
    check(programs.conv1d(), conv="direct")


def test_tiny_model():
    check(programs.tiny_network(), matmul="dots")


def test_batch_norm_of_views():
    layer, x = torch.nn.BatchNorm2d(100, affine=False), torch.randn(10, 100, 35, 45)
    for view in (x[5:], x.mT):
        check(lambda view=view: layer(view), batch_norm="tiled")


def test_warp():
    images = torch.rand(200, 200, 3).permute(2, 0, 1).expand(8, 3, 200, 200)
    theta = torch.tensor([[-1.0, 0, 0], [0, 1, 0]]).repeat(8, 1, 1)

    def flip():
        grid = F.affine_grid(theta, list(images.shape), align_corners=True)
        return F.grid_sample(images, grid, padding_mode="reflection", align_corners=True)

    check(flip, 1e-4, affine_grid="rows", grid_sample="runs")
