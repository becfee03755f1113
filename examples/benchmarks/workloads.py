"""The inputs of each workload, and its answer in NumPy float64."""

import math
import os
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

SCALE = 0.125
EPSILON = 1e-5
DEVICE = os.environ.get("BENCHMARK_DEVICE", "CPU")  # run.py sets it for its workers.
SIZES = os.environ.get("BENCHMARK_SIZES", DEVICE)  # Or "rehearsal", for the emulator.


class Workload(NamedTuple):
    answer: Callable
    shapes: dict  # Of the inputs, for each value of SIZES. Those for a GPU fill a large card.


def inputs_of(name, sizes):
    random = np.random.default_rng(0)
    arrays = [random.standard_normal(shape, np.float32) for shape in WORKLOADS[name].shapes[sizes]]
    if name == "masked_softmax":
        batch, length = len(arrays[1]), arrays[1].shape[-1]
        arrays[1] = np.arange(length) < np.linspace(0.6 * length, length, batch).reshape(batch, 1, 1, 1)
    return arrays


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


def conv_relu(x, filters):
    patches = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), (2, 3))
    return np.stack([np.tensordot(filters, image, [(1, 2, 3), (0, 3, 4)]).clip(0) for image in patches])


def sized(shapes, on_cpu, on_gpu, in_rehearsal):
    return {"CPU": shapes(*on_cpu), "GPU": shapes(*on_gpu), "rehearsal": shapes(*in_rehearsal)}


WORKLOADS = {
    "tiny_multiply": Workload(np.multiply, sized(lambda: [(2, 3, 4, 4)] * 2, (), (), ())),
    "chain_l2_loss": Workload(
        lambda x, y: (((x * y - x) / (y * y + 1)) ** 2).sum() / 2,
        sized(lambda m, n: [(m, n)] * 2, (2047, 2049), (8191, 8193), (7, 9)),
    ),
    "bias_gelu": Workload(bias_gelu, sized(lambda m, n: [(m, n), (n,)], (1400, 3072), (22_400, 3072), (5, 32))),
    "masked_softmax": Workload(
        masked_softmax, sized(lambda b, n: [(b, 8, n, n), (b, 1, 1, n)], (8, 250), (8, 1000), (2, 10))
    ),
    "residual_layer_norm": Workload(
        lambda x, residual, gamma, beta: normalized(x + residual)[0] * gamma + beta,
        sized(lambda m, n: [(m, n), (m, n), (n,), (n,)], (4100, 1000), (65_600, 1000), (5, 100)),
    ),
    "layer_norm_gradient": Workload(
        layer_norm_gradient, sized(lambda m, n: [(m, n), (n,), (n,), (m, n)], (5000, 768), (80_000, 768), (5, 96))
    ),
    "gaussian_sum": Workload(gaussian_sum, sized(lambda n: [(n, 3), (n, 3), (n,)], (3001,), (20_001,), (31,))),
    "matmul": Workload(np.matmul, sized(lambda n: [(n, n + 8), (n + 8, n - 8)], (1000,), (8000,), (16,))),
    "conv_relu": Workload(conv_relu, sized(lambda n, s: [(n, 64, s, s), (64, 64, 3, 3)], (4, 56), (64, 56), (1, 4))),
}
TINY, FUSED = "tiny_multiply", list(WORKLOADS)[1:7]
