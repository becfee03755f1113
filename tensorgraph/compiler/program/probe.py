"""How a debugging tool takes part in what runs on a back end."""

from collections.abc import Callable, Sequence
from typing import Any

from ...kernels.backend import Backend
from ..ir.graph import Graph
from ..ir.node import Node, Primitive
from ..passes.plan import Plan


class Probe:
    """Rides on a copy of a back end, from `Backend.probed`. A method that returns None leaves its job to the compiler.

    Programs and eager runners are kept by back end, so those of the plain one stay as quick as they are.
    """

    def __init__(self) -> None:
        self.backends: dict[Backend, Backend] = {}  # The copies that it rides on, by their originals.

    def function_for(self, graph: Graph, backend: Backend) -> Callable[..., list[Any]] | None:
        """Return a function that computes a graph, given each of its inputs."""
        return None

    def launch_for(self, plan: Plan, backend: Backend) -> Callable[[Sequence[Any], Sequence[Any]], Any] | None:
        """Return the function that runs a plan's launches."""
        return None

    def evaluate(self, roots: Sequence[Node], backend: Backend, keeps: bool = False) -> list[Any] | None:
        """Compute nodes that eager mode has built."""
        return None

    def saw(self, primitive: Primitive, operands: Sequence[Any], params: dict[str, Any], result: Any) -> None:
        """Look at the result of an eager operator's primitive."""
