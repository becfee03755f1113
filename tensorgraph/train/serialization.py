"""Saving and loading checkpoints."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from .._checkparam import Validator
from ..dtype import bfloat16
from ..frontend.tensor.extremes import unpaired
from ..frontend.tensor.parameter import Parameter
from ..frontend.tensor.tensor import Tensor, compressed_of
from ..nn.cell import Cell
from ..nn.loading import load_into, lost_element
from . import _ckpt, _compressed, _safetensors
from ._exchange import export, load
from ._files import write_atomically
from ._matching import Matching, fitted, named_parameters

__all__ = ["async_ckpt_thread_status", "export", "load", "load_checkpoint", "load_param_into_net", "save_checkpoint"]

_FORMATS = {"ckpt": _ckpt, "safetensors": _safetensors}
_log = logging.getLogger("tensorgraph")


def _refuse(caller: str, **options: Any) -> None:
    for name, value in options.items():
        if value is not None and value is not False:
            raise ValueError(f"{caller} does not support the option {name!r}")


def _check_save_options(
    caller: str, async_save: Any, enc_key: Any, crc_check: Any, format: Any, others: dict[str, Any]
) -> None:
    _refuse(caller, enc_key=enc_key, **others)
    if not isinstance(async_save, bool):
        Validator.check_value_type("async_save", async_save, (bool, str), caller)
        Validator.check_string(async_save, ("process", "thread"), "async_save", caller)
    Validator.check_bool(crc_check, "crc_check", caller)
    Validator.check_string(format, tuple(_FORMATS), "format", caller)


def _path(name: Any, caller: str) -> str:
    return os.fsdecode(Validator.check_value_type("ckpt_file_name", name, (str, os.PathLike), caller))


def _pairs(save_obj: Any) -> list[tuple[Any, Any]]:
    if isinstance(save_obj, Cell):
        return list(named_parameters(save_obj).items())
    if isinstance(save_obj, dict):
        return list(save_obj.items())
    if not isinstance(save_obj, list | tuple):
        raise TypeError(f"save_checkpoint: save_obj must be a Cell, a list or a dict, not {type(save_obj).__name__}")
    for item in save_obj:
        if not isinstance(item, Parameter) and not (isinstance(item, dict) and item.keys() >= {"name", "data"}):
            raise TypeError("save_checkpoint: a list must hold Parameters, or dicts with a 'name' and 'data'")
    return [(item.name, item) if isinstance(item, Parameter) else (item["name"], item["data"]) for item in save_obj]


def _entries_of(name: Any, value: Any) -> _ckpt.Entries:
    Validator.check_value_type("a name", name, str, "save_checkpoint")
    if _compressed.owner_of(name) != name:
        raise ValueError(f"save_checkpoint: the ending of {name!r} is reserved for compressed weights")
    held = compressed_of(value) if isinstance(value, Tensor) else None
    return _compressed.entries_of(name, held) if held else {name: _stored(name, value)}


def _stored(name: str, value: Any) -> np.ndarray | str:
    if isinstance(value, str):
        return value
    if not isinstance(value := unpaired(value), Tensor | np.ndarray | np.generic | int | float):
        raise TypeError(f"save_checkpoint: {name!r} must be a Tensor, a number or a str, not {type(value).__name__}")
    if isinstance(value, Tensor):
        return value.asnumpy()
    try:
        array = Tensor(value).asnumpy()
    except TypeError as error:
        raise TypeError(f"save_checkpoint: {name!r} cannot be stored: {error}") from None
    if isinstance(value, float) and lost_element(np.array(value), array) is not None:
        raise ValueError(f"save_checkpoint: {name!r} is {value}, which float32 cannot hold; pass it as np.float64")
    return array


def _check_appended(save_obj: Any, appended: Collection[str]) -> None:
    """Refuse an extra entry that has a Parameter's name, since it would be loaded in that one's place."""
    for name, _ in _pairs(save_obj):
        if name in appended:
            raise ValueError(f"save_checkpoint: the appended entry {name!r} has the name of a Parameter; rename it")


def save_checkpoint(
    save_obj: Cell | Sequence[Any] | dict[str, Any],
    ckpt_file_name: str | os.PathLike[str],
    integrated_save: bool = True,
    async_save: bool | str = False,
    append_dict: dict[str, Any] | None = None,
    enc_key: bytes | None = None,
    enc_mode: str = "AES-GCM",
    choice_func: Callable[[str], bool] | None = None,
    crc_check: bool = False,
    format: str = "ckpt",
    **kwargs: Any,
) -> None:
    """Write a Cell's Parameters, a list or a dict. The file is replaced whole or not at all, before this returns."""
    _check_save_options("save_checkpoint", async_save, enc_key, crc_check, format, kwargs)
    Validator.check_bool(integrated_save, "integrated_save", "save_checkpoint")
    Validator.check_value_type("append_dict", append_dict, (dict, type(None)), "save_checkpoint")
    path = _path(ckpt_file_name, "save_checkpoint")
    if os.path.isdir(path):
        raise IsADirectoryError(f"save_checkpoint: {path!r} is a folder, not a file")
    _check_appended(save_obj, [name for name in append_dict or () if choice_func is None or choice_func(name)])
    entries: _ckpt.Entries = {}
    for name, value in _pairs(save_obj):
        if choice_func is None or choice_func(name):
            if name in entries:
                raise ValueError(f"save_checkpoint: two values are named {name!r}")
            entries |= _entries_of(name, value)
    for name, value in (append_dict or {}).items():
        entries |= _entries_of(name, value)
    path = os.path.realpath(path if path.endswith(format) else f"{path}.{format}")
    write_atomically(path, _FORMATS[format].encode(entries, crc_check))


