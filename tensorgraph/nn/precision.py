"""Running a Cell in another floating dtype than its Parameters have (internal)."""

from __future__ import annotations

import functools
import inspect
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import calls_for_user
from ..frontend import tree
from ..frontend.jit.cache import cache_of
from ..frontend.jit.callables import Transformed
from ..frontend.tensor import dispatch
from ..frontend.tensor.parameter import Parameter, compressed_as
from ..frontend.tensor.promotion import convert
from ..frontend.tensor.recording import state
from ..frontend.tensor.storage import store
from ..frontend.tensor.tensor import Tensor, compressed_of, dtype_of, held_by, own_class
from ..frontend.tracing.guard import CACHE_ATTRIBUTE
from ..frontend.tracked import attributes_of
from ..kernels.language.dtypes import is_floating
from ..operators.assignment import assign

if TYPE_CHECKING:
    from .cell import Cell


def _differs(value: Any, dtype: np.dtype) -> bool:
    return isinstance(value, Tensor) and is_floating(dtype_of(value)) and dtype_of(value) != dtype


def cast_floats(value: Any, dtype: np.dtype) -> Any:
    """Convert the floating tensors in nested tuples, lists and dicts."""
    if not any(_differs(leaf, dtype) for leaf in tree.flatten(value)[0]):
        return value  # The same containers, which the Cell may mean to change.
    return tree.map_leaves(lambda leaf: convert(leaf, dtype) if _differs(leaf, dtype) else leaf, value)


def _is_weight(name: str, tensor: Tensor) -> bool:
    """Tell a weight, frozen or not, from counters and running statistics, which rounding would stall."""
    return tensor.ndim > 1 or "bias" in name or (isinstance(tensor, Parameter) and tensor.requires_grad)


def _cast_like(tensor: Tensor, dtype: np.dtype) -> Tensor:
    """Return a tensor of the same class and attributes, through which the gradient reaches the original."""
    copy = object.__new__(own_class(tensor))
    vars(copy).update(attributes_of(tensor))
    held = None if state.recording and state.recording.is_trace else compressed_of(tensor)
    if held and tensor.itemsize >= 4:  # It has not been rounded so far, so it may as well expand to the other dtype.
        store(copy, compressed_as("a weight", tensor, held.layout._replace(dtype=dtype)))
    else:
        dispatch.initialize(copy, held_by(convert(tensor, dtype)))
    return copy


@functools.lru_cache(maxsize=256)
def _view_class(kind: Any) -> Any:
    """Return a subclass whose instances show the tensors in `_casts` in place of their attributes of those names."""

    def get(view: Any, name: str) -> Any:
        casts = object.__getattribute__(view, "_casts")
        return casts[name] if name in casts else kind.__getattribute__(view, name)

    def put(view: Any, name: str, value: Any) -> None:
        object.__getattribute__(view, "_casts").pop(name, None)
        kind.__setattr__(view, name, value)

    members = {"__slots__": ("_casts",), "__getattribute__": get, "__setattr__": put, "__module__": kind.__module__}
    # A plan for a view would serve one call, so its jitted methods run as their caller does.
    for name in dir(kind):
        method = inspect.getattr_static(kind, name, None)
        if isinstance(method, Transformed) and inspect.isfunction(method.__wrapped__):
            members[name] = method.__wrapped__
    return type(kind)(kind.__name__, (kind,), members)


@calls_for_user
def construct_in(dtype: np.dtype, cell: Cell, /, *args: Any, **kwargs: Any) -> Any:
    """Run `construct` with the Cell's own weights converted.

    It runs on a view that shares the Cell's attributes, so other threads and the watch on attributes see no change.
    """
    tensors = {name: getattr(cell, name) for name, value in attributes_of(cell).items() if isinstance(value, Tensor)}
    weights = {name: value for name, value in tensors.items() if _differs(value, dtype) and _is_weight(name, value)}
    if not weights:
        return cell.construct(*args, **kwargs)
    casts = {name: _cast_like(weight, dtype) for name, weight in weights.items()}
    before = {name: held_by(cast) for name, cast in casts.items()}
    kind: Any = type(cell)
    view = object.__new__(_view_class(kind))
    object.__setattr__(view, "_casts", casts)
    object.__setattr__(view, "__dict__", attributes_of(cell))
    plans = cache_of(cell)
    try:
        result = view.construct(*args, **kwargs)
    finally:
        attributes_of(cell)[CACHE_ATTRIBUTE] = plans  # Transforming a method of the view puts the view's plans there.
    for name, cast in casts.items():
        if held_by(cast) is not before[name]:
            assign(weights[name], convert(cast, dtype_of(weights[name])))
    return result
