"""Picking and placing elements by index, as classes."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from ..._tensor import Tensor
from ...functions import creation, filtering, gathering, scattering, updating
from ...functions.arguments import flag, integer, integers
from ...functions.options import one_of
from ...functions.promotion import Operand, as_tensor
from ..primitive import Primitive, _Direct


class GatherD(_Direct):
    """Pick an element for each one of `index`, which replaces its own coordinate along `dim`."""

    _function = staticmethod(gathering.gather_d)


class GatherNd(_Direct):
    """Pick the elements or slices whose leading coordinates lie along the last axis of `indices`."""

    _function = staticmethod(gathering.gather_nd)


class EmbeddingLookup(_Direct):
    """Return the rows `indices - offset`, and zeros for those that the table does not hold."""

    _function = staticmethod(gathering.embedding_lookup)


class MaskedSelect(_Direct):
    """Return a vector of the elements where the bool mask holds. The two broadcast against each other."""

    _function = staticmethod(filtering.masked_select)


class NonZero(_Direct):
    """Return a row of int64 coordinates for each nonzero element."""

    _function = staticmethod(filtering.argwhere)


class Unique(_Direct):
    """Return the distinct elements in order of first appearance, and where each element is among them."""

    _function = staticmethod(filtering.unique)


class UniqueWithPad(_Direct):
    """Return what `unique` does, with the elements padded by `pad_num` to the size of the input."""

    _function = staticmethod(filtering.unique_with_pad)


class UnravelIndex(_Direct):
    """Return the coordinates of flat positions in a shape, stacked along a first axis."""

    _function = staticmethod(filtering.unravel_index)


class ScatterNd(_Direct):
    """Add updates into zeros of a shape, where `gather_nd` would pick. Bools add up to whether any is true."""

    _function = staticmethod(scattering.scatter_nd)


class TensorScatterUpdate(_Direct):
    """In a copy of the input, put updates at what `gather_nd` would pick."""

    _function = staticmethod(scattering.tensor_scatter_update)


class TensorScatterAdd(_Direct):
    """In a copy of the input, add updates to what `gather_nd` would pick."""

    _function = staticmethod(scattering.tensor_scatter_add)


class TensorScatterSub(_Direct):
    """In a copy of the input, subtract updates from what `gather_nd` would pick."""

    _function = staticmethod(scattering.tensor_scatter_sub)


class TensorScatterMul(_Direct):
    """In a copy of the input, multiply by updates what `gather_nd` would pick."""

    _function = staticmethod(scattering.tensor_scatter_mul)


class TensorScatterDiv(_Direct):
    """In a copy of the input, divide by updates what `gather_nd` would pick."""

    _function = staticmethod(scattering.tensor_scatter_div)


class TensorScatterMax(_Direct):
    """In a copy of the input, raise to at least the updates what `gather_nd` would pick."""

    _function = staticmethod(scattering.tensor_scatter_max)


class TensorScatterMin(_Direct):
    """In a copy of the input, lower to at most the updates what `gather_nd` would pick."""

    _function = staticmethod(scattering.tensor_scatter_min)


class IndexFill(_Direct):
    """Return the input with one value in the slices along an axis that `index` names."""

    _function = staticmethod(scattering.index_fill)


class MaskedScatter(_Direct):
    """Return the input with the elements of `source`, in order, where the mask holds."""

    _function = staticmethod(scattering.masked_scatter)


class UnsortedSegmentSum(_Direct):
    """Add up the slices that have the same id. Those with a negative id are left out."""

    _function = staticmethod(scattering.unsorted_segment_sum)


class UnsortedSegmentProd(_Direct):
    """Multiply the slices that have the same id. Those with a negative id are left out."""

    _function = staticmethod(scattering.unsorted_segment_prod)


class UnsortedSegmentMax(_Direct):
    """Return the largest of the slices that have the same id. An empty segment gets the least finite value."""

    _function = staticmethod(scattering.unsorted_segment_max)


class UnsortedSegmentMin(_Direct):
    """Return the smallest of the slices that have the same id. An empty segment gets the greatest finite value."""

    _function = staticmethod(scattering.unsorted_segment_min)


class Gather(Primitive):
    """Replace an axis by the axes of the indices, of which the first `batch_dims` pair off with the input's."""

    def __init__(self, batch_dims: int = 0) -> None:
        self.batch_dims = integer(batch_dims, "batch_dims")

    def __call__(self, input_params: Operand, input_indices: Operand, axis: int) -> Tensor:
        """Return the picked slices."""
        return gathering.gather(input_params, input_indices, axis, self.batch_dims)


