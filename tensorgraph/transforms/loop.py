"""The loop primitive: a body that is compiled once, and run turn after turn.

Its operands are the `carries`, the `sequences` of which each turn gets one element, and constants. The body
takes the same. It returns the next carries, and then one element each for any further results, which are
stacked, or kept as tapes. `turns` is a number; or TAPE, for the length of the first sequence; or WHILE, for as
long as any element of the first carry is true. A loop that runs in `reverse` takes and places elements last first.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

from ..compiler.executable import Form, detached, executable
from ..compiler.simplify import simplify
from ..dispatch import state
from ..ir import primitives as p
from ..ir.calls import TAPE, call_primitive, is_tape, results_of, types_of
from ..ir.node import Graph, Node, as_written, in_order, substituted
from ..kernels.backend import Backend, on_host
from .batching import Batcher, moved_axis, repeated
from .reverse import gradients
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


@functools.lru_cache(maxsize=64)  # Eager mode traces a body on each call.
def _shared_executable(form: Form, backend: Backend) -> Turn:
    return executable(form.graph, backend)


def _turn_of(body: Form, backend: Backend) -> Turn:
    """Return the function that runs one turn. An output that is an input, as a tape's is, costs no copy."""
    if backend not in body.executables:
        inputs, outputs, effects = body.graph
        computed = [node for node in dict.fromkeys(outputs) if node not in inputs]
        execute = _shared_executable(Form(simplify(Graph(inputs, computed, effects))), backend)
        places = list(map([*inputs, *computed].index, outputs))

        def turn(values: list[Any]) -> list[Any]:
            values += execute(values)
            return [values[place] for place in places]

        body.executables[backend] = execute if computed == list(outputs) else turn
    return body.executables[backend]


def _run(
    *operands: Any, body: Form, carries: int, sequences: int, turns: int, reverse: bool, types: Any, backend: Backend
) -> list[Any]:
    turn = _turn_of(body, backend)
    values: list[Any] = [x if type(x) is list else backend.place(x) for x in operands]
    carried, constants = values[:carries], values[carries + sequences :]
    lists = [x if type(x) is list else backend.unstack(x) for x in values[carries : carries + sequences]]
    tapes: list[list[Any]] = [[] for _ in types[carries:]]
    direction, count = -1 if reverse else 1, len(lists[0]) if turns == TAPE else turns
    for number in itertools.count() if turns == WHILE else range(count)[::direction]:
        if turns == WHILE and not any(on_host(carried[0]).tobytes()):
            break
        carried = turn([*carried, *[elements[number] for elements in lists], *constants])
        for tape in reversed(tapes):
            tape.append(carried.pop())
    stacked = zip(tapes, types[carries:], strict=True)
    return carried + [
        tape[::direction] if shape[0] == TAPE else backend.stack(tape[::direction], shape, dtype)
        for tape, (shape, dtype) in stacked
    ]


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


def _any(flags: Node) -> Node:
    return p.reshape(p.max_(flags, axes=tuple(range(len(flags.shape)))), shape=()) if flags.shape else flags


def _gradient(call: Node, given: Sequence[Node | None], wanted: Sequence[bool]) -> list[Node | None]:
    """Run the turns backwards. Each does its forward work again from the tapes, and then its own gradient."""
    assert state.recording
    body, operands = call.params["body"].graph, call.operands
    carries, first_constant = call.params["carries"], call.params["carries"] + call.params["sequences"]
    floats = [n for n, x in enumerate(operands) if x.dtype.kind == "f" and (n < carries or wanted[n])]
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
    following = [found[n] if n < carries else p.add(running[n], found[n]) for n in carried]
    if call.params["turns"] == WHILE:  # Under vmap, the tapes go on after an example's last turn.
        following = [p.select(_any(inputs[0]), new, running[n]) for n, new in zip(carried, following, strict=True)]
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


def _masked(body: Graph, carries: int) -> Graph:
    """Return a body that changes nothing, and passes its checks, once the first carry is false."""
    goes_on = _any(body.inputs[0])
    # The gradient of work that is thrown away may be NaN, so it is cut off too.
    copies = {x: p.select(goes_on, x, p.stop_gradient(x)) for x in body.inputs[:carries] if x.dtype.kind == "f"}
    for effect in body.effects:
        operands = substituted(effect.operands, copies)
        if effect.primitive is not loop:
            copies[effect] = effect.on(*(p.select(goes_on, x, p.full(0, x.dtype)) for x in operands))
    outputs = substituted(body.outputs[:carries], copies)
    kept = [p.select(goes_on, new, old) for new, old in zip(outputs, body.inputs, strict=False)]
    return Graph(body.inputs, [*kept, *body.outputs[carries:]], substituted(body.effects, copies))


def _batch(call: Node, size: int, operands: Sequence[Node], batched: Sequence[bool]) -> tuple[Node, list[int | None]]:
    body, carries, flags = call.params["body"].graph, call.params["carries"], list(batched)
    is_masked = False
    while True:  # A carry is a batch if it becomes one in any turn.
        if call.params["turns"] == WHILE and flags[0] and not is_masked:
            body, is_masked = _masked(body, carries), True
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
