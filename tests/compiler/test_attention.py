"""Attention in blocks: where it is found, its values and gradients against NumPy in float64, and its memory."""

import numpy as np
import pytest
from helpers import Net, check, uniform

import tensorgraph as tg
from tensorgraph import Tensor, nn, ops


def routines(function, *arrays):
    """Return the attention kernels in a function."""
    texts = [kernel.loops for kernel in tg.explain(function, *map(Tensor, arrays)).kernels]
    return [name for text in texts for name in ("attention(", "attention_gradient(") if name in text]


def expected(q, k, v, g, scale, bias=0.0, keep=True, factor=1.0):
    """Return attention and its three gradients."""
    q, k, v, g = (x.astype(np.float64) for x in (q, k, v, g))
    scores = np.where(keep, q @ k.swapaxes(-1, -2) * scale, 0) + bias
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    shares = weights / weights.sum(-1, keepdims=True)
    slopes = g @ v.swapaxes(-1, -2) * factor
    of_scores = np.where(keep, shares * (slopes - (shares * slopes).sum(-1, keepdims=True)), 0) * scale
    mixing = shares * factor
    return mixing @ v, of_scores @ k, of_scores.swapaxes(-1, -2) @ q, mixing.swapaxes(-1, -2) @ g


def operands(batch, queries, keys, width, value_width, dtype="float32"):
    shapes = (queries, width), (keys, width), (keys, value_width), (queries, value_width)
    return [uniform((*batch, *shape), dtype=dtype, seed=seed) for seed, shape in enumerate(shapes)]


def with_gradients(function):
    def both(q, k, v, g):
        result, backward = tg.vjp(function, q, k, v)
        return result, *backward(g)

    return both


def check_all(function, arrays, *how, **planes):
    both = with_gradients(function)
    for got, want in zip(Net(both)(*map(Tensor, arrays)), expected(*arrays, *how, **planes), strict=True):
        check(got, want, str(arrays[0].dtype), np.abs(want).max())
    is_plain = tg.get_context("device_target") == "GPU" and arrays[0].dtype == np.float64
    assert routines(both, *arrays) == ([] if is_plain else ["attention(", "attention_gradient("])


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        (((2, 3), 24, 25, 5, 7), "float32"),
        (((), 530, 401, 16, 40), "float32"),
        (((2,), 97, 300, 70, 3), "float32"),
        (((1,), 70, 66, 20, 150), "float32"),
        (((1,), 200, 270, 9, 12), "float64"),
    ],
)
def test_causal_attention_of_any_shape(shape, dtype, graph_mode, device):
    def function(q, k, v):
        is_past = ops.arange(k.shape[-2]) <= ops.arange(q.shape[-2])[:, None]
        return ops.softmax(ops.where(is_past, q @ k.swapaxes(-1, -2) / 3, -np.inf)) @ v

    is_past = np.tri(*shape[1:3], dtype=bool)
    check_all(function, operands(*shape, dtype), 1 / 3, bias=np.where(is_past, 0, -np.inf))


SHOWS = np.random.default_rng(0).random((2, 1, 100, 300)) < 0.7
SHOWS[0, :, :, :140] = SHOWS[1, :, :, 120:] = False  # Whole blocks of keys, at either end.
SOMETIMES_NONE = SHOWS & (np.arange(100) != 7)[:, None]
FIRST_ROW = Tensor(np.arange(30)[:, None] == 0)
PADDING = np.where(SHOWS[:, :, :1], 0, -10_000).astype(np.float32)


def by_hand(scores):
    weights = ops.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


