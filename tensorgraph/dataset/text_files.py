"""Datasets that read lines of text, and tables of separated values."""

from __future__ import annotations

import csv
import enum
import glob
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..operators.arguments import of_type
from . import _checks as check
from ._blocks import Blocks
from .datasets import Epoch
from .samplers import Sampler, select_sampler
from .sources import _InMemory

Files = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

_LONGEST_LINE = 1 << 24
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")  # The range is what stands for bytes that are not UTF-8.
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_SEPARATORS = ",;\t|"
_LIMITS = {int: 2**31 - 1, float: float(np.finfo(np.float32).max)}


class Shuffle(enum.StrEnum):
    """What a source of files shuffles: nothing, all rows, or the order of the files."""

    FALSE = "false"
    GLOBAL = "global"
    FILES = "files"


class _ByFile(Sampler):
    def __init__(self, lengths: list[int]) -> None:
        super().__init__()
        self._parts = np.split(np.arange(sum(lengths)), np.cumsum(lengths)[:-1])

    def _choose(self, size: int, random: np.random.Generator) -> np.ndarray:
        return np.concatenate([self._parts[at] for at in random.permutation(len(self._parts))])


def _paths(files: Files, caller: str) -> list[str]:
    """Return the files that names or patterns stand for, in the order of their names."""
    found = []
    for file in [files] if isinstance(files, str | os.PathLike) else files:
        pattern = os.fspath(file)
        matches = [pattern] if os.path.isfile(pattern) else list(filter(os.path.isfile, glob.glob(pattern)))
        if not matches:
            raise ValueError(f"{caller}: there is no file {pattern}")
        found += matches
    if not found:
        raise ValueError(f"{caller}: the list of files is empty")
    return sorted(found)


def _fault(path: str, line: int, cause: str) -> RuntimeError:
    return RuntimeError(f"{path}, line {line}: {cause}")


def _lines(path: str) -> Iterator[str]:
    with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
        for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE + 1), ""), 1):
            if _NOT_TEXT.search(line):
                raise _fault(path, number, "this line has a zero byte or is not UTF-8; save the file as UTF-8")
            if len(line) > _LONGEST_LINE:
                raise _fault(path, number, f"a line may have at most {_LONGEST_LINE} characters")
            yield line


class _FromText(_InMemory):
    """Rows that were read into memory. Strings are kept as objects, since an array pads them all to the longest."""

    def __init__(
        self, columns: dict[str, np.ndarray], lengths: list[int], num_samples: Any, shuffle: Any, *shard: Any
    ) -> None:
        if not isinstance(shuffle, bool | Shuffle | None):
            raise TypeError(f"shuffle must be a bool or a Shuffle, not {shuffle!r}")
        sampler = select_sampler(num_samples, shuffle in (True, None, Shuffle.GLOBAL), None, *shard)
        if shuffle is Shuffle.FILES:
            sampler.add_child(_ByFile(lengths))
        super().__init__(list(columns.values()), list(columns), sampler)
        self._longest = sum(max(map(len, array), default=0) for array in self._arrays if array.dtype.hasobject)

    def _row_bytes(self) -> int:
        return super()._row_bytes() + 4 * self._longest

    def _read(self, indices: np.ndarray, epoch: Epoch) -> Blocks:
        for block in super()._read(indices, epoch):
            yield [column.astype(str) if column.dtype.hasobject else column for column in block]


class TextFileDataset(_FromText):
    """The column "text", with each line of some UTF-8 files that is not blank."""

    def __init__(
        self,
        dataset_files: Files,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: None = None,
    ) -> None:
        paths = _paths(dataset_files, "TextFileDataset")
        files = [[line.removesuffix("\n") for line in _lines(path) if line.strip()] for path in paths]
        text = np.array([line for lines in files for line in lines], object)
        super().__init__({"text": text}, list(map(len, files)), num_samples, shuffle, num_shards, shard_id)


