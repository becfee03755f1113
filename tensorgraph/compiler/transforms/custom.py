"""Results whose gradient is a Python function's business: `bprop`, hooks, and functions that run on the host."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from ..ir import primitives as p
from ..ir.builder import Builder
from ..ir.node import Kind, Node, Primitive
from ..ir.results import results_of, types_of
from .batching import mapped, repeated
from .reverse import in_dtype

# From (the builder, the outputs' gradients, the outputs, the inputs) to the inputs' gradients. None stands for zero.
NodeRule: TypeAlias = Callable[[Builder, list[Node | None], list[Node], list[Node]], Sequence[Node | None]]


def _gradient(builder: Builder, node: Node, given: Sequence[Node | None], wanted: Sequence[bool]) -> list[Node | None]:
    outputs, inputs = results_of(node), list(node.operands[len(node.types) :])
    seeds = [gradient and in_dtype(gradient, y.dtype) for gradient, y in zip(given, outputs, strict=True)]
    builder.scope.add(*outputs, *filter(None, seeds))
    return [*[None] * len(outputs), *node.params["rule"](builder, seeds, outputs, inputs)]


def _batch(node: Node, size: int, operands: Sequence[Node], batched: Sequence[bool]) -> tuple[Node, list[int]]:
    count, rule = node.params["count"], node.params["rule"]

    def for_all(
        builder: Builder, seeds: list[Node | None], outputs: list[Node], inputs: list[Node]
    ) -> list[Node | None]:
        given, found = list(filter(None, seeds)), list[Node | None]()

        def for_one(inner: Builder, nodes: list[Node]) -> list[Node]:
            unused = iter(nodes)
            found.extend(
                rule(inner, [seed and next(unused) for seed in seeds], [next(unused) for _ in outputs], list(unused))
            )
            return list(filter(None, found))

        # The gradient of an input that the examples share is summed like that of any broadcast operand.
        flags = [*[True] * (len(given) + count), *batched[count:]]
        batches = iter(mapped(builder, for_one, [*given, *outputs, *inputs], flags, size))
        return [gradient and next(batches) for gradient in found]

    outputs = [x if each else repeated(x, size) for x, each in zip(operands[:count], batched, strict=False)]
    return node.on(*outputs, *operands[count:], rule=for_all), [0] * count


def _outputs(*operands: Any, count: int, rule: NodeRule) -> list[Any]:
    return list(operands[:count])


# Its results are its first `count` operands, so only gradients see it.
_custom = Primitive(
    "custom",
    Kind.COMPOSITE,
    lambda *operands, count, rule: types_of(operands[:count]),
    _outputs,
    gradient=_gradient,
    batch=_batch,
    decompose=_outputs,
)


def custom(builder: Builder, outputs: Sequence[Node], inputs: Sequence[Node], rule: NodeRule) -> list[Node]:
    """Return the outputs, whose gradients reach the inputs through `rule`, and nothing else in any way."""
    node = _custom(*outputs, *inputs, count=len(outputs), rule=rule)
    node.location = builder.current_line()
    builder.scope.add(*(results := results_of(node)))
    return results


def or_zeros(seeds: Sequence[Node | None], outputs: Sequence[Node]) -> list[Node]:
    """Return a node for each output's gradient."""
    return [seed or p.full(0, y.dtype, y.shape) for seed, y in zip(seeds, outputs, strict=True)]
