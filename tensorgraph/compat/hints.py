"""What to say of a name that does not exist, and of a habit from torch (internal).

All of it runs once something has failed, so a call that succeeds pays nothing.
"""

import functools
import re
import sys
from collections.abc import Iterable
from types import TracebackType
from typing import Any

_ROOT = "tensorgraph"
_HOMES = ("", "nn", "ops", "train", "amp", "common.initializer")  # They are always loaded, so a probe imports nothing.
_INTERNAL = ("compat", "compiler", "errors", "frontend", "kernels", "methods", "operators")

_GRADIENTS = "Gradients are results: loss, grads = value_and_grad(fn, None, weights)(*inputs), then optimizer(grads)."
_NO_SUMS = "Gradients do not add up between steps, so leave the call out."
_TRAINABLE = "Make a Parameter of what is trained, or choose inputs with grad(fn, grad_position)."
_DEVICE = 'The device is a setting, and tensors follow it: set_device("GPU"), or get_context("device_target").'
_SHAPE = "A shape is one tuple, such as (2, 3)."
_SIZE = "size is the number of elements: write x.shape[0] for x.size(0), and x.shape for x.size()."


def _spread(rows: dict[str, str]) -> dict[str, str]:
    return {name: value for names, value in rows.items() for name in names.split()}


# Other libraries' names, with the paths of ours that do the same work.
_SYNONYMS = {
    "Module": "nn.Cell",
    "Sequential": "nn.SequentialCell",
    "ModuleList": "nn.CellList",
    "ModuleDict": "nn.CellDict",
    "ParameterList": "ParameterTuple",
    "Linear": "nn.Dense mint.nn.Linear",
    "linear": "ops.dense mint.nn.functional.linear",
    "Bilinear": "nn.BiDense",
    "functional": "ops mint.nn.functional",
    "init": "common.initializer",
    "optim": "nn.optim experimental.optim",
    "lr_scheduler": "experimental.optim.lr_scheduler",
    "AdamW": "experimental.optim.AdamW",
    "NAdam": "experimental.optim.NAdam",
    "RAdam": "experimental.optim.RAdam",
    "autograd": "grad value_and_grad",
    "no_grad inference_mode": "_no_grad ops.stop_gradient",
    "autocast": "amp.auto_mixed_precision",
    "GradScaler": "amp.DynamicLossScaler",
    "clip_grad_norm_": "ops.clip_by_global_norm",
    "compile": "jit",
    "save": "save_checkpoint",
    "cuda device": "set_device",
    "distributed": "communication",
    "DataLoader": "dataset.GeneratorDataset",
    "TensorDataset": "dataset.NumpySlicesDataset",
    "FloatTensor LongTensor as_tensor": "Tensor",
    "float": "float32",
    "long": "int64",
    "cat concatenate": "ops.cat",
    "empty": "mint.empty",
    "empty_like": "mint.empty_like",
}

# The attributes that programs ask of each class in vain, with what to write instead. Those without advice are
# MindSpore's.
_ABSENT = {
    "Tensor": {
        "data_ptr eigvals from_dlpack geqrf igamma igammac is_pinned move_to nextafter": "",
        "orgqr ormqr pin_memory register_hook set_ set_const_arg set_dtype soft_shrink storage": "",
        "storage_offset to_ to_coo to_csr to_dlpack untyped_storage": "",
        "backward grad": _GRADIENTS,
        "requires_grad requires_grad_": _TRAINABLE,
        "data detach": "Write ops.stop_gradient(x).",
        "cpu": "Write x.asnumpy(), which copies from a GPU.",
        "cuda device is_cuda": _DEVICE,
    },
    "Cell": {
        "eval": "Write set_train(False).",
        "train": "Write set_train().",
        "parameters": "Write trainable_params(), or get_parameters() for the frozen ones too.",
        "named_parameters": "Write parameters_and_names().",
        "children": "Write cells().",
        "named_children": "Write name_cells().items().",
        "modules named_modules": "Write cells_and_names().",
        "add_module": "Write insert_child_to_cell(name, cell).",
        "register_parameter": "Write insert_param_to_cell(name, parameter).",
        "requires_grad_": "Set requires_grad of each of get_parameters().",
        "half": "Write to_float(float16).",
        "zero_grad": _NO_SUMS,
        "to": f"For a dtype, write to_float(dtype). {_DEVICE}",
        "cpu cuda": _DEVICE,
    },
    "Updater": {"step": _GRADIENTS},
}

# Keywords of torch's, with those of ours that may stand for each; and those that nothing stands for.
_KEYWORDS = {
    "dim": "axis",
    "dims": "axis",
    "keepdim": "keepdims keep_dims",
    "bias": "has_bias",
    "groups": "group",
    "eps": "epsilon",
    "lr": "learning_rate",
    "in_features": "in_channels",
    "out_features": "out_channels",
    "num_embeddings": "vocab_size",
    "embedding_dim": "embedding_size",
    "negative_slope": "alpha",
}
_NEEDLESS_KEYWORDS = {"device": _DEVICE, "requires_grad": _TRAINABLE, "inplace": "Leave it out, and use the result."}


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", re.sub(r"\d+[dD]?", "_", name))]


def _letters(name: str) -> str:
    return name.replace("_", "").lower()


def _shortenings(text: str) -> set[str]:
    return {text[:place] + text[place + 1 :] for place in range(len(text) + 1)}


