"""Graphs as text."""

from ...kernels.language.kernel import from_bits
from . import primitives
from .graph import Graph
from .node import Node


def node_names(graph: Graph) -> dict[Node, str]:
    """Name the inputs x0, x1, ..., each constant by its value, and the other nodes t0, t1, ..."""
    names = {node: f"x{number}" for number, node in enumerate(graph.inputs)}
    count = 0
    for node in graph.nodes:
        if node.primitive is primitives.constant:
            names[node] = str(from_bits(node.params["bits"], node.dtype))
        else:
            names[node], count = f"t{count}", count + 1
    return names


def format_graph(graph: Graph) -> str:
    """Return one line per node, with its type and the user's line."""
    names = node_names(graph)
    rows = []
    for node, name in names.items():
        if node.primitive is primitives.constant:
            continue
        text = (
            name if node.primitive.has_several_results else f"{name}: {node.dtype}[{', '.join(map(str, node.shape))}]"
        )
        if node.primitive is not primitives.input_:
            params = [f"{key}={value}" for key, value in node.params.items() if key not in ("shape", "dtype", "types")]
            text += f" = {node.primitive.name}({', '.join([*(names[operand] for operand in node.operands), *params])})"
        rows.append(f"{text:<64} # {node.location}" if node.location else text)
    return "\n".join([*rows, f"return {', '.join(names[node] for node in graph.outputs)}"])
