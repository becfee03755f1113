"""What a Cell's call does besides `construct`: checks, casts, hooks, recomputation and `bprop` (internal)."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..errors import calls_for_user
from ..frontend import tree
from ..frontend.functional import backward
from ..frontend.functional.grad import tensors_in, with_tensors
from ..frontend.jit.callables import Transformed
from ..frontend.tensor.extremes import unpaired
from ..frontend.tensor.parameter import values_of_parameters
from ..frontend.tensor.recording import state
from ..frontend.tensor.tensor import Tensor, is_compressed_weight
from ..frontend.tracked import Tracked
from .precision import cast_floats, construct_in

if TYPE_CHECKING:
    from .cell import Cell


class Hook(Tracked):
    """A function that is registered on a Cell. `remove` takes it off again."""

    def __init__(self, cell: Cell, kind: str, function: Callable[..., Any], with_kwargs: bool = False) -> None:
        if not callable(function):
            raise TypeError(f"a {kind} hook must be a function, not {type(function).__name__}")
        self._cell, self._kind, self._function, self._with_kwargs = cell, kind, function, with_kwargs

    def remove(self) -> None:
        """Stop calling the function."""
        extras = self._cell._extras
        self._cell._extras = extras._replace(hooks=tuple(hook for hook in extras.hooks if hook is not self))


class Extras(NamedTuple):
    """A Cell's hooks and settings. They are replaced as a whole, so a plan need only check that they are the same."""

    hooks: tuple[Hook, ...] = ()
    recomputes: bool = False
    expected: tuple[tuple[str | int, Any], ...] = ()  # What `set_inputs` was given, by position or name.
    precision: np.dtype | None = None  # What `to_float` was given, here or above.
    owns_precision: bool = False

    @calls_for_user
    def __call__(self, cell: Cell, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Run a Cell."""
        if self.expected:
            for description, model, given in _described(cell, dict(self.expected), args, kwargs):
                check_tensor(description, model, given)
        construct: Callable[..., Any] = cell.construct
        if self.precision is not None:
            if state.recording is None and isinstance(construct, Transformed) and construct.is_jitted:
                return cell.compile_and_run(*args, **kwargs)  # The casts belong in the plan.
            cast = tree.Copy((args, kwargs), functools.partial(cast_floats, dtype=self.precision))
            args, kwargs = cast.value
            construct = functools.partial(construct_in, self.precision, cell)
        for hook in self._of("forward pre"):
            returned = hook._function(cell, args, kwargs) if hook._with_kwargs else hook._function(cell, args)
            if returned is not None:
                args, kwargs = returned if hook._with_kwargs else (_as_tuple(returned), kwargs)
        if state.recording and state.recording.is_differentiating:
            result = self._differentiated(cell, construct, args, kwargs)
        else:
            result = construct(*args, **kwargs)
        if self.precision is not None:
            cast.write_back()
        for hook in self._of("forward"):
            returned = (
                hook._function(cell, args, kwargs, result) if hook._with_kwargs else hook._function(cell, args, result)
            )
            result = result if returned is None else returned
        return values_of_parameters(result)

    def open_axes(self, cell: Cell, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[int, frozenset[int]]:
        """Return, by each argument's id, the axes for which `set_inputs` has None."""
        try:
            described = list(_described(cell, dict(self.expected), args, kwargs)) if self.expected else []
        except (TypeError, ValueError):  # The call itself will raise it. Or the arguments are a transform's.
            return {}
        return {
            id(given): frozenset(axis for axis in range(given.ndim) if model.shape[axis : axis + 1] < (0,))
            for _, model, given in described
            if isinstance(given, Tensor)
        }

    def _of(self, kind: str) -> list[Hook]:
        return [hook for hook in self.hooks if hook._kind == kind]

    @calls_for_user
    def _differentiated(
        self, cell: Cell, construct: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        function: Callable[..., Any] = functools.partial(construct, **kwargs)
        if bprop := getattr(cell, "bprop", None):
            bound = inspect.signature(cell.construct).bind(*args, **kwargs)
            bound.apply_defaults()
            args, name = bound.args, f"{type(cell).__name__}.bprop"
            if tensors_in(bound.kwargs):
                raise TypeError(f"{name} cannot give a gradient for the keyword arguments {list(bound.kwargs)}")
            construct = functools.partial(construct, **bound.kwargs)
            function = lambda *args: backward.with_bprop(name, construct, bprop, args)  # noqa: E731
        elif self.recomputes:
            function = functools.partial(backward.recompute, function)
        if hooks := self._of("backward"):
            weights = [weight for weight in cell.get_parameters() if not is_compressed_weight(weight)]
            result = backward.with_hook_around(function, args, weights, _chained(cell, hooks))
        else:
            result = function(*args)
        if hooks := self._of("backward pre"):
            result = with_tensors(result, backward.with_hook(tensors_in(result), _chained(cell, hooks)))
        return result


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return value if isinstance(unpaired(value), tuple) else (value,)


def _chained(cell: Cell, hooks: list[Hook]) -> Callable[..., Any]:
    def call_each(gradients: tuple[Tensor, ...], *others: Any) -> Any:
        for hook in hooks:
            returned = hook._function(cell, gradients, *others)
            gradients = gradients if returned is None else _as_tuple(returned)
        return gradients

    return call_each


def _described(
    cell: Cell, expected: dict[str | int, Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Iterator[tuple[str, Tensor, Any]]:
    """Yield each tensor that `set_inputs` was given, after words for an error, and before the call's own."""
    where, bound = f"{type(cell).__name__}: set_inputs", inspect.signature(cell.construct).bind(*args, **kwargs)
    if 0 in expected and len(expected) != len(bound.args):
        raise ValueError(f"{where} describes {len(expected)} inputs, but the call has {len(bound.args)}")
    given: dict[Any, Any] = dict(enumerate(bound.args)) | bound.kwargs | bound.arguments
    for key in expected.keys() & given.keys():
        models, leaves = (tree.flatten(unpaired(value[key]))[0] for value in (expected, given))
        if len(models) != len(leaves):
            raise ValueError(f"{where} describes {len(models)} values for input {key}, but it has {len(leaves)}")
        for model, leaf in zip(models, leaves, strict=True):
            if isinstance(model, Tensor):
                yield f"{where} describes input {key} as", model, leaf


def check_tensor(start: str, model: Tensor, given: Any) -> None:
    """Raise unless a value is a tensor like the model, in which -1 fits any extent. `start` opens the message."""
    if not isinstance(given, Tensor) or given.dtype != model.dtype:
        found = given.dtype if isinstance(given, Tensor) else type(given).__name__
        raise TypeError(f"{start} a Tensor of {model.dtype}, but it is {found}")
    is_any_rank = model.shape == (-2,)
    pairs = zip(model.shape, given.shape, strict=False)
    if not is_any_rank and (model.ndim != given.ndim or any(wanted not in (-1, extent) for wanted, extent in pairs)):
        shape = tuple(None if extent == -1 else extent for extent in model.shape)
        raise ValueError(f"{start} of shape {shape}, but it has shape {given.shape}")
