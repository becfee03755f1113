"""The functions of `mint` that are more than another name for an operator, against NumPy."""

import inspect

import numpy as np
import pytest
from helpers import Net, as_tuple, check, finite_differences, run_python, samples

import tensorgraph as tg
from tensorgraph import Tensor, mint, ops
from tensorgraph.mint.nn import functional as F

ARRAYS = dict(zip("xyvsm", samples((3, 4), (3, 4), (4,), (4, 4), (1, 2, 4, 6), dtype="float64"), strict=True))
ARRAYS |= {
    "p": np.linspace(0.1, 0.9, 12).reshape(3, 4),
    "i": np.array([[100, 0, 100], [-7, 100, 3]], np.int8),
    "n": np.array([2, 0, 2]),
    "w": samples((3, 2, 2, 3), dtype="float64")[0],
}


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def windows(x, *sizes):
    return np.lib.stride_tricks.sliding_window_view(x, sizes, range(-len(sizes), 0))


def correlated(image, filters, *widths):
    return np.einsum("chwij,ocij->ohw", windows(np.pad(image, [(0, 0), *widths]), *filters.shape[2:]), filters)


def smooth(d):
    return np.where(abs(d) < 1, d * d / 2, abs(d) - 0.5)


# Each row has a call, and its formula. Their parameters name the arrays above.
CASES = [
    (lambda x: mint.sqrt(input=x * x), lambda x: abs(x)),
    (lambda x: mint.frac(input=x), lambda x: x - np.trunc(x)),
    (lambda i: mint.bitwise_not(input=i), lambda i: ~i),
    (lambda x: mint.softmax(x, dim=0), lambda x: softmax(x, 0)),
    (lambda x, v: mint.mv(x, v), lambda x, v: x @ v),
    (lambda m: mint.bmm(input=m[0], mat2=m[0].mT), lambda m: m[0] @ m[0].mT),
    (lambda v, x: mint.dot(v, x[0]), lambda v, x: v @ x[0]),
    (lambda i: mint.trace(i), lambda i: np.trace(i, dtype="int64")),
    (lambda x, y: mint.cdist(x, y, 1.0), lambda x, y: abs(x[:, None] - y).sum(-1)),
    (lambda s, x: mint.triangular_solve(x.T, s)[0], lambda s, x: np.linalg.solve(np.triu(s), x.T)),
    (lambda x: mint.sum(x, dim=1, keepdim=True), lambda x: x.sum(1, keepdims=True)),
    (lambda i: mint.sum(i, dtype=tg.int16), lambda i: i.sum(dtype="int16")),
    (lambda i: mint.mean(i, 0, dtype=tg.float64), lambda i: i.mean(0)),
    (lambda x: (mint.mean(x, 1), mint.prod(x, 0)), lambda x: (x.mean(1), x.prod(0))),
    (lambda i: mint.nansum(i), lambda i: i.sum(dtype="int64")),
    (lambda i: (mint.all(i, 1), mint.any(i < 0, dim=0)), lambda i: (i.all(1), (i < 0).any(0))),
    (lambda i: mint.count_nonzero(i, 1), lambda i: np.count_nonzero(i, 1)),
    (lambda x: mint.logsumexp(x, 1), lambda x: np.log(np.exp(x).sum(1))),
    (lambda x: (mint.var(x, 1), mint.std(x, correction=2)), lambda x: (x.var(1, ddof=1), x.std(ddof=2))),
    (lambda x: mint.var_mean(x, 0), lambda x: (x.var(0, ddof=1), x.mean(0))),
    (lambda x: mint.std_mean(x, 1, correction=0), lambda x: (x.std(1), x.mean(1))),
    (lambda x: (mint.norm(x, 1), mint.norm(x, dim=1)), lambda x: (abs(x).sum(), np.linalg.norm(x, axis=1))),
    (lambda x: mint.norm(x, "nuc"), lambda x: np.linalg.norm(x, "nuc")),
    (lambda x: (mint.amax(x, 0), mint.amin(x), mint.max(x)), lambda x: (x.max(0), x.min(), x.max())),
    (lambda x: (*mint.max(x, 1), *mint.min(x, dim=0)), lambda x: (x.max(1), x.argmax(1), x.min(0), x.argmin(0))),
    (lambda x, y: (mint.max(x, y), mint.min(x, other=y)), lambda x, y: (np.maximum(x, y), np.minimum(x, y))),
    (lambda i: (mint.argmax(i, 1), mint.argmin(i)), lambda i: (i.argmax(1), i.argmin())),
    (lambda x: (mint.median(x), mint.median(x, 0)[0]), lambda x: (np.sort(x, None)[5], np.median(x, 0))),
    (lambda i: mint.cumsum(i, 1), lambda i: i.cumsum(1, "int64")),
    (lambda n: (*mint.cummax(n, 0), *mint.cummin(n, 0)), lambda n: ([2, 2, 2], [0, 0, 2], [2, 0, 0], [0, 1, 1])),
    (lambda x, y: mint.diff(x, dim=0, append=y), lambda x, y: np.diff(x, axis=0, append=y)),
    (lambda x: (*mint.sort(x, dim=0), mint.argsort(x)), lambda x: (np.sort(x, 0), x.argsort(0), x.argsort())),
    (lambda x: mint.topk(x, 2, largest=False), lambda x: (np.sort(x)[:, :2], x.argsort()[:, :2])),
    (lambda n: (mint.bincount(n, minlength=4), mint.bincount(n, n)), lambda n: ([1, 0, 2, 0], np.bincount(n, n))),
    (lambda v: mint.full((2,), v[:1]), lambda v: np.full(2, v[0])),
    (lambda v: mint.meshgrid([v, v[:2]]), lambda v: np.meshgrid(v, v[:2], indexing="ij")),
    (lambda m: (mint.flatten(m), mint.squeeze(m, (0, 1))), lambda m: (m.ravel(), m[0])),
    (lambda m: mint.transpose(m, 1, -1), lambda m: m.swapaxes(1, -1)),
    (lambda x: mint.permute(x, dims=(1, 0)), lambda x: x.T),
    (lambda x: (mint.narrow(x, 1, -3, 2), mint.select(x, 1, 2)), lambda x: (x[:, 1:3], x[:, 2])),
    (lambda x, y: mint.cat([x[0, :0], x, y], dim=1), lambda x, y: np.hstack([x, y])),
    (lambda x, y: mint.stack([x, y], dim=-1), lambda x, y: np.dstack([x, y])),
    (lambda x: (*mint.split(x, 3, dim=1), *mint.chunk(x, 2)), lambda x: (x[:, :3], x[:, 3:], x[:2], x[2:])),
    (lambda x, n: mint.repeat_interleave(x, n, dim=0, output_size=4), lambda x, n: x.repeat(n, 0)),
    (lambda x, v: (mint.diag(x), mint.diag(v, 1)), lambda x, v: (np.diag(x), np.diag(v, 1))),
    (lambda x, n: mint.index_select(x, dim=1, index=n), lambda x, n: x[:, n]),
    (lambda x, n, y: mint.index_add(x, 0, n, y, alpha=2), lambda x, n, y: x + 2 * np.eye(3)[n].T @ y),
    (lambda v, n: mint.scatter(v, 0, n, 9.0), lambda v, n: np.where([1, 0, 1, 0], 9, v)),
    (lambda v, n, y: mint.scatter_add(v, 0, n, y[:, 0]), lambda v, n, y: v + y[:, 0] @ np.eye(4)[n]),
    (lambda x: mint.linalg.vector_norm(x, 3, dim=0), lambda x: np.linalg.norm(x, 3, 0)),
    (lambda x: mint.linalg.matrix_norm(x, 1, keepdim=True), lambda x: np.linalg.norm(x, 1, keepdims=True)),
    (lambda s: mint.linalg.qr(s, "r")[::-1], lambda s: (np.linalg.qr(s, "r"), np.zeros(0))),
    (lambda x: (F.relu6(x * 4), F.hardtanh(x)), lambda x: ((x * 4).clip(0, 6), x.clip(-1, 1))),
    (lambda x: F.leaky_relu(x), lambda x: np.where(x > 0, x, x / 100)),
    (lambda x: F.elu_(x * 1, 2.0), lambda x: np.where(x > 0, x, 2 * np.expm1(x))),
    (lambda x: F.threshold(x, 0.5, 7.0), lambda x: np.where(x > 0.5, x, 7)),
    (lambda x: (F.silu(x), F.logsigmoid(x)), lambda x: (x / (1 + np.exp(-x)), -np.log1p(np.exp(-x)))),
    (lambda x: F.glu(x, dim=1), lambda x: x[:, :2] / (1 + np.exp(-x[:, 2:]))),
    (lambda m: (F.softmax(m), F.log_softmax(m)), lambda m: (softmax(m, -1), np.log(softmax(m, 1)))),
    (lambda m: F.log_softmax(m[0]), lambda m: np.log(softmax(m[0], 0))),
    (lambda x: F.normalize(x, 1), lambda x: x / abs(x).sum(1, keepdims=True)),
    (lambda x, n: F.nll_loss(x, n, ignore_index=0), lambda x, n: -x[[0, 2], 2].mean()),
    (lambda x, v: F.smooth_l1_loss(x, v), lambda x, v: smooth(x - v).mean()),
    (lambda x, y: F.smooth_l1_loss(x, y, "none", 0.0), lambda x, y: abs(x - y)),
    (lambda x, p: F.kl_div(x, p[0], "batchmean"), lambda x, p: (p[0] * (np.log(p[0]) - x)).sum() / 3),
    (lambda x, y: F.kl_div(x, y, log_target=True), lambda x, y: (np.exp(y) * (y - x)).mean()),
    (
        lambda x, p: F.binary_cross_entropy_with_logits(x, p, None, "sum"),
        lambda x, p: (np.log1p(np.exp(x)) - p * x).sum(),
    ),
    (lambda m, w: F.conv2d(m[0], w, padding="same"), lambda m, w: correlated(m[0], w, (0, 1), (1, 1))),
    (lambda m, w: F.conv2d(m, w, None, 2, (1, 0)), lambda m, w: correlated(m[0], w, (1, 1), (0, 0))[None, :, ::2, ::2]),
    (lambda m, w: F.conv1d(m[0, :, 0], w[:, :, 0]), lambda m, w: correlated(m[0], w[:, :, :1], (0, 0), (0, 0))[:, 0]),
    (lambda m, w: F.conv3d(m, w[:, None])[:, 0], lambda m, w: correlated(m[0], w, (0, 0), (0, 0))),
    (lambda x: F.avg_pool1d(x, 2), lambda x: x.reshape(3, 2, 2).mean(-1)),
    (lambda m: F.avg_pool2d(m, 2, divisor_override=1), lambda m: m.reshape(1, 2, 2, 2, 3, 2).sum((3, 5))),
    (lambda m: F.avg_pool3d(m, 2), lambda m: m.reshape(1, 1, 2, 2, 2, 3, 2).mean((2, 4, 6))),
    (
        lambda m: F.max_pool2d(m, 4, 4, 0, 1, True),
        lambda m: np.stack([m[..., :4].max((2, 3)), m[..., 4:].max((2, 3))], -1)[:, :, None],
    ),
    (lambda x: F.adaptive_max_pool1d(x, 1, True), lambda x: (x.max(1)[:, None], x.argmax(1)[:, None])),
    (lambda x: F.pad(x, pad=(1, 2), mode="reflect"), lambda x: np.pad(x, [(0, 0), (1, 2)], "reflect")),
    (lambda n: (F.one_hot(n), F.one_hot(n, 4)), lambda n: (np.eye(3, dtype=int)[n], np.eye(4, dtype=int)[n])),
    (lambda m: F.interpolate(m, scale_factor=(1.2, 2.1)), lambda m: m.repeat(2, -1)),
    (lambda m: F.interpolate(m[0], 1, mode="linear"), lambda m: m[0, ..., 2:4].mean(-1, keepdims=True)),
    (lambda m: F.unfold(m[0], (4, 5)), lambda m: np.stack([m[..., :5].ravel(), m[..., 1:].ravel()], 1)),
    (lambda x: F.fold(x.T, (2, 6), 2, stride=2), lambda x: np.hstack(x.reshape(3, 2, 2))[None]),
    (lambda x: F.batch_norm(x, None, None, training=True, eps=0.0), lambda x: (x - x.mean(0)) / x.std(0)),
]


