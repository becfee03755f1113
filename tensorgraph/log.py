"""Messages that a program writes through MindSpore's logger. They go to standard error.

The variable GLOG_v sets the least level that shows: 0 for debug, 1 for info, 2 (the default) for warning, 3 for error
and 4 for critical.
"""

import contextvars
import functools
import logging
import os
from collections.abc import Callable
from typing import Any

__all__ = ["critical", "debug", "error", "get_level", "get_log_config", "info", "warning"]

_LEVELS = {"0": logging.DEBUG, "1": logging.INFO, "2": logging.WARNING, "3": logging.ERROR, "4": logging.CRITICAL}
_is_muted = contextvars.ContextVar("is_muted", default=False)


@functools.cache
def _get_logger() -> logging.Logger:
    if (level := os.environ.get("GLOG_v", "2")) not in _LEVELS:  # noqa: SIM112
        raise ValueError(f"the variable GLOG_v must be 0, 1, 2, 3 or 4, not {level!r}")
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("[%(levelname)s] %(asctime)s [%(filename)s:%(lineno)d] %(message)s"))
    logger = logging.getLogger("tensorgraph.log")
    logger.addHandler(handler)
    logger.setLevel(_LEVELS[level])
    logger.propagate = False  # A program's own handlers would print each line again.
    return logger


def _write(level: int, msg: object, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    _get_logger().log(level, msg, *args, **kwargs | {"stacklevel": kwargs.get("stacklevel", 1) + 2})


def debug(msg: object, *args: Any, **kwargs: Any) -> None:
    """Log a detail. The arguments are those of the standard `logging` module."""
    _write(logging.DEBUG, msg, args, kwargs)


def info(msg: object, *args: Any, **kwargs: Any) -> None:
    """Log progress."""
    _write(logging.INFO, msg, args, kwargs)


def warning(msg: object, *args: Any, **kwargs: Any) -> None:
    """Log a warning."""
    if not _is_muted.get():
        _write(logging.WARNING, msg, args, kwargs)


def error(msg: object, *args: Any, **kwargs: Any) -> None:
    """Log an error."""
    _write(logging.ERROR, msg, args, kwargs)


def critical(msg: object, *args: Any, **kwargs: Any) -> None:
    """Log an error after which the program cannot go on."""
    _write(logging.CRITICAL, msg, args, kwargs)


def get_level() -> str:
    """Return the least level that shows, as GLOG_v spells it."""
    return str(min(max(_get_logger().level // 10 - 1, 0), 4))


def get_log_config() -> dict[str, str]:
    """Return the level, and that messages go to standard error."""
    return {"GLOG_v": get_level(), "GLOG_logtostderr": "1"}


_seen_keys: set[str] = set()


class _LogActionOnce:
    """A decorator that lets only the first call under a key log its warnings, and with `no_warning` none."""

    def __init__(self, logger: Any, key: str, no_warning: bool = False) -> None:
        self.key, self.no_warning = key, no_warning

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            token = _is_muted.set(self.no_warning or self.key in _seen_keys)
            _seen_keys.add(self.key)
            try:
                return function(*args, **kwargs)
            finally:
                _is_muted.reset(token)

        return call
