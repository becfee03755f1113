"""The layers that add a border."""

from typing import Any

from ....errors import operator_error
from ....frontend.tensor.tensor import Tensor
from ....operators.arguments import integers, of_type
from .. import functional
from ._layer import Layer

# fmt: off
__all__ = [
    "ConstantPad1d", "ConstantPad2d", "ConstantPad3d", "ReflectionPad1d", "ReflectionPad2d", "ReflectionPad3d",
    "ReplicationPad1d", "ReplicationPad2d", "ReplicationPad3d", "ZeroPad1d", "ZeroPad2d", "ZeroPad3d",
]
# fmt: on


class _Pad(Layer):
    """Adds (before, after) to the last axis, then to the one before it, and so on. One int serves all borders."""

    _rank: int
    _mode = "constant"
    value: float | None = None

    def __init__(self, padding: Any) -> None:
        super().__init__()
        widths = integers(padding, "padding")
        self.padding = widths if isinstance(padding, tuple | list) else widths * 2 * self._rank
        if len(self.padding) != 2 * self._rank:
            raise operator_error(ValueError, f"padding must be an int or {2 * self._rank} of them, not {padding}")

    def construct(self, input: Tensor) -> Tensor:
        """Return the input with its border."""
        return functional.pad(input, self.padding, self._mode, self.value)


class _ConstantPad(_Pad):
    def __init__(self, padding: Any, value: float) -> None:
        super().__init__(padding)
        self.value = of_type(value, "value", int, float)


class ConstantPad1d(_ConstantPad):
    """Pads the last axis with a value."""

    _rank = 1


class ConstantPad2d(_ConstantPad):
    """Pads the last two axes with a value."""

    _rank = 2


class ConstantPad3d(_ConstantPad):
    """Pads the last three axes with a value."""

    _rank = 3


class ZeroPad1d(_Pad):
    """Pads the last axis with zeros."""

    _rank = 1


class ZeroPad2d(_Pad):
    """Pads the last two axes with zeros."""

    _rank = 2


class ZeroPad3d(_Pad):
    """Pads the last three axes with zeros."""

    _rank = 3


class ReflectionPad1d(_Pad):
    """Pads the last axis with a mirror image, which leaves out the edge."""

    _rank, _mode = 1, "reflect"


class ReflectionPad2d(_Pad):
    """Pads the last two axes with a mirror image, which leaves out the edge."""

    _rank, _mode = 2, "reflect"


class ReflectionPad3d(_Pad):
    """Pads the last three axes with a mirror image, which leaves out the edge."""

    _rank, _mode = 3, "reflect"


class ReplicationPad1d(_Pad):
    """Pads the last axis with copies of the edge."""

    _rank, _mode = 1, "replicate"


class ReplicationPad2d(_Pad):
    """Pads the last two axes with copies of the edge."""

    _rank, _mode = 2, "replicate"


class ReplicationPad3d(_Pad):
    """Pads the last three axes with copies of the edge."""

    _rank, _mode = 3, "replicate"
