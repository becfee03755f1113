"""Tracing one operator, and its gradient."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple, NoReturn, cast

import numpy as np

from ...compiler.ir import primitives as p
from ...compiler.ir.compressed import Layout, expanded
from ...compiler.ir.graph import Graph, in_program_order
from ...compiler.ir.node import Node, Shape
from ...compiler.passes.checks import is_check
from ...compiler.passes.simplify import simplify
from ...compiler.transforms.reverse import gradient_dtype, gradients_or_none, varying_with
from ...compiler.transforms.split import split
from ...errors import Location
from ...kernels.backend import Array
from ...kernels.interrupts import Hold
from ...kernels.language.sizes import structurally
from .. import tree
from ..tensor.recording import stopping_gradients
from ..tensor.scalars import ScalarTape, TracedFloat
from ..tensor.tensor import Tensor, wrap
from ..tracing.trace import Trace
from .keys import Key, Uncacheable, decode


def _refuse_value(node: Node) -> NoReturn:
    raise Uncacheable


class _OperatorTrace(Trace):
    """Follows our own code alone. What it builds serves every line that calls the operator."""

    def __init__(self, scalars: ScalarTape, is_followed: bool) -> None:
        super().__init__(scalars, _refuse_value)
        self._is_followed = is_followed

    @property
    def is_differentiating(self) -> bool:
        return self._is_followed or super().is_differentiating

    def watch(self, is_on: bool) -> None:
        pass

    def current_line(self) -> Location | None:
        return None


class Derivative(NamedTuple):
    """An operator's backward graph, as `split` gives it."""

    graph: Graph
    saved: list[int]
    results: list[int]  # The outputs that have a seed.
    sources: list[int]  # The inputs that get a gradient.


class Traced(NamedTuple):
    """An operator as a graph.

    Its inputs are the tensor arguments, the scales of the compressed ones, the captured tensors, the literals and the
    float inputs. Its outputs are the results, the new values of the written tensors, and what the derivative needs
    besides.
    """

    graph: Graph
    captured: list[Tensor]
    literals: list[Array]
    float_inputs: list[tuple[int, np.dtype]]  # By their numbers on the tape of `scalars`.
    scalars: ScalarTape
    structure: tree.Structure
    leaves: list[int | None]  # For each leaf of the result: an output's number, an input's complement, or None.
    written: list[int]  # Inputs' numbers.
    result_count: int
    only_reshapes: bool
    order: Shape | None  # If it does nothing but transpose its only input.
    layout: Layout | None  # If it does nothing but hand on or transpose its only argument, which is compressed.
    derivative: Derivative | None


def _order_of(output: Node, source: Node) -> Shape | None:
    """Return the order of the axes in which one node is another's transpose, if it is, and elements move."""
    order = tuple(range(len(output.shape)))
    while output.primitive is p.transpose:
        order, output = tuple(output.params["order"][axis] for axis in order), output.operands[0]
    moved = [axis for axis in order if output is source and source.shape[axis] != 1]
    return order if moved != sorted(moved) else None


def _layout_of(output: Node, source: Node, layout: Layout) -> Layout | None:
    """Return the layout in which a compressed matrix's parts stand for another node, if there is one."""
    while output is not source:
        if output.primitive not in (p.transpose, p.identity):
            return None
        if output.params.get("order") == (1, 0):
            layout = layout._replace(is_transposed=not layout.is_transposed)
        output = output.operands[0]
    return layout


