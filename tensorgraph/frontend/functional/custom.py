"""Giving tensors a gradient rule that is written with operators."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from ...compiler.ir.builder import Builder
from ...compiler.ir.node import Node
from ...compiler.transforms.custom import NodeRule, custom, or_zeros
from ..tensor.recording import Recording, state
from ..tensor.tensor import Tensor
from ..tracing.trace import Trace

# From (the outputs' gradients, the outputs, the inputs) to the inputs' gradients. None stands for zero.
Rule: TypeAlias = Callable[[list[Tensor], list[Tensor], list[Tensor]], Sequence[Tensor | None]]


def on_nodes(rule: Rule) -> NodeRule:
    """Make a rule for tensors work on nodes, in the recording in which a gradient is taken."""

    def node_rule(
        recording: Builder, seeds: list[Node | None], outputs: list[Node], inputs: list[Node]
    ) -> list[Node | None]:
        assert isinstance(recording, Recording)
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

    def deferred(
        builder: Builder, seeds: list[Node | None], outputs: list[Node], inputs: list[Node]
    ) -> Sequence[Node | None]:
        if isinstance(builder, Trace):
            return rule(builder, seeds, outputs, inputs)
        with builder.nested() as inner:
            found = rule(inner, seeds, outputs, inputs)
        inner.hand_on()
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
        custom(recording, list(map(recording.node_of, outputs)), list(map(recording.node_of, inputs)), node_rule)
    )
