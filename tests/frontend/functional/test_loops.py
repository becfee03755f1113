"""WhileLoop, ForiLoop and Scan."""

import signal

import numpy as np
import pytest
from helpers import Net, check, counting, finite_differences, samples, uniform

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, ops

While, Fori, Scan = ops.WhileLoop(), ops.ForiLoop(), ops.Scan()


def close(got, want, tolerance=1e-6):
    for one, other in zip(got, want, strict=True):
        np.testing.assert_allclose(one.asnumpy(), other, rtol=tolerance, atol=tolerance, strict=True)


def recurrent(w, h, xs):
    last, states = Scan(lambda h, x: (ops.tanh(h @ w.T + x),) * 2, h, xs)
    return last.sum() + (states * states).sum()


def recurrent_in_numpy(w, h, xs):
    total = 0
    for x in xs:
        h = np.tanh(h @ w.T + x)
        total += (h * h).sum()
    return h.sum() + total


def grow(x, rate):
    return While(lambda c: c["x"].sum() < 20, lambda c: {"x": c["x"] * rate + ops.sin(c["x"]) / 9}, {"x": x})["x"].sum()


def grow_in_numpy(x, rate):
    while x.sum() < 20:
        x = x * rate + np.sin(x) / 9
    return x.sum()


def nested(x, table):
    def outer(i, x):
        return Fori(0, i + 1, lambda j, y: ops.sin(y) * table[j], x) + x

    return Fori(0, 3, outer, x).sum()


def nested_in_numpy(x, table):
    for i in range(3):
        y = x
        for j in range(i + 1):
            y = np.sin(y) * table[j]
        x = y + x
    return x.sum()


CASES = pytest.mark.parametrize(
    ("ours", "theirs", "arrays"),
    [
        (recurrent, recurrent_in_numpy, samples((3, 3), (2, 3), (4, 2, 3), dtype="float64")),
        (recurrent, recurrent_in_numpy, samples((3, 3), (2, 3), (0, 2, 3), dtype="float64")),
        (grow, grow_in_numpy, [np.array([1.0, 2.0]), np.array(1.5)]),
        (grow, grow_in_numpy, [np.array([11.0, 12.0]), np.array(1.5)]),
        (nested, nested_in_numpy, samples(2, 3, dtype="float64")),
    ],
    ids=["scan", "empty scan", "while", "while without turns", "nested"],
)


@CASES
def test_values_and_gradients(ours, theirs, arrays, mode, device):
    value, gradients = tg.value_and_grad(Net(ours), tuple(range(len(arrays))))(*map(Tensor, arrays))
    check(value, theirs(*arrays), "float64", scale=10)
    close(gradients, finite_differences(theirs, arrays))


@CASES
def test_forward_mode_and_second_derivatives(ours, theirs, arrays, mode):
    tensors, step = tuple(map(Tensor, arrays)), 1e-4
    directions = [uniform(x.shape, dtype="float64", seed=7) for x in arrays]
    above, middle, below = (
        theirs(*(x + t * v for x, v in zip(arrays, directions, strict=True))) for t in (step, 0, -step)
    )

    def slope(*xs):
        return tg.jvp(ours, xs, tuple(map(Tensor, directions)))[1]

    def along(function):
        def product(*xs):
            gradients = tg.grad(function, tuple(range(len(xs))))(*xs)
            return sum((g * Tensor(v)).sum() for g, v in zip(gradients, directions, strict=True))

        return product

    assert Net(slope)(*tensors).item() == pytest.approx((above - below) / (2 * step), rel=1e-5)
    for second in (along(along(ours)), along(slope)):
        assert Net(second)(*tensors).item() == pytest.approx((above - 2 * middle + below) / step**2, rel=1e-4, abs=1e-5)


@CASES
@pytest.mark.parametrize("position", [0, -1])
def test_vmap_around_and_inside_the_gradient(ours, theirs, arrays, position, mode):
    position %= len(arrays)
    axes = tuple(0 if number == position else None for number in range(len(arrays)))
    examples = [
        [np.array(x * scale) if axis == 0 else x for x, axis in zip(arrays, axes, strict=True)] for scale in (1, 1.7, 9)
    ]
    batch = [
        Tensor(np.stack([each[position] for each in examples]) if axis == 0 else x)
        for x, axis in zip(arrays, axes, strict=True)
    ]
    wanted = [
        np.stack(each) for each in zip(*(finite_differences(theirs, example) for example in examples), strict=True)
    ]
    every = tuple(range(len(arrays)))
    close([tg.vmap(ours, axes)(*batch)], [np.array([theirs(*example) for example in examples])])
    close(tg.vmap(tg.grad(ours, every), axes)(*batch), wanted, 1e-5)
    summed = [each if axis == 0 else np.asarray(each.sum(0)) for each, axis in zip(wanted, axes, strict=True)]
    close(tg.grad(tg.vmap(ours, axes), every)(*batch), summed, 1e-5)


