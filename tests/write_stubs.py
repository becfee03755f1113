"""Write the stubs that show mypy and editors the names from the table of operators.

`make api` runs this, and a test checks that the stubs are current. Where it can, a stub refers to the function and
does not copy its signature.
"""

import ast
import inspect
import textwrap
from pathlib import Path

import tensorgraph
from tensorgraph.operators import table
from tensorgraph.operators.table.row import Class
from tensorgraph.ops._built_in import passed_names

PACKAGE = Path(tensorgraph.__file__).parent
NOTICE = "# `make api` writes this file from the table in tensorgraph/operators/table."
CLASS_IMPORTS = """\
from collections.abc import Sequence
from typing import Any

from ...frontend.tensor.promotion import Operand
from ...frontend.tensor.tensor import Tensor
from ...operators.arguments import Axes
from .._built_in import BuiltIn"""


def reference(function):
    """Return a stub's expression for a function. The underscore keeps a module apart from an operator of its name."""
    return f"_{function.__module__.rpartition('.')[2]}.{function.__name__}"


def imports(functions):
    paths = sorted({function.__module__.removeprefix("tensorgraph.") for function in functions})
    parts = [path.rpartition(".") for path in paths]
    return "\n".join(f"from ...{package} import {module} as _{module}" for package, _, module in parts)


def aliases(column):
    """Return the imports for a column, and a line for each name in it."""
    functions = table.spellings(column)
    lines = [f"{name} = {reference(functions[name])}" for name in sorted(functions)]
    return imports(functions.values()), "\n".join(lines)


def annotations(function):
    """Return the types of a function's parameters, and that of its result, as its source spells them."""
    definition = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    parameters = [*definition.args.posonlyargs, *definition.args.args, *definition.args.kwonlyargs]
    return [ast.unparse(parameter.annotation) for parameter in parameters], ast.unparse(definition.returns)


def class_with_settings(function, form):
    parameter_types, result_type = annotations(function)
    types = dict(zip(passed_names(form), parameter_types, strict=False))
    attributes, settings = [], ["self"]
    for name, setting in form.settings.items():
        given = types[name] if setting.is_passed else type(setting.default).__name__
        stored = annotations(setting.check)[1] if setting.check else given
        attributes.append(f"{name}: {stored}")
        settings.append(f"{name}: {given}{default_text(setting.default)}")
    operands = ["self"]
    for operand in filter(None, form.operands.split(", ")):
        name, _, default = operand.partition("=")
        operands.append(f"{name}: {types[name]}" + (f" = {default}" if default else ""))
    return f"""\
class {form.name}(BuiltIn):
    {"; ".join(attributes)}
    def __init__({", ".join(settings)}) -> None: ...
    def __call__({", ".join(operands)}) -> {result_type}: ..."""


def default_text(value):
    if value is inspect.Parameter.empty:
        return ""
    return " = ..." if isinstance(value, tensorgraph.Type) else f" = {value!r}"


def classes():
    direct = [row for row in table.ROWS if not isinstance(row.classes, Class) and row.classes]
    lines = [
        f"class {name}(BuiltIn): __call__ = staticmethod({reference(row.function)})"
        for row in direct
        for name in row.classes.split()
    ]
    others = [class_with_settings(row.function, row.classes) for row in table.ROWS if isinstance(row.classes, Class)]
    return CLASS_IMPORTS, imports(row.function for row in direct), "\n".join(sorted(lines)), "\n".join(sorted(others))


def methods():
    modules, lines = aliases("methods")
    definition = "class Methods(WrittenMethods):\n" + textwrap.indent(lines, "    ")
    return "from ...methods import WrittenMethods\n" + modules, definition


def stubs():
    """Return the text of each stub, by its path."""
    parts = {
        "ops/function/_from_table.pyi": aliases("ops"),
        "ops/operations/_from_table.pyi": classes(),
        "frontend/tensor/methods.pyi": methods(),
    }
    return {PACKAGE / path: "\n\n".join([NOTICE, *texts]) + "\n" for path, texts in parts.items()}


if __name__ == "__main__":
    for path, text in stubs().items():
        path.write_text(text)
