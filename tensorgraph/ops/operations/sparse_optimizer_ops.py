"""Operators that update some rows of a weight and its state. The gradients of a repeated index add up."""

import math
from collections.abc import Sequence
from typing import Any

from ...frontend.tensor.promotion import INT32, as_tensor, widened
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...operators.arguments import above_zero, check_rank, flag, not_negative, real, within
from ...operators.index.scattering import scatter_slices
from ...operators.math.logic import select
from ...operators.optim import optimizers
from ...operators.optim.optimizers import Scalar, Values
from ...operators.shape.creation import zeros
from .._built_in import BuiltIn
from .optimizer_ops import Locking, adam_settings, scalars_for, updated

# fmt: off
__all__ = [
    "FusedSparseAdam", "FusedSparseFtrl", "FusedSparseLazyAdam", "FusedSparseProximalAdagrad", "SparseApplyAdagrad",
    "SparseApplyAdagradV2", "SparseApplyFtrl", "SparseApplyFtrlV2", "SparseApplyProximalAdagrad",
]
# fmt: on


def _dense(weight: Tensor, rows: Tensor, indices: Tensor) -> Tensor:
    check_rank(as_tensor(indices).shape, "indices", 1)
    return scatter_slices(zeros(weight.shape, dtype_of(widened(weight))), indices, rows, "add")


def _rows_updated(
    rule: optimizers.Rule, variables: Sequence[Tensor], rows: Tensor, indices: Tensor, *settings: Any
) -> Values:
    """Update the rows that the indices name, and leave the others."""
    weight = as_tensor(variables[0])
    gradient = _dense(weight, rows, indices)
    is_named = scatter_slices(zeros((weight.shape[0],) + (1,) * (weight.ndim - 1), INT32), indices, 1, "add") > 0

    def masked(*operands: Any) -> Values:
        return tuple(select(is_named, new, old) for new, old in zip(rule(*operands), operands, strict=False))

    return updated(masked, variables, gradient, *settings)


class FusedSparseAdam(BuiltIn):
    """`Adam` with a gradient for some rows. The others take a step too, with a gradient of zero."""

    _is_lazy = False

    def __init__(self, use_locking: bool = False, use_nesterov: bool = False) -> None:
        self.use_locking = flag(use_locking, "use_locking")
        self.use_nesterov = flag(use_nesterov, "use_nesterov")

    def __call__(
        self,
        var: Tensor,
        m: Tensor,
        v: Tensor,
        beta1_power: Scalar,
        beta2_power: Scalar,
        lr: Scalar,
        beta1: Scalar,
        beta2: Scalar,
        epsilon: Scalar,
        grad: Tensor,
        indices: Tensor,
    ) -> Values:
        """Return the new var, m and v."""
        settings = *adam_settings(var, beta1_power, beta2_power, lr, beta1, beta2, epsilon), self.use_nesterov
        if self._is_lazy:
            return _rows_updated(optimizers.adam, [var, m, v], grad, indices, *settings)
        return updated(optimizers.adam, [var, m, v], _dense(var, grad, indices), *settings)


class FusedSparseLazyAdam(FusedSparseAdam):
    """`Adam` on some rows."""

    _is_lazy = True


class SparseApplyFtrlV2(BuiltIn):
    """`ApplyFtrl` on some rows, whose gradient gains 2 * l2_shrinkage * var."""

    def __init__(
        self, lr: float, l1: float, l2: float, l2_shrinkage: float, lr_power: float, use_locking: bool = False
    ) -> None:
        self.lr = above_zero(lr, "lr")
        self.l1, self.l2 = not_negative(l1, "l1"), not_negative(l2, "l2")
        self.l2_shrinkage = real(l2_shrinkage, "l2_shrinkage")
        self.lr_power = within(lr_power, "lr_power", -math.inf, 0, "(]")
        self.use_locking = flag(use_locking, "use_locking")

    def __call__(self, var: Tensor, accum: Tensor, linear: Tensor, grad: Tensor, indices: Tensor) -> Values:
        """Return the new var, accum and linear."""
        settings = self.lr, self.l1, self.l2, self.lr_power, self.l2_shrinkage
        return _rows_updated(optimizers.ftrl, [var, accum, linear], grad, indices, *settings)


class SparseApplyFtrl(SparseApplyFtrlV2):
    """`ApplyFtrl` on some rows."""

    def __init__(self, lr: float, l1: float, l2: float, lr_power: float, use_locking: bool = False) -> None:
        super().__init__(lr, l1, l2, 0.0, lr_power, use_locking)


class FusedSparseFtrl(SparseApplyFtrl):
    """`SparseApplyFtrl`, under the name that MindSpore gives it on the CPU."""


class SparseApplyProximalAdagrad(Locking):
    """`ApplyProximalAdagrad` on some rows."""

    def __call__(
        self, var: Tensor, accum: Tensor, lr: Scalar, l1: Scalar, l2: Scalar, grad: Tensor, indices: Tensor
    ) -> Values:
        """Return the new var and accum."""
        return _rows_updated(optimizers.proximal_adagrad, [var, accum], grad, indices, *scalars_for(var, lr, l1, l2))


class FusedSparseProximalAdagrad(SparseApplyProximalAdagrad):
    """`SparseApplyProximalAdagrad`, under the name that MindSpore gives it on the CPU."""


class SparseApplyAdagradV2(BuiltIn):
    """`ApplyAdagradV2` on some rows."""

    def __init__(self, lr: float, epsilon: float, use_locking: bool = False, update_slots: bool = True) -> None:
        self.lr, self.epsilon = real(lr, "lr"), real(epsilon, "epsilon")
        self.use_locking = flag(use_locking, "use_locking")
        self.update_slots = flag(update_slots, "update_slots")

    def __call__(self, var: Tensor, accum: Tensor, grad: Tensor, indices: Tensor) -> Values:
        """Return the new var and accum."""
        return _rows_updated(optimizers.adagrad, [var, accum], grad, indices, self.lr, self.epsilon, self.update_slots)


class SparseApplyAdagrad(SparseApplyAdagradV2):
    """`ApplyAdagrad` on some rows."""

    def __init__(self, lr: float, update_slots: bool = True, use_locking: bool = False) -> None:
        super().__init__(lr, 0.0, use_locking, update_slots)
