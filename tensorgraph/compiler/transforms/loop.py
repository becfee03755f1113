"""The loop primitive: a body that is compiled once, and run again and again.

Its operands are the `carries`, the `sequences` of which each iteration gets one element, and constants. The body takes
the same. It returns the next carries, and then one element each for any further results, which are stacked, or kept as
tapes. `iterations` is a number; or TAPE, for the length of the first sequence; or WHILE, for as long as any element of
the first carry is true. A loop that runs in `reverse` takes and places elements last first.
"""

from __future__ import annotations

from collections.abc import Sequence

from ...kernels.language.dtypes import is_inexact
from ...kernels.language.sizes import hint
from ..ir import primitives as p
from ..ir.builder import Builder
from ..ir.calls import loop_primitive
from ..ir.graph import Graph, graph_of, needed_for, substitute
from ..ir.node import Node
from ..ir.results import TAPE, is_tape, results_of, types_of
from .batching import Batcher, batch_shape, moved_axis, repeated
from .reverse import gradients, reached_by_gradient

REFUSAL = (
    "Python needs the value of a tensor that changes from iteration to iteration of a structured loop; "
    "choose between tensors with ops.select, or use a plain Python loop"
)


def make_loop(
    body: Graph,
    operands: Sequence[Node],
    sequences: int,
    lengths: Sequence[int],
    iterations: int,
    reverse: bool = False,
) -> Node:
    """Return a loop. `lengths` has a number, or TAPE, for each of the body's outputs after the carries."""
    carries = len(body.outputs) - len(lengths)
    stacked = [((length, *x.shape), x.dtype) for length, x in zip(lengths, body.outputs[carries:], strict=True)]
    types = (*types_of(body.outputs[:carries]), *stacked)
    return loop(
        *operands, body=body, carries=carries, sequences=sequences, iterations=iterations, reverse=reverse, types=types
    )


def _lengths(call: Node) -> list[int]:
    return [shape[0] for shape, _ in call.types[call.params["carries"] :]]


def _remade(call: Node, body: Graph, operands: Sequence[Node], lengths: Sequence[int]) -> Node:
    node = make_loop(
        body, operands, call.params["sequences"], lengths, call.params["iterations"], call.params["reverse"]
    )
    node.location = call.location
    return node


# Differentiating


def without_effects(nodes: Sequence[Node], copies: dict[Node, Node]) -> list[Node]:
    """Like `substitute`, for work that is done again: its loops print and check nothing."""
    result = []
    for node in nodes:
        if node.primitive is loop and node.params["body"].effects:
            operands = [copies.get(operand, operand) for operand in node.operands]
            copies[node] = _remade(node, _quiet(node.params["body"]), operands, _lengths(node))
        result += substitute([node], copies)
    return result


def _quiet(body: Graph) -> Graph:
    copies: dict[Node, Node] = {}
    nodes = without_effects(needed_for(body.outputs, body.nodes), copies)
    return Graph(body.inputs, nodes, [copies.get(node, node) for node in body.outputs])


def _tapes(call: Node) -> list[Node]:
    """Return a tape of each carry as the iterations found it: the loop's own, or else those of a second run."""
    body, carries = call.params["body"], call.params["carries"]
    carried = list(body.inputs[:carries])
    is_taped = list(body.outputs[len(body.outputs) - carries :]) == carried and _lengths(call)[-1:] == [TAPE]
    if not is_taped:
        quiet = _quiet(body)
        outputs = [*quiet.outputs[:carries], *carried]
        taping = Graph(body.inputs, needed_for(outputs, quiet.nodes), outputs)
        call = _remade(call, taping, call.operands, [TAPE] * carries)
    results = results_of(call)
    return results[len(results) - carries :]


def _live_carries(body: Graph, carries: int, given: Sequence[Node | None]) -> set[int]:
    """Return the carries that get a gradient in some iteration. Zeros for the others could meet an infinite slope."""
    live = {number for number, gradient in enumerate(given) if gradient}
    while True:
        reached = reached_by_gradient([body.outputs[number] for number in live])
        if not (more := {number for number in range(carries) if body.inputs[number] in reached} - live):
            return live
        live |= more


def _thin_factors(gradient: Node) -> tuple[Node, Node] | None:
    """Return x and y, if a matrix is x.T @ y and is larger than both together."""
    is_transposed = gradient.primitive is p.transpose and gradient.params["order"] == (1, 0)
    product = gradient.operands[0] if is_transposed else gradient
    if product.primitive is not p.matmul or len(product.shape) != 2:
        return None
    x, y = p.swap_last(product.operands[0]), product.operands[1]
    return None if hint(x.size + y.size) >= hint(product.size) else (y, x) if is_transposed else (x, y)