@stopping_gradients(False)  # A trace serves every call, and may be made long after the first.
def trace_operator(
    function: Callable[..., Any],
    key: Key,
    ints: Sequence[int],
    scalars: ScalarTape,
    open_floats: Collection[int] = (),
    followed: Sequence[int] = (),
    orders: Sequence[tuple[int, Shape]] = (),
    layouts: Sequence[tuple[int, Layout]] = (),
    is_split: bool = True,
) -> Traced:
    """Trace the call of `function` that a key encodes.

    A gradient is taken for the tensors with the numbers in `followed`, if it `is_split`. Those in `orders` are
    transposes that were put off, and the graph takes their sources. Those in `layouts` are compressed, and it takes
    their parts.
    """
    recording, stand_ins = _OperatorTrace(scalars, bool(followed)), list[Tensor]()
    inputs, order_of = list[Node](), dict(orders)
    scales, layout_of = list[Node](), dict(layouts)

    def tensor_for(kind: type, shape: Shape, dtype: np.dtype) -> Tensor:
        tensor: Tensor = object.__new__(kind)
        stand_ins.append(tensor)
        if layout := layout_of.get(len(inputs)):
            parts = [recording.placeholder(*part_type) for part_type in layout.part_types]
            inputs.append(parts[0])
            scales.extend(parts[1:])
            recording.scope.add(matrix := expanded(layout, parts))
            tensor._value = matrix
            return tensor
        order = order_of.get(len(inputs))
        extents = tuple(shape[order.index(axis)] for axis in range(len(shape))) if order else shape
        inputs.append(node := recording.placeholder(extents, dtype))
        tensor._value = recording.scope.append(p.transpose(node, order=order)) if order else node
        return tensor

    floats = [
        TracedFloat(scalars, number, value) if number in open_floats else scalars.require(number, value)
        for number, value in enumerate(scalars.arguments)
    ]
    args, kwargs = decode(key, ints, floats, tensor_for)
    argument_count = len(stand_ins)
    inputs += scales
    stand_ins += map(wrap, scales)
    starts = [tensor._value for tensor in stand_ins]
    with Hold(is_on=False), recording:
        leaves, structure = tree.flatten(function(*args, **kwargs))
        if not (all(x is None or isinstance(x, Tensor) for x in leaves) and all(map(is_check, recording.effects))):
            raise Uncacheable
        tensors = stand_ins + [tensor for tensor, _ in recording.captured]
        for nodes in (inputs, starts):
            nodes += [node for _, node in recording.captured]
        given = {id(tensor): number for number, tensor in enumerate(tensors)}
        made = {id(leaf): leaf for leaf in leaves if leaf is not None and id(leaf) not in given}
        written = [number for number, tensor in enumerate(tensors) if recording.read(tensor) is not starts[number]]
        outputs = [recording.read(tensor) for tensor in (*made.values(), *(tensors[number] for number in written))]
        effects, sources = list(recording.effects), [inputs[number] for number in followed]
        nodes = in_program_order(outputs, None, effects)
        varying = varying_with(sources, nodes)
        results = [number for number, node in enumerate(outputs) if node in varying]
        passes_write = results and results[-1] >= len(made)
        # A weight's gradient also counts the uses of its new value, which only a tape can add up.
        rewritten = {recording.read(tensors[number]) for number in written if number in followed}
        is_read_again = any(not rewritten.isdisjoint(node.operands) for node in nodes if rewritten)
        if passes_write or is_read_again or not {*order_of, *layout_of}.isdisjoint(written):
            raise Uncacheable
        seeds = [recording.placeholder(outputs[n].shape, gradient_dtype(outputs[n])) for n in results if is_split]
        found = gradients_or_none(recording, [outputs[n] for n in results], seeds, sources) if seeds else []
    gradients = [gradient for gradient in found if gradient]
    if len(recording.effects) > len(effects) or len(tensors) < len(stand_ins) + len(recording.captured):
        raise Uncacheable

    float_inputs = list(recording.float_inputs.values())
    only_reshapes = all(node.primitive.keeps_layout or node in inputs for node in nodes) and not written
    order = _order_of(outputs[0], inputs[0]) if len(outputs) == len(inputs) == 1 and not (written or effects) else None
    is_alone = argument_count == len(outputs) == 1 and not (written or effects or recording.captured or float_inputs)
    layout = _layout_of(outputs[0], cast(Node, starts[0]), layout_of[0]) if layouts and is_alone else None
    nodes = in_program_order([*outputs, *gradients], {*inputs, *float_inputs, *seeds}.__contains__, effects)
    literals = [node for node in nodes if node.primitive is p.input_]
    for node in nodes:
        node.location = None
    nodes = [node for node in nodes if node.primitive is not p.input_]
    graph, derivative = Graph([*inputs, *literals, *float_inputs, *seeds], nodes, outputs + gradients, effects), None
    if gradients:
        reached = [number for number, gradient in zip(followed, found, strict=True) if gradient]
        # Whatever no entry can compute again from other entries is saved.
        unreached = [node for number, node in enumerate(graph.inputs[: -len(seeds)]) if number not in reached]
        graph, backward, saved = structurally(split)(structurally(simplify)(graph), len(seeds), len(outputs), unreached)
        derivative = Derivative(backward, saved, results, reached)
    elif seeds:
        graph = Graph(graph.inputs[: -len(seeds)], nodes, outputs, effects)
    numbers = {key: ~number for key, number in given.items()} | {key: number for number, key in enumerate(made)}
    return Traced(
        graph=graph,
        captured=tensors[len(stand_ins) :],
        literals=[node.value for node in literals],
        float_inputs=list(recording.float_inputs),
        scalars=scalars,
        structure=structure,
        leaves=[numbers.get(id(leaf)) for leaf in leaves],
        written=written,
        result_count=len(made),
        only_reshapes=only_reshapes,
        order=order,
        layout=layout,
        derivative=derivative,
    )
