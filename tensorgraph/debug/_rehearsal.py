"""Running a function for a tool, without changing Parameters, attributes or random streams."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from ..dispatch import Holder, settle, state
from ..ir.node import Graph
from ..kernels.backend import Array
from ..settings import settings
from ..transforms.observer import Observer
from ..transforms.tracing import take_apart, trace


class Rehearsal:
    """One traced call. Its graph's first outputs are those of the trace, and the last what Python has branched on."""

    def __init__(self, tool: str, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if not callable(function):
            raise TypeError(f"{tool}: expected a Cell or a function, not {type(function).__name__}")
        if state.recording:
            raise RuntimeError(f"{tool} cannot be used inside a function that is being traced or differentiated")
        self.arguments, observer = take_apart(args, kwargs), Observer()
        self.traced = traced = trace(function, self.arguments, observer)
        self.graph = Graph(traced.graph.inputs, [*traced.graph.outputs, *observer.observed], traced.graph.effects)
        self.holders: list[Holder] = [*self.arguments.tensors, *traced.captured]

    def inputs(self) -> list[Array]:
        """Return the graph's inputs."""
        return [*map(settle, self.holders), *map(settings.backend.place, self.traced.literals)]

    @contextlib.contextmanager
    def undone(self) -> Iterator[None]:
        """Afterwards, put back whatever a call of the function writes to."""
        values = [holder._value for holder in self.holders]
        attributes = [(vars(owner), name, dict(vars(owner))) for owner, name in self.traced.attributes]
        try:
            yield
        finally:
            for holder, value in zip(self.holders, values, strict=True):
                holder._value = value
            for own, name, before in attributes:
                own.pop(name, None)
                own.update({name: before[name]} if name in before else {})
