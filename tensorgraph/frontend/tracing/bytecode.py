"""Which names a function's bytecode reads. No source is needed, so this works in a notebook or a REPL too."""

import dis
import functools
import itertools
import os
import sys
import sysconfig
import types
from types import CodeType
from typing import Any, NamedTuple

import numpy as np

from ...errors import PACKAGE
from ..tensor.parameter import is_plain_tensor
from .pattern import PLAIN

_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep
_NUMPY = os.path.dirname(np.__file__) + os.sep
_ATTRIBUTE_READS = ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM")


class Reads(NamedTuple):
    """What one code object may read or assign."""

    globals: frozenset[str]
    attributes: frozenset[str]
    probed: frozenset[str]  # Attributes that may be absent: assigned ones, and those in getattr, hasattr or a `try`.
    assigned_globals: frozenset[str]
    imports: frozenset[str]
    reads_any_attribute: bool


def is_library_file(path: str) -> bool:
    """Tell whether a file belongs to this package, to NumPy or to Python itself."""
    if path.startswith(_STANDARD_LIBRARY):
        return path.startswith((PACKAGE, _NUMPY)) or "-packages" not in path
    return path.startswith((PACKAGE, _NUMPY, "<frozen"))


def is_opaque(value: Any) -> bool:
    """Tell whether a value has no attributes that a user would change."""
    if isinstance(value, types.ModuleType):
        return value.__name__ in sys.builtin_module_names or is_library_file(vars(value).get("__file__") or "")
    if isinstance(value, type):
        return value.__module__ in sys.modules and is_opaque(sys.modules[value.__module__])
    return (
        type(value) in (*PLAIN, types.CodeType, float, range, tuple, list, dict)
        or is_plain_tensor(value)
        or isinstance(value, np.ndarray)
    )


@functools.lru_cache(maxsize=4096)
def reads_of(code: CodeType, path: str) -> Reads | None:
    """Return what a code object may read; None for library code. `path` tells apart equal code of two files."""
    if is_library_file(path):
        return None
    steps = [step for step in dis.get_instructions(code) if step.opname not in ("PUSH_NULL", "EXTENDED_ARG", "PRECALL")]

    def names(*opnames: str) -> frozenset[str]:
        return frozenset(step.argval for step in steps if step.opname in opnames)

    variables, attributes = names("LOAD_GLOBAL", "LOAD_NAME"), names(*_ATTRIBUTE_READS)
    probed = [
        _constant_second_argument(steps[number + 1 : number + 12])
        for number, step in enumerate(steps)
        if step.opname == "LOAD_GLOBAL" and step.argval in ("getattr", "hasattr", "setattr", "delattr")
    ]
    probed += names("STORE_ATTR", "DELETE_ATTR")
    texts = [constant for constant in code.co_consts if isinstance(constant, str)]
    variables = variables.union(texts) if "globals" in variables else variables
    if not variables.isdisjoint(("AttributeError", "Exception")):
        probed += attributes  # The code may go on where one is absent.
    reflects = not {"vars", "__dict__", "attrgetter", "asdict", "astuple", "_asdict"}.isdisjoint(variables | attributes)
    return Reads(
        variables,
        attributes,
        frozenset(filter(None, probed)),
        names("STORE_GLOBAL", "DELETE_GLOBAL"),
        names("IMPORT_NAME"),
        reflects or None in probed or any(step.opname == "MATCH_CLASS" for step in steps),
    )


def _constant_second_argument(steps: list[dis.Instruction]) -> str | None:
    """Return "name" if these steps spell `(a.b.c, "name")` or `(a.b.c, "name", default)`."""
    first, *rest = steps
    rest = [step for step in rest if step.opname != "LOAD_ATTR"]
    if not isinstance(first.argval, str) or len(rest) < 3 or rest[0].opname != "LOAD_CONST":
        return None
    ends = rest[1].opname == "CALL" or (rest[1].opname.startswith("LOAD_") and rest[2].opname == "CALL")
    return rest[0].argval if ends and isinstance(rest[0].argval, str) else None


def only_appends(code: CodeType, name: str, is_keyed: bool) -> bool:
    """Tell whether each mention of a name in some code is `name.append`; or `name[key].append`, if it `is_keyed`."""
    steps = [step for step in dis.get_instructions(code) if step.opname not in ("EXTENDED_ARG", "LOAD_CLOSURE")]
    for number, step in enumerate(steps):
        if step.argval == name and step.opname != "MAKE_CELL":
            *between, last = steps[number + 1 : number + 2 + 2 * is_keyed] or [step]
            is_item = [x.opname for x in between] in (["LOAD_CONST", "BINARY_SUBSCR"], ["LOAD_FAST", "BINARY_SUBSCR"])
            is_append = last.opname in _ATTRIBUTE_READS and last.argval in ("append", "extend")
            if not (step.opname.startswith("LOAD") and is_item == is_keyed and is_append):
                return False
    return True


@functools.lru_cache(maxsize=4096)
def compares_identity(code: CodeType) -> bool:
    """Tell whether some code has an `is` between two things that are no constants."""
    steps = itertools.pairwise(dis.get_instructions(code))
    return any(step.opname == "IS_OP" and before.opname != "LOAD_CONST" for before, step in steps)


def calls_without_arguments(code: CodeType, name: str) -> bool:
    """Tell whether some code has `name()`."""
    if name not in code.co_names:
        return False
    steps = (step for step in dis.get_instructions(code) if step.opname not in ("PUSH_NULL", "PRECALL"))
    return any(x.argval == name and (y.opname, y.arg) == ("CALL", 0) for x, y in itertools.pairwise(steps))


def line_of(code: CodeType, name: str) -> tuple[bool, int] | None:
    """Return whether the code assigns a name, and the line that does so or else first mentions it."""
    mentions = [
        (step.opname.startswith(("STORE", "DELETE")), step.positions.lineno)
        for step in dis.get_instructions(code)
        if step.argval == name and step.positions and step.positions.lineno
    ]
    return max(mentions, key=lambda mention: mention[0], default=None)
