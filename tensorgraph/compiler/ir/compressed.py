"""A compressed matrix as an expression over its *parts*: its codes and, unless it is only cast, its scales.

    Format    Codes                              Scales
    bfloat16  bfloat16[rows, columns]
    int8      int8[rows, groups, group]          bfloat16[rows, groups, 1]
    int4      int8[rows, groups, 1, group / 2]   bfloat16[rows, groups, 1]

In int4, byte j of a group has element j in its low nibble and element j + group / 2 in its high one, both signed.
A code times a scale is exact in float32, so every back end expands a matrix to the same bits.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...kernels.language.dtypes import is_floating, named
from ...kernels.language.sizes import hint, is_same
from . import primitives as p
from .graph import in_order
from .node import ArrayType, Kind, Node, Shape

FORMATS = "bfloat16", "int8", "int4"

_INT8, _INT32, _FLOAT32 = map(np.dtype, ("int8", "int32", "float32"))
_MOST_NODES = 32
_LONGEST_CHAIN = 9  # From the codes of int4 to a matrix that is converted once more.


class Layout(NamedTuple):
    """How a matrix is compressed, and what it expands to."""

    format: str
    rows: int
    columns: int
    group: int  # How many neighbours in a row share a scale. It divides `columns`.
    dtype: np.dtype
    is_transposed: bool = False  # Whether the parts stand for the transpose of the matrix that they hold.

    @property
    def shape(self) -> Shape:
        """The shape of what the parts stand for."""
        return (self.columns, self.rows) if self.is_transposed else (self.rows, self.columns)

    @property
    def part_types(self) -> list[ArrayType]:
        """The shape and dtype of each part."""
        if self.format == "bfloat16":
            return [((self.rows, self.columns), named("bfloat16"))]
        groups = self.rows, self.columns // self.group
        within = (self.group,) if self.format == "int8" else (1, self.group // 2)
        return [((*groups, *within), _INT8), ((*groups, 1), named("bfloat16"))]


def expanded(layout: Layout, parts: Sequence[Node]) -> Node:
    """Return the matrix that some parts stand for."""
    values = parts[0]
    if layout.format == "int4":
        halves = p.reshape(p.iota(size=2, dtype=_INT32), shape=(2, 1))
        distances = p.sub(p.full(28, _INT32), p.mul(halves, p.full(4, _INT32)))
        # Each nibble goes to the top of a word, and brings its sign back down.
        nibbles = p.shift_right(p.shift_left(p.cast(values, dtype=_INT32), distances), p.full(28, _INT32))
        values = p.reshape(nibbles, shape=(*values.shape[:2], layout.group))
    if layout.format != "bfloat16":
        values = p.mul(p.cast(values, dtype=_FLOAT32), p.cast(parts[1], dtype=_FLOAT32))
    matrix = p.reshape(p.cast(values, dtype=layout.dtype), shape=(layout.rows, layout.columns))
    return p.transpose(matrix, order=(1, 0)) if layout.is_transposed else matrix


def expansion_of(node: Node) -> list[Node] | None:
    """If a node only widens narrow inputs, as a view of `expanded` does, return it and all it comes from, in order."""
    seen: list[Node] = []

    def is_too_far(each: Node) -> bool:
        seen.append(each)
        is_light = each.primitive.kind in (Kind.LEAF, Kind.MOVEMENT, Kind.ELEMENTWISE) and each.primitive.cost <= 1
        return len(seen) > _MOST_NODES or not is_light

    order = in_order([node], is_too_far)
    parts = [each for each in order if each.primitive is p.input_]
    is_narrow = parts and all(part.dtype.name in ("int8", "bfloat16") for part in parts) and node.dtype.itemsize > 2
    is_whole = len(order) == len(seen) and is_floating(node.dtype)
    return order if is_narrow and is_whole and 2 * sum(hint(part.size) for part in parts) >= hint(node.size) else None


def gather_before_expanding(node: Node) -> Node | None:
    """Simplify a gather of a compressed matrix's rows: gather those of its parts, and expand only them.

    Outside the matrix a gather gives 0, and so does each step of the expansion of zeros.
    """
    if node.primitive is not p.gather:
        return None
    (source, index), axis = node.operands, node.params["axis"]
    rows, count = source.shape[axis], index.shape[axis]
    if not (is_same(index.size, count) and is_same(source.shape[:axis], (1,) * axis)):
        return None
    chain = [source.operands[0] if source.primitive is p.reshape else source]
    while len(chain) < _LONGEST_CHAIN and _is_step(chain[-1], rows):
        chain.append(chain[-1].operands[0])
    *steps, codes = chain
    if not (steps and _is_part(codes, rows) and steps[-1].primitive is p.cast):
        return None

    def rows_of(part: Node) -> Node:
        return p.gather(part, p.reshape(index, shape=(count, *(1,) * (len(part.shape) - 1))), axis=0)

    picked = rows_of(codes)
    for step in reversed(steps):
        if step.primitive is p.reshape:
            picked = step.on(picked, shape=(count, *step.shape[1:]))
        elif step.primitive is p.mul:
            scales = step.operands[1]
            picked = step.on(picked, scales.on(rows_of(scales.operands[0])))
        else:
            picked = step.on(picked, *step.operands[1:])
    return p.reshape(picked, shape=node.shape)


def _is_part(node: Node, rows: int) -> bool:
    return node.primitive is p.input_ and node.dtype.name in ("int8", "bfloat16") and is_same(node.shape[:1], (rows,))


def _is_step(node: Node, rows: int) -> bool:
    """Tell whether a node is a step of `expanded`, which makes each row from the same row of its first operand."""
    if not is_same(node.shape[:1], (rows,)):
        return False
    if node.primitive not in (p.mul, p.shift_left, p.shift_right):
        return node.primitive in (p.cast, p.reshape)
    (values, other), rank = node.operands, len(node.shape)
    if node.primitive is p.mul:
        is_scales = other.primitive is p.cast and _is_part(other.operands[0], rows)
        return is_scales and len(values.shape) == len(other.shape)
    return len(other.shape) < rank
