import copy
import math
import pickle

import numpy as np
import pytest
from helpers import Net, check, counting, same_bits, uniform
from released.programs import OPTIMIZERS

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, amp, nn, ops

SHAPE = (3, 5)
START = uniform(SHAPE, seed=9)
GRADIENTS = [uniform(SHAPE, seed=seed) for seed in range(3)]
B1, B2 = 0.75, 0.875  # Exact in float32.


def weight(name="w", dtype="float32"):
    return Parameter(START.astype(dtype), name)


def run(optimizer, dtype="float32"):
    for gradient in GRADIENTS:
        optimizer(tuple(Tensor(gradient.astype(dtype)) for _ in optimizer.parameters))


def expected(rule, *state, gradients=GRADIENTS):
    """Run `rule(w, g, t, *state)`, which returns the new weight and state, in float64."""
    w = START.astype(np.float64)
    for t, gradient in enumerate(gradients, 1):
        w, *state = rule(w, gradient.astype(np.float64), t, *state)
    return w


def sgd(w, g, t, a):
    g = g / 4 + 0.5 * w
    a = g if t == 1 else 0.9 * a + 0.75 * g
    return w - 0.1 * a, a


def nesterov(w, g, t, a):
    return w - 0.1 * (g + 0.9 * (0.9 * a + g)), 0.9 * a + g


def moments(g, m, v):
    return B1 * m + (1 - B1) * g, B2 * v + (1 - B2) * g * g


def adam(w, g, t, m, v, peak=None, looks_ahead=False):
    m, v = moments(g, m, v)
    peak = peak if peak is None else np.maximum(peak, v)
    top = B1 * m + (1 - B1) * g if looks_ahead else m
    rate = 0.1 * math.sqrt(1 - B2**t) / (1 - B1**t)
    return w - rate * top / (np.sqrt(v if peak is None else peak) + 0.01), m, v, peak, looks_ahead


def adamw(w, g, t, m, v):
    m, v = moments(g, m, v)
    return w - 0.1 * (m / (np.sqrt(v) + 0.01) + 0.5 * w), m, v


def adamax(w, g, t, m, v):
    m, v = B1 * m + (1 - B1) * g, np.maximum(B2 * v, abs(g))
    return w - 0.1 / (1 - B1**t) * m / (v + 0.01), m, v


def lamb(w, g, t, m, v):
    m, v = moments(g, m, v)
    step = m / (1 - B1**t) / (np.sqrt(v / (1 - B2**t)) + 0.01) + 0.5 * w
    return w - 0.1 * np.linalg.norm(w) / np.linalg.norm(step) * step, m, v


def lars(w, g, t):
    size = np.linalg.norm(w)
    return (w - 0.1 * size / (np.linalg.norm(g / 2) + 0.5 * size + 1e-5) * (g / 2 + 0.5 * w),)


def rmsprop(w, g, t, square, velocity, mean=None):
    square, mean = 0.9 * square + 0.1 * g * g, mean if mean is None else 0.9 * mean + 0.1 * g
    velocity = 0.5 * velocity + 0.1 * g / np.sqrt(square - (0 if mean is None else mean**2) + 0.01)
    return w - velocity, square, velocity, mean


def adagrad(w, g, t, total):
    return w - 0.1 * g / np.sqrt(total + g * g), total + g * g


def adadelta(w, g, t, square, steps):
    square = 0.9 * square + 0.1 * g * g
    step = np.sqrt((steps + 0.01) / (square + 0.01)) * g
    return w - step, square, 0.9 * steps + 0.1 * step**2


def proximal(w, g, t, total):
    rate = 0.1 / np.sqrt(total + g * g)
    moved = w - rate * g
    return np.sign(moved) * np.maximum(abs(moved) - rate * 0.5, 0) / (1 + rate * 0.25), total + g * g


def ftrl(w, g, t, total, z):
    root = np.sqrt(total + g * g)
    z = z + g - (root - np.sqrt(total)) / 0.1 * w
    return np.where(abs(z) > 0.5, (0.5 * np.sign(z) - z) / (root / 0.1 + 0.5), 0), total + g * g, z


def asgd(w, g, t):
    rate = 0.1 / (1 + 0.05 * (t - 1)) ** 0.75
    return (w * (1 - 0.5 * rate) - rate * g,)


def rprop(w, g, t, previous, size):
    size, g = size * np.choose(np.sign(g * previous).astype(int) + 1, [0.5, 1, 1.2]), g * (g * previous >= 0)
    return w - np.sign(g) * size, g, size


