"""Work on shapes, which NumPy does while a model is traced. Its results are then known to reshapes and slices."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...kernels.language.dtypes import kind_of
from ...kernels.language.sizes import larger, smaller
from .moving import reshaped, slices, squeezed, unsqueezed
from .values import known, numbers

_MOST_ELEMENTS = 64


def _truncated_quotient(x: Any, y: Any) -> Any:
    return x // y if (x >= 0) == (y > 0) else -(-x // y)


def _each(function: Callable[[Any, Any], Any]) -> Callable[..., np.ndarray]:
    def apply(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        x, y = np.broadcast_arrays(x, y)
        found = known(map(function, numbers(x), numbers(y))).reshape(x.shape)
        return found if object in (x.dtype, y.dtype) else found.astype(x.dtype)

    return apply


def _compared(function: np.ufunc) -> Callable[..., np.ndarray]:
    return lambda x, y: np.asarray(function(x, y), bool)


def _cast(x: np.ndarray, to: np.dtype, **_: Any) -> np.ndarray | None:
    if x.dtype == object:
        return x if to == np.int64 else None
    return x.astype(to) if kind_of(to) in "bi" else None


def _filled(shape: np.ndarray, value: np.ndarray | None = None) -> np.ndarray | None:
    return None if value is None or not _is_small(shape) else np.full(numbers(shape), value.ravel()[0])


def _expanded(x: np.ndarray, shape: np.ndarray) -> np.ndarray | None:
    return np.broadcast_to(x, np.broadcast_shapes(x.shape, numbers(shape))) if _is_small(shape) else None


def _is_small(shape: np.ndarray) -> bool:
    return shape.dtype != object and shape.prod(dtype=float) <= _MOST_ELEMENTS


def _gathered(x: np.ndarray, indices: np.ndarray, axis: int = 0) -> np.ndarray:
    return np.asarray(x.take(indices.astype(np.int64).ravel(), axis)).reshape(
        (*x.shape[:axis], *indices.shape, *x.shape[axis % x.ndim + 1 :])
    )


_FOLDS: dict[str, Callable[..., np.ndarray | None]] = {
    "Add": _each(lambda x, y: x + y),
    "Sub": _each(lambda x, y: x - y),
    "Mul": _each(lambda x, y: x * y),
    "Div": _each(_truncated_quotient),
    "Mod": lambda x, y, fmod=0: None if fmod else _each(lambda x, y: x % y)(x, y),
    "Min": lambda *xs: _each(smaller)(*xs) if len(xs) == 2 else None,
    "Max": lambda *xs: _each(larger)(*xs) if len(xs) == 2 else None,
    "Neg": lambda x: _each(lambda x, _: -x)(x, x),
    "Equal": _compared(np.equal),
    "Less": _compared(np.less),
    "Greater": _compared(np.greater),
    "Not": lambda x: np.asarray(~x),
    "Where": np.where,
    "Cast": _cast,
    "Concat": lambda *xs, axis: np.concatenate(xs, axis),
    "Gather": _gathered,
    "Slice": lambda x, *others, **named: x[slices(x.ndim, *others, **named)],
    "Transpose": lambda x, perm=None: x.transpose(perm),
    "Reshape": lambda x, *others, **named: x.reshape(reshaped(x.shape, *others, **named)),
    "Squeeze": lambda x, axes=None: x.reshape(squeezed(x.shape, axes)),
    "Unsqueeze": lambda x, axes: x.reshape(unsqueezed(x.shape, axes)),
    "ConstantOfShape": _filled,
    "Expand": _expanded,
}


def folded(operator: str, inputs: list[Any], attributes: dict[str, Any]) -> np.ndarray | None:
    """Return an operator's result, if it only works on a few known ints and bools."""
    if operator not in _FOLDS:
        return None
    for x in (x for x in inputs if x is not None):
        if not isinstance(x, np.ndarray) or kind_of(x.dtype) not in "biO" or x.size > _MOST_ELEMENTS:
            return None
    result = _FOLDS[operator](*inputs, **attributes)
    return known(numbers(result)).reshape(result.shape) if result is not None and result.dtype == object else result