def _nearest(name: str, known: Iterable[str]) -> list[str]:
    """Return the names that are one slip of the finger away, or else those that are made of the same words."""
    letters, words = _letters(name), _words(name)
    slips = _shortenings(letters) if len(letters) > 3 else set()
    ranks: dict[str, int] = {}
    for other in known:
        if other.startswith("_") or other in _INTERNAL or not (other_words := _words(other)) or not words:
            continue
        other_letters = _letters(other)
        is_reordered = sorted(other_words) == sorted(words) and sorted(other_letters) == sorted(letters)
        if other_letters == letters or is_reordered:
            ranks[other] = 0
        elif other_letters[0] == letters[0] and not slips.isdisjoint(_shortenings(other_letters)):
            ranks[other] = 1
        elif set(words) <= set(other_words) or words[-len(other_words) :] == other_words:
            ranks[other] = 2
    least = min(ranks.values(), default=0)
    best = [other for other, rank in ranks.items() if rank == least]
    # A function comes before the class of the same name, unless a class was asked for.
    return sorted(best, key=lambda other: (other.islower() != name.islower(), abs(len(other) - len(name)), other))[:3]


def _elsewhere(name: str) -> list[str]:
    """Return the paths of what a name means, if another library or another of our modules has it."""
    if paths := _spread(_SYNONYMS).get(name):
        return paths.split()
    for home in _HOMES:
        if name not in _INTERNAL and name in getattr(sys.modules.get(f"{_ROOT}.{home}".strip(".")), "__dict__", ()):
            return [f"{home}.{name}".strip(".")]
    return []


def lack(path: str, known: Iterable[str]) -> str:
    """Return the message for a missing name, with those that are nearest in meaning."""
    name = path.rpartition(".")[2]
    nearest = _nearest(name, known)
    if path.startswith(f"{_ROOT}.") and not name.startswith("_") and _letters(name) not in map(_letters, nearest):
        nearest = [f"{_ROOT}.{each}" for each in _elsewhere(name)] or nearest
    hint = f" Nearest: {', '.join(nearest)}." if nearest else ""
    return f"{path} does not exist. If MindSpore has it, tensorgraph does not implement it.{hint}"


class _Absent:
    """An attribute that only explains its absence. It gives way to an instance's own, and to a later base class's."""

    def __init__(self, kind: type, name: str, advice: str) -> None:
        self._kind, self._name, self._advice = kind, name, advice

    @functools.cached_property
    def _lack(self) -> str:
        known = [name for name in dir(self._kind) if not isinstance(vars(self._kind).get(name), _Absent)]
        return lack(f"{self._kind.__name__}.{self._name}", known)

    def __get__(self, instance: object, owner: type) -> Any:
        for base in owner.__mro__[owner.__mro__.index(self._kind) + 1 :]:
            if self._name in vars(base):
                return getattr(super(self._kind, owner if instance is None else instance), self._name)
        message = f"{owner.__name__}.{self._name} does not exist. {self._advice}" if self._advice else self._lack
        raise AttributeError(message, name=self._name)


def _present(self: object) -> list[str]:
    """Serve as `__dir__`."""
    absent = {name for base in type(self).__mro__ for name, value in vars(base).items() if type(value) is _Absent}
    return [name for name in object.__dir__(self) if name not in absent or hasattr(self, name)]


def complete_class(kind: type) -> None:
    """Make a class explain the attributes that it lacks. A `__getattr__` would slow every attribute."""
    for name, advice in _spread(_ABSENT[kind.__name__]).items():
        if not hasattr(kind, name):
            setattr(kind, name, _Absent(kind, name, advice))
    kind.__dir__ = _present  # type: ignore[method-assign, assignment]


def advice_on_dtype(value: object) -> str:
    """Return what a caller may have meant by a value that is no dtype, or nothing."""
    if type(value) is int:
        return _SHAPE
    return _DEVICE if isinstance(value, str) and value.lower().startswith(("cpu", "cuda", "gpu")) else ""


def _reads_size(traceback: TracebackType) -> bool:
    """Tell whether the line that raised reads an attribute `size`."""
    import dis

    while traceback.tb_next:
        traceback = traceback.tb_next
    return any(
        step.opname in ("LOAD_ATTR", "LOAD_METHOD") and step.argval == "size"
        for step in dis.get_instructions(traceback.tb_frame.f_code)
        if step.positions and step.positions.lineno == traceback.tb_lineno
    )


def _advice_on_keyword(callee: str, keyword: str) -> str:
    import inspect

    homes = [vars(sys.modules[f"{_ROOT}.{home}".strip(".")]) for home in _HOMES]
    function: Any = next((home[callee] for home in homes if callee in home), None)
    if not callable(function) or keyword in (accepted := inspect.signature(function).parameters):
        return ""  # It was some other function of that name.
    ours = [name for name in _KEYWORDS.get(keyword, "").split() if name in accepted]
    return f"Write {ours[0]}=." if ours else _NEEDLESS_KEYWORDS.get(keyword, "")


def explain_habit(error: BaseException) -> None:
    """Add what to write instead to one of Python's own TypeErrors, which is raised before any code of ours runs."""
    if type(error) is not TypeError or not error.__traceback__:
        return
    message, advice = str(error), ""
    if message == "'int' object is not callable":
        advice = _SIZE if _reads_size(error.__traceback__) else ""
    elif re.fullmatch(r"(\w+\.new_)?(zeros|ones|empty|full)\(\) (takes .* given|got multiple .* 'dtype')", message):
        advice = _SHAPE
    elif found := re.fullmatch(r"(\w+)(?:\.__init__)?\(\) got an unexpected keyword argument '(\w+)'", message):
        advice = _advice_on_keyword(*found.groups())
    if advice:
        error.args = (f"{message}. {advice}",)


def explain_uncaught_habits() -> None:
    """Apply `explain_habit` to an error that ends the program, before the present hook shows it."""
    show = sys.excepthook

    def on_exception(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
        try:
            explain_habit(error)
        finally:
            show(kind, error, traceback)

    sys.excepthook = on_exception