ADAM = 0.1, B1, B2, 0.01
CASES = {
    "plain": (nn.SGD, lambda w, g, t: (w - 0.1 * g,)),
    "one listed rate": (lambda p: nn.SGD(p, Tensor([0.1])), lambda w, g, t: (w - 0.1 * g,)),
    "sgd": (lambda p: nn.SGD(p, 0.1, 0.9, 0.25, 0.5, loss_scale=4), sgd, 0),
    "sgd nesterov": (lambda p: nn.SGD(p, 0.1, 0.9, nesterov=True), nesterov, 0),
    "momentum": (lambda p: nn.Momentum(p, 0.1, 0.9, use_nesterov=True), nesterov, 0),
    "adam": (lambda p: nn.Adam(p, *ADAM), adam, 0, 0),
    "amsgrad": (lambda p: nn.Adam(p, *ADAM, use_amsgrad=True), adam, 0, 0, 0),
    "nadam": (lambda p: nn.LazyAdam(p, *ADAM, use_nesterov=True), adam, 0, 0, None, True),
    "adamw": (lambda p: nn.AdamWeightDecay(p, *ADAM, 0.5), adamw, 0, 0),
    "adamax": (lambda p: nn.AdaMax(p, *ADAM), adamax, 0, 0),
    "lamb": (lambda p: nn.Lamb(p, *ADAM, 0.5), lamb, 0, 0),
    "lars": (lambda p: nn.LARS(nn.SGD(p, weight_decay=0.5, loss_scale=2), coefficient=1.0), lars),
    "rmsprop": (lambda p: nn.RMSProp(p, momentum=0.5, epsilon=0.01), rmsprop, 1, 0),
    "centered": (lambda p: nn.RMSProp(p, momentum=0.5, epsilon=0.01, centered=True), rmsprop, 1, 0, 0),
    "adagrad": (lambda p: nn.Adagrad(p, learning_rate=0.1), adagrad, 0.1),
    "adadelta": (lambda p: nn.Adadelta(p, epsilon=0.01), adadelta, 0, 0),
    "proximal": (lambda p: nn.ProximalAdagrad(p, 0.1, 0.1, 0.5, 0.25), proximal, 0.1),
    "ftrl": (lambda p: nn.FTRL(p, 0.1, 0.1, -0.5, 0.5, 0.25), ftrl, 0.1, 0),
    "asgd": (lambda p: nn.ASGD(p, lambd=0.5), asgd),
    "rprop": (nn.Rprop, rprop, 0, 0.1),
}


@pytest.mark.parametrize("name", CASES)
def test_three_steps_follow_the_formula(name, mode):
    make, *reference = CASES[name]
    run(optimizer := make([w := weight()]))
    check(w, expected(*reference))
    assert optimizer.global_step.item() == 3


@pytest.mark.parametrize("name", ["plain", "adam"])
def test_gpu(name, gpu, graph_mode):
    make, *reference = CASES[name]
    run(make([w := weight()]))
    check(w, expected(*reference))


def test_float16_is_updated_in_float32():
    w = Parameter(np.ones(3, np.float16))
    nn.Adam([w], 0.125)((Tensor(np.array([1e-4, -1e-4, 0], np.float16)),))  # The squares vanish in float16.
    check(w, [0.875, 1.125, 1], "float16")


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_float16_weights_have_the_state_of_float32_ones(name, mode):
    small = uniform(SHAPE, -1e-4, 1e-4, "float16")
    optimizers = [OPTIMIZERS[name]([Parameter(ops.zeros(SHAPE, x), y) for y in "ab"]) for x in (tg.float16, tg.float32)]
    for optimizer in optimizers:
        optimizer((Tensor(small), Tensor(-small)))
    narrow, wide = (optimizer.parameters_dict() for optimizer in optimizers)
    for key in narrow.keys() - {"a", "b"}:
        same_bits(narrow[key].asnumpy(), wide[key].asnumpy())


def test_the_float16_state_of_an_old_pickle_is_widened():
    old = nn.Adam([weight(dtype="float16")])
    old.moment2 = old.parameters.clone("moment2", 0.5)
    new = pickle.loads(pickle.dumps(old))
    check(new.moment2[0], np.full(SHAPE, 0.5))
    assert new.parameters[0].dtype == tg.float16