def test_finished_examples_raise_nothing_and_leak_no_nan(mode):
    def total(x, count):
        return While(lambda c: c[0] < count, lambda c: (c[0] + 1, c[1] + x[c[0]]), (0, 0.0))[1]

    assert tg.vmap(total, (None, 0))(Tensor([1.0, 2.0]), Tensor([2, 0, 1])).tolist() == [3, 0, 1]
    shrink = tg.vmap(lambda x: While(lambda y: y > 0, lambda y: ops.sqrt(y) - 2, x))
    assert tg.grad(shrink)(Tensor([1.0, 9.0])).tolist() == pytest.approx([0.5, 1 / 12])


def test_the_body_is_traced_and_compiled_once_whatever_the_turns(graph_mode):
    gradient = tg.grad(Net(lambda x, n: Fori(0, n, lambda i, y: y * 0.999, x)))
    gradient(Tensor(np.float64(1)), Tensor(2))
    with counting() as grown:
        assert gradient(Tensor(np.float64(1)), Tensor(5000)).item() == pytest.approx(0.999**5000)
    assert (grown["traces"], grown["compiles"]) == (0, 0)


def test_python_numbers_and_lists(mode):
    assert Net(lambda: While(lambda n: n < 100, lambda n: n + 1, 10))().item() == 100
    assert Net(lambda x: Fori(1, 4, lambda i, total: total + x * i, 0))(Tensor([0.5, 1.0])).tolist() == [3, 6]
    carry, ys = Net(lambda: Scan(lambda total, x: (total + x, total + x), 0, [1, 2, 3, 4]))()
    assert (carry, ys) == (10, [1, 3, 6, 10])
    carry, ys = Net(lambda x: Scan(lambda c, _: (c * 2, (c, None)), x, None, 2))(Tensor(3))
    assert (carry, ys) == (12, [(3, None), (6, None)])
    assert ops.stack(Scan(lambda c, x: (c, x), 0, ops.arange(3))[1]).tolist() == [0, 1, 2]


def test_parameters_are_read_written_and_differentiated(mode, device):
    weight, count = Parameter(2.0), Parameter(0)

    def body(i, x):
        ops.assign_add(count, 1)
        return x * weight + count

    value, gradient = tg.value_and_grad(Net(lambda x: Fori(0, 2, body, x)), None, weight)(Tensor(1.0))
    assert (value.item(), gradient.item(), count.item()) == (8, 5, 2)


def test_each_turn_draws_new_random_numbers(mode):
    draws = Net(lambda: Scan(lambda c, _: (c, ops.rand(())), 0, None, 50)[1])
    assert len({*draws().tolist(), *draws().tolist()}) == 100


def test_each_turn_prints_and_checks_once(mode, capsys):
    def body(i, x):
        print(i, end=" ")
        return x * x[i]

    gradient = tg.grad(Net(lambda x, n: Fori(0, 1, lambda _, y: Fori(0, n, body, y), x)))
    for _ in range(2):
        gradient(ops.ones(2), Tensor(2))
        assert capsys.readouterr().out == "0 1 "
    with pytest.raises(IndexError, match="index 2"):
        gradient(ops.ones(2), Tensor(3))


