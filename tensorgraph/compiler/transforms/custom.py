"""Results whose gradient is a Python function's business: `bprop`, hooks, and functions that run on the host."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeAlias

from ..dispatch import state
from ..errors import user_location
from ..ir import primitives as p
from ..ir.calls import call_primitive, first_operands, results_of, types_of
from ..ir.node import Node
from .batching import Batcher, hand_on, mapped, repeated
from .reverse import in_dtype
from .subtrace import Subtrace

if TYPE_CHECKING:
    from .._tensor import Tensor

# Both go from (the outputs' gradients, the outputs, the inputs) to the inputs' gradients. None stands for zero.
Rule: TypeAlias = "Callable[[list[Tensor], list[Tensor], list[Tensor]], Sequence[Tensor | None]]"
NodeRule: TypeAlias = Callable[[list[Node | None], list[Node], list[Node]], Sequence[Node | None]]


def _gradient(node: Node, given: Sequence[Node | None], wanted: Sequence[bool]) -> list[Node | None]:
    outputs = results_of(node)
    seeds = [gradient and in_dtype(gradient, y.dtype) for gradient, y in zip(given, outputs, strict=True)]
    return [*[None] * len(outputs), *node.params["rule"](seeds, outputs, list(node.operands[len(outputs) :]))]


def _batch(node: Node, size: int, operands: Sequence[Node], batched: Sequence[bool]) -> tuple[Node, list[int]]:
    count, rule = len(node.params["types"]), node.params["rule"]

    def for_all(seeds: list[Node | None], outputs: list[Node], inputs: list[Node]) -> list[Node | None]:
        given, found = list(filter(None, seeds)), list[Node | None]()

        def for_one(nodes: list[Node]) -> list[Node]:
            unused = iter(nodes)
            found.extend(rule([seed and next(unused) for seed in seeds], [next(unused) for _ in outputs], list(unused)))
            return list(filter(None, found))

        # The gradient of an input that the examples share is summed like that of any broadcast operand.
        flags = [*[True] * (len(given) + count), *batched[count:]]
        batches = iter(mapped(for_one, [*given, *outputs, *inputs], flags, size))
        return [gradient and next(batches) for gradient in found]

    outputs = [x if each else repeated(x, size) for x, each in zip(operands[:count], batched, strict=False)]
    return node.on(*outputs, *operands[count:], rule=for_all, types=types_of(outputs)), [0] * count


_custom = call_primitive("custom", first_operands, _gradient, _batch)


def custom(outputs: Sequence[Node], inputs: Sequence[Node], rule: NodeRule) -> list[Node]:
    """Return the outputs, whose gradients reach the inputs through `rule`, and nothing else in any way."""
    node = _custom(*outputs, *inputs, rule=rule, types=types_of(outputs))
    node.location = user_location()
    return results_of(node)


def or_zeros(seeds: Sequence[Node | None], outputs: Sequence[Node]) -> list[Node]:
    """Return a node for each output's gradient."""
    return [seed or p.full(0, y.dtype, y.shape) for seed, y in zip(seeds, outputs, strict=True)]


def on_nodes(rule: Rule) -> NodeRule:
    """Make a rule for tensors work on nodes, in whichever recording is active when a gradient is taken."""

    def node_rule(seeds: list[Node | None], outputs: list[Node], inputs: list[Node]) -> list[Node | None]:
        recording = state.recording
        assert recording
        gradients = recording.tensors_for(or_zeros(seeds, outputs))
        found = rule(list(gradients), recording.tensors_for(outputs), recording.tensors_for(inputs))
        # Zeros that only stood for None do so again, since they would turn an infinite slope into NaN.
        absent = {id(gradient) for gradient, seed in zip(gradients, seeds, strict=True) if not seed}
        return [
            None if gradient is None or id(gradient) in absent else recording.node_of(gradient) for gradient in found
        ]

    return node_rule


def _deferred(rule: NodeRule) -> NodeRule:
    """Make a rule only build nodes in eager mode too, so that its work can fuse with the rest of the gradient."""

    def deferred(seeds: list[Node | None], outputs: list[Node], inputs: list[Node]) -> Sequence[Node | None]:
        assert state.recording
        if state.recording.is_trace:
            return rule(seeds, outputs, inputs)
        with (inner := Subtrace(state.recording, "")).active():
            found = rule(seeds, outputs, inputs)
        hand_on(inner, Batcher(0, inner.start))
        return found

    return deferred


def with_gradient(
    outputs: Sequence[Tensor], inputs: Sequence[Tensor], rule: Rule, is_users: bool = False
) -> list[Tensor]:
    """Like `custom`, for tensors. A user's rule sees values in eager mode."""
    recording = state.recording
    if recording is None or not recording.is_differentiating:
        return list(outputs)
    node_rule = on_nodes(rule) if is_users else _deferred(on_nodes(rule))
    return recording.tensors_for(
        custom(list(map(recording.node_of, outputs)), list(map(recording.node_of, inputs)), node_rule)
    )
