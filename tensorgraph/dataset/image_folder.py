"""Images in a folder for each class."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..operators.arguments import flag, integer
from . import _checks as check
from ._blocks import Block, Blocks, FromFile
from ._workers import Job
from .datasets import Epoch
from .samplers import select_sampler
from .sources import _Sampled
from .vision._pillow import SUFFIXES, decoded, read


def _visible(folder: str | Path) -> list[os.DirEntry[str]]:
    """List a folder by name, without what file managers and archivers leave there."""
    with os.scandir(folder) as entries:
        kept = [entry for entry in entries if not entry.name.startswith(".") and entry.name != "__MACOSX"]
    return sorted(kept, key=lambda entry: entry.name)


def _suffixes(extensions: Any) -> tuple[str, ...]:
    if extensions is None:
        return SUFFIXES
    if not isinstance(extensions, list | tuple) or not all(isinstance(each, str) for each in extensions):
        raise TypeError(f'ImageFolderDataset: extensions must be a list such as [".jpg"], not {extensions!r}')
    return tuple("." + each.lower().lstrip(".") for each in extensions) or SUFFIXES


def _labels(folder: Path, class_indexing: Any) -> dict[str, int]:
    names = [entry.name for entry in _visible(folder) if entry.is_dir()]
    if class_indexing is None or class_indexing == {}:
        return {name: label for label, name in enumerate(names)}
    if not isinstance(class_indexing, Mapping):
        raise TypeError(f"ImageFolderDataset: class_indexing must map names to labels, not {class_indexing!r}")
    if absent := [name for name in class_indexing if name not in names]:
        raise RuntimeError(f"ImageFolderDataset: class_indexing has {absent[0]!r}, which is no folder in {folder}")
    return {name: integer(class_indexing[name], f"the label of {name!r}") for name in names if name in class_indexing}


class ImageFolderDataset(_Sampled):
    """The columns "image" and "label" (int32), from the files `dataset_dir/class/image`.

    An image is the file's bytes or, with `decode`, RGB of shape (H, W, 3). Classes are numbered in the order of their
    names, unless `class_indexing` chooses and numbers them. `decrypt` goes from a file's path to its bytes.
    """

    def __init__(
        self,
        dataset_dir: str | os.PathLike[str],
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Any = None,
        extensions: Sequence[str] | None = None,
        class_indexing: Mapping[str, int] | None = None,
        decode: bool = False,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: None = None,
        decrypt: Callable[[str], bytes] | None = None,
    ) -> None:
        super().__init__(["image", "label"], select_sampler(num_samples, shuffle, sampler, num_shards, shard_id))
        if decrypt is not None and not callable(decrypt):
            raise TypeError(f"ImageFolderDataset: decrypt must be a function, not {decrypt!r}")
        self.decode, self._decrypt = flag(decode, "decode"), decrypt
        self._job = Job(self._loaded, decrypt is None, num_parallel_workers)
        folder, suffixes = check.folder(dataset_dir, "ImageFolderDataset").absolute(), _suffixes(extensions)
        self._classes = _labels(folder, class_indexing)
        self._files = [
            (entry.path, label)
            for name, label in self._classes.items()
            for entry in _visible(folder / name)
            if entry.name.lower().endswith(suffixes) and not entry.is_dir()
        ]
        if not self._files:
            raise RuntimeError(
                f"ImageFolderDataset: {folder} has no images. They must lie directly in a folder for each class, "
                f"and end in {', '.join(suffixes)}"
            )

    def num_classes(self) -> int:
        """Return the number of classes."""
        return len(self._classes)

    def get_class_indexing(self) -> dict[str, int]:
        """Return each class's label, by its name."""
        return dict(self._classes)

    def _length(self) -> int:
        return len(self._files)

    def _loaded(self, index: int) -> Block:
        path, label = self._files[index]
        data = self._decrypt(path) if self._decrypt else read(path)
        image = np.array(decoded(data, path)) if self.decode else np.frombuffer(data, np.uint8).copy()
        return FromFile([image[None], np.array([label], np.int32)], path)

    def _read(self, indices: np.ndarray, epoch: Epoch) -> Blocks:
        if epoch.crew is not None:
            epoch.crew.is_slow = True
        return self._results(self._job, indices.tolist(), epoch)
