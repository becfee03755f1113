"""Operators on so few elements that only their overhead counts, and their answers in NumPy float64."""

import math

import numpy as np

_random = np.random.default_rng(0)
INPUT, WEIGHT = (_random.standard_normal(shape, np.float32) for shape in [(4, 16), (16, 16)])

ANSWERS = {
    "add": lambda x: x + x,
    "gelu": lambda x: x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2))),
    "softmax": lambda x: np.exp(x) / np.exp(x).sum(-1, keepdims=True),
    "Dense": lambda x: x @ WEIGHT.T + 1,
    "index": lambda x: x[1],
}


def answer_of(name, with_gradient):
    """Return an operator's result; or by central differences, the gradient of the sum of its squares."""
    x, function = INPUT.astype(np.float64), ANSWERS[name]
    if not with_gradient:
        return function(x)
    steps = 1e-5 * np.eye(x.size).reshape(-1, *x.shape)
    return np.reshape([(function(x + step) ** 2 - function(x - step) ** 2).sum() / 2e-5 for step in steps], x.shape)
