"""Checks of values inside a run of kernels, which saves returning to Python for them."""

from ..ir import primitives as p
from ..ir.node import Graph, Node, in_order, now
from ..ir.types import BOOL
from ..kernels.language import STOP, Launch
from .plan import Plan, Step
from .simplify import simplify


def is_check(call: Node) -> bool:
    """Tell whether a call only raises, and can say as a node where it would."""
    return hasattr(call.params.get("function"), "failures")


def _ready_at(check: Node) -> int:
    return max(operand.serial for operand in check.operands)


def with_failure(graph: Graph) -> Graph:
    """Return a graph without its checks, whose last output tells whether any of them fails."""
    failure = None
    for check in sorted(graph.effects, key=_ready_at):
        start, places = now(), check.params["function"].failures(*check.operands)
        if places.size:
            fails = p.reshape(p.max_(places, axes=tuple(range(len(places.shape)))), shape=())
            failure = p.or_(failure, fails) if failure else fails
            # Kernels follow the nodes' ages, and only those after the last check may overwrite their inputs.
            for node in in_order([failure], lambda node, start=start: node.serial < start):  # type: ignore[misc]
                node.serial, node.location = _ready_at(check), check.location
    return simplify(Graph(graph.inputs, [*graph.outputs, failure or p.full(0, BOOL)]))


def with_stop(plan: Plan) -> Plan:
    """Return a plan that stops as soon as its last output, a bool, turns out true."""
    flag, steps = plan.graph.outputs[-1], list(plan.steps)
    writer = next(number for number, step in enumerate(steps) if flag in step.nodes)
    place = steps[writer].launch.buffers[steps[writer].nodes.index(flag)]
    steps.insert(writer + 1, Step(Launch(STOP, (place,)), [flag], []))
    return plan._replace(steps=steps)
