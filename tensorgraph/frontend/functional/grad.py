"""Gradients of Cells and functions, with MindSpore's conventions for what is returned."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...compiler.ir import primitives as p
from ...compiler.ir.node import Node
from ...compiler.transforms.reverse import gradients
from ...errors import calls_for_user
from .. import tree
from ..eager.backward import gradients_by_entries
from ..eager.tape import recorded
from ..jit.callables import Transformed
from ..tensor.dispatch import write
from ..tensor.extremes import Extremes, unpaired
from ..tensor.parameter import Parameter, refuse_training, values_of_parameters
from ..tensor.recording import Recording, stopping_gradients
from ..tensor.tensor import Tensor
from ..tracing.tracer import check_visible
from ..tracked import Tracked

Weights = Parameter | Sequence[Parameter] | None


class Request(NamedTuple):
    """What a gradient function computes and returns."""

    positions: tuple[int, ...] | None  # None stands for every argument that holds a tensor.
    is_bare: bool = True  # Whether one input's gradient comes without a tuple around it.
    with_inputs: bool = True
    with_weights: bool = False
    is_lenient: bool = False  # Whether an argument that holds no tensor is passed over.
    has_aux: bool = False
    takes_sens: bool = False
    with_value: bool = False
    with_ids: bool = False  # Whether each gradient comes in a pair, after its position or its weight's name.


def as_tensors(value: Any) -> Any:
    """Turn the arrays in a value into tensors, as a compiled call does."""
    return tree.map_leaves(_as_tensor, value)


def _as_tensor(leaf: Any) -> Any:
    return Tensor(leaf) if isinstance(leaf, np.ndarray) else leaf


def tensors_in(value: Any) -> list[Tensor]:
    """Return the tensors in nested tuples, lists and dicts."""
    return [value] if type(value) is Tensor else [leaf for leaf in tree.flatten(value)[0] if isinstance(leaf, Tensor)]


def with_tensors(value: Any, tensors: Iterable[Any]) -> Any:
    """Return a value with others in the places of its tensors."""
    unused = iter(tensors)
    return tree.map_leaves(lambda leaf: next(unused) if isinstance(leaf, Tensor) else leaf, value)


def with_stand_ins(arguments: Any, stand_ins: Iterable[Tensor]) -> tree.Copy:
    """Like `with_tensors`, for a function that may store into its arguments."""
    unused = iter(stand_ins)
    return tree.Copy(arguments, lambda leaf: next(unused) if isinstance(leaf, Tensor) else leaf)


def write_back(originals: Sequence[Tensor], stand_ins: Sequence[Tensor], nodes: Sequence[Node]) -> None:
    """Repeat the writes to stand-ins, which started with these nodes, on the tensors that they stood for."""
    for original, stand_in, node in zip(originals, stand_ins, nodes, strict=True):
        if stand_in._value is not node:
            write(original, stand_in)


class Followed:
    """One call of a function, recorded so that it can be differentiated for some arguments and weights."""

    @calls_for_user
    def __init__(
        self,
        recording: Recording,
        function: Callable[..., Any],
        args: Sequence[Any],
        kwargs: dict[str, Any],
        positions: Sequence[int],
        weights: Sequence[Parameter] = (),
    ) -> None:
        chosen = [args[position] for position in positions]
        self._given, originals, copies = chosen, chosen, []
        if is_nested := bool(kwargs) or not {Tensor}.issuperset(map(type, args)):  # Most calls pass only tensors.
            copies.append(tree.Copy((tuple(args), kwargs), _as_tensor))
            args, kwargs = copies[0].value
            chosen = [args[position] for position in positions]
            self._given, originals = tree.map_leaves(lambda leaf: leaf, chosen), tensors_in(chosen)
        for target in (*originals, *weights):
            refuse_training(target)
        with recording.differentiating(weights) as versions, stopping_gradients(False):
            self.inputs = [recording.alias(recording.node_of(tensor)) for tensor in originals]
            proxies = list(map(recording.stand_in, originals, self.inputs))
            if is_nested:
                copies.insert(0, with_stand_ins(chosen, proxies))
            passed = list(args)
            for position, argument in zip(positions, copies[0].value if is_nested else proxies, strict=True):
                passed[position] = argument
            self.output = values_of_parameters(function(*passed, **kwargs))
            check_visible(self.output)
        write_back(originals, proxies, self.inputs)
        for copy in copies:
            copy.write_back()
        # Nothing depends on a fresh alias, so a frozen weight's gradient is zeros.
        self.targets = [[node] for node in self.inputs] + [
            nodes if weight.requires_grad else [recording.alias(nodes[0])]
            for weight, nodes in zip(weights, versions, strict=True)
        ]

    def arranged(self, tensors: Iterable[Tensor]) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        """Sort a tensor for each target into a tuple for the arguments, in their structure, and one for the weights."""
        unused = iter(tensors)
        return tuple(_gradient_tree(argument, unused) for argument in self._given), tuple(unused)


def without_aux(output: Any, has_aux: bool) -> tuple[Any, tuple[Any, ...]]:
    """Return the part of an output that is differentiated, and the other parts."""
    if not has_aux:
        return output, ()
    if not isinstance(output, tuple | list) or len(output) < 2:
        raise ValueError("with has_aux=True, the function must return at least two values")
    return output[0], tuple(output[1:])


class Gradient(Transformed):
    """A function that returns another's gradients. It is compiled in graph mode, or if the other is."""

    def __init__(self, function: Callable[..., Any], request: Request, weights: Weights) -> None:
        self._request = request
        self._is_one_weight = isinstance(weights, Parameter)
        self._weights = checked_weights(weights)
        names = [weight.name for weight in self._weights] if request.with_ids else []
        super().__init__(function, (request, self._is_one_weight, *map(id, self._weights), *names))

    def run(self, /, *args: Any, **kwargs: Any) -> Any:
        """Differentiate on the active recording, or on a tape of its own."""
        request, given, sens = self._request, list(args), None
        if request.takes_sens:
            if not given and "sens" not in kwargs:
                raise TypeError("with sens_param=True, the last argument must be the gradient of the output")
            sens = kwargs.pop("sens") if "sens" in kwargs else given.pop()
        with recorded() as recording:
            positions = self._positions(given)
            call = Followed(recording, self.__wrapped__, given, kwargs, positions, self._weights)
            output = call.output
            differentiated = without_aux(output, request.has_aux)[0]
            seeds = seeds_for(recording, differentiated, as_tensors(sens), True) if request.takes_sens else None
            found = None
            if not (recording.is_trace or recording.is_differentiating):  # No gradient will be taken of this one.
                ones = ((recording.node_of(tensor), None) for tensor in tensors_in(differentiated))
                found = gradients_by_entries(recording.scope, list(ones if seeds is None else seeds), call.targets)
            if found is None:
                seeds = seeds_for(recording, differentiated, None, False) if seeds is None else seeds
                found = recording.tensors_for(gradients(recording, seeds, call.targets))
            of_inputs, of_weights = call.arranged(found)
        if request.with_ids:
            of_inputs = tuple(zip(positions, of_inputs, strict=True))
            of_weights = tuple(zip((weight.name for weight in self._weights), of_weights, strict=True))
        return self._arranged(output, of_inputs, of_weights)

    def _positions(self, args: list[Any]) -> list[int]:
        request = self._request
        if not request.with_inputs:
            return []
        asked = range(len(args)) if request.positions is None else request.positions
        found = [position for position in asked if position < len(args) and _holds_tensor(args[position])]
        if not request.is_lenient and any(position >= len(args) for position in asked):
            raise ValueError(f"grad_position {request.positions} is out of range for {len(args)} positional arguments")
        return found

    def _arranged(self, output: Any, of_inputs: tuple[Any, ...], of_weights: tuple[Tensor, ...]) -> Any:
        request = self._request
        parts = []
        if request.with_inputs:
            parts.append(of_inputs[0] if request.is_bare and of_inputs else of_inputs)
        if request.with_weights:
            parts.append(of_weights[0] if self._is_one_weight else of_weights)
        result = parts[0] if len(parts) == 1 else tuple(parts)
        if request.with_value:
            return output, result
        return (result, tuple(output[1:])) if request.has_aux else result