class SparseGatherV2(Gather):
    """The same as `Gather`, with a dense gradient."""


class UniqueConsecutive(Primitive):
    """Keep the first of each run of equal elements, or of slices along `dim`."""

    def __init__(self, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None) -> None:
        self.return_inverse = flag(return_inverse, "return_inverse")
        self.return_counts = flag(return_counts, "return_counts")
        self.dim = dim

    def __call__(self, x: Operand) -> tuple[Tensor, ...]:
        """Return those, the run of each element and the lengths of the runs: always all three."""
        return filtering.unique_consecutive(x, True, True, self.dim)


class SparseToDense(Primitive):
    """Put values among zeros."""

    def __call__(self, indices: Operand, values: Operand, sparse_shape: Sequence[int]) -> Tensor:
        """Return a tensor of that shape, with values[i] at the coordinates indices[i]."""
        return scattering.tensor_scatter_update(creation.zeros(sparse_shape, as_tensor(values).dtype), indices, values)


class TensorScatterElements(Primitive):
    """Put updates at, or with "add" add them to, what `GatherD` would pick."""

    def __init__(self, axis: int = 0, reduction: str = "none") -> None:
        self.axis = integer(axis, "axis")
        self.reduction = one_of(reduction, "reduction", "none", "add")

    def __call__(self, data: Operand, indices: Operand, updates: Operand) -> Tensor:
        """Return the updated copy."""
        return scattering.tensor_scatter_elements(data, indices, updates, self.axis, self.reduction)


class IndexPut(Primitive):
    """Put values at, or add them to, `x[indices]`."""

    def __init__(self, accumulate: int = 0) -> None:
        self.accumulate = accumulate

    def __call__(self, x: Operand, values: Operand, indices: Sequence[Operand]) -> Tensor:
        """Return the updated copy."""
        return scattering.index_put(x, indices, values, bool(self.accumulate))


class _Rows(Primitive):
    _function: ClassVar[Callable[..., Tensor]]

    def __init__(self, indices: int | Sequence[int]) -> None:
        self.indices = integers(indices, "indices")

    def __call__(self, x: Operand, v: Operand) -> Tensor:
        return type(self)._function(x, v, self.indices)


class InplaceUpdate(_Rows):
    """Return a copy of x with v in the rows that `indices` names."""

    _function = staticmethod(scattering.inplace_update)


class InplaceAdd(_Rows):
    """Return a copy of x with v added to the rows that `indices` names."""

    _function = staticmethod(scattering.inplace_add)


class InplaceSub(_Rows):
    """Return a copy of x with v subtracted from the rows that `indices` names."""

    _function = staticmethod(scattering.inplace_sub)


class _Writing(Primitive):
    """A scatter into a Parameter. Updates are applied in order and never race, whatever `use_locking` is."""

    _function: ClassVar[Callable[..., Tensor]]

    def __init__(self, use_locking: bool = False) -> None:
        self.use_locking = flag(use_locking, "use_locking")

    def __call__(self, input_x: Tensor, indices: Operand, updates: Operand) -> Tensor:
        return type(self)._function(input_x, indices, updates)


class ScatterUpdate(_Writing):
    """Put updates in the rows of a Parameter that `indices` names."""

    _function = staticmethod(updating.scatter_update)


class ScatterAdd(_Writing):
    """Add updates to the rows of a Parameter that `indices` names."""

    _function = staticmethod(updating.scatter_add)


class ScatterSub(_Writing):
    """Subtract updates from the rows of a Parameter that `indices` names."""

    _function = staticmethod(updating.scatter_sub)


