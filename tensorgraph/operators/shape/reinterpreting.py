"""Reading a tensor's bytes as another dtype. No kernel does that, so NumPy does."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...compiler.ir import primitives as p
from ...dtype import _to_numpy
from ...errors import operator_error
from ...frontend.tensor.dispatch import apply
from ...frontend.tensor.promotion import Operand, as_tensor
from ...frontend.tensor.tensor import Tensor, dtype_of
from ..host import call_host


def reinterpret(input: Operand, dtype: Any) -> Tensor:
    """Read the same bytes as another dtype, which stretches or shrinks the last axis. No gradient passes."""
    x, wanted = as_tensor(input), _to_numpy(dtype)
    if wanted == dtype_of(x):
        return apply(p.identity, x)
    shape = x.shape
    if wanted.itemsize != x.itemsize:
        if not shape or shape[-1] * x.itemsize % wanted.itemsize:
            message = f"the last axis of {dtype_of(x)} in shape {shape} holds no whole number of {wanted}"
            raise operator_error(ValueError, message)
        shape = (*shape[:-1], shape[-1] * x.itemsize // wanted.itemsize)

    def viewed(array: np.ndarray) -> np.ndarray:
        copy = np.array(array, order="C")
        return copy.view(np.uint8) != 0 if wanted == np.bool_ else copy.view(wanted)  # Kernels need bools of 0 or 1.

    return call_host(viewed, [apply(p.stop_gradient, x)], [(shape, wanted)])[0]