SPELLINGS = {
    "plain": (lambda s: ops.softmax(s * 0.5), {}),
    "by hand": (lambda s: by_hand(0.5 * s), {}),
    "added": (lambda s: nn.Softmax()(Tensor(PADDING) + s / 2), {"bias": PADDING}),
    "subtracted, then scaled": (lambda s: ops.softmax((s - Tensor(-2 * PADDING)) * 0.5), {"bias": PADDING}),
    "filled": (
        lambda s: ops.Softmax()((s * 0.5).masked_fill(Tensor(~SOMETIMES_NONE), -1e9)),
        {"keep": SOMETIMES_NONE, "bias": np.where(SOMETIMES_NONE, 0, -1e9)},
    ),
    "filled with a mild number": (
        lambda s: ops.softmax(ops.where(Tensor(SHOWS), s * 0.5, -3.0)),
        {"keep": SHOWS, "bias": np.where(SHOWS, 0, -3.0)},
    ),
    "regrouped": (
        lambda s: ops.softmax((s * 0.5 + Tensor(PADDING)).reshape(6, 100, 300)).reshape(s.shape),
        {"bias": PADDING},
    ),
    "transposed": (lambda s: ops.softmax(ops.einsum("bhij->hbij", s) / 2).swapaxes(0, 1), {}),
    "dropped": (lambda s: ops.softmax(s * 0.5) * Tensor(SHOWS) * 1.25, {"factor": SHOWS * 1.25}),
}


@pytest.mark.parametrize("name", ["added", "filled", "dropped"])  # The other spellings come to the same planes.
def test_each_plane_on_the_gpu(name, graph_mode, gpu):
    test_spellings(name, graph_mode)


@pytest.mark.parametrize("name", SPELLINGS)
def test_spellings(name, graph_mode):
    shares, planes = SPELLINGS[name]
    check_all(lambda q, k, v: shares(q @ k.swapaxes(2, 3)) @ v, operands((2, 3), 100, 300, 8, 8), 0.5, **planes)


@pytest.mark.parametrize(
    "shares",
    [
        lambda s: ops.softmax(s, 0),
        lambda s: ops.softmax(s) + 1,
        lambda s: ops.softmax(s * s),
        lambda s: ops.softmax(s * ops.arange(30)),
        lambda s: ops.exp(s - s.max(-1)) / ops.exp(s - s.max(-1)).sum(-1),
        lambda s: ops.where(s > 0, ops.softmax(s), 1.0),
        lambda s: ops.softmax(s.masked_fill(FIRST_ROW, -np.inf)).masked_fill(FIRST_ROW, 0),
        lambda s: (e := ops.exp(s - s.max(-1, keepdims=True))) / ops.stop_gradient(e.sum(-1, keepdims=True)),
    ],
)
def test_near_misses_keep_their_meaning(shares):
    both = with_gradients(lambda q, k, v: shares(q @ k.T) @ v)
    tensors = [Tensor(x / 2) for x in operands((), 30, 30, 4, 4, "float64")]
    for got, want in zip(tg.jit(both)(*tensors), both(*tensors), strict=True):
        check(got, want.asnumpy(), "float64", 100)


def test_dropout_drops_the_same_shares_in_both_directions(graph_mode, device):
    """The values are an identity, so the result shows the shares."""
    both = with_gradients(lambda q, k, v: ops.scaled_dot_product_attention(q, k, v, dropout_p=0.25, scale=0.5))
    q, k, _, g = operands((2,), 40, 40, 4, 40)
    arrays = q, k, np.tile(np.eye(40, dtype=np.float32), (2, 1, 1)), g
    found = Net(both)(*map(Tensor, arrays))
    is_kept = found[0].asnumpy() != 0
    assert 0.7 < is_kept.mean() < 0.8
    assert routines(both, *arrays) == ["attention(", "attention_gradient("]
    for got, want in zip(found, expected(*arrays, 0.5, factor=is_kept / 0.75), strict=True):
        check(got, want, scale=np.abs(want).max())


def test_a_hidden_key_counts_if_its_score_outweighs_the_mask(graph_mode):
    q, k, v, _ = arrays = operands((2, 3), 100, 300, 8, 8, "float64")
    k[1, 0, 290] *= 10_000
    function = Net(lambda q, k, v: ops.softmax(q @ k.swapaxes(2, 3) + Tensor(PADDING, tg.float64)) @ v)
    want = expected(*arrays, 1, PADDING)[0]
    assert (want[1, 0] == v[1, 0, 290]).all(-1).any()
    check(function(*map(Tensor, (q, k, v))), want, "float64", 100)


