"""One primitive, run at once: in NumPy if it is small, and as a kernel if it is not (internal)."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .compiler.plan import Executable
from .ir import primitives as p
from .ir.interpreter import run_in_numpy
from .ir.node import Graph, Kind, Primitive, Type

KERNEL_ELEMENTS = 1 << 17  # Below this NumPy is done before a compiler could help.
_MULTIPLY_ADDS_PER_ELEMENT = 8
_FREE = (p.reshape, p.identity, p.stop_gradient)


@functools.lru_cache(maxsize=1024)
def _kernel_for(
    primitive: Primitive, types: tuple[Type, ...], params: tuple[tuple[str, Any], ...]
) -> Callable[[Sequence[np.ndarray]], list[np.ndarray]]:
    inputs = [p.input_(shape=shape, dtype=dtype) for shape, dtype in types]
    return Executable(Graph(inputs, [primitive(*inputs, **dict(params))])).run


def run(primitive: Primitive, operands: Sequence[np.ndarray], params: dict[str, Any]) -> np.ndarray:
    """Check the operands, and return the primitive's result."""
    elements = math.prod(primitive.infer(*operands, **params)[0])
    if primitive is p.matmul:
        elements = elements * operands[0].shape[-1] // _MULTIPLY_ADDS_PER_ELEMENT
    elif primitive.kind is Kind.REDUCTION:
        elements = operands[0].size
    if elements < KERNEL_ELEMENTS or primitive in _FREE or not operands:
        return run_in_numpy(primitive, operands, params)
    types = tuple((operand.shape, operand.dtype) for operand in operands)
    return _kernel_for(primitive, types, tuple(params.items()))(operands)[0]