# An operator, its operands after the variables, the state that it starts with, and its rule.
OPERATORS = [
    (ops.ApplyGradientDescent(), lambda g, t: (0.1, g), CASES["plain"][1], ()),
    (ops.ApplyMomentum(True), lambda g, t: (0.1, g, 0.9), nesterov, (0,)),
    (ops.Adam(), lambda g, t: (B1**t, B2**t, *ADAM, g), adam, (0, 0)),
    (ops.ApplyAdamWithAmsgradV2(), lambda g, t: (B1**t, B2**t, *ADAM, g), adam, (0, 0, 0)),
    (ops.AdamWeightDecay(), lambda g, t: (*ADAM, Tensor([0.5]), g), adamw, (0, 0)),
    (ops.ApplyAdaMax(), lambda g, t: (B1**t, *ADAM, g), adamax, (0, 0)),
    (ops.ApplyRMSProp(), lambda g, t: (0.1, g, 0.9, 0.5, 0.01), rmsprop, (1, 0)),
    (ops.ApplyAdagrad(), lambda g, t: (0.1, g), adagrad, (0.1,)),
    (ops.ApplyAdadelta(), lambda g, t: (1.0, 0.9, 0.01, g), adadelta, (0, 0)),
    (ops.ApplyProximalAdagrad(), lambda g, t: (0.1, 0.5, 0.25, g), proximal, (0.1,)),
    (ops.ApplyFtrl(), lambda g, t: (g, 0.1, 0.5, 0.25, Tensor(-0.5)), ftrl, (0.1, 0)),
    (ops.FusedSparseAdam(), lambda g, t: (B1**t, B2**t, *ADAM, g[::-1], Tensor([2, 1, 0])), adam, (0, 0)),
    (ops.SparseApplyFtrl(0.1, 0.5, 0.25, -0.5), lambda g, t: (g, Tensor([0, 1, 2])), ftrl, (0.1, 0)),
]


@pytest.mark.parametrize(("operator", "operands", "rule", "state"), OPERATORS, ids=[row[0].name for row in OPERATORS])
def test_operators(operator, operands, rule, state):
    variables = [weight(), *(Parameter(np.full(SHAPE, start, np.float32)) for start in state)]
    for t, gradient in enumerate(GRADIENTS, 1):
        operator(*variables, *operands(Tensor(gradient), t))
    check(variables[0], expected(rule, *state))


def test_sparse_update_adds_repeats_and_leaves_other_rows(mode):
    w, total, rows = weight(), Parameter(np.zeros(SHAPE, np.float32)), GRADIENTS[0]
    Net(ops.SparseApplyProximalAdagrad())(w, total, 0.1, 0.5, 0.25, Tensor(rows), Tensor([2, 0, 2]))
    want = START.astype(np.float64)
    want[::2] = proximal(want[::2], np.stack([rows[1], rows[0] + rows[2]]).astype(np.float64), 1, 0)[0]
    check(w, want)


def test_groups(mode):
    a, b, c = map(weight, "abc")
    groups = [
        {"params": [c], "lr": [0.1, 0.2, 0.4]},
        {"params": [b], "weight_decay": 0.5},
        {"params": [a], "lr": nn.WarmUpLR(1.0, 2), "grad_centralization": True},
        {"order_params": [a, b, c]},
    ]
    run(optimizer := nn.SGD(groups, 0.25))
    assert [parameter.name for parameter in optimizer.parameters] == ["a", "b", "c"]
    check(a, expected(lambda w, g, t: (w - (t - 1) / 2 * (g - g.mean(1, keepdims=True)),)))
    check(b, expected(lambda w, g, t: (w - 0.25 * (g + 0.5 * w),)))
    check(c, expected(lambda w, g, t: (w - 0.05 * 2**t * g,)))


def test_ungrouped_decay_skips_gamma():
    run(nn.SGD([w := weight("norm.gamma")], weight_decay=0.5))
    check(w, expected(CASES["plain"][1]))


def test_a_new_rate_costs_no_trace_and_a_new_decay_is_noticed(graph_mode):
    optimizer, ones = nn.SGD([w := weight()], 0.5, weight_decay=1.0), (ops.ones(SHAPE),)
    optimizer(ones)
    with counting() as grown:
        ops.assign(optimizer.learning_rate, 0.25)
        optimizer.weight_decay = Tensor(2.0)
        optimizer(ones)
    assert grown["traces"] == 0
    check(w, (START.astype(np.float64) / 2 - 0.5) / 2 - 0.25)


