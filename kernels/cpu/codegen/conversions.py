"""Conversions between dtypes. In registers, a narrow float is a float32 that the narrow dtype can represent."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...language.dtypes import compute_dtype, is_floating, is_narrow_float, kind_of
from ..runtime.native import host
from .vector import BOOL, FLOAT16, FLOAT32, FLOAT64, INT32, INT64, UINT8, UINT16, UINT32, Vector


def from_memory(raw: Vector, dtype: np.dtype) -> Vector:
    """Turn loaded elements into values."""
    if dtype == BOOL:
        return raw.compare("!=", 0)
    return _NARROW_FLOATS[dtype.name].unpack(raw) if is_narrow_float(dtype) else raw


def to_memory(value: Vector, dtype: np.dtype) -> Vector:
    """Turn values into elements to store."""
    if dtype == BOOL:
        return value.converted("zext", UINT8)
    return _NARROW_FLOATS[dtype.name].pack(value) if is_narrow_float(dtype) else value


def rounded(value: Vector, dtype: np.dtype) -> Vector:
    """Round the result of an operation to the precision of its dtype."""
    return _NARROW_FLOATS[dtype.name].round(value) if is_narrow_float(dtype) else value


def cast(value: Vector, dtype: np.dtype) -> Vector:
    """Convert as the `cast` primitive does."""
    source = value.dtype
    if source == dtype:
        return value
    if dtype == BOOL:
        return value.compare("!=", 0)
    if source == FLOAT64 and dtype == FLOAT16:  # NumPy rounds this once.
        return rounded(_narrow_to_odd(value), dtype)
    if is_narrow_float(dtype):
        return rounded(cast(value, compute_dtype(dtype)), dtype)
    grows = source == BOOL or source.itemsize < dtype.itemsize
    if is_floating(source):
        return (
            value.converted("fpext" if grows else "fptrunc", dtype) if is_floating(dtype) else _saturate(value, dtype)
        )
    if is_floating(dtype):
        return value.converted("sitofp" if kind_of(source) == "i" else "uitofp", dtype)
    if grows:
        return value.converted("sext" if kind_of(source) == "i" else "zext", dtype)
    return value.converted("trunc", dtype)


def _saturate(value: Vector, dtype: np.dtype) -> Vector:
    """Truncate to an integer. LLVM leaves NaN and values out of range undefined, so they never reach it."""
    wide = INT32 if dtype.itemsize < 4 else INT64 if dtype == UINT32 else dtype
    limits = np.iinfo(wide)
    too_large = value >= float(limits.max + 1)
    safe = (value < float(limits.max + 1)).select(value, 0)
    safe = (safe < float(limits.min)).select(float(limits.min), safe)
    return cast(
        too_large.select(limits.max, safe.converted("fptosi" if kind_of(wide) == "i" else "fptoui", wide)), dtype
    )


def _narrow_to_odd(value: Vector) -> Vector:
    """Narrow to float32, marking an inexact result in its last bit, so that rounding again is harmless."""
    dropped = (1 << 29) - 1
    bits = value.bits()
    sticky = (bits & dropped).compare("!=", 0).select(bits | (dropped + 1), bits)
    return (sticky & ~dropped).view(FLOAT64).converted("fptrunc", FLOAT32)


def _unpack_float16(raw: Vector) -> Vector:
    if host().converts_float16:
        return raw.view(FLOAT16).converted("fpext", FLOAT32)
    bits = raw.converted("zext", INT32)
    size = bits & 0x7FFF
    normal = (size << 13) + ((127 - 15) << 23)
    subnormal = (size.converted("sitofp", FLOAT32) * 2.0**-24).bits()
    magnitude = (size < 0x400).select(subnormal, (size >= 0x7C00).select(normal | 0x7F800000, normal))
    return (magnitude | ((bits & 0x8000) << 16)).view(FLOAT32)


def _pack_float16(value: Vector) -> Vector:
    if host().converts_float16:
        return value.converted("fptrunc", FLOAT16).view(UINT16)
    size = abs(value)
    bits = size.bits()
    # Next to 0.5 a float32 has the spacing of float16's subnormals, so the addition does the rounding.
    subnormal = (size + 0.5).bits() - size.like(0.5).bits()
    normal = (bits + (0xFFF - ((127 - 15) << 23)) + ((bits >> 13) & 1)) >> 13
    special = size.compare("!=", size).select(0x7E00, bits.like(0x7C00))
    magnitude = (size < 2.0**-14).select(subnormal, (size < 65536.0).select(normal, special))
    return (magnitude | ((value.bits() >> 16) & 0x8000)).converted("trunc", UINT16)


def _round_to_bfloat16(value: Vector) -> Vector:
    """Round away the lower half of a float32's bits, to even at a tie. A NaN must not round to infinity."""
    bits = value.bits()
    nearest = value.compare("!=", value).select(0x7FC00000, bits + (((bits >> 16) & 1) + 0x7FFF))
    return (nearest & ~0xFFFF).view(FLOAT32)


class _Conversions(NamedTuple):
    unpack: Callable[[Vector], Vector]  # From the stored bits to float32.
    pack: Callable[[Vector], Vector]  # And back, rounding to the nearest.
    round: Callable[[Vector], Vector]  # Both in turn.


_NARROW_FLOATS = {
    "float16": _Conversions(
        unpack=_unpack_float16, pack=_pack_float16, round=lambda value: _unpack_float16(_pack_float16(value))
    ),
    "bfloat16": _Conversions(
        unpack=lambda raw: (raw.converted("zext", INT32) << 16).view(FLOAT32),
        pack=lambda value: (_round_to_bfloat16(value).bits() >> 16).converted("trunc", UINT16),
        round=_round_to_bfloat16,
    ),
}
