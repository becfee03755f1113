"""The methods that make and rearrange tensors."""

from __future__ import annotations

import math
from typing import Any

from ..dtype import Type
from ..errors import operator_error
from ..frontend.tensor.promotion import Operand
from ..frontend.tensor.tensor import Tensor, dtype_of
from ..frontend.tensor.views import viewing
from ..kernels.language.dtypes import kind_of
from ..operators.arguments import check_device, either, one_axis, sizes, spread_out
from ..operators.composition import operator
from ..operators.index import gathering
from ..operators.shape import arranging, creation, diagonals, movement, paddings, reinterpreting


class ArrayMethods:
    """A part of Tensor. A method is written out only where its arguments differ from its function's."""

    __slots__ = ()

    @operator
    def reshape(self: Any, *extents: Any, shape: Any = None) -> Tensor:
        """Arrange the same elements in another shape, given whole or extent by extent."""
        return movement.reshape(self, spread_out(extents if shape is None else (*extents, shape)))

    @viewing
    def view(self: Any, *extents: Any, shape: Any = None, dtype: Any = None) -> Tensor:
        """Do as `reshape`; or, given a dtype, return a copy in which the same bytes are read as that."""
        if len(extents) == 1 and isinstance(extents[0], Type):
            dtype = either(extents=extents[0], dtype=dtype)
            extents = ()
        if dtype is None:
            return self.reshape(*extents) if shape is None else self.reshape(*extents, shape=shape)
        if extents or shape is not None:
            raise operator_error(TypeError, "takes a shape or a dtype, not both")
        return reinterpreting.reinterpret(self, dtype)

    def broadcast_to(self: Any, *extents: Any, shape: Any = None, size: Any = None) -> Tensor:
        """Repeat along new leading axes and axes of extent 1."""
        wanted = either((), extents=spread_out(extents or (None,)), shape=shape, size=size)
        return movement.broadcast_to(self, wanted)

    expand = broadcast_to

    def expand_as(self: Any, other: Any = None, *, x: Any = None) -> Tensor:
        """Broadcast to another tensor's shape."""
        return arranging.expand_as(self, either(other=other, x=x))

    def squeeze(self: Any, *axes: Any, axis: Any = None, dim: Any = None) -> Tensor:
        """Remove those of the axes, by default all, that have extent 1."""
        return movement.squeeze(self, either(axes=spread_out(axes or (None,)), axis=axis, dim=dim))

    def tile(self: Any, *counts: Any, dims: Any = None, reps: Any = None) -> Tensor:
        """Repeat the whole tensor, so many times along each of its last axes."""
        return movement.tile(self, either(counts=spread_out(counts or (None,)), dims=dims, reps=reps))

    @viewing
    @operator
    def permute(self: Any, *axes: Any, dims: Any = None) -> Tensor:
        """Put the axes in this order."""
        return movement.transpose(self, spread_out(axes) if dims is None else either(axes=axes or None, dims=dims))

    @viewing
    @operator
    def transpose(self: Any, *axes: Any, dim0: int | None = None, dim1: int | None = None) -> Tensor:
        """Reverse the axes; or exchange two; or, given a sequence or more than two, put them in that order."""
        if named := [axis for axis in (dim0, dim1) if axis is not None]:
            axes = (*axes, *named)
            if len(axes) != 2 or dim1 is None:
                raise operator_error(TypeError, "takes dim0 and dim1 together, and no other axes with them")
        return (
            movement.swapaxes(self, *axes) if len(axes) == 2 else movement.transpose(self, spread_out(axes or (None,)))
        )

    def flatten(self: Any, start_dim: int = 0, end_dim: int = -1, order: str = "C") -> Tensor:
        """Merge the axes from start_dim to end_dim, by default all."""
        if isinstance(start_dim, str):  # MindSpore 1.7 takes the order first.
            start_dim, order = 0, start_dim
        return movement.flatten(self, order, start_dim=start_dim, end_dim=end_dim)

    @property
    @viewing
    def mT(self: Any) -> Tensor:  # noqa: N802
        """The tensor with its last two axes exchanged."""
        return movement.swapaxes(self, -2, -1)

    @property
    def mH(self: Any) -> Tensor:  # noqa: N802
        """The conjugate of `mT`."""
        return self.mT.conj() if self.is_complex() else self.mT

    @property
    def H(self: Any) -> Tensor:  # noqa: N802
        """The conjugate transpose of a matrix."""
        return arranging.t(self).conj() if self.is_complex() else arranging.t(self)

    def split(
        self: Any, split_size: Any = None, axis: Any = None, *, dim: Any = None, split_size_or_sections: Any = None
    ) -> tuple[Tensor, ...]:
        """Cut along `axis` or `dim`, by default the first, into pieces of one size or of the listed sizes."""
        pieces = either(split_size=split_size, split_size_or_sections=split_size_or_sections)
        return movement.split(self, pieces, either(0, axis=axis, dim=dim))

    def chunk(self: Any, chunks: int, axis: Any = None, *, dim: Any = None) -> tuple[Tensor, ...]:
        """Cut along `axis` or `dim`, by default the first, into at most `chunks` pieces."""
        return movement.chunk(self, chunks, either(0, axis=axis, dim=dim))

    @viewing
    def narrow(self: Any, dim: Any = None, start: Any = None, length: Any = None, *, axis: Any = None) -> Tensor:
        """Return `length` positions along `dim` or `axis`, from `start`."""
        return arranging.narrow(self, either(0, axis=axis, dim=dim), start, length)

    def diagonal(self: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, **aliases: int) -> Tensor:
        """Replace two axes, which may also be given as dim1 and dim2, by a last one along one of their diagonals."""
        return diagonals.diagonal(self, offset, **{"dim1": axis1, "dim2": axis2, **aliases})

    def repeat(self: Any, *counts: Any, repeats: Any = None, axis: int | None = None) -> Tensor:
        """Repeat the whole tensor along each axis. Given `axis`, repeat each slice in its place, as in 1.7."""
        wanted = sizes(either((), counts=spread_out(counts or (None,)), repeats=repeats), "repeats")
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
        return movement.reshape(paddings.pad(self.ravel(), (0, math.prod(shape) - self.size)), shape)

    def reverse_sequence(self: Any, seq_lengths: Operand, seq_dim: int = 0, batch_dim: int = 0) -> Tensor:
        """Reverse the first seq_lengths[i] positions along `seq_dim`, for each i along `batch_dim`."""
        return gathering.reverse_sequence(self, seq_lengths, seq_dim, batch_dim)

    def new_full(self: Any, size: Any, fill_value: Operand, *, dtype: Any = None) -> Tensor:
        """Return one value everywhere, by default in this tensor's dtype."""
        return creation.full(size, fill_value, dtype=self.dtype if dtype is None else dtype)

    def new_zeros(self: Any, size: Any, dtype: Any = None) -> Tensor:
        """Return zeros, by default in this tensor's dtype."""
        return self.new_full(size, 0, dtype=dtype)

    def new_empty(self: Any, size: Any, dtype: Any = None, *, device: str | None = None) -> Tensor:
        """Return a tensor to be filled later, by default in this tensor's dtype. It holds zeros."""
        check_device(device)
        return self.new_zeros(size, dtype)

    def new_ones(self: Any, size: Any, dtype: Any = None) -> Tensor:
        """Return ones, by default in this tensor's dtype."""
        return self.new_full(size, 1, dtype=dtype)

    def type(self: Any, dtype: Any = None) -> Any:
        """Convert to a dtype; or, given none, return the name of this tensor's."""
        return str(self.dtype) if dtype is None else creation.cast(self, dtype)

    def byte(self: Any) -> Tensor:
        """Convert to uint8."""
        return creation.cast(self, "uint8")

    def short(self: Any) -> Tensor:
        """Convert to int16."""
        return creation.cast(self, "int16")

    def is_signed(self: Any) -> bool:
        """Tell whether the dtype has negative values."""
        return kind_of(dtype_of(self)) in "ifc"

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

    @property
    @viewing
    def T(self: Any) -> Tensor:  # noqa: N802
        """The tensor with its axes reversed."""
        return movement.transpose(self)
