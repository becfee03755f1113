"""Discrete Fourier transforms. NumPy computes them on the host, one axis at a time and in the input's precision."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...compiler.ir.windows import window as sliding_window
from ...errors import operator_error
from ...frontend.tensor.dispatch import apply
from ...frontend.tensor.promotion import FLOAT32, FLOAT64, Operand, as_tensor, convert, working_inexact
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...kernels.language.dtypes import complex_dtype, part_dtype
from ..arguments import Axes, check_rank, distinct_axes, extent, extents, flag, one_of, real
from ..composition import operator
from ..host import call_host, with_gradient
from ..shape.arranging import roll
from ..shape.creation import cast, counting, ones
from ..shape.movement import slice_along, swapaxes
from ..shape.paddings import pad_axes
from .complex_numbers import conj, is_complex, view_as_real
from .logic import select

Lengths = Sequence[int] | None

# The norm with which the other direction scales by as much as this one does.
_OPPOSITE = {"backward": "forward", "ortho": "ortho", "forward": "backward"}


def _fitted(x: Tensor, axis: int, length: int) -> Tensor:
    """Cut an axis, or fill it up with zeros."""
    if length <= x.shape[axis]:
        return x if length == x.shape[axis] else slice_along(x, axis % x.ndim, 0, length)
    return pad_axes(x, [(0, length - x.shape[axis] if other == axis else 0) for other in range(-x.ndim, 0)])


def _along(name: str, x: Tensor, axis: int, length: int, norm: str) -> Tensor:
    """Apply NumPy's "fft", "ifft", "rfft" or "irfft" for a signal of some length. The axis counts from the end."""
    half, is_odd = length // 2 + 1, name == "irfft" and bool(length % 2)
    dtype, shape = complex_dtype(dtype_of(x)), list(x.shape)
    shape[axis] = half if name == "rfft" else length
    x = _fitted(x, axis, half if name == "irfft" else length)
    x = x if name == "rfft" else convert(x, dtype)

    def transform(array: np.ndarray) -> np.ndarray:
        count = 2 * array.shape[axis] - 2 + is_odd if name == "irfft" else None
        return getattr(np.fft, name)(array, count, axis, norm)

    def rule(gradients: Sequence[Tensor], *_: Any) -> list[Tensor]:
        (g,), opposite = gradients, _OPPOSITE[norm]
        if name in ("fft", "ifft"):
            return [_along("ifft" if name == "fft" else "fft", g, axis, length, opposite)]
        at = counting(half, -1 - axis)
        is_alone = (at == 0) | (2 * at == length)  # Each other frequency also stands for its negative.
        if name == "rfft":
            return [_along("irfft", select(is_alone, g, g * 0.5), axis, length, opposite)]
        spectrum = _along("rfft", g, axis, length, opposite)
        return [select(is_alone, spectrum, spectrum * 2)]

    types = [(tuple(shape), part_dtype(dtype) if name == "irfft" else dtype)]
    return with_gradient(call_host(transform, [x], types, takes_batches=True), [x], rule)[0]


def _transform(name: str, input: Operand, s: Lengths, dim: Axes, norm: str | None) -> Tensor:
    """Transform several axes. The kinds for real signals treat the last one specially."""
    x, norm = working_inexact(input)[0], one_of("backward" if norm is None else norm, "norm", *_OPPOSITE)
    check_rank(x.shape, "the input", 1, math.inf)
    lengths = None if s is None else list(extents(s, "the length"))
    given = tuple(range(-(x.ndim if lengths is None else len(lengths)), 0)) if dim is None else dim
    axes = [axis - x.ndim for axis in distinct_axes(given, x.shape)]
    if lengths is None and axes:
        lengths = [x.shape[axis] for axis in axes]
        lengths[-1] = 2 * (lengths[-1] - 1) if name in ("irfft", "hfft") else lengths[-1]
    if not lengths or len(lengths) != len(axes) or min(lengths) < 1:
        raise operator_error(ValueError, f"needs a positive length for each of the axes {axes}, not {lengths}")
    if name in ("rfft", "ihfft") and is_complex(x):
        raise operator_error(TypeError, f"needs a real signal, not {dtype_of(x)}")
    if name == "hfft":
        return _transform("irfft", conj(x), lengths, axes, _OPPOSITE[norm])
    if name == "ihfft":
        return conj(_transform("rfft", x, lengths, axes, _OPPOSITE[norm]))
    kinds = [name.replace("r", "")] * (len(axes) - 1) + [name]
    steps = list(zip(kinds, axes, lengths, strict=True))
    for kind, axis, length in steps if name == "irfft" else reversed(steps):
        x = _along(kind, x, axis, length, norm)
    return x


