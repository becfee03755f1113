"""The optimizers with parameter groups, against their formulas in float64."""

import collections
import pickle

import numpy as np
import pytest
from helpers import check, uniform

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, nn
from tensorgraph.experimental import optim

START = uniform((5,))
GRADIENTS = uniform((7, 5), seed=1)


def averages(s, g, betas):
    s["m"] = betas[0] * s["m"] + (1 - betas[0]) * g
    s["v"] = betas[1] * s["v"] + (1 - betas[1]) * g * g
    return s["m"], s["v"]


def adam(w, g, t, s, lr, betas=(0.9, 0.999), eps=1e-8, amsgrad=False):
    m, v = averages(s, g, betas)
    s["peak"] = np.maximum(s["peak"], v)
    return w - lr * m / (1 - betas[0] ** t) / (np.sqrt((s["peak"] if amsgrad else v) / (1 - betas[1] ** t)) + eps)


def adamax(w, g, t, s, lr, betas, eps):
    s["u"] = np.maximum(betas[1] * s["u"], abs(g) + eps)
    return w - lr / (1 - betas[0] ** t) * averages(s, g, betas)[0] / s["u"]


def nadam(w, g, t, s, lr, betas, eps, momentum_decay):
    m, v = averages(s, g, betas)
    mu = betas[0] * (1 - 0.5 * 0.96 ** (np.arange(1, t + 2) * momentum_decay))
    ahead = mu[-1] * m / (1 - mu.prod()) + (1 - mu[-2]) * g / (1 - mu[:-1].prod())
    return w - lr * ahead / (np.sqrt(v / (1 - betas[1] ** t)) + eps)


def radam(w, g, t, s, lr, betas, eps):
    m, v = averages(s, g, betas)
    top = 2 / (1 - betas[1]) - 1
    rho, step = top - 2 * t * betas[1] ** t / (1 - betas[1] ** t), lr * m / (1 - betas[0] ** t)
    if rho <= 5:
        return w - step
    r = np.sqrt((rho - 4) * (rho - 2) * top / ((top - 4) * (top - 2) * rho))
    return w - step * r * np.sqrt(1 - betas[1] ** t) / (np.sqrt(v) + eps)


def sgd(w, g, t, s, lr, momentum=0, dampening=0, nesterov=False):
    s["a"] = g if t == 1 else momentum * s["a"] + (1 - dampening) * g
    return w - lr * (g + momentum * s["a"] if nesterov else s["a"])


def asgd(w, g, t, s, lr, lambd, alpha):
    eta = lr / (1 + lambd * lr * (t - 1)) ** alpha
    return w * (1 - lambd * eta) - eta * g


def adagrad(w, g, t, s, lr, lr_decay, initial_accumulator_value, eps):
    s["sum"] += g * g
    return w - lr / (1 + (t - 1) * lr_decay) * g / (np.sqrt(s["sum"] + initial_accumulator_value) + eps)


def adadelta(w, g, t, s, lr, rho, eps):
    s["v"] = rho * s["v"] + (1 - rho) * g * g
    step = g * np.sqrt((s["u"] + eps) / (s["v"] + eps))
    s["u"] = rho * s["u"] + (1 - rho) * step**2
    return w - lr * step


def rmsprop(w, g, t, s, lr, alpha, eps, momentum=0, centered=False):
    m, v = averages(s, g, (alpha, alpha))
    s["a"] = momentum * s["a"] + g / (np.sqrt(v - centered * m * m) + eps)
    return w - lr * s["a"]


def rprop(w, g, t, s, lr, etas, step_sizes):
    turn = np.sign(g * s["g"]).astype(int)
    s["size"] = np.clip((lr if t == 1 else s["size"]) * np.array([1, etas[1], etas[0]])[turn], *step_sizes)
    s["g"] = g * (turn >= 0)
    return w - np.sign(s["g"]) * s["size"]


MOMENTS = {"betas": (0.8, 0.9), "eps": 0.01}
CASES = [
    (optim.Adam, adam, {}),
    (optim.Adam, adam, MOMENTS | {"amsgrad": True, "weight_decay": 0.1, "maximize": True}),
    (optim.AdamW, adam, MOMENTS | {"weight_decay": 0.3}),
    (optim.Adamax, adamax, MOMENTS | {"weight_decay": 0.1}),
    (optim.NAdam, nadam, MOMENTS | {"momentum_decay": 2.0}),
    (optim.RAdam, radam, MOMENTS),
    (optim.SGD, sgd, {"weight_decay": 0.1}),
    (optim.SGD, sgd, {"momentum": 0.9, "dampening": 0.3}),
    (optim.SGD, sgd, {"momentum": 0.9, "nesterov": True, "maximize": True}),
    (optim.ASGD, asgd, {"lambd": 0.5, "alpha": 0.6}),
    (optim.Adagrad, adagrad, {"lr_decay": 0.2, "initial_accumulator_value": 0.5, "eps": 0.01}),
    (optim.Adadelta, adadelta, {"rho": 0.8, "eps": 0.01}),
    (optim.RMSprop, rmsprop, {"alpha": 0.8, "eps": 0.01}),
    (optim.RMSprop, rmsprop, {"alpha": 0.8, "eps": 0.01, "momentum": 0.5, "centered": True}),
    (optim.Rprop, rprop, {"etas": (0.4, 1.5), "step_sizes": (0.03, 0.2)}),
]


