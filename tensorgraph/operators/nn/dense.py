"""The products of fully connected layers."""

from __future__ import annotations

from ...errors import operator_error
from ...frontend.tensor.promotion import Operand, as_tensor
from ...frontend.tensor.tensor import Tensor
from ..composition import operator
from ..linalg.matrix_product import matmul
from ..shape.movement import reshape


def _with_bias(product: Tensor, bias: Operand | None, outputs: tuple[int, ...]) -> Tensor:
    if bias is None:
        return product
    offsets = as_tensor(bias)
    if offsets.shape not in ((), outputs):
        raise operator_error(ValueError, f"bias must have shape {outputs}, not {offsets.shape}")
    return product + offsets


@operator
def dense(input: Operand, weight: Operand, bias: Operand | None = None) -> Tensor:
    """Return input @ weight.T + bias, for a weight of shape (out, in) or (in,)."""
    x, w = as_tensor(input), as_tensor(weight)
    if w.ndim not in (1, 2) or x.shape[-1:] != w.shape[-1:]:
        raise operator_error(ValueError, f"a weight of shape {w.shape} does not fit an input of shape {x.shape}")
    return _with_bias(matmul(x, w.T), bias, w.shape[:-1])


@operator
def bidense(input1: Operand, input2: Operand, weight: Operand, bias: Operand | None = None) -> Tensor:
    """Return input1 @ weight[k] @ input2 + bias[k] for each output k."""
    x, y, w = map(as_tensor, (input1, input2, weight))
    if w.ndim != 3 or x.shape[:-1] != y.shape[:-1] or x.shape[-1:] + y.shape[-1:] != w.shape[1:]:
        raise operator_error(ValueError, f"a weight of shape {w.shape} does not fit shapes {x.shape} and {y.shape}")
    outputs, left, right = w.shape
    if outputs < left:  # Of the two ways, take the one that stores less on the way.
        halfway = dense(x, reshape(w.swapaxes(1, 2), (outputs * right, left)))
        sums = (reshape(halfway, (*x.shape[:-1], outputs, right)) * y[..., None, :]).sum(-1)
        return _with_bias(sums, bias, (outputs,))
    pairs = x[..., :, None] * y[..., None, :]
    return dense(reshape(pairs, (*x.shape[:-1], left * right)), reshape(w, (outputs, left * right)), bias)
