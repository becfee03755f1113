"""`Tensor`, at MindSpore's path."""

from ..tensor import Tensor

__all__ = ["Tensor"]
