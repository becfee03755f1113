"""Random programs of movement, arithmetic and reductions, whose compiled results must equal NumPy's.

They work on small whole numbers, so that every sum is exact in any order and no tolerance is needed.
"""

import math
import random

import numpy as np

import tensorgraph as tg
from tensorgraph import Tensor, ops

EXTENTS = (1, 2, 3, 4, 5, 6, 8, 12, 16, 17, 33, 70)
LARGEST = 40_000
BOUND = 7


def bounded(x):
    return x % BOUND - 3


def random_shape(dice):
    while math.prod(shape := tuple(dice.choices(EXTENTS, k=dice.randint(0, 4)))) > LARGEST // 4:
        pass
    return shape


def refactored(dice, size):
    shape = []
    while size > 1:
        shape.append(dice.choice([factor for factor in range(2, size + 1) if size % factor == 0]))
        size //= shape[-1]
    return (*shape[:3], math.prod(shape[3:]))


def random_step(dice, values):
    """Return a function of (the list of values so far, ops or NumPy) that makes one more."""
    i, j = (max(dice.randrange(len(values)), dice.randrange(len(values))) for _ in range(2))
    x = values[i]
    axis = dice.randrange(max(x.ndim, 1))
    axes = tuple(sorted(dice.sample(range(x.ndim), dice.randint(min(x.ndim, 1), x.ndim))))
    order = tuple(dice.sample(range(x.ndim), x.ndim))
    shape, keep, count = refactored(dice, x.size), dice.random() < 0.6, dice.choice([2, 3, 6])
    index = tuple(
        dice.choice(
            [np.s_[:], np.s_[:], np.s_[n // 3 :], np.s_[: n // 2 + 1], np.s_[::-1], np.s_[::2], np.s_[::-3], n // 2]
        )
        for n in x.shape
    )
    before, after = dice.randint(0, 3), dice.randint(0, 20)

    def padded(v, m):
        moved = v[i].swapaxes(axis, -1)
        widths = [(0, 0)] * (x.ndim - 1) + [(before, after)]
        wider = np.pad(moved, widths, constant_values=2) if m is np else ops.pad(moved, (before, after), value=2)
        return wider.swapaxes(axis, -1)

    def joined(m):
        return np.concatenate if m is np else ops.concat

    def total(x, keepdims):
        return bounded(x.sum(axis=axes, keepdims=keepdims, dtype=x.dtype))

    return dice.choice(
        [
            lambda v, m: bounded(v[i] + v[j]),
            lambda v, m: bounded(v[i] * v[j]),
            lambda v, m: m.maximum(v[i], -v[j]),
            lambda v, m: m.where(v[i] > 0, v[j], v[i]),
            lambda v, m: -v[i],
            lambda v, m: v[i].reshape(shape),
            lambda v, m: m.transpose(v[i], order),
            lambda v, m: v[i][index],
            lambda v, m: m.broadcast_to(v[i][..., None], (*x.shape, count)),
            lambda v, m: m.tile(v[i], (count, 1)),
            lambda v, m: total(v[i], keep),
            lambda v, m: v[i].max(axis=axes, keepdims=keep),
            lambda v, m: m.minimum(v[i], total(v[i], True)),
            lambda v, m: bounded(v[i] - v[i].min(axis=axes, keepdims=True)),
            lambda v, m: m.maximum(v[i][..., None], v[j].reshape(-1)[:17]),
            lambda v, m: joined(m)([v[i], -v[i]] * (count // 2), axis),
            lambda v, m: joined(m)([v[i], v[j]], axis),
            lambda v, m: bounded(v[i] @ v[j]),
            lambda v, m: bounded(v[i] @ v[i].swapaxes(-1, -2)),
            padded,
        ]
    )


def check_random_program(seed, with_gradient=False):
    dice = random.Random(seed)
    dtype = "float64" if with_gradient else dice.choice(["float32", "float32", "float64", "int32", "int16"])
    shape = random_shape(dice)
    shapes = [shape, tuple(dice.choice([n, n, 1]) for n in shape)[dice.randint(0, 1) :], random_shape(dice)]
    values = [
        np.random.default_rng(seed + n).integers(-3, 4, shape).astype(dtype) for n, shape in enumerate(shapes[::-1])
    ]
    inputs, steps = [Tensor(value) for value in values], []
    for _ in range(dice.randint(2, 24)):
        step = random_step(dice, values)
        try:
            value = np.asarray(step(values, np))
        except (ValueError, IndexError):  # The shapes do not fit.
            continue
        if value.size <= LARGEST and value.ndim < 7:
            values.append(value)
            steps.append(step)
    chosen = [len(values) - 1, *dice.sample(range(len(values)), 3)]

    def program(*tensors):
        made = list(tensors)
        for step in steps:
            made.append(step(made, ops))
        return [made[number] for number in chosen]

    for got, number in zip(tg.jit(program)(*inputs), chosen, strict=True):
        np.testing.assert_array_equal(got.asnumpy(), values[number], strict=True)
    if with_gradient:
        gradient = tg.grad(program, (0, 1, 2))
        for got, want in zip(tg.jit(gradient)(*inputs), gradient(*inputs), strict=True):
            np.testing.assert_allclose(got.asnumpy(), want.asnumpy(), rtol=1e-9, atol=1e-7, strict=True)
