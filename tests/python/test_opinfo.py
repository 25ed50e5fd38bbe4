"""PyTorch's own samples, for every op that is hooked, with each algorithm forced.

`pytest -m ci -rP tests/python/test_opinfo.py` prints the counts.
"""

import contextlib
import functools
import os
import re

import pytest
import torch
from torch.utils._pytree import tree_leaves, tree_map

import cliffless
from cliffless import _core
from support import algorithms, assert_same, assert_same_strides, twin

pytestmark = [pytest.mark.ci, pytest.mark.filterwarnings("ignore")]

CONV = "conv conv_backward_input conv_backward_weight"
ELEMENTWISE = """add sub rsub mul div fmod remainder floor_divide eq ne lt le gt ge where
    masked_fill clamp square isfinite fmax fmin sqrt rsqrt exp expm1 log log1p log2 log10 pow sin
    cos tan asin acos atan atan2 hypot sinh cosh asinh acosh atanh erf erfinv lgamma digamma logit
    xlogy logaddexp special.entr binary_cross_entropy"""
# Our ops, and the names in PyTorch's database that reach them.
FAMILIES = {
    CONV: "conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d",
    "matmul": "mm bmm addmm baddbmm linear matmul",
    "batch_norm batch_norm_backward": "batch_norm native_batch_norm "
    "_native_batch_norm_legit instance_norm",
    "grid_sample grid_sample_backward": "grid_sample grid_sampler_2d grid_sampler_3d",
    "resize resize_backward": "interpolate upsample_bilinear upsample_nearest "
    "_upsample_bilinear2d_aa",
    "avg_pool avg_pool_backward": "avg_pool1d avg_pool2d avg_pool3d adaptive_avg_pool1d "
    "adaptive_avg_pool2d adaptive_avg_pool3d",
    "max_pool max_pool_backward": "max_pool1d max_pool2d max_pool3d adaptive_max_pool2d",
    "nonzero": "nonzero argwhere",
    "masked_select": "masked_select __getitem__",
    "cat": "cat stack",
    "copy": "contiguous clone to float double byte int long",
    "elementwise": ELEMENTWISE,
    "activation": "sigmoid silu tanh mish gelu softplus elu selu logsigmoid",
    "extremum": "max min argmax argmin aminmax amax amin",
    "reduce": "var std var_mean std_mean sum mean nansum nanmean prod count_nonzero any all "
    "logsumexp norm linalg.vector_norm",
    "normalize": "softmax log_softmax layer_norm native_layer_norm rms_norm",
    "scan": "cumsum cumprod cummax cummin logcumsumexp",
    "sort": "sort argsort topk kthvalue median nanmedian quantile",
    "unique": "unique",
    "search": "bucketize searchsorted isin",
    "histogram": "histc bincount",
    "random": "uniform normal exponential bernoulli rand_like randn_like randint_like "
    "dropout multinomial",
    "gather": "gather index_select __getitem__ repeat_interleave embedding",
    "scatter": "index_add index_put scatter scatter_add scatter_reduce embedding embedding_bag",
    "rearrange": "flip tril triu pad pixel_shuffle pixel_unshuffle unfold",
    "attention attention_backward": "scaled_dot_product_attention multi_head_attention_forward",
    "distance": "cdist",
    "solve": "linalg.inv linalg.inv_ex linalg.det linalg.solve linalg.solve_ex",
}
NOT_IN_THE_DATABASE = "affine_grid warp_affine roi_align roi_align_backward nms recurrent layer"
# Its samples have too few channels, taps or pixels for these, and too many rows for `solve`.
MAY_NOT_RUN = "winograd|pointwise|batch_norm flat|resize.* channels|solve|normalize columns"
MOST_ELEMENTS = 100_000  # stock takes minutes on the largest volumes
# Of one entry and dtype, evenly spread; pooling has thousands. The full suite takes more.
MOST_SAMPLES = int(os.environ.get("CLIFFLESS_TEST_SAMPLES", "40"))


@functools.cache
def database():
    from torch.testing._internal.common_methods_invocations import op_db

    return op_db


