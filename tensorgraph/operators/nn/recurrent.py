"""Recurrent networks. The inputs of all steps are projected at once, and only the state's product is in the loop."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from ...errors import operator_error
from ...frontend.functional.loops import scan
from ...frontend.tensor.extremes import unpaired
from ...frontend.tensor.promotion import INT64, Operand, as_tensor, convert, widened
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...kernels.language.dtypes import is_integral
from ..composition import operator
from ..host import require
from ..math.elementary import tanh
from ..math.logic import select
from ..shape.creation import arange, zeros
from ..shape.movement import concat, stack
from .activations import relu, sigmoid
from .dense import dense
from .dropouts import dropout

State: TypeAlias = "tuple[Tensor, ...]"  # The hidden values, and for an LSTM the cell's values too.


class Weights(NamedTuple):
    """What one direction of one layer has learned. The gates lie one after another along the first axis."""

    of_input: Tensor
    of_hidden: Tensor
    input_bias: Tensor | None = None
    hidden_bias: Tensor | None = None


def _gates(x: Tensor, count: int) -> list[Tensor]:
    width = x.shape[-1] // count
    return [x[..., number * width : (number + 1) * width] for number in range(count)]


def _lstm(projected: Tensor, recurrent: Tensor, state: State) -> State:
    admit, forget, candidate, emit = _gates(projected + recurrent, 4)
    memory = sigmoid(forget) * state[1] + sigmoid(admit) * tanh(candidate)
    return sigmoid(emit) * tanh(memory), memory


def _gru(projected: Tensor, recurrent: Tensor, state: State) -> State:
    (reset, keep, new), (old_reset, old_keep, old) = _gates(projected, 3), _gates(recurrent, 3)
    candidate = tanh(new + sigmoid(reset + old_reset) * old)
    return (candidate + sigmoid(keep + old_keep) * (state[0] - candidate),)


class Kind(NamedTuple):
    """A kind of recurrence."""

    gates: int
    states: int
    update: Callable[[Tensor, Tensor, State], State]


KINDS = {
    "LSTM": Kind(4, 2, _lstm),
    "GRU": Kind(3, 1, _gru),
    "tanh": Kind(1, 1, lambda projected, recurrent, _: (tanh(projected + recurrent),)),
    "relu": Kind(1, 1, lambda projected, recurrent, _: (relu(projected + recurrent),)),
}


def _like(weights: Weights, x: Tensor) -> Weights:
    return Weights(*(None if weight is None else convert(weight, dtype_of(x)) for weight in weights))  # type: ignore[arg-type]


def _checked_input(x: Tensor, rank: int, weights: Weights) -> Tensor:
    if x.ndim != rank or x.shape[-1] != weights.of_input.shape[1]:
        wanted = f"{rank} axes, the last of extent {weights.of_input.shape[1]}"
        raise operator_error(ValueError, f"the input must have {wanted}, but its shape is {x.shape}")
    return widened(x)


def _checked_state(kind: Kind, given: object, shape: tuple[int, ...], x: Tensor) -> State:
    given = unpaired(given)
    if kind.states == 2 and not (isinstance(given, tuple | list) and len(given) == 2):
        error = ValueError if isinstance(given, tuple | list) else TypeError
        raise operator_error(error, "the state must be a pair of tensors, (h, c)")
    if kind.states == 1 and isinstance(given, tuple | list):
        raise operator_error(TypeError, "the state must be one tensor")
    state = tuple(map(as_tensor, given if isinstance(given, tuple | list) else [given]))
    for part in state:
        if part.shape != shape:
            raise operator_error(ValueError, f"the state must have shape {shape}, not {part.shape}")
    return tuple(convert(widened(part), dtype_of(x)) for part in state)


@operator
def one_step(name: str, input: Operand, state: object, weights: Weights) -> State:
    """Return the state after one input of shape (batch, features)."""
    kind, given = KINDS[name], as_tensor(input)
    x = _checked_input(given, 2, weights)
    old, weights = _checked_state(kind, state, (x.shape[0], weights.of_hidden.shape[1]), x), _like(weights, x)
    projected = dense(x, weights.of_input, weights.input_bias)
    new = kind.update(projected, dense(old[0], weights.of_hidden, weights.hidden_bias), old)
    return tuple(convert(part, dtype_of(given)) for part in new)


def _sweep(
    kind: Kind, x: Tensor, start: State, weights: Weights, lengths: Tensor | None, is_backward: bool
) -> tuple[Tensor, State]:
    """Run one direction of one layer. Past a sequence's length, its state stands still and its output is 0."""
    direction = -1 if is_backward else 1

    def turn(carry: tuple[State, Tensor | None], projected: Tensor) -> tuple[tuple[State, Tensor | None], Tensor]:
        state, time = carry
        new = kind.update(projected, dense(state[0], weights.of_hidden, weights.hidden_bias), state)
        if time is None or lengths is None:
            return (new, None), new[0]
        is_inside = (time < lengths)[:, None]
        kept = tuple(select(is_inside, part, old) for part, old in zip(new, state, strict=True))
        return (kept, time + direction), select(is_inside, new[0], 0)

    first = None if lengths is None else as_tensor(x.shape[0] - 1 if is_backward else 0)
    projections = dense(x[::-1] if is_backward else x, weights.of_input, weights.input_bias)
    (end, _), outputs = scan(turn, (start, first), projections, None)
    return outputs[::-1] if is_backward else outputs, end


