import itertools

import numpy as np
import pytest
from helpers import Net, check, counting, finite_differences, samples, uniform

import tensorgraph as tg
from tensorgraph import Parameter, ParameterTuple, Tensor, nn, ops
from tensorgraph.ops import composite as C
from tensorgraph.ops import operations as P

pytestmark = pytest.mark.usefixtures("device")

x, y, w, b, sens = (array.astype(np.float64) for array in samples(*[3] * 5))
X, Y, SENS = (Tensor(array, tg.float32) for array in (x, y, sens))


class Model(nn.Cell):
    def __init__(self):
        super().__init__()
        self.w, self.b = Parameter(w.astype(np.float32)), Parameter(b.astype(np.float32))

    def construct(self, x, y):
        return x * x * self.w + y * self.b


def check_tree(got, want):
    if isinstance(want, tuple):
        assert type(got) is tuple
        for one, other in zip(got, want, strict=True):
            check_tree(one, other)
    else:
        check(got, want)


@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize(("get_all", "get_by_list", "sens_param"), list(itertools.product([False, True], repeat=3)))
def test_grad_operation(get_all, get_by_list, sens_param, is_nested, mode):
    net, g = Model(), sens if sens_param else 1
    operation, weights = C.GradOperation(get_all, get_by_list, sens_param), ParameterTuple(net.trainable_params())
    gradient = Net(lambda *args: operation(net, weights)(*args)) if is_nested else operation(net, weights)
    inputs, of_weights = (2 * x * w * g, b * g), (x * x * g, y * g)
    want = [[inputs[0], of_weights], [inputs, (inputs, of_weights)]][get_all][get_by_list]
    check_tree(gradient(X, Y, *[SENS] * sens_param), want)


def test_grad_and_value_and_grad(mode):
    net = Model()
    weights, dx, dw = net.trainable_params(), 2 * x * w, (x * x, y)
    check_tree(tg.grad(net)(X, Y), dx)
    check_tree(tg.grad(net, (0,))(X, Y), dx)
    check_tree(ops.grad(net, (1, 0))(X, Y), (b, dx))
    check_tree(tg.grad(net, 0, weights)(X, Y), (dx, dw))
    check_tree(tg.grad(net, None, weights)(X, y=Y), dw)
    check_tree(tg.grad(net, None, net.b)(X, Y), y)
    check_tree(ops.grad(net, 1, True)(X, Y, SENS), b * sens)
    check_tree(tg.value_and_grad(net, None, weights)(X, Y), (x * x * w + y * b, dw))


def test_auxiliary_and_several_outputs(mode):
    def function(x):
        return x * x, x * 3, x + 1

    check_tree(tg.grad(function)(X), 2 * x + 4)
    check_tree(tg.grad(function, has_aux=True)(X), (2 * x, (3 * x, x + 1)))
    check_tree(tg.value_and_grad(function, has_aux=True)(X), ((x * x, 3 * x, x + 1), 2 * x))
    check_tree(C.GradOperation(sens_param=True)(function)(X, (SENS, Y, Tensor(2.0))), 2 * x * sens + 3 * y + 2)


def test_arguments_that_are_unused_repeated_nested_or_no_tensors(mode):
    every = C.GradOperation(get_all=True)
    check_tree(every(lambda x, y: x * 2)(X, Y), (np.full(3, 2), np.zeros(3)))
    check_tree(every(lambda x, y: x * y * y)(X, X), (x * x, 2 * x * x))
    check_tree(every(lambda k, pair: pair[0] * pair[1] * k)(2, (X, Y)), ((2 * y, 2 * x),))
    check_tree(every(lambda x: x * x)(Parameter(X)), (2 * x,))
    check(tg.grad(lambda table: table["a"] ** 2)({"a": X})["a"], 2 * x)
    assert every(lambda: X)() == C.GradOperation()(lambda k, x: k * x)(2.0, X) == ()


def test_integer_inputs_get_real_gradients(mode):
    of_integer, of_float = tg.grad(lambda x, y: x * y, (0, 1))(Tensor(3, tg.int32), Tensor(5.5))
    check(of_integer, 5, "int32")
    check(of_float, 3)
    check(tg.grad(lambda x: x * 0.75 + x * 0.75)(Tensor(3)), 1, "int64")
    check(tg.grad(lambda x: x.int() * x)(Tensor(2.5)), 2)


def test_freezing_is_noticed(mode):
    net = Model()
    gradient = tg.grad(net, None, net.trainable_params())
    for is_trained in (True, False, True):
        net.w.requires_grad = is_trained
        check_tree(gradient(X, Y), (x * x * is_trained, y))


def test_stop_gradient(mode):
    check(tg.grad(lambda x: x * ops.stop_gradient(x))(X), x)
    check(tg.grad(lambda x: x * P.StopGradient()((x, 1))[0])(X), x)


def test_any_order(mode):
    function, derivatives = (
        (lambda x: ops.sin(2 * x)),
        [2 * np.cos(2 * x), -4 * np.sin(2 * x), -8 * np.cos(2 * x), 16 * np.sin(2 * x)],
    )
    for want in derivatives:
        function = tg.grad(function)
        check(function(X), want, scale=16)


def test_inner_and_outer_variables_are_kept_apart(mode):
    check(tg.grad(lambda x: x * tg.grad(lambda y: x * y * y)(x))(X), 6 * x * x)


