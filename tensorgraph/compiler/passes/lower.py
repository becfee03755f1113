"""From a group of nests to a kernel description."""

import functools
from collections.abc import Container, Iterable

import numpy as np

from ...kernels.language.dtypes import is_complex, part_dtype
from ...kernels.language.kernel import Index, Instruction, Kernel, Routine, from_bits, to_bits, type_of_index
from ...kernels.language.rewrite import BodyBuilder, coalesce
from ..ir import primitives as p
from ..ir.node import Kind, Node
from ..ir.types import BOOL, INDEX, around
from .affine import Affine, Axis, current, offset_of
from .cut import Bound, Nest, Use, memory_of, whole_operands
from .fuse import Group


def lower(group: Group, kept: Container[Node]) -> tuple[Kernel | Routine, list[Node]]:
    """Return a group's kernel, which stores only the nodes that are `kept`, and the node in each of its buffers."""
    if group.nests[0].is_routine:
        return _lower_routine(group.nests[0])
    lowering = _Lowering(current(group.axes))
    for nest in group.nests:
        lowering.add_nest(nest, nest.node in kept)
    kernel = lowering.builder.finish([axis.extent for axis in lowering.axes], lowering.numbers(group.row_axes))
    return coalesce(kernel), list(lowering.buffers)


def _lower_routine(nest: Nest) -> tuple[Routine, list[Node]]:
    node = nest.node
    if not nest.roots:
        return _routine(node), [*whole_operands(node), node]
    assert node.primitive.feeds
    lowering = _Lowering(current(nest.axes))
    values, nowhere = lowering.roots_of(nest), (0,) * len(lowering.axes)
    for number, (root, value) in enumerate(zip(nest.roots, values, strict=True)):
        lowering.add(Instruction("store", root.node.dtype, (value,), len(lowering.buffers), Index(number, nowhere)))
    feed = lowering.builder.finish([axis.extent for axis in lowering.axes])
    loops = tuple(tuple(sorted(lowering.numbers(axes))) for axes in nest.loops)
    nodes = [*lowering.buffers, *whole_operands(node, node.primitive.feeds(node)), node]
    return _routine(node)._replace(feed=feed, loops=loops), nodes


def _routine(node: Node) -> Routine:
    if "planes" in node.params:
        return Routine(node.primitive.name, node.dtype, node.shape, planes=node.params["planes"])  # type: ignore[arg-type]
    axis, x = node.params["axis"], node.operands[-1]
    routine = Routine(node.primitive.name, x.dtype, around(x.shape, axis), node.params.get("combine", ""))
    if not node.primitive.updates_first:
        return routine
    outer, length, inner = around(node.operands[1].shape, axis)
    strides = length * inner if outer != 1 else 0, inner, int(inner != 1)  # A shared index stands still.
    return routine._replace(extent=node.shape[axis], index_strides=strides)