def test_errors_change_nothing(mode):
    optimizer, good = nn.Adam([weight("a"), weight("b")], [0.1, 0.1]), ops.ones(SHAPE)
    optimizer((good, good))
    optimizer((good, good))
    before = [parameter.asnumpy().copy() for parameter in optimizer.get_parameters()]
    for gradients, kind, words in [
        ((good,), ValueError, "1 gradients for 2"),
        ((good, good[0]), ValueError, "b has shape"),
        (good, TypeError, "tuple"),
        ((good, good), RuntimeError, "rates end before step 2"),
    ]:
        with pytest.raises(kind, match=words):
            optimizer(gradients)
    for parameter, value in zip(optimizer.get_parameters(), before, strict=True):
        same_bits(parameter.asnumpy(), value)


@pytest.mark.parametrize(
    ("make", "kind"),
    [
        (lambda w: nn.SGD([]), ValueError),
        (lambda w: nn.SGD([w], -0.1), ValueError),
        (lambda w: nn.SGD([w], "0.1"), TypeError),
        (lambda w: nn.SGD([w], nesterov=True), ValueError),
        (lambda w: nn.SGD([w.value()]), TypeError),
        (lambda w: nn.Adam([w], beta1=1.0), ValueError),
        (lambda w: nn.Adam([{"params": [w], "rate": 0.1}]), KeyError),
        (lambda w: nn.Adam([{"params": [w]}, {"params": [w]}]), RuntimeError),
    ],
)
def test_bad_settings(make, kind):
    with pytest.raises(kind):
        make(weight())


def test_a_large_eager_step_is_one_pass_over_each_weight():
    weights = [Parameter(np.zeros(size, np.float32), f"w{size}") for size in (2**18, 7)]
    optimizer, gradients = nn.Adam(weights, 0.5, B1, B2, 1e-12), tuple(ops.ones_like(w) for w in weights)
    optimizer(gradients)
    with counting() as grown:
        optimizer(gradients)
    assert (grown["traces"], grown["launches"]) == (0, 2)
    check(weights[0], np.full(2**18, -1.0))


