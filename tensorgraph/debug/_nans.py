"""Finding the operator that first makes a NaN.

An operator may make NaN on its way and discard it, as one that selects between two formulas does. So a NaN counts
only once it leaves the operator that made it.
"""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from types import FrameType
from typing import Any

import numpy as np

from .. import errors
from ..compiler.ir import interpreter
from ..compiler.ir.graph import Graph, needed_for
from ..compiler.ir.node import Kind, Node, Primitive
from ..compiler.program.probe import Probe
from ..errors import Location, Site
from ..frontend import tree
from ..frontend.settings import settings
from ..frontend.tensor import dispatch, evaluation
from ..frontend.tensor.recording import state
from ..frontend.tensor.tensor import Tensor, held_by
from ..frontend.tracing.hooks import restore_profile
from ..kernels.backend import Backend, copy_of, on_host
from ..kernels.language.dtypes import is_inexact


def _nans_of(value: Any) -> Any:
    """Return where an array holds NaN; for a call's results or a tape, whether any does."""
    if isinstance(value, list):
        return np.bool_(any(_nans_of(item).any() for item in value))
    return np.isnan(on_host(value)) if value is not None and is_inexact(value.dtype) else np.False_


def _is_new(nans: Any, primitive: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> bool:
    """Tell whether a result holds a NaN that it has not merely got from an operand."""
    inherited = list(map(_nans_of, operands))
    if primitive.kind is Kind.ELEMENTWISE:
        return bool((nans & ~functools.reduce(np.logical_or, inherited)).any())
    if not any(each.any() for each in inherited):
        return True
    if primitive.has_several_results or primitive.kind is Kind.RESULT:
        return False
    # On zeros in the place of all other numbers, the primitive shows which results the given NaNs reach.
    marks = [
        np.where(each, x, np.zeros((), x.dtype)) if is_inexact(x.dtype) else x
        for each, x in zip(inherited, map(on_host, operands), strict=True)
    ]
    return bool((nans & ~np.isnan(interpreter.run_in_numpy(primitive, marks, params))).any())


def _error(location: Location | None, primitive: Primitive) -> FloatingPointError:
    name = location.operator if isinstance(location, Site) else primitive.name
    maker = f"the gradient of {name}" if isinstance(location, Site) and location.is_backward else name
    return FloatingPointError(f"{maker} made a NaN" + (f" at {location.file}:{location.line}" if location else ""))


def _is_same_operator(one: Location | None, other: Location | None) -> bool:
    return other is None or (one == other and getattr(one, "operator", None) == getattr(other, "operator", None))


class _Evaluation:
    """Runs a graph's nodes for the interpreter, and follows each NaN from the node that made it."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self.makers: dict[Node, Node] = {}

    def run(self, node: Node, operands: Sequence[Any]) -> Any:
        makers = [self.makers[operand] for operand in node.operands if operand in self.makers]
        for maker in makers:
            if not _is_same_operator(maker.location, node.location):
                raise _error(maker.location, maker.primitive)
        # A call gets the watched back end, so that a loop's body is watched too.
        backend = self._backend if node.primitive.has_several_results else self._backend.plain
        result = evaluation.run_on(backend, node.primitive, operands, node.params)
        if (nans := _nans_of(result)).any() and (makers or _is_new(nans, node.primitive, operands, node.params)):
            self.makers[node] = makers[0] if makers else node
        return result


class _Leaving:
    """A profile hook that waits for the end of an eager operator in which a NaN has been made."""

    def __init__(self, primitive: Primitive) -> None:
        self._frame, self._error = errors.operator_frame(), _error(errors.user_location(), primitive)
        self._previous = sys.getprofile()

    def __call__(self, frame: FrameType, event: str, returned: Any) -> None:
        if event == "call" and frame.f_code is dispatch.write.__code__:
            returned = frame.f_locals[frame.f_code.co_varnames[1]]  # What is written leaves the operator too.
        elif event == "return" and frame is self._frame:
            restore_profile(self._previous)
        else:
            return
        values = [held_by(leaf) for leaf in tree.flatten(returned)[0] if isinstance(leaf, Tensor)]
        if any(_nans_of(value.value if isinstance(value, Node) else value).any() for value in values):
            raise self._error


class _Detector(Probe):
    """Runs everything one primitive at a time, and looks at each result."""

    def evaluate(self, roots: Sequence[Node], backend: Backend, keeps: bool = False) -> list[Any]:
        return _watched(interpreter.still_to_compute(roots), roots, backend, keeps)

    def function_for(self, graph: Graph, backend: Backend) -> Callable[..., list[Any]]:
        def compute(*inputs: Any) -> list[Any]:
            copy = graph.copy()
            for node, array in zip(copy.inputs, inputs, strict=True):
                node.value = array
            roots = [*copy.effects, *copy.outputs]
            results = _watched(needed_for(roots, copy.nodes), roots, backend)[len(graph.effects) :]
            return [x if isinstance(x, list) else copy_of(x) for x in results]  # Outputs share no memory.

        return compute

    def saw(self, primitive: Primitive, operands: Sequence[Any], params: dict[str, Any], result: Any) -> None:
        is_due = not (state.is_rehearsing or isinstance(sys.getprofile(), _Leaving))
        if is_due and (nans := _nans_of(result)).any() and _is_new(nans, primitive, operands, params):
            sys.setprofile(_Leaving(primitive))


def _watched(order: Sequence[Node], roots: Sequence[Node], backend: Backend, keeps: bool = False) -> list[Any]:
    """Compute nodes in order, and raise about the first NaN that reaches a root."""
    evaluation = _Evaluation(backend)
    results = interpreter.evaluate(order, roots, evaluation.run, keeps)
    if makers := [evaluation.makers[root] for root in roots if root in evaluation.makers]:
        first = min(makers, key=order.index)
        raise _error(first.location, first.primitive)
    return results


_DETECTOR = _Detector()


@contextlib.contextmanager
def detect_nan() -> Iterator[None]:
    """In the block, raise FloatingPointError with the operator and the line that first make a NaN.

    It works in both modes and in gradients, for the whole process. Nothing is fused meanwhile, so it is slow.
    """
    before = settings.backend.probe
    try:
        settings.backend = settings.backend.probed(_DETECTOR)
        Site.is_wanted = True
        yield
    finally:
        settings.backend = settings.backend.probed(before)
        Site.is_wanted = before is not None