class _Lowering:
    def __init__(self, axes: list[Axis]) -> None:
        self.axes = axes or [Axis(1)]
        self.builder = BodyBuilder()
        self.add = self.builder.add
        self.buffers: dict[Node, int] = {}
        self.computed: dict[Node, int] = {}
        self.values: dict[Use, int] = {}
        self.pairs: dict[int, tuple[int, int]] = {}

    def numbers(self, axes: Iterable[Axis]) -> frozenset[int]:
        return frozenset(map(self.axes.index, current(axes)))

    def _index(self, index: Affine) -> Index:
        strides = index.strides()
        return Index(index.offset, tuple(strides.get(axis, 0) for axis in self.axes))

    def _access(self, operation: str, node: Node, index: Affine, operands: tuple[int, ...]) -> int:
        buffer = self.buffers.setdefault(node, len(self.buffers))
        if is_complex(node.dtype):
            parts = [(part,) for part in self.pairs[operands[0]]] if operation == "store" else [operands] * 2
            steps = [Instruction(operation, part_dtype(node.dtype), x, buffer) for x in parts]
            return self._pair(*(self.add(x._replace(at=self._index(index * 2 + n))) for n, x in enumerate(steps)))
        return self.add(Instruction(operation, node.dtype, operands, buffer, self._index(index)))

    def _pair(self, real: int, imag: int) -> int:
        """Return the number that stands for a complex value. It is negative, as it names no instruction."""
        self.pairs[number := ~len(self.pairs)] = real, imag
        return number

    def roots_of(self, nest: Nest) -> tuple[int, ...]:
        for use in reversed(nest.uses):
            self.values[use] = self._value(use)
        return self._operands(nest.roots)

    def add_nest(self, nest: Nest, is_kept: bool) -> None:
        node, roots = nest.node, self.roots_of(nest)
        if nest.reduced:
            operation = "dot" if node.primitive.kind is Kind.PRODUCT else node.primitive.name
            reduced = self.numbers(nest.reduced)
            step = Instruction(operation, node.dtype, roots, reduced=reduced, kept=self.numbers(nest.axes) - reduced)
            if contraction := node.primitive.contraction:
                step = step._replace(is_convolution=contraction.is_convolution, has_planes=contraction.has_planes)
            value = self.add(step)
        else:
            value = self.add(Instruction("mul", node.dtype, roots)) if node.primitive.kind is Kind.PRODUCT else roots[0]
        self.computed[node] = value
        if is_kept:
            self._access("store", node, nest.index, (value,))

    def _operands(self, uses: list[Use]) -> tuple[int, ...]:
        return tuple(self.values[use.same_as or use] for use in uses)

    def _value(self, use: Use) -> int:
        node, operands = use.node, self._operands(use.operands)
        if use.is_load:
            if node in self.computed:
                return self.computed[node]
            return self._access("load", node, offset_of(use.position), (self._holds(use.bounds),) if use.bounds else ())
        if use.gathers_at is not None:
            return self._gather(use, use.gathers_at, operands[0])
        if node.primitive is p.constant and is_complex(node.dtype):
            number = from_bits(node.params["bits"], node.dtype)
            return self._pair(*(self._constant(to_bits(x), x.dtype) for x in (number.real, number.imag)))
        if node.primitive is p.complex_:
            return self._pair(*operands)
        if node.primitive in (p.real, p.imag):
            return self.pairs[operands[0]][node.primitive is p.imag]
        if node.primitive is p.constant:
            return self.add(Instruction("constant", node.dtype, bits=node.params["bits"]))
        if node.primitive is p.size_value:
            return self._constant(node.params["number"], INDEX)
        if node.primitive is p.iota:
            counter = self.add(Instruction("index", type_of_index, at=self._index(offset_of(use.position))))
            return self.add(Instruction("cast", node.dtype, (counter,)))
        if node.primitive.kind is Kind.ELEMENTWISE:
            return self.add(Instruction(node.primitive.name, node.dtype, operands))
        if node.primitive is p.pad and self._is_zero_outside(*use.operands):
            return operands[0]
        value = operands[-1]
        for operand, bounds in zip(operands[:-1], use.conditions, strict=False):
            value = self.add(Instruction("select", node.dtype, (self._holds(bounds), operand, value)))
        return value

    def _is_zero_outside(self, inside: Use, fill: Use) -> bool:
        """Tell whether padding is with the zeros that a guarded load gives in any case."""
        inside = inside.same_as or inside
        while inside.node.primitive.keeps_layout and inside.operands:
            inside = inside.operands[0].same_as or inside.operands[0]
        is_zero = fill.node.primitive is p.constant and fill.node.params["bits"] == 0
        return is_zero and inside.is_load and inside.node not in self.computed

    def _gather(self, use: Use, first: Affine, index: int) -> int:
        _, extent, stride = around(use.node.operands[0].shape, use.node.params["axis"])
        unsigned = self.add(Instruction("cast", type_of_index, (index,)))
        inside = self.add(Instruction("less", BOOL, (unsigned, self._constant(extent, type_of_index))))
        if use.bounds:
            inside = self.add(Instruction("and", BOOL, (inside, self._holds(use.bounds))))
        distance = self.add(Instruction("mul", INDEX, (index, self._constant(stride, INDEX)))) if stride != 1 else index
        return self._access("load", memory_of(use.node.operands[0]), first, (inside, distance))

    def _constant(self, number: int, dtype: np.dtype) -> int:
        return self.add(Instruction("constant", dtype, bits=number))

    def _holds(self, bounds: tuple[Bound, ...]) -> int:
        tests = []
        for index, limit in bounds:
            counter = self.add(Instruction("index", type_of_index, at=self._index(index)))
            tests.append(self.add(Instruction("less", BOOL, (counter, self._constant(limit, type_of_index)))))
        return functools.reduce(lambda one, other: self.add(Instruction("and", BOOL, (one, other))), tests)
