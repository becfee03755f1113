"""The methods that rearrange, pick and place elements."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..dispatch import dtype_of, write
from ..errors import operator_error
from ..functions import (
    arranging,
    creation,
    diagonals,
    filtering,
    gathering,
    indexing,
    logic,
    movement,
    patches,
    scattering,
    updating,
)
from ..functions.arguments import integer, one_axis, sizes, spread_out
from ..functions.options import one_of
from ..functions.promotion import Operand, as_tensor, in_dtype

if TYPE_CHECKING:
    from .._tensor import Tensor


class ArrayMethods:
    """A part of Tensor. A method is written out only where its arguments differ from its function's."""

    __slots__ = ()

    expand_dims = movement.expand_dims
    unsqueeze = movement.unsqueeze
    swapaxes = movement.swapaxes
    flip = movement.flip
    movedim = moveaxis = arranging.movedim
    swapdims = arranging.swapdims
    t = arranging.t
    ravel = arranging.ravel
    view_as = reshape_as = arranging.view_as
    expand_as = arranging.expand_as
    reverse = arranging.reverse
    fliplr = arranging.fliplr
    flipud = arranging.flipud
    roll = arranging.roll
    rot90 = arranging.rot90
    unbind = arranging.unbind
    tensor_split = arranging.tensor_split
    hsplit = arranging.hsplit
    vsplit = arranging.vsplit
    dsplit = arranging.dsplit
    tril = diagonals.tril
    triu = diagonals.triu
    diag = diagonals.diag
    diagflat = diagonals.diagflat
    diagonal_scatter = diagonals.diagonal_scatter
    fill_diagonal = diagonals.fill_diagonal
    nonzero = filtering.nonzero
    argwhere = filtering.argwhere
    masked_select = filtering.masked_select
    unique_consecutive = filtering.unique_consecutive
    unique_with_pad = filtering.unique_with_pad
    gather_elements = gathering.gather_elements
    gather_nd = gathering.gather_nd
    choose = gathering.choose
    unfold = patches.unfold
    fold = patches.fold
    col2im = patches.col2im
    index_fill = scattering.index_fill
    index_put = scattering.index_put
    masked_scatter = scattering.masked_scatter
    select_scatter = scattering.select_scatter
    slice_scatter = scattering.slice_scatter
    inplace_update = scattering.inplace_update
    unsorted_segment_max = scattering.unsorted_segment_max
    unsorted_segment_min = scattering.unsorted_segment_min
    unsorted_segment_prod = scattering.unsorted_segment_prod
    unique = filtering.sorted_unique
    fill = fills = creation.fills
    clone = arranging.deepcopy
    nelement = movement.size
    ndimension = movement.rank
    scatter_sub = scattering.tensor_scatter_sub
    scatter_mul = scattering.tensor_scatter_mul
    scatter_div = scattering.tensor_scatter_div
    scatter_max = scattering.tensor_scatter_max
    scatter_min = scattering.tensor_scatter_min

    def reshape(self: Any, *extents: Any, shape: Any = None) -> Tensor:
        """Arrange the same elements in another shape, given whole or extent by extent."""
        return movement.reshape(self, spread_out(extents if shape is None else (*extents, shape)))

    view = reshape

    def broadcast_to(self: Any, *shape: Any) -> Tensor:
        """Repeat along new leading axes and axes of extent 1."""
        return movement.broadcast_to(self, spread_out(shape))

    expand = broadcast_to

    def squeeze(self: Any, *axes: Any, axis: Any = None, dim: Any = None) -> Tensor:
        """Remove those of the axes, by default all, that have extent 1."""
        return movement.squeeze(self, spread_out(axes) if axes else dim if axis is None else axis)

    def tile(self: Any, *counts: Any, dims: Any = None, reps: Any = None) -> Tensor:
        """Repeat the whole tensor, so many times along each of its last axes."""
        return movement.tile(self, spread_out(counts) if counts else reps if dims is None else dims)

    def permute(self: Any, *axes: Any) -> Tensor:
        """Put the axes in this order."""
        return movement.transpose(self, spread_out(axes))

    def transpose(self: Any, *axes: Any) -> Tensor:
        """Reverse the axes; or exchange two; or, given a sequence or more than two, put them in that order."""
        return (
            movement.swapaxes(self, *axes) if len(axes) == 2 else movement.transpose(self, spread_out(axes or (None,)))
        )

    def flatten(self: Any, start_dim: int = 0, end_dim: int = -1, order: str = "C") -> Tensor:
        """Merge the axes from start_dim to end_dim, by default all."""
        if isinstance(start_dim, str):  # MindSpore 1.7 takes the order first.
            start_dim, order = 0, start_dim
        return movement.flatten(self, order, start_dim=start_dim, end_dim=end_dim)

    def split(self: Any, split_size: Any, axis: Any = None, **aliases: Any) -> tuple[Tensor, ...]:
        """Cut along `axis` or `dim`, by default the first, into pieces of one size or of the listed sizes."""
        return movement.split(self, split_size, _axis_or_dim(axis, **aliases))

    def chunk(self: Any, chunks: int, axis: Any = None, **aliases: Any) -> tuple[Tensor, ...]:
        """Cut along `axis` or `dim`, by default the first, into at most `chunks` pieces."""
        return movement.chunk(self, chunks, _axis_or_dim(axis, **aliases))

    def narrow(self: Any, dim: Any = None, start: Any = None, length: Any = None, *, axis: Any = None) -> Tensor:
        """Return `length` positions along `dim` or `axis`, from `start`."""
        return arranging.narrow(self, _axis_or_dim(axis, dim), start, length)

    def diagonal(self: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, **aliases: int) -> Tensor:
        """Replace two axes, which may also be given as dim1 and dim2, by a last one along one of their diagonals."""
        return diagonals.diagonal(self, offset, **{"dim1": axis1, "dim2": axis2, **aliases})

    def repeat(self: Any, *counts: Any, repeats: Any = None, axis: int | None = None) -> Tensor:
        """Repeat the whole tensor along each axis. Given `axis`, repeat each slice in its place, as in 1.7."""
        wanted = sizes(spread_out(counts) if repeats is None else repeats, "repeats")
        if axis is not None:
            return gathering.repeat_interleave(self, wanted, axis)
        if len(wanted) < self.ndim:
            raise operator_error(ValueError, f"repeats {wanted} must have a count for each axis of shape {self.shape}")
        return movement.tile(self, wanted)

    def repeat_interleave(self: Any, repeats: Any, dim: int | None = None, *, output_size: int | None = None) -> Tensor:
        """Repeat each slice along an axis, by default each element. If given, `output_size` must be the new extent."""
        result = gathering.repeat_interleave(self, repeats, dim)
        if output_size not in (None, extent := result.shape[dim or 0]):
            raise operator_error(ValueError, f"the repeats add up to {extent}, not to output_size {output_size}")
        return result

    def resize(self: Any, *new_shape: Any) -> Tensor:
        """Return the elements in another shape, cut short or extended with zeros."""
        shape = sizes(spread_out(new_shape))
        return movement.reshape(movement.pad(self.ravel(), (0, math.prod(shape) - self.size)), shape)

    def reverse_sequence(self: Any, seq_lengths: Operand, seq_dim: int = 0, batch_dim: int = 0) -> Tensor:
        """Reverse the first seq_lengths[i] positions along `seq_dim`, for each i along `batch_dim`."""
        return gathering.reverse_sequence(self, seq_lengths, seq_dim, batch_dim)

    def new_full(self: Any, size: Any, fill_value: Operand, *, dtype: Any = None) -> Tensor:
        """Return one value everywhere, by default in this tensor's dtype."""
        return creation.full(size, fill_value, dtype=self.dtype if dtype is None else dtype)

    def new_zeros(self: Any, size: Any, dtype: Any = None) -> Tensor:
        """Return zeros, by default in this tensor's dtype."""
        return self.new_full(size, 0, dtype=dtype)

    new_empty = new_zeros

    def new_ones(self: Any, size: Any, dtype: Any = None) -> Tensor:
        """Return ones, by default in this tensor's dtype."""
        return self.new_full(size, 1, dtype=dtype)

    # Layout. The elements always lie in C order.

    def contiguous(self: Any) -> Tensor:
        """Return the tensor itself."""
        return self

    def is_contiguous(self) -> bool:
        """Return True."""
        return True

    def stride(self: Any, dim: int | None = None) -> Any:
        """Return how many elements lie between neighbours along one axis, or a list for all."""
        steps = [math.prod(self.shape[axis + 1 :]) for axis in range(self.ndim)]
        return steps if dim is None else steps[one_axis(dim, self.shape)]

    @property
    def strides(self: Any) -> tuple[int, ...]:
        """The bytes between neighbours along each axis."""
        return tuple(step * self.itemsize for step in self.stride())

    # Picking and placing. MindSpore gives several of these two forms, which their arguments tell apart.

    def take(
        self: Any, indices: Any = None, axis: int | None = None, mode: str = "clip", *, index: Any = None
    ) -> Tensor:
        """Pick along an axis, by default of the flattened tensor. Indices out of range "clip", "wrap" or "raise"."""
        return gathering.take_with_mode(self, indices if index is None else index, axis, mode)

    def gather(self: Any, *args: Any, **kwargs: Any) -> Tensor:
        """Given (dim, index), pick elements; given (input_indices, axis, batch_dims=0), slices."""
        function: Any = gathering.gather_elements if _starts_with_dim(args, kwargs) else gathering.gather
        return function(self, *args, **kwargs)

    def index_select(self: Any, axis: Any = None, index: Any = None, *, dim: Any = None) -> Tensor:
        """Return the slices along `axis` or `dim` that a vector of indices names."""
        return gathering.index_select(self, _axis_or_dim(axis, dim), index)

    def select(self: Any, *args: Any, **kwargs: Any) -> Tensor:
        """Given (dim, index), return that slice; given (condition, y), do as `where`."""
        return _slice_at(self, *args, **kwargs) if _starts_with_dim(args, kwargs) else self.where(*args, **kwargs)

    def scatter(self: Any, dim: Any = None, index: Any = None, src: Any = None, *, axis: Any = None) -> Tensor:
        """Return a copy with `src` in place of what `gather_elements` would pick."""
        return scattering.scatter(self, _axis_or_dim(axis, dim), index, src)

    def scatter_add(self: Any, *args: Any, **kwargs: Any) -> Tensor:
        """In a copy, given (dim, index, src), add to elements; given (indices, updates), do as `tensor_scatter_add`."""
        function: Any = _elements_added if _starts_with_dim(args, kwargs) else scattering.tensor_scatter_add
        return function(self, *args, **kwargs)

    def index_add(self: Any, *args: Any, **kwargs: Any) -> Tensor:
        """Given (dim, index, source, alpha=1), add to slices of a copy; given (indices, y, axis), of this tensor."""
        function: Any = _slices_added if _starts_with_dim(args, kwargs) else updating.index_add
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
        return _become(self, scattering.scatter_elements(self, dim, index, value if src is None else src, combine))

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


def _axis_or_dim(axis: Any, dim: Any = None) -> Any:
    if axis is not None and dim is not None:
        raise operator_error(TypeError, "takes axis or dim, not both")
    return next(given for given in (axis, dim, 0) if given is not None)
