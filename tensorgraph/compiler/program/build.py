"""Compiling a graph: the passes in running order, and the steps that they give."""

import dataclasses
import functools
import gc
import itertools
import math
from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any, ParamSpec, TypeAlias

from ...kernels.backend import Backend
from ...kernels.language.sizes import bound, evaluator, hint, sizes_in, structurally
from ..ir import primitives as p
from ..ir.graph import Graph
from ..ir.node import ArrayType, Kind, Node, Primitive
from ..ir.results import WHILE, is_tape
from ..ir.types import BOOL
from ..passes.checks import is_check, with_end_as_check, with_failure, with_stop
from ..passes.hoist import with_loops_hoisted
from ..passes.partition import phases_of
from ..passes.plan import Plan, optimize, overwritable
from ..passes.plan_cache import cached_plan, symbols_of
from ..passes.simplify import simplify
from .loops import Loop, NativeLoop, Outline
from .program import Action, HostCall, Kernels, Program, Step, Unbound, Variable

_WORTH_DONATING = 1 << 17  # From this many bytes on, a fresh output costs more than a return to Python.
_WORTH_OVERWRITING = 1 << 14  # And from this many on, more than seeing to a donation in each iteration of a loop.

Arguments = ParamSpec("Arguments")
Donors: TypeAlias = Mapping[int, int]  # By an output's number, that of an input which it will replace.


def _without_collection(function: Callable[Arguments, Program]) -> Callable[Arguments, Program]:
    """Put off the garbage collector, which would walk through a large graph's nodes again and again."""

    @functools.wraps(function)
    def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Program:
        was_collecting = gc.isenabled()
        try:
            gc.disable()
            return function(*args, **kwargs)
        finally:
            if was_collecting:
                gc.enable()

    return run


@structurally
@_without_collection
def compile_graph(graph: Graph, backend: Backend, donors: Donors | None = None) -> Program:
    """Return the program that computes a graph on a back end. If the graph has sizes, it must then be bound."""
    if backend.probe and (stand_in := backend.probe.function_for(graph, backend)):
        return _of_one_step(HostCall(stand_in), len(graph.inputs), len(graph.outputs))
    graph, donors = optimize(with_loops_hoisted(graph, backend), backend.fusion), donors or {}
    calls = [node for node in graph.nodes if node.primitive.has_several_results]
    kernels = None
    if not any(map(is_tape, graph.inputs)):
        if not calls:
            kernels = _kernels_for(cached_plan(graph, backend), backend, donors)
        elif backend.can_stop and all(map(is_check, calls)):
            kernels = _kernels_with_checks(graph, backend, donors)
    if kernels:
        return _of_one_step(kernels, len(graph.inputs), len(graph.outputs))
    # A call's result may be its very operand, as with a loop that has no iterations. Such an input is still in use.
    in_use = {operand for call in calls if len(call.types) > 0 for operand in call.operands}
    return _with_calls(graph, backend, {new: old for new, old in donors.items() if graph.inputs[old] not in in_use})


@functools.lru_cache(maxsize=256)
def shared_program(graph: Graph, backend: Backend, donors: tuple[tuple[int, int], ...] = ()) -> Program:
    """Like `compile_graph`, but all graphs of the same structure share one program."""
    return compile_graph(graph, backend, dict(donors))


def _of_one_step(action: Kernels | HostCall | Unbound, input_count: int, output_count: int) -> Program:
    inputs, outputs = range(input_count), range(input_count, input_count + output_count)
    return Program(inputs, [Step(action, inputs, outputs)], outputs)


