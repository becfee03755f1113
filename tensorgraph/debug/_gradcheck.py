"""Checking gradients against finite differences."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..compiler.transforms.reverse import gradients
from ..frontend import tree
from ..frontend.eager.tape import Tape
from ..frontend.functional.grad import tensors_in
from ..frontend.tensor.parameter import Parameter
from ..frontend.tensor.recording import array_of
from ..frontend.tensor.storage import store
from ..frontend.tensor.tensor import Tensor, dtype_of, wrap
from ..kernels.backend import on_host
from ..kernels.language.dtypes import is_floating, is_narrow_float
from ..operators.math.complex_numbers import view_as_real
from ._rehearsal import Rehearsal

_STEPS = 1e-6, 1e-4, 1e-3, 1e-2  # The larger serve functions that round to float32 on their way.
_MOST_ELEMENTS = 32  # Of one tensor, that are moved one by one.


class _Function:
    """A call as a function of its float tensors, which runs eagerly and leaves no trace."""

    def __init__(self, function: Callable[..., Any], rehearsal: Rehearsal, is_widened: bool) -> None:
        self._function, self._rehearsal = function, rehearsal
        if any(tensor.is_complex() for tensor in rehearsal.tensors):
            raise NotImplementedError("gradcheck: pass a complex tensor's parts, and join them with ops.Complex")
        floats = [tensor for tensor in rehearsal.tensors if is_floating(dtype_of(tensor)) and not tensor._is_part]
        self.points = {id(x): on_host(array_of(x)).astype(np.float64 if is_widened else dtype_of(x)) for x in floats}
        self._floats = floats

    @contextlib.contextmanager
    def _at(self, changes: dict[int, np.ndarray]) -> Iterator[Tape]:
        with self._rehearsal.undone(), Tape() as tape:
            for tensor in self._floats:
                store(tensor, changes.get(id(tensor), self.points[id(tensor)]))
            try:
                yield tape
            finally:
                tape.undo_writes()

    def _call(self) -> list[Tensor]:
        args, kwargs = tree.unflatten(self._rehearsal.arguments.structure, self._rehearsal.arguments.leaves)
        results = (view_as_real(x) if x.is_complex() else x for x in tensors_in(self._function(*args, **kwargs)))
        outputs = [output for output in results if is_floating(dtype_of(output))]
        for dtype in filter(is_narrow_float, map(dtype_of, outputs)):
            raise NotImplementedError(f"gradcheck: {dtype} results are too coarse for finite differences")
        return outputs

    def outputs(self, changes: dict[int, np.ndarray]) -> np.ndarray:
        with self._at(changes):
            return np.concatenate([np.zeros(0), *(output.asnumpy().ravel() for output in self._call())])

    def gradients(self, variables: list[Tensor], weights: np.ndarray) -> list[np.ndarray]:
        """Return the gradients of the outputs' sum, with these weights."""
        with self._at({}) as tape, tape.differentiating(variables) as versions:
            nodes = [tape.node_of(output) for output in self._call()]
            parts = np.split(weights, np.cumsum([node.size for node in nodes]))
            seeds = [
                (y, tape.node_of(wrap(x.reshape(y.shape).astype(y.dtype)))) for y, x in zip(nodes, parts, strict=False)
            ]
            found = tape.tensors_for(gradients(tape, seeds, [nodes[:1] for nodes in versions]))
            return [gradient.asnumpy().astype(np.float64) for gradient in found]

    def slope(self, variable: Tensor, direction: np.ndarray, step: float, weights: np.ndarray) -> tuple[float, float]:
        """Return a central difference, and how far the outputs' rounding to float32 could move it."""
        point = self.points[id(variable)]
        moved = (np.asarray(point + sign * step * direction, point.dtype) for sign in (1, -1))
        ahead, behind = (self.outputs({id(variable): each}) for each in moved)
        noise = np.finfo(np.float32).eps * np.linalg.norm((ahead * weights)[ahead != behind]) / step
        return float((ahead - behind) @ weights / (2 * step)), float(noise)


def _directions(shape: tuple[int, ...], random: np.random.Generator) -> Iterator[tuple[str, np.ndarray]]:
    """Yield single elements, and then a direction that moves them all."""
    size = int(np.prod(shape))
    for place in sorted(random.choice(size, min(size, _MOST_ELEMENTS), replace=False)):
        (direction := np.zeros(size))[place] = 1
        yield f"at {list(map(int, np.unravel_index(place, shape)))}", direction.reshape(shape)
    if size > _MOST_ELEMENTS:
        yield "along a random direction", random.normal(size=shape) / np.sqrt(size)


def _variables_of(rehearsal: Rehearsal) -> dict[int, tuple[str, Tensor]]:
    args, kwargs = tree.unflatten(rehearsal.arguments.structure, rehearsal.arguments.leaves)
    named = [(f"argument {key!r}", x) for key, value in (*enumerate(args), *kwargs.items()) for x in tensors_in(value)]
    named += [(f"the Parameter {x.name!r}", x) for x in rehearsal.traced.captured if isinstance(x, Parameter)]
    held = set(map(id, rehearsal.tensors))
    return {
        id(x): (name, x)
        for name, x in named
        if id(x) in held and is_floating(dtype_of(x)) and (not isinstance(x, Parameter) or x.requires_grad)
    }


def gradcheck(
    function: Callable[..., Any], /, *args: Any, rtol: float = 1e-3, atol: float = 1e-7, **kwargs: Any
) -> bool:
    """Return True if a call's gradients match central differences, and else raise AssertionError saying where.

    It checks the float tensors among the arguments and the trainable Parameters that the call reads, in float64 if
    the function can take that. Parameters and random streams are left as they were.
    """
    rehearsal, random = Rehearsal("gradcheck", function, args, kwargs), np.random.default_rng(0)
    if not (variables := _variables_of(rehearsal)):
        raise ValueError("gradcheck: the call has no float tensor among its arguments, and no trainable Parameter")
    try:
        outputs = (checked := _Function(function, rehearsal, is_widened=True)).outputs({})
    except (TypeError, ValueError):  # The function insists on its dtypes.
        outputs = (checked := _Function(function, rehearsal, is_widened=False)).outputs({})
    if not outputs.size or not np.isfinite(outputs).all():
        raise ValueError("gradcheck: the function must return float tensors, and they must be finite")
    # Even a single output's weight is not 1, or a rule that forgets its incoming gradient would pass.
    weights = random.uniform(1.2, 2, outputs.size) * random.choice([-1, 1], outputs.size)
    unit = weights[0] if outputs.size == 1 else 1
    found = checked.gradients([variable for _, variable in variables.values()], weights)
    for (name, variable), gradient in zip(variables.values(), found, strict=True):
        typical = np.sqrt(np.mean(gradient[np.isfinite(gradient)] ** 2)) if np.isfinite(gradient).any() else 0
        for where, direction in _directions(gradient.shape, random):
            claimed = float((gradient * direction)[direction != 0].sum())
            slopes = []
            for step in _STEPS:
                slope, noise = checked.slope(variable, direction, step, weights)
                slopes.append(slope)
                allowed = atol + rtol * (abs(slope) + typical / 10) + noise * (step == _STEPS[-1])
                if abs(slope - claimed) <= allowed < np.inf:
                    break
            else:
                nearest = min(slopes, key=lambda slope: abs(slope - claimed))
                found_instead = f"{claimed / unit:.4g}, but finite differences give {nearest / unit:.4g}"
                raise AssertionError(f"gradcheck: the gradient of {name} {where} is {found_instead}")
    return True
