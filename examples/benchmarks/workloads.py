"""The inputs of each workload, and its answer in NumPy float64."""

import math

import numpy as np

SCALE = 0.125
EPSILON = 1e-5


def normal(*shapes):
    random = np.random.default_rng(0)
    return [random.standard_normal(shape, np.float32) for shape in shapes]


def scores_and_mask():
    lengths = np.linspace(150, 250, 8).reshape(8, 1, 1, 1)
    return [*normal((8, 8, 250, 250)), np.arange(250) < lengths]


def bias_gelu(x, bias):
    v = x + bias
    return v / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (v + 0.044715 * v**3)))


def masked_softmax(scores, mask):
    weights = np.exp(scores * SCALE) * mask
    return weights / weights.sum(-1, keepdims=True)


def normalized(x):
    deviation = np.sqrt(x.var(-1, keepdims=True) + EPSILON)
    return (x - x.mean(-1, keepdims=True)) / deviation, deviation


def layer_norm_gradient(x, gamma, beta, dy):
    unit, deviation = normalized(x)
    g = dy * gamma
    dx = (g - g.mean(-1, keepdims=True) - unit * (g * unit).mean(-1, keepdims=True)) / deviation
    return dx, (dy * unit).sum(0), dy.sum(0)


def gaussian_sum(x, y, weights):
    return np.array([np.exp(-0.5 * ((point - y) ** 2).sum(-1)) @ weights for point in x])


# name: (a function that makes the inputs, the answer)
WORKLOADS = {
    "tiny_multiply": (lambda: normal((2, 3, 4, 4), (2, 3, 4, 4)), np.multiply),
    "chain_l2_loss": (
        lambda: normal((2047, 2049), (2047, 2049)),
        lambda x, y: (((x * y - x) / (y * y + 1)) ** 2).sum() / 2,
    ),
    "bias_gelu": (lambda: normal((1400, 3072), 3072), bias_gelu),
    "masked_softmax": (scores_and_mask, masked_softmax),
    "residual_layer_norm": (
        lambda: normal((4100, 1000), (4100, 1000), 1000, 1000),
        lambda x, residual, gamma, beta: normalized(x + residual)[0] * gamma + beta,
    ),
    "layer_norm_gradient": (lambda: normal((5000, 768), 768, 768, (5000, 768)), layer_norm_gradient),
    "gaussian_sum": (lambda: normal((3001, 3), (3001, 3), 3001), gaussian_sum),
}
