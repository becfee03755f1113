"""The members on which libraries build parameters and modules of their own."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..common._executor import ParamInfo, mark_as_weight
from ..frontend.settings import settings
from ..frontend.tensor.parameter import retype
from ..frontend.tensor.recording import array_of
from ..frontend.tensor.tensor import Tensor
from ..operators.arguments import check_device


class LibraryMethods:
    """A part of Tensor."""

    __slots__ = ()

    @property
    def param_info(self: Any) -> ParamInfo:
        """The description that makes a tensor a weight. With it comes a `grad`, for a library to fill."""
        if "param_info" not in vars(self):
            raise AttributeError("this tensor has not been given a param_info", name="param_info")
        return vars(self)["param_info"]

    @param_info.setter
    def param_info(self: Any, info: ParamInfo) -> None:
        if not isinstance(info, ParamInfo):
            raise TypeError(f"Tensor.param_info must be a ParamInfo, not {type(info).__name__}")
        vars(self)["param_info"] = info
        vars(self).setdefault("grad", None)
        mark_as_weight(self)

    def _data_ptr(self: Any) -> int:
        """Return the address of the first element, by which libraries find tied weights. A write may change it."""
        array: Any = array_of(self)
        return array.ctypes.data if isinstance(array, np.ndarray) else array.base.address

    data_ptr = _data_ptr

    def storage_offset(self: Any) -> int:
        """Return 0. As for `stride`, every tensor counts as having memory of its own."""
        return 0

    def data_sync(self: Any, need_wait: bool = True) -> None:
        """Wait until the elements are computed. Reading a tensor waits by itself."""
        settings.backend.synchronize()

    def flush_from_cache(self: Any) -> None:
        """Do nothing. MindSpore may hold a part of an embedding table in a cache, and tensorgraph never does."""

    def move_to(self: Any, to: str, blocking: bool = True) -> Tensor:
        """Return a copy, whichever device is named. Elements move to a device when an operator needs them."""
        check_device(to)
        return self.copy()

    def set_dtype(self: Any, dtype: Any) -> Any:
        """Convert the tensor itself, and return the dtype. An optimizer that has it keeps its state as it is."""
        if (converted := Tensor(self, dtype)).dtype != self.dtype:
            retype(self, converted)
        return self.dtype
