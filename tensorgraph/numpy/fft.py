"""NumPy's Fourier transforms, on tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..frontend.tensor.tensor import Tensor
from ..operators.arguments import Axes
from ..operators.math import fourier
from ..operators.math.fourier import fftfreq as fftfreq
from ..operators.math.fourier import rfftfreq as rfftfreq
from .operands import ArrayLike


def _family(name: str) -> tuple[Any, Any, Any]:
    """Return the functions for one axis, for two, and for any number, with NumPy's names for their parameters."""
    of_one, of_two, of_many = (getattr(fourier, name + ending) for ending in ("", "2", "n"))

    def one(a: ArrayLike, n: int | None = None, axis: int = -1, norm: str | None = None) -> Tensor:
        return of_one(a, n, axis, norm)

    def two(a: ArrayLike, s: Sequence[int] | None = None, axes: Axes = (-2, -1), norm: str | None = None) -> Tensor:
        return of_two(a, s, axes, norm)

    def many(a: ArrayLike, s: Sequence[int] | None = None, axes: Axes = None, norm: str | None = None) -> Tensor:
        return of_many(a, s, axes, norm)

    for function, original in ((one, of_one), (two, of_two), (many, of_many)):  # Errors read the name in the code.
        function.__name__ = function.__qualname__ = original.__name__
        function.__code__ = function.__code__.replace(co_name=original.__name__, co_qualname=original.__name__)
        function.__doc__ = original.__doc__
    return one, two, many


fft, fft2, fftn = _family("fft")
ifft, ifft2, ifftn = _family("ifft")
rfft, rfft2, rfftn = _family("rfft")
irfft, irfft2, irfftn = _family("irfft")
hfft, hfft2, hfftn = _family("hfft")
ihfft, ihfft2, ihfftn = _family("ihfft")


def fftshift(x: ArrayLike, axes: Axes = None) -> Tensor:
    """Move frequency 0 to the middle."""
    return fourier.fftshift(x, axes)


def ifftshift(x: ArrayLike, axes: Axes = None) -> Tensor:
    """Move frequency 0 from the middle to the start."""
    return fourier.ifftshift(x, axes)