def arrays_for(function):
    return [ARRAYS[name].copy() for name in inspect.signature(function).parameters]


@pytest.mark.parametrize(("call", "formula"), CASES, ids=[str(call.__code__.co_firstlineno) for call, _ in CASES])
def test_values_dtypes_and_the_first_gradient(call, formula):
    first, *others = arrays_for(call)
    tensors = list(map(Tensor, others))
    results, wanted = as_tuple(call(Tensor(first), *tensors)), formula(first, *others)
    wanted = list(map(np.asarray, wanted if isinstance(wanted, tuple | list) else [wanted]))
    for result, want in zip(results, wanted, strict=True):
        check(result, want, want.dtype)
    if first.dtype == wanted[0].dtype == np.float64:
        weights = np.cos(np.arange(wanted[0].size)).reshape(wanted[0].shape)
        gradient = tg.grad(lambda x: (as_tuple(call(x, *tensors))[0] * Tensor(weights)).sum())(Tensor(first))
        (want,) = finite_differences(lambda x: (as_tuple(formula(x, *others))[0] * weights).sum(), [first])
        np.testing.assert_allclose(gradient.asnumpy(), want, rtol=1e-6, atol=1e-6)


def test_mint_is_imported_on_first_use():
    code = """
        import sys, tensorgraph as tg
        print("tensorgraph.mint" in sys.modules, tg.mint.nn.functional.relu is tg.mint.functional.relu)
        from tensorgraph.mint.optim.adamw import AdamW
        print(AdamW is tg.experimental.optim.AdamW, hasattr(tg.mint, "qqq"))
    """
    assert run_python(code=code).split() == ["False", "True", "True", "False"]


