"""The sweep: shapes, layouts and types unlike those of the main workloads.

A case is written once, as a function of the inputs or as the name of one of a library's `OPERATORS`.
NumPy's give the answers.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import workloads

TABLE, TOKENS = (20_000, 256), 8192
IMAGES, CHANNELS = (32, 64, 28, 28), (64,)
GROWTH = "growth_1x", "growth_10x"


class Indices(NamedTuple):
    count: int
    limit: int


class Case(NamedTuple):
    function: Callable | str
    shapes: list
    dtype: str = "float32"


def inputs_of(name):
    random, case = np.random.default_rng(0), CASES[name]

    def drawn(shape):
        if isinstance(shape, Indices):
            return random.integers(0, shape.limit, shape.count, np.int32)
        if case.dtype == "int32":
            return random.integers(-1000, 1000, shape, np.int32)
        return random.standard_normal(shape, np.float32).astype(case.dtype, copy=False)

    return [drawn(shape) for shape in case.shapes]


def channels_as_columns(x):
    return np.moveaxis(x, 1, -1).reshape(-1, x.shape[1])


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def batch_norm(x, gamma, beta):
    deviation = np.sqrt(x.var((0, 2, 3), keepdims=True) + workloads.EPSILON)
    return (x - x.mean((0, 2, 3), keepdims=True)) / deviation * gamma[:, None, None] + beta[:, None, None]


def batch_norm_gradient(x, gamma, beta, dy):
    rows, slopes = channels_as_columns(x).T, channels_as_columns(dy).T
    dx = workloads.layer_norm_gradient(rows, gamma[:, None], None, slopes)[0]
    dx = dx.reshape(x.shape[1], x.shape[0], *x.shape[2:]).swapaxes(0, 1)
    return dx, (slopes * workloads.normalized(rows)[0]).sum(1), slopes.sum(1)


def embedding_gradient(table, indices, dy):
    np.add.at(gradient := np.zeros_like(table), indices, dy)
    return gradient


# The operators whose names differ among the libraries.
IN_NUMPY = SimpleNamespace(
    softmax=softmax,
    layer_norm=lambda x, gamma, beta: workloads.normalized(x)[0] * gamma + beta,
    batch_norm=batch_norm,
    batch_norm_gradient=batch_norm_gradient,
    gather=lambda table, indices: table[indices],
    embedding_gradient=embedding_gradient,
    dense=lambda x, weight, bias: x @ weight.T + bias,
    conv_relu=workloads.conv_relu,
)


def function_of(case, operators):
    return getattr(operators, case.function) if isinstance(case.function, str) else case.function


def chain(x, y):
    return (x * y - x) * y + x


def by_rows(length, elements=1_000_000):
    return [(elements // length, length), (length,), (length,)]


LENGTHS, CUBE, SQUARE = (3, 10, 100, 100_000), (100, 200, 150), (1500, 1500)
CASES = {
    **{f"softmax_rows_{n}": Case("softmax", by_rows(n)[:1]) for n in LENGTHS},
    **{f"layer_norm_rows_{n}": Case("layer_norm", by_rows(n)) for n in LENGTHS},
    "sum_first_axis": Case(lambda x: x.sum(0), [CUBE]),
    "sum_middle_axis": Case(lambda x: x.sum(1), [CUBE]),
    "sum_all_axes": Case(lambda x: x.sum(), [CUBE]),
    "add_transposed": Case(lambda x, y: x + y.T, [SQUARE] * 2),
    "matmul_left_transposed": Case(lambda x, y: x.T @ y, [(520, 500), (520, 480)]),
    "matmul_right_transposed": Case(lambda x, y: x @ y.T, [(500, 520), (480, 520)]),
    "batch_norm": Case("batch_norm", [IMAGES, CHANNELS, CHANNELS]),
    "batch_norm_gradient": Case("batch_norm_gradient", [IMAGES, CHANNELS, CHANNELS, IMAGES]),
    "gather": Case("gather", [TABLE, Indices(TOKENS, TABLE[0])]),
    "embedding_gradient": Case("embedding_gradient", [TABLE, Indices(TOKENS, TABLE[0]), (TOKENS, TABLE[1])]),
    **{f"chain_{dtype}": Case(chain, [SQUARE] * 2, dtype) for dtype in ("float16", "float64", "int32")},
    **{f"softmax_{dtype}": Case("softmax", [(1000, 1000)], dtype) for dtype in ("float16", "float64")},
    "matmul_float64": Case(lambda x, y: x @ y, [(500, 520), (520, 480)], "float64"),
    "dense_batch_1": Case("dense", [(1, 1024), (1000, 1024), (1000,)]),
    "conv_relu_batch_1": Case("conv_relu", [(1, 128, 28, 28), (128, 128, 3, 3)]),
    **{f"chain_size_{n}": Case(chain, [(n,)] * 2) for n in (1000, 100_000)},
    **{f"softmax_size_{n}": Case("softmax", by_rows(250, n)[:1]) for n in (1000, 100_000)},
    # The smaller moves 60 MB, so that both are out of cache.
    GROWTH[0]: Case(chain, [(5_000_000,)] * 2),
    GROWTH[1]: Case(chain, [(50_000_000,)] * 2),
}
