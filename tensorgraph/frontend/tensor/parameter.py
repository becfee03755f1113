"""Tensors that a network keeps and updates."""

from __future__ import annotations

import copy
import itertools
from collections import OrderedDict
from collections.abc import Iterable
from typing import Any, Self, TypeVar

import numpy as np

from ...compiler.ir.compressed import Layout
from ...compiler.program.computation import policy
from ...errors import operator_error
from ...kernels.backend import copy_of, on_host
from .. import tree
from ..tracked import Tracked
from . import dispatch
from .compressed import Compressed
from .encoding import encoded
from .promotion import constant
from .recording import array_of, state
from .storage import storage_of, store
from .tensor import Tensor, compressed_of, dtype_of, refuse_compressed, wrap

_UNNAMED = "Parameter"

# Compiled calls trust a Parameter to keep its shape and layout. A change replaces this token, which each checks.
parameter_shapes = {"token": object()}

SomeTensor = TypeVar("SomeTensor", bound=Tensor)


class _Flag:
    """An attribute that must be a bool. Without `__get__`, it is read from the instance like any other."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __set__(self, instance: object, value: Any) -> None:
        if not isinstance(value, bool):
            raise TypeError(f"Parameter: {self._name} must be a bool, not {value!r}")
        vars(instance)[self._name] = value


class _GradientFlag(_Flag):
    """A flag that a compressed Parameter cannot have."""

    def __set__(self, instance: Any, value: Any) -> None:
        if value is True and hasattr(instance, "_value"):
            refuse_training(instance, "set requires_grad of")
        super().__set__(instance, value)


class Parameter(Tensor, Tracked):
    """A tensor whose value can be replaced. Compiled code reads the value of the moment on every call."""

    requires_grad: Any = _GradientFlag()
    unique: Any = _Flag()  # As in MindSpore, this hides the Tensor method of that name.
    _is_parameter = True
    _passes_gradient = False
    _was_made_frozen = False  # As caches and running statistics are. Most frozen weights are frozen later.
    _is_attribute = False  # Of some Cell, which then names it.
    _is_widened = False  # Whether it is an optimizer's float32 state, which older files hold in float16.
    _renaming: tuple[str, str] | None = None  # If it joined a nested Cell: its name there, and its name in older files.

    def __init__(
        self,
        default_input: Any,
        name: str | None = None,
        requires_grad: bool = True,
        layerwise_parallel: bool = False,
        parallel_optimizer: bool = True,
    ) -> None:
        if name is not None and not isinstance(name, str):
            raise operator_error(TypeError, f"name must be a str, not {name!r}")
        policy.period += 1  # A new model has not run yet, whatever others have.
        initial = Tensor(default_input, np.int32 if type(default_input) is int else None)
        array = array_of(initial)
        self._value = array if isinstance(default_input, np.ndarray) else copy_of(array)
        self.name = self._own_name = name or _UNNAMED  # Nesting a Cell changes the first, and not the second.
        self.requires_grad, self.unique = requires_grad, False
        if not requires_grad:
            self._was_made_frozen = True
        self.layerwise_parallel = layerwise_parallel
        self.parallel_optimizer = parallel_optimizer
        if state.recording and state.recording.is_trace:
            # A compiled trace has one Parameter, where eager mode makes a new one on each call.
            dispatch.write_copy(self, initial)

    def _name_by_default(self, name: str) -> None:
        if self.name == _UNNAMED:
            self.name = self._own_name = name

    def _rename(self, name: str) -> None:
        """Take a name that tells where in a built network it is, and remember the one that does not."""
        if name != self.name:
            self._renaming, self.name = (name, self.name), name

    @property
    def nbytes(self) -> int:
        """The bytes in all elements; or, if it is compressed, in its codes and scales."""
        held = compressed_of(self)
        return sum(part.nbytes for part in held.parts) if held else super().nbytes

    @property
    def data(self) -> Self:
        """The Parameter itself. Assigning to it calls `set_data`."""
        return self

    @data.setter
    def data(self, value: Any) -> None:
        self.set_data(value)

    def value(self) -> Tensor:
        """Return the value of this moment, which later updates leave alone."""
        return Tensor(self)

    def set_data(self, data: Any, slice_shape: bool = False) -> Self:
        """Replace the value by a copy of `data` in this Parameter's dtype. A number fills it.

        Another shape is refused, unless `slice_shape` is set. A compressed Parameter compresses the data.
        """
        is_number = isinstance(data, int | float)
        value = constant(data, dtype_of(self)).broadcast_to(self.shape) if is_number else Tensor(data, self.dtype)
        held = compressed_of(self)
        if held and state.recording is None and value.shape == self.shape:
            hold_compressed(self, compressed_as(self.name, value, held.layout))
        elif value.shape == self.shape:
            dispatch.write_copy(self, value)
        elif slice_shape and state.recording is None:
            retype(self, value)
        else:
            raise operator_error(
                ValueError, f"{self.name} has shape {self.shape}, but the data has shape {value.shape}"
            )
        return self

    def assign_value(self, value: Any) -> Self:
        """Replace the value, as `set_data` does. Outside compiled code and gradients, it may have another shape."""
        return self.set_data(value, slice_shape=True)

    def init_data(self, layout: Any = None, set_sliced: bool = False) -> Self:  # type: ignore[override]
        """Return the Parameter, which has had its value since it was made."""
        if layout is not None:
            raise operator_error(ValueError, "does not support a layout")
        return self

    def clone(self, init: Any = "same") -> Parameter:
        """Return a new Parameter like this one, whose value is the "same" or comes from an initializer."""
        is_same = isinstance(init, str) and init == "same"
        clone = copy.copy(self)
        clone._is_attribute = False
        return clone.set_data(self if is_same else Tensor(shape=self.shape, dtype=self.dtype, init=init))

    def __repr__(self) -> str:
        last = f"requires_grad={self.requires_grad}"
        if held := compressed_of(self):
            last += f", compressed={held.layout.format}"
        return f"Parameter (name={self.name}, shape={self.shape}, dtype={self.dtype}, {last})"


def retype(tensor: Tensor, value: Tensor) -> None:
    """Give a tensor a copy of a value of another shape or dtype."""
    refuse_compressed(tensor, "change the shape or dtype of", "replace it by a new Parameter")
    change = f"cannot turn {tensor.dtype} of shape {tensor.shape} into {value.dtype} of shape {value.shape}"
    if state.recording:
        raise operator_error(ValueError, f"{change} in compiled code or under a gradient")
    if type(tensor)._is_view:
        raise operator_error(ValueError, f"{change}, since it is a view of another tensor")
    store(tensor, copy_of(array_of(value)))
    parameter_shapes["token"] = object()


def refuse_training(weight: Tensor, action: str = "take the gradient of") -> None:
    """Raise if a weight is compressed."""
    refuse_compressed(weight, action, "train only what trainable_params() lists, such as adapters beside it")


def compressed_as(name: str, matrix: Tensor, layout: Layout) -> Compressed:
    """Return a matrix in a layout. If it has that one already, but perhaps for the dtype, no code or scale changes."""
    if (held := compressed_of(matrix)) and held.layout._replace(dtype=layout.dtype) == layout:
        return Compressed(layout, [wrap(part._value) for part in held.parts])
    return Compressed(layout, list(map(wrap, encoded(name, on_host(array_of(matrix)), layout))))


def hold_compressed(parameter: Parameter, matrix: Compressed) -> None:
    """Give a Parameter a compressed matrix that no other Parameter has, and freeze it."""
    if (held := compressed_of(parameter)) and held.layout == matrix.layout:
        for old, new in zip(held.parts, matrix.parts, strict=True):  # Compiled calls go on reading these tensors.
            store(old, new._value)
        matrix = held
    else:
        parameter_shapes["token"] = object()
    store(parameter, matrix)
    storage_of(parameter).forget_derived()  # It may hold packed floats.
    parameter.requires_grad = False


def is_plain_tensor(value: Any) -> bool:
    """Tell whether a value is a Tensor but no Parameter. Guards know the one by its type, the other by its identity."""
    return isinstance(value, Tensor) and not isinstance(value, Parameter)


def by_name(pairs: Iterable[tuple[str, SomeTensor]]) -> OrderedDict[str, SomeTensor]:
    """Return a dict that holds every tensor. The last with some name gets it, and any other `name#1`, `name#2`, ..."""
    pairs = list(pairs)
    named = OrderedDict(pairs)
    held = set(map(id, named.values()))
    for name, tensor in pairs:
        if id(tensor) not in held:
            held.add(id(tensor))
            named[next(key for number in itertools.count(1) if (key := f"{name}#{number}") not in named)] = tensor
    return named


def values_of_parameters(result: Any) -> Any:
    """Replace the Parameters in a result by their values, since a later call may assign them."""
    if type(result) is Tensor or not any(isinstance(leaf, Parameter) for leaf in tree.flatten(result)[0]):
        return result
    return tree.map_leaves(lambda leaf: leaf.value() if isinstance(leaf, Parameter) else leaf, result)


class ParameterTuple(tuple[Parameter, ...]):
    """A tuple of Parameters."""

    def __new__(cls, iterable: Iterable[Parameter]) -> Self:
        """Check that every item is a Parameter."""
        items = tuple(iterable)
        for item in items:
            if not isinstance(item, Parameter):
                raise TypeError(f"ParameterTuple: every item must be a Parameter, not {type(item).__name__}")
        return super().__new__(cls, items)

    def clone(self, prefix: str, init: Any = "same") -> ParameterTuple:
        """Return clones of the Parameters, named `prefix.name`."""
        clones = ParameterTuple(parameter.clone(init) for parameter in self)
        for clone in clones:
            clone.name = clone._own_name = f"{prefix}.{clone.name}"
        return clones
