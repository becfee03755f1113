"""Kinds of fault that tensor compilers are known for. Sizes reach the vector loops, their tails and the threads."""

import numpy as np
import pytest
from helpers import Net, check, run_python, same_bits, samples, uniform

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, nn, ops

pytestmark = pytest.mark.usefixtures("mode")
SIZE = 140_009


def run(function, *arrays):
    return Net(function)(*map(Tensor, arrays))


def test_padding_is_not_computed_from_what_it_surrounds():
    x = uniform((211, 673))
    got = run(lambda x: ops.pad(1 / ops.sigmoid(x), (4, 1, 0, 2), value=-3.0).T[2:] + 1, x)
    check(got, np.pad(1 + np.exp(-x.astype(float)), ((0, 2), (4, 1)), constant_values=-3).T[2:] + 1)


@pytest.mark.parametrize(("wide", "narrow"), [("float64", "float32"), ("float64", "float16"), ("int64", "int8")])
def test_a_cast_there_and_back_loses_bits(wide, narrow):
    x = uniform(SIZE, -3000, 3000, wide)
    same_bits(run(lambda x: x - x.astype(narrow).astype(wide), x), x - x.astype(narrow).astype(wide))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_constants_keep_their_digits(dtype):
    x = uniform(SIZE, dtype=dtype)
    formula = lambda x: (x + 0.1) / 0.7071067811865476 * (2 / 7)  # noqa: E731
    same_bits(run(formula, x), formula(x))


def test_arguments_that_compare_equal():
    net, x = Net(lambda x, factor: x * factor), np.array([True, False])
    for factor, dtype in [(True, "bool"), (1.0, "float32"), (1, "int64"), (0.0, "float32"), (False, "bool")]:
        check(net(Tensor(x), factor), x * factor, dtype)
    same_bits(net(Tensor(x), -0.0), np.full(2, -0.0, np.float32))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
def test_narrow_integers_wrap_at_every_step(dtype):
    x, y = (array.astype(dtype) for array in samples(SIZE, SIZE, low=-40_000, high=40_000, dtype="int32"))
    formula = lambda x, y: (x * y // 3).astype("int64") + (x - y > x)  # noqa: E731
    same_bits(run(formula, x, y), formula(x, y))


def test_float16_statistics_whose_sums_overflow():
    x = uniform((3, SIZE), 20, 90, "float16")
    mean, deviation = run(lambda x: (x.mean(1), x.std(1)), x)
    check(mean, x.astype(float).mean(1), "float16")
    check(deviation, x.astype(float).std(1), "float16")


def test_nan_survives_minima_clipping_and_reductions():
    x = uniform((7, SIZE // 7))
    x[[0, 2, 6], [0, 9000, -1]] = np.nan
    got = run(lambda x: (ops.minimum(0.5, x), x.clip(-1, 1), ops.relu(x) + 0.0, x.amin(1), x.amax(0)), x)
    for one, want in zip(got, [np.minimum(0.5, x), x.clip(-1, 1), np.maximum(x, 0), x.min(1), x.max(0)], strict=True):
        same_bits(one, want)


@pytest.mark.parametrize("dtype", ["int16", "int64"])
def test_masked_lanes_do_not_divide_by_zero(dtype):
    x, divisors = uniform((SIZE // 3, 3), -500, 500, dtype), np.array([-1, 13, -4], dtype)
    quotient, remainder = run(lambda x, y: (x // y, x % y), x, divisors)
    same_bits(quotient, x // divisors)
    same_bits(remainder, x % divisors)


def test_gradients_through_empty_and_0d_tensors():
    function = Net(lambda empty, row, number: (empty @ row).sum() + number.prod() * number.amax() + row[:0].sum())
    gradients = tg.grad(function, (0, 1, 2))(ops.ones((0, 1)), ops.ones((1, 5)), Tensor(2.5))
    for got, want in zip(gradients, [np.zeros((0, 1)), np.zeros((1, 5)), 5], strict=True):
        check(got, want)


def test_assigning_a_reversed_view_of_the_target():
    def mirrored(x):
        x = x * 1
        x[:, ::-2] = x[::-1, ::2] + 1
        return x

    x = uniform((301, 499))
    same_bits(run(mirrored, x), mirrored(x))


def test_results_of_work_that_changes_nothing_share_no_memory():
    x = Tensor(data := uniform(40))
    results = Net(lambda x: (x / 1, x - 0, ops.neg(-x), x**1, ops.concat([x])))(x)
    for number, result in enumerate(results):
        result[number] = 9.0
    same_bits(x, data)
    for number, result in enumerate(results):
        same_bits(result, np.where(np.arange(40) == number, np.float32(9), data))


@pytest.mark.parametrize("view", [lambda x: x.T, lambda x: x[::-1], lambda x: x[:1] + x, lambda x: x @ x / 400])
def test_a_parameter_updated_from_another_view_of_itself(view):
    want = uniform((390, 390), dtype="float64")
    weight = Parameter(want)
    net = Net(lambda: ops.assign(weight, view(weight) - 0.25).sum())
    for _ in range(7):  # Later calls may overwrite the old value.
        net()
        want = view(want) - 0.25
    check(weight, want, "float64", scale=10)


def test_new_data_reaches_a_product_and_its_gradient():
    net, x = nn.Dense(70, 90, has_bias=False), uniform((30, 70))
    for weight in samples(*[(90, 70)] * 7):
        net.weight.set_data(Tensor(weight))
        check(net(Tensor(x)), x.astype(float) @ weight.T, scale=10)
        check(tg.grad(net)(Tensor(x)), np.tile(weight.astype(float).sum(0), (30, 1)), scale=10)


def test_derivatives_of_powers_at_zero():
    function, powers = Net(lambda x, y: x**y), Tensor([0.0, 1.0, 2.0, 5.0])
    check(tg.grad(function)(ops.zeros(4), powers), [0, 1, 0, 0])
    check(tg.grad(function, 1)(ops.zeros(3), powers[1:]), [0, 0, 0])
    check(tg.grad(tg.grad(Net(lambda x: x**0 + x**1 + x**2)))(Tensor(0.0)), 2)


def test_a_chain_deeper_than_the_stack():
    def chain(x):
        for _ in range(1500):
            x = (x * 1.001)[::-1]
        return x

    value, slope = tg.value_and_grad(Net(chain))(Tensor(x := uniform(5, dtype="float64")))
    check(value, x * 1.001**1500, "float64")
    check(slope, np.full(5, 1.001**1500), "float64")


def test_a_later_process_with_the_same_source_and_other_values(mode):
    code = f"""
        import os, tensorgraph as tg
        tg.set_context(mode={mode})
        reduce, number = getattr(tg.ops, os.environ["REDUCE"]), int(os.environ["NUMBER"])
        print(tg.jit(lambda x: reduce(x ** number))(tg.Tensor([2.0, 3.0])))
    """
    runs = [("amax", 2), ("amin", 3)] if mode == tg.GRAPH_MODE else [("amax", 3)]
    for name, number in runs:
        assert float(run_python(code=code, REDUCE=name, NUMBER=number)) == getattr(np, name)([2, 3]) ** number
