"""Primitives that run in Python between kernels, and may have several results.

A call's `types` lists the type of each result. Its `evaluate` also gets the back end, and may get the
numbers of the results that are `unused`. Its gradient rule
goes from (the call, each result's gradient or None, whether each operand's is wanted) to the operands'
gradients. Its batch rule goes from (the call, the batch's size, its operands, whether each is a batch)
to (the new call, each result's axis of examples or None).
A tape's is 0, which is the first axis of its elements.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..kernels.backend import Array, Backend, on_host
from .node import Kind, Node, Primitive, Type, Typed
from .types import BOOL

# The first extent of a tape: a list of arrays whose length is known only at run time. Only calls read one.
TAPE = -1

result = Primitive(
    "result",
    Kind.RESULT,
    lambda call, number: call.params["types"][number],
    lambda values, number: values[number],
)


class Journal:
    """The results of the calls that must not run twice, by their place in the program.

    One call of a function that branches on tensors may evaluate a node several times: in a known path, ahead
    for Python while it is traced, and in the new path. All three happen inside `with` the same journal.
    """

    __slots__ = ("_outer", "entries")

    def __init__(self) -> None:
        self.entries: dict[int, Any] = {}

    def __enter__(self) -> None:
        self._outer, running.journal = running.journal, self

    def __exit__(self, *error: object) -> None:
        running.journal = self._outer


class _Running(threading.local):
    journal: Journal | None = None


running = _Running()


def call_primitive(name: str, evaluate: Callable[..., list[Any]], *rules: Callable[..., Any]) -> Primitive:
    """Return a primitive of the kind CALL, given its gradient and batch rules."""
    gradient, batch = rules
    return Primitive(name, Kind.CALL, lambda *operands, **params: ((), BOOL), evaluate, gradient, batch)


def results_of(call: Node) -> list[Node]:
    """Return a node for each of a call's results."""
    nodes = [result(call, number=number) for number in range(len(call.params["types"]))]
    for node in nodes:
        node.location = call.location
    return nodes


def types_of(values: Sequence[Typed]) -> tuple[Type, ...]:
    """Return the shape and dtype of each."""
    return tuple((value.shape, value.dtype) for value in values)


def is_tape(node: Node) -> bool:
    """Tell whether a node's value is a tape."""
    return node.shape[:1] == (TAPE,)


def first_operands(*operands: Any, types: Sequence[Type], **_: Any) -> list[Any]:
    """Evaluate a call that matters only to gradients: its results are its first operands."""
    return list(operands[: len(types)])


def passed_through(node: Node) -> Node | None:
    """Return the operand that a node hands on as it is, if it does."""
    if node.primitive is result and node.operands[0].primitive.evaluate is first_operands:
        return node.operands[0].operands[node.params["number"]]
    return None


def _run_on_host(
    *operands: Array, function: Callable[..., Any], types: Sequence[Type], backend: Backend, **_: Any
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


def _refuse_gradient(call: Node, gradients: Sequence[Node | None], wanted: Sequence[bool]) -> list[None]:
    given = zip(gradients, call.params["types"], strict=True)
    if any(gradient is not None and dtype.kind == "f" for gradient, (_, dtype) in given):
        place = f" at {call.location}" if call.location else ""
        message = f"{call.params['function']!r}{place} runs outside the graph and has no gradient"
        raise NotImplementedError(message + "; put ops.stop_gradient around it")
    return [None] * len(wanted)


@dataclass(frozen=True)
class _ForEachExample:
    function: Callable[..., Any]
    size: int
    batched: tuple[bool, ...]
    types: tuple[Type, ...]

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
    types, function = tuple(((size, *shape), dtype) for shape, dtype in call.params["types"]), call.params["function"]
    if not getattr(function, "takes_batches", False):
        function = _ForEachExample(function, size, tuple(batched), types)
    return call.on(*operands, function=function, types=types), [0] * len(types)


host = call_primitive("host", _run_on_host, _refuse_gradient, _batch_host)