def expected(formula, rates, weight_decay=0, maximize=False, is_decoupled=False, **settings):
    w, state = START.astype(float), collections.defaultdict(float)
    for t, (g, rate) in enumerate(zip(GRADIENTS.astype(float), rates, strict=False), 1):
        g = -g if maximize else g
        w, g = (w * (1 - rate * weight_decay), g) if is_decoupled else (w, g + weight_decay * w)
        w = formula(w, g, t, state, rate, **settings)
    return w


@pytest.mark.parametrize(("kind", "formula", "settings"), CASES, ids=lambda value: getattr(value, "__name__", ""))
def test_each_group_follows_the_formula(kind, formula, settings):
    weights = [Parameter(START, name) for name in "ab"]
    optimizer = kind([{"params": []}, {"params": weights[0]}, {"params": weights[1:], "lr": 0.05}], 0.1, **settings)
    for gradient in GRADIENTS:
        optimizer((Tensor(gradient),) * 2)
    for weight, rate in zip(weights, (0.1, 0.05), strict=True):
        check(weight, expected(formula, [rate] * 7, is_decoupled=kind is optim.AdamW, **settings))


def test_asgd_averages_from_t0_on():
    optimizer = optim.ASGD([weight := Parameter(START)], 0.1, t0=2.0)
    history = []
    for gradient in GRADIENTS:
        optimizer([Tensor(gradient)])
        history.append(weight.asnumpy().astype(float))
    check(optimizer.ax[0], np.mean(history[3:], 0))


def test_one_compiled_step_follows_a_scheduler_and_the_program(graph_mode):
    optimizer = optim.AdamW([weight := Parameter(START)], 0.1, weight_decay=0.3)
    scheduler = optim.lr_scheduler.StepLR(optimizer, 2, 0.5)
    step = tg.jit(lambda gradient: (optimizer((gradient,)), scheduler.step()))
    for number, gradient in enumerate(GRADIENTS):
        if number == 5:
            optimizer.param_groups[0]["lr"] = 0.2
        step(Tensor(gradient))
    rates = [0.1, 0.1, 0.05, 0.05, 0.025, 0.2, 0.1]
    check(weight, expected(adam, rates, weight_decay=0.3, is_decoupled=True))


def test_a_later_group_gets_state_and_a_step_resumes(tmp_path):
    optimizer = optim.Adam([Parameter(START, "a")], 0.1)
    optimizer.add_param_group({"params": [Parameter(START.astype(np.float16), "b")]})
    assert optimizer.exp_avg_sq[1].dtype == tg.float32
    optimizer([Tensor(GRADIENTS[0])] * 2)
    tg.save_checkpoint(optimizer, str(tmp_path / "state.ckpt"))
    fresh = optim.Adam([{"params": [Parameter(START * 0, name)]} for name in "ab"], 0.7)
    assert tg.load_param_into_net(fresh, tg.load_checkpoint(str(tmp_path / "state.ckpt"))) == ([], [])
    for resumed in (fresh, pickle.loads(pickle.dumps(optimizer))):
        resumed([Tensor(GRADIENTS[1])] * 2)
        check(resumed.parameters[0], expected(adam, [0.1] * 2))


def test_it_serves_a_training_cell():
    net = nn.Dense(5, 1, Tensor(START[None]), has_bias=False)
    nn.TrainOneStepCell(net, optim.SGD(net.trainable_params(), 0.5))(Tensor(GRADIENTS[:1]))
    check(net.weight, START[None] - 0.5 * GRADIENTS[:1])


@pytest.mark.parametrize(
    ("error", "text", "make"),
    [
        (ValueError, "AdamW: lr must lie in", lambda w: optim.AdamW([w], -1)),
        (ValueError, r"betas\[1\] must lie in", lambda w: optim.Adam([{"params": w, "betas": (0.9, 1)}])),
        (ValueError, "more than once", lambda w: optim.Adam([{"params": w}, {"params": w}])),
        (ValueError, "must not be empty", lambda w: optim.Adam([])),
        (TypeError, "only Parameters", lambda w: optim.Adam([w.value()])),
        (ValueError, "nesterov needs", lambda w: optim.SGD([w], 0.1, nesterov=True)),
        (ValueError, "2 gradients for 1", lambda w: optim.SGD([w], 0.1)([w, w])),
        (UserWarning, "has no effect", lambda w: optim.Adagrad([{"params": w, "initial_accumulator_value": 1}])),
    ],
)
def test_errors(error, text, make):
    with pytest.raises(error, match=text):
        make(Parameter(START))
