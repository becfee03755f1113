"""Imported as `mindspore`, this makes that name and each below it stand for the very module of tensorgraph."""

import importlib
import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

_CHECKOUT = os.path.normpath(os.path.join(__file__, "..", "..", "..", ".."))


def _ours(name: str) -> str:
    return "tensorgraph" + name.removeprefix("mindspore")


class _Alias:
    """The first of Python's finders. The others would load our files a second time, under MindSpore's names."""

    @classmethod
    def find_spec(cls, name: str, *_: Any) -> ModuleSpec | None:
        if name == "tensorgraph":  # The copy that started the program, which need not be installed.
            return PathFinder.find_spec(name, [_CHECKOUT])
        if name.partition(".")[0] != "mindspore":
            return None
        from tensorgraph.compat.names import refuse_module

        if not (real := importlib.util.find_spec(_ours(name))):
            refuse_module(name)
            return None
        spec = ModuleSpec(name, cls, origin=real.origin)  # type: ignore[arg-type]
        spec.submodule_search_locations = real.submodule_search_locations
        return spec

    @staticmethod
    def create_module(spec: ModuleSpec) -> None:
        return None  # Python would give any module that we returned the alias's `__spec__`.

    @staticmethod
    def exec_module(placeholder: ModuleType) -> None:
        module = importlib.import_module(_ours(placeholder.__name__))
        importlib.import_module("tensorgraph.compat.names").complete_modules()
        sys.modules[placeholder.__name__] = module  # An import returns what it finds here afterwards.


if __name__ == "mindspore":
    sys.meta_path.insert(0, _Alias)
    _Alias.exec_module(sys.modules[__name__])
    sys.modules[__name__].set_context(views=True)  # MindSpore's programs write through slices.
    vars(sys.modules[__name__])["__version__"] = importlib.import_module("tensorgraph.version").__version__
    sys.modules[__name__].Type._package = __name__
