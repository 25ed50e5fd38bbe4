"""The examples, and pretrained models on a real photograph."""

import re
from pathlib import Path

import pytest
import torch
from PIL import Image
from torchvision.transforms import v2

import cliffless
from support import command, python

EXAMPLES = Path(__file__).parents[2] / "examples"


def served(log):
    """The ops for which a verbose log shows a choice other than stock."""
    choices = re.findall(r"^cliffless: (\w+) .*: (\w+) \(estimated\)", log, re.MULTILINE)
    return {op for op, algorithm in choices if algorithm != "stock"}


@pytest.mark.parametrize(
    ("script", "arguments", "ops"),
    [
        (
            "augment.py",
            ["--batch", "4"],
            {"resize", "affine_grid", "grid_sample", "conv", "batch_norm"},
        ),
        (
            "detect.py",
            ["--size", "128"],
            {"resize", "conv", "max_pool", "roi_align", "nms", "nonzero"},
        ),
    ],
)
def test_an_example_prints_the_same_result_with_our_kernels(script, arguments, ops, tmp_path):
    words = [EXAMPLES / script, *arguments, "--repeats", "1"]
    stock = python(*words)
    ours = command("run", "--verbose", *words, env={"CLIFFLESS_PLANS": tmp_path / "plans.json"})
    assert ours.stdout.partition(",")[2] == stock.stdout.partition(",")[2] != ""
    assert served(ours.stderr) >= ops


@pytest.fixture
def photograph():
    """The US Navy's public-domain portrait of Grace Hopper, which matplotlib ships."""
    cbook = pytest.importorskip("matplotlib.cbook")
    return v2.functional.pil_to_tensor(
        Image.open(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))
    )


def both_ways(predict):
    with torch.inference_mode():
        stock = predict()
        with cliffless.enabled():
            ours = predict()
    return ours, stock, {row.op for row in cliffless.stats() if row.algorithm != "stock"}


@pytest.mark.full
def test_a_pretrained_classifier_predicts_the_same(photograph):
    import timm

    model = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True).eval()
    normalize = v2.Normalize(model.pretrained_cfg["mean"], model.pretrained_cfg["std"])
    resize = v2.Resize(236, v2.InterpolationMode.BICUBIC)
    ours, stock, ops = both_ways(
        lambda: model(normalize(v2.CenterCrop(224)(resize(photograph / 255)))[None])[0]
    )
    assert ops >= {"resize", "conv", "max_pool"}
    assert 652 in ours.topk(5).indices  # "military uniform"
    assert torch.equal(ours.topk(5).indices, stock.topk(5).indices)
    torch.testing.assert_close(ours, stock, atol=2e-4, rtol=0)


@pytest.mark.full
def test_a_pretrained_detector_finds_the_same(photograph):
    import transformers

    name = "facebook/detr-resnet-50"
    processor = transformers.AutoImageProcessor.from_pretrained(name)
    model = transformers.AutoModelForObjectDetection.from_pretrained(name).eval()

    def detect():
        outputs = model(**processor(images=photograph, return_tensors="pt"))
        return processor.post_process_object_detection(outputs, 0.9, [photograph.shape[1:]])[0]

    ours, stock, ops = both_ways(detect)
    assert ops >= {"conv", "max_pool"}
    assert "person" in [model.config.id2label[label] for label in ours["labels"].tolist()]
    assert torch.equal(ours["labels"], stock["labels"])
    torch.testing.assert_close(ours["scores"], stock["scores"], atol=1e-4, rtol=0)
    torch.testing.assert_close(ours["boxes"], stock["boxes"], atol=0.01, rtol=0)  # pixels
