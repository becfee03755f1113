"""The loop primitive: a body that is compiled once, and run turn after turn.

Its operands are the `carries`, the `sequences` of which each turn gets one element, and constants. The body
takes the same. It returns the next carries, and then one element each for any further results, which are
stacked, or kept as tapes. `turns` is a number; or TAPE, for the length of the first sequence; or WHILE, for as
long as any element of the first carry is true. A loop that runs in `reverse` takes and places elements last first.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Container, Sequence
from typing import Any

from ..compiler.executable import Form, detached
from ..compiler.simplify import simplify
from ..dispatch import state
from ..eager import executable_of
from ..ir import primitives as p
from ..ir.calls import TAPE, call_primitive, is_tape, results_of, types_of
from ..ir.node import Graph, Node, as_written, in_order, substituted
from ..kernels.backend import Backend, on_host
from .batching import Batcher, moved_axis, repeated
from .reverse import gradients, reached_by_gradient
from .subtrace import Subtrace

WHILE = -2
REFUSAL = (
    "Python needs the value of a tensor that changes from turn to turn of a structured loop; "
    "choose between tensors with ops.select, or use a plain Python loop"
)

Turn = Callable[[list[Any]], list[Any]]


def make_loop(
    body: Graph, operands: Sequence[Node], sequences: int, lengths: Sequence[int], turns: int, reverse: bool = False
) -> Node:
    """Return a loop. `lengths` has a number of turns, or TAPE, for each of the body's outputs after the carries."""
    carries = len(body.outputs) - len(lengths)
    stacked = [((length, *x.shape), x.dtype) for length, x in zip(lengths, body.outputs[carries:], strict=True)]
    types = (*types_of(body.outputs[:carries]), *stacked)
    return loop(
        *operands, body=Form(body), carries=carries, sequences=sequences, turns=turns, reverse=reverse, types=types
    )


def _lengths(call: Node) -> list[int]:
    return [shape[0] for shape, _ in call.params["types"][call.params["carries"] :]]


def _remade(call: Node, body: Graph, operands: Sequence[Node], lengths: Sequence[int]) -> Node:
    node = make_loop(body, operands, call.params["sequences"], lengths, call.params["turns"], call.params["reverse"])
    node.location = call.location
    return node


# Running


def _turn_of(body: Form, backend: Backend) -> Turn:
    """Return the function that runs one turn. An output that is an input, as a tape's is, costs no copy."""
    if backend not in body.executables:
        inputs, outputs, effects = body.graph
        computed = [node for node in dict.fromkeys(outputs) if node not in inputs]
        execute = executable_of(Form(simplify(Graph(inputs, computed, effects))), backend)
        places = list(map([*inputs, *computed].index, outputs))

        def turn(values: list[Any]) -> list[Any]:
            values += execute(values)
            return [values[place] for place in places]

        body.executables[backend] = execute if computed == list(outputs) else turn
    return body.executables[backend]


def _run(
    *operands: Any,
    body: Form,
    carries: int,
    sequences: int,
    turns: int,
    reverse: bool,
    types: Any,
    backend: Backend,
    unused: Container[int] = (),
) -> list[Any]:
    turn = _turn_of(body, backend)
    values: list[Any] = [x if type(x) is list else backend.place(x) for x in operands]
    carried, constants = values[:carries], values[carries + sequences :]
    lists = [x if type(x) is list else backend.unstack(x) for x in values[carries : carries + sequences]]
    tapes: list[list[Any]] = [[] for _ in types[carries:]]
    recorded = [(place, tape) for place, tape in enumerate(tapes, carries) if place not in unused]
    direction, count = -1 if reverse else 1, len(lists[0]) if turns == TAPE else turns
    for number in itertools.count() if turns == WHILE else range(count)[::direction]:
        if turns == WHILE and not any(on_host(carried[0]).tobytes()):
            break
        carried = turn([*carried, *[elements[number] for elements in lists], *constants])
        for place, tape in recorded:
            tape.append(carried[place])
        del carried[carries:]
    results = carried + [tape[::direction] for tape in tapes]
    for place, _ in recorded:
        if types[place][0][0] != TAPE:
            results[place] = backend.stack(results[place], *types[place])
    return results


# Differentiating


def without_effects(roots: Sequence[Node], copies: dict[Node, Node]) -> list[Node]:
    """Return `substituted(roots, copies)`, for work that is done again: its loops print and check nothing."""
    for node in as_written(roots, copies.__contains__):
        if node.primitive is loop and node.params["body"].graph.effects:
            operands = substituted(node.operands, copies)
            copies[node] = _remade(node, _quiet(node.params["body"].graph), operands, _lengths(node))
    return substituted(roots, copies)


def _quiet(body: Graph) -> Graph:
    return Graph(body.inputs, without_effects(body.outputs, {}))


def _tapes(call: Node) -> list[Node]:
    """Return a tape of each carry as the turns found it: the loop's own, or else those of a second run."""
    body, carries = call.params["body"].graph, call.params["carries"]
    if list(body.outputs[len(body.outputs) - carries :]) != list(body.inputs[:carries]) or _lengths(call)[-1:] != [
        TAPE
    ]:
        taping = Graph(body.inputs, [*_quiet(body).outputs[:carries], *body.inputs[:carries]])
        call = _remade(call, taping, call.operands, [TAPE] * carries)
    results = results_of(call)
    return results[len(results) - carries :]