def checked_weights(weights: Weights) -> tuple[Parameter, ...]:
    """Return none, one or several weights as a tuple."""
    listed = () if weights is None else weights if isinstance(weights, tuple | list) else (weights,)
    for weight in listed:
        if not isinstance(weight, Parameter):
            raise TypeError(f"weights must be Parameters, not {type(weight).__name__}")
        refuse_training(weight)
    return tuple(listed)


def _holds_tensor(argument: Any) -> bool:
    return type(argument) is Tensor or any(isinstance(leaf, Tensor | np.ndarray) for leaf in tree.flatten(argument)[0])


def _gradient_tree(argument: Any, results: Any) -> Any:
    """Put gradients in the place of an argument's tensors. Its other leaves get no slot."""
    if isinstance(argument, Tensor):
        return next(results)
    if isinstance(argument, dict):
        return {key: _gradient_tree(item, results) for key, item in argument.items() if _holds_tensor(item)}
    items = [_gradient_tree(item, results) for item in argument if _holds_tensor(item)]
    if isinstance(argument, list | Extremes):
        return items if isinstance(argument, list) else Extremes(items)
    return argument._make(items) if len(getattr(argument, "_fields", ())) == len(items) else tuple(items)


def seeds_for(recording: Recording, output: Any, sens: Any, takes_sens: bool) -> list[tuple[Node, Node]]:
    """Pair each tensor of the output with the gradient that it starts with."""
    if not takes_sens:
        nodes = [recording.node_of(leaf) for leaf in tree.flatten(output)[0] if isinstance(leaf, Tensor)]
        return [(node, p.full(1, node.dtype, node.shape)) for node in nodes]
    if isinstance(sens := unpaired(sens), Tensor):
        output = unpaired(output)
    if isinstance(output, Tensor):
        if not isinstance(sens, Tensor):
            raise TypeError(f"sens must be a Tensor of shape {output.shape}, not {type(sens).__name__}")
        sens = sens.reshape(()) if sens.size == 1 else sens
        if sens.shape not in ((), output.shape):
            raise ValueError(f"sens has shape {sens.shape}, but the output has shape {output.shape}")
        return [(recording.node_of(output), p.broadcast(recording.node_of(sens), shape=output.shape))]
    if not tree.is_container(output):
        return []
    if isinstance(output, dict) and isinstance(sens, dict) and output.keys() == sens.keys():
        pairs = [(output[key], sens[key]) for key in output]
    elif isinstance(output, tuple | list) and isinstance(sens, tuple | list) and len(output) == len(sens):
        pairs = list(zip(output, sens, strict=True))
    else:
        raise TypeError(f"sens must match the output, which is a {type(output).__name__} of {len(output)} values")
    return [seed for part, gradient in pairs for seed in seeds_for(recording, part, gradient, True)]


