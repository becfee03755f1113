"""Writing to Parameters, and cutting gradients."""

from __future__ import annotations

from typing import Any

from ..compiler.ir import primitives as p
from ..errors import operator_error
from ..frontend import tree
from ..frontend.tensor import dispatch
from ..frontend.tensor.dispatch import apply
from ..frontend.tensor.promotion import Operand, as_tensor, convert, joined, promote
from ..frontend.tensor.tensor import Tensor, dtype_of


def _checked_variable(variable: Any) -> Tensor:
    if not isinstance(variable, Tensor):
        raise operator_error(TypeError, f"can write only to a Parameter or a Tensor, not to {type(variable).__name__}")
    return as_tensor(variable)


def assign(variable: Tensor, value: Operand) -> Tensor:
    """Write a value into a Parameter, and return it. The value may widen to the Parameter's dtype, but not narrow.

    No gradient passes through the write.
    """
    dtype = dtype_of(_checked_variable(variable))
    source = promote(variable, value)[1] if isinstance(value, int | float) else as_tensor(value)
    if joined(dtype, dtype_of(source)) != dtype:
        raise operator_error(TypeError, f"cannot write {dtype_of(source)} into {dtype}; convert it with astype")
    if source.shape != variable.shape and not source.size == variable.size == 1:
        raise operator_error(ValueError, f"cannot write shape {source.shape} into shape {variable.shape}")
    result = apply(p.stop_gradient, apply(p.reshape, convert(source, dtype), shape=variable.shape))
    dispatch.write_copy(variable, result)
    return result


def assign_add(variable: Tensor, value: Operand) -> Tensor:
    """Add a value to a Parameter, and return the sum."""
    return assign(variable, _checked_variable(variable) + value)


def assign_sub(variable: Tensor, value: Operand) -> Tensor:
    """Subtract a value from a Parameter, and return the difference."""
    return assign(variable, _checked_variable(variable) - value)


def depend(value: Any, expr: Any) -> Any:
    """Return `value`. Writes happen in program order, so `expr` has taken effect already."""
    return value


def stop_gradient(value: Any) -> Any:
    """Return the same value, through which no gradient passes. Tuples, lists and dicts are handled item by item."""
    return tree.map_leaves(lambda leaf: apply(p.stop_gradient, leaf) if isinstance(leaf, Tensor) else leaf, value)
