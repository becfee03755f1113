"""The schedulers, against closed forms."""

import numpy as np
import pytest
from helpers import counting

import tensorgraph as tg
from tensorgraph import Parameter, nn
from tensorgraph.experimental import optim
from tensorgraph.experimental.optim import lr_scheduler as lr

T = np.arange(14)


def optimizer():
    return optim.SGD([{"params": Parameter(1.0)}, {"params": Parameter(1.0), "lr": 2.0}], 1.0)


def rates(scheduler, step=None):
    """Return the first group's rate in each epoch."""
    found = []
    for _ in T:
        found.append(float(scheduler.get_last_lr()[0]))
        (step or scheduler.step)()
    return found


def cosine(progress):
    return 0.1 + 0.9 * (1 + np.cos(np.pi * np.asarray(progress))) / 2


def assert_rates(got, want):
    np.testing.assert_allclose(got, want, rtol=2e-6, atol=1e-7)


CASES = [
    (lr.StepLR, (3, 0.5), 0.5 ** (T // 3)),
    (lr.MultiStepLR, ([2, 5, 5], 0.5), np.where(T < 2, 1, np.where(T < 5, 0.5, 0.125))),
    (lr.ExponentialLR, (0.9,), 0.9**T),
    (lr.LinearLR, (0.2, 0.8, 4), np.interp(T, [0, 4], [0.2, 0.8])),
    (lr.LinearLR, (1.0, 0.0, 4), np.interp(T, [0, 4], [1, 0])),
    (lr.ConstantLR, (0.25, 3), np.where(T < 3, 0.25, 1)),
    (lr.PolynomialLR, (5, 2.0), np.maximum(1 - T / 5, 0) ** 2),
    (lr.LambdaLR, (lambda epoch: 1 / (1 + epoch),), 1 / (1 + T)),
    (lr.CosineAnnealingLR, (4, 0.1), cosine(T / 4)),
    (lr.CosineAnnealingWarmRestarts, (3, 1, 0.1), cosine(T % 3 / 3)),
    (
        lr.CosineAnnealingWarmRestarts,
        (1, 3, 0.1),
        cosine([n / size for size in (1, 3, 9, 27) for n in range(size)][:14]),
    ),
    (lr.CyclicLR, (0.1, 0.9, 2, 4, "triangular2"), 0.1 + np.interp(T % 6, [0, 2, 6], [0, 0.8, 0]) / 2 ** (T // 6)),
    (lr.CyclicLR, (0.1, 0.9, 2, None, "exp_range", 0.9), 0.1 + np.interp(T % 4, [0, 2, 4], [0, 0.8, 0]) * 0.9**T),
]


@pytest.mark.parametrize(("kind", "arguments", "want"), CASES, ids=lambda value: getattr(value, "__name__", ""))
def test_step_by_step_and_by_epoch(kind, arguments, want):
    scheduler = kind(optimizer(), *arguments)
    assert_rates(rates(scheduler), want)
    scheduler.step(3)
    assert_rates(float(scheduler.optimizer.param_groups[0]["lr"]), want[3])


def test_a_compiled_step_is_traced_once():
    scheduler = lr.CosineAnnealingLR(optimizer(), 4, 0.1)
    with counting() as grown:
        assert_rates(rates(scheduler, tg.jit(lambda: scheduler.step())), cosine(T / 4))
    assert grown["traces"] == 1


def test_schedulers_act_together_and_in_turn():
    shared = optimizer()
    first, second = lr.MultiplicativeLR(shared, [lambda _: 0.9, lambda _: 1]), lr.StepLR(shared, 3, 0.5)
    assert_rates(rates(first, lambda: (first.step(), second.step())), 0.9**T * 0.5 ** (T // 3))
    assert_rates(float(first.get_last_lr()[1]), 2 * 0.5**4)
    shared = optimizer()
    warmed = lr.SequentialLR(shared, [lr.LinearLR(shared, 0.2, 1.0, 4), lr.CosineAnnealingLR(shared, 10, 0.1)], [4])
    assert_rates(rates(warmed), np.where(T < 4, 0.2 + 0.2 * T, cosine((T - 4) / 10)))


def test_a_plateau_with_a_cooldown_and_a_floor():
    scheduler = lr.ReduceLROnPlateau(optimizer(), "max", 0.5, 1, 0.1, "abs", cooldown=1, min_lr=0.2)
    metrics = iter([1, 1.05, 1.05, 0, 0, 2, *[0] * 8])
    got = rates(scheduler, lambda: scheduler.step(next(metrics)))
    assert_rates(got, [1] * 3 + [0.5] * 5 + [0.25] * 3 + [0.2] * 3)


@pytest.mark.parametrize(
    ("error", "text", "make"),
    [
        (TypeError, "experimental.optim, not SGD", lambda: lr.StepLR(nn.SGD([Parameter(1.0)]), 1)),
        (ValueError, "step_size must be at least 1", lambda: lr.StepLR(optimizer(), 0)),
        (KeyError, "initial_lr", lambda: lr.StepLR(optimizer(), 1, last_epoch=3)),
        (ValueError, "1 items for 2 groups", lambda: lr.LambdaLR(optimizer(), [abs])),
        (ValueError, "same optimizer", lambda: lr.SequentialLR(optimizer(), [lr.ConstantLR(optimizer())], [])),
    ],
)
def test_errors(error, text, make):
    with pytest.raises(error, match=text):
        make()
