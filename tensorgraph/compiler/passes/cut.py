"""Cutting a graph into loop nests, each of which computes one stored node.

One sweep goes from the outputs to the inputs. A nest asks for its node at an index; the node passes the
request on to its operands, and movement only changes the index. A node is stored when it must be, or
when so many ask for it that computing it for each would cost more. `fuse` then joins nests again.
"""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from dataclasses import dataclass, field

from ...kernels.backend import Fusion
from ...kernels.language.sizes import hint, is_same
from ..ir import primitives as p
from ..ir.compressed import expansion_of
from ..ir.graph import Graph
from ..ir.node import Feeds, Kind, Node
from ..ir.windows import is_convolution, is_depthwise, wants_channels_last
from .affine import Affine, Axis, Position, coordinates_of, new_loop, offset_of, position_of

MAX_OPERATIONS = 256  # In one kernel; compile time and register pressure grow with it.
_MAX_INLINE_PIECES = 4  # A concatenation that is read in place evaluates every piece for every element.
_AFFORDABLE = 128  # The cost of work that is done again to save a kernel, or a store far larger than its inputs.
_MANY_RUNS = 1 << 12  # A run is as much of a concatenation's piece as lies side by side in the result.
_MOST_REPEATED_NODES = 64
_MOST_GUARDED_TAPS = 4  # Along one axis.

_UNKNOWN_PLACE = Affine(-1)  # No store has this index, so none is fused with such a load.

Bound = tuple[Affine, int]  # Holds where the index lies in range(limit).


@dataclass(eq=False)
class Use:
    """A request for one element of a node. It is answered from `operands`, by a load, or by an equal use."""

    nest: Nest
    node: Node
    position: Position
    bounds: tuple[Bound, ...] = ()
    needs_memory: bool = False
    operands: list[Use] = field(default_factory=list)
    conditions: list[tuple[Bound, ...]] = field(default_factory=list)  # Where each operand but the last is chosen.
    is_load: bool = False
    same_as: Use | None = None
    gathers_at: Affine | None = None  # For a gather, the element's place if its index were 0.


@dataclass(eq=False)
class Nest:
    """Loops that store `node`, or a piece of it, at `index`. A reduction's loops include the `reduced` ones."""

    node: Node
    axes: list[Axis]
    index: Affine
    reduced: list[Axis] = field(default_factory=list)
    is_piece: bool = False
    roots: list[Use] = field(default_factory=list)
    uses: list[Use] = field(default_factory=list)  # Each comes before its operands.
    operations: int = 0
    read_whole: list[Node] = field(default_factory=list)  # What it reads in an order that no index states.
    is_routine: bool = False
    loops: list[list[Axis]] = field(default_factory=list)  # A routine has loops only if it is fed, by its `roots`.
    copies: Node | None = None  # The stored node that it only copies, for an update. The two may yet share memory.
    has_channels_last: bool = False  # Whether it reads or writes a node that `layout` has laid out so.
    is_repeat: bool = False  # Whether it does earlier work again, to save keeping the result.

    def loads(self) -> list[tuple[Node, Affine]]:
        """Return what the nest reads from memory."""
        loads = [(use.node, offset_of(use.position)) for use in self.uses if use.is_load]
        return loads + [(node, _UNKNOWN_PLACE) for node in self.read_whole]


def memory_of(node: Node) -> Node:
    """Return the node whose memory holds a node's elements in C order."""
    while node.primitive.keeps_layout:
        node = node.operands[0]
    return node


def whole_operands(node: Node, feeds: Feeds | None = None) -> list[Node]:
    """Return the nodes that must be in memory before a gather, a routine or an update can start."""
    if node.primitive.kind in (Kind.ROUTINE, Kind.UPDATE):
        others = {*(feeds.operands if feeds else ()), *([0] if node.primitive.updates_first else ())}
        return [memory_of(operand) for number, operand in enumerate(node.operands) if number not in others]
    return [memory_of(node.operands[0])] if node.primitive.kind is Kind.GATHER else []


