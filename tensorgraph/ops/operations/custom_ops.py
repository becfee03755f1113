"""A user's own operator."""

from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from ...compiler.ir.calls import host
from ...compiler.ir.node import ArrayType
from ...dtype import _to_numpy
from ...errors import operator_error
from ...frontend.functional.backward import with_bprop
from ...frontend.tensor.dispatch import call
from ...frontend.tensor.promotion import as_tensor
from ...frontend.tensor.recording import state
from ...frontend.tensor.tensor import Tensor
from ...frontend.tracing.journal import running
from ...frontend.tracing.trace import Subtrace, Trace
from ...kernels.backend import copy_of
from ...kernels.language.dtypes import kind_of
from ...operators.arguments import integers
from .._built_in import BuiltIn
from ..primitive import PrimitiveWithInfer

__all__ = ["Custom"]

_RANKS = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}  # A result may be converted to a kind of no lower rank.


def _identity(function: Any) -> tuple[Any, ...]:
    """Return what stays the same when each trace makes a function anew.

    A user's function may have state, so its variables count by identity, and not by their values as in `call_host`.
    """
    if isinstance(function, MethodType):
        return id(function.__self__), id(function.__func__)
    if not isinstance(function, FunctionType):
        return (id(function),)
    defaults = *(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()
    return tuple(map(id, (function.__code__, function.__globals__, *(function.__closure__ or ()), *defaults)))


@dataclass(frozen=True, eq=False)
class _Guarded:
    """The user's function, kept from the tensors' memory and held to its declared types."""

    function: Callable[..., Any]
    types: tuple[ArrayType, ...]
    is_tuple: bool
    place: int | None  # In the journal, for a call that must not run twice.

    def _key(self) -> tuple[Any, ...]:
        return _identity(self.function), self.types, self.is_tuple, self.place

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Guarded) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        return f"Custom({getattr(self.function, '__name__', type(self.function).__name__)})"

    def __call__(self, *arrays: np.ndarray) -> list[np.ndarray]:
        if self.place is None or running.journal is None:
            return self._run(arrays)
        if self.place not in (entries := running.journal.entries):
            entries[self.place] = list(map(np.array, self._run(arrays)))
        return entries[self.place]

    def _run(self, arrays: tuple[np.ndarray, ...]) -> list[np.ndarray]:
        outer = state.recording, running.journal
        state.recording = running.journal = None  # Its own work on tensors is no part of the caller's graph.
        try:
            # A read-only flag would not stop native code, nor match a Numba signature. `host` copies the results.
            returned = self.function(*map(copy_of, arrays))
            parts = self._parts_of(returned) if self.types else []
            return [self._checked(part, *declared) for part, declared in zip(parts, self.types, strict=True)]
        finally:
            state.recording, running.journal = outer

    def _parts_of(self, returned: Any) -> Any:
        parts = returned if isinstance(returned, tuple) or (self.is_tuple and type(returned) is list) else [returned]
        if len(parts) != len(self.types):
            raise ValueError(f"{self} returned {len(parts)} results, where out_dtype says {len(self.types)}")
        return parts

    def _checked(self, part: Any, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
        array = np.asarray(part)
        if kind_of(array.dtype) not in _RANKS or _RANKS[kind_of(array.dtype)] > _RANKS[kind_of(dtype)]:
            found = type(part).__name__ if array.dtype == object else array.dtype
            raise TypeError(f"{self} returned {found}, where out_dtype says {dtype}")
        if array.shape != shape:
            raise ValueError(f"{self} returned the shape {array.shape}, where out_shape says {shape}")
        return array


def _next_place() -> int | None:
    """Return the next effect's key in the journal: a negative one, since collectives count from 0.

    In a loop or under `vmap` one node runs many times, so it has none.
    """
    recording = state.recording
    return ~len(recording.effects) if isinstance(recording, Trace) and not isinstance(recording, Subtrace) else None


def _shape_from(declared: Any) -> tuple[int, ...]:
    if not isinstance(declared, tuple | list):
        raise operator_error(TypeError, f"out_shape must give a tuple or a list for each result, not {declared!r}")
    if min(shape := tuple(integers(declared, "out_shape")), default=0) < 0:
        raise operator_error(ValueError, f"out_shape must follow from the inputs' shapes, and cannot be {shape}")
    return shape


class Custom(BuiltIn, PrimitiveWithInfer):
    """An operator that a function of NumPy arrays computes on the host. It may be a Numba function.

    `out_shape` and `out_dtype` are values, or functions of the inputs' shapes (as lists) and of their dtypes. Tuples
    of them declare several results, and empty ones a function that runs only for its effect.
    `bprop(*inputs, out, dout)` works on tensors, and returns a gradient for each input.
    """

    side_effect_io = side_effect_mem = side_effect_hidden = False  # With one of these, every call runs, in order.

    def __init__(
        self,
        func: Callable[..., Any],
        out_shape: Any = None,
        out_dtype: Any = None,
        func_type: str = "pyfunc",
        bprop: Callable[..., Any] | None = None,
        reg_info: Any = None,
    ) -> None:
        if func_type != "pyfunc":
            raise operator_error(ValueError, f"func_type {func_type!r} is not supported; use 'pyfunc'")
        if reg_info is not None:
            raise operator_error(ValueError, "reg_info is not supported; out_shape and out_dtype give the types")
        if not callable(func):
            raise operator_error(TypeError, f"func must be a function, not {func!r}")
        if bprop is not None and not callable(bprop):
            raise operator_error(TypeError, f"bprop must be a function, not {bprop!r}")
        if out_shape is None or out_dtype is None:
            raise operator_error(TypeError, "needs both out_shape and out_dtype")
        self.func, self.out_shape, self.out_dtype = func, out_shape, out_dtype
        self.func_type, self.bprop = func_type, bprop

    def _guarded_for(self, inputs: tuple[Tensor, ...], is_effect: bool) -> _Guarded:
        shapes, dtypes = self.out_shape, self.out_dtype
        shapes = shapes(*(list(x.shape) for x in inputs)) if callable(shapes) else shapes
        if callable(dtypes) and not isinstance(dtypes, type):
            dtypes = dtypes(*(x.dtype for x in inputs))
        if not (is_tuple := isinstance(dtypes, tuple | list)):
            shapes, dtypes = [shapes], [dtypes]
        if not isinstance(shapes, tuple | list) or len(shapes) != len(dtypes):
            raise operator_error(ValueError, f"out_dtype gives {len(dtypes)} results, but out_shape gives {shapes!r}")
        types = tuple(zip(map(_shape_from, shapes), map(_to_numpy, dtypes), strict=True))
        return _Guarded(self.func, types, is_tuple, _next_place() if is_effect or not types else None)

    def __call__(self, *operands: Any) -> Any:
        """Return a tensor, or a tuple of them if `out_dtype` gives a tuple."""
        inputs = tuple(map(as_tensor, operands))
        is_effect = self.side_effect_io or self.side_effect_mem or self.side_effect_hidden
        guarded, bprop = self._guarded_for(inputs, is_effect), self.bprop

        def forward(*inputs: Tensor) -> Any:
            results = call(host, inputs, is_effect, function=guarded, types=guarded.types)
            return tuple(results) if guarded.is_tuple else results[0]

        if bprop is not None and guarded.types and state.recording and state.recording.is_differentiating:
            return with_bprop(f"the bprop of {guarded}", forward, bprop, inputs)
        return forward(*inputs)

    def get_bprop(self) -> Callable[..., Any] | None:
        """Return the function that gives the gradients."""
        return self.bprop
