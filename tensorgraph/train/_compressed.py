"""Compressed matrices in checkpoints of either format.

Under a matrix's own name is a text such as "tensorgraph.compressed 1 int4 float32": a mark, the version of this scheme,
the format and the dtype. The parts follow as ordinary tensors, whose names have a suffix.
"""

import math
from typing import Any

import numpy as np

from ..compiler.ir.compressed import FORMATS, Layout
from ..frontend.tensor.compressed import Compressed
from ..frontend.tensor.parameter import Parameter
from ..frontend.tensor.storage import store
from ..frontend.tensor.tensor import Tensor
from ..kernels.language.dtypes import named
from ._ckpt import Entries

_MARK, _VERSION = "tensorgraph.compressed", "1"
_SUFFIXES = "#compressed.codes", "#compressed.scales"
_DTYPES = "float16", "bfloat16", "float32", "float64"


def entries_of(name: str, matrix: Compressed) -> Entries:
    """Return what a file holds of a matrix."""
    entries: Entries = {name: f"{_MARK} {_VERSION} {matrix.layout.format} {matrix.dtype.name}"}
    return entries | {name + suffix: part.asnumpy() for suffix, part in zip(_SUFFIXES, matrix.parts, strict=False)}


def owner_of(key: str) -> str:
    """Return the name of the matrix that an entry is a part of, or else the entry's own."""
    return key.rpartition("#")[0] if key.endswith(_SUFFIXES) else key


def joined(entries: Entries) -> dict[str, Any]:
    """Return a file's entries with a Parameter in place of each matrix's. Raise ValueError if some do not fit."""
    found: dict[str, Any] = {}
    for name, value in entries.items():
        if isinstance(value, str) and value.startswith(f"{_MARK} "):
            parts = [entries[name + suffix] for suffix in _SUFFIXES if name + suffix in entries]
            found[name] = Parameter(0.0, name, requires_grad=False)
            store(found[name], Compressed(_layout_of(name, value, parts), list(map(Tensor, parts))))
        elif owner_of(name) == name:
            found[name] = value
        elif owner_of(name) not in entries:
            raise ValueError(f"{name!r} belongs to no matrix, so the file is damaged")
    return found


def _layout_of(name: str, text: str, parts: list[Any]) -> Layout:
    words = text.split(" ")
    if len(words) != 4 or words[1] != _VERSION or words[2] not in FORMATS or words[3] not in _DTYPES:
        raise ValueError(f"{name!r} is compressed in a way that this version does not know: {text[:60]!r}")
    format, dtype = words[2], named(words[3])
    if parts and all(isinstance(part, np.ndarray) and part.ndim > 1 and part.size for part in parts):
        shape = parts[0].shape
        columns = math.prod(shape[1:]) * (2 if format == "int4" else 1)
        layout = Layout(format, shape[0], columns, columns if format == "bfloat16" else columns // shape[1], dtype)
        if layout.part_types == [(part.shape, part.dtype) for part in parts]:
            return layout
    raise ValueError(f"the codes and scales of {name!r} are missing or do not fit, so it is truncated or damaged")
