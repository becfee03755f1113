"""Structured loops over nested tuples, lists and dicts of tensors. A body is traced once."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...compiler.ir.ranges import between, count_of
from ...compiler.ir.results import TAPE, WHILE, results_of, types_of
from ...compiler.transforms.loop import REFUSAL, make_loop, masked
from ...errors import calls_for_user, user_location
from ...kernels.language.dtypes import is_integral
from ...kernels.language.sizes import Size
from .. import tree
from ..eager.tape import recorded
from ..tensor.parameter import values_of_parameters
from ..tensor.promotion import INT64, as_tensor, in_dtype, promote
from ..tensor.recording import Recording
from ..tensor.tensor import Tensor
from ..tracing.trace import Subtrace
from ..tracing.tracer import check_visible

# From (the carry, an element of the sequence or None) to (the next carry, what the iteration yields).
Step = Callable[[Any, Any], tuple[Any, Any]]


def _is_data(leaf: Any) -> bool:
    return isinstance(leaf, Tensor | np.ndarray | np.generic | int | float)


def _is_number(leaf: Any) -> bool:
    return isinstance(leaf, int | float) and not isinstance(leaf, np.generic)


def _data(value: Any) -> list[Any]:
    return list(filter(_is_data, tree.flatten(value)[0]))


def _with_data(model: Any, tensors: Sequence[Any]) -> Any:
    unused = iter(tensors)
    return tree.map_leaves(lambda leaf: next(unused) if _is_data(leaf) else leaf, model)


def _outline(value: Any) -> Any:
    """Return what no iteration may change in a carry: its containers, and the leaves that are no data."""
    leaves, structure = tree.flatten(value)
    return _plain(structure), [Tensor if _is_data(leaf) else leaf for leaf in leaves]


def _plain(structure: tree.Structure) -> Any:
    return structure and (structure[1], *map(_plain, structure[2]))  # A list may come back for a tuple.


class _Body:
    """One trace of a loop's step, for carries of some types."""

    def __init__(self, outer: Recording, step: Step, initial: Any, starts: list[Tensor], sequence: Any) -> None:
        self.inner = inner = Subtrace(outer, REFUSAL)
        self.starts, self.sequences = starts, _data(sequence)
        self.carried = [inner.placeholder(x.shape, x._value.dtype) for x in starts]
        self.elements = [inner.placeholder(x.shape[1:], x._value.dtype) for x in self.sequences]
        with inner:
            carry = _with_data(initial, inner.tensors_for(self.carried))
            element = _with_data(sequence, inner.tensors_for(self.elements))
            self.following, self.yielded = result = values_of_parameters(step(carry, element))
            check_visible(result)
            # A Python number takes the dtype of the carry that it replaces.
            pairs = zip(_data(self.following), starts, strict=False)
            self.ends = [inner.read(promote(x, old)[0] if _is_number(x) else as_tensor(x)) for x, old in pairs]
            self.emitted = [inner.read(as_tensor(x)) for x in _data(self.yielded)]

    def run(self, iterations: int) -> tuple[Any, Any]:
        """Add the loop to the outer recording. Tensors from outside that the body writes are carried too."""
        inner, outer = self.inner, self.inner.parent
        written = {alias: tensor for tensor, alias in inner.captured if id(tensor) in inner.written}
        carried = [*self.carried, *written]
        tapes = carried if outer.is_differentiating else []  # The gradient needs each iteration's carries.
        outputs = [*self.ends, *map(inner.read, written.values()), *self.emitted, *tapes]
        graph, constants = inner.closed([*carried, *self.elements], outputs)
        graph = masked(graph, len(carried)) if iterations == WHILE else graph
        operands = [*map(outer.node_of, (*self.starts, *written.values(), *self.sequences)), *constants]
        node = make_loop(
            graph, operands, len(self.sequences), [iterations] * len(self.emitted) + [TAPE] * len(tapes), iterations
        )
        node.location = user_location()
        if graph.effects:
            outer.effect(node)
        results = outer.tensors_for(results_of(node)[: len(outputs) - len(tapes)])
        for tensor, value in zip(written.values(), results[len(self.starts) :], strict=False):
            outer.write(tensor, value)
        return _with_data(self.following, results), _with_data(self.yielded, results[len(carried) :])


def run_loop(name: str, step: Step, initial: Any, sequence: Any, iterations: int) -> tuple[Any, Any]:
    """Run a loop, and return the last carry and what the iterations yield, with each tensor of that stacked."""
    with recorded() as outer:
        given = _data(initial)
        starts, retries = list(map(as_tensor, given)), sum(map(_is_number, given))
        while True:
            body = _Body(outer, step, initial, starts, sequence)
            if _outline(body.following) != _outline(initial):
                raise ValueError(f"{name}: the body must return a value of the same structure as the initial one")
            changed = [
                n
                for n, (old, new) in enumerate(zip(types_of(body.carried), types_of(body.ends), strict=True))
                if old != new
            ]
            if not changed:
                return body.run(iterations)
            # A Python number takes the type that the body gives it.
            numbers, retries = [number for number in changed if _is_number(given[number])], retries - 1
            if not numbers or retries < 0:
                old, new = body.carried[changed[0]], body.ends[changed[0]]
                raise ValueError(f"{name}: the body turns {old.dtype} {old.shape} into {new.dtype} {new.shape}")
            for number in numbers:
                end = body.ends[number]
                starts[number] = in_dtype(given[number], end.dtype).broadcast_to(end.shape)


