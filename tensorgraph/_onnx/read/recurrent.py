"""ONNX's LSTM, GRU and RNN."""

from collections.abc import Callable
from typing import Any

from ...frontend.functional.loops import run_loop
from ...frontend.tensor.tensor import Tensor
from ...operators.math.elementary import tanh
from ...operators.math.logic import select
from ...operators.nn.activations import relu, sigmoid
from ...operators.nn.dense import dense
from ...operators.shape.creation import counting, zeros
from ...operators.shape.movement import chunk, stack
from .values import reads, unsupported

State = tuple[Tensor, ...]
# From (a direction's number, the input's projection, the state, the activations) to the next state.
Update = Callable[[int, Tensor, State, list[Callable[[Tensor], Tensor]]], State]

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {"Sigmoid": sigmoid, "Tanh": tanh, "Relu": relu}


def _activation(name: str, clip: float | None) -> Callable[[Tensor], Tensor]:
    if name not in _ACTIVATIONS:
        raise unsupported(f"the activation {name} in a recurrent layer")
    return _ACTIVATIONS[name] if clip is None else lambda x: _ACTIVATIONS[name](x.clamp(-clip, clip))


def _sweeps(
    update: Update, inputs: tuple[Any, ...], width: int, names: list[str], how: tuple[Any, ...]
) -> list[Tensor]:
    """Run each direction. Past a sequence's length, its state stands still and its output is 0."""
    (x, w, b, lengths, *starts), (direction, layout, clip), outputs, ends = inputs, how, [], []
    x, *starts = (each.swapaxes(0, 1) if layout and each is not None else each for each in (x, *starts))
    for number in range(count := w.shape[0]):
        functions = [_activation(name, clip) for name in names[number * len(names) // count :]]
        is_backward = direction == "reverse" or number == 1

        def turn(state: State, given: State, number: int = number, functions: Any = functions) -> tuple[State, Tensor]:
            new = update(number, given[0], state, functions)
            if lengths is None:
                return new, new[0]
            is_inside = (given[1] < lengths)[:, None]
            return tuple(select(is_inside, *both) for both in zip(new, state, strict=True)), select(
                is_inside, new[0], 0
            )

        steps = dense(x, w[number], None if b is None else b[number, : w.shape[1]]), counting(x.shape[0])
        steps = tuple(each[::-1] if is_backward else each for each in steps[: 1 + (lengths is not None)])  # type: ignore[assignment]
        start = tuple(zeros((x.shape[1], width), x.dtype) if each is None else each[number] for each in starts)
        end, output = run_loop("recurrence", turn, start, steps, x.shape[0])
        outputs.append(output[::-1] if is_backward else output)
        ends.append(end)
    lasts = [stack(parts, layout) for parts in zip(*ends, strict=True)]
    return [stack(outputs, 1).transpose(2, 0, 1, 3) if layout else stack(outputs, 1), *lasts]


def _recurrent(h: Tensor, r: Tensor, b: Tensor | None, number: int, rows: slice = slice(None)) -> Tensor:
    return dense(h, r[number, rows], None if b is None else b[number, r.shape[1] :][rows])


@reads("LSTM")
def _lstm(
    x: Tensor,
    w: Tensor,
    r: Tensor,
    b: Tensor | None = None,
    lengths: Tensor | None = None,
    h: Tensor | None = None,
    c: Tensor | None = None,
    peepholes: Tensor | None = None,
    activations: list[str] | None = None,
    clip: float | None = None,
    direction: str = "forward",
    hidden_size: int = 0,
    input_forget: int = 0,
    layout: int = 0,
) -> list[Tensor]:
    def update(number: int, projected: Tensor, state: State, functions: Any) -> State:
        admit, emit, forget, candidate = chunk(projected + _recurrent(state[0], r, b, number), 4, -1)
        gate, squash, finish = functions[:3]
        if peepholes is not None:
            to_admit, to_emit, to_forget = chunk(peepholes[number], 3)
            admit, forget = admit + to_admit * state[1], forget + to_forget * state[1]
        memory = (1 - gate(admit) if input_forget else gate(forget)) * state[1] + gate(admit) * squash(candidate)
        return gate(emit if peepholes is None else emit + to_emit * memory) * finish(memory), memory

    names = activations or ["Sigmoid", "Tanh", "Tanh"] * w.shape[0]
    return _sweeps(update, (x, w, b, lengths, h, c), r.shape[2], names, (direction, layout, clip))


@reads("GRU")
def _gru(
    x: Tensor,
    w: Tensor,
    r: Tensor,
    b: Tensor | None = None,
    lengths: Tensor | None = None,
    h: Tensor | None = None,
    activations: list[str] | None = None,
    clip: float | None = None,
    direction: str = "forward",
    hidden_size: int = 0,
    layout: int = 0,
    linear_before_reset: int = 0,
) -> list[Tensor]:
    gates, last = slice(2 * r.shape[2]), slice(2 * r.shape[2], None)

    def update(number: int, projected: Tensor, state: State, functions: Any) -> State:
        keep, reset = chunk(functions[0](projected[:, gates] + _recurrent(state[0], r, b, number, gates)), 2, -1)
        old = _recurrent(state[0] if linear_before_reset else reset * state[0], r, b, number, last)
        candidate = functions[1](projected[:, last] + (reset * old if linear_before_reset else old))
        return (candidate + keep * (state[0] - candidate),)

    names = activations or ["Sigmoid", "Tanh"] * w.shape[0]
    return _sweeps(update, (x, w, b, lengths, h), r.shape[2], names, (direction, layout, clip))


@reads("RNN")
def _rnn(
    x: Tensor,
    w: Tensor,
    r: Tensor,
    b: Tensor | None = None,
    lengths: Tensor | None = None,
    h: Tensor | None = None,
    activations: list[str] | None = None,
    clip: float | None = None,
    direction: str = "forward",
    hidden_size: int = 0,
    layout: int = 0,
) -> list[Tensor]:
    def update(number: int, projected: Tensor, state: State, functions: Any) -> State:
        return (functions[0](projected + _recurrent(state[0], r, b, number)),)

    names = activations or ["Tanh"] * w.shape[0]
    return _sweeps(update, (x, w, b, lengths, h), r.shape[2], names, (direction, layout, clip))
