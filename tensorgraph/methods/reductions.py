"""The methods that reduce, accumulate and sort."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Sequence
from typing import Any

from ..errors import operator_error
from ..frontend.tensor.extremes import Extremes
from ..frontend.tensor.promotion import INT32, Operand
from ..frontend.tensor.tensor import Tensor, dtype_of
from ..kernels.language.dtypes import is_floating
from ..operators.arguments import Axes, axis_options, either, sizes, spread_out
from ..operators.math import cumulative, reductions, sorting, statistics
from ..operators.shape import movement


class ReductionMethods:
    """A part of Tensor. A method is written out only where its arguments differ from its function's."""

    __slots__ = ()

    def sum(self: Any, axis: Axes = None, *args: Any, **options: Any) -> Tensor:
        """Return the sum. After the axis comes `keepdims`; or `dtype`, `keepdims` and `initial`."""
        if args and not isinstance(args[0], bool):
            options["dtype"], args = args[0], args[1:]
            if len(args) == 2:
                options["initial"], args = args[1], args[:1]
        return reductions.sum(self, axis, *args, **options)

    def max(self: Any, *args: Any, **options: Any) -> Any:
        """Return the largest element; for `max(dim[, keepdim])` or with `return_indices`, its position too."""
        return _extreme(self, reductions.amax, reductions.max, args, options)

    def min(self: Any, *args: Any, **options: Any) -> Any:
        """Return the smallest element; for `min(dim[, keepdim])` or with `return_indices`, its position too."""
        return _extreme(self, reductions.amin, reductions.min, args, options)

    def argmax_with_value(self: Any, axis: int = 0, keep_dims: bool = False) -> tuple[Tensor, Tensor]:
        """Return the largest element and its first position."""
        return reductions.max(self, axis, keep_dims)

    def argmin_with_value(self: Any, axis: int = 0, keep_dims: bool = False) -> tuple[Tensor, Tensor]:
        """Return the smallest element and its first position."""
        return reductions.min(self, axis, keep_dims)

    def var(self: Any, *args: Any, **options: Any) -> Tensor:
        """Return the variance, as `var(axis, ddof=0, keepdims)` or as `var(dim, *, correction=1, keepdim)`."""
        return reductions.var(self, *args, **_with_ddof(args, options, "dim"))

    def std(self: Any, *args: Any, **options: Any) -> Tensor:
        """Return the square root of `var`. As in MindSpore, `dim=` alone leaves it biased."""
        return reductions.std(self, *args, **_with_ddof(args, options))

    def count_nonzero(
        self: Any, axis: Axes = None, keep_dims: bool = False, dtype: Any = None, **aliases: Any
    ) -> Tensor:
        """Count the elements that are not zero, by default as int32."""
        return statistics.count_nonzero(self, *axis_options(axis, keep_dims, aliases), dtype)

    def sum_to_size(self: Any, *size: Any) -> Tensor:
        """Sum down to a shape that broadcasts to this tensor's."""
        shape = sizes(spread_out(size), "size")
        extra = self.ndim - len(shape)
        if extra < 0 or builtins.any(new not in (1, old) for new, old in zip(shape, self.shape[extra:], strict=True)):
            raise operator_error(ValueError, f"shape {shape} does not broadcast to {self.shape}")
        axes = [axis for axis in range(self.ndim) if axis < extra or shape[axis - extra] == 1]
        return movement.reshape(reductions.sum(self, axes) if axes else self, shape)

    def cumsum(self: Any, axis: int | None = None, dtype: Any = None, *, dim: int | None = None) -> Tensor:
        """Return the running sums along an axis, by default of all elements. Narrow integers add up as int32."""
        axis = either(axis=axis, dim=dim)
        if dtype is None and not is_floating(dtype_of(self)) and self.itemsize < 4:
            dtype = INT32
        return cumulative.cumsum(self.ravel() if axis is None else self, 0 if axis is None else axis, dtype)

    def sort(
        self: Any, axis: int | None = None, descending: bool = False, stable: bool = False, *, dim: int | None = None
    ) -> tuple[Tensor, Tensor]:
        """Sort an axis, by default the last, always stably. Return the elements and their int32 positions."""
        return sorting.sort(self, either(-1, axis=axis, dim=dim), descending)

    def argsort(
        self: Any, axis: int | None = None, descending: bool = False, stable: bool = False, *, dim: int | None = None
    ) -> Tensor:
        """Return the int32 positions that sort an axis, by default the last, always stably."""
        return sorting.argsort(self, either(-1, axis=axis, dim=dim), descending)

    def median(self: Any, axis: Any = None, keepdims: bool = False, **aliases: Any) -> tuple[Tensor, Tensor]:
        """Return the lower median along an axis, by default the last, and its position."""
        axis, keepdims = axis_options(axis, keepdims, aliases)
        return sorting.median(self, -1 if axis is None else axis, keepdims)

    def searchsorted(self: Any, v: Operand, side: str = "left", sorter: Operand | None = None) -> Tensor:
        """Return where each value belongs in this sorted tensor."""
        return sorting.searchsorted(self, v, side=side, sorter=sorter)


def _with_ddof(args: Sequence[Any], options: dict[str, Any], *marks: str) -> dict[str, Any]:
    """Recognize the form that is unbiased by default: by `correction`, `keepdim` or one of some more keywords."""
    if len(args) < 2 and "ddof" not in options and not options.keys().isdisjoint({"correction", "keepdim", *marks}):
        options["ddof"] = options.pop("correction", 1)
    return options


def _extreme(
    x: Tensor,
    alone: Callable[..., Any],
    with_position: Callable[..., Any],
    args: Sequence[Any],
    options: dict[str, Any],
) -> Any:
    """Choose between MindSpore's forms: (dim, keepdim) gives positions too; (axis, keepdims), only on request."""
    names_dim = "dim" in options or (bool(args) and isinstance(args[0], int) and options.keys() <= {"keepdim"})
    if "return_indices" in options:
        return (with_position if options.pop("return_indices") else alone)(x, *args, **options)
    return Extremes(with_position(x, *args, **options)) if names_dim else alone(x, *args, **options)
