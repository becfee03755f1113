"""The parts of complex numbers. A real number counts as one whose imaginary part is 0."""

from __future__ import annotations

from ...compiler.ir import primitives as p
from ...frontend.tensor.dispatch import apply
from ...frontend.tensor.promotion import Operand, as_tensor, promote
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...kernels.language import dtypes
from ..composition import operator
from .elementary import atan2, cos, sin


def is_complex(input: Operand) -> bool:
    """Tell whether the dtype is complex."""
    return dtypes.is_complex(dtype_of(as_tensor(input)))


@operator
def from_parts(real: Operand, imag: Operand) -> Tensor:
    """Return real + 1j * imag."""
    return apply(p.complex_, *promote(real, imag))


@operator
def polar(abs: Operand, angle: Operand) -> Tensor:
    """Return abs * exp(1j * angle)."""
    length, turn = promote(abs, angle)
    return from_parts(length * cos(turn), length * sin(turn))


@operator
def real(input: Operand) -> Tensor:
    """Return the real parts."""
    return apply(p.real if is_complex(input) else p.identity, as_tensor(input))


@operator
def imag(input: Operand) -> Tensor:
    """Return the imaginary parts."""
    x = as_tensor(input)
    return apply(p.imag, x) if is_complex(x) else apply(p.constant, bits=0, dtype=dtype_of(x), shape=x.shape)


@operator
def conj(input: Operand) -> Tensor:
    """Negate the imaginary parts."""
    return from_parts(real(input), -imag(input)) if is_complex(input) else real(input)


@operator
def angle(input: Operand) -> Tensor:
    """Return the angles with the real axis, from -pi to pi."""
    return atan2(imag(input), real(input))


@operator
def isreal(input: Operand) -> Tensor:
    """Return where the input has no imaginary part."""
    return imag(input) == 0


@operator
def view_as_real(input: Operand) -> Tensor:
    """Return a copy with a new last axis, which holds the real and the imaginary part."""
    x = as_tensor(input)
    parts = (apply(p.reshape, apply(part, x), shape=(*x.shape, 1)) for part in (p.real, p.imag))
    return apply(p.concat, *parts, axis=x.ndim)
