"""One short check of each thing that only a card can confirm, from the simplest on."""

import math

import numpy as np
import pytest
from helpers import Net, check, samples, uniform, wide

import tensorgraph as tg
from tensorgraph import Tensor, nn, ops
from tensorgraph.frontend.settings import settings

pytestmark = pytest.mark.usefixtures("gpu", "graph_mode")


def test_a_copy_there_and_back():
    array = uniform(5_000_003)  # More than one staging buffer.
    np.testing.assert_array_equal(settings.backend.place(array).copy().to_host(), array)


@pytest.mark.parametrize("dtype", ["float32", "float16", "float64", "int8", "int32", "uint64"])
def test_packs_of_loads_and_their_tail(dtype):
    x = uniform(1003, 0, 9, dtype)
    check(Net(lambda x: x * x + x)(Tensor(x)), x * x + x, dtype)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_elementary_functions(dtype):
    x, names = uniform(101, 0.1, 2, dtype), "sqrt exp expm1 log log1p log2 log10 tanh sin cos floor round".split()
    results = Net(lambda x: [*(getattr(ops, name)(x) for name in names), x.erf(), x**x, ops.atan2(x, 1)])(Tensor(x))
    (x,) = wide([x])
    expected = [*(getattr(np, name)(x) for name in names), np.vectorize(math.erf)(x), x**x, np.arctan(x)]
    for got, want in zip(results, expected, strict=True):
        check(got, want, dtype)


def test_integer_division_casts_and_guarded_loads():
    x = np.array([7, -7, 0, 5], np.int32)
    got = Net(lambda x: (x // 2, x % 3, (x * 0.75).int(), ops.pad(x, (1, 2))))(Tensor(x))
    for one, want in zip(got, (x // 2, x % 3, np.trunc(x * 0.75), np.pad(x, (1, 2))), strict=True):
        check(one, want, "int32")


@pytest.mark.parametrize(("shape", "axis"), [((50, 24), 1), ((5, 2048), 1), ((300, 64), 0), ((100_003,), 0)])
def test_shuffles_and_shared_memory(shape, axis):
    weights = np.exp(wide([x := uniform(shape)])[0])
    check(Net(ops.softmax)(Tensor(x), axis), weights / weights.sum(axis, keepdims=True), scale=0)


@pytest.mark.parametrize("dtype", ["float32", "float16", "float64"])
def test_cublas(dtype):
    x, y = samples((2, 17, 24), (2, 9, 24), dtype=dtype)
    check(
        Net(lambda x, y: x @ y.swapaxes(1, 2))(Tensor(x), Tensor(y)),
        np.einsum("bik,bjk->bij", *wide([x, y])),
        dtype,
        10,
    )


def test_cublas_with_tf32():
    x, y = samples((64, 64), (64, 64), low=1, high=2)
    tg.set_context(gpu_config={"matmul_allow_tf32": True})  # A card may decline it, so only its error bound is sure.
    np.testing.assert_allclose(Net(ops.matmul)(Tensor(x), Tensor(y)).asnumpy(), np.matmul(*wide([x, y])), rtol=2.0**-9)


def test_sort_scan_gather_and_scatter():
    x, index = uniform(300), np.arange(300) * 7 % 11
    got = Net(lambda x, i: (x.sort()[0], x.cumsum(0), tg.grad(lambda x: x[i])(x)))(Tensor(x), Tensor(index))
    for one, want in zip(got, (np.sort(x), x.cumsum(dtype="float64"), np.bincount(index, minlength=300)), strict=True):
        check(one, want, scale=30)


def test_a_training_step_is_captured_and_replayed():
    net, (x, y) = nn.Dense(8, 4, has_bias=False), samples((16, 8), (16, 4))
    (weight,) = wide([net.weight.asnumpy()])
    step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), nn.SGD(net.trainable_params(), 0.125))
    for _ in range(12):
        step(Tensor(x), Tensor(y))
        weight = weight - 0.125 * 2 * (x @ weight.T - y).T @ x / y.size
    check(net.weight, weight)


def test_exported_memory_is_reclaimed():
    for number in range(3):
        assert ops.full(12_321, number).__cuda_array_interface__["shape"] == (12_321,)
    check(ops.full(12_321, 5.0), np.full(12_321, 5))