@pytest.mark.parametrize("place", range(3))
def test_nan_spreads_as_in_the_formula(place, device):
    def function(q, k, v):
        return ops.softmax(q @ k.T + Tensor(np.where(np.tri(300) > 0, 0, -np.inf), tg.float32)) @ v

    arrays = operands((), 300, 300, 4, 4)[:3]
    arrays[place][280, 1] = np.nan
    got, want = (each(*map(Tensor, arrays)).asnumpy() for each in (tg.jit(function), function))
    np.testing.assert_array_equal(np.isnan(got), np.isnan(want))


def test_further_derivatives_batches_and_a_learned_bias():
    def loss(q, k, v, bias):
        return ((ops.softmax(q @ k.T + bias) @ v) ** 2).sum()

    def everything(q, k, v, bias):
        second = tg.grad(lambda q: (tg.grad(loss)(q, k, v, bias) ** 2).sum())(q)
        tangent = tg.jvp(lambda k: loss(q, k, v, bias), (k,), (v,))[1]
        batch = tg.vmap(tg.grad(loss), (0, None, None, None))(ops.stack([q, -q]), k, v, bias)
        return second, tangent, batch, *tg.grad(loss, (0, 3))(q, k, v, bias)

    tensors = [*map(Tensor, operands((), 24, 24, 3, 3, "float64")[:3]), Tensor(uniform((24, 24), dtype="float64"))]
    for got, want in zip(tg.jit(everything)(*tensors), everything(*tensors), strict=True):
        check(got, want.asnumpy(), "float64", 100 * np.abs(want.asnumpy()).max())


def test_any_length_takes_one_further_trace(graph_mode, device):
    both = Net(with_gradients(lambda q, k, v: ops.scaled_dot_product_attention(q, k, v, is_causal=True, scale=0.5)))
    before = tg.stats()["traces"]
    for length in (30, 41, 2, 97, 300):
        arrays = operands((2,), length, length, 8, 8)
        wanted = expected(*arrays, 0.5, np.where(np.tri(length) > 0, 0, -np.inf))
        for got, want in zip(both(*map(Tensor, arrays)), wanted, strict=True):
            check(got, want, scale=np.abs(want).max())
    assert tg.stats()["traces"] - before == 2


def test_memory_is_linear_in_the_length(device):
    both = with_gradients(lambda q, k, v: ops.scaled_dot_product_attention(q, k, v, is_causal=True))
    short, long = (
        tg.explain(both, *map(Tensor, operands((4,), n, n, 16, 16))).intermediate_bytes for n in (1024, 4096)
    )
    assert long <= 4.1 * short


@pytest.mark.parametrize("queries", [3, 40])
def test_grouped_heads_and_empty_rows(queries, mode, device):
    def function(q, k, v):
        return ops.scaled_dot_product_attention(q, k, v, Tensor(shows), enable_gqa=True)

    shows = np.random.default_rng(0).random((queries, 30)) < 0.7
    shows[1] = False
    q, _, _, g = operands((4,), queries, 30, 4, 6)
    _, k, v, _ = operands((2,), queries, 30, 4, 6)
    is_empty = ~shows.any(-1, keepdims=True)
    bias = np.where(shows | is_empty, 0, -np.inf)
    result, of_q, *shared = expected(q, k.repeat(2, 0), v.repeat(2, 0), g, 0.5, bias, factor=~is_empty)
    wanted = result, of_q, *(x.reshape(2, 2, 30, -1).sum(1) for x in shared)
    for got, want in zip(Net(with_gradients(function))(*map(Tensor, (q, k, v, g))), wanted, strict=True):
        check(got, want, scale=np.abs(want).max())


@pytest.mark.parametrize(
    ("change", "error", "text"),
    [
        ({"key": ops.ones((2, 5, 3))}, ValueError, "do not fit"),
        ({"value": ops.ones((2, 5, 4), tg.int32)}, TypeError, "one floating dtype"),
        ({"attn_mask": ops.ones((5, 5), tg.int32)}, TypeError, "bool or floating"),
        ({"query": ops.ones((3, 5, 4)), "enable_gqa": True}, ValueError, "cannot share"),
        ({"dropout_p": 2}, ValueError, "dropout_p"),
    ],
)
def test_bad_arguments(change, error, text):
    with pytest.raises(error, match=text):
        ops.scaled_dot_product_attention(**dict.fromkeys(("query", "key", "value"), ops.ones((2, 5, 4))) | change)
