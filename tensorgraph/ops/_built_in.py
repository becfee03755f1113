"""The base of our own operator classes, and the classes that come from rows of the table."""

import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Self

from ..errors import PACKAGE, operator_error
from ..operators.table.row import Class, Row
from .primitive import Primitive

# Attributes that steer only placement, scheduling or logs.
_INERT = frozenset(
    "cross_batch fusion group in_strategy input_names instance_name out_strategy output_names primitive_target "
    "recompute side_effect_hidden side_effect_io side_effect_mem skip_redistribution stage strategy".split()
)
_HOME = "tensorgraph.ops.operations"  # Where pickles find the classes that come from rows.


class BuiltIn(Primitive):
    """One of our own operators, whose constructor checks its settings and may derive more from them."""

    def add_prim_attr(self, name: str, value: Any) -> Self:
        """Change a setting, or add an attribute. One whose meaning the operator does not know is refused."""
        if not self._is_steered_by(name):
            return super().add_prim_attr(name, value)
        return self._set_up_again(name, {name: value})

    def del_prim_attr(self, name: str) -> Self:
        """Return a setting to its default, or remove an attribute if it is there."""
        if self._is_steered_by(name) and (name in vars(self) or name in self._given_settings()):
            return self._set_up_again(name, {})
        return super().del_prim_attr(name)

    def _signature(self) -> inspect.Signature:
        return inspect.signature(self.__init__)  # type: ignore[misc]

    def _given_settings(self) -> dict[str, Any]:
        args, kwargs = self._arguments
        return self._signature().bind(*args, **kwargs).arguments

    def _is_steered_by(self, name: str) -> bool:
        """Tell whether an attribute may change the result. `group` does so where the constructor takes it."""
        return name not in _INERT or name in self._signature().parameters

    def _set_up_again(self, name: str, replacement: dict[str, Any]) -> Self:
        """Run the constructor again, with `replacement` in the place of one setting."""
        if name == "name" or name not in self._signature().parameters:
            raise ValueError(f"{self.name} has no setting {name!r}")
        others = {key: value for key, value in self._given_settings().items() if key != name}
        fresh = type(self)(**others, **replacement)
        vars(self).update(vars(fresh), _notes=self._notes, _name=self._name)
        return self


@functools.cache
def _operand_counts(function: Callable[..., Any]) -> tuple[int, int]:
    """Return the fewest and the most positional arguments that a function takes."""
    plain = inspect.unwrap(function)
    return plain.__code__.co_argcount - len(plain.__defaults__ or ()), plain.__code__.co_argcount


class Direct(BuiltIn):
    """An operator without settings, which is another name for a function."""

    _function: ClassVar[Callable[..., Any]]

    def __call__(self, *operands: Any) -> Any:
        """Return the function's result. The operands are given by position."""
        function = type(self)._function
        least, most = _operand_counts(function)
        if not least <= len(operands) <= most:
            raise operator_error(TypeError, f"takes {most} operand{'s' * (most > 1)}, not {len(operands)}")
        return function(*operands)


def classes_of(row: Row) -> Iterator[type[BuiltIn]]:
    """Make the classes that a row names."""
    if isinstance(row.classes, Class):
        yield _class_with_settings(row.function, row.classes)
    else:
        for name in row.classes.split():
            yield _direct_class(row.function, name)


def _direct_class(function: Callable[..., Any], name: str) -> type[BuiltIn]:
    code = inspect.unwrap(function).__code__
    operands = ", ".join(code.co_varnames[: code.co_argcount])
    text = _help(function, f"{name}()({operands})", operands)
    return type(name, (Direct,), {"__module__": _HOME, "__doc__": text, "_function": staticmethod(function)})


def _class_with_settings(function: Callable[..., Any], form: Class) -> type[BuiltIn]:
    usage = f"{form.name}({', '.join(form.settings)})({form.operands})"
    members = {
        "__module__": _HOME,
        "__doc__": _help(function, usage, ", ".join(passed_names(form))),
        "__init__": _MadeOnFirstUse(functools.partial(_constructor, form)),
        "__call__": _MadeOnFirstUse(functools.partial(_caller, form, function)),
    }
    return type(form.name, (BuiltIn,), members)


def _help(function: Callable[..., Any], usage: str, arguments: str) -> str:
    return f"{function.__doc__}\n\n    `{usage}` is `{function.__name__}({arguments})`."


def passed_names(form: Class) -> list[str]:
    """Return the operands and the settings that a class passes to its function, in order."""
    operands = [operand.partition("=")[0] for operand in form.operands.split(", ") if operand]
    return operands + [name for name, setting in form.settings.items() if setting.is_passed]


# Like a dataclass's, these methods are compiled from text. So they have true signatures, and are as fast as if they
# had been written out.


def _constructor(form: Class) -> Callable[..., Any]:
    """Return an `__init__` whose lines are such as `self.axis = integer(axis, "axis")`."""
    parameters, lines = [], []
    for name, setting in form.settings.items():
        entry = f"_settings[{name!r}]"
        parameters.append(name if setting.default is inspect.Parameter.empty else f"{name}={entry}.default")
        value = f"{entry}.check({name}, {name!r}, *{entry}.details)" if setting.check else name
        lines.append(f"self.{name} = {value}")
    return _method(form, "__init__", ", ".join(parameters), lines, {"_settings": form.settings})


def _caller(form: Class, function: Callable[..., Any]) -> Callable[..., Any]:
    """Return a `__call__` whose line is such as `return sort(x, self.axis, self.descending)`."""
    arguments = []
    for name, parameter in zip(passed_names(form), inspect.signature(function).parameters.values(), strict=False):
        value = f"self.{name}" if name in form.settings else name
        arguments.append(f"{parameter.name}={value}" if parameter.kind is parameter.KEYWORD_ONLY else value)
    line = f"return _function({', '.join(arguments)})"
    method = _method(form, "__call__", form.operands, [line], {"_function": function})
    method.__doc__ = function.__doc__
    return method


def _method(form: Class, name: str, parameters: str, lines: list[str], scope: dict[str, Any]) -> Callable[..., Any]:
    source = "\n    ".join([f"def {name}(self, {parameters}):", *lines])
    # Errors and traces tell our code from the user's by the folder of its file.
    exec(compile(source, f"{PACKAGE}<ops.{form.name}>", "exec"), scope)
    method = scope[name]
    method.__module__, method.__qualname__ = _HOME, f"{form.name}.{name}"
    return method


class _MadeOnFirstUse:
    """Stands in a class for a method until that is first looked up. Compiling them all would slow the import."""

    def __init__(self, make: Callable[[], Callable[..., Any]]) -> None:
        self._make = make

    def __set_name__(self, kind: type, name: str) -> None:
        self._kind, self._name = kind, name

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        method = self._make()
        setattr(self._kind, self._name, method)
        return method.__get__(instance, owner)
