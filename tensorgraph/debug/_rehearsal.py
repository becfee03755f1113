"""Running a function for a tool, without changing Parameters, attributes or random streams."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

from ..frontend import tree
from ..frontend.settings import settings
from ..frontend.tensor.recording import settle, state
from ..frontend.tensor.storage import store
from ..frontend.tensor.tensor import Tensor, held_by
from ..frontend.tracing.guard import Snapshot
from ..frontend.tracing.observer import Observer
from ..frontend.tracing.tracer import take_apart, trace
from ..kernels.backend import Array


class Rehearsal:
    """One traced call. Its graph's first outputs are those of the trace, and the last what Python has branched on."""

    def __init__(self, tool: str, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if not callable(function):
            raise TypeError(f"{tool}: expected a Cell or a function, not {type(function).__name__}")
        if state.recording:
            raise RuntimeError(f"{tool} cannot be used inside a function that is being traced or differentiated")
        self.arguments, observer = take_apart(args, kwargs), Observer()
        self.traced = traced = trace(function, self.arguments, observer)
        self.graph = dataclasses.replace(traced.graph, outputs=[*traced.graph.outputs, *observer.observed])
        self.tensors: list[Tensor] = [*self.arguments.tensors, *traced.captured]

    def inputs(self) -> list[Array]:
        """Return the graph's inputs."""
        return [*map(settle, self.tensors), *map(settings.backend.place, self.traced.literals)]

    @contextlib.contextmanager
    def undone(self) -> Iterator[None]:
        """Afterwards, put back whatever a call of the function writes to."""
        values = [held_by(tensor) for tensor in self.tensors]
        places = [(place, place.read()) for place in self.traced.outcome.places]
        containers = [*self.traced.guard.containers.values(), *self.arguments.containers]
        containers += [x for _, value in places for x in Snapshot(value).containers if not isinstance(x, tuple)]
        contents = list(map(tree.contents_of, containers))
        try:
            yield
        finally:
            for tensor, value in zip(self.tensors, values, strict=True):
                store(tensor, value)
            for place, held in places:
                place.write(held)
            for container, before in zip(containers, contents, strict=True):
                tree.refill(container, before)
