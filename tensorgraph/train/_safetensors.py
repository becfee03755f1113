"""Checkpoints in the safetensors format. Its metadata holds the strings and the checksum."""

import zlib
from collections.abc import Iterator

import numpy as np

from ._ckpt import Entries, bytes_of, from_bfloat16

_TEXT_PREFIX = "str:"
_SUPPORTED = frozenset("BOOL I8 I16 I32 I64 U8 U16 U32 U64 F16 F32 F64 BF16".split())


def _checksum(arrays: dict[str, np.ndarray]) -> str:
    crc = 0
    for name in sorted(arrays):
        crc = zlib.crc32(bytes_of(arrays[name]), zlib.crc32(name.encode(), crc))
    return str(crc)


def _checksum_key(arrays: dict[str, np.ndarray]) -> str:
    # MindSpore's sum takes an integer scalar n for n zero bytes, so with one the two sums must not be compared.
    return "crc32" if any(not array.ndim and array.dtype.kind in "iu" for array in arrays.values()) else "crc_num"


def encode(entries: Entries, with_crc: bool) -> Iterator[bytes]:
    """Yield a file's bytes."""
    from safetensors.numpy import save

    arrays = {name: np.asarray(value, order="C") for name, value in entries.items() if not isinstance(value, str)}
    if "__metadata__" in arrays:
        raise ValueError("save_checkpoint: the safetensors format reserves the name '__metadata__'")
    metadata = {_TEXT_PREFIX + name: value for name, value in entries.items() if isinstance(value, str)}
    if with_crc:
        metadata[_checksum_key(arrays)] = _checksum(arrays)
    yield save(arrays, metadata | {"format": "ms"})


def read(path: str) -> tuple[Entries, bool]:
    """Return a file's entries, and whether a checksum vouches for them. A bad file raises ValueError."""
    import safetensors

    try:
        with safetensors.safe_open(path, "np") as file:
            metadata, names = file.metadata() or {}, file.keys()
            kinds = {name: file.get_slice(name).get_dtype() for name in names}
            for name, kind in kinds.items():
                if kind not in _SUPPORTED:
                    raise ValueError(f"{name!r} has the unsupported type {kind!r}")
            arrays = {name: file.get_tensor(name) for name in names if kinds[name] != "BF16"}
        if len(arrays) < len(names):  # NumPy lacks bfloat16, so the library can give only its bytes.
            with open(path, "rb") as raw:
                for name, view in safetensors.deserialize(raw.read()):
                    if view["dtype"] == "BF16":
                        arrays[name] = np.frombuffer(view["data"], "<u2").reshape(view["shape"])
    except safetensors.SafetensorError as error:
        raise ValueError(f"it is truncated, foreign or damaged ({error})") from None
    checksum = metadata.get(_checksum_key(arrays))
    if checksum is not None and checksum != _checksum(arrays):
        raise ValueError("its checksum is wrong, so it is damaged")
    entries: Entries = {name: from_bfloat16(arrays[name]) if kinds[name] == "BF16" else arrays[name] for name in names}
    texts = {key.removeprefix(_TEXT_PREFIX): text for key, text in metadata.items() if key.startswith(_TEXT_PREFIX)}
    return texts | entries, checksum is not None
