"""What to say of a name that does not exist."""

import functools
from collections.abc import Iterable
from typing import NoReturn

# What a program may ask of MindSpore's Tensor.
_TENSOR_NAMES = """
    angle conj data data_ptr device eigvals from_dlpack geqrf has_init igamma igammac imag init_data is_complex
    is_pinned move_to nextafter orgqr ormqr pin_memory real register_hook requires_grad_ set_ set_const_arg set_dtype
    soft_shrink storage storage_offset to_ to_coo to_csr to_dlpack untyped_storage
"""


def lack(path: str, known: Iterable[str]) -> str:
    """Return the message for a missing name, with the known ones that look most like it."""
    import difflib

    name, spellings = path.rpartition(".")[2], dict[str, list[str]]()
    for each in sorted(
        {name for name in known if not name.startswith("_")}, reverse=name.islower()
    ):  # A function before the class of the same name.
        spellings.setdefault(each.lower(), []).append(each)
    matches = difflib.get_close_matches(name.lower(), spellings, cutoff=0.7)
    nearest = [each for match in matches for each in spellings[match]]
    hint = f" Nearest: {', '.join(nearest[:3])}." if nearest else ""
    return f"{path} does not exist. If MindSpore has it, tensorgraph does not implement it.{hint}"


class _Absent:
    """MindSpore has this attribute, and tensorgraph does not implement it."""

    def __init__(self, kind: type, name: str) -> None:
        self._kind, self._name = kind, name

    @functools.cached_property
    def _message(self) -> str:
        known = [name for name in dir(self._kind) if not isinstance(vars(self._kind).get(name), _Absent)]
        return lack(f"{self._kind.__name__}.{self._name}", known)

    def __get__(self, instance: object, owner: type | None = None) -> NoReturn:
        raise AttributeError(self._message, name=self._name)


def complete_tensor(kind: type) -> None:
    """Make the Tensor class explain the absence of MindSpore's methods. A `__getattr__` would slow every attribute."""
    absent = {name: _Absent(kind, name) for name in _TENSOR_NAMES.split() if not hasattr(kind, name)}

    def present(self: object) -> list[str]:
        return [name for name in object.__dir__(self) if name not in absent or hasattr(self, name)]

    for name, value in {**absent, "__dir__": present}.items():
        setattr(kind, name, value)
