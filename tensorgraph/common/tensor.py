"""`Tensor`, at MindSpore's path."""

from .._tensor import Tensor

__all__ = ["Tensor"]
