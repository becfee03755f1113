"""Older and private names of `ops` that libraries call, in MindSpore's own spellings (internal)."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from ..frontend import tree
from ..frontend.tensor.tensor import Tensor
from ._built_in import Direct
from .structures import scalar_cast


class ScalarCast(Direct):
    """Converts a number to the Python type that stands for a dtype."""

    _function = staticmethod(scalar_cast)


def add_flags(fn: Callable[..., Any] | None = None, **flags: Any) -> Any:
    """Mark a function with hints for MindSpore's compiler. It stays as it is."""
    for name in "bf16", "fp16", "fp32":
        if flags.get(name):
            raise NotImplementedError(f"add_flags does not support {name} on a function; use a Cell and to_float")
    return functools.partial(add_flags, **flags) if fn is None else fn


def mixed_precision_cast(dtype: Any, value: Any) -> Any:
    """Convert the floating tensors in nested tuples, lists and dicts."""
    return tree.map_leaves(lambda x: x.to(dtype) if isinstance(x, Tensor) and x.is_floating_point() else x, value)


def _interploate_ext_make_tuple(input: Tensor, value: Any) -> Sequence[Any]:
    """Return a size or a factor for each axis after N and C."""
    return value if isinstance(value, list | tuple) else (value,) * (input.ndim - 2)


def _interpolate_ext_scale_factor_convert_size(input: Tensor, scale_factor: Sequence[float]) -> tuple[int, ...]:
    return tuple(math.floor(extent * factor) for extent, factor in zip(input.shape[2:], scale_factor, strict=False))
