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
from ..tensor.compressed import Compressed
from ..tensor.dispatch import write
from ..tensor.parameter import Parameter
from ..tensor.recording import Recording, array_of, settle, state
from ..tensor.storage import store, unique_among
from ..tensor.tensor import Tensor, wrap
from ..tensor.transposed import Transposed
from ..tensor.views import View
from .cache import OperatorCache, Plain
from .calls import Call
from .entries import Entry, Result, result_of
from .keys import KEYWORDS, WHOLE, Uncacheable, encode

Function = TypeVar("Function", bound=Callable[..., Any])

_MOST_USES = 8  # Of a transpose that was put off. One that is read more often is worth computing.
# Looking these up is a tenth of a small operator's time.
_ndarray, _new, _quietly = np.ndarray, object.__new__, WITHOUT_WARNINGS.copy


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
            key: Any = None
            arrays: Any
            if len(args) == 2 and type(args[0]) is Tensor is type(args[1]):  # The commonest case needs no loop.
                array, other = arrays = [args[0]._value, args[1]._value]
                if type(array) is _ndarray is type(other):
                    key = settings.backend, Tensor, array.shape, array.dtype, Tensor, other.shape, other.dtype
            else:
                key, arrays = (settings.backend,), []
                for x in args:
                    kind = type(x)
                    if (kind is Tensor or kind is Parameter) and type(array := x._value) is _ndarray:
                        key += kind, array.shape, array.dtype
                        arrays.append(array)
                    elif kind in WHOLE or (kind is float and x):
                        key += kind, x
                    else:
                        key = None
                        break
            if (call := calls.get(key)) is not None and call.is_direct_on_host:
                result = _new(Tensor)
                if call.constants:
                    arrays += call.constants
                result._value, result._source = _quietly().run(call.runner.run, arrays)[0], None
                return result
            array = other = arrays = None  # Or no written tensor would be the only holder of its array.
        elif recording is not None and recording.is_trace:
            around = state.around_operators
            return around(function, args, kwargs) if around else function(*args, **kwargs)
        result = run_cached(cache, recording, args, kwargs)
        if type(result) is not Plain:
            return result
        before = state.is_plain
        try:
            state.is_plain = result is Plain.THROUGHOUT
            return function(*args, **kwargs)
        finally:
            state.is_plain = before

    return cast(Function, run)