class GradOperation(Tracked):
    """Makes gradient functions: `GradOperation(...)(net, weights)(*inputs)`.

    That returns the gradient of the first input; with `get_all`, a tuple for all inputs; with
    `get_by_list`, a tuple for the weights; with both, a pair of those tuples. With `sens_param` the
    last argument is the gradient of the output, which otherwise is all ones.
    """

    def __init__(self, get_all: bool = False, get_by_list: bool = False, sens_param: bool = False) -> None:
        _check_flags(get_all=get_all, get_by_list=get_by_list, sens_param=sens_param)
        self.get_all = get_all
        self.get_by_list = get_by_list
        self.sens_param = sens_param

    def __call__(self, fn: Callable[..., Any], weights: Weights = None) -> Callable[..., Any]:
        """Return the gradient function of `fn`."""
        return self._function(fn, weights)

    def _function(self, fn: Callable[..., Any], weights: Weights, with_value: bool = False) -> Gradient:
        request = Request(
            positions=None if self.get_all else (0,),
            is_bare=not self.get_all,
            with_inputs=self.get_all or not self.get_by_list,
            with_weights=self.get_by_list,
            is_lenient=True,
            takes_sens=self.sens_param,
            with_value=with_value,
        )
        return Gradient(fn, request, weights if self.get_by_list else None)