def takes_epilogue(node: Node, fusion: Fusion) -> bool:
    """Tell whether a node is a product whose kernel can also do elementwise work on its result."""
    is_product = node.primitive.kind is Kind.PRODUCT
    return is_product and (fusion.after_matmul or is_convolution(node) or 1 in map(hint, node.shape[-2:]))


def cut(graph: Graph, fusion: Fusion) -> tuple[list[Nest], dict[Node, str]]:
    """Return a graph's nests, producers first, and the reason for each store that fusion cannot undo."""
    cutter = _Cutter(graph, fusion)
    for node in reversed(cutter.order):
        cutter.visit(node)
    return cutter.nests[::-1], cutter.reasons


class _Cutter:
    def __init__(self, graph: Graph, fusion: Fusion) -> None:
        self.fusion = fusion
        self.order = [*graph.inputs, *graph.nodes]
        self.outputs = set(graph.outputs)
        self.nests: list[Nest] = []
        self.feeds = {x: x.primitive.feeds(x) for x in graph.nodes if x.primitive.feeds}
        self.reasons = {
            x: f"{node.primitive} reads it from memory"
            for node in self.order
            for x in whole_operands(node, self.feeds.get(node))
        }
        self.stored = self.outputs.union(self.reasons)
        self.requests: defaultdict[Node, list[Use]] = defaultdict(list)
        self.has_chains = sum(map(wants_channels_last, graph.nodes)) > 1
        self.readers = defaultdict[Node, set[Node]](set)
        for node in self.order:
            for operand in node.operands:
                self.readers[operand].add(node)
        self.recipes = self._recipes()
        self.epilogues = self._epilogues()

    def _is_always_stored(self, node: Node) -> bool:
        return (
            node in self.stored
            or node.primitive.kind in (Kind.REDUCTION, Kind.PRODUCT, Kind.ROUTINE, Kind.UPDATE)
            or node.primitive is p.input_
            or node.primitive.is_stored
        )

    def _recipes(self) -> dict[Node, frozenset[Node] | None]:
        """For each node, the nodes that computing it again would take; None if they are too many."""
        recipes: dict[Node, frozenset[Node] | None] = {}
        for node in self.order:
            parts = [] if self._is_always_stored(node) else [recipes[operand] for operand in node.operands]
            recipe = frozenset([node]).union(*filter(None, parts))
            recipes[node] = recipe if None not in parts and len(recipe) <= _MOST_REPEATED_NODES else None
        return recipes

    def _epilogues(self) -> set[Node]:
        """Return the products, and the elementwise work that is all that uses one. Storing that costs no more."""
        readers, found = self.readers, set[Node]()

        def only_leads_to(source: Node, node: Node) -> bool:  # Perhaps also through a test, as in a ReLU.
            return source not in self.stored and all(x is node or readers[x] == {node} for x in readers[source])

        for node in self.order:
            primitive, sources = node.primitive, (x for x in node.operands if x in found and is_same(x.size, node.size))
            is_pointwise = primitive.kind is Kind.ELEMENTWISE or primitive.keeps_layout
            if takes_epilogue(node, self.fusion) or (is_pointwise and any(only_leads_to(x, node) for x in sources)):
                found.add(node)
        return found

    def visit(self, node: Node) -> None:
        uses = self._distinct(self.requests.pop(node, []))
        if not node.size:
            return
        if self._is_always_stored(node) or not self._is_inlined(node, uses):
            for use in uses:
                use.is_load = True
                use.nest.uses.append(use)
            if node.primitive is not p.input_:
                self._start_nests(node)
        else:
            for use in uses:
                self._expand(use)

    def _distinct(self, uses: list[Use]) -> list[Use]:
        if len(uses) < 2:
            return uses
        firsts: dict[object, Use] = {}
        for use in uses:
            bounds = frozenset((index.normalized(), limit) for index, limit in use.bounds)
            first = firsts.setdefault((use.nest, offset_of(use.position).normalized(), bounds), use)
            if first is not use:
                use.same_as = first
                first.needs_memory |= use.needs_memory
        return list(firsts.values())

    def _is_inlined(self, node: Node, uses: list[Use]) -> bool:
        if node.primitive is p.constant:
            return True
        is_view = node.primitive.kind is Kind.MOVEMENT and not node.primitive.corners
        is_guard = node.primitive is p.pad and all(self._takes_guards(x.nest, node) for x in uses if x.needs_memory)
        if not (is_view or is_guard) and any(use.needs_memory for use in uses) and not self._is_compressed(node):
            self.reasons[node] = "a matmul or convolution reads its operands from memory"
        elif len(node.operands) > _MAX_INLINE_PIECES and _is_concatenation(node):
            self.reasons[node] = "a concatenation of many pieces is written piece by piece"
        elif not is_view and node.operands and any(use.nest.operations >= MAX_OPERATIONS for use in uses):
            self.reasons[node] = "the kernel has reached its size limit"
        elif not is_view and not self._is_worth_repeating(node, uses):
            return False
        elif self._is_placed(node) and any(coordinates_of(use.position, node.shape) is None for use in uses):
            self.reasons[node] = "it is read through a reshape that no affine index can follow"
        else:
            return True
        return False

    def _is_placed(self, node: Node) -> bool:
        """Tell whether a node needs coordinates, or joins padded operands, which would each be stored without any."""
        if node.primitive.kind is not Kind.ELEMENTWISE or _needs_coordinates(node):
            return _needs_coordinates(node)
        return len(node.operands) > 1 and all(x.primitive.corners and x not in self.stored for x in node.operands)

    def _takes_guards(self, nest: Nest, padded: Node) -> bool:
        """Tell whether a product can skip padding. On a CPU, those can that run as plain loops over their channels."""
        image, fill = padded.operands
        if self.fusion.pads_convolutions:
            return is_convolution(nest.node) and fill.primitive is p.constant and fill.params["bits"] == 0
        if memory_of(image).primitive is p.input_:
            return False
        return self.has_chains and is_depthwise(nest.node) and _has_few_taps(nest.node)

    def _is_compressed(self, node: Node) -> bool:
        return node.primitive.kind is Kind.ELEMENTWISE and bool(expansion_of(node))

    def _is_worth_repeating(self, node: Node, uses: list[Use]) -> bool:
        if len(uses) == 1 and node not in self.epilogues:
            return True
        size, nbytes = hint(node.size), hint(node.nbytes)
        counts = (math.prod(hint(axis.extent) for axis in offset_of(use.position).strides()) for use in uses)
        if sum(counts) <= size:  # Slices that do not overlap repeat nothing.
            return True
        if node in self.epilogues:
            return False
        if (recipe := self.recipes[node]) is None:  # Then something is stored, and a narrower operand is the least.
            return node.primitive.cost <= 1 and 2 * sum(hint(x.nbytes) for x in node.operands if x.size != 1) <= nbytes
        read = sum(hint(part.nbytes) for part in recipe if self._is_always_stored(part))
        cost = sum(
            part.primitive.cost
            for part in recipe
            if part.primitive.kind is Kind.ELEMENTWISE and part.size == node.size and part not in self.outputs
        )
        if cost <= self.fusion.cheap and read <= 1.5 * nbytes:  # It reads hardly more than a load of the result would.
            return True
        if cost <= self.fusion.cheap and all(self._reads_anyway(reader, node) for reader in self.readers[node]):
            return True
        if cost <= _AFFORDABLE and 4 * read <= nbytes:  # The result is far larger than what it is made from.
            return True
        return cost * len(uses) <= _AFFORDABLE and all(use.nest is uses[0].nest for use in uses)  # It saves a kernel.

    def _reads_anyway(self, reader: Node, node: Node) -> bool:
        """Tell whether a reader's other operands are computed from all the memory that a node is, as a mask's are."""
        recipes = [self.recipes[operand] or () for operand in reader.operands if operand is not node]
        sources = filter(self._is_always_stored, self.recipes[node] or ())
        return all(any(source in recipe for recipe in recipes) for source in sources)

    def _request(self, nest: Nest, node: Node, position: Position, bounds: tuple[Bound, ...] = ()) -> Use:
        use = Use(nest, node, position, bounds)
        self.requests[node].append(use)
        return use

    def _expand(self, use: Use) -> None:
        """Pass a request on to the node's operands."""
        node, nest, primitive = use.node, use.nest, use.node.primitive
        nest.uses.append(use)
        if primitive.kind in (Kind.ELEMENTWISE, Kind.GATHER) or primitive.corners:
            nest.operations += 1
        nest.is_repeat |= primitive.is_barrier
        coordinates = (coordinates_of(use.position, node.shape) if _needs_coordinates(node) else None) or []
        operands = node.operands
        if primitive.kind is Kind.GATHER:
            shape, operands = operands[0].shape, operands[1:]
            first = [Affine() if axis == node.params["axis"] else value for axis, value in enumerate(coordinates)]
            use.gathers_at = offset_of(position_of(p.broadcast_source(first, shape), shape))
            nest.read_whole += whole_operands(node)
        corners = primitive.corners(node) if primitive.corners else [None] * len(operands)
        for operand, starts in zip(operands, corners, strict=True):
            bounds: tuple[Bound, ...] = ()
            if starts is not None:
                shifted = [value + -start for value, start in zip(coordinates, starts, strict=True)]
                extents = zip(shifted, operand.shape, node.shape, strict=True)
                bounds = tuple((value, extent) for value, extent, whole in extents if extent != whole)
                position = position_of(shifted, operand.shape)
            elif primitive.source:
                position = position_of(primitive.source(coordinates, operand.shape, **node.params), operand.shape)
            elif operand.size == node.size:
                position = use.position
            else:
                position = (
                    position_of(p.broadcast_source(coordinates, operand.shape), operand.shape)
                    if operand.size != 1
                    else ()
                )
            use.conditions.append(bounds)
            use.operands.append(self._request(nest, operand, position, use.bounds + bounds))
            use.operands[-1].needs_memory = use.needs_memory and primitive.kind is Kind.MOVEMENT

    def _start_nests(self, node: Node) -> None:
        if node.primitive.kind is Kind.PRODUCT:
            self._start_product(node)
        elif node.primitive.kind is Kind.REDUCTION:
            self._start_reduction(node)
        elif node.primitive.kind is Kind.ROUTINE:
            self._start_routine(node)
        elif node.primitive.kind is Kind.UPDATE:
            self._start_update(node)
        elif _is_concatenation(node) and not self._is_interleaved(node):
            self.reasons.setdefault(node, "a stored concatenation is written piece by piece")
            self._start_pieces(node)
        else:
            axes, counter = new_loop(node.size)
            self.nests.append(nest := Nest(node, axes, counter))
            nest.roots.append(Use(nest, node, position_of([counter], (node.size,))))
            self._expand(nest.roots[0])

    def _is_interleaved(self, node: Node) -> bool:
        """Tell whether a concatenation's pieces are so narrow and cheap that one nest should choose among them."""
        runs = (hint(math.prod(x.shape[node.params["axis"] :])) * x.dtype.itemsize for x in node.operands)
        is_large = hint(math.prod(node.shape[: node.params["axis"]])) > _MANY_RUNS
        recipes = [self.recipes[piece] for piece in node.operands]
        if not is_large or max(runs) >= self.fusion.least_run or None in recipes:
            return False
        return sum(part.primitive.cost for recipe in recipes for part in recipe or ()) <= _AFFORDABLE // 2

    def _start_routine(self, node: Node) -> None:
        self.reasons.setdefault(node, f"{node.primitive} is a kernel of its own")
        feeds = self.feeds.get(node)
        self.nests.append(routine := Nest(node, [], Affine(), read_whole=whole_operands(node, feeds), is_routine=True))
        if feeds:
            loops = [new_loop(extent, number in feeds.splittable) for number, extent in enumerate(feeds.loops)]
            routine.loops = [axes for axes, _ in loops]
            routine.axes = list(itertools.chain(*routine.loops))
            for number, own in feeds.operands.items():
                position = position_of([loops[n][1] for n in own], tuple(feeds.loops[n] for n in own))
                routine.roots.append(self._request(routine, node.operands[number], position))
                routine.roots[-1].needs_memory = number in feeds.views
        if node.primitive.updates_first:
            self._start_base(routine)

    def _start_update(self, node: Node) -> None:
        self.reasons.setdefault(node, "an update writes only its slice")
        box = node.operands[1]
        loops = list(map(new_loop, box.shape))
        at = [counter for _, counter in loops]
        assert p.slice_.source
        index = offset_of(position_of(p.slice_.source(at, node.shape, **node.params), node.shape))
        self.nests.append(nest := Nest(node, [axis for axes, _ in loops for axis in axes], index, is_piece=True))
        nest.roots.append(self._request(nest, box, position_of(at, box.shape)))
        self._start_base(nest)

    def _start_base(self, update: Nest) -> None:
        """Add the nest that stores a node's first operand, which `update` then changes."""
        node, source = update.node, memory_of(update.node.operands[0])
        update.read_whole.append(node)
        axes, counter = new_loop(node.size)
        self.nests.append(nest := Nest(node, axes, counter, is_piece=True))
        nest.roots.append(self._request(nest, node.operands[0], position_of([counter], (node.size,))))
        if source.primitive is p.input_ or source.primitive.updates_first:
            # The new values are often computed from the old. With those done first, the copy is the last to read them.
            nest.copies, nest.read_whole = source, whole_operands(node)

    def _start_reduction(self, node: Node) -> None:
        (operand,) = node.operands
        self.nests.append(nest := Nest(node, [], Affine()))
        digits = []  # The operand's `Position`. Neighbouring axes that are both reduced, or both kept, are one loop.
        extents = [(axis in node.params["axes"], extent) for axis, extent in enumerate(operand.shape) if extent != 1]
        for is_reduced, run in itertools.groupby(extents, key=lambda pair: pair[0]):
            size = math.prod(extent for _, extent in run)
            axes, counter = new_loop(size)
            nest.axes += axes
            digits.append((counter, size))
            if is_reduced:
                nest.reduced += axes
            else:
                nest.index = nest.index * size + counter
        nest.roots.append(self._request(nest, operand, tuple(digits)))

    def _start_product(self, node: Node) -> None:
        contraction = node.primitive.contraction
        assert contraction
        outer, inner = (list(map(new_loop, shape)) for shape in (node.shape, contraction.depth(*node.operands)))
        at, depth = ([counter for _, counter in loops] for loops in (outer, inner))
        kept, reduced = ([axis for axes, _ in loops for axis in axes] for loops in (outer, inner))
        self.nests.append(nest := Nest(node, kept + reduced, offset_of(position_of(at, node.shape)), reduced))
        for operand, coordinates in zip(node.operands, contraction.sources(at, depth, **node.params), strict=True):
            position = position_of(p.broadcast_source(coordinates, operand.shape), operand.shape)
            nest.roots.append(self._request(nest, operand, position))
            nest.roots[-1].needs_memory = True

    def _start_pieces(self, node: Node) -> None:
        axis, start = node.params["axis"], 0
        outer, inner = math.prod(node.shape[:axis]), math.prod(node.shape[axis + 1 :])
        for piece in node.operands:
            shape = outer, piece.shape[axis] * inner
            (rows, row), (columns, column) = map(new_loop, shape)
            nest = Nest(node, rows + columns, row * (node.shape[axis] * inner) + column + start, is_piece=True)
            nest.roots.append(self._request(nest, piece, position_of([row, column], shape)))
            self.nests.append(nest)
            start += shape[1]


def _has_few_taps(convolution: Node) -> bool:
    """Tell whether the window is small; or in a gradient of filters, the result, which then holds the taps."""
    image, filters = convolution.operands
    taps = (filters if hint(image.shape[2]) == 1 else convolution).shape[3:]
    return all(hint(extent) <= _MOST_GUARDED_TAPS for extent in taps)


def _needs_coordinates(node: Node) -> bool:
    """Tell whether a node must know its element's coordinates, and not just its place in C order."""
    if node.primitive.kind is Kind.ELEMENTWISE:
        return any(operand.size not in (1, node.size) for operand in node.operands)
    return bool(node.primitive.source or node.primitive.corners) or node.primitive.kind is Kind.GATHER


def _is_concatenation(node: Node) -> bool:
    """Tell whether a node's operands lie end to end along its `axis`, and leave nothing to fill."""
    return node.primitive.corners is not None and None not in node.primitive.corners(node)