def test_a_branch_may_depend_only_on_what_no_turn_changes(mode):
    net = Net(lambda x, flag: Fori(0, 2, lambda i, y: y + 1 if flag else y * 3, x))
    assert [net(Tensor(1), Tensor(flag)).item() for flag in (True, False)] == [3, 9]
    count = Parameter(0)

    def counting_body(i, y):
        y = y + 1 if count > 0 else y
        ops.assign_add(count, 1)
        return y

    for body in (lambda i, y: y if y > 0 else -y, lambda i, y: y * int(i), counting_body):
        with pytest.raises(TypeError, match=r"ops\.select"):
            Net(lambda x, body=body: Fori(0, 2, body, x))(Tensor(1))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: Fori(0, 2, lambda i, y: y[:1], x), ValueError, r"turns float32 \(2,\) into float32 \(1,\)"),
        (lambda x: Fori(0, 2, lambda i, y: (y, y), x), ValueError, "same structure"),
        (lambda x: Fori(0, 2.0, lambda i, y: y, x), TypeError, "bound must be an int"),
        (lambda x: While(lambda y: y > 0, ops.neg, x), ValueError, "one element"),
        (lambda x: While(None, ops.neg, x), TypeError, "expected a function"),
        (lambda x: Scan(lambda c, y: c, x, x), ValueError, "must return a pair"),
        (lambda x: Scan(lambda c, y: (c, y), x, x, 3), ValueError, "length 3"),
    ],
)
def test_errors(call, error, message, mode):
    with pytest.raises(error, match=message):
        Net(call)(ops.ones(2))


def test_an_endless_loop_can_be_interrupted(mode):
    net = Net(lambda x: While(lambda y: y > 0, lambda y: y * 1, x))
    net(Tensor(-1.0))
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            net(Tensor(1.0))
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert net(Tensor(-2.0)).item() == -2


def test_a_carry_that_nothing_uses_leaks_no_nan(mode):
    def root(a):
        def improve(c):
            x = (c[0] + a / c[0]) / 2
            return x, ops.sqrt((x * x - a) ** 2)

        return While(lambda c: c[1] > 0, improve, (a, 1.0))[0]

    assert tg.grad(root)(Tensor(4.0, tg.float64)).item() == pytest.approx(0.25)


def test_finished_examples_neither_hang_nor_spoil_a_shared_gradient(mode):
    def count_down(n):  # The inner loop would never end for the n at which the outer has.
        return While(lambda k: k > 0, lambda k: k - 1 + While(lambda j: j != 1, lambda j: j - 1, k) - 1, n)

    assert tg.vmap(count_down)(Tensor([0, 3])).tolist() == [0, 0]
    shrink = tg.vmap(lambda x, w: While(lambda y: y > 0, lambda y: ops.sqrt(y) * w - 2, x), (0, None))
    inputs = Tensor([1.0, 9.0]), Tensor(1.0)
    assert tg.grad(shrink, 1)(*inputs).item() == pytest.approx(1 + 1 + 3 / 2)
    assert tg.jvp(shrink, inputs, (ops.zeros(2), Tensor(1.0)))[1].tolist() == pytest.approx([1, 2.5])


def test_a_weight_that_is_written_gets_the_gradients_of_all_its_values(mode):
    weight = Parameter([1.0])

    def body(i, x):
        weight[0] = weight[0] + 1
        return x * weight

    for run in (lambda x: Fori(0, 2, body, x), lambda x: body(1, body(0, x))):
        weight.set_data(1.0)
        assert tg.grad(lambda x, run=run: run(x) * weight, None, weight)(Tensor([1.0])).item() == 9 + 6 + 6


def test_a_loop_without_turns_runs_none_of_its_body(mode):
    net = Net(lambda x, n: Fori(0, n, lambda i, y: y * ops.cholesky(-x) / ops.sqrt(x - 1), x))
    assert tg.grad(net)(ops.ones((1, 1)), Tensor(0)).item() == 1


def test_a_bound_that_the_other_one_s_dtype_cannot_hold(mode):
    assert Fori(Tensor(0, tg.int8), 300, lambda i, n: n + 1, 0).item() == 300


def test_a_loop_prints_in_its_place_before_a_branch(mode, capsys):
    def function(x):
        print("first")
        y = Fori(0, 1, lambda i, y: print("second") or y, x)
        return y if y > 0 else -y

    Net(function)(Tensor(1))
    assert capsys.readouterr().out == "first\nsecond\n"


@pytest.mark.parametrize("is_mapped", [False, True])
def test_the_pullback_of_a_loop_inside_another_loop(is_mapped, mode):
    def twice_pulled_back(x):
        pull_back = tg.vjp(lambda x: Fori(0, 2, lambda _, y: y.sin(), x), x)[1]
        return Fori(0, 2, lambda _, v: pull_back(v)[0], x)

    x = np.linspace(0.2, 1.4, 6).reshape(2, 3)
    got = Net(tg.vmap(twice_pulled_back) if is_mapped else twice_pulled_back)(Tensor(x))
    check(got, x * (np.cos(np.sin(x)) * np.cos(x)) ** 2, "float64")
