"""Checks of the arguments that datasets, samplers and transforms share."""

import math
from typing import Any

import numpy as np

_SPEED_OPTIONS = {"num_parallel_workers", "python_multiprocessing", "max_rowsize", "cache", "offload"}


def integer(value: Any, name: str, least: int = 0, most: float = math.inf) -> int:
    """Return an integer that lies within bounds."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise TypeError(f"{name} must be an int, not {value!r}")
    return int(number(value, name, least, most))


def number(value: Any, name: str, least: float = -math.inf, most: float = math.inf) -> float:
    """Return a real number that lies within bounds."""
    if isinstance(value, bool) or not isinstance(value, int | float | np.integer | np.floating):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not least <= value <= most:
        bounds = f"at least {least}" if most == math.inf else f"between {least} and {most}"
        raise ValueError(f"{name} must be {bounds}, but is {value}")
    return value.item() if isinstance(value, np.generic) else value


def flag(value: Any, name: str) -> bool:
    """Return a bool."""
    if not isinstance(value, bool):
        raise TypeError(f"{name} must be a bool, not {value!r}")
    return value


def limit(value: Any, name: str) -> int | None:
    """Return a positive count, or None for the two spellings of "no limit", None and -1."""
    if value is None or integer(value, name, -1) == -1:
        return None
    return integer(value, name, 1)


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
