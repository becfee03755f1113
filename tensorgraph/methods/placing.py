"""The methods that pick and place elements."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import Any

from ..errors import operator_error
from ..frontend.tensor.dispatch import write
from ..frontend.tensor.parameter import retype
from ..frontend.tensor.promotion import Operand, as_tensor, in_dtype
from ..frontend.tensor.tensor import Tensor, dtype_of
from ..operators.arguments import either, integer, one_axis, one_of
from ..operators.index import gathering, indexing, scatter_updates, scattering
from ..operators.math import logic
from ..operators.shape import arranging, creation, diagonals, movement


class PlacingMethods:
    """A part of Tensor. MindSpore gives several of these methods two forms, which their arguments tell apart."""

    __slots__ = ()

    def take(
        self: Any, indices: Any = None, axis: int | None = None, mode: str = "clip", *, index: Any = None
    ) -> Tensor:
        """Pick along an axis, by default of the flattened tensor. Indices out of range "clip", "wrap" or "raise"."""
        return gathering.take_with_mode(self, either(indices=indices, index=index), axis, mode)

    def gather(self: Any, *args: Any, **kwargs: Any) -> Tensor:
        """Given (dim, index), pick elements; given (input_indices, axis, batch_dims=0), slices."""
        function: Any = gathering.gather_elements if _starts_with_dim(args, kwargs) else gathering.gather
        return function(self, *args, **kwargs)

    def index_select(self: Any, axis: Any = None, index: Any = None, *, dim: Any = None) -> Tensor:
        """Return the slices along `axis` or `dim` that a vector of indices names."""
        return gathering.index_select(self, either(0, axis=axis, dim=dim), index)

    def select(self: Any, *args: Any, **kwargs: Any) -> Tensor:
        """Given (dim, index), return that slice; given (condition, y), do as `where`."""
        return _slice_at(self, *args, **kwargs) if _starts_with_dim(args, kwargs) else self.where(*args, **kwargs)

    def scatter(self: Any, dim: Any = None, index: Any = None, src: Any = None, *, axis: Any = None) -> Tensor:
        """Return a copy with `src` in place of what `gather_elements` would pick."""
        return scattering.scatter(self, either(0, axis=axis, dim=dim), index, src)

    def scatter_add(self: Any, *args: Any, **kwargs: Any) -> Tensor:
        """In a copy, given (dim, index, src), add to elements; given (indices, updates), do as `tensor_scatter_add`."""
        function: Any = _elements_added if _starts_with_dim(args, kwargs) else scattering.tensor_scatter_add
        return function(self, *args, **kwargs)

    def index_add(self: Any, *args: Any, **kwargs: Any) -> Tensor:
        """Given (dim, index, source, alpha=1), add to slices of a copy; given (indices, y, axis), of this tensor."""
        function: Any = _slices_added if _starts_with_dim(args, kwargs) else scatter_updates.index_add
        return function(self, *args, **kwargs)

    def itemset(self: Any, *args: Any) -> Tensor:
        """Return a copy with one element set: given (value), (flat position, value) or (coordinates, value)."""
        if len(args) != 2 and (len(args), self.size) != (1, 1):
            raise operator_error(ValueError, f"takes a position and a value for shape {self.shape}")
        position = args[0] if len(args) == 2 else 0
        if isinstance(position, tuple) and len(position) != self.ndim:
            raise operator_error(ValueError, f"position {position} names no single element of shape {self.shape}")
        target = self if isinstance(position, tuple) else self.ravel()
        return movement.reshape(indexing.updated(target, position, args[-1]), self.shape)

    # In place: these give the tensor a new value, and return it.

    def copy_(self: Any, src: Operand, non_blocking: bool = False) -> Tensor:
        """Take the elements of `src`, which is broadcast and converted as needed."""
        return _become(self, movement.broadcast_to(in_dtype(src, dtype_of(self)), self.shape))

    def assign_value(self: Any, value: Operand) -> Tensor:
        """Take the elements of another tensor, as `copy_` does; and its shape too, if it does not broadcast."""
        source = in_dtype(value, dtype_of(self))
        pairs = zip(reversed(source.shape), reversed(self.shape), strict=False)
        if source.ndim <= self.ndim and all(extent in (1, own) for extent, own in pairs):
            return self.copy_(source)
        retype(self, source)
        return self

    def fill_(self: Any, value: Operand) -> Tensor:
        """Put one value everywhere."""
        return _become(self, creation.full_like(self, value))

    def zero_(self: Any) -> Tensor:
        """Put zeros everywhere."""
        return self.fill_(0)

    def fill_diagonal_(self: Any, fill_value: Operand, wrap: bool = False) -> Tensor:
        """Put a value where all coordinates are equal."""
        return _become(self, diagonals.fill_diagonal(self, fill_value, wrap))

    def masked_fill_(self: Any, mask: Operand, value: Operand) -> Tensor:
        """Put a value where the mask holds."""
        return _become(self, logic.masked_fill(self, movement.broadcast_to(mask, self.shape), value))

    def masked_scatter_(self: Any, mask: Operand, source: Operand) -> Tensor:
        """Put the elements of `source`, in order, where the mask holds."""
        return _become(self, scattering.masked_scatter(self, mask, source))

    def scatter_(
        self: Any, dim: int, index: Operand, src: Any = None, *, value: Any = None, reduce: str | None = None
    ) -> Tensor:
        """Put `src` or `value` at what `gather_elements` would pick, or "add" it there, or "multiply" by it."""
        combines = {"none": "set", "add": "add", "multiply": "mul"}
        combine = combines[one_of(reduce or "none", "reduce", *combines)]
        return _become(self, scattering.scatter_elements(self, dim, index, either(src=src, value=value), combine))

    def scatter_add_(self: Any, dim: int, index: Operand, src: Operand) -> Tensor:
        """Add `src` to what `gather_elements` would pick."""
        return _become(self, _elements_added(self, dim, index, src))

    def index_add_(self: Any, dim: int, index: Operand, source: Operand, *, alpha: float = 1) -> Tensor:
        """Add `alpha * source` to the slices along an axis that `index` names."""
        return _become(self, _slices_added(self, dim, index, source, alpha=alpha))

    def index_copy_(self: Any, dim: int, index: Operand, tensor: Operand) -> Tensor:
        """Put a tensor in the slices along an axis that `index` names."""
        return _become(self, scattering.scatter_slices(self, index, tensor, "set", dim))

    def index_fill_(self: Any, dim: int, index: Operand, value: Operand) -> Tensor:
        """Put one value in the slices along an axis that `index` names."""
        return _become(self, scattering.index_fill(self, dim, index, value))

    def index_put_(self: Any, indices: Sequence[Operand], values: Operand, accumulate: bool = False) -> Tensor:
        """Put values at, or add them to, `self[indices]`."""
        return _become(self, scattering.index_put(self, indices, values, accumulate))

    def put_(self: Any, index: Operand, source: Operand, accumulate: bool = False) -> Tensor:
        """Put values at, or add them to, positions of the flattened tensor."""
        flat = scattering.index_put(self.ravel(), [arranging.ravel(index)], arranging.ravel(source), accumulate)
        return _become(self, movement.reshape(flat, self.shape))


def _become(x: Tensor, result: Tensor) -> Tensor:
    write(x, result)
    return x


def _starts_with_dim(args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    return "dim" in kwargs or (bool(args) and isinstance(args[0], numbers.Integral))


def _slice_at(x: Tensor, dim: int, index: int) -> Tensor:
    return x[(slice(None),) * one_axis(dim, x.shape) + (integer(index, "index"),)]


def _elements_added(x: Tensor, dim: int, index: Operand, src: Operand) -> Tensor:
    return scattering.scatter_elements(x, dim, index, src, "add")


def _slices_added(x: Tensor, dim: int, index: Operand, source: Operand, *, alpha: float = 1) -> Tensor:
    return scattering.scatter_slices(x, index, source if alpha == 1 else as_tensor(source) * alpha, "add", dim)
