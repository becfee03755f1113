"""Layers that add a border."""

from collections.abc import Sequence

from ... import ops
from ...frontend.tensor.tensor import Tensor
from ...operators.arguments import integers, one_of
from ..cell import Cell

# fmt: off
__all__ = [
    "ConstantPad1d", "ConstantPad2d", "ConstantPad3d", "Pad", "ReflectionPad1d", "ReflectionPad2d", "ReflectionPad3d",
    "ReplicationPad1d", "ReplicationPad2d", "ReplicationPad3d", "ZeroPad2d",
]
# fmt: on


class Pad(Cell):
    """Adds (before, after) elements to each axis: zeros, or a mirror image, which "SYMMETRIC" starts at the edge."""

    def __init__(self, paddings: Sequence[Sequence[int]], mode: str = "CONSTANT") -> None:
        super().__init__()
        if not isinstance(paddings, tuple | list) or not all(isinstance(pair, tuple | list) for pair in paddings):
            raise TypeError(f"Pad: paddings must be a sequence of pairs, not {paddings!r}")
        if len(paddings) > 4 or any(len(pair) != 2 for pair in paddings):
            raise ValueError(f"Pad: paddings must hold at most 4 pairs, not {paddings}")
        self.paddings = paddings
        self.mode = one_of(mode, "mode", "CONSTANT", "REFLECT", "SYMMETRIC")

    def construct(self, x: Tensor) -> Tensor:
        """Return the padded tensor."""
        if self.mode == "CONSTANT":
            return ops.Pad(self.paddings)(x)
        return ops.mirror_pad(x, self.paddings, self.mode)


class _Padding(Cell):
    """`padding` is one width for all sides, or (before, after) for the last axis, the one before it, and so on."""

    _axes: int
    _mode = "constant"

    def __init__(self, padding: int | Sequence[int]) -> None:
        super().__init__()
        self.padding = integers(padding, "padding") * (2 * self._axes if isinstance(padding, int) else 1)
        if len(self.padding) not in range(2, 2 * self._axes + 1, 2):
            raise ValueError(f"{self.cls_name}: padding must be an int or up to {self._axes} pairs, not {padding}")

    def construct(self, x: Tensor) -> Tensor:
        """Return the padded tensor."""
        return ops.pad(x, self.padding, self._mode)


class _ConstantPad(_Padding):
    def __init__(self, padding: int | Sequence[int], value: float) -> None:
        super().__init__(padding)
        if not isinstance(value, int | float):
            raise TypeError(f"{self.cls_name}: value must be a number, not {value!r}")
        self.value = value

    def construct(self, x: Tensor) -> Tensor:
        """Return the padded tensor."""
        return ops.pad(x, self.padding, "constant", self.value)


class ConstantPad1d(_ConstantPad):
    """Pads the last axis with a value."""

    _axes = 1


class ConstantPad2d(_ConstantPad):
    """Pads the last two axes with a value."""

    _axes = 2


class ConstantPad3d(_ConstantPad):
    """Pads the last three axes with a value."""

    _axes = 3


class ReflectionPad1d(_Padding):
    """Pads the last axis with the mirror image, without repeating the edge."""

    _axes, _mode = 1, "reflect"


class ReflectionPad2d(_Padding):
    """Pads the last two axes with the mirror image, without repeating the edge."""

    _axes, _mode = 2, "reflect"


class ReflectionPad3d(_Padding):
    """Pads the last three axes with the mirror image, without repeating the edge."""

    _axes, _mode = 3, "reflect"


class ReplicationPad1d(_Padding):
    """Pads the last axis by repeating the edge."""

    _axes, _mode = 1, "replicate"


class ReplicationPad2d(_Padding):
    """Pads the last two axes by repeating the edge."""

    _axes, _mode = 2, "replicate"


class ReplicationPad3d(_Padding):
    """Pads the last three axes by repeating the edge."""

    _axes, _mode = 3, "replicate"


class ZeroPad2d(_Padding):
    """Pads the last two axes with zeros."""

    _axes = 2
