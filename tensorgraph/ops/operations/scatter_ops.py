"""Picking and placing elements by index, as classes."""

from collections.abc import Sequence

from ...frontend.tensor.promotion import Operand, as_tensor
from ...frontend.tensor.tensor import Tensor
from ...operators.arguments import flag
from ...operators.index import data_dependent, scattering
from ...operators.shape import creation
from .._built_in import BuiltIn
from ._from_table import Gather, IndexAdd, ScatterNdAdd


class SparseGatherV2(Gather):
    """The same as `Gather`, with a dense gradient."""


class UniqueConsecutive(BuiltIn):
    """Keep the first of each run of equal elements, or of slices along `dim`."""

    def __init__(self, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None) -> None:
        self.return_inverse = flag(return_inverse, "return_inverse")
        self.return_counts = flag(return_counts, "return_counts")
        self.dim = dim

    def __call__(self, x: Operand) -> tuple[Tensor, ...]:
        """Return those, the run of each element and the lengths of the runs: always all three."""
        return data_dependent.unique_consecutive(x, True, True, self.dim)


class SparseToDense(BuiltIn):
    """Put values among zeros."""

    def __call__(self, indices: Operand, values: Operand, sparse_shape: Sequence[int]) -> Tensor:
        """Return a tensor of that shape, with values[i] at the coordinates indices[i]."""
        return scattering.tensor_scatter_update(creation.zeros(sparse_shape, as_tensor(values).dtype), indices, values)


class IndexPut(BuiltIn):
    """Put values at, or add them to, `x[indices]`."""

    def __init__(self, accumulate: int = 0) -> None:
        self.accumulate = accumulate

    def __call__(self, x: Operand, values: Operand, indices: Sequence[Operand]) -> Tensor:
        """Return the updated copy."""
        return scattering.index_put(x, indices, values, bool(self.accumulate))


GatherV2 = Gather
InplaceIndexAdd = IndexAdd
ScatterNonAliasingAdd = ScatterNdAdd

# fmt: off
__all__ = [
    "GatherV2", "IndexPut", "InplaceIndexAdd", "ScatterNonAliasingAdd", "SparseGatherV2", "SparseToDense",
    "UniqueConsecutive",
]
# fmt: on
