"""Shapes, creation, conversion, rearrangement, choice and search, as classes."""

from collections.abc import Sequence
from typing import Any

from ... import dtype as dtypes
from ...errors import operator_error
from ...frontend.tensor.promotion import Operand, as_tensor
from ...frontend.tensor.tensor import Tensor
from ...operators.arguments import check_rank, flag, integer, integers, one_axis
from ...operators.math import reductions
from ...operators.shape import arranging, creation, movement
from .._built_in import BuiltIn
from ._from_table import *

# Programs import these from here, where MindSpore keeps them.
from .image_ops import *
from .layout_ops import *
from .scatter_ops import *


class Identity(BuiltIn):
    """Copy a tensor."""

    def __call__(self, x: Any) -> Any:
        """Return the copy, or a tuple of tensors as it is."""
        return arranging.identity(x)


class Shape(BuiltIn):
    """Ask for a tensor's shape."""

    def __call__(self, x: Operand) -> tuple[int, ...]:
        """Return the shape."""
        return as_tensor(x).shape


class DType(BuiltIn):
    """Ask for a tensor's element type."""

    def __call__(self, x: Operand) -> dtypes.Type:
        """Return the type."""
        return as_tensor(x).dtype


class TensorToTuple(BuiltIn):
    """Read a vector's elements."""

    def __call__(self, x: Operand) -> tuple[Any, ...]:
        """Return them as Python numbers."""
        return tuple(TensorToList()(x))


class TensorToList(BuiltIn):
    """Read a vector's elements."""

    def __call__(self, x: Operand) -> list[Any]:
        """Return them as Python numbers."""
        vector = as_tensor(x)
        check_rank(vector.shape, "the input", 0, 1)
        return vector.ravel().tolist()


class TensorToScalar(BuiltIn):
    """Read a tensor's only element."""

    def __call__(self, x: Operand) -> Any:
        """Return it as a Python number."""
        return as_tensor(x).item()


class Fill(BuiltIn):
    """Make a tensor that holds one value everywhere."""

    def __call__(self, dtype: dtypes.Type, shape: Sequence[int], value: Operand) -> Tensor:
        """Return the tensor."""
        return creation.full(shape, value, dtype=dtype)


class Squeeze(BuiltIn):
    """Remove the given axes, which must have extent 1; by default, all that have."""

    def __init__(self, axis: int | Sequence[int] = ()) -> None:
        self.axis = integers(axis, "axis")

    def __call__(self, x: Operand) -> Tensor:
        """Return the tensor without those axes."""
        shape = as_tensor(x).shape
        if any(shape[one_axis(axis, shape)] != 1 for axis in self.axis):
            raise operator_error(ValueError, f"axes {self.axis} of shape {shape} do not all have extent 1")
        return movement.squeeze(x, self.axis)


class Unstack(BuiltIn):
    """Take a tensor apart along an axis, whose extent must be `num` if that is given."""

    def __init__(self, axis: int = 0, num: int | None = None) -> None:
        self.axis = integer(axis, "axis")
        self.num = None if num is None else integer(num, "num")

    def __call__(self, x: Operand) -> tuple[Tensor, ...]:
        """Return the slices."""
        slices = movement.unstack(x, self.axis)
        if self.num not in (None, len(slices)):
            raise operator_error(ValueError, f"axis {self.axis} has extent {len(slices)}, not num {self.num}")
        return slices


class Split(BuiltIn):
    """Cut a tensor into `output_num` equal pieces."""

    def __init__(self, axis: int = 0, output_num: int = 1) -> None:
        self.axis = integer(axis, "axis")
        self.output_num = integer(output_num, "output_num")
        if output_num < 1:
            raise operator_error(ValueError, f"output_num must be positive, not {output_num}")

    def __call__(self, x: Operand) -> tuple[Tensor, ...]:
        """Return the pieces."""
        shape = as_tensor(x).shape
        length, leftover = divmod(shape[one_axis(self.axis, shape)], self.output_num)
        if leftover:
            raise operator_error(
                ValueError, f"axis {self.axis} of shape {shape} does not divide into {self.output_num}"
            )
        return movement.split(x, [length] * self.output_num, self.axis)


class _Search(BuiltIn):
    def __init__(self, axis: int = -1, output_type: dtypes.Type = dtypes.int32) -> None:
        self.axis = integer(axis, "axis")
        self.output_type = output_type
        if output_type not in (dtypes.int32, dtypes.int64):
            raise operator_error(TypeError, f"output_type must be int32 or int64, not {output_type}")


class Argmax(_Search):
    """Find the position of the first largest element along an axis."""

    def __call__(self, x: Operand) -> Tensor:
        """Return the positions."""
        return creation.cast(reductions.argmax(x, self.axis), self.output_type)


class Argmin(_Search):
    """Find the position of the first smallest element along an axis."""

    def __call__(self, x: Operand) -> Tensor:
        """Return the positions."""
        return creation.cast(reductions.argmin(x, self.axis), self.output_type)


class _SearchWithValue(BuiltIn):
    def __init__(self, axis: int = 0, keep_dims: bool = False) -> None:
        self.axis = integer(axis, "axis")
        self.keep_dims = flag(keep_dims, "keep_dims")


class ArgMaxWithValue(_SearchWithValue):
    """Find the first largest element along an axis."""

    def __call__(self, x: Operand) -> tuple[Tensor, Tensor]:
        """Return the int32 positions and the values."""
        values, positions = reductions.max(x, self.axis, self.keep_dims)
        return positions.int(), values


class ArgMinWithValue(_SearchWithValue):
    """Find the first smallest element along an axis."""

    def __call__(self, x: Operand) -> tuple[Tensor, Tensor]:
        """Return the int32 positions and the values."""
        values, positions = reductions.min(x, self.axis, self.keep_dims)
        return positions.int(), values


Pack = Stack
Unpack = Unstack

# fmt: off
__all__ = [
    "ArgMaxWithValue", "ArgMinWithValue", "Argmax", "Argmin", "Assign", "BroadcastTo", "Cast", "Concat", "DType",
    "Depend", "Diag", "DiagPart", "DynamicShape", "Expand", "ExpandDims", "Eye", "Fill", "FillDiagonal", "FillV2",
    "Fills", "Identity", "LinSpace", "LogSpace", "MaskedFill", "MatrixBandPart", "Meshgrid", "MirrorPad", "OneHot",
    "Ones", "OnesLike", "Pack", "Pad", "PadV3", "Padding", "Range", "Rank", "Reshape", "ReverseSequence", "ReverseV2",
    "Roll", "ScalarToArray", "ScalarToTensor", "Select", "Shape", "Size", "Slice", "Split", "SplitV", "Squeeze",
    "Stack", "StopGradient", "StridedSlice", "TensorShape", "TensorToList", "TensorToScalar", "TensorToTuple", "Tile",
    "Transpose", "Tril", "TrilIndices", "Triu", "TriuIndices", "TupleToArray", "Unpack", "Unstack", "Zeros",
    "ZerosLike",
]
# fmt: on