def _kernels_for(plan: Plan, backend: Backend, donors: Donors, checked: Graph | None = None) -> Kernels | Unbound:
    """Return what runs a plan. If that does the checks of a graph, the graph is `checked`."""
    graph, donors, count = plan.graph, overwritable(plan, donors), len(plan.graph.inputs)
    probed = backend.probe and backend.probe.launch_for(plan, backend)
    # An output that updates its donor starts as that very array, or as a copy of it. So it needs no kernel to copy.
    copies = {((old, 0), (count + new, 0)): new for new, old in donors.items() if not probed}
    updated = {
        n: copies[x.launch.buffers] for n, x in enumerate(plan.steps) if x.is_copy and x.launch.buffers in copies
    }
    launches = [step.launch for number, step in enumerate(plan.steps) if number not in updated]
    stored = [node for step in plan.steps for node in step.nodes if node.primitive is not p.input_]
    largest = max(stored, key=lambda node: hint(node.nbytes), default=None)
    shape, dtype, location = (largest.shape, largest.dtype, largest.location) if largest else ((), BOOL, None)
    kinds: dict[ArrayType, int] = {}
    outputs = [kinds.setdefault((node.shape, node.dtype), len(kinds)) for node in graph.outputs]
    # Most outputs of a training step are weights, whose allocators no size changes.
    fixed = [None if sizes_in(kind) else backend.allocator(*kind) for kind in kinds]
    sized_kinds = [kind for kind in kinds if sizes_in(kind)]
    extents = [extent for each, _ in (*sized_kinds, (shape, dtype)) for extent in each]
    numbers_for = evaluator([plan.arena_bytes, math.prod(shape) * dtype.itemsize, *extents])
    is_sized, settings = bool(symbols_of(checked or graph)), (launches, count + len(outputs), plan.arena_bytes)
    launcher_for = backend.binder(*settings) if is_sized else lambda _: backend.launcher(*settings)

    def bind(variables: Sequence[int]) -> Kernels:
        arena_bytes, nbytes, *extents = numbers_for(variables)
        unused = iter(extents)
        types = [(tuple(itertools.islice(unused, len(each))), own) for each, own in sized_kinds]

        def description() -> str:
            made = f", made at {location}" if location else ""
            return f"a {dtype} tensor of shape {tuple(extents[len(extents) - len(shape) :])}{made}"

        if max(nbytes, arena_bytes) > backend.capacity:  # Before the work of compiling for it.
            raise MemoryError(f"no room for {description()}: the memory has {backend.capacity:,} bytes")
        sized = (backend.allocator(*kind) for kind in types)
        allocators = [allocate or next(sized) for allocate in fixed]
        with_host_checks = (lambda: _with_calls(bound(checked, variables), backend, {})) if checked else None
        launcher = None if probed else launcher_for(variables)
        allocators = [allocators[kind] for kind in outputs]
        launch, parts = launcher.run if launcher else probed, frozenset(updated.values())
        return Kernels(launch, allocators, donors, description, with_host_checks, parts, launcher)

    return Unbound(bind) if is_sized else bind(())


def _kernels_with_checks(graph: Graph, backend: Backend, donors: Donors) -> Kernels | Unbound | None:
    """Return kernels that also do a graph's checks, which saves returning to Python; or None if that does not pay."""
    plain = cached_plan(with_failure(graph), backend)
    stopping = with_stop(plain)
    # Overwriting a large input is worth more than the return to Python, which lets it wait for the checks.
    lost = overwritable(plain, donors).keys() - overwritable(stopping, donors).keys()
    if any(hint(graph.outputs[number].nbytes) >= _WORTH_DONATING for number in lost):
        return None
    return _kernels_for(stopping, backend, donors, graph)


def _with_calls(graph: Graph, backend: Backend, donors: Donors) -> Program:
    """Return the program for a simplified graph that has host calls or loops."""
    results: dict[tuple[Node, int], Variable] = {
        (node.operands[0], node.params["number"]): node for node in graph.nodes if node.primitive.kind is Kind.RESULT
    }
    steps = []
    phases = phases_of(graph)
    for phase in phases:
        part, own_donors = phase.kernels, {}
        if donors and phase is phases[-1]:  # With all of the graph's inputs first, they keep their numbers.
            part = dataclasses.replace(part, inputs=list(dict.fromkeys([*graph.inputs, *part.inputs])))
            places = {node: number for number, node in enumerate(part.outputs)}
            own_donors = {
                places[graph.outputs[new]]: old for new, old in donors.items() if graph.outputs[new] in places
            }
        if part.outputs:
            kernels = _kernels_for(cached_plan(simplify(part.copy()), backend), backend, own_donors)
            steps.append(Step(kernels, part.inputs, part.outputs))
        for call in phase.calls:
            writes = [results.get((call, number)) for number in range(len(call.types))]  # None if nothing reads it.
            read = {number for number, variable in enumerate(writes) if variable}
            steps.append(Step(action_for(call.primitive, call.params, backend, read), call.operands, writes))
    last_steps = {variable: step for step in steps for variable in (*step.reads, *step.writes)}
    for variable in last_steps.keys() - set(graph.outputs):
        last_steps[variable].releases.add(variable)
    return Program(graph.inputs, steps, graph.outputs)