def _prefixes(prefixes: Any, name: str) -> tuple[str, ...]:
    if prefixes is None:
        return ()
    listed = tuple(prefixes) if isinstance(prefixes, list | tuple) else (prefixes,)
    if not listed or not all(Validator.check_value_type(name, item, str, "load_checkpoint") for item in listed):
        raise ValueError(f"load_checkpoint: {name} must not be empty")
    return listed


def _read(path: str, format: str, is_chosen: Callable[[str], bool]) -> _ckpt.Contents:
    if not path.endswith(format):
        raise ValueError(f"load_checkpoint: the name {path!r} must end in '.{format}'")
    if not os.path.isfile(path):
        raise ValueError(f"load_checkpoint: there is no file {path!r}")
    try:
        keys, entries, has_crc = _FORMATS[format].read(path, lambda key: is_chosen(_compressed.owner_of(key)))
        names = [key for key in keys if _compressed.owner_of(key) == key]
        return _ckpt.Contents(names, _compressed.joined(entries), has_crc)
    except (OSError, ValueError) as error:
        raise ValueError(f"load_checkpoint: cannot read {path!r}: {error}") from None


def _loaded(name: str, value: np.ndarray | Parameter | str) -> Parameter | str:
    if isinstance(value, Parameter | str):
        return value
    # Kernels count on a bool being 0 or 1, and a file may hold any byte.
    return Parameter(np.asarray(value.view(np.uint8) != 0) if value.dtype == bool else value, name)


def _widen_bfloat16(values: dict[str, Any], matching: Matching | None) -> None:
    """Replace the bfloat16 values by float32 ones, but for those that go to a bfloat16 Parameter."""
    targets = {key: matching.parameters[name] for name, key in matching.sources.items()} if matching else {}
    for key, value in values.items():
        is_wanted = key in targets and targets[key].dtype == bfloat16
        if isinstance(value, Parameter) and value.dtype == bfloat16 and not (is_wanted or compressed_of(value)):
            values[key] = Parameter(value.asnumpy().astype(np.float32), key)