@operator
def fft(input: Operand, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    """Return the spectrum of a signal."""
    return _transform("fft", input, None if n is None else [n], [dim], norm)


def fft2(input: Operand, s: Lengths = None, dim: Axes = (-2, -1), norm: str | None = None) -> Tensor:
    """Like `fft`, along two axes."""
    return fftn(input, s, dim, norm)


@operator
def fftn(input: Operand, s: Lengths = None, dim: Axes = None, norm: str | None = None) -> Tensor:
    """Like `fft`, along several axes."""
    return _transform("fft", input, s, dim, norm)


@operator
def ifft(input: Operand, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    """Return the signal that has a spectrum."""
    return _transform("ifft", input, None if n is None else [n], [dim], norm)


def ifft2(input: Operand, s: Lengths = None, dim: Axes = (-2, -1), norm: str | None = None) -> Tensor:
    """Like `ifft`, along two axes."""
    return ifftn(input, s, dim, norm)


@operator
def ifftn(input: Operand, s: Lengths = None, dim: Axes = None, norm: str | None = None) -> Tensor:
    """Like `ifft`, along several axes."""
    return _transform("ifft", input, s, dim, norm)


@operator
def rfft(input: Operand, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    """Return the half spectrum of a real signal."""
    return _transform("rfft", input, None if n is None else [n], [dim], norm)


def rfft2(input: Operand, s: Lengths = None, dim: Axes = (-2, -1), norm: str | None = None) -> Tensor:
    """Like `rfft`, along two axes."""
    return rfftn(input, s, dim, norm)


@operator
def rfftn(input: Operand, s: Lengths = None, dim: Axes = None, norm: str | None = None) -> Tensor:
    """Like `rfft`, along several axes."""
    return _transform("rfft", input, s, dim, norm)


@operator
def irfft(input: Operand, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    """Return the real signal that has a half spectrum."""
    return _transform("irfft", input, None if n is None else [n], [dim], norm)


def irfft2(input: Operand, s: Lengths = None, dim: Axes = (-2, -1), norm: str | None = None) -> Tensor:
    """Like `irfft`, along two axes."""
    return irfftn(input, s, dim, norm)


@operator
def irfftn(input: Operand, s: Lengths = None, dim: Axes = None, norm: str | None = None) -> Tensor:
    """Like `irfft`, along several axes."""
    return _transform("irfft", input, s, dim, norm)


@operator
def hfft(input: Operand, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    """Return the real spectrum of a Hermitian signal that is given by its half."""
    return _transform("hfft", input, None if n is None else [n], [dim], norm)


def hfft2(input: Operand, s: Lengths = None, dim: Axes = (-2, -1), norm: str | None = None) -> Tensor:
    """Like `hfft`, along two axes."""
    return hfftn(input, s, dim, norm)


@operator
def hfftn(input: Operand, s: Lengths = None, dim: Axes = None, norm: str | None = None) -> Tensor:
    """Like `hfft`, along several axes."""
    return _transform("hfft", input, s, dim, norm)


@operator
def ihfft(input: Operand, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    """Return half of the Hermitian signal that has a real spectrum."""
    return _transform("ihfft", input, None if n is None else [n], [dim], norm)


def ihfft2(input: Operand, s: Lengths = None, dim: Axes = (-2, -1), norm: str | None = None) -> Tensor:
    """Like `ihfft`, along two axes."""
    return ihfftn(input, s, dim, norm)


@operator
def ihfftn(input: Operand, s: Lengths = None, dim: Axes = None, norm: str | None = None) -> Tensor:
    """Like `ihfft`, along several axes."""
    return _transform("ihfft", input, s, dim, norm)


@operator
def fft_with_size(
    x: Operand, signal_ndim: int, inverse: bool, real: bool, norm: str, onesided: bool, signal_sizes: Sequence[int]
) -> Tensor:
    """Transform the last `signal_ndim` axes. `signal_sizes` are those of the result of a one-sided real inverse."""
    axes, is_half = tuple(range(-signal_ndim, 0)), real and onesided
    lengths = signal_sizes if signal_sizes and is_half and inverse else None
    result = _transform("i" * inverse + "r" * is_half + "fft", x, lengths, axes, norm)
    return result.real() if real and inverse else result


def _shifted(input: Operand, dim: Axes, direction: int) -> Tensor:
    x = as_tensor(input)
    axes = tuple(range(x.ndim)) if dim is None else distinct_axes(dim, x.shape)
    return roll(x, [direction * (x.shape[axis] // 2) for axis in axes], axes) if axes else x.copy()


@operator
def fftshift(input: Operand, dim: Axes = None) -> Tensor:
    """Move frequency 0 to the middle."""
    return _shifted(input, dim, 1)


@operator
def ifftshift(input: Operand, dim: Axes = None) -> Tensor:
    """Move frequency 0 from the middle to the start."""
    return _shifted(input, dim, -1)


def _frequencies(cycles: Tensor, n: int, d: float, dtype: Any) -> Tensor:
    return cast(convert(cycles, FLOAT64) / (n * real(d, "d")), FLOAT32 if dtype is None else dtype)


@operator
def fftfreq(n: int, d: float = 1.0, dtype: Any = None) -> Tensor:
    """Return the frequencies in the `fft` of n samples that lie d apart."""
    at = counting(extent(n, "n", 1))
    return _frequencies(select(2 * at < n, at, at - n), n, d, dtype)


@operator
def rfftfreq(n: int, d: float = 1.0, dtype: Any = None) -> Tensor:
    """Return the frequencies in the `rfft` of n samples that lie d apart."""
    return _frequencies(counting(extent(n, "n", 1) // 2 + 1), n, d, dtype)


@operator
def stft(
    x: Operand,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Operand | None = None,
    center: bool = True,
    pad_mode: str = "REFLECT",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
) -> Tensor:
    """Return the spectra of sliding frames, as (frequencies, frames). A short window gets zeros at both ends."""
    signal, size = working_inexact(x)[0], extent(n_fft, "n_fft", 1)
    check_rank(signal.shape, "x", 1, 2)
    hop = extent(size // 4 if hop_length is None else hop_length, "hop_length", 1)
    width = extent(size if win_length is None else win_length, "win_length", 1)
    taper = ones(width, signal.real().dtype) if window is None else as_tensor(window)
    if taper.shape != (width,) or width > size:
        raise operator_error(ValueError, f"a window of shape {taper.shape} must have win_length {width} <= {size}")
    if flag(center, "center"):
        mode = one_of(str(pad_mode).lower(), "pad_mode", "constant", "reflect", "symmetric")
        signal = pad_axes(signal, [(0, 0)] * (signal.ndim - 1) + [(size // 2, size // 2)], mode)
    frames = apply(sliding_window, signal, axis=signal.ndim - 1, size=size, stride=hop, dilation=1)
    frames = frames * pad_axes(taper, [((size - width) // 2, (size - width + 1) // 2)])
    is_half = not is_complex(frames) if onesided is None else flag(onesided, "onesided")
    norm = "ortho" if flag(normalized, "normalized") else None
    spectra = swapaxes(_transform("rfft" if is_half else "fft", frames, None, -1, norm), -1, -2)
    stays_complex = is_complex(frames) if return_complex is None else flag(return_complex, "return_complex")
    return spectra if stays_complex else view_as_real(spectra)
