"""Random networks with weights, compiled and in NumPy.

They reach what single primitives do not: packed and compressed weights, channels last, attention, fed scatters and
native loops.
"""

import contextlib
import functools
import math
import random
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import strategies as st

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, nn, ops
from tensorgraph.compiler.passes import hoist, packing
from tensorgraph.compiler.program.computation import policy

from .checks import TUNINGS
from .memory import guarding

DTYPES = "float32", "float64"
CHANNELS = 16, 32, 17, 24, 48, 3, 64, 80


class Network(NamedTuple):
    layers: list  # Each is the name of a function below, and the seed of its choices.
    shape: tuple
    dtype: str
    tuning: str
    memory: str  # Or "sized", for shapes that change.


class Layer:
    """Makes the same choices, and uses the same weights, on every call."""

    def __init__(self, seed, weights, dtype):
        self.pick, self.seed, self.weights, self.dtype = random.Random(seed).choice, seed, weights, dtype

    def weight(self, *shape, name="w"):
        key = f"{name}_{self.seed}_{'_'.join(map(str, shape))}"
        if key not in self.weights:
            array = np.random.default_rng([self.seed, len(self.weights)]).uniform(-1, 1, shape)
            self.weights[key] = Parameter((array * 1.7 / math.prod(shape[1:]) ** 0.5).astype(self.dtype), key)
        return self.weights[key]


# Each of these takes and returns a tensor of shape (batch, channels, height, width).


