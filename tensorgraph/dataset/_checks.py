"""Checks of the arguments that only datasets have. `operators.arguments` has the general ones."""

import os
from pathlib import Path
from typing import Any

from ..operators.arguments import at_least, positive

_SPEED_OPTIONS = {"num_parallel_workers", "python_multiprocessing", "max_rowsize", "cache", "offload"}


def limit(value: Any, name: str) -> int | None:
    """Return a positive count, or None for the two spellings of "no limit", None and -1."""
    if value is None or at_least(value, name, -1) == -1:
        return None
    return positive(value, name)


def column_names(value: Any, name: str) -> list[str]:
    """Return one name, or several different ones, as a list."""
    names = [value] if isinstance(value, str) else value
    if not isinstance(names, list | tuple) or not all(isinstance(each, str) for each in names):
        raise TypeError(f"{name} must be a str or a list of them, not {value!r}")
    if not names or not all(names) or len(set(names)) < len(names):
        raise ValueError(f"{name} must be one or more names, all different and none empty, but is {value!r}")
    return list(names)


def positions(names: list[str], columns: list[str], caller: str) -> list[int]:
    """Return where each name is among the columns."""
    for name in names:
        if name not in columns:
            raise RuntimeError(f"{caller}: there is no column {name!r}; the dataset has {columns}")
    return [columns.index(name) for name in names]


def only_speed_options(options: dict[str, Any], caller: str) -> None:
    """Refuse each option that is given and could change the rows."""
    for name, value in options.items():
        if name not in _SPEED_OPTIONS and value is not None:
            raise TypeError(f"{caller}: the option {name} is not supported")


def folder(path: str | os.PathLike[str], caller: str) -> Path:
    """Return a path that must be a folder."""
    found = Path(path).expanduser()
    if not found.is_dir():
        raise ValueError(f"{caller}: {found} is not a folder")
    return found


def parts_of(usage: Any, caller: str) -> list[str]:
    """Return which of "train" and "test" a `usage` asks for."""
    if usage not in (None, "train", "test", "all"):
        raise ValueError(f'{caller}: usage must be "train", "test" or "all", not {usage!r}')
    return ["test", "train"] if usage in (None, "all") else [usage]