def test_equal_and_allclose_give_one_bool(mode):
    x = Tensor([1.0, 2.0])
    compared = Net(lambda y: (mint.equal(x, y), mint.allclose(x, y, atol=0.5)))
    assert [compared(x + step) for step in (0, 0.25, 1)] == [(True, True), (False, True), (False, False)]
    assert mint.equal(x, x[None]) is False


def test_bicubic_is_torchs():
    got = F.interpolate(Tensor(np.arange(12.0).reshape(1, 1, 3, 4) ** 2), (2, 5), mode="bicubic")
    recorded = [1.7837, 3.2630, 6.3594, 11.3218, 15.9280]  # From PyTorch 2.13.
    np.testing.assert_allclose(got.asnumpy()[0, 0, 0], recorded, atol=6e-5)


def test_gradients_at_kinks_are_torchs():
    x = Tensor([0.0, 1.0, 6.0])
    check(tg.grad(F.relu6)(x), [0, 1, 0])
    check(tg.grad(F.hardtanh)(x), [1, 0, 0])
    check(tg.grad(F.leaky_relu)(x), [0.01, 1, 1])


def test_in_place_activations_write_to_their_input_and_others_do_not():
    x = Tensor([-2.0, 3.0])
    F.relu(x)
    assert F.hardtanh_(x) is x
    check(x, [-1, 1])
    assert F.relu(x, inplace=True) is x
    check(x, [0, 1])