def _checked_lengths(seq_length: Operand, steps: int, batch: int) -> Tensor:
    lengths = as_tensor(seq_length)
    if not is_integral(dtype_of(lengths)):
        raise operator_error(TypeError, f"seq_length must hold integers, not {dtype_of(lengths)}")
    if lengths.shape != (batch,):
        raise operator_error(ValueError, f"seq_length must have shape {(batch,)}, not {lengths.shape}")
    lengths = convert(lengths, INT64)
    require((lengths >= 0) & (lengths <= steps), ValueError, "seq_length {} does not fit in %s steps", lengths, steps)
    return lengths


@operator
def all_steps(
    name: str,
    input: Operand,
    state: object,
    weights: Sequence[Weights],
    directions: int,
    drop_rate: float = 0.0,
    seq_length: Operand | None = None,
) -> tuple[Tensor, State]:
    """Return the last layer's outputs for an input of shape (time, batch, features), and each sweep's last state."""
    kind, given = KINDS[name], as_tensor(input)
    x = _checked_input(given, 3, weights[0])
    shape = len(weights), x.shape[1], weights[0].of_hidden.shape[1]
    starts = (zeros(shape, dtype_of(x)),) * kind.states if state is None else _checked_state(kind, state, shape, x)
    lengths = None if seq_length is None else _checked_lengths(seq_length, *x.shape[:2])
    if lengths is not None:  # Padding may hold anything, and a NaN there would reach the gradients.
        x = select((arange(x.shape[0])[:, None] < lengths)[..., None], x, 0)
    ends = []
    for first in range(0, len(weights), directions):
        x, outputs = dropout(x, drop_rate, first > 0), []
        for number in range(first, first + directions):
            start = tuple(part[number] for part in starts)
            output, end = _sweep(kind, x, start, _like(weights[number], x), lengths, number > first)
            outputs.append(output)
            ends.append(end)
        x = concat(outputs, 2) if directions > 1 else outputs[0]
    dtype = dtype_of(given)
    return convert(x, dtype), tuple(convert(stack(parts), dtype) for parts in zip(*ends, strict=True))


def unpacked_lstm_weights(
    packed: Operand, input_size: int, hidden_size: int, layers: int, directions: int, has_bias: bool
) -> list[Weights]:
    """Split one tensor into all input weights, all hidden weights, and then one or two sets of biases."""
    flat, rows, count = as_tensor(packed).reshape(-1), 4 * hidden_size, layers * directions
    widths = [input_size] * directions + [directions * hidden_size] * (count - directions) + [hidden_size] * count
    matrices = rows * sum(widths)
    sizes = [matrices + sets * count * rows for sets in ((1, 2) if has_bias else (0,))]
    if flat.size not in sizes:
        raise operator_error(ValueError, f"w must have {' or '.join(map(str, sizes))} elements, not {flat.size}")
    parts, offset = [], 0
    for shape in [(rows, width) for width in widths] + [(rows,)] * ((flat.size - matrices) // rows):
        parts.append(flat[offset : offset + math.prod(shape)].reshape(shape))
        offset += math.prod(shape)
    return [Weights(*parts[number::count]) for number in range(count)]
