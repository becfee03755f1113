"""What a row of the table holds."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple


class Setting:
    """An argument of a class's constructor, which becomes the attribute of the same name.

    The attribute is what `check(value, name, *details)` returns. Without a `default`, the argument must be given.
    A setting that the class takes only because MindSpore's does is not passed to the function.
    """

    def __init__(
        self,
        check: Callable[..., Any] | None = None,
        *details: Any,
        default: Any = inspect.Parameter.empty,
        is_passed: bool = True,
    ) -> None:
        self.check, self.details, self.default, self.is_passed = check, details, default, is_passed


class Class:
    """A class with settings. Calling an instance passes the operands, and then the settings, to the row's function.

    `operands` are the parameters of that call, as a `def` would list them.
    """

    def __init__(self, name: str, operands: str, /, **settings: Setting) -> None:
        self.name, self.operands, self.settings = name, operands, settings


class Row(NamedTuple):
    """An operator's function, and its public spellings. Spaces separate the names in a column."""

    function: Callable[..., Any]
    ops: str = ""  # Its names as a function of `ops`.
    classes: str | Class = ""  # Its classes in `ops` that have no settings, or one that has.
    methods: str = ""  # Its names as a method of Tensor, which is its first argument.
