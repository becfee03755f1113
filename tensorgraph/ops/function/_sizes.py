"""The steps of MindSpore's `interpolate` that libraries call, under its own spellings (internal)."""

import math
from collections.abc import Sequence
from typing import Any

from ...frontend.tensor.tensor import Tensor


def _interploate_ext_make_tuple(input: Tensor, value: Any) -> Sequence[Any]:
    """Return a size or a factor for each axis after N and C."""
    return value if isinstance(value, list | tuple) else (value,) * (input.ndim - 2)


def _interpolate_ext_scale_factor_convert_size(input: Tensor, scale_factor: Sequence[float]) -> tuple[int, ...]:
    return tuple(math.floor(extent * factor) for extent, factor in zip(input.shape[2:], scale_factor, strict=False))
