"""MindSpore's inner operators that programs use all the same."""

from .array_ops import Identity


class GpuConvertToDynamicShape(Identity):
    """Return the same elements. Any Cell accepts any shape, so there is nothing to convert."""
