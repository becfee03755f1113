"""Layers that drop values at random while training."""

from typing import Any

from ... import ops
from ...dtype import float32
from ...frontend.tensor.tensor import Tensor
from ...operators.nn.dropouts import probability
from ..cell import Cell
from ..offered import Offered

__all__ = ["Dropout", "Dropout1d", "Dropout2d", "Dropout3d"]


class Dropout(Cell):
    """Zeros elements with probability `p`, or else 1 - keep_prob, and scales the others up. `dtype` has no effect."""

    dropout = Offered(lambda cell: ops.Dropout(float(cell.keep_prob if cell.p is None else 1 - cell.p)))

    def __init__(self, keep_prob: float = 0.5, p: float | None = None, dtype: Any = float32) -> None:
        super().__init__()
        if p is None and probability(keep_prob, "keep_prob") == 0:
            raise ValueError("Dropout: keep_prob must be above 0. To give the share that is dropped, write p=")
        if p is not None and probability(p, "p") == 1:
            raise ValueError("Dropout: p must be below 1")
        self.keep_prob, self.p = keep_prob, p

    def construct(self, x: Tensor) -> Tensor:
        """Return what is left, or the input itself unless training."""
        if not self.training:
            return x
        return ops.dropout(x, 1 - self.keep_prob if self.p is None else self.p)

    def extend_repr(self) -> str:
        """Return the rate."""
        return f"keep_prob={self.keep_prob}" if self.p is None else f"p={self.p}"


class _ChannelDropout(Cell):
    def __init__(self, p: float = 0.5) -> None:
        super().__init__()
        self.p = probability(p, "p")

    def extend_repr(self) -> str:
        """Return the rate."""
        return f"p={self.p}"


class Dropout1d(_ChannelDropout):
    """Zeros whole channels of shape (N, C, L) with probability p, and scales the others up."""

    def construct(self, x: Tensor) -> Tensor:
        """Return what is left, or the input itself unless training."""
        return ops.dropout1d(x, self.p) if self.training else x


class Dropout2d(_ChannelDropout):
    """Zeros whole channels of shape (N, C, H, W) with probability p, and scales the others up."""

    def construct(self, x: Tensor) -> Tensor:
        """Return what is left, or the input itself unless training."""
        return ops.dropout2d(x, self.p) if self.training else x


class Dropout3d(_ChannelDropout):
    """Zeros whole channels of shape (N, C, D, H, W) with probability p, and scales the others up."""

    def construct(self, x: Tensor) -> Tensor:
        """Return what is left, or the input itself unless training."""
        return ops.dropout3d(x, self.p) if self.training else x
