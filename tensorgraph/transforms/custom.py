"""Results whose gradient is a Python function's business: `bprop`, hooks, and functions that run on the host."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeAlias

from ..dispatch import call, state
from ..ir import primitives as p
from ..ir.calls import call_primitive, first_operands, results_of, types_of
from ..ir.node import Node
from .reverse import in_dtype

if TYPE_CHECKING:
    from .._tensor import Tensor

# From (the outputs' gradients, the outputs, the inputs) to the inputs' gradients.
Rule: TypeAlias = "Callable[[list[Tensor], list[Tensor], list[Tensor]], Sequence[Tensor | None]]"


def _gradient(node: Node, given: Sequence[Node | None], wanted: Sequence[bool]) -> list[Node | None]:
    recording, outputs = state.recording, results_of(node)
    assert recording
    seeds = [
        p.full(0, y.dtype, y.shape) if g is None else in_dtype(g, y.dtype) for g, y in zip(given, outputs, strict=True)
    ]
    inputs = node.operands[len(outputs) :]
    found = node.params["rule"](*map(recording.tensors_for, (seeds, outputs, inputs)))
    return [*[None] * len(outputs), *(None if each is None else recording.node_of(each) for each in found)]


custom = call_primitive("custom", first_operands, _gradient, _gradient)


def with_gradient(outputs: Sequence[Tensor], inputs: Sequence[Tensor], rule: Rule) -> list[Tensor]:
    """Return the outputs, whose gradients reach the inputs through `rule` and nothing else in any other way."""
    if state.recording is None:
        return list(outputs)
    return call(custom, [*outputs, *inputs], rule=rule, types=types_of([output._value for output in outputs]))
