"""The methods that rearrange, pick and place elements."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..errors import operator_error
from ..functions import movement
from ..functions.arguments import spread_out

if TYPE_CHECKING:
    from .._tensor import Tensor


class ArrayMethods:
    """A part of Tensor. A method is written out only where its arguments differ from its function's."""

    __slots__ = ()

    expand_dims = movement.expand_dims
    unsqueeze = movement.unsqueeze
    squeeze = movement.squeeze
    swapaxes = movement.swapaxes
    tile = movement.tile
    flip = movement.flip

    def reshape(self: Any, *extents: Any, shape: Any = None) -> Tensor:
        """Arrange the same elements in another shape, given whole or extent by extent."""
        return movement.reshape(self, spread_out(extents if shape is None else (*extents, shape)))

    view = reshape

    def broadcast_to(self: Any, *shape: Any) -> Tensor:
        """Repeat along new leading axes and axes of extent 1."""
        return movement.broadcast_to(self, spread_out(shape))

    def expand_as(self: Any, other: Tensor) -> Tensor:
        """Broadcast to another tensor's shape."""
        return movement.broadcast_to(self, other.shape)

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

    def t(self: Any) -> Tensor:
        """Transpose a matrix."""
        if self.ndim > 2:
            raise operator_error(ValueError, f"needs at most two axes, not shape {self.shape}")
        return self.T

    def split(self: Any, split_size: Any, axis: Any = None, **aliases: Any) -> tuple[Tensor, ...]:
        """Cut along `axis` or `dim`, by default the first, into pieces of one size or of the listed sizes."""
        return movement.split(self, split_size, _axis_or_dim(axis, **aliases))

    def chunk(self: Any, chunks: int, axis: Any = None, **aliases: Any) -> tuple[Tensor, ...]:
        """Cut along `axis` or `dim`, by default the first, into at most `chunks` pieces."""
        return movement.chunk(self, chunks, _axis_or_dim(axis, **aliases))

    def ravel(self: Any) -> Tensor:
        """Return the elements along one axis."""
        return movement.reshape(self, self.size)


def _axis_or_dim(axis: Any, dim: Any = None) -> Any:
    if axis is not None and dim is not None:
        raise operator_error(TypeError, "takes axis or dim, not both")
    return next(given for given in (axis, dim, 0) if given is not None)
