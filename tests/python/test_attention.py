"""scaled_dot_product_attention in all of its forms, and the modules that are built on it."""

import math
import random

import pytest
import torch
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint

import cliffless
from fuzz import FLOATS, agrees, any_tensor, fuzz
from support import assert_same_error, calls, linux_only, near_edge, python


def heads(batch, count, length, width, dtype):
    by_token = torch.randn(*batch, length, count, width).to(dtype).transpose(-2, -3)
    any_view = any_tensor([dtype], list(by_token.shape), odd=())
    return random.choice([by_token, by_token, by_token.contiguous(), any_view])


def any_mask(shape, dtype):
    sizes = [random.choice([1, size]) for size in shape[:-1]] + [shape[-1]]
    sizes = random.choice([sizes, sizes, shape[-2:]])
    lengths = torch.randint(shape[-1] + 1, [*sizes[:-1], 1])  # some rows have no key
    counts = random.choice(
        [
            torch.arange(shape[-1]) < lengths,
            torch.arange(shape[-1]) >= lengths,
            torch.rand(sizes) < 0.7,
        ]
    )
    return random.choice([counts, torch.randn(sizes).to(dtype).masked_fill(~counts, -math.inf)])


def any_attention(dropout=0.0):
    dtype, batch = random.choice(FLOATS), random.choice([[2], [1], [1], [], [2, 2]])
    key_heads, group = random.randint(1, 2), random.choice([1, 1, 3])
    queries, keys = (
        random.choice([1, 3, near_edge(60), 230]),
        random.choice([near_edge(60), 97, 300]),
    )
    width = random.choice([8, 32, near_edge(70)])
    inputs = [
        heads(batch, key_heads * group, queries, width, dtype),
        heads(batch, key_heads, keys, width, dtype),
        heads(batch, key_heads, keys, random.choice([width, width, width, near_edge(70)]), dtype),
    ]
    causal = random.random() < 0.3
    mask = (
        any_mask([*batch, key_heads * group, queries, keys], dtype)
        if random.random() < 0.6 and not causal
        else None
    )
    options = {"is_causal": causal, "scale": random.choice([None, 0.3]), "enable_gqa": group > 1}

    def attention(*qkv):
        torch.default_generator.manual_seed(1)
        own = mask.to(qkv[0].dtype) if mask is not None and mask.is_floating_point() else mask
        return F.scaled_dot_product_attention(*qkv, own, dropout, **options)

    return attention, *inputs


def test_forward():
    fuzz("attention", any_attention, rounds=200)


def test_gradients():
    fuzz("attention_backward", any_attention, rounds=120, gradients=True)


def test_dropout_draws_stocks_numbers():
    fuzz("attention", lambda: any_attention(0.3), rounds=40, expected=["tiled"], gradients=True)
    x = torch.randn(2, 3, 70, 16)
    states = []
    for context in (torch.no_grad(), cliffless.enabled()):
        torch.manual_seed(0)
        with context:
            F.scaled_dot_product_attention(x, x, x, dropout_p=0.1)
        states.append(torch.get_rng_state())
    assert torch.equal(*states)


def test_a_long_cache():
    q, k, v = torch.randn(1, 9, 1, 64), torch.randn(1, 3, 5000, 64), torch.randn(1, 3, 5000, 64)
    for mask in (None, (torch.arange(5000) > 3000)[None], torch.zeros(1, 5000).bool()):
        ran = agrees(
            "attention",
            lambda *all: F.scaled_dot_product_attention(*all, enable_gqa=True),
            q,
            k,
            v,
            mask,
        )
        assert ran == ["tiled", "decoding"]


def test_a_nan_reaches_the_queries_that_see_it():
    q, k, v = torch.randn(3, 1, 2, 5, 16)
    q[0, 0, 2, 0], k[0, 1, 3, 0] = math.nan, math.nan
    assert agrees("attention", F.scaled_dot_product_attention, q, k, v[..., :9]) == [
        "tiled",
        "decoding",
    ]


