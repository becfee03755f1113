"""MNIST and Fashion-MNIST, from IDX files."""

from __future__ import annotations

import gzip
import math
import os
import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from . import _checks as check
from .samplers import select_sampler
from .sources import _InMemory

_PREFIXES = {"train": "train", "test": "t10k"}
_CHUNK_BYTES = 1 << 20
_MOST_BYTES = 1 << 31  # 45 times MNIST. It bounds what a small gzip file can unpack to.


def _parsed(stream: Any, rank: int, rows: tuple[int, Path] | None) -> np.ndarray:
    header = stream.read(4 + 4 * rank)
    if header[:4] != bytes([0, 0, 8, rank]):
        raise ValueError(f"it is not an IDX file of unsigned bytes with {rank} axes")
    if len(header) < 4 + 4 * rank:
        raise ValueError("it ends within its header")
    shape = struct.unpack(f">{rank}I", header[4:])
    size = math.prod(shape)
    if not 0 < size <= _MOST_BYTES:
        raise ValueError(f"its header gives the shape {shape}, which is empty or larger than 2 GiB")
    if rows is not None and rows[0] != shape[0]:
        raise ValueError(f"it has {shape[0]} images, but {rows[1]} has {rows[0]} labels")
    data = bytearray()  # It grows with what is really there, whatever the header says.
    while len(data) < size and (chunk := stream.read(min(_CHUNK_BYTES, size - len(data)))):
        data += chunk
    if len(data) < size:
        raise ValueError(f"it is truncated: the shape {shape} needs {size} bytes, and there are {len(data)}")
    if stream.read(1):  # Reaching the end also makes gzip check its sum.
        raise ValueError(f"it is longer than the shape {shape} in its header")
    return np.frombuffer(data, np.uint8).reshape(shape)


def _read_idx(path: Path, rank: int, rows: tuple[int, Path] | None = None) -> np.ndarray:
    """Read an array of bytes. `rows` is the length that it must have, and the file that says so."""
    try:
        with path.open("rb") as file:
            return _parsed(gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file, rank, rows)
    except (ValueError, OSError, EOFError, zlib.error) as error:
        raise RuntimeError(f"cannot read {path}: {error}") from None


def _find(folder: Path, stem: str, rank: int) -> Path | None:
    """Return a file in the folder or the nearest one below it, and a plain file before a gzipped one."""
    for below in ("", "*/", "*/*/"):
        for suffix in ("", ".gz"):
            for path in sorted(folder.glob(f"{below}{stem}[-.]idx{rank}-ubyte{suffix}")):
                if path.is_file():
                    return path
    return None


def _load(folder: Path, prefixes: list[str]) -> list[np.ndarray]:
    images: list[np.ndarray] = []
    labels: list[np.ndarray] = []
    for prefix in prefixes:
        image_path = _find(folder, f"{prefix}-images", 3)
        label_path = _find(folder, f"{prefix}-labels", 1)
        if image_path is None and label_path is None:
            continue
        if image_path is None or label_path is None:
            missing = f"{prefix}-images-idx3-ubyte" if image_path is None else f"{prefix}-labels-idx1-ubyte"
            raise RuntimeError(f"found {image_path or label_path}, but no {missing} to go with it")
        labels.append(_read_idx(label_path, 1))
        images.append(_read_idx(image_path, 3, (len(labels[-1]), label_path)))
        if (size := images[-1].shape[1:]) != images[0].shape[1:]:
            raise RuntimeError(f"the images in {image_path} are {size}, but the test images are {images[0].shape[1:]}")
    if not images:
        raise RuntimeError(f"{folder} has no {prefixes[-1]}-images-idx3-ubyte, plain or gzipped")
    return [np.concatenate(images)[..., None], np.concatenate(labels, dtype=np.uint32)]


class MnistDataset(_InMemory):
    """The columns "image" (uint8, 28 x 28 x 1) and "label" (uint32), for `usage` "train", "test" or "all"."""

    def __init__(
        self,
        dataset_dir: str | os.PathLike[str],
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: None = None,
    ) -> None:
        parts, folder = check.parts_of(usage, type(self).__name__), check.folder(dataset_dir, type(self).__name__)
        sampler = select_sampler(num_samples, shuffle, sampler, num_shards, shard_id)
        super().__init__(_load(folder, [_PREFIXES[part] for part in parts]), ["image", "label"], sampler)


class FashionMnistDataset(MnistDataset):
    """Fashion-MNIST, which has MNIST's format and file names."""
