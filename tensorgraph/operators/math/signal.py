"""The window functions of signal processing. A periodic window is a longer symmetric one, less its last point."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ...frontend.tensor.promotion import FLOAT32, FLOAT64, in_dtype
from ...frontend.tensor.tensor import Tensor
from ..arguments import at_least, flag
from ..composition import operator
from ..shape.creation import cast, counting, ones


def _window(curve: Callable[[Tensor], Tensor], length: int, periodic: bool, dtype: Any) -> Tensor:
    """Sample a curve that spans -1 to 1."""
    count = at_least(length, "window_length", 0)
    gaps = count - 1 + flag(periodic, "periodic")
    values = curve(2 * counting(count, dtype=FLOAT64) / gaps - 1) if count > 1 else ones(count)
    return cast(values, FLOAT32 if dtype is None else dtype)


@operator
def bartlett_window(window_length: int, periodic: bool = True, *, dtype: Any = None) -> Tensor:
    """Return a triangle."""
    return _window(lambda at: 1 - abs(at), window_length, periodic, dtype)


@operator
def hamming_window(
    window_length: int, periodic: bool = True, alpha: float = 0.54, beta: float = 0.46, *, dtype: Any = None
) -> Tensor:
    """Return one period of a cosine of amplitude beta, raised by alpha."""
    return _window(lambda at: alpha + beta * (math.pi * at).cos(), window_length, periodic, dtype)


def hann_window(window_length: int, periodic: bool = True, *, dtype: Any = None) -> Tensor:
    """Return one period of a cosine that rises from 0 to 1 and falls back."""
    return hamming_window(window_length, periodic, 0.5, 0.5, dtype=dtype)


@operator
def blackman_window(window_length: int, periodic: bool = True, *, dtype: Any = None) -> Tensor:
    """Return Blackman's sum of two cosines."""
    return _window(
        lambda at: 0.42 + 0.5 * (math.pi * at).cos() + 0.08 * (2 * math.pi * at).cos(), window_length, periodic, dtype
    )


@operator
def kaiser_window(window_length: int, periodic: bool = True, beta: float = 12.0, *, dtype: Any = None) -> Tensor:
    """Return Kaiser's window, which narrows as beta grows."""
    peak = in_dtype(beta, FLOAT64).i0()
    return _window(lambda at: (beta * (1 - at * at).sqrt()).i0() / peak, window_length, periodic, dtype)