def test_penalty_on_an_input_gradient_reaches_the_weights(mode):
    net = Model()
    penalty = lambda x, y: (tg.grad(net)(x, y) ** 2).sum()  # noqa: E731
    check_tree(tg.grad(penalty, 0, net.trainable_params())(X, Y), (8 * x * w * w, (8 * x * x * w, np.zeros(3))))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: ops.softmax(x @ x.T)[::-1, ::2],
        lambda x: ops.layer_norm(ops.concat([x, x * x], 1), 8),
        lambda x: x.prod(1) + ops.softplus(x).prod() + x.amax(1) ** 3,
    ],
)
def test_second_derivatives_match_finite_differences(function, mode):
    point = uniform((3, 4), dtype="float64")
    point[0, :2] = 0
    first = tg.grad(lambda x: ops.sin(function(x)))
    size = lambda x: (first(x) ** 2).sum()  # noqa: E731
    (want,) = finite_differences(lambda x: float(Net(size)(Tensor(x))), [point])
    np.testing.assert_allclose(tg.grad(size)(Tensor(point)).asnumpy(), want, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(
    ("function", "at", "want"),
    [
        (lambda x: ops.maximum(x, 1), [0, 1, 2], [0, 0.5, 1]),
        (lambda x: ops.minimum(1, x), [0, 1, 2], [1, 0.5, 0]),
        (ops.amax, [2, 1, 2], [0.5, 0, 0.5]),
        (lambda x: ops.max(x, 0)[0], [2, 1, 2], [1, 0, 0]),
        (ops.relu, [0], [0]),
        (ops.abs, [0], [0]),
        (ops.relu6, [0, 6], [0, 1]),
        (ops.leaky_relu, [0], [0.6]),
        (ops.sqrt, [0], [np.inf]),
        (ops.prod, [0, 2, 3], [6, 0, 0]),
        (lambda x: x ** Tensor([0.0, 1.0, 2.0]), [0, 0, 0], [0, 1, 0]),
        (lambda x: Tensor(0.0) ** x, [2], [0]),
        (ops.sigmoid, [-200, 200], [0, 0]),
        (P.Softplus(), [-200, 0, 200], [0, 0.5, 1]),
        (ops.elu, [200], [1]),
        (ops.asinh, [0], [1]),
    ],
)
def test_ties_and_extremes(function, at, want, mode):
    check(tg.grad(function)(Tensor(at, tg.float32)), want)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_l2_loss_gradient_is_its_input(dtype, mode):
    array = uniform((2, 3), dtype=dtype)
    (got,) = Net(lambda x: C.GradOperation(get_all=True)(Net(P.L2Loss()))(x))(Tensor(array))
    np.testing.assert_array_equal(got.asnumpy(), array, strict=True)


def test_writes_inside_a_gradient_happen_once_and_pass_none(mode):
    weight = Parameter(Y)

    def function(x):
        before = x * weight
        ops.assign_add(weight, x)
        return before + weight * weight

    check_tree(tg.grad(function, 0, weight)(X), (y, x + 2 * (x + y)))
    check(weight, x + y)


def test_eager_gradient_runs_python_on_real_values():
    calls = []

    def function(x):
        calls.append(float(x))
        return x * x if x > 0 else -x

    with counting() as counts:
        check(tg.grad(function)(Tensor(3.0)), 6)
        check(tg.grad(function)(Tensor(-3.0)), -1)
    assert (calls, counts["traces"]) == ([3, -3], 0)


def test_gradients_share_no_memory(mode):
    one, other = tg.grad(ops.add, (0, 1))(X, Y)
    assert not np.shares_memory(one.asnumpy(), other.asnumpy())


def test_training_gives_the_same_weights_in_both_modes():
    def trained(mode):
        tg.set_context(mode=mode)
        net = Model()
        weights = net.trainable_params()

        def step(x, y):
            gradients = tg.grad(lambda: ((net(x, y) - 1) ** 2).mean(), None, weights)()
            for weight, gradient in zip(weights, gradients, strict=True):
                ops.assign_sub(weight, 0.1 * gradient)

        train = Net(step)
        for _ in range(20):
            train(X, Y)
        return net

    want_w, want_b = w, b
    for _ in range(20):
        error = (x * x * want_w + y * want_b - 1) * 2 / 3
        want_w, want_b = want_w - 0.1 * error * x * x, want_b - 0.1 * error * y
    for net in map(trained, (tg.GRAPH_MODE, tg.PYNATIVE_MODE)):
        check(net.w, want_w)
        check(net.b, want_b)


def test_arrays_count_as_tensors(mode):
    check_tree(tg.grad(ops.mul, (0, 1), sens_param=True)(X, Y.asnumpy(), SENS.asnumpy()), (y * sens, x * sens))


def test_gradient_passes_through_a_tensor_made_from_tensors(mode):
    check(tg.grad(lambda x: Tensor([[x[0], 1.0], [x[2], x[0]]]) * 2)(X), [4, 0, 2])


def test_results_are_not_tied_to_parameters_or_sens(mode):
    weight = Parameter(Y)
    (_, kept), _ = tg.value_and_grad(lambda x: (x, weight), has_aux=True)(X)
    weight.set_data(5)
    check(kept, y)
    assert not np.shares_memory(tg.grad(lambda x: x + 1, sens_param=True)(X, SENS).asnumpy(), SENS.asnumpy())


def test_a_sens_of_one_element_serves_any_output(mode):
    assert ops.GradOperation(sens_param=True)(ops.square)(Tensor(3.0), Tensor([2.0])).item() == 12
