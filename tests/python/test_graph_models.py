"""Whole architectures as graphs, against eager."""

import pytest
import torch
import torchvision
from torch import nn

import cliffless
from graph_support import as_graph, assert_like_eager

pytestmark = pytest.mark.full

TORCHVISION = """
    alexnet convnext_tiny densenet121 efficientnet_b0 efficientnet_v2_s googlenet mnasnet0_5
    mobilenet_v2 mobilenet_v3_small regnet_y_400mf resnet18 resnext50_32x4d shufflenet_v2_x0_5
    squeezenet1_1 swin_t vit_b_32 lraspp_mobilenet_v3_large
"""
TIMM = """
    deit_tiny_patch16_224 edgenext_xx_small ghostnet_100 levit_128s mixnet_s mobilevit_xxs
    poolformer_s12 repvgg_a0 resnest14d tf_efficientnet_lite0
"""
SMALL = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4, "vocab_size": 500}
WIDE = {**SMALL, "intermediate_size": 160}
TRANSFORMERS = {
    **dict.fromkeys(["albert", "bert", "electra", "mpnet", "roberta", "gpt_neox"], WIDE),
    **dict.fromkeys(["llama", "qwen2", "gemma"], WIDE | {"num_key_value_heads": 2}),
    **dict.fromkeys(["distilbert", "gpt2"], SMALL),
}


@pytest.fixture(autouse=True)
def _fresh():
    torch._dynamo.reset()
    with cliffless.enabled(), torch.no_grad():
        yield


def check(model, x):
    assert_like_eager(as_graph(torch.compile(model, backend="cliffless"), x), model, x)


def check_on_images(model):
    """Batch norm gets the statistics of real activations, which then neither vanish nor explode."""
    for layer in model.modules():
        if isinstance(layer, nn.modules.batchnorm._BatchNorm):
            layer.momentum = 1.0
            nn.init.uniform_(layer.weight, 0.2, 0.6)
            nn.init.normal_(layer.bias, 0, 0.2)
        elif isinstance(layer, nn.Linear) and not layer.weight.any():
            layer.reset_parameters()
    model.train()(torch.rand(4, 3, 224, 224))
    check(model.eval(), torch.rand(2, 3, 224, 224))


@pytest.mark.filterwarnings("ignore:The default weight initialization")
@pytest.mark.parametrize("name", TORCHVISION.split())
def test_torchvision(name):
    options = {"weights_backbone": None} if name.startswith("lraspp") else {}
    check_on_images(torchvision.models.get_model(name, **options))


@pytest.mark.parametrize("name", TIMM.split())
def test_timm(name):
    import timm

    check_on_images(timm.create_model(name))


@pytest.mark.parametrize("name", TRANSFORMERS)
def test_transformers(name):
    from transformers import AutoConfig, AutoModel

    config = AutoConfig.for_model(name, **TRANSFORMERS[name], use_cache=False)
    check(AutoModel.from_config(config).eval(), torch.randint(10, 500, (2, 19)))


def test_generation_with_a_static_cache_gives_the_same_text():
    from transformers import AutoModelForCausalLM, AutoTokenizer

    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    prompt = AutoTokenizer.from_pretrained(name)("The capital of France is", return_tensors="pt")
    options = {"max_new_tokens": 24, "do_sample": False, "cache_implementation": "static"}
    eager = model.generate(**prompt, **options)
    model.forward = torch.compile(model.forward, backend="cliffless")
    for _ in range(2):
        assert torch.equal(model.generate(**prompt, **options), eager)
    assert any(row.op == "layer" for row in cliffless.stats())
