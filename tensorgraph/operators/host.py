"""Work that runs in Python on every call of a compiled trace: NumPy functions, and checks of values."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any

import numpy as np

from ..compiler.ir import primitives as p
from ..compiler.ir.calls import host
from ..compiler.ir.node import ArrayType, Node
from ..compiler.ir.types import INDEX
from ..errors import Location, operator_name, user_location
from ..frontend.functional.custom import with_gradient as with_gradient
from ..frontend.tensor.dispatch import apply, call
from ..frontend.tensor.recording import state
from ..frontend.tensor.tensor import Tensor
from ..kernels.language.dtypes import kind_of
from ..kernels.language.sizes import hint, sizes_in

_CHECKED_WHOLE = 1 << 12  # Above this many elements, a kernel finds the ones that matter.


def _identity(value: Any) -> Hashable:
    """Return what makes two values work alike. A function that each trace makes anew counts by its parts."""
    if isinstance(value, FunctionType):
        parts = [
            *(cell.cell_contents for cell in value.__closure__ or ()),
            value.__defaults__,
            list((value.__kwdefaults__ or {}).values()),
        ]
        return value.__code__, id(value.__globals__), *(_identity(part) for part in parts if part is not value)
    if isinstance(value, functools.partial):
        return _identity((value.func, value.args, list(value.keywords.items())))
    if isinstance(value, tuple | list):
        return tuple(map(_identity, value))
    return repr(value) if isinstance(value, int | float | str | np.dtype | None) else id(value)


@dataclass(frozen=True)
class _Function:
    """A host function, under the name of the operator that calls it."""

    name: str
    key: Hashable
    function: Callable[..., Any] = field(compare=False)
    takes_batches: bool = False

    def __call__(self, *arrays: np.ndarray) -> Any:
        return self.function(*arrays)

    def __repr__(self) -> str:
        return self.name


def call_host(
    function: Callable[..., Any],
    tensors: Sequence[Tensor],
    types: Sequence[ArrayType],
    is_effect: bool = False,
    takes_batches: bool = False,
) -> list[Tensor]:
    """Apply a function of NumPy arrays, which returns an array or a tuple of them of the given types.

    Unless it `is_effect`, it runs only if a result is needed. If it `takes_batches`, `vmap` calls it just once.
    """
    named = _Function(operator_name(), _identity(function), function, takes_batches)
    return call(host, tensors, is_effect, function=named, types=tuple((tuple(x), np.dtype(of)) for x, of in types))


def from_numbers(function: Callable[..., Any], numbers: Sequence[int], types: Sequence[ArrayType]) -> list[Tensor]:
    """Return the arrays that NumPy works out from some ints. If those are sizes, it does so on each call."""
    if not sizes_in(numbers):
        return [Tensor(np.asarray(array, dtype)) for array, (_, dtype) in zip(function(*numbers), types, strict=True)]
    return call_host(lambda array: function(*array.tolist()), [Tensor(numbers, INDEX)], types)


@dataclass(frozen=True)
class _Check:
    """Raises an error about the first value that fails. Operands that are all zeros pass every check."""

    kind: type[Exception]
    message: str
    location: Location | None
    bounds: tuple[int, int] | None = None
    details: tuple[Any, ...] = ()  # What goes into each `%s` of the message. As text, a size would be pinned.

    def __repr__(self) -> str:
        return "check"

    @property
    def takes_batches(self) -> bool:
        return self.bounds is not None

    def failures(self, values: Node, fails: Node | None = None) -> Node:
        """Return where the check fails, for a kernel to compute."""
        if fails is not None:
            return fails
        assert self.bounds
        wide = p.cast(values, dtype=INDEX)
        low = max(self.bounds[0], 0) if kind_of(values.dtype) == "u" else self.bounds[0]  # The largest turn negative.
        return p.or_(p.less(wide, p.full(low, INDEX)), p.less_equal(p.full(self.bounds[1], INDEX), wide))

    def __call__(self, values: np.ndarray, fails: np.ndarray | None = None) -> None:
        if self.bounds and values.size:
            flat, (low, high) = values.ravel(), self.bounds
            if not low <= flat.item(flat.argmin()) <= flat.item(flat.argmax()) < high:  # Quicker than min and max.
                fails = (values < low) | (values >= high)
        if fails is not None and fails.any():
            message = self.message % self.details if self.details else self.message
            error = self.kind(message.replace("{}", str(values[fails][0])))
            if self.location:
                error.add_note(f"in the compiled code of {self.location.file}:{self.location.line}")
            raise error


def _check(
    operands: list[Tensor],
    kind: type[Exception],
    message: str,
    bounds: tuple[int, int] | None,
    details: tuple[Any, ...],
) -> None:
    location = user_location() if state.recording and state.recording.is_trace else None
    call(host, operands, function=_Check(kind, f"{operator_name()}: {message}", location, bounds, details), types=())


def require(holds: Tensor, kind: type[Exception], message: str, shown: Tensor | None = None, *details: Any) -> None:
    """Raise unless all of a bool tensor is true. `{}` in the message is `shown` at the first place where it is not.

    Each `%s` is one of the `details`.
    """
    fails = apply(p.not_, holds)
    _check([fails.any()] * 2 if shown is None else [shown, fails], kind, message, None, details)


def require_range(values: Tensor, low: int, high: int, kind: type[Exception], message: str, *details: Any) -> None:
    """Raise unless all integers lie in range(low, high), which holds 0. `{}` in the message is one that does not."""
    if hint(values.size) > _CHECKED_WHOLE:
        axes = tuple(range(values.ndim))
        values = apply(p.concat, apply(p.min_, values, axes=axes), apply(p.max_, values, axes=axes), axis=0)
    _check([values], kind, message, (low, high), details)
