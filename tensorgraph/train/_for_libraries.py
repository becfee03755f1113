"""Private helpers of MindSpore's `train` that libraries call (internal)."""

import os
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any

import numpy as np

from .. import amp
from ..dtype import _to_numpy, float16, float32, pytype_to_dtype
from ..frontend.tensor.parameter import Parameter
from ..frontend.tensor.tensor import Tensor
from ..nn.cell import Cell
from ..nn.loading import load_into
from ..nn.precision import cast_floats
from . import _ckpt
from ._files import write_atomically
from ._matching import Matching, fitted

AMP_WHITE_LIST = amp.get_white_list()
AMP_BLACK_LIST = amp.get_black_list()


class _OutputTo16(Cell):
    """Casts another Cell's floating results."""

    def __init__(self, backbone: Cell, dtype: Any = float16) -> None:
        super().__init__(auto_prefix=False)
        self._backbone, self.dtype = backbone, dtype

    def construct(self, *args: Any, **kwargs: Any) -> Any:
        return cast_floats(self._backbone(*args, **kwargs), _to_numpy(self.dtype))


class _OutputTo32(_OutputTo16):
    def __init__(self, backbone: Cell) -> None:
        super().__init__(backbone, float32)


def _auto_black_list(network: Cell, black_list: Iterable[type], dtype: Any) -> Cell:
    """Run a network in `dtype`, but for the listed layers below it. Its result stays in `dtype`."""
    kinds = tuple(kind for kind in black_list if issubclass(kind, Cell))
    for _, cell in list(network.to_float(dtype).cells_and_names())[1:]:
        if isinstance(cell, kinds):
            amp._run_in(cell, float32, dtype)
    return network


def _update_param(param: Parameter, new_param: Tensor, strict_load: bool) -> None:
    """Load one value, with the checks of `load_param_into_net`."""
    load_into(param, fitted(param.name, param, new_param, strict_load, "parameter_dict"))


def _load_dismatch_prefix_params(
    net: Cell, parameter_dict: dict[str, Any], param_not_load: list[str], strict_load: bool
) -> None:
    """Load those of the listed Parameters whose keys have a prefix, and take them off the list."""
    matching = Matching(net, parameter_dict, strict_load)
    for name in [name for name in param_not_load if name in matching.sources]:
        _update_param(matching.parameters[name], parameter_dict[matching.sources[name]], strict_load)
        param_not_load.remove(name)


def _exec_save(ckpt_file_name: str, data_list: dict[str, Any]) -> None:
    """Write a .ckpt file. Each entry lists its extents, its type's name and its flat array; [0] marks a scalar."""
    entries: _ckpt.Entries = {}
    for name, (extents, _, elements) in data_list.items():
        array = np.asarray(elements)
        entries[name] = array.reshape(() if list(extents) == [0] and array.size else extents)
    write_atomically(os.path.realpath(ckpt_file_name), _ckpt.encode(entries, with_crc=False))


def _parse_ckpt_proto(
    ckpt_file_name: str, dec_key: None = None, dec_mode: Any = None, crc_check: Any = False
) -> SimpleNamespace:
    """Return a .ckpt file's entries, in the shape of MindSpore's protobuf message. A checksum is always verified."""
    if dec_key is not None:
        raise ValueError("_parse_ckpt_proto does not support the option 'dec_key'")
    records = []
    for name, value in _ckpt.read(ckpt_file_name, lambda _: True).entries.items():
        array = np.asarray(value)
        kind = "str" if isinstance(value, str) else str(pytype_to_dtype(array.dtype))
        tensor = SimpleNamespace(dims=list(array.shape) or [0], tensor_type=kind, tensor_content=array.tobytes())
        records.append(SimpleNamespace(tag=name, tensor=tensor))
    return SimpleNamespace(value=records)


def _make_directory(path: str, arg_name: str = "path") -> str:
    """Make a folder, and return its real path."""
    if not isinstance(path, str) or not path.strip():
        raise TypeError(f"{arg_name} must be a path, not {path!r}")
    os.makedirs(path, exist_ok=True)
    return os.path.realpath(path)


def _transfer_tensor_to_tuple(inputs: Any) -> Any:
    return (inputs,) if isinstance(inputs, Tensor) else inputs