class ScatterMul(_Writing):
    """Multiply by updates the rows of a Parameter that `indices` names."""

    _function = staticmethod(updating.scatter_mul)


class ScatterDiv(_Writing):
    """Divide by updates the rows of a Parameter that `indices` names."""

    _function = staticmethod(updating.scatter_div)


class ScatterMax(_Writing):
    """Raise to at least the updates the rows of a Parameter that `indices` names."""

    _function = staticmethod(updating.scatter_max)


class ScatterMin(_Writing):
    """Lower to at most the updates the rows of a Parameter that `indices` names."""

    _function = staticmethod(updating.scatter_min)


class ScatterNdUpdate(_Writing):
    """Put updates in what `gather_nd` would pick from a Parameter."""

    _function = staticmethod(updating.scatter_nd_update)


class ScatterNdAdd(_Writing):
    """Add updates to what `gather_nd` would pick from a Parameter."""

    _function = staticmethod(updating.scatter_nd_add)


class ScatterNdSub(_Writing):
    """Subtract updates from what `gather_nd` would pick from a Parameter."""

    _function = staticmethod(updating.scatter_nd_sub)


class ScatterNdMul(_Writing):
    """Multiply by updates what `gather_nd` would pick from a Parameter."""

    _function = staticmethod(updating.scatter_nd_mul)


class ScatterNdDiv(_Writing):
    """Divide by updates what `gather_nd` would pick from a Parameter."""

    _function = staticmethod(updating.scatter_nd_div)


class ScatterNdMax(_Writing):
    """Raise to at least the updates what `gather_nd` would pick from a Parameter."""

    _function = staticmethod(updating.scatter_nd_max)


class ScatterNdMin(_Writing):
    """Lower to at most the updates what `gather_nd` would pick from a Parameter."""

    _function = staticmethod(updating.scatter_nd_min)


class IndexAdd(Primitive):
    """Add to a Parameter's slices along an axis. The indices are always checked."""

    def __init__(self, axis: int, use_lock: bool = True, check_index_bound: bool = True) -> None:
        self.axis = integer(axis, "axis")
        self.use_lock = flag(use_lock, "use_lock")
        self.check_index_bound = flag(check_index_bound, "check_index_bound")

    def __call__(self, x: Tensor, indices: Operand, y: Operand) -> Tensor:
        """Return the Parameter's new value."""
        return updating.index_add(x, indices, y, self.axis)


class UpdateCache(_Direct):
    """Put updates in rows of a Parameter, skipping indices outside range(max_num). Return a single zero."""

    _function = staticmethod(updating.update_cache)


GatherV2 = Gather
InplaceIndexAdd = IndexAdd
ScatterNonAliasingAdd = ScatterNdAdd

# fmt: off
__all__ = [
    "EmbeddingLookup", "Gather", "GatherD", "GatherNd", "GatherV2", "IndexAdd", "IndexFill", "IndexPut", "InplaceAdd",
    "InplaceIndexAdd", "InplaceSub", "InplaceUpdate", "MaskedScatter", "MaskedSelect", "NonZero", "ScatterAdd",
    "ScatterDiv", "ScatterMax", "ScatterMin", "ScatterMul", "ScatterNd", "ScatterNdAdd", "ScatterNdDiv", "ScatterNdMax",
    "ScatterNdMin", "ScatterNdMul", "ScatterNdSub", "ScatterNdUpdate", "ScatterNonAliasingAdd", "ScatterSub",
    "ScatterUpdate", "SparseGatherV2", "SparseToDense", "TensorScatterAdd", "TensorScatterDiv", "TensorScatterElements",
    "TensorScatterMax", "TensorScatterMin", "TensorScatterMul", "TensorScatterSub", "TensorScatterUpdate", "Unique",
    "UniqueConsecutive", "UniqueWithPad", "UnravelIndex", "UnsortedSegmentMax", "UnsortedSegmentMin",
    "UnsortedSegmentProd", "UnsortedSegmentSum",
    "UpdateCache",
]
# fmt: on
