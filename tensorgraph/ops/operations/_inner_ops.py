"""MindSpore's inner operators that programs use all the same."""

from ...compat.names import complete_modules as _complete_modules
from ...operators.index import scattering
from ...operators.shape import movement
from .._built_in import Direct
from .array_ops import Identity
from .image_ops import ExtractImagePatches as ExtractImagePatches
from .layout_ops import Roll as Roll


class GpuConvertToDynamicShape(Identity):
    """Return the same elements. Any Cell accepts any shape, so there is nothing to convert."""


class DynamicBroadcastTo(Direct):
    """Broadcast to a shape, which may be a tensor."""

    _function = staticmethod(movement.broadcast_to)


class DynamicStitch(Direct):
    """Interleave tensors: row indices[m][i] of the result is data[m][i]."""

    _function = staticmethod(scattering.dynamic_stitch)


_complete_modules()
