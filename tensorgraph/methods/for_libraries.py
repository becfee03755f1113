"""The members on which libraries build parameters and modules of their own."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..common._executor import ParamInfo, mark_as_weight
from ..frontend.tensor.recording import array_of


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