def _records(path: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the first line's number and the fields of each row that is not blank."""
    reader, line = csv.reader(_lines(path), delimiter=separator, skipinitialspace=True, strict=True), 1
    try:
        for fields in reader:
            if any(map(str.strip, fields)):
                yield line, fields
            line = reader.line_num + 1
    except csv.Error as error:
        raise _fault(path, line, f"{error}. Is a quote left open, or is the separator not {separator!r}?") from None


def _other_separator(fields: list[str], separator: str) -> str:
    """Return advice if a row looks as if another character separated its fields."""
    text = "".join(fields)
    likeliest = max(_SEPARATORS.replace(separator, ""), key=text.count)
    return f"If {likeliest!r} separates the fields, pass field_delim={likeliest!r}. " if likeliest in text else ""


def _header(fields: list[str], separator: str) -> list[str]:
    """Return the names in a file's first row, or raise a ValueError if it may be something else."""
    names = [field.strip() for field in fields]
    while not names[-1]:
        names.pop()
    way_out = "Otherwise, pass column_names; a first row that repeats them is skipped."
    if len(names) == 1 and (advice := _other_separator(names, separator)):
        raise ValueError(f"the header has the single name {names[0][:80]!r}. {advice}{way_out}")
    numbers = list(filter(_NUMBER.fullmatch, names))
    if numbers and (len(numbers) < 2 or numbers != list(map(str, range(len(numbers))))):  # As pandas names columns.
        raise ValueError(f"the header has the number {numbers[0]} for a name. If it is data, add a header. {way_out}")
    if "" in names:
        raise ValueError(f"column {names.index('') + 1} has no name. Give it one; or if this is a title, remove it.")
    if len(set(names)) < len(names):
        raise ValueError(f"the header has the name {max(names, key=names.count)!r} more than once")
    return names


def _number(field: str, kind: type, name: str) -> float:
    try:
        value = kind(field.replace("_", "?"))  # Python would read 1_0 as 10.
    except ValueError:
        raise ValueError(f"column {name!r} has {field[:80]!r}, but column_defaults makes it {kind.__name__}") from None
    if not -_LIMITS[kind] - 1 <= value <= _LIMITS[kind] and _NUMBER.fullmatch(field.strip()):
        raise ValueError(f"column {name!r} has {field[:80]}, which is too large for {kind.__name__}32")
    return value


class CSVDataset(_FromText):
    """The rows of UTF-8 tables. The first row of each file names the columns, unless `column_names` does.

    `column_defaults` has an example of each column's type: an int for int32, a float for float32, or a str.
    Without it, all columns hold strings.
    """

    def __init__(
        self,
        dataset_files: Files,
        field_delim: str = ",",
        column_defaults: Sequence[int | float | str] | None = None,
        column_names: Sequence[str] | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: None = None,
    ) -> None:
        if len(of_type(field_delim, "field_delim", str)) != 1 or field_delim in '"\r\n':
            raise ValueError(
                f"CSVDataset: field_delim must be one character, but no quote or line end: {field_delim!r}"
            )
        self._separator, self._has_header = field_delim, not column_names
        self._names = check.column_names(column_names, "column_names") if column_names else []
        self._kinds = [type(each) for each in of_type(column_defaults or [], "column_defaults", list, tuple)]
        if not {int, float, str}.issuperset(self._kinds):
            raise TypeError(f"CSVDataset: column_defaults must hold ints, floats and strs, not {column_defaults!r}")
        paths = _paths(dataset_files, "CSVDataset")
        files = list(map(self._rows, paths))
        if not self._names:
            raise RuntimeError(f"CSVDataset: {paths[0]} is empty")
        dtypes = [
            {int: np.int32, float: np.float32}.get(kind, object) for kind in self._kinds or [str] * len(self._names)
        ]
        columns = {
            name: np.array([row[at] for rows in files for row in rows], dtype)
            for at, (name, dtype) in enumerate(zip(self._names, dtypes, strict=False))
        }
        super().__init__(columns, list(map(len, files)), num_samples, shuffle, num_shards, shard_id)

    def _rows(self, path: str) -> list[list[Any]]:
        rows: list[list[Any]] = []
        for count, (line, fields) in enumerate(_records(path, self._separator)):
            try:
                if count == 0 and self._has_header:
                    names = _header(fields, self._separator)
                    if self._names not in ([], names):
                        raise ValueError(f"the header is {names}, but that of the first file is {self._names}")
                    self._names = names
                elif not self._repeats_names(fields):
                    rows.append(self._row(fields))
                elif count and len(self._names) > 1:
                    raise ValueError("the header stands here, below other rows. Remove it, or what is above it.")
                elif count:
                    rows.append(self._row(fields))
            except ValueError as error:
                raise _fault(path, line, str(error)) from None
        return rows

    def _repeats_names(self, fields: list[str]) -> bool:
        named = zip(fields, self._names, strict=False)
        return len(fields) >= len(self._names) and all(field.strip().lower() == name.lower() for field, name in named)

    def _row(self, fields: list[str]) -> list[Any]:
        width = len(self._names)
        title = "If a title stands above the header, remove it. " if self._has_header else ""
        if len(fields) < width or any(map(str.strip, fields[width:])):
            advice = _other_separator(fields, self._separator)
            raise ValueError(
                f"the row has {len(fields)} fields, for the {width} columns {self._names[:8]}. {advice}{title}"
                f"A field that holds {self._separator!r} needs quotes."
            )
        if not self._kinds:
            return fields
        if len(self._kinds) != width:
            raise ValueError(
                f"column_defaults has {len(self._kinds)} types, for the {width} columns {self._names[:8]}. {title}"
            )
        parts = zip(fields, self._kinds, self._names, strict=False)
        return [field if kind is str else _number(field, kind, name) for field, kind, name in parts]
