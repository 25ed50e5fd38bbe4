"""Pretrained transformers from Hugging Face give the same answers with Cliffless."""

import pytest
import torch

import cliffless

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore")]

SENTENCES = [
    "The kettle had boiled dry before anyone came home.",
    "A slow kernel is rarely where the profiler says.",
    "Rain.",
    "She counted the boats twice, and each time there was one more than there were moorings.",
]


def pretrained(load, name):
    try:
        return load(name)
    except OSError as error:
        pytest.skip(f"{name} cannot be downloaded: {error}")


def both_ways(run, *ops):
    torch.manual_seed(0)
    stock = run()
    with cliffless.enabled():
        torch.manual_seed(0)
        ours = run()
    assert {row.op for row in cliffless.stats() if row.algorithm != "stock"} >= set(ops)
    return ours, stock


def test_embeddings():
    from sentence_transformers import SentenceTransformer

    model = pretrained(SentenceTransformer, "sentence-transformers/all-MiniLM-L6-v2")
    ours, stock = both_ways(
        lambda: model.encode([f"{text} " * 6 for text in SENTENCES] * 4, convert_to_tensor=True),
        "attention",
    )
    assert (ours - stock).abs().max() < 1e-5


def test_greedy_text():
    from transformers import AutoModelForCausalLM, AutoTokenizer

    name = "distilbert/distilgpt2"
    model = pretrained(AutoModelForCausalLM.from_pretrained, name).float()
    prompt = AutoTokenizer.from_pretrained(name)(SENTENCES[3], return_tensors="pt")
    ours, stock = both_ways(
        lambda: model.generate(**prompt, min_new_tokens=40, max_new_tokens=40, do_sample=False),
        "attention",
    )
    assert torch.equal(ours, stock)


def test_a_transcript():
    """Of a rising tone, which needs no recording: the words mean nothing, but must be the same."""
    from transformers import WhisperFeatureExtractor, WhisperForConditionalGeneration

    model = pretrained(
        WhisperForConditionalGeneration.from_pretrained, "openai/whisper-tiny"
    ).float()
    seconds = torch.arange(80_000) / 16_000
    sound = torch.sin(900 * seconds * (1 + seconds)) * torch.sin(9 * seconds)
    features = WhisperFeatureExtractor()(
        sound.numpy(), sampling_rate=16_000, return_tensors="pt"
    ).input_features
    ours, stock = both_ways(
        lambda: model.generate(features, language="en", min_new_tokens=12, max_new_tokens=20),
        "attention",
    )
    assert torch.equal(ours, stock)


def test_the_loss_curve_of_fine_tuning_with_dropout():
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    name = "distilbert/distilbert-base-uncased"
    batch = pretrained(AutoTokenizer.from_pretrained, name)(
        SENTENCES, padding=True, return_tensors="pt"
    )

    def losses():
        model = AutoModelForSequenceClassification.from_pretrained(name).train()
        optimizer, curve = torch.optim.AdamW(model.parameters(), lr=1e-5), []
        for _ in range(20):
            optimizer.zero_grad()
            curve.append(model(**batch, labels=torch.tensor([0, 1, 1, 0])).loss)
            curve[-1].backward()
            optimizer.step()
        return torch.stack(curve).detach()

    ours, stock = both_ways(losses, "attention", "attention_backward", "random")
    assert stock[-1] < stock[0]
    torch.testing.assert_close(ours, stock, rtol=1e-3, atol=0)