def run_cached(cache: OperatorCache, tape: Recording | None, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Return an operator's result, or a `Plain`. On a tape, it leaves an entry if a gradient can pass through it."""
    backend = settings.backend
    if state.is_plain or backend.probe:  # A debugging tool looks at each primitive.
        return Plain.THROUGHOUT
    key: list[Any] = [backend]
    tensors: list[Tensor] = []
    try:
        encode(args, key, tensors)
        if kwargs:
            key += KEYWORDS
            encode((kwargs,), key, tensors)
    except Uncacheable:
        return Plain.IN_PARTS
    nodes: dict[int, Node] = {}
    arrays: list[Any] = []
    orders: tuple[Any, ...] = ()
    layouts: tuple[Any, ...] = ()
    for tensor in tensors:
        value: Any = noted[1] if tape and (noted := tape.outside.get(id(tensor))) else tensor._value
        if type(value) is not _ndarray and isinstance(value, Node):
            if tape is None:
                return Plain.IN_PARTS
            nodes[len(arrays)], value = value, value.value
        if type(value) is not _ndarray or not backend.is_host:
            number = len(arrays)
            order, source = (value.order, value.source) if type(value) is Transposed else ((), None)
            if order and value.uses < _MOST_USES and (number not in nodes or _skip_transpose(nodes, number, source)):
                value.uses += 1
                orders += ((number, order),)
                value = backend.place(source)  # type: ignore[arg-type]
            elif type(value) is Compressed:
                layouts += ((number, value.layout),)
                value = value.placed()[0]
            else:
                value = backend.place(array_of(tensor)) if number in nodes else settle(tensor)
        arrays.append(value)
    value = source = None  # As above.
    if nodes and state.stops_gradients:
        nodes.clear()
    if nodes or orders or layouts:
        key[0] = backend, state.has_strong_zeros, tuple(nodes), orders, layouts
        for number, _ in layouts:  # The codes have taken each matrix's place, and its scales follow the arguments.
            for scales in cast(Compressed, tensors[number]._value).parts[1:]:
                tensors.append(scales)
                arrays.append(scales._value)
    call: Any = cache.calls.get(known := tuple(key)) or cache.find(known)
    if type(call) is Plain:
        return call
    if call.version.is_direct:
        arrays += call.constants
        result, outputs = _new(Tensor), _quietly().run(call.runner.run, arrays)
        result._value, result._source = outputs[0], None
        if call.derivative:
            _add_entry(tape, call, nodes, arrays + outputs, (result,))
        return result
    traced = call.traced
    if traced.captured:
        tensors += traced.captured
        arrays += [backend.place(array_of(tensor)) for tensor in traced.captured]
    arrays += call.constants
    if traced.written and not _are_apart(tensors, traced.written):
        return Plain.IN_PARTS
    try:
        if traced.written:
            outputs = _run_and_write(call, tensors, arrays, is_plain=tape is None)
        else:
            outputs = _quietly().run(call.runner.run, arrays)
    except Exception as error:
        if not traced.graph.effects:
            raise
        failure = error
    else:
        results = list(map(wrap, outputs[: traced.result_count]))
        if call.derivative:
            _add_entry(tape, call, nodes, arrays + outputs, results)
        if traced.structure is None and traced.leaves[0] in (0, None):
            return results[0] if results else None
        leaves = (None if n is None else results[n] if n >= 0 else tensors[~n] for n in traced.leaves)
        return tree.unflatten(traced.structure, leaves)
    cache.function(*args, **kwargs)  # A check's error names the operator that the user has called this time.
    raise failure


def _skip_transpose(nodes: dict[int, Node], number: int, array: Any) -> bool:
    """Replace the node of a `Transposed` by that of its source, if that can be."""
    node = nodes[number]
    if type(node) is not Result or node.entry.saved is None:
        return False
    (source,), (address,) = node.entry.sources, node.entry.addresses
    nodes[number] = result_of(source, address, array, array) if isinstance(source, Entry) else source
    return True


def _are_apart(tensors: list[Tensor], written: list[int]) -> bool:
    """Tell whether no write can be seen through another of the tensors, which a trace takes for granted."""
    targets = {id(tensors[number]) for number in written}
    uses = sum(map(targets.__contains__, map(id, tensors)))
    return uses == len(written) == len(targets) and View not in map(type, tensors)


def _run_and_write(call: Call, tensors: list[Tensor], arrays: list[Any], is_plain: bool) -> list[Any]:
    """Run a call that writes to some tensors. It `is_plain` off a tape, where it may overwrite their arrays."""
    written = call.traced.written
    targets = [tensors[number] for number in written]
    with Hold(is_on=False) as hold:
        donated = unique_among(zip(written, targets, strict=True), held=1) if is_plain else ()
        outputs = _quietly().run(call.runner.run, arrays, Donation(donated, hold))
        hold.start()
        for target, array in zip(targets, outputs[call.traced.result_count :], strict=False):
            if is_plain and type(target) is Parameter:
                store(target, array)
            else:
                write(target, wrap(array))
    return outputs


def _add_entry(tape: Any, call: Call, nodes: dict[int, Node], values: list[Any], results: Sequence[Tensor]) -> None:
    derivative: Any = call.derivative
    entry, sources, addresses = _new(Entry), [], []
    for number in derivative.sources:
        node: Any = nodes[number]
        sources.append(node.entry if type(node) is Result else node)
        addresses.append(node.position)
    entry.call, entry.scope, entry.saved = call, tape.scope, call.version.saved_of(values)
    entry.sources, entry.addresses = sources, tuple(addresses)
    for number in derivative.results:
        tensor = results[number]
        tensor._value = result_of(entry, position := tape.scope.mark(), tensor._value, tensor._value)
        tape.adopt(tensor)
    entry.position = position - len(derivative.results) + 1
