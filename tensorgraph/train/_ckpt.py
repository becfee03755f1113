"""MindSpore's .ckpt format: protobuf records end to end, with no header.

    0a length { 0a length name  12 length { (08 extent)*  12 length type  1a length data } }

A large tensor takes consecutive records with the same name and shape. A checksum may follow the last record.
"""

import math
import zlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from .. import dtype

Entries = dict[str, np.ndarray | str]


class Contents(NamedTuple):
    """All names in a file, the entries that were chosen, and whether a checksum vouches for them."""

    names: list[str]
    entries: Entries
    has_crc: bool


_RECORD, _NAME, _TENSOR, _EXTENT, _PACKED_EXTENTS, _TYPE, _DATA = 0x0A, 0x0A, 0x12, 0x08, 0x0A, 0x12, 0x1A
_MAP_TENSOR = 0x1A  # In the place of _TENSOR, for the hash table of a MapParameter.
_RECORD_BYTES = 512 * 2**20
_CRC_MARK, _CRC_BYTES = b"crc_num", 10
_MOST_AXES = 64
_TEXT = "str"
_TYPES = {str(each): each for each in dtype._BY_NAME.values()}  # By their names in a file.


def bytes_of(array: np.ndarray) -> memoryview:
    """Return the elements, little-endian and in C order."""
    return np.ascontiguousarray(array, array.dtype.newbyteorder("<")).reshape(-1).view(np.uint8).data


def unsupported(name: str, kind: str) -> ValueError:
    """Return the error for a tensor of a type that we lack."""
    return ValueError(f"{name!r} has the unsupported type {kind[:20]!r}; leave it out with choice_func")


def _varint(number: int) -> bytes:
    groups = [number >> shift & 0x7F for shift in range(0, number.bit_length() or 1, 7)]
    return bytes([group | 0x80 for group in groups[:-1]] + groups[-1:])


def _opening(tag: int, content: bytes, following: int = 0) -> bytes:
    """Return a field but for its last `following` bytes, which are written without a copy."""
    return bytes([tag]) + _varint(len(content) + following) + content


def _chunks(name: str, value: np.ndarray | str) -> Iterator[bytes | memoryview]:
    if isinstance(value, str):  # NumPy's layout of a string, in which the empty one is a zero.
        shape, kind, data = (0,), _TEXT, memoryview((value or "\0").encode("utf-32-le"))
    else:
        # Not `str`, which some libraries replace in the dtypes' classes.
        shape, kind, data = value.shape, dtype.Type.__str__(dtype.pytype_to_dtype(value.dtype)), bytes_of(value)
    description = b"".join(bytes([_EXTENT]) + _varint(extent) for extent in shape) + _opening(_TYPE, kind.encode())
    for start in range(0, len(data) or 1, _RECORD_BYTES):
        piece = data[start : start + _RECORD_BYTES]
        tensor = _opening(_TENSOR, description + _opening(_DATA, b"", len(piece)), len(piece))
        yield _opening(_RECORD, _opening(_NAME, name.encode()) + tensor, len(piece))
        yield piece


def encode(entries: Entries, with_crc: bool) -> Iterator[bytes | memoryview]:
    """Yield a file's bytes."""
    crc = 0
    for name, value in entries.items():
        for chunk in _chunks(name, value):
            crc = zlib.crc32(chunk, crc) if with_crc else 0
            yield chunk
    if with_crc:
        yield _CRC_MARK + crc.to_bytes(_CRC_BYTES, "big")


class _Reader:
    """A place in some bytes. It hands out views, so a false length costs no memory."""

    def __init__(self, data: memoryview) -> None:
        self.rest = data

    def take(self, count: int) -> memoryview:
        if count > len(self.rest):
            raise ValueError("it ends inside a record, so it is truncated or damaged")
        taken, self.rest = self.rest[:count], self.rest[count:]
        return taken

    def varint(self) -> int:
        number = 0
        for shift in range(0, 70, 7):
            byte = self.take(1)[0]
            number |= (byte & 0x7F) << shift
            if byte < 0x80:
                return number
        raise ValueError("it holds a number of over 64 bits")

    def accept(self, tag: int) -> bool:
        if found := bool(self.rest) and self.rest[0] == tag:
            self.take(1)
        return found

    def field(self, tag: int) -> memoryview:
        if self.take(1)[0] != tag:
            raise ValueError("it holds something other than records of tensors, so it is foreign, encrypted or damaged")
        return self.take(self.varint())


class _Record(NamedTuple):
    name: str
    shape: tuple[int, ...]
    kind: str
    pieces: list[memoryview]


def _record(name: str, outer: _Reader) -> _Record:
    """Read what follows a record's name."""
    if outer.accept(_MAP_TENSOR):
        raise ValueError(f"{name!r} is a map tensor, which is not supported; leave it out with choice_func")
    shape = []
    inner = _Reader(outer.field(_TENSOR))
    packed = _Reader(inner.take(inner.varint() if inner.accept(_PACKED_EXTENTS) else 0))
    while packed.rest or inner.accept(_EXTENT):
        shape.append((packed if packed.rest else inner).varint())
        if len(shape) > _MOST_AXES:
            raise ValueError(f"{name!r} has over {_MOST_AXES} axes")
    record = _Record(name, tuple(shape), str(inner.field(_TYPE), "utf-8"), [inner.field(_DATA)])
    if outer.rest or inner.rest:
        raise ValueError(f"the record of {name!r} has unknown fields")
    return record


def _value(record: _Record) -> np.ndarray | str:
    name, shape, kind, pieces = record
    data = pieces[0] if len(pieces) == 1 else b"".join(pieces)
    if kind == _TEXT:
        return str(data, "utf-32-le").rstrip("\0")
    if kind not in _TYPES:
        raise unsupported(name, kind)
    if shape == (0,) and data:  # A scalar of MindSpore 1.7.
        shape = ()
    stored = dtype._to_numpy(_TYPES[kind]).newbyteorder("<")
    if (needed := math.prod(shape) * stored.itemsize) != len(data):
        raise ValueError(f"{name!r} has {len(data)} bytes, but {kind} of shape {shape} takes {needed}")
    return np.frombuffer(data, stored).reshape(shape)


def read(path: str, is_chosen: Callable[[str], bool]) -> Contents:
    """Decode the chosen entries of a file, and only those. A bad file raises ValueError."""
    with open(path, "rb") as file:
        data = memoryview(file.read())
    reader, has_crc = _Reader(data), False
    records: list[_Record] = []
    choices: dict[str, bool] = {}
    while reader.rest:
        if has_crc := len(reader.rest) == len(_CRC_MARK) + _CRC_BYTES and reader.rest[:-_CRC_BYTES] == _CRC_MARK:
            if zlib.crc32(data[: -len(reader.rest)]) != int.from_bytes(reader.rest[-_CRC_BYTES:], "big"):
                raise ValueError("its checksum is wrong, so it is damaged")
            break
        outer = _Reader(reader.field(_RECORD))
        if (name := str(outer.field(_NAME), "utf-8")) not in choices:
            choices[name] = is_chosen(name)
        if not choices[name]:
            continue
        record = _record(name, outer)
        if records and records[-1][:3] == record[:3]:
            records[-1].pieces.extend(record.pieces)
        else:
            records.append(record)
    entries: Entries = {}
    for record in records:
        if record.name in entries:
            raise ValueError(f"it holds {record.name!r} twice")
        entries[record.name] = _value(record)
    return Contents(list(choices), entries, has_crc)
