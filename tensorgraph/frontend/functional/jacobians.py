"""Products with the Jacobian from either side, whole Jacobians, and higher derivatives along a curve."""

import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any

from ...compiler.ir import primitives as p
from ...compiler.ir.builder import Builder
from ...compiler.ir.node import Node
from ...compiler.ir.types import INDEX
from ...compiler.transforms.batching import mapped, moved_axis
from ...compiler.transforms.forward import tangents
from ...compiler.transforms.reverse import gradients
from ..eager.tape import recorded
from ..jit.callables import Transformed
from ..tensor.extremes import Extremes, unpaired
from ..tensor.parameter import Parameter
from ..tensor.promotion import as_float, constant
from ..tensor.tensor import Tensor, dtype_of
from .grad import (
    Followed,
    Gradient,
    Weights,
    as_tensors,
    checked_weights,
    request_for,
    seeds_for,
    tensors_in,
    with_tensors,
    without_aux,
)


def _listed(value: Any, name: str) -> list[Any]:
    """Return one tensor, or a tuple or list of them, as a list."""
    items = as_tensors(list(value) if isinstance(value := unpaired(value), tuple | list) else [value])
    for item in items:
        if not tensors_in(item):
            raise TypeError(f"{name} must be a Tensor, or a tuple or list of them, not {type(item).__name__}")
    return items


def _bare(aux: tuple[Any, ...]) -> Any:
    return aux[0] if len(aux) == 1 else aux


def _in_order_of(model: Any, value: Any) -> Any:
    """Return a value whose dicts list their keys as the model's do."""
    if isinstance(model, dict):
        if not isinstance(value, dict) or model.keys() != value.keys():
            raise ValueError(f"jvp: v must have the keys {list(model)}")
        return [_in_order_of(model[key], value[key]) for key in model]
    if isinstance(model, tuple | list) and isinstance(value, tuple | list) and len(model) == len(value):
        return list(map(_in_order_of, model, value))
    return value


class _Jvp(Transformed):
    def __init__(self, function: Callable[..., Any], has_aux: bool) -> None:
        super().__init__(function, ("jvp", has_aux))
        self._has_aux = has_aux

    def run(self, /, inputs: list[Any], directions: list[Any]) -> Any:
        directions = _in_order_of(inputs, directions)
        given, wanted = ([x.shape for x in tensors_in(value)] for value in (directions, inputs))
        if given != wanted:
            raise ValueError(f"jvp: v has shapes {given}, but the inputs have shapes {wanted}")
        with recorded() as recording:
            moves = list(map(recording.node_of, tensors_in(directions)))
            call = Followed(recording, self.__wrapped__, inputs, {}, range(len(inputs)))
            output, aux = without_aux(call.output, self._has_aux)
            found = tangents(recording, list(map(recording.node_of, tensors_in(output))), call.inputs, moves)
            result = output, with_tensors(output, recording.tensors_for(found))
        return (*result, _bare(aux)) if self._has_aux else result