def test_transposes_and_slices_are_views_on_request():
    tg.set_context(views=True)
    x = mint.zeros((2, 3))
    mint.transpose(x, 0, 1)[2] = 1
    mint.select(x, 0, 1).add_(2)
    mint.narrow(x, 1, 0, 1).fill_(7)
    check(x, [[7, 0, 1], [7, 2, 3]])


def test_empty_takes_its_size_in_three_ways():
    for made in mint.empty(2, 3), mint.empty((2, 3), device="CPU"), mint.empty(size=[2, 3]):
        assert (made.shape, made.dtype) == ((2, 3), tg.float32)


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda x: mint.dot(x, x), ValueError, "dot: needs two vectors"),
        (lambda x: mint.max(x, x, True), TypeError, "max: takes another tensor, or dim and keepdim"),
        (lambda x: mint.norm(x, "two"), ValueError, "norm: p must be a number, 'fro' or 'nuc'"),
        (lambda x: mint.cdist(x, x, 2.0, "fast"), ValueError, "cdist: compute_mode must be one of"),
        (lambda x: mint.sum(x, 2), ValueError, "sum: axis 2 is out of range"),
        (lambda x: mint.empty(2, size=3), TypeError, "empty: takes the size by position or by keyword"),
        (lambda x: mint.empty_like(x, device="disk"), ValueError, "empty_like: device must be one of"),
        (lambda x: F.conv1d(x, x[None], stride=2, padding="same"), ValueError, "conv1d: padding 'same' needs a stride"),
        (lambda x: F.avg_pool2d(x[None], 1, divisor_override=0), ValueError, "divisor_override must be at least 1"),
        (lambda x: F.relu(x.asnumpy(), True), TypeError, "relu: can work in place only on a Tensor"),
    ],
)
def test_bad_arguments(call, kind, message):
    with pytest.raises(kind, match=message):
        call(ops.ones((2, 3)))
