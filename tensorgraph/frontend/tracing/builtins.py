"""Stand-ins for two builtins that would tell a size from an int. A trace puts them among the user's globals."""

from typing import Any

from ...kernels.language.sizes import Size
from ..tensor.scalars import TracedFloat
from ..tensor.tensor import Tensor


def _length(value: Any) -> int:
    """Python's own `len` insists on a true int, and so would pin a tensor's first extent."""
    return value.shape[0] if isinstance(value, Tensor) and value.shape else len(value)


class _LikeType(type):
    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        if cls is _Type and len(args) == 1:
            return args[0].__class__ if type(args[0]) in (Size, TracedFloat) else type(args[0])
        return type(*args, **kwargs) if cls is _Type else super().__call__(*args, **kwargs)

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, type) if cls is _Type else super().__instancecheck__(value)


class _Type(type, metaclass=_LikeType):
    """Calls a size an int. In all else it does as `type` does."""


STAND_INS = {"len": _length, "type": _Type}