def test_a_gradient_of_a_gradient_and_a_result_that_is_changed_in_place():
    def penalty(x):
        (slope,) = torch.autograd.grad(
            F.scaled_dot_product_attention(x, x, x).add_(1).square().sum(), x, create_graph=True
        )
        return slope

    assert agrees("attention", penalty, torch.randn(2, 2, 1, 20, 8).double(), gradients=True)


def test_a_finite_mask_that_hides_all_keys_of_a_query():
    mask = torch.zeros(64, 64).index_fill(0, torch.tensor(0), -1e9)
    inputs = [torch.randn(1, 2, 64, width, requires_grad=True) for width in (8, 8, 4)]
    with cliffless.force("attention", "tiled"):
        F.scaled_dot_product_attention(*inputs, mask)[:, :, 0].sum().backward()
    assert calls("attention", "tiled") == 1
    assert inputs[2].grad.sum() == pytest.approx(8)


def test_operands_may_change_before_the_backward_pass():
    def attention(x):
        with torch.inference_mode():
            mask = torch.zeros(64, 64)
        query = x * 2
        result = F.scaled_dot_product_attention(query, query, x[..., :4], mask)
        query.zero_()
        return result

    assert agrees("attention_backward", attention, torch.randn(1, 2, 64, 8), gradients=True)


def test_16_bit_gradients_of_values_with_an_offset():
    q, k, v = torch.randn(3, 1, 2, 64, 8).bfloat16()
    assert agrees(
        "attention_backward", F.scaled_dot_product_attention, q, k, v[..., :4] + 30, gradients=True
    )


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing_with_dropout(reentrant):
    def gradient(x):
        torch.manual_seed(0)
        x.requires_grad_()
        checkpoint(
            F.scaled_dot_product_attention, x, x, x, None, 0.2, use_reentrant=reentrant
        ).square().sum().backward()
        return x.grad

    assert agrees("attention_backward", gradient, torch.randn(2, 2, 70, 16))


def test_errors_are_stocks():
    x, attention = torch.randn(3, 100, 16), F.scaled_dot_product_attention
    assert_same_error(lambda: attention(x, x[..., :8], x))
    assert_same_error(lambda: attention(x, x[:2], x[:2]))
    assert_same_error(lambda: attention(x, x, x.double()))
    assert_same_error(lambda: attention(x, x, x, torch.ones(100, 99).bool()))
    assert_same_error(lambda: attention(x, x, x, torch.ones(100, 100).bool(), is_causal=True))
    assert_same_error(lambda: attention(x, x, x, dropout_p=1.5))


@pytest.mark.parametrize("masked", ["nothing", "keys", "pairs", "all keys"])
def test_the_fast_path_of_the_encoder_layer(masked):
    layer = torch.nn.TransformerEncoderLayer(64, 4, 96, activation="gelu", batch_first=True).eval()
    x = torch.randn(3, 50, 64)
    padding = torch.arange(50) >= torch.tensor([[50], [7], [0 if masked == "all keys" else 30]])
    masks = {"src_key_padding_mask": padding} if "keys" in masked else {}
    if masked == "pairs":
        masks["src_mask"] = torch.ones(50, 50).triu(1).bool()
    with torch.no_grad():
        expected = layer(x, **masks)
        with cliffless.force("attention", "tiled"):
            torch.testing.assert_close(
                layer(x, **masks), expected, rtol=1e-4, atol=1e-5, equal_nan=True
            )
    assert calls("attention", "tiled") == (masked != "all keys")


@pytest.mark.parametrize("shape", [[1, 1, 16384, 16], [1, 16384, 16]])
@linux_only
def test_memory_is_linear_in_the_length(shape):
    program = f"""
        import resource, torch
        x = torch.randn({shape}, requires_grad=True)
        torch.autograd.grad(x.sum(), x)
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        torch.nn.functional.scaled_dot_product_attention(x, x, x, is_causal=True).sum().backward()
        print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) >> 10)
    """
    assert int(python("-c", program, env={"CLIFFLESS": 1}).stdout) < 100  # the scores have 1024 MiB
