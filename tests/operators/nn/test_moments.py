"""The norms, whose gradients take a short cut through the variance, and `std`, which must not."""

import numpy as np
import pytest
from helpers import finite_differences, samples

import tensorgraph as tg
from tensorgraph import Tensor, ops


def normalized(x, axis):
    return (x - x.mean(axis, keepdims=True)) / np.sqrt(x.var(axis, keepdims=True) + 1e-5)


def batch_norm(x):
    zeros, ones = ops.zeros(4, tg.float64), ops.ones(4, tg.float64)
    return ops.batch_norm(x, zeros + 0, ones + 0, ones, zeros, training=True)


FORMS = {
    "layer_norm": (lambda x: ops.layer_norm(x, (4,)), lambda x: normalized(x, 1)),
    "batch_norm": (batch_norm, lambda x: normalized(x, 0)),
}


@pytest.mark.parametrize("name", FORMS)
def test_second_derivatives(name, mode):
    (ours, theirs), (x, weights, direction) = FORMS[name], samples((3, 4), (3, 4), (3, 4), dtype="float64")

    def slope(x, step=1e-4):
        return ((theirs(x + step * direction) - theirs(x - step * direction)) * weights).sum() / (2 * step)

    gradient = tg.grad(lambda x: (ours(x) * Tensor(weights)).sum())
    got = tg.grad(lambda x: (gradient(x) * Tensor(direction)).sum())(Tensor(x))
    np.testing.assert_allclose(got.asnumpy(), finite_differences(slope, [x], 1e-4)[0], rtol=1e-5, atol=1e-5)


def test_the_spread_of_equal_numbers_has_no_gradient(mode):
    x = np.repeat(np.random.default_rng(0).random((200, 1), np.float32), 49, 1)
    np.testing.assert_allclose(tg.grad(lambda x: x.std(1).sum())(Tensor(x)).asnumpy(), 0, atol=1e-6)
