"""The functions that move, pick and place elements, with `dim` for the axis."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..frontend.tensor.promotion import Operand, as_tensor
from ..frontend.tensor.tensor import Tensor
from ..frontend.tensor.views import viewing
from ..operators.arguments import Axes, integer
from ..operators.index import gathering, scattering
from ..operators.shape import arranging, diagonals, movement


def clone(input: Operand) -> Tensor:
    """Return the same elements, in memory of their own."""
    return arranging.deepcopy(input)


def flatten(input: Operand, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """Merge the axes from start_dim to end_dim, by default all."""
    return movement.flatten(input, start_dim=start_dim, end_dim=end_dim)


def squeeze(input: Operand, dim: Axes = None) -> Tensor:
    """Remove those of the axes, by default all, that have extent 1."""
    return movement.squeeze(input, dim)


@viewing
def transpose(input: Operand, dim0: int, dim1: int) -> Tensor:
    """Exchange two axes."""
    return movement.swapaxes(input, dim0, dim1)


@viewing
def permute(input: Operand, dims: Sequence[int]) -> Tensor:
    """Put the axes in this order."""
    return arranging.permute(input, dims)


@viewing
def narrow(input: Operand, dim: int, start: int, length: int) -> Tensor:
    """Return `length` positions along an axis, from `start`, which may count from the end."""
    return arranging.narrow(input, dim, start, length)


@viewing
def select(input: Operand, dim: int, index: int) -> Tensor:
    """Return one slice along an axis."""
    return as_tensor(input).select(dim=dim, index=index)


def cat(tensors: Sequence[Operand], dim: int = 0) -> Tensor:
    """Join tensors along an existing axis. An empty vector, as a cache starts with, goes with any rank."""
    if isinstance(tensors, tuple | list) and any(getattr(x, "ndim", 0) > 1 for x in tensors):
        tensors = [x for x in tensors if getattr(x, "shape", None) != (0,)]
    return movement.concat(tensors, dim)


def stack(tensors: Sequence[Operand], dim: int = 0) -> Tensor:
    """Join tensors of one shape along a new axis."""
    return movement.stack(tensors, dim)


def split(tensor: Operand, split_size_or_sections: int | Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    """Cut into pieces of one size, of which the last may be shorter, or of the listed sizes."""
    return movement.split(tensor, split_size_or_sections, dim)


def chunk(input: Operand, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    """Cut into at most `chunks` pieces of one size, of which the last may be shorter."""
    return movement.chunk(input, chunks, dim)


def repeat_interleave(
    input: Operand, repeats: Any, dim: int | None = None, *, output_size: int | None = None
) -> Tensor:
    """Repeat each slice along an axis, by default each element. If given, `output_size` must be the new extent."""
    return as_tensor(input).repeat_interleave(repeats, dim, output_size=output_size)


def diag(input: Operand, diagonal: int = 0) -> Tensor:
    """Lay a vector along a diagonal, or return that diagonal of a matrix."""
    return diagonals.diag(input, integer(diagonal, "diagonal"))


def index_select(input: Operand, dim: int, index: Operand) -> Tensor:
    """Return the slices along an axis that a vector of indices names."""
    return gathering.index_select(input, dim, index)


def index_add(input: Operand, dim: int, index: Operand, source: Operand, *, alpha: float = 1) -> Tensor:
    """In a copy of the input, add `alpha * source` to the slices along an axis that `index` names."""
    return as_tensor(input).index_add(dim=dim, index=index, source=source, alpha=alpha)


def scatter(input: Operand, dim: int, index: Operand, src: Operand) -> Tensor:
    """Return the input with a tensor or a number in place of what `gather` would pick."""
    return scattering.scatter(input, dim, index, src)


def scatter_add(input: Operand, dim: int, index: Operand, src: Operand) -> Tensor:
    """Return the input with `src` added to what `gather` would pick."""
    return scattering.scatter_elements(input, dim, index, src, "add")
