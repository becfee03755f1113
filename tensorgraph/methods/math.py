"""The methods that compute."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from ..functions import activations, arithmetic, elementary, logic, normalization, reductions
from ..functions.arguments import Axes
from ..functions.promotion import Operand

if TYPE_CHECKING:
    from .._tensor import Tensor


class MathMethods:
    """A part of Tensor. A method is written out only where its arguments differ from its function's."""

    __slots__ = ()

    fmod = arithmetic.fmod
    sign = arithmetic.sign
    square = arithmetic.square
    reciprocal = arithmetic.reciprocal
    maximum = arithmetic.maximum
    minimum = arithmetic.minimum
    clamp = clip = arithmetic.clamp
    floor = arithmetic.floor
    ceil = arithmetic.ceil
    round = arithmetic.round
    trunc = arithmetic.trunc
    equal = eq = logic.equal
    not_equal = ne = logic.not_equal
    logical_and = logic.logical_and
    logical_or = logic.logical_or
    logical_xor = logic.logical_xor
    isnan = logic.isnan
    isinf = logic.isinf
    isfinite = logic.isfinite
    masked_fill = logic.masked_fill
    sqrt = elementary.sqrt
    rsqrt = elementary.rsqrt
    exp = elementary.exp
    expm1 = elementary.expm1
    log = elementary.log
    log1p = elementary.log1p
    log2 = elementary.log2
    log10 = elementary.log10
    sin = elementary.sin
    cos = elementary.cos
    tan = elementary.tan
    asin = elementary.asin
    acos = elementary.acos
    atan = elementary.atan
    atan2 = elementary.atan2
    sinh = elementary.sinh
    cosh = elementary.cosh
    tanh = elementary.tanh
    asinh = elementary.asinh
    acosh = elementary.acosh
    atanh = elementary.atanh
    erf = elementary.erf
    erfc = elementary.erfc
    sigmoid = activations.sigmoid
    relu = activations.relu
    softmax = normalization.softmax
    log_softmax = normalization.log_softmax
    mean = reductions.mean
    prod = reductions.prod
    var = reductions.var
    std = reductions.std
    amax = reductions.amax
    amin = reductions.amin
    argmax = reductions.argmax
    argmin = reductions.argmin
    all = reductions.all
    any = reductions.any
    logsumexp = reductions.logsumexp

    def where(self: Any, condition: Operand, y: Operand) -> Tensor:
        """Take this tensor where the condition holds, and y elsewhere."""
        return logic.select(condition, self, y)

    def sum(self: Any, axis: Axes = None, *args: Any, **options: Any) -> Tensor:
        """Return the sum. After the axis comes `keepdims`; or `dtype`, and then `keepdims`."""
        if args and not isinstance(args[0], bool):
            options["dtype"], args = args[0], args[1:]
        return reductions.sum(self, axis, *args, **options)

    def max(self: Any, *args: Any, **options: Any) -> Any:
        """Return the largest element; for `max(dim[, keepdim])` or with `return_indices`, its position too."""
        return _extreme(self, reductions.amax, reductions.max, args, options)

    def min(self: Any, *args: Any, **options: Any) -> Any:
        """Return the smallest element; for `min(dim[, keepdim])` or with `return_indices`, its position too."""
        return _extreme(self, reductions.amin, reductions.min, args, options)


def _extreme(
    x: Tensor,
    alone: Callable[..., Any],
    with_position: Callable[..., Any],
    args: Sequence[Any],
    options: dict[str, Any],
) -> Any:
    """Choose between MindSpore's forms: (dim, keepdim) gives positions too; (axis, keepdims), only on request."""
    names_dim = "dim" in options or (bool(args) and isinstance(args[0], int) and options.keys() <= {"keepdim"})
    return (with_position if options.pop("return_indices", names_dim) else alone)(x, *args, **options)
