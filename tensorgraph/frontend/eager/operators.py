"""Running an operator as a whole."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import numpy as np

from ...compiler.ir.interpreter import WITHOUT_WARNINGS
from ...compiler.ir.node import Node
from ...compiler.program.program import Donation
from ...errors import wrapper
from ...kernels.interrupts import Hold
from .. import tree
from ..settings import settings
from ..tensor.dispatch import write
from ..tensor.parameter import Parameter
from ..tensor.recording import Recording, array_of, settle, state
from ..tensor.storage import unique_among
from ..tensor.tensor import Tensor, wrap
from ..tensor.transposed import Transposed
from .cache import Call, OperatorCache
from .entries import Entry, Result, result_of
from .keys import WHOLE, Uncacheable, encode

Function = TypeVar("Function", bound=Callable[..., Any])

PLAIN = object()  # In place of a result: the call must run as plain Python.
_ndarray, _new = np.ndarray, object.__new__  # Looking these up is a tenth of a small operator's time.


def operator(function: Function) -> Function:
    """Make a function of tensors one unit of eager work: it is traced once, and then runs fused, as its gradient does.

    Its result must depend on its arguments alone. A call that no graph can stand for, such as one that reads a tensor's
    value, runs as plain Python.
    """
    cache = OperatorCache(function)
    calls = cache.calls

    @wrapper
    @functools.wraps(function)
    def run(*args: Any, **kwargs: Any) -> Any:
        recording = state.recording
        if recording is None and not kwargs:
            # What `run_cached` comes to for a known call that makes one tensor from arrays on the host.
            key, arrays = [settings.backend], []
            for x in args:
                kind = type(x)
                if (kind is Tensor or kind is Parameter) and type(array := x._value) is _ndarray:
                    key += kind, array.shape, array.dtype
                    arrays.append(array)
                elif kind in WHOLE or (kind is float and x):
                    key += kind, x
                else:
                    break
            else:
                if (call := calls.get((*key, dict, 0))) is not None and call.is_direct:
                    result = _new(Tensor)
                    result._value = WITHOUT_WARNINGS.copy().run(call.runner.run, arrays + call.constants)[0]
                    return result
            array = arrays = None  # Or no written tensor would be the only holder of its array.
        elif recording is not None and recording.is_trace:
            return function(*args, **kwargs)
        result = run_cached(cache, recording, args, kwargs)
        return function(*args, **kwargs) if result is PLAIN else result

    return cast(Function, run)


def run_cached(cache: OperatorCache, tape: Recording | None, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Return an operator's result, or `PLAIN`. On a tape, it leaves an entry if a gradient can pass through it."""
    backend, tensors, nodes = settings.backend, list[Tensor](), dict[int, Node]()
    if backend.probe:  # A debugging tool looks at each primitive.
        return PLAIN
    key: list[Any] = [backend]
    try:
        encode((*args, kwargs) if kwargs else args, key, tensors)
    except Uncacheable:
        return PLAIN
    if not kwargs:
        key += dict, 0
    arrays, orders, is_host = [], [], backend.is_host
    for number, tensor in enumerate(tensors):
        value = tape.read(tensor) if tape else tensor._value
        if isinstance(value, Node):
            if tape is None:
                return PLAIN
            nodes[number], value = value, value.value
        if type(value) is Transposed and value.order and (number not in nodes or _skip_transpose(nodes, number)):
            orders.append((number, value.order))
            value = backend.place(value.source)
        elif not (is_host and type(value) is _ndarray):
            value = backend.place(array_of(tensor)) if number in nodes else settle(tensor)
        arrays.append(value)
    value = None
    if nodes or orders:
        key[0] = backend, state.has_strong_zeros, tuple(nodes), tuple(orders)
    if (call := cache.calls.get(known := tuple(key)) or cache.find(known)) is None:
        return PLAIN
    traced = call.traced
    if traced.captured:
        tensors += traced.captured
        arrays += [backend.place(array_of(tensor)) for tensor in traced.captured]
    arrays += call.constants
    if traced.written and not _are_apart(tensors, traced.written):
        return PLAIN
    try:
        if traced.written:
            outputs = _run_and_write(call, tensors, arrays, may_donate=tape is None)
        else:
            outputs = WITHOUT_WARNINGS.copy().run(call.runner.run, arrays)
    except Exception as error:
        if not traced.graph.effects:
            raise
        failure = error
    else:
        results = [wrap(outputs[0])] if call.is_simple else list(map(wrap, outputs[: traced.result_count]))
        if call.derivative:
            assert tape
            _add_entry(tape, call, nodes, arrays + outputs, results)
        if call.is_simple:
            return results[0]
        leaves = (None if n is None else results[n] if n >= 0 else tensors[~n] for n in traced.leaves)
        return tree.unflatten(traced.structure, leaves)
    cache.function(*args, **kwargs)  # A check's error names the operator that the user has called this time.
    raise failure


def _skip_transpose(nodes: dict[int, Node], number: int) -> bool:
    """Replace the node of a `Transposed` by that of its source, if that can be."""
    node = nodes[number]
    if type(node) is not Result or node.entry.saved is None:
        return False
    (source,), (address,), array = node.entry.sources, node.entry.addresses, node.value.source
    nodes[number] = result_of(source, address, array, array) if type(source) is Entry else source
    return True


def _are_apart(tensors: list[Tensor], written: list[int]) -> bool:
    """Tell whether no write can be seen through another of the tensors, which a trace takes for granted."""
    ids = list(map(id, tensors))
    return not any(type(x)._is_view for x in tensors) and all(ids.count(ids[number]) == 1 for number in written)


def _run_and_write(call: Call, tensors: list[Tensor], arrays: list[Any], may_donate: bool) -> list[Any]:
    written = call.traced.written
    with Hold(is_on=False) as hold:
        donated = unique_among([(number, tensors[number]) for number in written], held=1) if may_donate else ()
        outputs = call.runner(arrays, Donation(donated, hold))
        hold.start()
        for number, array in zip(written, outputs[call.traced.result_count :], strict=False):
            write(tensors[number], wrap(array))
    return outputs


def _add_entry(tape: Recording, call: Call, nodes: dict[int, Node], values: list[Any], results: list[Tensor]) -> None:
    derivative, scope, entry = call.derivative, tape.scope, _new(Entry)
    assert derivative
    entry.call, entry.scope, entry.saved = call, scope, call.saved_of(values)
    sources: list[Any] = [nodes[number] for number in derivative.sources]
    entry.addresses = tuple([node.position for node in sources])
    entry.sources = [node.entry if type(node) is Result else node for node in sources]
    entry.position = scope.mark() + 1
    for number in derivative.results:
        tensor = results[number]
        tensor._value = result_of(entry, scope.mark(), tensor._value, tensor._value)
        tape.adopt(tensor)
