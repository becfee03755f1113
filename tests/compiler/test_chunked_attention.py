"""Attention in chunks of queries, where a back end has no routine: against NumPy in float64, and its memory."""

import numpy as np
import pytest
from helpers import Net, check
from test_attention import expected, operands, with_gradients

import tensorgraph as tg
from tensorgraph import Tensor, ops
from tensorgraph.compiler.ir import chunked_attention
from tensorgraph.kernels.language.dtypes import named


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(chunked_attention, "MOST_SCORES", 500)
    monkeypatch.setattr(chunked_attention, "FEW_QUERIES", 10)


def products_in(function, arrays):
    return tg.explain(function, *map(Tensor, arrays)).graph.count("= matmul(")


def causal(q, k, v):
    is_past = ops.arange(k.shape[-2]) <= ops.arange(q.shape[-2])[:, None]
    return ops.softmax(ops.where(is_past, q @ k.swapaxes(-1, -2) / 4, -np.inf)) @ v


PADDING = np.where(np.arange(30) < [[[20]], [[27]]], 0, -1e9).astype(np.float32)
FACTOR = np.random.default_rng(0).integers(0, 2, (2, 37, 30)) * 2.0
SPELLINGS = {
    "causal": (causal, {"bias": np.where(np.tri(37, 30), 0, -np.inf)}),
    "masked in float32": (
        lambda q, k, v: ops.softmax((q @ k.swapaxes(-1, -2)).float() / 4 + Tensor(PADDING)).astype(v.dtype) @ v,
        {"bias": PADDING},
    ),
    "dropped": (
        lambda q, k, v: (ops.softmax(q @ k.swapaxes(-1, -2) * 0.25) * Tensor(FACTOR, v.dtype)) @ v,
        {"factor": FACTOR},
    ),
}


@pytest.mark.parametrize("name", SPELLINGS)
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_values_and_gradients(name, dtype, graph_mode, device, small_chunks):
    (function, planes), arrays = SPELLINGS[name], operands((2,), 37, 30, 8, 5, named(dtype))
    got = Net(with_gradients(function))(*map(Tensor, arrays))
    for each, want in zip(got, expected(*arrays, 0.25, **planes), strict=True):
        check(each, want, dtype, np.abs(want).max())
    assert products_in(function, arrays[:3]) == 2 * 4


@pytest.mark.parametrize(("dtype", "value_width"), [("float64", 5), ("float32", 260)])
def test_what_a_gpu_has_no_routine_for(dtype, value_width, graph_mode, gpu, small_chunks):
    arrays = operands((2,), 37, 30, 8, value_width, dtype)
    wanted = expected(*arrays, 0.25, **SPELLINGS["causal"][1])
    for got, want in zip(Net(with_gradients(causal))(*map(Tensor, arrays)), wanted, strict=True):
        check(got, want, dtype, np.abs(want).max())
    assert products_in(causal, arrays[:3]) == 2 * 4


def test_lengths_that_change(graph_mode, small_chunks):
    net = Net(with_gradients(causal))
    for length in (24, 25, 9, 41, 47, 90, 2, 1, 30):
        arrays = operands((2,), length, length, 8, 5, "float16")
        wanted = expected(*arrays, 0.25, bias=np.where(np.tri(length), 0, -np.inf))
        for got, want in zip(net(*map(Tensor, arrays)), wanted, strict=True):
            check(got, want, "float16", max(np.abs(want).max(), 1))


def test_a_large_scale_does_not_overflow_the_queries(graph_mode, small_chunks):
    q, k, v, g = operands((), 37, 30, 8, 5, "float16")
    q, k = q * 1024, k / 8192
    got = Net(lambda q, k, v: ops.softmax((q @ k.T).float() * 64).half() @ v)(*map(Tensor, (q, k, v)))
    check(got, expected(q, k, v, g, 64)[0], "float16", 20)  # The scores, which reach 100, are rounded to float16.


def test_a_narrow_mask_still_swallows_the_scores(graph_mode, small_chunks):
    q, k, v, _ = operands((), 37, 30, 8, 5, "float16")
    mask = Tensor(np.full((37, 30), -60_000, np.float16))
    got = Net(lambda q, k, v: ops.softmax((q @ k.T / 4 + mask).float() * 2).half() @ v)(*map(Tensor, (q, k, v)))
    check(got, np.tile(v.astype(np.float64).mean(0), (37, 1)), "float16")


def padded(q, k, v, lengths):
    places = ops.arange(q.shape[-2])
    mask = ops.where((places <= places[:, None]) & (places < lengths[0, :, 0]), 0.0, -65504.0).half()
    return ops.softmax(q @ k.swapaxes(-1, -2) / 8 + mask, dtype=tg.float32).half() @ v


def test_a_second_derivative(graph_mode, gpu, small_chunks):
    q, k, v, g = operands((), 37, 30, 4, 3, "float64")
    direction, bias = q[::-1].copy(), SPELLINGS["causal"][1]["bias"]
    slope = tg.grad(lambda q: (causal(q, Tensor(k), Tensor(v)) * Tensor(g)).sum())
    got = Net(tg.grad(lambda q: (slope(q) * Tensor(direction)).sum()))(Tensor(q))
    above, below = (expected(q + step * direction, k, v, g, 0.25, bias)[1] for step in (1e-5, -1e-5))
    np.testing.assert_allclose(got.asnumpy(), (above - below) / 2e-5, atol=1e-7)


@pytest.mark.parametrize(
    "function", [lambda q, k, v, g: causal(q, k, v), with_gradients(causal), padded], ids=["forward", "both", "padded"]
)
def test_memory_is_linear_in_the_length(function, emulator):
    def bytes_at(length):
        return tg.explain(
            function, *(tg.from_numpy(np.zeros((16, length, 64), np.float16)) for _ in range(4))
        ).intermediate_bytes

    assert 1.5 < bytes_at(16_384) / bytes_at(8192) < 2.1
    assert bytes_at(8192) < 16 * 8192**2 * 2 / 2  # Half of the scores.