def results_of(entry, sample, exact=False):
    """The op's results, and its gradients where it has some. An error is returned as its text."""

    def copy(x):
        if not torch.is_tensor(x):
            return x
        value = twin(x.detach())
        if exact and (x.is_floating_point() or x.is_complex()):
            value = value.to(torch.complex128 if x.is_complex() else torch.float64)
        return value.requires_grad_(x.requires_grad)

    arguments = tree_map(copy, (sample.input, sample.args, sample.kwargs))
    try:
        torch.default_generator.manual_seed(0)
        results = entry.op(arguments[0], *arguments[1], **arguments[2])
        results = [x for x in tree_leaves(results) if torch.is_tensor(x)]
        if entry.name in ("topk", "kthvalue"):  # any of several equal elements may be named
            return [results[0].detach()]
        leaves = [x for x in tree_leaves(arguments) if torch.is_tensor(x) and x.requires_grad]
        if leaves and results and results[0].requires_grad:
            first = results[0]
            weights = (torch.arange(first.numel()) % 7 - 3).view(first.shape).to(first.dtype)
            gradients = torch.autograd.grad(first, leaves, weights, allow_unused=True)
            results += [x for x in gradients if x is not None]
    except (RuntimeError, ValueError, IndexError, TypeError) as error:
        return f"{type(error).__name__}: {error}"
    return [x.detach() for x in results]


def largest_tensor(sample):
    leaves = tree_leaves((sample.input, sample.args))
    return max((x.numel() for x in leaves if torch.is_tensor(x)), default=0)


def samples_of(entry):
    for dtype in sorted(entry.supported_dtypes("cpu"), key=str):
        gradients = dtype.is_floating_point and dtype in entry.supported_backward_dtypes("cpu")
        samples = list(
            entry.sample_inputs("cpu", dtype, requires_grad=gradients and entry.supports_autograd)
        )
        samples = [s for s in samples if largest_tensor(s) <= MOST_ELEMENTS]
        for sample in samples[:: -(-len(samples) // MOST_SAMPLES) or 1]:
            yield sample
            with contextlib.suppress(NotImplementedError):  # for the newest dtypes
                yield sample.noncontiguous()
    if entry.error_inputs_func:
        yield from (error.sample_input for error in entry.error_inputs("cpu"))


def plain(x):
    x = x.to_dense() if x.layout != torch.strided else x
    x = torch.view_as_real(x.resolve_conj()) if x.is_complex() else x
    return x.float() if x.is_floating_point() and x.element_size() == 1 else x


def assert_alike(ours, stock, exact, context):
    if isinstance(stock, str) or isinstance(ours, str):
        assert ours == stock, context
        return
    for number, (a, b) in enumerate(zip(ours, stock, strict=True)):
        assert (a.dtype, a.shape, a.layout) == (b.dtype, b.shape, b.layout), context
        a, b = plain(a), plain(b)
        if a.stride() == b.stride() and torch.equal(a, b):
            continue
        c = b if isinstance(exact(), str) else plain(exact()[number])
        if a.element_size() == 2 and "norm" in context[1] and number > 0:
            # Its gradients cancel, and start from statistics that were rounded to 16 bits. So they
            # are measured against the terms, which are about 1 in size.
            assert_same_strides(a, b, context)
            errors = [(x.double() - c)[c.isfinite()].norm() for x in (a, b)]
            rounding = torch.finfo(a.dtype).eps * max(c[c.isfinite()].norm(), c.numel() ** 0.5)
            assert errors[0] <= 4 * max(errors[1], rounding), context
            continue
        # A narrow dtype may overflow where float64 does not.
        assert_same(a, b, torch.where(b.isfinite(), c.double(), b.double()), context)


def test_every_op_is_in_a_family():
    assert set(" ".join([*FAMILIES, NOT_IN_THE_DATABASE]).split()) == set(_core.algorithms())


@pytest.mark.parametrize("family", FAMILIES)
def test_family(family):
    ops, names = family.split(), FAMILIES[family].split()
    entries = [e for e in database() if e.name.removeprefix("nn.functional.") in names]
    choices = sorted({name for op in ops for name in algorithms(op)})
    samples = errors = 0
    served = {(op, name): 0 for op in ops for name in algorithms(op)}
    for entry in entries:
        for sample in samples_of(entry):
            stock = results_of(entry, sample)
            exact = functools.cache(functools.partial(results_of, entry, sample, exact=True))
            samples, errors = samples + 1, errors + isinstance(stock, str)
            for name in choices:
                with contextlib.ExitStack() as stack:
                    stack.enter_context(
                        cliffless.enabled(exclude=set(_core.algorithms()) - set(ops))
                    )
                    for op in ops:
                        stack.enter_context(
                            cliffless.force(op, name if (op, name) in served else "stock")
                        )
                    ours = results_of(entry, sample)
                assert_alike(ours, stock, exact, (name, entry.name, sample))
    for row in cliffless.stats():
        if (row.op, row.algorithm) in served:
            served[row.op, row.algorithm] += row.calls
    print(f"{samples} samples, {errors} errors, {sum(served.values())} calls served")
    unused = [f"{op} {name}" for (op, name), calls in served.items() if not calls]
    assert [text for text in unused if not re.search(MAY_NOT_RUN, text)] == []
