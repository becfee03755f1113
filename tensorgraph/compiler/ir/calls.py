"""Primitives that run between kernels: host calls and loops. Their parameter `types` has each result's type."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...kernels.backend import Array, Backend, on_host
from ...kernels.language.dtypes import is_inexact
from .builder import Builder
from .node import ArrayType, Kind, Node, Primitive, Typed


def _declared_types(*operands: Typed, types: Sequence[ArrayType], **_: Any) -> Sequence[ArrayType]:
    return types


def call_primitive(
    name: str, evaluate: Callable[..., list[Any]], gradient: Callable[..., Any], batch: Callable[..., Any]
) -> Primitive:
    """Return a primitive of the kind CALL."""
    return Primitive(name, Kind.CALL, _declared_types, evaluate, gradient=gradient, batch=batch)


def _refuse_evaluation(*operands: Any, **params: Any) -> None:
    raise NotImplementedError("a loop runs only as a step of a program")


def loop_primitive(name: str, gradient: Callable[..., Any], batch: Callable[..., Any]) -> Primitive:
    """Return a primitive of the kind LOOP."""
    return Primitive(name, Kind.LOOP, _declared_types, _refuse_evaluation, gradient=gradient, batch=batch)


def _run_on_host(
    *operands: Array, function: Callable[..., Any], types: Sequence[ArrayType], backend: Backend, **_: Any
) -> list[Any]:
    if not types:
        function(*map(on_host, operands))
        return []
    with np.errstate(all="ignore"):
        returned = function(*map(on_host, operands))
        arrays = returned if isinstance(returned, tuple | list) else [returned]
        if [np.shape(array) for array in arrays] != [shape for shape, _ in types]:
            found, declared = [np.shape(array) for array in arrays], [shape for shape, _ in types]
            raise ValueError(f"{function!r} returned shapes {found}, where {declared} were declared")
        return [backend.place(np.array(x, dtype, order="C")) for x, (_, dtype) in zip(arrays, types, strict=True)]


def _refuse_gradient(_: Builder, call: Node, gradients: Sequence[Node | None], wanted: Sequence[bool]) -> list[None]:
    given = zip(gradients, call.types, strict=True)
    if any(gradient is not None and is_inexact(dtype) for gradient, (_, dtype) in given):
        place = f" at {call.location}" if call.location else ""
        message = f"{call.params['function']!r}{place} runs outside the graph and has no gradient"
        raise NotImplementedError(message + "; put ops.stop_gradient around it")
    return [None] * len(wanted)


@dataclass(frozen=True)
class _ForEachExample:
    function: Callable[..., Any]
    size: int
    batched: tuple[bool, ...]
    types: tuple[ArrayType, ...]

    def __repr__(self) -> str:
        return repr(self.function)

    def __call__(self, *arrays: np.ndarray) -> list[np.ndarray]:
        results = [np.empty(shape, dtype) for shape, dtype in self.types]
        for example in range(self.size):
            parts = self.function(
                *(x[example, ...] if each else x for x, each in zip(arrays, self.batched, strict=True))
            )
            for batch, part in zip(results, parts if isinstance(parts, tuple | list) else [parts], strict=False):
                batch[example] = part
        return results


def _batch_host(call: Node, size: int, operands: Sequence[Node], batched: Sequence[bool]) -> tuple[Node, list[int]]:
    types, function = tuple(((size, *shape), dtype) for shape, dtype in call.types), call.params["function"]
    if not getattr(function, "takes_batches", False):
        function = _ForEachExample(function, size, tuple(batched), types)
    return call.on(*operands, function=function, types=types), [0] * len(types)


host = call_primitive("host", _run_on_host, _refuse_gradient, _batch_host)