def load_checkpoint(
    ckpt_file_name: str | os.PathLike[str],
    net: Cell | None = None,
    strict_load: bool = False,
    filter_prefix: str | Sequence[str] | None = None,
    dec_key: bytes | None = None,
    dec_mode: str = "AES-GCM",
    specify_prefix: str | Sequence[str] | None = None,
    choice_func: Callable[[str], bool] | None = None,
    crc_check: bool = False,
    remove_redundancy: bool = False,
    format: str = "ckpt",
    *,
    keep_bfloat16: bool = False,
) -> dict[str, Any]:
    """Return a file's Parameters and strings by name, and load them into `net`. An error changes no weight.

    A bfloat16 entry becomes float32, unless `keep_bfloat16` is set or it goes to a bfloat16 Parameter of `net`.
    A compressed entry stays as it is, and compresses the Parameter that it goes to.
    """
    _refuse("load_checkpoint", dec_key=dec_key, remove_redundancy=remove_redundancy)
    Validator.check_value_type("net", net, (Cell, type(None)), "load_checkpoint")
    Validator.check_bool(strict_load, "strict_load", "load_checkpoint")
    Validator.check_bool(crc_check, "crc_check", "load_checkpoint")
    Validator.check_bool(keep_bfloat16, "keep_bfloat16", "load_checkpoint")
    Validator.check_string(format, tuple(_FORMATS), "format", "load_checkpoint")
    skipped, wanted = _prefixes(filter_prefix, "filter_prefix"), _prefixes(specify_prefix, "specify_prefix") or ("",)

    def is_chosen(name: str) -> bool:
        return name.startswith(wanted) and not name.startswith(skipped) and (choice_func is None or choice_func(name))

    path = _path(ckpt_file_name, "load_checkpoint")
    format = "safetensors" if path.endswith(".safetensors") else format
    keys, entries, has_crc = _read(path, format, is_chosen)
    if crc_check and not has_crc:
        _log.warning("load_checkpoint: %r has no checksum that can be verified", path)
    values = {name: _loaded(name, value) for name, value in entries.items()}
    if not values:
        raise ValueError(f"load_checkpoint: {path!r} {'holds no name that was chosen' if keys else 'is empty'}")
    matching = None if net is None else Matching(net, values, strict_load, [key for key in keys if key not in values])
    if not keep_bfloat16:
        _widen_bfloat16(values, matching)
    if net is not None and matching is not None:
        names, count = list(matching.parameters), len(keys)
        # Without a checksum, nothing in a .ckpt file says where it ends. Only the network can tell.
        if format == "ckpt" and not has_crc and names[:count] == keys and any(map(is_chosen, names[count:])):
            raise ValueError(
                f"load_checkpoint: {path!r} ends before {names[count]!r}, so it may be truncated. "
                "To load a part of a network, pass the result of load_checkpoint to load_param_into_net."
            )
        if not matching.sources:
            reason = f" that is beyond doubt: {_doubts(matching)}" if matching.candidates else ""
            raise ValueError(f"load_checkpoint: {path!r} holds no Parameter of {net.cls_name}{reason}")
        _copy_into(matching, values, strict_load, repr(path))
    return values


def _doubts(matching: Matching) -> str:
    doubts = [
        f"{name} may be {' or '.join(keys)}, and gets {matching.sources.get(name, 'none of them')}"
        for name, keys in matching.candidates.items()
    ]
    return f"{'; '.join(doubts)}. To choose, keep the keys with one prefix, as specify_prefix does."


def _copy_into(matching: Matching, values: dict[str, Any], is_strict: bool, origin: str) -> None:
    """Check every value, then write them all, and log what was left over on either side."""
    parameters = matching.parameters
    for name in parameters:
        if isinstance(values.get(name), str):
            raise RuntimeError(f"{name!r} is a Parameter in the network, but a str in {origin}")
    checked = {
        name: fitted(name, parameters[name], values[key], is_strict, origin) for name, key in matching.sources.items()
    }
    while checked:
        name, value = checked.popitem()
        load_into(parameters[name], value)
    if matching.candidates:
        _log.warning("Some Parameters have several candidates in %s: %s", origin, _doubts(matching))
    if len(matching.prefixes) > 1:
        _log.warning("The values came from names with different prefixes in %s: %s", origin, matching.prefixes)
    if missing := matching.missing:
        _log.warning("These Parameters got no value from %s: %s", origin, ", ".join(missing))
    if matching.unused:
        _log.warning("These entries of %s went to no Parameter: %s", origin, ", ".join(matching.unused))


def load_param_into_net(
    net: Cell, parameter_dict: dict[str, Any], strict_load: bool = False, remove_redundancy: bool = False
) -> tuple[list[str], list[str]]:
    """Copy values into a network, all or none. Return the names left over in the network, and those in the dict."""
    _refuse("load_param_into_net", remove_redundancy=remove_redundancy)
    Validator.check_value_type("net", net, Cell, "load_param_into_net")
    Validator.check_value_type("parameter_dict", parameter_dict, dict, "load_param_into_net")
    Validator.check_bool(strict_load, "strict_load", "load_param_into_net")
    for name, value in parameter_dict.items():
        if not isinstance(name, str) or not isinstance(value, Tensor | str):
            raise TypeError(f"load_param_into_net: {name!r} must name a Parameter, not a {type(value).__name__}")
    matching = Matching(net, parameter_dict, strict_load)
    _copy_into(matching, parameter_dict, strict_load, "parameter_dict")
    used = set(matching.sources.values())
    return matching.missing, [name for name in parameter_dict if name not in used]


def async_ckpt_thread_status() -> bool:
    """Tell whether a save is under way in the background, which none ever is."""
    return False