SCHEDULES = [
    (nn.ExponentialDecayLR, nn.exponential_decay_lr, (0.5, 0.9), (), lambda t: 0.5 * 0.9 ** (t / 3)),
    (nn.ExponentialDecayLR, nn.exponential_decay_lr, (0.5, 0.9), (True,), lambda t: 0.5 * 0.9 ** (t // 3)),
    (nn.NaturalExpDecayLR, nn.natural_exp_decay_lr, (0.5, 0.9), (True,), lambda t: 0.5 * np.exp(-2.7 * (t // 3))),
    (nn.InverseDecayLR, nn.inverse_decay_lr, (0.5, 0.9), (), lambda t: 0.5 / (1 + 0.3 * t)),
    (nn.CosineDecayLR, nn.cosine_decay_lr, (0.1, 0.5), (), lambda t: [0.5, 0.4, 0.2, 0.1, 0.1]),
    (nn.PolynomialDecayLR, nn.polynomial_decay_lr, (1.0, 0.1), (2.0,), lambda t: [1, 0.5, 0.2, 0.1, 0.1]),
    (nn.PolynomialDecayLR, nn.polynomial_decay_lr, (1.0, 0.1), (2.0, True), lambda t: [1, 0.5, 0.2, 0.1, 0.2]),
    (nn.WarmUpLR, nn.warmup_lr, (0.3,), (), lambda t: [0, 0.1, 0.2, 0.3, 0.3]),
]


@pytest.mark.parametrize(("cell", "function", "before", "after", "formula"), SCHEDULES)
def test_schedules(cell, function, before, after, formula):
    steps = np.arange(5, dtype=np.int32)
    check(cell(*before, 3, *after)(Tensor(steps)), formula(steps))
    np.testing.assert_allclose(function(*before, 10, 2, 3, *after), np.repeat(formula(steps), 2), rtol=1e-12)


def test_piecewise_constant_lr():
    assert nn.piecewise_constant_lr([1, 3], [0.5, 0.25]) == [0.5, 0.25, 0.25]


X, Y = uniform((4, 5), seed=4), uniform((4, 3), seed=5)


def regression():
    return nn.SequentialCell(nn.Dense(5, 3, Tensor(START), has_bias=False))


def squared_error(output, label):
    return (output - label).square().sum() / 2


def loss_and_gradient():
    error = X.astype(np.float64) @ START.T - Y
    return (error**2).sum() / 2, error.T @ X


def test_train_one_step(mode):
    net, (want, gradient) = regression(), loss_and_gradient()
    optimizer = nn.SGD(net.trainable_params(), loss_scale=8)
    step = nn.TrainOneStepCell(nn.WithLossCell(net, squared_error), optimizer, sens=8, return_grad=True)
    loss, gradients = step(Tensor(X), Tensor(Y))
    check(loss, want)
    check(gradients["0.weight"], 8 * gradient, scale=80)
    check(net[0].weight, START - 0.1 * gradient)


def test_the_parameters_of_a_step_are_all_of_its_state(graph_mode):
    def make():
        net = regression()
        return nn.TrainOneStepCell(nn.WithLossCell(net, squared_error), nn.Adam(net.trainable_params(), [0.1, 0.2]))

    first, second, batch = make(), make(), (Tensor(X), Tensor(Y))
    first(*batch)
    saved = first.parameters_dict()
    assert {"0.weight", "moment1.0.weight", "moment2.0.weight", "beta1_power", "global_step"} <= saved.keys()
    for parameter in second.get_parameters():
        parameter.set_data(saved[parameter.name])
    for step in (third := copy.deepcopy(first), first, second):
        step(*batch)
    for step in (second, third):
        same_bits(step.weights[0].asnumpy(), first.weights[0].asnumpy())


def test_holding_an_optimizer_does_not_rename_its_weights():
    net, holder = regression(), nn.Cell()
    holder.optimizer = nn.Momentum(net.trainable_params(), 0.1, 0.9)
    assert {"0.weight", "optimizer.moments.0.weight"} <= holder.parameters_dict().keys()


def test_an_overflow_skips_the_step(mode):
    net = regression()
    optimizer = nn.Momentum(net.trainable_params(), 0.1, 0.9)
    update = nn.DynamicLossScaleUpdateCell(16, 2, 1)
    step = nn.TrainOneStepWithLossScaleCell(nn.WithLossCell(net, squared_error), optimizer, update)
    for label, want in ((Y * np.inf, [True, 16, 8, 0]), (Y, [False, 8, 16, 1])):
        _, overflow, scale = step(Tensor(X), Tensor(label))
        assert [x.item() for x in (overflow, scale, step.scale_sense, optimizer.global_step)] == want
    check(net[0].weight, START - 0.1 * loss_and_gradient()[1])


def test_dynamic_scales():
    scaler, manager = amp.DynamicLossScaler(2**16, 2, 2), amp.DynamicLossScaleManager(2**16, 2, 2)
    check(scaler.scale(Tensor(0.25, tg.float16)), 2**14, "float16")
    adjust = tg.jit(lambda x: scaler.adjust(amp.all_finite((x,))))
    for number, power in [(1.0, 16), (math.nan, 15), (1.0, 15), (1.0, 16)]:
        adjust(Tensor(number))
        manager.update_loss_scale(math.isnan(number))
        assert scaler.scale_value.item() == manager.get_loss_scale() == 2**power


@pytest.mark.parametrize("level", ["O1", "O2", "O3"])
def test_mixed_precision(level):
    net = regression()
    step = amp.build_train_network(
        net, nn.SGD(net.trainable_params()), squared_error, level, loss_scale_manager=amp.FixedLossScaleManager(4)
    )
    output = net(Tensor(X))
    assert output.dtype == tg.float32
    same_bits(output.asnumpy(), output.asnumpy().astype(np.float16).astype(np.float32))
    step(Tensor(X), Tensor(Y))
    np.testing.assert_allclose(net[0].weight.asnumpy(), START - 0.1 * loss_and_gradient()[1], atol=4e-3)


def test_subclasses_get_the_state_that_their_update_can_use():
    class Clipping(nn.Adam):
        def construct(self, gradients):
            return super().construct([gradient.clamp(-1, 1) for gradient in gradients])

    class ByHand(nn.Momentum):
        def construct(self, gradients):
            ops.assign_sub(self.parameters[0], ops.assign_add(self.moments[0], gradients[0]))

    assert Clipping([weight(dtype="float16")]).moment2[0].dtype == tg.float32
    ByHand([w := Parameter(ops.ones(2, tg.float16))], 0.1, 0.9)([ops.ones(2, tg.float16)])
    check(w, [0, 0], "float16")
    listing = nn.Adam([w])
    listing.decayed = tg.ParameterTuple([w])
    assert pickle.loads(pickle.dumps(listing)).decayed[0].dtype == tg.float16
