"""The operators built on a mean and a variance, whose gradients take a short cut: their higher derivatives."""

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
    "var": (lambda x: x.var(1, 1, True) * x, lambda x: x.var(1, ddof=1, keepdims=True) * x),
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