def conv(at, x, filters=None, stride=None):
    side, groups = at.pick([3, 1, 3, 5]), at.pick([1, 1, 1, 2, 8])
    filters, stride, dilation = filters or at.pick(CHANNELS), stride or at.pick([1, 1, 2]), at.pick([1, 1, 1, 2])
    groups = math.gcd(groups, filters, x.shape[1])
    w, bias = at.weight(filters, x.shape[1] // groups, side, side), at.pick([None, at.weight(filters)])
    return ops.tanh(ops.conv2d(x, w, bias, stride, "pad", side // 2 * dilation, dilation, groups))


def depthwise(at, x):
    side, channels = at.pick([3, 3, 5, 2]), x.shape[1]
    w = at.weight(channels * at.pick([1, 1, 1, 2] if channels < 100 else [1]), 1, side, side)
    return ops.conv2d(x, w, None, at.pick([1, 2]), "pad", side // 2, groups=channels)


def residual(at, x):
    return x + conv(at, x, x.shape[1], 1)


def joined(at, x):
    return ops.cat([conv(at, x, None, 1), x[:, at.pick([slice(None), slice(2), slice(1, None, 2)])]], 1)


def shuffled(at, x):
    return x.reshape(x.shape[0], math.gcd(x.shape[1], 4), -1, *x.shape[2:]).swapaxes(1, 2).reshape(x.shape)


def normalized(at, x):
    scale, shift = (at.weight(x.shape[1], name=name) for name in ("scale", "shift"))
    if axes := at.pick([(), (), (0, 2, 3), (1,), (2, 3)]):
        return (x - x.mean(axes, keep_dims=True)) / ops.sqrt((x * x).mean(axes, keep_dims=True) + 1)
    return x / ops.sqrt(scale * scale + 1)[:, None, None] + shift[:, None, None]


def pooled(at, x):
    return ops.avg_pool2d(x, 3, at.pick([1, 2]), 1)


def moved(at, x):
    return at.pick([lambda: x.swapaxes(2, 3), lambda: x[:, ::-1, :, ::-1], lambda: ops.pad(x, (1, 0, 0, 2))])()


def _tokens(x):
    return x.reshape(*x.shape[:2], -1).swapaxes(1, 2)


def _image(tokens, like):
    return tokens.swapaxes(1, 2).reshape(like.shape[0], -1, *like.shape[2:])


def dense(at, x):
    return _image(ops.gelu(_tokens(x) @ at.weight(at.pick([*CHANNELS, 131]), x.shape[1]).T), x)


def attention(at, x):
    heads, width, tokens = at.pick([1, 2, 3]), at.pick([8, 5, 16]), _tokens(x)
    q, k, v = (
        (tokens @ at.weight(3 * heads * width, x.shape[1]).T)
        .reshape(*tokens.shape[:2], 3, heads, width)
        .permute(2, 0, 3, 1, 4)
    )
    scores, places = q @ k.swapaxes(2, 3) / 2, ops.arange(tokens.shape[1])
    distance, fill = places[:, None] - places, at.pick([-math.inf, -1e9, -2.0])
    shows = at.pick([None, distance >= 0, abs(distance) < 20, (distance <= 0) | (places % 3 == 0)])
    if shows is not None:
        scores = at.pick([ops.where(shows, scores, fill), scores + ops.where(shows, 0.0, fill).astype(x.dtype)])
    return _image((ops.softmax(scores) @ v).swapaxes(1, 2).reshape(*tokens.shape[:2], -1), x)


def messages(at, x):
    nodes = _tokens(x).reshape(-1, x.shape[1])
    edges = ops.arange(at.pick([3000, 1001]))
    sent = nodes[edges * 7 % nodes.shape[0]] * (edges % 5 / 500).astype(x.dtype)[:, None]
    return x + _image(
        ops.unsorted_segment_sum(sent, edges * edges % nodes.shape[0], nodes.shape[0]).reshape(
            x.shape[0], -1, x.shape[1]
        ),
        x,
    )


def recurrent(at, x):
    w, rows = at.weight(x.shape[1], x.shape[1]), x.permute(2, 0, 3, 1).reshape(x.shape[2], -1, x.shape[1])
    outputs = ops.Scan()(lambda h, row: (ops.tanh(h @ w.T / 2 + row),) * 2, rows[0], rows)[1]
    return outputs.reshape(x.shape[2], x.shape[0], x.shape[3], -1).permute(1, 3, 0, 2)


@functools.cache
def _compressed_layers(seed, inputs, outputs, storage):
    """Return the same layer in both dtypes. The reference asks first, since no trace can quantize."""
    weight = np.random.default_rng(seed).uniform(-1, 1, (outputs, inputs)).astype(np.float32) / np.float32(inputs**0.5)
    layers = {
        x: nn.Dense(inputs, outputs, Tensor(weight.astype(x)), has_bias=False, dtype=getattr(tg, x)) for x in DTYPES
    }
    return {dtype: tg.quantize(layer, storage) for dtype, layer in layers.items()}


def compressed(at, x):
    """Scale the channels by two products with a compressed matrix, of one row or of one for each image."""
    storage, hidden = at.pick(["int4", "int8", "bfloat16"]), at.pick([256, 96, 100])
    rows = ops.tile(x.mean(at.pick([(0, 2, 3), (2, 3)])).reshape(-1, x.shape[1]), (1, 4))
    layer = _compressed_layers(at.seed, int(rows.shape[1]), hidden, storage)[at.dtype]
    return x * ops.sigmoid(ops.tanh(layer(rows)) @ layer.weight)[:, : x.shape[1], None, None]


OF_IMAGES = conv, depthwise, residual, joined, shuffled, normalized, pooled, moved
LAYERS = {layer.__name__: layer for layer in (*OF_IMAGES, dense, attention, messages, recurrent, compressed)}


def networks():
    layers = st.tuples(st.sampled_from([*LAYERS, "conv", "conv", "depthwise"]), st.integers(0, 9999))
    return st.builds(
        Network,
        st.lists(layers, min_size=2, max_size=6),
        st.tuples(*map(st.sampled_from, [(2, 1, 3), CHANNELS, (12, 7, 19, 2), (9, 16, 5, 1)])),
        st.sampled_from(DTYPES),
        st.sampled_from(list(TUNINGS)),
        st.sampled_from(["sized", "guarded after", "guarded before", "planned"]),
    )


def check_network(network):
    """Compare the result, and then the gradients, with eager NumPy's in float64. The weights change meanwhile."""
    ours, theirs = {}, {}

    def model(weights, dtype):
        def forward(x):
            for name, seed in network.layers:
                x = LAYERS[name](Layer(seed, weights, dtype), x)
            return x

        def gradients(x):
            of_x, of_weights = tg.grad(lambda x: ops.sin(forward(x)).sum(), 0, list(weights.values()))(x)
            return of_x, *of_weights

        return (lambda x: (forward(x),)), gradients

    shapes = [network.shape] * 2
    if network.memory == "sized":
        shapes += [(n + 1, c, h + 3, w + 2) for n, c, h, w in shapes[:1]]
    with (
        pytest.MonkeyPatch.context() as patch,
        contextlib.nullcontext() if network.memory == "sized" else guarding(network.memory),
    ):
        for place in (*TUNINGS[network.tuning], (packing, "_LEAST_WORK", 0), (hoist, "_LEAST_ELEMENTS", 0)):
            patch.setattr(*place)
        patch.setattr(policy, "kernel_elements", math.inf)
        patch.setattr(policy, "is_deterministic", True)
        references, compiled = model(theirs, "float64"), list(map(tg.jit, model(ours, network.dtype)))
        for call, shape in enumerate(shapes):
            x = np.random.default_rng(call).uniform(-1, 1, shape).astype(network.dtype)
            for reference, function in zip(references, compiled, strict=True) if theirs else [(references[0], None)]:
                wanted = reference(Tensor(x, tg.float64))
                ours.update(
                    {
                        key: Parameter(w.astype(getattr(tg, network.dtype)), key)
                        for key, w in theirs.items()
                        if key not in ours
                    }
                )
                for got, want in zip((function or compiled[0])(Tensor(x)), wanted, strict=True):
                    limit = {"float32": 1e-4, "float64": 1e-11}[network.dtype] * (1 + np.abs(want.asnumpy()).max())
                    np.testing.assert_allclose(got.asnumpy(), want.asnumpy(), rtol=0, atol=limit)
            for weight in (*ours.values(), *theirs.values()):
                weight.asnumpy()[...] *= -0.5 if call else -2