def _check_functions(name: str, *functions: Any) -> None:
    for function in functions:
        if not callable(function):
            raise TypeError(f"{name}: expected a function, not {type(function).__name__}")


def while_loop(
    condition: Callable[[Any], Any], body: Callable[[Any], Any], initial: Any, name: str = "WhileLoop"
) -> Any:
    """Apply `body` for as long as `condition` holds."""
    _check_functions(name, condition, body)

    @calls_for_user
    def holds(value: Any) -> Tensor:
        truth = as_tensor(condition(value))
        if truth.size != 1:
            raise ValueError(f"{name}: the condition must have one element, not shape {truth.shape}")
        return truth.bool().reshape(())

    @calls_for_user
    def step(carry: tuple[Tensor, Any], _: None) -> tuple[Any, None]:
        value = body(carry[1])
        if _outline(value) != _outline(initial):
            raise ValueError(f"{name}: the body must return a value of the same structure as the initial one")
        return (holds(_as_tensors(value)), value), None

    with recorded():
        return run_loop(name, step, (holds(_as_tensors(initial)), initial), None, WHILE)[0][1]


def _as_tensors(value: Any) -> Any:
    return _with_data(value, list(map(as_tensor, _data(value))))


def fori_loop(lower: Any, upper: Any, body: Callable[[Tensor, Any], Any], initial: Any) -> Any:
    """Apply `body` to each number in range(lower, upper), which it gets as a tensor, and the value so far."""
    _check_functions("ForiLoop", body)
    for bound in (lower, upper):
        is_tensor = isinstance(bound, Tensor) and bound.size == 1 and is_integral(bound._value.dtype)
        if not is_tensor and (isinstance(bound, bool) or not isinstance(bound, int | np.integer)):
            raise TypeError(f"ForiLoop: a bound must be an int or a tensor of one integer, not {bound!r}")

    @calls_for_user
    def iteration(carry: tuple[Tensor, Any]) -> tuple[Tensor, Any]:
        return carry[0] + 1, body(*carry)

    if isinstance(lower, Tensor) or isinstance(upper, Tensor):
        bounds = promote(lower, upper)
        limits = np.iinfo(bounds[0]._value.dtype)
        if any(not isinstance(bound, Tensor) and not limits.min <= bound <= limits.max for bound in (lower, upper)):
            bounds = [in_dtype(bound, INT64) for bound in (lower, upper)]
        first, last = (bound.reshape(()) for bound in bounds)
        return while_loop(lambda carry: carry[0] < last, iteration, (first, initial), "ForiLoop")[1]
    lower, upper = (bound if type(bound) is Size else int(bound) for bound in (lower, upper))
    start = as_tensor(lower), initial
    return run_loop(
        "ForiLoop", lambda carry, _: (iteration(carry), None), start, None, count_of(between(lower, upper))
    )[0][1]


def _stacked(elements: Any) -> Any:
    if any(_outline(element) != _outline(elements[0]) for element in elements):
        raise ValueError("Scan: the elements of xs must have one structure")
    return _with_data(elements[0], [Tensor(list(column)) for column in zip(*map(_data, elements), strict=True)])


def scan(body: Callable[[Any, Any], Any], initial: Any, xs: Any, length: int | None) -> tuple[Any, Any]:
    """Apply `body` to the carry and each element of `xs`, and return the last carry and what each iteration yields."""
    _check_functions("Scan", body)
    xs = Tensor(xs) if isinstance(xs, np.ndarray) else xs
    if not isinstance(xs, Tensor | tuple | list | None) or not (length is None or type(length) in (int, Size)):
        raise TypeError("Scan: xs must be a Tensor, a tuple, a list or None, and length an int or None")
    iterations = length if xs is None else xs.shape[0] if isinstance(xs, Tensor) and xs.ndim else len(xs)
    if iterations is None or iterations < 0 or length not in (None, iterations):
        raise ValueError(f"Scan: length {length} does not suit {'xs=None' if xs is None else f'{iterations} elements'}")
    is_listed = isinstance(xs, tuple | list)
    if is_listed and not iterations:
        return initial, []

    @calls_for_user
    def step(carry: Any, element: Any) -> tuple[Any, Any]:
        result = body(carry, element)
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise ValueError("Scan: the body must return a pair: the next carry, and what the iteration yields")
        return result[0], result[1]

    carry, ys = run_loop("Scan", step, initial, _stacked(xs) if is_listed else xs, iterations)
    if isinstance(ys, Tensor) and not is_listed:
        return carry, ys
    return carry, [_with_data(ys, [stack[iteration] for stack in _data(ys)]) for iteration in range(iterations)]
