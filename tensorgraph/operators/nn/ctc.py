"""Connectionist temporal classification. Each step of time needs the one before, so the recursion runs on the host.

A path moves through states that spell the labels with a blank before, between and after them.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...compiler.ir.strong_zeros import unless_zero
from ...errors import operator_error
from ...frontend.tensor.dispatch import apply
from ...frontend.tensor.promotion import INT64, Operand, as_tensor, convert, widened
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...kernels.language.dtypes import is_integral
from ..arguments import flag, integer
from ..assignment import stop_gradient
from ..composition import operator
from ..host import call_host, with_gradient
from ..math.arithmetic import maximum
from ..math.elementary import exp
from ..math.logic import isinf, select
from ..math.reductions import sum
from .normalization import log_softmax
from .regression_losses import checked_reduction, reduced


def _later(scores: np.ndarray, distance: int) -> np.ndarray:
    return np.pad(scores, ((0, 0), (distance, 0)), constant_values=-np.inf)[:, : scores.shape[1]]


def _earlier(scores: np.ndarray, distance: int) -> np.ndarray:
    return _later(scores[:, ::-1], distance)[:, ::-1]


def _align(
    log_probs: np.ndarray, labels: np.ndarray, times: np.ndarray, lengths: np.ndarray, blank: int, merges: bool = True
) -> tuple[np.ndarray, ...]:
    """Return the losses, the forward log-probability of each state, and how likely each class is at each time."""
    steps, batch, classes = log_probs.shape
    if np.any((times < 0) | (times > steps) | (lengths < 0) | (lengths > labels.shape[1])):
        raise ValueError(f"CTC: lengths must lie within the {steps} steps and the {labels.shape[1]} labels")
    labels = np.where(np.arange(labels.shape[1]) < lengths[:, None], labels, blank)
    if np.any((labels < 0) | (labels >= classes)):
        raise ValueError(f"CTC: labels must lie in range({classes})")
    states = np.full((batch, 2 * labels.shape[1] + 1), blank)
    states[:, 1::2] = labels
    place, last = np.arange(states.shape[1]), 2 * lengths[:, None]
    is_label = place % 2 == 1
    stay = np.where(~is_label | merges, 0, -np.inf)
    skip = np.where(is_label & ((states != np.roll(states, 2, 1)) | (not merges)), 0, -np.inf)
    is_live = (np.arange(steps)[:, None] < times)[..., None] & (place <= last)
    emitted = np.where(is_live, np.take_along_axis(log_probs.astype(np.float64), states[None], 2), -np.inf)
    start, end = np.where(place == 0, 0, -np.inf), np.where((place == last) | (place == last - 1), 0, -np.inf)

    with np.errstate(invalid="ignore"):
        forward = np.empty((steps + 1, *states.shape))
        forward[0] = start
        for time, before in enumerate(forward[:-1]):
            moves = before + stay, _later(before, 1), _later(before, 2) + skip
            forward[time + 1] = np.logaddexp.reduce(moves) + emitted[time]
        total = np.logaddexp.reduce(forward[times, np.arange(batch)] + end, 1)
        shares, after = np.zeros(log_probs.shape), np.full(states.shape, -np.inf)
        for time in reversed(range(steps)):
            moves = after + stay, _earlier(after, 1), _earlier(after + skip, 2)
            backward = np.where((times == time + 1)[:, None], end, np.logaddexp.reduce(moves))
            through = np.exp(forward[time + 1] + backward - np.where(np.isinf(total), 0, total)[:, None])
            np.add.at(shares[time], (np.arange(batch)[:, None], states), through)
            after = backward + emitted[time]
    return tuple(result.astype(log_probs.dtype) for result in (-total, forward[1:].transpose(1, 0, 2), shares))


def _integers(value: Operand | Sequence[int], name: str, rank: int, count: int | None) -> Tensor:
    x = as_tensor(value)
    if not is_integral(dtype_of(x)):
        raise operator_error(TypeError, f"{name} must hold integers, not {dtype_of(x)}")
    if x.ndim != rank or count not in (None, x.shape[0]):
        raise operator_error(ValueError, f"{name} has shape {x.shape}, which does not fit the other operands")
    return convert(x, INT64)


def _scores(value: Operand) -> Tensor:
    x = widened(as_tensor(value))
    if x.ndim != 3:
        raise operator_error(ValueError, f"needs shape (time, batch, classes), not {x.shape}")
    return x


def _differentiable(losses: Tensor, log_probs: Tensor, shares: Tensor) -> Tensor:
    def rule(gradients: list[Tensor], outputs: list[Tensor], inputs: list[Tensor]) -> list[Tensor | None]:
        g = gradients[0][:, None]
        return [apply(unless_zero, g, -g * inputs[1]), None]

    # The shares are an input and not a constant, so that a second derivative raises and is not silently 0.
    return with_gradient([losses], [log_probs, shares], rule)[0]


@operator
def ctc_loss(
    log_probs: Operand,
    targets: Operand,
    input_lengths: Operand | Sequence[int],
    target_lengths: Operand | Sequence[int],
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> tuple[Tensor, Tensor]:
    """Return the CTC loss for padded targets, and the forward log-probabilities. The mean is per label."""
    x, dtype = _scores(log_probs), dtype_of(as_tensor(log_probs))
    steps, batch, classes = x.shape
    if not 0 <= integer(blank, "blank") < classes:
        raise operator_error(ValueError, f"blank must lie in range({classes}), not at {blank}")
    labels, times = _integers(targets, "targets", 2, batch), _integers(input_lengths, "input_lengths", 1, batch)
    lengths = _integers(target_lengths, "target_lengths", 1, batch)
    types = [(shape, dtype_of(x)) for shape in ((batch,), (batch, steps, 2 * labels.shape[1] + 1), x.shape)]
    losses, forward, shares = call_host(lambda *arrays: _align(*arrays, blank), [x, labels, times, lengths], types)  # type: ignore[call-arg]
    losses = _differentiable(losses, x, shares)
    if flag(zero_infinity, "zero_infinity"):
        losses = select(isinf(losses), 0, losses)
    if checked_reduction(reduction) == "mean":
        losses = losses / maximum(lengths, 1)
    return reduced(losses, reduction, dtype), stop_gradient(convert(forward, dtype))


def sparse_ctc_loss(
    logits: Operand,
    indices: Operand,
    values: Operand,
    sequence_length: Operand,
    collapses: bool,
    merges: bool,
    skips_longer: bool,
) -> tuple[Tensor, Tensor]:
    """Return the CTC losses and their gradient, for labels at (example, place) indices. The last class is the blank."""
    x, dtype = log_softmax(_scores(logits)), dtype_of(as_tensor(logits))
    batch, blank = x.shape[1], x.shape[2] - 1

    def align(
        log_probs: np.ndarray, places: np.ndarray, labels: np.ndarray, times: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        order = np.lexsort(places.T[::-1])
        rows, labels = places[order, 0], labels[order]
        if np.any((rows < 0) | (rows >= batch)):
            raise ValueError(f"CTC: the examples in labels_indices must lie in range({batch})")
        is_kept = labels != blank  # Programs pad their labels with it.
        if collapses:
            is_kept[1:] &= (rows[1:] != rows[:-1]) | (labels[1:] != labels[:-1])
        lengths = np.bincount(rows[is_kept], minlength=batch)
        padded = np.zeros((batch, lengths.max(initial=0)), INT64)
        padded[np.arange(padded.shape[1]) < lengths[:, None]] = labels[is_kept]
        if not skips_longer and np.any(lengths > times):
            raise RuntimeError("CTC: an example has more labels than steps; see ignore_longer_outputs_than_inputs")
        losses, _, shares = _align(log_probs, padded, times, lengths, blank, merges)
        return np.where(lengths > times, 0, losses), shares

    places = _integers(indices, "labels_indices", 2, None)
    labels = _integers(values, "labels_values", 1, len(places))
    operands = [x, places, labels, _integers(sequence_length, "sequence_length", 1, batch)]
    losses, shares = call_host(align, operands, [((batch,), dtype_of(x)), (x.shape, dtype_of(x))])
    gradient = exp(x) * sum(shares, 2, True) - shares
    return convert(_differentiable(losses, x, shares), dtype), stop_gradient(convert(gradient, dtype))
