"""MindSpore's paths to the names that we have, and errors for the names that we lack (internal)."""

import functools
import importlib
import opcode
import sys
from collections.abc import Iterable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from . import aliases, refused
from .hints import lack
from .moved import MovedModules

_ROOT = "tensorgraph"
_PUBLIC = """
    _c_expression _checkparam amp common communication context dataset dtype mint nn numpy ops runtime scipy train
""".split()
# Programs that do not use these do not pay for their import.
_ON_REQUEST = ("communication", "dataset", "mint", "numpy", "scipy")
_FOR_LIBRARIES = """
    _c_dataengine _c_expression _extends boost common._stub_tensor communication.comm_func device_context experimental
    hal log mint.distributed nn.probability nn.utils ops._primitive_cache parallel train.dataset_helper version
""".split()  # Also imported on request.

# MindSpore divides its names among files differently. Each row has a package, the module that has all the names which
# MindSpore keeps there, and MindSpore's files in it. Those that we have gain the names; the rest are made on request.
_PATHS = (
    ("", "", "common"),
    ("common", "", "api generator jit_config parameter tensor"),
    ("dataset", "dataset", "core engine"),
    ("dataset.core", "dataset.config", "config"),
    ("dataset.engine", "dataset", "datasets datasets_user_defined datasets_vision samplers"),
    ("dataset.transforms", "dataset.transforms", "transforms"),
    ("dataset.vision", "dataset.vision", "transforms"),
    ("experimental.optim", "experimental.optim", "adadelta adagrad adamax adamw asgd nadam radam rmsprop rprop"),
    ("mint.optim", "mint.optim", "adam adamw sgd"),
    ("nn.grad", "nn", "cell_grad"),
    ("nn.layer", "nn", "activation basic channel_shuffle conv dense embedding image math normalization padding"),
    ("nn.layer", "nn", "pooling timedistributed transformer"),
    ("nn.metrics", "nn.metrics", "accuracy confusion_matrix error fbeta loss metric precision recall topk"),
    ("nn.optim", "nn", "ada_grad adadelta adam adamax asgd ftrl lamb lars lazyadam proximal_ada_grad rmsprop rprop"),
    ("numpy", "numpy", "array_creations array_ops dtypes logic_ops math_ops"),
    ("ops", "ops", "auto_generate deprecated function"),
    ("ops.auto_generate", "ops", "gen_ops_def gen_ops_prim"),
    ("ops.composite", "ops", "clip_ops math_ops random_ops"),
    ("ops.function", "ops", "array_func clip_func debug_func image_func linalg_func math_func nn_func other_func"),
    ("ops.function", "ops", "parameter_func random_func spectral_func"),
    ("ops.operations", "ops", "array_ops debug_ops image_ops inner_ops linalg_ops math_ops nn_ops other_ops"),
    ("ops.operations", "ops", "_sequence_ops manually_defined random_ops sparse_ops"),
    ("ops.operations.manually_defined", "ops", "ops_def"),
    # These files are ours. Pickles of release 0.1 look in them for classes that now come from the table.
    ("ops.operations", "ops", "detection_ops layout_ops loss_ops reduction_ops scatter_ops special_ops"),
    ("train.callback", "train.callback", "_early_stop _history _loss_monitor _time_monitor"),
    ("train.metrics", "nn.metrics", "accuracy confusion_matrix error fbeta loss metric precision recall topk"),
)


def _full(*parts: str) -> str:
    return ".".join(filter(None, (_ROOT, *parts)))


_HOMES = {_full(package, file): _full(home) for package, home, files in _PATHS for file in files.split()}
_HOMES |= {_full(path): _full(path) for path in (*refused.MODULES, *aliases.MODULES)}
_PACKAGES = {path.rpartition(".")[0] for path in _HOMES}


def _public(names: Iterable[str]) -> list[str]:
    return [name for name in names if not name.startswith("_")]


