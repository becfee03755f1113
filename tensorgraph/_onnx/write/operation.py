"""A node that is one of ONNX's operators."""

from typing import Any

import numpy as np

from ...compiler.ir.node import Kind, Node, Primitive, Shape

operation = Primitive("onnx", Kind.ROUTINE, lambda *_, shape, dtype, **__: (shape, dtype), NotImplementedError)

Ints = tuple[int, ...]


def onnx_node(
    name: str, *inputs: Node | Ints | None, shape: Shape, dtype: np.dtype, output: Ints = (0, 1), **attributes: Any
) -> Node:
    """Return one output of an operator; `output` has its number and their count.

    An input may also be absent, or a tuple of ints and sizes.
    """
    operands = [x for x in inputs if isinstance(x, Node)]
    slots = tuple(... if isinstance(x, Node) else x for x in inputs)
    settings = tuple(attributes.items())
    return operation(*operands, name=name, slots=slots, attributes=settings, output=output, shape=shape, dtype=dtype)


def like(model: Node, name: str, *inputs: Node | Ints | None, **attributes: Any) -> Node:
    """Return an operator whose result has a node's shape and dtype."""
    return onnx_node(name, *inputs, shape=model.shape, dtype=model.dtype, **attributes)


def onnx_pads(widths: tuple[tuple[int, int], ...]) -> Ints:
    """Return pairs of widths in ONNX's order: all that come before, and then all that come after."""
    return *(before for before, _ in widths), *(after for _, after in widths)
