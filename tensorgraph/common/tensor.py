"""`Tensor`, at MindSpore's path."""

from ..frontend.tensor.tensor import Tensor

__all__ = ["Tensor"]