def _names_in(module: ModuleType) -> list[str]:
    return [name for name in _public(vars(module)) if not isinstance(vars(module)[name], ModuleType)]


def _files_in(package: str) -> list[str]:
    return [path.rpartition(".")[2] for path in _HOMES if path.rpartition(".")[0] == package]


def _look_up(module: ModuleType, name: str) -> Any:
    """Serve as a module's `__getattr__`."""
    path, caller = f"{module.__name__}.{name}", sys._getframe(1)
    home = sys.modules[_HOMES.get(module.__name__, module.__name__)]
    if path in _HOMES or path in map(_full, (*_ON_REQUEST, *_FOR_LIBRARIES)):
        found = importlib.import_module(path)
        complete_modules()
        return found
    if place := aliases.place_of(module.__name__, name) or aliases.place_of(home.__name__, name):
        return getattr(importlib.import_module(_full(place[0])), place[1])
    # Python probes for special names and for submodules, and shows none of those errors.
    if name.startswith("__") or path in sys.modules or caller.f_code.co_filename.startswith("<frozen importlib"):
        raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
    if name in vars(home) and not name.startswith("_"):
        return vars(home)[name]
    for each in (module, home):
        if stand_in := refused.stand_in_for(each.__name__.partition(".")[2], name):
            return stand_in
    message = lack(path, [*vars(module), *_names_in(home), *(_ON_REQUEST if module.__name__ == _ROOT else ())])
    if caller.f_code.co_code[caller.f_lasti] == opcode.opmap["IMPORT_FROM"]:  # It would replace an AttributeError.
        raise ImportError(message, name=module.__name__)
    raise AttributeError(message, name=name)  # With a name but no object, Python adds no suggestion of its own.


def complete_modules() -> None:
    """Make the public modules that have been imported find MindSpore's names, or explain their absence."""
    for path, module in sys.modules.copy().items():
        root, _, rest = path.partition(".")
        if (
            root == _ROOT
            and module
            and (not rest or rest.partition(".")[0] in (*_PUBLIC, *_FOR_LIBRARIES, *refused.MODULES))
        ):
            vars(module).setdefault("__getattr__", functools.partial(_look_up, module))
            if path in _PACKAGES:
                vars(module).setdefault("__path__", [])  # One file of ours may stand for a package of MindSpore's.
    if _Finder not in sys.meta_path:
        sys.meta_path += [MovedModules, _Finder]


def refuse_module(path: str) -> None:
    """Raise for a module that we lack, if the finder that calls this serves an import and not `find_spec`."""
    if sys._getframe(3).f_code.co_name != "_find_and_load_unlocked":
        return
    importer = sys._getframe(4)
    while importer.f_back and importer.f_code.co_name in ("_find_and_load", "_call_with_frames_removed"):
        importer = importer.f_back
    if importer.f_code.co_name == "_handle_fromlist":  # `from x import y` goes on to ask for an attribute.
        return
    package = path.partition(".")[2].rpartition(".")[0]
    known = [name for name, value in vars(sys.modules[_full(package)]).items() if isinstance(value, ModuleType)]
    raise ModuleNotFoundError(lack(path, [*known, *(_files_in(_full(package)) if package else _PUBLIC)]), name=path)


class _Finder:
    """The last of Python's finders, which is asked for the modules that have no file."""

    @classmethod
    def find_spec(cls, path: str, *_: Any) -> ModuleSpec | None:
        if path in _HOMES:
            return ModuleSpec(path, cls, is_package=path in _PACKAGES)  # type: ignore[arg-type]
        if path.startswith(_ROOT + "."):
            refuse_module(path)
        return None

    @staticmethod
    def create_module(spec: ModuleSpec) -> None:
        return None

    @staticmethod
    def exec_module(module: ModuleType) -> None:
        home = importlib.import_module(_HOMES[module.__name__])
        vars(module)["__all__"] = getattr(home, "__all__", None) or _names_in(home)
        complete_modules()
