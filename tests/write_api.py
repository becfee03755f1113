"""Print docs/api.md from the code. `make api` stores it, and a test checks that it is current."""

import importlib
import inspect
import pkgutil
import textwrap
import types

import tensorgraph

MODULES = """
    tensorgraph context dtype common common.initializer nn ops numpy dataset dataset.config dataset.transforms
    dataset.vision mint mint.nn mint.nn.functional mint.linalg mint.special mint.optim train amp communication debug
    runtime
""".split()
CLASSES = ["Tensor", "Parameter", "nn.Cell", "nn.Optimizer", "Model", "dataset.Dataset"]
HEAD = """\
# API

`make api` generates this page from the code. These names are public: a program that uses them keeps working in later
releases. So does one that imports them from the submodule where MindSpore has them, such as `ops.functional`,
`ops.operations` or `train.callback`. Every other module and name is internal, and may change.

`help(name)` gives a signature and a description.
[Compatibility](compatibility.md) lists where they differ from MindSpore's."""


def public_names(module):
    names = getattr(module, "__all__", None) or [name for name in vars(module) if not name.startswith("_")]
    found = {name: getattr(module, name) for name in sorted(names, key=lambda name: (name.lower(), name))}
    return {name: value for name, value in found.items() if not isinstance(value, types.ModuleType)}


def kind_of(value):
    return "Classes" if inspect.isclass(value) else "Functions" if callable(value) else "Values"


def paragraph(lead, names):
    return textwrap.fill(lead + ", ".join(f"`{name}`" for name in names), 120, break_on_hyphens=False)


def sections():
    for path in MODULES:
        module = tensorgraph if path == "tensorgraph" else importlib.import_module(f"tensorgraph.{path}")
        yield f"## `{path}`"
        names = public_names(module)
        for kind in ("Classes", "Functions", "Values"):
            if chosen := [name for name, value in names.items() if kind_of(value) == kind]:
                yield paragraph(f"**{kind}:** ", chosen)
    for path in CLASSES:
        kind = pkgutil.resolve_name(f"tensorgraph:{path}")
        inherited = {name for other in CLASSES[: CLASSES.index(path)] for name in members_of(kind, other)}
        yield f"## Members of `{path}`"
        yield paragraph(
            "", [name for name in dir(kind) if name[0] != "_" and name not in inherited and hasattr(kind, name)]
        )


def members_of(kind, other):
    """Return what a class inherits from another that is listed."""
    base = pkgutil.resolve_name(f"tensorgraph:{other}")
    return dir(base) if issubclass(kind, base) else ()


if __name__ == "__main__":
    print(HEAD, *sections(), sep="\n\n")