def _live_carries(body: Graph, carries: int, given: Sequence[Node | None]) -> set[int]:
    """Return the carries that get a gradient in some turn. Zeros for the others could meet an infinite slope."""
    live = {number for number, gradient in enumerate(given) if gradient}
    while True:
        reached = reached_by_gradient([body.outputs[number] for number in live])
        if not (more := {number for number in range(carries) if body.inputs[number] in reached} - live):
            return live
        live |= more


def _gradient(call: Node, given: Sequence[Node | None], wanted: Sequence[bool]) -> list[Node | None]:
    """Run the turns backwards. Each does its forward work again from the tapes, and then its own gradient."""
    assert state.recording
    body, operands = call.params["body"].graph, call.operands
    carries, first_constant = call.params["carries"], call.params["carries"] + call.params["sequences"]
    live = _live_carries(body, carries, given)
    floats = [n for n, x in enumerate(operands) if x.dtype.kind == "f" and (n in live if n < carries else wanted[n])]
    carried = [n for n in floats if not carries <= n < first_constant]  # Constants' gradients are summed in carries.
    emitted = [n for n in floats if carries <= n < first_constant]
    starts = [(given[n] if n < carries else None) or p.full(0, operands[n].dtype, operands[n].shape) for n in carried]
    seeded = {number: gradient for number, gradient in enumerate(given) if gradient and number >= carries}
    sequences = [*_tapes(call), *operands[carries:first_constant], *seeded.values()]

    inner = Subtrace(state.recording, REFUSAL)
    running = {n: inner.placeholder(start.shape, start.dtype) for n, start in zip(carried, starts, strict=True)}
    elements = [inner.placeholder(sequence.shape[1:], sequence.dtype) for sequence in sequences]
    inputs = [*elements[:first_constant], *map(p.identity, operands[first_constant:])]
    with inner.active():
        outputs = without_effects(body.outputs, dict(zip(body.inputs, inputs, strict=True)))
        seeds = [(outputs[n], running[n]) for n in carried if n < carries]
        seeds += [(outputs[n], element) for n, element in zip(seeded, elements[first_constant:], strict=True)]
        found = dict(zip(floats, gradients(seeds, [[inputs[n]] for n in floats]), strict=True))
    if inner.written:
        raise NotImplementedError("a bprop or a hook inside a structured loop cannot write to a Parameter")
    following = [found[n] if n < carries else p.add(running[n], found[n]) for n in carried]
    results = [*following, *(found[n] for n in emitted)]

    turns = max(call.params["turns"], TAPE)
    reached = set(in_order([*inner.effects, *results], lambda node: node.serial < inner.start))
    used = [n for n, element in enumerate(elements) if element in reached] or [0] * (turns == TAPE)
    graph, constants = inner.closed([*running.values(), *(elements[n] for n in used)], results)
    lengths = [operands[n].shape[0] for n in emitted]
    backward = make_loop(
        graph,
        [*starts, *(sequences[n] for n in used), *constants],
        len(used),
        lengths,
        turns,
        not call.params["reverse"],
    )
    if graph.effects:
        state.recording.effect(backward)
    by_operand = dict(zip([*carried, *emitted], results_of(backward), strict=True))
    return [by_operand.get(number) for number in range(len(operands))]


# Batching


def masked(body: Graph, carries: int) -> Graph:
    """Return a WHILE loop's body that changes nothing once the first carry is false, as it may be under vmap."""
    goes_on = body.inputs[0]
    copies = {x: p.borrowed(goes_on, x) for x in body.inputs[1:] if not is_tape(x)}
    outputs = substituted([*body.outputs[:carries], *body.effects], copies)
    kept = [p.select(goes_on, new, old) for new, old in zip(outputs[:carries], body.inputs, strict=False)]
    return Graph(body.inputs, [*kept, *body.outputs[carries:]], outputs[carries:])


def _batch(call: Node, size: int, operands: Sequence[Node], batched: Sequence[bool]) -> tuple[Node, list[int | None]]:
    body, carries, flags = call.params["body"].graph, call.params["carries"], list(batched)
    while True:  # A carry is a batch if it becomes one in any turn.
        batcher = Batcher(size)
        inputs = [
            p.input_(shape=(size,) * each + x.shape, dtype=x.dtype) for x, each in zip(body.inputs, flags, strict=True)
        ]
        for old, new, each in zip(body.inputs, inputs, flags, strict=True):
            batcher.replace(old, new, each)
        outputs = batcher.rebuilt(body.outputs)
        grown = [number for number in range(carries) if outputs[number][1] and not flags[number]]
        if not grown:
            break
        for number in grown:
            flags[number] = True

    result_flags = [*flags[:carries], *(each for _, each in outputs[carries:])]
    nodes = [repeated(x, size) if wanted > each else x for (x, each), wanted in zip(outputs, result_flags, strict=True)]
    graph = detached(Graph(inputs, nodes, [effect for effect, _ in batcher.rebuilt(body.effects)]))
    given = [
        repeated(x, size) if wanted > each else x for x, each, wanted in zip(operands, batched, flags, strict=True)
    ]
    for number in range(carries, carries + call.params["sequences"]):
        if flags[number] and not is_tape(given[number]):
            given[number] = moved_axis(given[number], 0, 1)
    lengths = _lengths(call)
    axes = [0] * carries + [int(length != TAPE) for length in lengths]
    return _remade(call, graph, given, lengths), [
        a if each else None for a, each in zip(axes, result_flags, strict=True)
    ]


loop = call_primitive("loop", _run, _gradient, _batch)
