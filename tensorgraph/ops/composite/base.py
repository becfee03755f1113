"""Applying a function across nested containers, and choosing one by its arguments' types."""

from collections.abc import Callable
from typing import Any, TypeVar

from ...dtype import Type
from ...frontend.functional.grad import GradOperation
from ...frontend.tensor.extremes import unpaired
from ...frontend.tensor.parameter import Parameter
from ...frontend.tensor.tensor import Tensor
from ...frontend.tracked import Tracked
from ...operators.shape import creation
from ..structures import typeof

__all__ = ["GradOperation", "HyperMap", "Map", "MultitypeFuncGraph", "hyper_add", "ones_like", "zeros_like"]

Function = TypeVar("Function", bound=Callable[..., Any])

_TESTS: dict[str, Callable[[Any], bool]] = {
    "Any": lambda value: True,
    "Bool": lambda value: isinstance(value, bool),
    "Dictionary": lambda value: isinstance(value, dict),
    "Ellipsis": lambda value: value is ...,
    "Float": lambda value: isinstance(value, float),
    "Function": callable,
    "Int": lambda value: isinstance(value, int) and not isinstance(value, bool),
    "List": lambda value: isinstance(value, list),
    "None": lambda value: value is None,
    "Number": lambda value: isinstance(value, int | float),
    "Ref": lambda value: isinstance(value, Parameter),
    "Slice": lambda value: isinstance(value, slice),
    "String": lambda value: isinstance(value, str),
    "Tensor": lambda value: isinstance(unpaired(value), Tensor),
    "Tuple": lambda value: isinstance(value, tuple),
    "TypeType": lambda value: isinstance(value, Type),
}
# Programs register functions for these beside the dense ones. No value here is of such a type.
_TESTS |= dict.fromkeys(("COOTensor", "CSRTensor", "MapTensor", "RowTensor", "SparseTensor"), lambda value: False)
_BREADTH = {"Any": 3, "Number": 1, "Tensor": 1}


def _fits(value: Any, kind: str | Type) -> bool:
    if isinstance(kind, str):
        return _TESTS[kind](value)
    return (value.dtype if isinstance(value, Tensor) else typeof(value)) is kind


class MultitypeFuncGraph(Tracked):
    """A function with one body for each combination of argument types. The narrowest that fits is called."""

    def __init__(self, name: str, read_value: bool = False) -> None:
        self.name = name
        self.entries: list[tuple[tuple[str | Type, ...], Callable[..., Any]]] = []

    def register(self, *type_names: str | Type) -> Callable[[Function], Function]:
        """Return a decorator that adds a body for arguments of these types: names such as "Tensor", or dtypes."""
        for kind in type_names:
            if not isinstance(kind, str | Type):
                raise TypeError(f"{self.name}: a type must be a name or a dtype, not {kind!r}")
            if isinstance(kind, str) and kind not in _TESTS:
                raise ValueError(f"{self.name}: {kind!r} is not among the types {', '.join(_TESTS)}")

        def add(function: Function) -> Function:
            self.entries.append((type_names, function))
            self.entries.sort(key=lambda entry: sum(_BREADTH.get(str(kind), 0) for kind in entry[0]))
            return function

        return add

    def __call__(self, *args: Any) -> Any:
        """Call the body that fits the arguments."""
        for kinds, function in self.entries:
            if len(kinds) == len(args) and all(map(_fits, args, kinds)):
                return function(*args)
        given = ", ".join(type(argument).__name__ for argument in args)
        known = "; ".join(f"({', '.join(map(str, kinds))})" for kinds, _ in self.entries)
        raise ValueError(f"{self.name} has no function for ({given}). Registered: {known or 'none'}")


def _container_of(value: Any) -> type | None:
    return next((kind for kind in (tuple, list, dict) if isinstance(value, kind)), None)


class _Mapping(Tracked):
    def __init__(self, ops: Callable[..., Any] | None = None, reverse: bool = False) -> None:
        self.ops, self.reverse = ops, reverse

    def _split(self, function: Any, args: tuple[Any, ...]) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        if function is None and args:
            function, args = args[0], args[1:]
        if not callable(function) or not args:
            raise TypeError(f"{type(self).__name__} needs a function and at least one argument for it")
        return function, args

    def _each(self, function: Callable[..., Any], args: tuple[Any, ...], reverse: bool) -> Any:
        """Map over one level of containers, which must be alike."""
        first, name = args[0], type(self).__name__
        if (kind := _container_of(first)) is None:
            return function(*args)
        if any(_container_of(other) is not kind for other in args):
            kinds = ", ".join(type(other).__name__ for other in args)
            raise TypeError(f"{name}: the containers must be of one type, not {kinds}")
        if any(len(other) != len(first) for other in args):
            raise ValueError(f"{name}: the containers must have one length, not {list(map(len, args))}")
        if kind is dict and any(other.keys() != first.keys() for other in args):
            raise ValueError(f"{name}: the dicts must have the same keys, not {list(map(list, args))}")
        keys = list(first if kind is dict else range(len(first)))
        results = {key: function(*(other[key] for other in args)) for key in (keys[::-1] if reverse else keys)}
        return {key: results[key] for key in keys} if kind is dict else kind(results[key] for key in keys)


class HyperMap(_Mapping):
    """Applies a function to the leaves of nested tuples, lists and dicts. The first argument's nesting decides.

    The function comes at construction or first in the call. `reverse` changes the order of the calls alone.
    """

    def __call__(self, *args: Any) -> Any:
        """Return the results, nested alike."""
        (function, args), reverse = self._split(self.ops, args), self.reverse

        def visit(*items: Any) -> Any:
            return self._each(visit, items, reverse) if _container_of(items[0]) else function(*items)

        return visit(*args)


class Map(_Mapping):
    """Like `HyperMap`, but opens only the outermost containers."""

    def __call__(self, *args: Any) -> Any:
        """Return a container of the results."""
        return self._each(*self._split(self.ops, args), self.reverse)


def hyper_add(x: Any, y: Any) -> Any:
    """Add two nests of tensors or numbers, leaf by leaf."""
    return HyperMap(lambda first, second: first + second)(x, y)


def _filled(nest: Any, like: Callable[[Tensor], Tensor], number: int) -> Any:
    def fill(leaf: Any) -> Any:
        return leaf if leaf is None else type(leaf)(number) if type(leaf) in (bool, int, float) else like(leaf)

    return HyperMap(fill)(nest)


def zeros_like(x: Any) -> Any:
    """Return zeros for a tensor or a number, or for each in a nest."""
    return _filled(x, creation.zeros_like, 0)


def ones_like(x: Any) -> Any:
    """Return ones for a tensor or a number, or for each in a nest."""
    return _filled(x, creation.ones_like, 1)
