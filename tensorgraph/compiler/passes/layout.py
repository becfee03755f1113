"""Which stored values keep their channels last in memory, though their shapes have them second.

A convolution is quickest if its channels fill the vector lanes. So it asks for that order in its input and its result,
and the request spreads through every nest that touches those, up to the values whose order is fixed. Only indices
change: no kernel is added, and one at the edge of a chain transposes as it goes.
"""

import math
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator

from ...kernels.language.sizes import hint
from ..ir.node import Kind, Node, Shape
from ..ir.windows import LEAST_CHANNELS, is_convolution, is_depthwise, wants_channels_last
from .affine import Affine, Axis, Position, coordinates_of, current, offset_of, position_of
from .cut import Nest, Use


def put_channels_last(nests: list[Nest], fixed: Iterable[Node]) -> None:
    """Change the nests' indices and the order of their loops. The `fixed` nodes stay in C order."""
    convolutions = [nest for nest in nests if wants_channels_last(nest.node)]
    if len(convolutions) < 2:  # A lone one would transpose on both sides.
        return
    # A convolution with several small groups fills its lanes with places instead, and reads its image in C order.
    grouped = [
        x for x in nests if is_convolution(x.node) and not wants_channels_last(x.node) and hint(x.node.shape[1]) > 1
    ]
    chooser = _Chooser(nests, {*fixed, *(_load_behind(nest.roots[0]).node for nest in grouped)})
    for nest in convolutions:
        chooser.start_at(nest)
    for nest in nests:
        _reindex(nest, chooser.parts)


def _accesses(nest: Nest) -> Iterator[tuple[Node, Position]]:
    yield nest.node, position_of([nest.index], (nest.node.size,))
    yield from ((use.node, use.position) for use in nest.uses if use.is_load)


def _load_behind(use: Use) -> Use:
    while not use.is_load and (use.same_as or use.operands):
        use = use.same_as or use.operands[0]
    return use


def _parted(shape: Shape, start: int, stop: int) -> Shape:
    return math.prod(shape[:start]), math.prod(shape[start:stop]), math.prod(shape[stop:])


class _Chooser:
    def __init__(self, nests: list[Nest], fixed: Container[Node]) -> None:
        self.fixed, self.read_whole = fixed, {node for nest in nests for node in nest.read_whole}
        self.parts: dict[Node, Shape] = {}  # The extents before the channels, of the channels, and after them.
        self.accesses: defaultdict[Node, list[tuple[Nest, Position]]] = defaultdict(list)
        self.pending: list[Node] = []
        for nest in nests:
            for node, position in _accesses(nest):
                self.accesses[node].append((nest, position))

    def start_at(self, convolution: Nest) -> None:
        node, (image, filters) = convolution.node, convolution.roots
        if (
            _load_behind(filters).node in self.parts
        ):  # It gives a gradient of filters, and takes its operands as they are.
            return
        # If groups have one channel each, any further filters stand for places between the strides.
        self._choose(node, _parted(node.shape, 1, 2 if is_depthwise(node) else 3))
        load, at = _load_behind(image), coordinates_of(image.position, _parted(image.node.shape, 1, 3))
        if at and load.is_load and hint(math.prod(image.node.shape[1:3])) >= LEAST_CHANNELS:
            self._follow(at[1], load.node, load.position)
        while self.pending:
            node = self.pending.pop()
            for nest, position in self.accesses[node]:
                if nest.node.primitive.kind is not Kind.PRODUCT and (at := coordinates_of(position, self.parts[node])):
                    for other, place in _accesses(nest):
                        self._follow(at[1], other, place)

    def _follow(self, channel: Affine, node: Node, position: Position) -> None:
        """Take as a node's channels those of its axes that `position` walks as `channel` rises."""
        if node in self.parts or node in self.fixed or not (axes := channel.strides()):
            return
        strides = {axis: abs(hint(stride)) for axis, stride in offset_of(position).strides().items()}
        finest = strides.get(min(axes, key=lambda axis: abs(hint(axes[axis]))), 0)
        coarsest = max(strides.get(axis, 0) for axis in axes)
        sizes = [hint(math.prod(node.shape[start:])) for start in range(len(node.shape) + 1)]
        if finest:
            stop = next(axis for axis, size in enumerate(sizes) if size <= finest)
            start = max((axis for axis, size in enumerate(sizes) if size > coarsest), default=0)
            self._choose(node, _parted(node.shape, min(start, stop), stop))

    def _choose(self, node: Node, parts: Shape) -> None:
        if node in self.parts or node in self.fixed or node in self.read_whole or 1 in map(hint, parts[1:]):
            return
        if all(not nest.is_routine and coordinates_of(position, parts) for nest, position in self.accesses[node]):
            self.parts[node] = parts
            self.pending.append(node)


def _reindex(nest: Nest, parts: dict[Node, Shape]) -> None:
    moved: list[Position] = []

    def in_memory(node: Node, position: Position) -> Position:
        at, (outer, channels, space) = coordinates_of(position, parts[node]), parts[node]
        assert at
        moved.append(position_of([at[0], at[2], at[1]], (outer, space, channels)))
        return moved[-1]

    if nest.node in parts:
        nest.index = offset_of(in_memory(*next(_accesses(nest))))
    for use in nest.uses:
        if use.is_load and use.node in parts:
            use.position = in_memory(use.node, use.position)
    nest.has_channels_last = bool(moved)
    is_product = nest.node.primitive.kind is Kind.PRODUCT
    if moved and (nest.node in parts or not is_product):
        walks: list[dict[Axis, int]] = [offset_of(position).strides() for position in moved]
        strides, axes = walks[0] if nest.node in parts else max(walks, key=len), current(nest.axes)
        walked = sorted((axis for axis in axes if axis in strides), key=lambda axis: -abs(hint(strides[axis])))
        nest.axes = [walked.pop(0) if axis in strides else axis for axis in axes]