def jvp(fn: Callable[..., Any], inputs: Any, v: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """Return `fn`'s output, and the Jacobian times `v`. With `has_aux`, the outputs after the first come third."""
    request_for(0, None, has_aux, False, False)
    return _Jvp(fn, has_aux)(_listed(inputs, "jvp: inputs"), _listed(v, "jvp: v"))


def _accepts(function: Any, count: int) -> bool:
    """Tell whether a Cell or a function can be called with this many arguments."""
    while isinstance(function, Transformed):
        function = function.__wrapped__
    try:
        inspect.signature(getattr(function, "construct", function)).bind(*range(count))
    except TypeError:
        return False
    except ValueError:  # It has no signature.
        pass
    return True


def vjp(fn: Callable[..., Any], *inputs: Any, weights: Weights = None, has_aux: bool = False, **old: Any) -> Any:
    """Return `fn`'s output, and a function from the output's gradient to a tuple of the inputs' gradients.

    Given `weights`, that function returns a pair of which the second has theirs. With `has_aux`, the outputs
    after the first come third. MindSpore 1.7's `vjp(fn, inputs, v)` returns the output and the gradients.
    """
    if old.keys() - {"inputs", "v"}:
        raise TypeError(f"vjp: does not support the arguments {sorted(old)}")
    request_for(0, weights, has_aux, False, False)
    inputs = (*inputs, *(old[name] for name in ("inputs", "v") if name in old))
    is_packed = len(inputs) == 2 and isinstance(inputs[0], tuple | list) and _accepts(fn, len(inputs[0]))
    if old or (len(inputs) == 2 and weights is None and not has_aux and (is_packed or not _accepts(fn, 2))):
        return value_and_product(fn, _listed(inputs[0], "vjp: inputs"), inputs[1])

    with recorded() as recording:
        positions = [number for number, value in enumerate(as_tensors(inputs)) if tensors_in(value)]
        call = Followed(recording, fn, inputs, {}, positions, checked_weights(weights))
        output, aux = without_aux(call.output, has_aux)
        nodes = list(map(recording.node_of, tensors_in(output)))

    def product(*v: Any) -> Any:
        with recorded() as recording:
            is_spread = isinstance(output if len(v) > 1 else unpaired(output), tuple | list) and not (
                len(v) == 1 and isinstance(v[0], tuple | list)
            )
            seeds = seeds_for(recording, output, as_tensors(v if is_spread or len(v) != 1 else v[0]), True)
            seeded = nodes[: len(seeds)] if isinstance(output, Extremes) else nodes  # Its positions may have none.
            seeds = [(node, seed) for node, (_, seed) in zip(seeded, seeds, strict=True)]
            of_inputs, of_weights = call.arranged(recording.tensors_for(gradients(recording, seeds, call.targets)))
        if weights is None:
            return of_inputs
        of_weights = of_weights[0] if isinstance(weights, Parameter) else of_weights
        return (of_inputs, of_weights) if positions else of_weights

    return (output, product, _bare(aux)) if has_aux else (output, product)


def value_and_product(function: Callable[..., Any], inputs: Sequence[Any], v: Any) -> Any:
    """Return a function's output and `v` times its Jacobian, which is bare for one input."""
    request = request_for(tuple(range(len(inputs))), None, False, False, True)
    return Gradient(function, request._replace(with_value=True), None)(*inputs, v)


def _basis(like: Node) -> Node:
    """Return a batch of all the tensors of a node's type that have a single 1."""
    numbers = p.iota(size=like.size, dtype=INDEX)
    is_diagonal = p.equal(p.reshape(numbers, shape=(like.size, 1)), numbers)
    return p.reshape(p.cast(is_diagonal, dtype=like.dtype), shape=(like.size, *like.shape))


def _rows(builder: Builder, y: Node, inputs: Sequence[Node]) -> list[Node]:
    """Return an output's Jacobian for each input, by reverse mode."""
    blocks = mapped(
        builder,
        lambda inner, seed: gradients(inner, [(y, seed[0])], [[x] for x in inputs]),
        [_basis(y)],
        [True],
        y.size,
    )
    return [p.reshape(block, shape=y.shape + x.shape) for block, x in zip(blocks, inputs, strict=True)]


def _columns(builder: Builder, outputs: Sequence[Node], x: Node) -> list[Node]:
    """Return each output's Jacobian for an input, by forward mode."""
    blocks = mapped(
        builder, lambda inner, direction: tangents(inner, outputs, [x], direction), [_basis(x)], [True], x.size
    )
    pairs = zip(blocks, outputs, strict=True)
    return [p.reshape(moved_axis(block, 0, len(y.shape)), shape=y.shape + x.shape) for block, y in pairs]


class _Jacobian(Transformed):
    def __init__(self, function: Callable[..., Any], grad_position: Any, has_aux: bool, is_forward: bool) -> None:
        self._request, self._is_forward = request_for(grad_position, None, has_aux, False, False), is_forward
        super().__init__(function, ("jacobian", self._request, is_forward))

    def run(self, /, *args: Any, **kwargs: Any) -> Any:
        request = self._request
        positions = request.positions or ()
        if any(position >= len(args) or not tensors_in(as_tensors(args[position])) for position in positions):
            raise ValueError(f"grad_position {positions} must name arguments that hold tensors")
        with recorded() as recording:
            call = Followed(recording, self.__wrapped__, args, kwargs, positions)
            output, aux = without_aux(call.output, request.has_aux)
            outputs = list(map(recording.node_of, tensors_in(output)))
            if self._is_forward:
                rows = list(map(list, zip(*(_columns(recording, outputs, x) for x in call.inputs), strict=True)))
            else:
                rows = [_rows(recording, y, call.inputs) for y in outputs]
            blocks = iter(recording.tensors_for([block for row in rows for block in row]))
            by_output = [call.arranged([next(blocks) for _ in row])[0] for row in rows]
            jacobian = with_tensors(output, (row[0] if request.is_bare else row for row in by_output))
        return (jacobian, _bare(aux)) if request.has_aux else jacobian


def jacfwd(fn: Callable[..., Any], grad_position: int | tuple[int, ...] = 0, has_aux: bool = False) -> Any:
    """Return a function that gives `fn`'s Jacobian by forward mode, which suits few inputs.

    Each block has an output's axes and then an input's. Several are nested by output, and then by input.
    """
    return _Jacobian(fn, grad_position, has_aux, is_forward=True)


def jacrev(fn: Callable[..., Any], grad_position: int | tuple[int, ...] = 0, has_aux: bool = False) -> Any:
    """Like `jacfwd`, by reverse mode, which suits few outputs."""
    return _Jacobian(fn, grad_position, has_aux, is_forward=False)


def _filled_like(x: Tensor, number: int) -> Tensor:
    return constant(number, dtype_of(x)).broadcast_to(x.shape)


class _Jet(Transformed):
    def run(self, /, primals: list[Tensor], series: list[Tensor]) -> tuple[Any, Any]:
        order = len(series[0])

        def along_the_curve(time: Tensor) -> list[Any]:
            points = []
            for start, terms in zip(primals, series, strict=True):
                offset: Any = 0
                for power in range(order, 0, -1):
                    offset = (offset + terms[power - 1] / math.factorial(power)) * time
                points.append(start + offset.astype(start.dtype))
            return [self.__wrapped__(*points)]

        def once_more(function: Callable[[Tensor], list[Any]]) -> Callable[[Tensor], list[Any]]:
            def with_next_derivative(time: Tensor) -> list[Any]:
                values, slopes = jvp(function, time, _filled_like(time, 1))
                return [*values, slopes[-1]]

            return with_next_derivative

        function: Callable[[Tensor], list[Any]] = along_the_curve
        for _ in range(order):
            function = once_more(function)
        value, *derivatives = function(constant(0, dtype_of(primals[0])))
        return value, with_tensors(value, map(Tensor, zip(*map(tensors_in, derivatives), strict=True)))


def jet(fn: Callable[..., Any], primals: Any, series: Any) -> tuple[Any, Any]:
    """Return `fn`'s output, and its derivatives of order 1 to n along a curve through `primals`.

    `series` holds the curve's derivatives of those orders, along a new first axis.
    """
    starts, terms = ([as_float(x) for x in _listed(value, "jet: each argument")] for value in (primals, series))
    if len(starts) != len(terms) or any(
        not x.ndim or x.shape != (max(len(terms[0]), 1), *start.shape) for x, start in zip(terms, starts, strict=True)
    ):
        raise ValueError("jet: series must have each primal's shape, after a first axis that counts the orders")
    return _Jet(fn, "jet")(starts, terms)


def derivative(fn: Callable[..., Any], primals: Any, order: int) -> tuple[Any, Any]:
    """Return `fn`'s output, and its derivative of some order while all elements of `primals` grow alike."""
    if type(order) is not int:
        raise TypeError(f"derivative: order must be an int, not {order!r}")
    if order < 1:
        raise ValueError(f"derivative: order must be at least 1, not {order}")
    starts = _listed(primals, "derivative: primals")
    series = [Tensor([_filled_like(x, int(power == 0)) for power in range(order)]) for x in starts]
    value, derivatives = jet(fn, starts, series)
    return value, with_tensors(derivatives, (stacked[-1] for stacked in tensors_in(derivatives)))
