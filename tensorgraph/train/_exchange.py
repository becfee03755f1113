"""Exporting a network as an ONNX model, and loading one."""

from __future__ import annotations

import importlib.util
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ._files import write_atomically

if TYPE_CHECKING:
    from .._onnx.read.graph import Graph


def _check_call(caller: str, file_name: Any, options: dict[str, Any]) -> str:
    if options:
        raise NotImplementedError(f"{caller}: {', '.join(options)} is not supported")
    if not isinstance(file_name, str | os.PathLike):
        raise TypeError(f"{caller}: file_name must be a str or a Path, not {type(file_name).__name__}")
    if not importlib.util.find_spec("onnx"):
        raise ImportError(f"{caller} needs the extra 'onnx'; run pip install '.[onnx]' in tensorgraph's folder")
    return os.path.abspath(file_name)


def export(
    net: Callable[..., Any], *inputs: Any, file_name: Any = None, file_format: str | None = None, **kwargs: Any
) -> None:
    """Write a network as an ONNX model, with ".onnx" added to a name that lacks it.

    Only the inputs' shapes and dtypes count. One that is given as `Tensor(shape=[None, ...], dtype=...)` keeps those
    axes dynamic.
    """
    if file_format != "ONNX":
        raise NotImplementedError(f"export: file_format {file_format!r} is not supported; use file_format='ONNX'")
    if not callable(net):
        raise TypeError(f"export: expected a Cell or a function, not {type(net).__name__}")
    path = _check_call("export", file_name, kwargs).removesuffix(".onnx") + ".onnx"
    from .._onnx.write.model import files_of

    for each, content in files_of(net, inputs, path):
        os.makedirs(os.path.dirname(each), exist_ok=True)
        write_atomically(each, content)


def load(file_name: Any, **kwargs: Any) -> Graph:
    """Read an ONNX model, for `nn.GraphCell`. No code in it runs, and no file outside its folder is read."""
    if str(file_name).lower().endswith((".mindir", ".air")):
        raise NotImplementedError("load: MindIR and AIR are not supported; export the model with file_format='ONNX'")
    path = _check_call("load", file_name, kwargs)
    from .._onnx.read.file import read

    return read(path)