def _check_flags(**flags: Any) -> None:
    for name, flag in flags.items():
        if not isinstance(flag, bool):
            raise TypeError(f"{name} must be a bool, not {flag!r}")


def request_for(grad_position: Any, weights: Weights, has_aux: bool, return_ids: bool, sens_param: bool) -> Request:
    """Check the arguments of `grad`."""
    _check_flags(has_aux=has_aux, return_ids=return_ids, sens_param=sens_param)
    if grad_position is None and weights is None:
        raise ValueError("grad_position and weights cannot both be None")
    positions = () if grad_position is None else grad_position if isinstance(grad_position, tuple) else (grad_position,)
    if any(type(position) is not int for position in positions):
        raise TypeError(f"grad_position must be an int, a tuple of ints or None, not {grad_position!r}")
    if grad_position == () or min(positions, default=0) < 0 or len(set(positions)) < len(positions):
        raise ValueError(f"grad_position must name distinct positions from 0 up, not {grad_position!r}")
    request = Request(positions, len(positions) == 1, bool(positions), weights is not None, False, has_aux, sens_param)
    return request._replace(with_ids=return_ids)


def grad(
    fn: Callable[..., Any],
    grad_position: int | tuple[int, ...] | None = 0,
    weights: Weights | bool = None,
    has_aux: bool = False,
    return_ids: bool = False,
    sens_param: bool = False,
) -> Callable[..., Any]:
    """Return a function that gives the gradients of `fn` for the arguments at `grad_position` and for `weights`.

    With `has_aux` only the first output is differentiated, and the result is (gradients, other outputs).
    """
    if isinstance(weights, bool):  # MindSpore 1.7 has sens_param in this position.
        return Gradient(fn, request_for(grad_position, None, has_aux, return_ids, weights), None)
    return Gradient(fn, request_for(grad_position, weights, has_aux, return_ids, sens_param), weights)


def value_and_grad(
    fn: Callable[..., Any],
    grad_position: int | tuple[int, ...] | None = 0,
    weights: Weights = None,
    has_aux: bool = False,
    return_ids: bool = False,
    sens_param: bool = False,
) -> Callable[..., Any]:
    """Like `grad`, but the function returns (outputs, gradients)."""
    request = request_for(grad_position, weights, has_aux, return_ids, sens_param)
    return Gradient(fn, request._replace(with_value=True), weights)


def get_grad(gradients: Any, identifier: int | Parameter) -> Any:
    """Pick the gradient of an argument's position, or of a weight, from a result of `return_ids=True`."""
    if type(identifier) is not int and not isinstance(identifier, Parameter):
        raise TypeError(f"get_grad: the identifier must be an int or a Parameter, not {type(identifier).__name__}")
    wanted, pending = identifier.name if isinstance(identifier, Parameter) else identifier, [gradients]
    found = []
    while pending:
        if isinstance(item := pending.pop(), tuple) and item:
            if not isinstance(item[0], int | str):
                pending += reversed(item)
            elif item[0] == wanted:
                found.append(item[1])
    if not found:
        raise RuntimeError(f"get_grad: there is no gradient for {wanted!r}")
    if len(found) > 1 and isinstance(wanted, str):
        raise RuntimeError(f"get_grad: {len(found)} weights are named {wanted!r}; give each a name of its own")
    return found[0]
