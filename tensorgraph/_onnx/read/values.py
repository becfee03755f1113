"""The two kinds of value, and the table of operators."""

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias, TypeVar

import numpy as np

from ...errors import operator_error
from ...frontend.tensor.promotion import INT64
from ...frontend.tensor.tensor import Tensor
from ...kernels.language.sizes import Size

Value: TypeAlias = (
    Any  # A Tensor or an array; or for an input that older opsets have as an attribute, a list or a number.
)
Function = TypeVar("Function", bound=Callable[..., Any])

# Each takes a node's inputs, with None for an absent one, and its attributes by name. One that has a parameter `opset`
# or `outputs` also gets the graph's opset or the number of the node's outputs, and one with `run` can run a subgraph.
OPERATORS: dict[str, Callable[..., Any]] = {}
SETTINGS: dict[str, tuple[int, ...]] = {}  # The inputs that an operator needs in Python. The others come as Tensors.


def reads(names: str, settings: Iterable[int] = ()) -> Callable[[Function], Function]:
    """Enter a function as the meaning of some operators."""

    def enter(function: Function) -> Function:
        OPERATORS.update(dict.fromkeys(names.split(), function))
        SETTINGS.update(dict.fromkeys(names.split(), tuple(settings)))
        return function

    return enter


def known(numbers: Iterable[Any]) -> np.ndarray:
    """Return a vector of ints and sizes."""
    items = list(numbers)
    return np.fromiter(items, object if Size in map(type, items) else INT64, len(items))


def as_tensor(value: Value) -> Tensor:
    """Return a value as a Tensor."""
    if isinstance(value, Tensor):
        return value
    return Tensor(value.tolist(), INT64) if value.dtype == object else Tensor(value)


def numbers(value: Value) -> list[Any]:
    """Return a value's elements in Python. A trace that reads those of a Tensor holds only for them."""
    if isinstance(value, Tensor | np.ndarray):
        return (value.asnumpy() if isinstance(value, Tensor) else value).ravel().tolist()
    return [] if value is None else list(value) if isinstance(value, list) else [value]


def number(value: Value) -> Any:
    """Return a value's only element."""
    (found,) = numbers(value)
    return found


def unsupported(what: str) -> Exception:
    """Return the error for an option that is not implemented."""
    return operator_error(NotImplementedError, f"{what} is not supported")
