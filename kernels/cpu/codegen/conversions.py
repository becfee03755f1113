"""Conversions between dtypes. In registers a float16 is a float32 that float16 can represent."""

import numpy as np

from .native import host
from .vector import BOOL, FLOAT16, FLOAT32, FLOAT64, INT32, INT64, UINT8, UINT16, UINT32, Vector


def register_dtype(dtype: np.dtype) -> np.dtype:
    """Return the dtype in which values of `dtype` are computed."""
    return FLOAT32 if dtype == FLOAT16 else dtype


def memory_dtype(dtype: np.dtype) -> np.dtype:
    """Return the dtype in which values of `dtype` are loaded and stored."""
    return {FLOAT16: UINT16, BOOL: UINT8}.get(dtype, dtype)


def from_memory(raw: Vector, dtype: np.dtype) -> Vector:
    """Turn loaded elements into values."""
    if dtype == BOOL:
        return raw.compare("!=", 0)
    return _unpack_float16(raw) if dtype == FLOAT16 else raw


def to_memory(value: Vector, dtype: np.dtype) -> Vector:
    """Turn values into elements to store."""
    if dtype == BOOL:
        return value.converted("zext", UINT8)
    return _pack_float16(value) if dtype == FLOAT16 else value


def rounded(value: Vector, dtype: np.dtype) -> Vector:
    """Round the result of an operation to the precision of its dtype."""
    return _unpack_float16(_pack_float16(value)) if dtype == FLOAT16 else value


def cast(value: Vector, dtype: np.dtype) -> Vector:
    """Convert as the `cast` primitive does."""
    source = value.dtype
    if source == dtype:
        return value
    if dtype == BOOL:
        return value.compare("!=", 0)
    if dtype == FLOAT16:
        return rounded(_narrow_to_odd(value) if source == FLOAT64 else cast(value, FLOAT32), dtype)
    grows = source == BOOL or source.itemsize < dtype.itemsize
    if source.kind == "f":
        return value.converted("fpext" if grows else "fptrunc", dtype) if dtype.kind == "f" else _saturate(value, dtype)
    if dtype.kind == "f":
        return value.converted("sitofp" if source.kind == "i" else "uitofp", dtype)
    if grows:
        return value.converted("sext" if source.kind == "i" else "zext", dtype)
    return value.converted("trunc", dtype)


def _saturate(value: Vector, dtype: np.dtype) -> Vector:
    """Truncate to an integer. LLVM leaves NaN and values out of range undefined, so they never reach it."""
    wide = INT32 if dtype.itemsize < 4 else INT64 if dtype == UINT32 else dtype
    limits = np.iinfo(wide)
    too_large = value >= float(limits.max + 1)
    safe = (value < float(limits.max + 1)).select(value, 0)
    safe = (safe < float(limits.min)).select(float(limits.min), safe)
    return cast(too_large.select(limits.max, safe.converted("fptosi" if wide.kind == "i" else "fptoui", wide)), dtype)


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
