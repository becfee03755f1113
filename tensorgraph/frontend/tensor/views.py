"""Slices, `view` and transposes: true views under `set_context(views=True)`, and else copies that know their source.

A view is a base and a chain of movements. It computes its elements again whenever the base has changed, and a write to
it is an update of the base. Both are ordinary operators, so gradients and traces need to know nothing of views.
"""

from __future__ import annotations

import functools
import sys
import weakref
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np

from ...compiler.ir import primitives as p
from ...compiler.ir.node import Node, Primitive, Shape
from ...compiler.program.computation import policy
from ...errors import PACKAGE, is_ours, wrapper
from ...kernels.backend import on_host
from ...kernels.cpu.backend import CPU
from ...kernels.language.dtypes import is_integral
from ..settings import settings
from ..tracked import calling_code
from .chains import is_assigned_into
from .compressed import Compressed
from .dispatch import apply, write, write_slice
from .recording import Recording, array_of, state
from .storage import storage_of
from .tensor import Tensor, Value, wrap

Function = TypeVar("Function", bound=Callable[..., Any])
Movement: TypeAlias = tuple[Primitive, str, Any, Shape]  # Its one parameter's name and value, and its operand's shape.

_new = object.__new__
_BASIC = frozenset({int, slice, type(None), type(Ellipsis)})


class View(Tensor):
    """A tensor whose elements are some of another's."""

    __slots__ = ("_base", "_cached", "_movements")
    _base: Tensor
    _movements: tuple[Movement, ...]
    _cached: tuple[Any, Value]  # What the base was, and the elements that came of it.
    _is_view = True
    _stops_gradients = False  # Whether it was taken inside `_no_grad`.

    @property
    def _value(self) -> Value:
        recording, cached = state.recording, getattr(self, "_cached", None)
        held = recording.read(self._base) if recording else self._base._value
        moment = held if isinstance(held, Node) else (id(held), storage_of(self._base).version)
        if cached is None or (cached[0] != moment and (recording or not isinstance(held, Node))):
            self._check_base()
            # It is read late, perhaps on the other side of a `_no_grad`. Only where it was taken counts.
            before, state.stops_gradients = state.stops_gradients, self._stops_gradients
            try:
                cached = self._cached = moment, _moved(self._base, self._movements)._value
            finally:
                state.stops_gradients = before
        return cached[1]

    @_value.setter
    def _value(self, value: Value) -> None:
        self._write_through(wrap(value))

    def _check_base(self) -> None:
        if self._movements and self._base.shape != (shape := self._movements[0][3]):
            raise RuntimeError(
                f"this is a view of a tensor of shape {shape}, which has since been given shape {self._base.shape}; "
                "take the view again, or call .copy() on it beforehand"
            )

    def _write_through(self, source: Tensor) -> None:
        """Give the base's elements that this view shows the values of `source`."""
        self._check_base()
        for number, (primitive, _, setting, shape) in reversed(list(enumerate(self._movements))):
            if primitive is p.reshape:
                source = apply(p.reshape, source, shape=shape)
            elif primitive is p.transpose:
                source = apply(p.transpose, source, order=tuple(map(setting.index, range(len(setting)))))
            elif number:
                source = apply(p.update_slice, _moved(self._base, self._movements[:number]), source, ranges=setting)
            else:
                write_slice(self._base, source, setting)
                return
        write(self._base, source)

    def asnumpy(self) -> np.ndarray:
        """Return a copy of the elements, since a write to the array could not reach the base."""
        return np.array(on_host(array_of(self)))

    numpy = asnumpy

    def __reduce_ex__(self, protocol: Any) -> Any:
        return Tensor, (on_host(array_of(self)),)  # A copy of a view is a tensor of its own.


def base_of(tensor: Any) -> Any:
    """Return a view's base, and anything else as it is."""
    return tensor._base if type(tensor) is View else tensor


def _moved(tensor: Tensor, movements: Sequence[Movement]) -> Tensor:
    for primitive, name, setting, _ in movements:
        tensor = apply(primitive, tensor, **{name: setting})
    return tensor