def action_for(
    primitive: Primitive, params: dict[str, Any], backend: Backend, read: Container[int] | None = None
) -> Action:
    """Return what runs a host call or a loop. If only some results are `read`, a loop collects no others."""
    is_sized = bool(sizes_in(params))

    def bind_call(variables: Sequence[int]) -> Action:
        own = bound(params, variables) if is_sized else params
        return HostCall(functools.partial(primitive.evaluate, **own, backend=backend))

    bind = _loop_binder(params, backend, read, is_sized) if primitive.kind is Kind.LOOP else bind_call
    return Unbound(bind) if is_sized else bind(())


def _loop_binder(
    params: dict[str, Any], backend: Backend, read: Container[int] | None, is_sized: bool
) -> Callable[[Sequence[int]], Action]:
    body, carries = params["body"], params["carries"]
    collected = [number for number in range(carries, len(params["types"])) if read is None or number in read]
    outline = Outline(carries, params["sequences"], params["iterations"], params["reverse"], params["types"], collected)
    body = dataclasses.replace(body, outputs=[body.outputs[number] for number in (*range(carries), *collected)])
    donated = _donated_carries(body, carries)
    native = _native_body(body, outline, donated, backend, is_sized)
    program = native or _body_program(body, donated, backend, is_sized)

    slices = [
        (x.shape, x.dtype) for x in (*body.inputs[carries : carries + outline.sequences], *body.outputs[carries:])
    ]

    def bind(variables: Sequence[int]) -> Action:
        own, lengths = (program.bind(variables), bound(outline, variables)) if is_sized else (program, outline)
        if (
            native
            and own.kernels
            and all(backend.can_walk(*bound(kind, variables) if is_sized else kind) for kind in slices)
        ):
            return NativeLoop(own.kernels, lengths, backend)
        return Loop(own, lengths, donated, backend)

    return bind


def _native_body(
    body: Graph, outline: Outline, donated: frozenset[int], backend: Backend, is_sized: bool
) -> Program | None:
    """Return the program for one iteration, if the back end can repeat it, and need not copy much for that."""
    calls = [node for node in simplify(body).nodes if node.primitive.has_several_results]
    has_tapes = any(map(is_tape, (*body.inputs, *body.outputs)))
    copies_much = any(hint(node.nbytes) >= _WORTH_DONATING for node in body.outputs if node in body.inputs)
    if (calls or outline.iterations == WHILE) and not backend.can_stop:
        return None
    if backend.probe or has_tapes or copies_much or not all(map(is_check, calls)):
        return None
    body = with_end_as_check(body) if outline.iterations == WHILE else body
    program = _program_of_body(body, backend, {number: number for number in sorted(donated)}, is_sized)
    return program if len(program.steps) == 1 and program.inputs == range(len(body.inputs)) else None


def _program_of_body(graph: Graph, backend: Backend, donors: Donors, is_sized: bool) -> Program:
    # Sizes belong to one trace, so a program with them is not shared.
    return compile_graph(graph, backend, donors) if is_sized else shared_program(graph, backend, tuple(donors.items()))


def _donated_carries(body: Graph, carries: int) -> frozenset[int]:
    """Return the large carries that each iteration makes anew for the next one alone, which may then overwrite them."""
    return frozenset(
        number
        for number, (old, new) in enumerate(zip(body.inputs[:carries], body.outputs, strict=False))
        if hint(new.nbytes) >= _WORTH_OVERWRITING and new not in body.inputs and old not in body.outputs
        if sum(output is new for output in body.outputs) == 1
    )


def _body_program(body: Graph, donated: frozenset[int], backend: Backend, is_sized: bool) -> Program:
    """Return the program for one iteration. An output that is an input, as a tape's is, costs no copy."""
    computed = [node for node in dict.fromkeys(body.outputs) if node not in body.inputs]
    graph = simplify(dataclasses.replace(body, outputs=computed))
    donors = {computed.index(body.outputs[number]): number for number in sorted(donated)}
    program = _program_of_body(graph, backend, donors, is_sized)
    if computed == list(body.outputs):
        return program
    variables = {node: number for number, node in enumerate([*body.inputs, *computed])}
    inputs, writes, outputs = ([variables[node] for node in nodes] for nodes in (body.inputs, computed, body.outputs))
    return Program(inputs, [Step(program.kernels or program, inputs, writes)], outputs)
