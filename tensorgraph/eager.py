"""One primitive, run at once: as a kernel, or in NumPy if it is small and on the CPU (internal)."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from .compiler.executable import executable
from .ir import primitives as p
from .ir.interpreter import run_in_numpy
from .ir.node import Graph, Kind, Primitive, Type
from .kernels.backend import Array, Backend
from .settings import settings

KERNEL_ELEMENTS = 1 << 17  # Below this NumPy is done before a compiler could help.
_MULTIPLY_ADDS_PER_ELEMENT = 8
_CALL, _RESULT = Kind.CALL, Kind.RESULT
_FREE = (p.reshape, p.identity, p.stop_gradient, p.again)


@functools.lru_cache(maxsize=1024)
def _kernel_for(
    backend: Backend, primitive: Primitive, types: tuple[Type, ...], params: tuple[tuple[str, Any], ...]
) -> Callable[[Sequence[Array]], list[Array]]:
    inputs = [p.input_(shape=shape, dtype=dtype) for shape, dtype in types]
    return executable(Graph(inputs, [primitive(*inputs, **dict(params))]), backend)


def _is_small(primitive: Primitive, operands: Sequence[Array], elements: int) -> bool:
    if primitive.kind is Kind.PRODUCT:
        depth = operands[0].shape[-1] if primitive is p.matmul else math.prod(operands[1].shape[2:])
        elements = elements * depth // _MULTIPLY_ADDS_PER_ELEMENT
    elif primitive.kind is Kind.REDUCTION:
        elements = operands[0].size
    elif primitive.kind is Kind.ROUTINE:
        elements = max(elements, operands[-1].size)
    return elements < KERNEL_ELEMENTS or not operands


def run(primitive: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Any:
    """Check the operands, and return the primitive's result."""
    if primitive.kind is _CALL:
        return primitive.evaluate(*operands, **params, backend=settings.backend)
    if primitive.kind is _RESULT:
        return primitive.evaluate(*operands, **params)
    shape, _ = primitive.infer(*operands, **params)
    if primitive in _FREE:
        return operands[0].reshape(shape)
    backend = settings.backend
    operands = list(map(backend.place, operands))
    # A constant number is no computation: on a GPU it travels with the launch that uses it.
    if _is_small(primitive, operands, math.prod(shape)) if backend.is_host else primitive is p.constant and not shape:
        return run_in_numpy(primitive, operands, params)
    types = tuple((operand.shape, operand.dtype) for operand in operands)
    return _kernel_for(backend, primitive, types, tuple(params.items()))(operands)[0]