class _Movements(Recording):
    """Notes the primitives that an operator applies to one tensor, and computes nothing."""

    is_trace = True

    def __init__(self) -> None:
        super().__init__()
        self.movements: list[Movement] = []
        self.is_view = True

    def apply(self, primitive: Primitive, operands: Sequence[Tensor], params: dict[str, Any]) -> Tensor:
        if primitive in (p.slice_, p.reshape, p.transpose):
            ((name, setting),) = params.items()
            self.movements.append((primitive, name, setting, operands[0].shape))
        else:
            self.is_view = False
        return wrap(primitive(*map(self.node_of, operands), **params))

    def _refuse(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError("a movement only applies primitives")

    _write_outside = tensors_for = adopt = _refuse


def _is_basic(argument: Any, or_tensor: bool = False) -> bool:
    """Tell whether an argument is made of ints, so that it chooses elements without looking at any.

    A 0-d tensor picks a slice too, but gives no view: that would take its value, and so a trace for each.
    """
    if or_tensor and isinstance(argument, Tensor):
        return not argument.shape and is_integral(argument._value.dtype)
    if type(argument) is tuple:
        return _BASIC.issuperset(map(type, argument)) or all(_is_basic(part, or_tensor) for part in argument)
    if type(argument) in _BASIC:
        return True
    is_array = isinstance(argument, Tensor | tuple) or getattr(argument, "shape", ()) != ()
    return hasattr(type(argument), "__index__") and not (is_array or isinstance(argument, bool))


def _plain(argument: Any) -> Any:
    """Return a slice with ints for the tensors in it, whose values a movement's own recording could not look at."""
    if type(argument) is tuple:
        return tuple(map(_plain, argument))
    if isinstance(argument, slice):
        return slice(*(int(x) if isinstance(x, Tensor) else x for x in (argument.start, argument.stop, argument.step)))
    return argument


def viewing(function: Function) -> Function:
    """Make an operator that only moves elements give its user a view, or a copy that knows its source."""
    return _viewing(function, is_index=False)


def viewing_index(function: Function) -> Function:
    """Like `viewing`, for an operator that takes an index. It holds only for a basic one."""
    general = _viewing(function, is_index=True)

    @wrapper
    @functools.wraps(function)
    def operator(x: Tensor, index: Any) -> Any:
        # NumPy picks a small slice in less time than it takes to look a call up, and every index is a new call.
        if (
            (type(index) in _BASIC or (type(index) is tuple and _BASIC.issuperset(map(type, index))))
            and state.recording is None
            and settings.backend is CPU
            and not settings.has_views
            and type(array := x._value) is np.ndarray
        ):
            try:
                picked = array[index]
            except (IndexError, TypeError, ValueError):  # The general way has the better message.
                return general(x, index)
            if picked.size < policy.kernel_elements:
                result = _new(Tensor)
                result._value = picked.copy() if type(picked) is np.ndarray else np.array(picked)
                result._source = None if sys._getframe(1).f_code.co_filename.startswith(PACKAGE) else _source_for(x)
                return result
        return general(x, index)

    return cast(Function, operator)


def _source_for(x: Tensor) -> weakref.ref[Tensor]:
    """Return the tensor of which a slice of x would be a view."""
    source = getattr(x, "_source", None)
    return source if source and source() is not None else weakref.ref(x)


def _viewing(function: Function, is_index: bool) -> Function:
    @wrapper
    @functools.wraps(function)
    def operator(*args: Any, **kwargs: Any) -> Any:
        if not args or not isinstance(x := args[0], Tensor) or is_ours(calling_code(sys._getframe(1 + is_index))):
            return function(*args, **kwargs)
        is_basic = not is_index or _is_basic(args[1])
        if not is_basic and settings.has_views and is_assigned_into(sys._getframe(2)):
            result = Tensor(function(*args))
            result._picked_from = args
            return result
        if not (is_basic or _is_basic(args[1], or_tensor=True)):
            return function(*args)
        # A view keeps the elements that it has read, which a compressed matrix must not.
        has_view = settings.has_views and (type(x) is View or type(x._value) is not Compressed)
        if has_view and is_basic and (is_index or all(map(_is_setting, (*args[1:], *kwargs.values())))):
            args = (x, _plain(args[1])) if is_index else args
            stand_in = wrap(p.input_(shape=x.shape, dtype=x._value.dtype))
            with _Movements() as recorded:
                function(stand_in, *args[1:], **kwargs)
            if recorded.is_view and recorded.movements:
                view = object.__new__(View)
                view._base = base_of(x)
                view._movements = (*(x._movements if type(x) is View else ()), *recorded.movements)
                if state.stops_gradients or (type(x) is View and x._stops_gradients):
                    view._stops_gradients = True
                return view
        result = function(*args, **kwargs)
        if result is not x:
            result._source = _source_for(x)
        return result

    return cast(Function, operator)


def _is_setting(argument: Any) -> bool:
    """Tell whether an argument only says how to move elements. A floating tensor only lends its shape."""
    if isinstance(argument, Tensor):
        return not is_integral(argument._value.dtype)
    return _is_basic(tuple(argument) if isinstance(argument, list | range) else argument)
