"""Results whose gradient is a Python function's business: `bprop`, hooks, and functions that run on the host."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeAlias

from ..dispatch import state
from ..errors import user_location
from ..ir import primitives as p
from ..ir.calls import call_primitive, first_operands, results_of, types_of
from ..ir.node import Node
from .batching import mapped, repeated
from .reverse import in_dtype

if TYPE_CHECKING:
    from .._tensor import Tensor

# Both go from (the outputs' gradients, the outputs, the inputs) to the inputs' gradients.
Rule: TypeAlias = "Callable[[list[Tensor], list[Tensor], list[Tensor]], Sequence[Tensor | None]]"
NodeRule: TypeAlias = Callable[[list[Node], list[Node], list[Node]], Sequence[Node | None]]


def _gradient(node: Node, given: Sequence[Node | None], wanted: Sequence[bool]) -> list[Node | None]:
    outputs = results_of(node)
    pairs = zip(given, outputs, strict=True)
    seeds = [in_dtype(gradient, y.dtype) if gradient else p.full(0, y.dtype, y.shape) for gradient, y in pairs]
    return [*[None] * len(outputs), *node.params["rule"](seeds, outputs, list(node.operands[len(outputs) :]))]


def _batch(node: Node, size: int, operands: Sequence[Node], batched: Sequence[bool]) -> tuple[Node, list[int]]:
    count, rule = len(node.params["types"]), node.params["rule"]

    def for_one(nodes: list[Node]) -> list[Node]:
        inputs = nodes[2 * count :]
        found = rule(nodes[:count], nodes[count : 2 * count], inputs)
        return [gradient or p.full(0, x.dtype, x.shape) for gradient, x in zip(found, inputs, strict=True)]

    def for_all(seeds: list[Node], outputs: list[Node], inputs: list[Node]) -> list[Node]:
        # The gradient of an input that the examples share is summed like that of any broadcast operand.
        return mapped(for_one, [*seeds, *outputs, *inputs], [*[True] * 2 * count, *batched[count:]], size)

    outputs = [x if each else repeated(x, size) for x, each in zip(operands[:count], batched, strict=False)]
    return node.on(*outputs, *operands[count:], rule=for_all, types=types_of(outputs)), [0] * count


_custom = call_primitive("custom", first_operands, _gradient, _batch)


def custom(outputs: Sequence[Node], inputs: Sequence[Node], rule: NodeRule) -> list[Node]:
    """Return the outputs, whose gradients reach the inputs through `rule`, and nothing else in any way."""
    node = _custom(*outputs, *inputs, rule=rule, types=types_of(outputs))
    node.location = user_location()
    return results_of(node)


def on_nodes(rule: Rule) -> NodeRule:
    """Make a rule for tensors work on nodes, in whichever recording is active when a gradient is taken."""

    def node_rule(seeds: list[Node], outputs: list[Node], inputs: list[Node]) -> list[Node | None]:
        recording = state.recording
        assert recording
        found = rule(*map(recording.tensors_for, (seeds, outputs, inputs)))
        return [None if gradient is None else recording.node_of(gradient) for gradient in found]

    return node_rule


def with_gradient(outputs: Sequence[Tensor], inputs: Sequence[Tensor], rule: Rule) -> list[Tensor]:
    """Like `custom`, for tensors."""
    recording = state.recording
    if recording is None or not recording.is_differentiating:
        return list(outputs)
    nodes = custom(list(map(recording.node_of, outputs)), list(map(recording.node_of, inputs)), on_nodes(rule))
    return recording.tensors_for(nodes)
