"""The names that a sequence can use."""

import collections
import dataclasses
import math

import numpy as np

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, nn, ops


class Box:
    pass


@dataclasses.dataclass
class Record:
    first: object = None
    second: object = None
    third: object = None
    fourth: object = None


def whole_numbers(shape, seed):
    """Sums and products of these are exact, in whatever order."""
    return np.random.default_rng(seed).integers(-4, 5, shape)


def attempt(function, *arguments):
    """Return a call's result, or the error that it raises."""
    try:
        return function(*arguments)
    except Exception as error:
        return error


def assigned(x, index, value):
    x = x * 1
    x[index] = value
    return x


def jit(function):
    """Compile in graph mode only, so that eager mode stays the reference."""
    return tg.jit(function) if tg.get_context("mode") == tg.GRAPH_MODE else function


def names_for(dtype):
    def data(shape, seed):
        return Tensor(whole_numbers(shape, seed).astype(dtype))

    def ramp(*shape):
        return (ops.arange(math.prod(shape)) % 5 - 2).reshape(shape).astype(getattr(tg, dtype))

    named = Box, Record, Parameter, Tensor, collections.deque, assigned, attempt, data, jit, ramp
    return {x.__name__: x for x in named} | {"math": math, "nn": nn, "ops": ops, "value_and_grad": tg.value_and_grad}