def _gradient(builder: Builder, call: Node, given: Sequence[Node | None], wanted: Sequence[bool]) -> list[Node | None]:
    """Run the iterations backwards. Each does its forward work again from the tapes, and then its own gradient."""
    body, operands = call.params["body"], call.operands
    carries, first_constant = call.params["carries"], call.params["carries"] + call.params["sequences"]
    live = _live_carries(body, carries, given)
    floats = [n for n, x in enumerate(operands) if is_inexact(x.dtype) and (n in live if n < carries else wanted[n])]
    carried = [n for n in floats if not carries <= n < first_constant]  # Constants' gradients are summed in carries.
    emitted = [n for n in floats if carries <= n < first_constant]
    starts = [(given[n] if n < carries else None) or p.full(0, operands[n].dtype, operands[n].shape) for n in carried]
    seeded = {number: gradient for number, gradient in enumerate(given) if gradient and number >= carries}
    sequences = [*_tapes(call), *operands[carries:first_constant], *seeded.values()]
    builder.scope.add(*starts, *sequences)

    inner = builder.nested(REFUSAL)
    running = {n: inner.placeholder(start.shape, start.dtype) for n, start in zip(carried, starts, strict=True)}
    elements = [inner.placeholder(sequence.shape[1:], sequence.dtype) for sequence in sequences]
    inputs = [*elements[:first_constant], *map(p.identity, operands[first_constant:])]
    with inner:
        copies = dict(zip(body.inputs, inputs, strict=True))
        inner.scope.add(*inputs, *without_effects(needed_for(body.outputs, body.nodes), copies))
        outputs = [copies.get(node, node) for node in body.outputs]
        seeds = [(outputs[n], running[n]) for n in carried if n < carries]
        seeds += [(outputs[n], element) for n, element in zip(seeded, elements[first_constant:], strict=True)]
        found = dict(zip(floats, gradients(inner, seeds, [[inputs[n]] for n in floats]), strict=True))
    if inner.has_writes:
        raise NotImplementedError("a bprop or a hook inside a structured loop cannot write to a Parameter")
    # A weight's gradient is a sum of thin products. One product of their stacked factors is far quicker.
    is_counted = call.params["iterations"] > 0 if type(call.params["iterations"]) is int else True
    factors = {n: pair for n in carried if n >= carries and is_counted and (pair := _thin_factors(found[n]))}
    starts = [start for n, start in zip(carried, starts, strict=True) if n not in factors]
    carried = [n for n in carried if n not in factors]
    following = [found[n] if n < carries else p.add(running[n], found[n]) for n in carried]
    results = [*following, *(found[n] for n in emitted), *(x for pair in factors.values() for x in pair)]

    iterations = max(call.params["iterations"], TAPE)
    reached = set(inner.nodes_for([*inner.effects, *results]))
    used = [n for n, element in enumerate(elements) if element in reached]
    if iterations == TAPE and not used:  # The first sequence gives the number of iterations.
        used = [0]
    graph, constants = inner.closed([*(running[n] for n in carried), *(elements[n] for n in used)], results)
    lengths = [operands[n].shape[0] for n in emitted] + [iterations] * 2 * len(factors)
    backward = make_loop(
        graph,
        [*starts, *(sequences[n] for n in used), *constants],
        len(used),
        lengths,
        iterations,
        not call.params["reverse"],
    )
    if graph.effects:
        builder.effect(backward)
    returned = iter(results_of(backward))
    by_operand = {n: next(returned) for n in (*carried, *emitted)}
    for n in factors:
        left, right = (
            p.reshape(x, shape=(x.shape[0] * x.shape[1], x.shape[2])) for x in (next(returned), next(returned))
        )
        by_operand[n] = p.matmul(p.swap_last(left), right)
    return [by_operand.get(number) for number in range(len(operands))]


# Batching


def masked(body: Graph, carries: int) -> Graph:
    """Return a WHILE loop's body that changes nothing once the first carry is false, as it may be under vmap."""
    goes_on = body.inputs[0]
    copies = {x: p.borrowed(goes_on, x) for x in body.inputs[1:] if not is_tape(x)}
    nodes = [*copies.values(), *substitute(body.nodes, copies)]
    following = [copies.get(node, node) for node in body.outputs[:carries]]
    kept = [p.select(goes_on, new, old) for new, old in zip(following, body.inputs, strict=False)]
    tapes, effects = body.outputs[carries:], [copies.get(node, node) for node in body.effects]
    return Graph(body.inputs, needed_for([*kept, *effects], [*nodes, *kept]), [*kept, *tapes], effects)


def _batch(call: Node, size: int, operands: Sequence[Node], batched: Sequence[bool]) -> tuple[Node, list[int | None]]:
    body, carries, flags = call.params["body"], call.params["carries"], list(batched)
    while True:  # A carry is a batch if it becomes one in any iteration.
        inner, example = Builder().nested(), body.copy()
        inner.scope.add(*example.nodes)
        batcher = Batcher(size, inner)
        inputs = [
            p.input_(shape=batch_shape(x, size) if each else x.shape, dtype=x.dtype)
            for x, each in zip(body.inputs, flags, strict=True)
        ]
        for old, new, each in zip(example.inputs, inputs, flags, strict=True):
            batcher.replace(old, new, each)
        batcher.rebuilt(example.nodes)
        outputs = batcher.rebuilt(example.outputs)
        grown = [number for number in range(carries) if outputs[number][1] and not flags[number]]
        if not grown:
            break
        for number in grown:
            flags[number] = True

    result_flags = [*flags[:carries], *(each for _, each in outputs[carries:])]
    nodes = [
        repeated(x, size) if wanted and not each else x for (x, each), wanted in zip(outputs, result_flags, strict=True)
    ]
    inner.scope.add(*nodes)
    graph = graph_of(inputs, nodes, [effect for effect, _ in batcher.rebuilt(example.effects)]).copy()
    given = [
        repeated(x, size) if wanted and not each else x
        for x, each, wanted in zip(operands, batched, flags, strict=True)
    ]
    for number in range(carries, carries + call.params["sequences"]):
        if flags[number] and not is_tape(given[number]):
            given[number] = moved_axis(given[number], 0, 1)
    lengths = _lengths(call)
    axes = [0] * carries + [0 if length == TAPE else 1 for length in lengths]  # A stack has its iterations first.
    return _remade(call, graph, given, lengths), [
        a if each else None for a, each in zip(axes, result_flags, strict=True)
    ]


loop = loop_primitive("loop", _gradient, _batch)
