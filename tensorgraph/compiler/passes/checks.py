"""Checks of values inside a run of kernels, which saves returning to Python for them."""

from collections import defaultdict

from ...kernels.language.kernel import STOP, Launch
from ..ir import primitives as p
from ..ir.calls import host
from ..ir.graph import Graph, in_order
from ..ir.node import Node
from ..ir.types import BOOL
from .plan import Plan, PlanStep
from .simplify import simplify


def is_check(call: Node) -> bool:
    """Tell whether a call only raises, and can say as a node where it would."""
    return hasattr(call.params.get("function"), "failures")


class _End:
    """The check that fails when a WHILE loop is over."""

    def __call__(self, condition: object) -> None:
        pass

    def failures(self, condition: Node) -> Node:
        return p.not_(p.max_(p.reshape(condition, shape=(condition.size,)), axes=(0,)))


_END = _End()


def with_end_as_check(body: Graph) -> Graph:
    """Return a WHILE loop's body with a check that its first carry is still true anywhere."""
    check = host(body.inputs[0], function=_END, types=())
    return Graph(body.inputs, [check, *body.nodes], body.outputs, [check, *body.effects])


def with_failure(graph: Graph) -> Graph:
    """Return a graph without its checks, whose last output tells whether any of them fails."""
    ranks = {node: number for number, node in enumerate([*graph.inputs, *graph.nodes])}

    def last_operand(check: Node) -> Node:
        return max(check.operands, key=ranks.__getitem__)

    # Each test comes as early as it can, since only the kernels after the last one may overwrite their inputs.
    tests_after: defaultdict[Node, list[Node]] = defaultdict(list)
    known, failure = set(ranks), p.full(0, BOOL)
    for check in sorted(graph.effects, key=lambda check: ranks[last_operand(check)]):
        places = check.params["function"].failures(*check.operands)
        if places.size:
            fails = p.reshape(p.max_(places, axes=tuple(range(len(places.shape)))), shape=())
            failure = p.or_(failure, fails) if failure in known else fails
            for node in in_order([failure], known.__contains__):
                node.location = check.location
                known.add(node)
                tests_after[last_operand(check)].append(node)
    nodes = [] if failure in known else [failure]
    for node in ranks:
        nodes += tests_after[node] if node.primitive is p.input_ else [node, *tests_after[node]]
    return simplify(Graph(graph.inputs, nodes, [*graph.outputs, failure]))


def with_stop(plan: Plan) -> Plan:
    """Return a plan that stops as soon as its last output, a bool, turns out true."""
    flag, steps = plan.graph.outputs[-1], list(plan.steps)
    writer = next(number for number, step in enumerate(steps) if flag in step.nodes)
    place = steps[writer].launch.buffers[steps[writer].nodes.index(flag)]
    steps.insert(writer + 1, PlanStep(Launch(STOP, (place,)), [flag], []))
    return plan._replace(steps=steps)
