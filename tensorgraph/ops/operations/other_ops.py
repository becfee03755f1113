"""Loops, printing, hooks and calls of Python, as classes."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...dtype import _to_numpy
from ...errors import operator_error
from ...frontend.functional import loops
from ...frontend.functional.backward import with_hook
from ...frontend.tensor.promotion import as_tensor
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...operators.host import call_host
from .._built_in import BuiltIn

__all__ = ["ForiLoop", "HookBackward", "InsertGradientOf", "Partial", "Print", "PyFunc", "Scan", "WhileLoop"]


class WhileLoop(BuiltIn):
    """A `while` loop whose body is traced and compiled once."""

    def __call__(self, cond_func: Callable[[Any], Any], loop_func: Callable[[Any], Any], init_val: Any) -> Any:
        """Apply `loop_func` to the value for as long as `cond_func` of it holds."""
        return loops.while_loop(cond_func, loop_func, init_val)


class ForiLoop(BuiltIn):
    """A `for` loop over a range, whose body is traced and compiled once, whatever `unroll` says."""

    def __call__(
        self, lower: Any, upper: Any, loop_func: Callable[..., Any], init_val: Any, unroll: bool = True
    ) -> Any:
        """Apply `loop_func(index, value)` for each index in range(lower, upper). The bounds may be tensors."""
        return loops.fori_loop(lower, upper, loop_func, init_val)


class Scan(BuiltIn):
    """A loop over the elements of a sequence, whose body is traced and compiled once, whatever `unroll` says."""

    def __call__(
        self, loop_func: Callable[..., Any], init: Any, xs: Any, length: int | None = None, unroll: bool = True
    ) -> tuple[Any, Any]:
        """Apply `carry, y = loop_func(carry, x)` to each x, and return the last carry and all y.

        Those come as one tensor if each is a tensor and `xs` is a tensor or None, and otherwise as a list.
        """
        return loops.scan(loop_func, init, xs, length)


class Print(BuiltIn):
    """Prints each operand on a line of its own, on every call."""

    def __call__(self, *values: Any) -> None:
        """Print."""
        print(*(repr(value) if isinstance(value, Tensor) else value for value in map(_without_name, values)), sep="\n")


def _without_name(value: Any) -> Any:
    return Tensor(value) if isinstance(value, Tensor) else value


class InsertGradientOf(BuiltIn):
    """Returns its operand, whose gradient passes through `f`."""

    def __init__(self, f: Callable[[Tensor], Any]) -> None:
        if not callable(f):
            raise operator_error(TypeError, f"expected a function, not {type(f).__name__}")
        self.f = f

    def __call__(self, x: Tensor) -> Tensor:
        """Return x."""
        return with_hook([as_tensor(x)], lambda gradients: self.f(gradients[0]))[0]


class HookBackward(BuiltIn):
    """Returns its operands. `hook_fn` gets a tuple of their gradients, and may return others."""

    def __init__(self, hook_fn: Callable[[tuple[Tensor, ...]], Any], cell_id: str = "") -> None:
        if not callable(hook_fn):
            raise operator_error(TypeError, f"expected a function, not {type(hook_fn).__name__}")
        self.hook_fn = hook_fn

    def __call__(self, *inputs: Tensor) -> Any:
        """Return the operand, or a tuple of several."""
        hooked = with_hook(list(map(as_tensor, inputs)), self.hook_fn)
        return hooked[0] if len(hooked) == 1 else tuple(hooked)


class Partial(BuiltIn):
    """Binds the first arguments of a function, and any by keyword."""

    def __call__(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Callable[..., Any]:
        """Return the function of the other arguments."""
        return functools.partial(function, *args, **kwargs)


class PyFunc(BuiltIn):
    """Runs a function of NumPy arrays on every call, in either mode. It has no gradient."""

    def __init__(
        self,
        fn: Callable[..., Any],
        in_types: Sequence[Any],
        in_shapes: Sequence[Sequence[int]],
        out_types: Sequence[Any],
        out_shapes: Sequence[Sequence[int]],
        stateful: bool = True,
    ) -> None:
        if len(in_types) != len(in_shapes) or len(out_types) != len(out_shapes):
            raise operator_error(ValueError, "needs one shape for each type")
        self.fn = fn
        self._takes = tuple(zip(map(tuple, in_shapes), map(_to_numpy, in_types), strict=True))
        self._gives = tuple(zip(map(tuple, out_shapes), map(_to_numpy, out_types), strict=True))

    def __call__(self, *inputs: Any) -> tuple[Tensor, ...]:
        """Return a tuple of the function's results."""
        tensors = list(map(as_tensor, inputs))
        if (given := tuple((x.shape, dtype_of(x)) for x in tensors)) != self._takes:
            raise operator_error(TypeError, f"was declared to take {self._takes}, not {given}")
        function = self.fn

        def on_copies(*arrays: np.ndarray) -> Any:  # It must not write to arrays that tensors hold.
            return function(*(array.copy() for array in arrays))

        return tuple(call_host(on_copies, tensors, self._gives, is_effect=True))
