"""torchvision's Faster R-CNN, in plain PyTorch. Compare:

python examples/detect.py
cliffless run examples/detect.py
"""

import argparse
import time

import torch
from PIL import Image
from torchvision.models import detection
from torchvision.transforms.functional import to_tensor

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("image", nargs="?", help="a photograph (default: noise)")
parser.add_argument("--pretrained", action="store_true", help="download weights; else random ones")
parser.add_argument("--size", type=int, default=800, help="the image's shorter side in the model")
parser.add_argument("--repeats", type=int, default=3)
options = parser.parse_args()

torch.manual_seed(0)
weights = detection.FasterRCNN_ResNet50_FPN_V2_Weights.DEFAULT
model = detection.fasterrcnn_resnet50_fpn_v2(
    weights=weights if options.pretrained else None, weights_backbone=None, min_size=options.size
).eval()
image = (
    to_tensor(Image.open(options.image).convert("RGB"))
    if options.image
    else torch.rand(3, 224, 224)
)

with torch.inference_mode():
    for _ in range(options.repeats):
        start = time.perf_counter()
        (found,) = model([image])
        seconds, scores = time.perf_counter() - start, found["scores"]
        print(f"{seconds:.2f} s, {len(scores)} boxes, mean score {scores.mean():.2f}")

if options.pretrained:
    for box, label, score in zip(found["boxes"], found["labels"], found["scores"], strict=True):
        if score > 0.8:
            print(f"{weights.meta['categories'][label]} {score:.2f} at {box.int().tolist()}")
