"""Compiling a graph: the passes in running order, and the steps that they give."""

import dataclasses
import functools
from collections.abc import Container, Mapping
from typing import Any, TypeAlias

from ...kernels.backend import Backend
from ..ir import primitives as p
from ..ir.graph import Graph
from ..ir.node import Kind, Node, Primitive
from ..ir.results import is_tape
from ..passes.checks import is_check, with_failure, with_stop
from ..passes.partition import phases_of
from ..passes.plan import Plan, make_plan, optimize, overwritable
from ..passes.simplify import simplify
from .program import HostCall, Kernels, Loop, Program, Step, Variable

_WORTH_DONATING = 1 << 17  # From this many bytes on, a fresh output costs more than a return to Python.

Donors: TypeAlias = Mapping[int, int]  # By an output's number, that of an input which it will replace.


def compile_graph(graph: Graph, backend: Backend, donors: Donors | None = None) -> Program:
    """Return the program that computes a graph on a back end."""
    if backend.probe and (stand_in := backend.probe.function_for(graph, backend)):
        return _of_one_step(HostCall(stand_in), len(graph.inputs), len(graph.outputs))
    graph, donors = optimize(graph), donors or {}
    calls = [node for node in graph.nodes if node.primitive.has_several_results]
    kernels = None
    if not any(map(is_tape, graph.inputs)):
        if not calls:
            kernels = _kernels_for(make_plan(graph, backend), backend, donors)
        elif backend.can_stop and all(map(is_check, calls)):
            kernels = _kernels_with_checks(graph, backend, donors)
    if kernels:
        return _of_one_step(kernels, len(graph.inputs), len(graph.outputs))
    # A call's result may be its very operand, as with a loop that has no iterations. Such an input is still in use.
    in_use = {operand for call in calls if len(call.types) > 0 for operand in call.operands}
    return _with_calls(graph, backend, {new: old for new, old in donors.items() if graph.inputs[old] not in in_use})


@functools.lru_cache(maxsize=256)
def shared_program(graph: Graph, backend: Backend) -> Program:
    """Like `compile_graph`, but all graphs of the same structure share one program."""
    return compile_graph(graph, backend)


def _of_one_step(action: Kernels | HostCall, input_count: int, output_count: int) -> Program:
    inputs, outputs = range(input_count), range(input_count, input_count + output_count)
    return Program(inputs, [Step(action, inputs, outputs)], outputs)


def _kernels_for(plan: Plan, backend: Backend, donors: Donors) -> Kernels:
    graph, launches = plan.graph, [step.launch for step in plan.steps]
    stored = [node for step in plan.steps for node in step.nodes if node.primitive is not p.input_]
    description = "a plan"
    if largest := max(stored, key=lambda node: node.nbytes, default=None):
        description = f"a {largest.dtype} tensor of shape {largest.shape}"
        description += f", made at {largest.location}" if largest.location else ""
        if max(largest.nbytes, plan.arena_bytes) > backend.capacity:  # Before the work of compiling for it.
            raise MemoryError(f"no room for {description}: the memory has {backend.capacity:,} bytes")
    allocators = [backend.allocator(node.shape, node.dtype) for node in graph.outputs]
    launch = backend.probe and backend.probe.launch_for(plan, backend)
    launch = launch or backend.launcher(launches, len(graph.inputs) + len(graph.outputs), plan.arena_bytes).run
    return Kernels(launch, allocators, overwritable(plan, donors), description)


def _kernels_with_checks(graph: Graph, backend: Backend, donors: Donors) -> Kernels | None:
    """Return kernels that also do a graph's checks, which saves returning to Python; or None if that does not pay."""
    plain = make_plan(with_failure(graph), backend)
    stopping = with_stop(plain)
    # Overwriting a large input is worth more than the return to Python, which lets it wait for the checks.
    lost = overwritable(plain, donors).keys() - overwritable(stopping, donors).keys()
    if any(graph.outputs[number].nbytes >= _WORTH_DONATING for number in lost):
        return None
    kernels = _kernels_for(stopping, backend, donors)
    kernels.with_host_checks = functools.partial(_with_calls, graph, backend, {})
    return kernels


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
            kernels = _kernels_for(make_plan(simplify(part.copy()), backend), backend, own_donors)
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
) -> HostCall | Loop:
    """Return what runs a host call or a loop. If only some results are `read`, a loop collects no others."""
    if primitive.kind is Kind.CALL:
        return HostCall(functools.partial(primitive.evaluate, **params, backend=backend))
    further = range(params["carries"], len(params["types"]))
    collected = [number for number in further if read is None or number in read]
    settings: dict[str, Any] = params | {"body": _body_program(params["body"], backend)}
    return Loop(**settings, collected=collected, backend=backend)


def _body_program(body: Graph, backend: Backend) -> Program:
    """Return the program for one iteration. An output that is an input, as a tape's is, costs no copy."""
    computed = [node for node in dict.fromkeys(body.outputs) if node not in body.inputs]
    program = shared_program(simplify(dataclasses.replace(body, outputs=computed)), backend)
    if computed == list(body.outputs):
        return program
    variables = {node: number for number, node in enumerate([*body.inputs, *computed])}
    inputs, writes, outputs = ([variables[node] for node in nodes] for nodes in (body.inputs, computed, body.outputs))
    return Program(inputs, [Step(program.kernels or program, inputs, writes)], outputs)
