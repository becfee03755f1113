"""What gpu_counts.py counts: the benchmark's workloads and networks, and some operators that are hard on a GPU."""

import networks_in_tensorgraph
import numpy as np
import with_tensorgraph as ours
from networks import FILES, NETWORKS, TOKENS, weights_and_data
from workloads import WORKLOADS

import tensorgraph as tg
from tensorgraph import ops

IMAGES, HEADS = (256, 64, 56, 56), (8, 16, 2048, 64)

with_seed = ops.GradOperation(get_all=True, sens_param=True)


def attention(q, k, v):
    return ops.softmax(q @ k.swapaxes(-1, -2) * 0.125) @ v


def pool(x):
    return ops.max_pool2d(x, 3, 2, 1)


def embedding_gradient(table, indices, gradient):
    return ours.OPERATORS.embedding_gradient(table, indices.long(), gradient)


OPERATORS = {
    **{name: (ours.FORMS[name][0], workload.shapes["GPU"]) for name, workload in WORKLOADS.items()},
    "transpose": (lambda x: x.T * 2, [(8192, 8192)]),
    "batch_norm": (ours.batch_norm, [IMAGES, (64,), (64,)]),
    "batch_norm_gradient": (with_seed(ours.batch_norm), [IMAGES, (64,), (64,), IMAGES]),
    "vocabulary_softmax": (ops.softmax, [(32, 50257)]),
    "conv_1x1": (ops.conv2d, [IMAGES, (64, 64, 1, 1)]),
    "max_pool": (pool, [IMAGES]),
    "max_pool_gradient": (with_seed(pool), [IMAGES, (256, 64, 28, 28)]),
    "attention": (attention, [HEADS] * 3),
    "attention_gradient": (with_seed(attention), [HEADS] * 4),
    "embedding_gradient": (embedding_gradient, [(50_000, 256), (200_000,), (200_000, 256)]),
}
# A Llama's cache would have to be computed, and a file to be downloaded.
NAMES = [*OPERATORS, *(name for name in NETWORKS if name not in (*TOKENS, *FILES))]


def report_on(name):
    if name not in OPERATORS:
        weights, data = weights_and_data(name)
        return tg.explain(networks_in_tensorgraph.build(name, weights), *map(tg.Tensor, data))
    function, shapes = OPERATORS[name]
    dtypes = [np.float32, bool] if name == "masked_softmax" else [np.float32] * len(shapes)
    return tg.explain(function, *map(tg.from_numpy, map(np.zeros, shapes, dtypes)))  # Untouched zeros take no memory.
