"""Checkpoints in the safetensors format. Its metadata holds the strings and the checksum."""

import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from ..kernels.language.dtypes import is_integral, named
from ._ckpt import Contents, Entries, bytes_of, unsupported

_TEXT_PREFIX = "str:"
_INT4 = "Int4"  # MindSpore packs such a tensor into I8, and notes this under its name in the metadata.
_SUPPORTED = frozenset("BOOL I8 I16 I32 I64 U8 U16 U32 U64 F16 F32 F64 BF16 C64".split())


def _checksum(contents: Mapping[str, bytes | memoryview]) -> str:
    crc = 0
    for name in sorted(contents):
        crc = zlib.crc32(contents[name], zlib.crc32(name.encode(), crc))
    return str(crc)


def _checksum_key(has_integer_scalar: bool) -> str:
    # MindSpore's sum takes an integer scalar n for n zero bytes, so with one the two sums must not be compared.
    return "crc32" if has_integer_scalar else "crc_num"


def encode(entries: Entries, with_crc: bool) -> Iterator[bytes]:
    """Yield a file's bytes."""
    from safetensors.numpy import save

    arrays = {name: np.asarray(value, order="C") for name, value in entries.items() if not isinstance(value, str)}
    if "__metadata__" in arrays:
        raise ValueError("save_checkpoint: the safetensors format reserves the name '__metadata__'")
    metadata = {_TEXT_PREFIX + name: value for name, value in entries.items() if isinstance(value, str)}
    if with_crc:
        key = _checksum_key(any(not array.ndim and is_integral(array.dtype) for array in arrays.values()))
        metadata[key] = _checksum({name: bytes_of(array) for name, array in arrays.items()})
    yield save(arrays, metadata | {"format": "ms"})


def read(path: str, is_chosen: Callable[[str], bool]) -> Contents:
    """Decode the chosen entries of a file, and only those. A bad file raises ValueError."""
    import safetensors

    try:
        with safetensors.safe_open(path, "np") as file:
            metadata = file.metadata() or {}
            slices = {name: file.get_slice(name) for name in file.keys()}  # noqa: SIM118
            kinds = {name: each.get_dtype() for name, each in slices.items() if is_chosen(name)}
            for name, kind in kinds.items():
                if metadata.get(name) == _INT4 or kind not in _SUPPORTED:
                    raise unsupported(name, _INT4 if metadata.get(name) == _INT4 else kind)
            if "BF16" in kinds.values():
                named("bfloat16")  # The library asks NumPy for this name, which it knows once ml_dtypes is imported.
            arrays = {name: file.get_tensor(name) for name in kinds}
            scalars = [each.get_dtype() for each in slices.values() if not each.get_shape()]
        checksum = metadata.get(_checksum_key(any(kind[0] in "IU" for kind in scalars)))
        contents: dict[str, Any] = {name: bytes_of(array) for name, array in arrays.items()}
        if checksum is not None and len(arrays) < len(slices):  # It also covers the tensors that were not chosen.
            with open(path, "rb") as raw:
                for name, view in safetensors.deserialize(raw.read()):
                    contents.setdefault(name, view["data"])
    except safetensors.SafetensorError as error:
        raise ValueError(f"it is truncated, foreign or damaged ({error})") from None
    if checksum is not None and checksum != _checksum(contents):
        raise ValueError("its checksum is wrong, so it is damaged")
    texts = {key.removeprefix(_TEXT_PREFIX): text for key, text in metadata.items() if key.startswith(_TEXT_PREFIX)}
    entries: Entries = {name: text for name, text in texts.items() if is_chosen(name)}
    return Contents([*texts, *slices], entries | arrays, checksum is not None)
