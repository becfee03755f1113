# ruff: noqa: F405
"""Shapes, creation, conversion, rearrangement, choice and search, as classes."""

from collections.abc import Sequence

from ... import dtype as dtypes
from ..._tensor import Tensor
from ...errors import operator_error
from ...functions import creation, logic, movement, reductions, state
from ...functions.arguments import flag, integer, integers, one_axis
from ...functions.promotion import Operand, as_tensor
from ..primitive import Primitive, _Direct

# Programs import these from here, where MindSpore keeps them.
from .image_ops import *  # noqa: F403
from .layout_ops import *  # noqa: F403
from .scatter_ops import *  # noqa: F403


class Cast(_Direct):
    """Convert to a dtype. Floats become integers by truncation."""

    _function = staticmethod(creation.cast)


class Zeros(_Direct):
    """Return zeros, float32 by default."""

    _function = staticmethod(creation.zeros)


class Ones(_Direct):
    """Return ones, float32 by default."""

    _function = staticmethod(creation.ones)


class ZerosLike(_Direct):
    """Return zeros in the input's shape and by default its dtype."""

    _function = staticmethod(creation.zeros_like)


class OnesLike(_Direct):
    """Return ones in the input's shape and by default its dtype."""

    _function = staticmethod(creation.ones_like)


class Select(_Direct):
    """Take `input` where the bool condition holds, and `other` elsewhere."""

    _function = staticmethod(logic.select)


class MaskedFill(_Direct):
    """Put `value`, in the input's dtype, where the bool mask holds."""

    _function = staticmethod(logic.masked_fill)


class Reshape(_Direct):
    """Arrange the same elements in another shape, in which one entry may be -1."""

    _function = staticmethod(movement.reshape)


class Transpose(_Direct):
    """Put the axes in the order `dims`, by default the reverse."""

    _function = staticmethod(movement.transpose)


class ExpandDims(_Direct):
    """Insert an axis of extent 1."""

    _function = staticmethod(movement.expand_dims)


class Tile(_Direct):
    """Repeat the whole tensor, `dims[i]` times along axis i; both are aligned at the last axis."""

    _function = staticmethod(movement.tile)


class Assign(_Direct):
    """Write a value into a Parameter, and return it. The value may widen to the Parameter's dtype, but not narrow."""

    _function = staticmethod(state.assign)


class Depend(_Direct):
    """Return `value`. Writes happen in program order, so `expr` has taken effect already."""

    _function = staticmethod(state.depend)


class StopGradient(_Direct):
    """Return the same value, through which no gradient passes. Tuples, lists and dicts are handled item by item."""

    _function = staticmethod(state.stop_gradient)


class Identity(Primitive):
    """Copy a tensor."""

    def __call__(self, x: Operand) -> Tensor:
        """Return the copy."""
        return as_tensor(x).copy()


class Shape(Primitive):
    """Ask for a tensor's shape."""

    def __call__(self, x: Operand) -> tuple[int, ...]:
        """Return the shape."""
        return as_tensor(x).shape


class DType(Primitive):
    """Ask for a tensor's element type."""

    def __call__(self, x: Operand) -> dtypes.Type:
        """Return the type."""
        return as_tensor(x).dtype


class Fill(Primitive):
    """Make a tensor that holds one value everywhere."""

    def __call__(self, dtype: dtypes.Type, shape: Sequence[int], value: Operand) -> Tensor:
        """Return the tensor."""
        return creation.full(shape, value, dtype=dtype)


class BroadcastTo(Primitive):
    """Broadcast to a shape, in which -1 keeps the input's extent."""

    def __init__(self, shape: Sequence[int]) -> None:
        self.shape = integers(shape, "shape")

    def __call__(self, x: Operand) -> Tensor:
        """Return the broadcast tensor."""
        return movement.broadcast_to(x, self.shape)


class Squeeze(Primitive):
    """Remove the given axes, which must have extent 1; by default, all that have."""

    def __init__(self, axis: int | Sequence[int] = ()) -> None:
        self.axis = integers(axis, "axis")

    def __call__(self, x: Operand) -> Tensor:
        """Return the tensor without those axes."""
        shape = as_tensor(x).shape
        if any(shape[one_axis(axis, shape)] != 1 for axis in self.axis):
            raise operator_error(ValueError, f"axes {self.axis} of shape {shape} do not all have extent 1")
        return movement.squeeze(x, self.axis)


class _AlongAxis(Primitive):
    def __init__(self, axis: int = 0) -> None:
        self.axis = integer(axis, "axis")


class Concat(_AlongAxis):
    """Join tensors along an existing axis."""

    def __call__(self, tensors: Sequence[Operand]) -> Tensor:
        """Return the joined tensor."""
        return movement.concat(tensors, self.axis)


class Stack(_AlongAxis):
    """Join tensors of one shape along a new axis."""

    def __call__(self, tensors: Sequence[Operand]) -> Tensor:
        """Return the joined tensor."""
        return movement.stack(tensors, self.axis)


class Unstack(_AlongAxis):
    """Take a tensor apart along an axis, whose extent must be `num` if that is given."""

    def __init__(self, axis: int = 0, num: int | None = None) -> None:
        super().__init__(axis)
        self.num = None if num is None else integer(num, "num")

    def __call__(self, x: Operand) -> tuple[Tensor, ...]:
        """Return the slices."""
        slices = movement.unstack(x, self.axis)
        if self.num not in (None, len(slices)):
            raise operator_error(ValueError, f"axis {self.axis} has extent {len(slices)}, not num {self.num}")
        return slices


class Split(Primitive):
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


class _Search(Primitive):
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


class _SearchWithValue(Primitive):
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
    "Stack", "StopGradient", "StridedSlice", "TensorShape", "Tile", "Transpose", "Tril", "TrilIndices", "Triu",
    "TriuIndices", "TupleToArray", "Unpack", "Unstack", "Zeros", "ZerosLike",
]
# fmt: on
