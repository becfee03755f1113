"""vmap, forward mode and Jacobians, alone and composed."""

import numpy as np
import pytest
from helpers import Net, check, counting, samples, uniform

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, nn, ops


def test_vmap_axes(mode, device):
    x, y, w = samples((3, 4), (5, 3), (4, 5))

    def function(pair, w, scale=1):
        return {"product": pair[0] @ w * pair[1] * scale, "shared": w.sum()}, 7

    mapped = tg.vmap(function, ((0, -1), None), ({"product": 1, "shared": None}, 0))
    result, sevens = mapped((Tensor(x), Tensor(y)), Tensor(w), scale=2)
    check(result["product"], (x.astype(float) @ w * y.T * 2).T, scale=10)
    check(result["shared"], w.astype(float).sum(), scale=10)
    assert sevens.tolist() == [7, 7, 7]
    check(tg.vmap(tg.vmap(ops.mul, (None, 0)), (0, None))(Tensor(x[0]), Tensor(y[0])), np.outer(x[0], y[0]))


def test_vmap_runs_the_function_once_and_its_kernels_do_not_grow_with_the_batch():
    calls = []
    mapped = tg.vmap(lambda x: calls.append(1) or ops.softmax(x))
    mapped(ops.ones((50, 3)))
    assert len(calls) == 1
    assert len(tg.explain(tg.vmap(ops.softmax), ops.ones((50, 3))).kernels) == 1


def test_per_example_gradients(mode, device):
    (w, x), y = samples(3, (5, 3)), uniform(5, seed=3)
    weight = Parameter(w)
    gradient = tg.vmap(tg.grad(lambda x, y: ((x * weight).sum() - y) ** 2, None, weight))
    check(gradient(Tensor(x), Tensor(y)), 2 * (x.astype(float) @ w - y)[:, None] * x, scale=10)
    with counting() as grown:
        gradient(Tensor(x), Tensor(y))
    assert grown["traces"] == 0


def test_vmap_writes(mode):
    rows, count = Parameter(np.zeros((2, 3), np.float32)), Parameter(0)

    def function(row, x):
        ops.assign_add(count, 1)
        return ops.assign_add(row, x)

    for _ in range(2):
        tg.vmap(function, (1, 0))(rows, Tensor([1.0, 2.0, 3.0]))
    assert (rows.tolist(), count.item()) == ([[2, 4, 6]] * 2, 2)
    with pytest.raises(ValueError, match="each example writes"):
        tg.vmap(lambda x: ops.assign(count, x))(Tensor([1, 2], tg.int32))


def test_under_vmap_python_branches_only_on_what_the_examples_share(mode):
    mapped = tg.vmap(lambda x, flag: x if flag else -x, (0, None))
    assert [mapped(Tensor([1, 2]), Tensor(flag)).tolist() for flag in (True, False)] == [[1, 2], [-1, -2]]
    for function in (lambda x: x if x.sum() > 0 else -x, ops.nonzero, tg.vmap(lambda x: x.item())):
        with pytest.raises(TypeError, match=r"ops\.select"):
            tg.vmap(function)(ops.ones((2, 2)))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"in_axes": (0, 1)}, ValueError, r"extents \[2, 3\]"),
        ({"in_axes": None}, ValueError, "no argument is mapped"),
        ({"in_axes": (0,)}, ValueError, "does not match 2 values"),
        ({"in_axes": 2}, ValueError, "out of range"),
        ({"in_axes": 0.0}, TypeError, "ints and None"),
        ({"out_axes": None}, ValueError, "differs between the examples"),
    ],
)
def test_vmap_errors(options, error, message, mode):
    with pytest.raises(error, match=message):
        tg.vmap(ops.add, **options)(ops.ones((2, 3)), ops.ones((2, 3)))


def test_a_bad_index_of_one_example_is_named(mode):
    with pytest.raises(IndexError, match="index 5"):
        tg.vmap(lambda x, i: x[i])(ops.ones((2, 3)), Tensor([0, 5]))


def pair(x, y):
    return ops.sin(x) * y.sum(), y**3


X, Y = samples(2, 3, dtype="float64")
JACOBIAN = [
    [np.diag(np.cos(X)) * Y.sum(), np.outer(np.sin(X), np.ones(3))],
    [np.zeros((3, 2)), np.diag(3 * Y**2)],
]


@pytest.mark.parametrize("jacobian", [tg.jacfwd, tg.jacrev])
def test_jacobians(jacobian, mode, device):
    for row, wanted in zip(jacobian(pair, (0, 1))(Tensor(X), Tensor(Y)), JACOBIAN, strict=True):
        for block, want in zip(row, wanted, strict=True):
            check(block, want, "float64")
    block, aux = jacobian(pair, 1, has_aux=True)(Tensor(X), Tensor(Y))
    check(block, JACOBIAN[0][1], "float64")
    check(aux, Y**3, "float64")


@pytest.mark.parametrize("outer", [tg.jacfwd, tg.jacrev])
@pytest.mark.parametrize("inner", [tg.jacfwd, tg.jacrev, tg.grad])
def test_hessians(outer, inner, mode):
    want = np.outer(Y, Y) * 8 + np.eye(3) * 4 * (Y @ Y)
    hessian = outer(inner(lambda y: (y * y).sum() ** 2))
    check(hessian(Tensor(Y)), want, "float64", scale=10)
    check(tg.jit(tg.vmap(hessian))(Tensor(np.stack([Y, -Y]))), np.stack([want, want]), "float64", scale=10)


def test_products_with_the_jacobian(mode, device):
    inputs, v = (Tensor(X), Tensor(Y)), samples(2, 3, dtype="float64", low=0)
    vectors = tuple(map(Tensor, v))
    for _, tangents in (tg.jvp(pair, inputs, vectors), nn.Jvp(pair)(*inputs, vectors)):
        for tangent, row in zip(tangents, JACOBIAN, strict=True):
            check(tangent, row[0] @ v[0] + row[1] @ v[1], "float64")
    product = tg.vjp(pair, *inputs)[1]
    traced = Net(lambda x, y: tg.vjp(pair, x, y)[1](vectors))(*inputs)
    for found in (
        product(*vectors),
        product(vectors),
        traced,
        ops.vjp(pair, inputs, vectors)[1],
        nn.Vjp(pair)(*inputs, vectors)[1],
    ):
        for number, gradient in enumerate(found):
            check(gradient, v[0] @ JACOBIAN[0][number] + v[1] @ JACOBIAN[1][number], "float64")
    check(tg.vmap(tg.vjp(lambda y: y**3, inputs[1])[1])(Tensor(np.eye(3)))[0], JACOBIAN[1][1], "float64")


def test_vjp_keeps_the_weights_of_its_time(mode):
    weight = Parameter(3.0)
    _, product, aux = tg.vjp(lambda x: (x * weight, x + 1), Tensor(2.0), weights=[weight], has_aux=True)
    weight.set_data(100.0)
    assert (product(Tensor(1.0)), aux) == (((3,), (2,)), 3)


def test_higher_derivatives_along_a_curve(mode):
    # exp(2t + t^2) has the derivatives 2, 6 and 20 at 0.
    value, series = ops.jet(ops.exp, Tensor([0.0]), Tensor([[2.0], [2.0], [0.0]]))
    check(value, [1])
    check(series, [[2], [6], [20]])
    check(ops.derivative(ops.sin, Tensor(X), 3)[1], -np.cos(X), "float64")


def test_forward_value_and_grad_and_ids(mode):
    net = nn.Cell()
    net.weight = Parameter(3.0)
    net.construct = lambda x: x * net.weight
    assert nn.ForwardValueAndGrad(net, net.trainable_params(), True, True)(Tensor(2.0)) == (6, ((3,), (2,)))
    found = tg.grad(net, 0, net.trainable_params(), return_ids=True)(Tensor(2.0))
    assert found == ((0, 3), (("weight", 2),))
    assert (tg.get_grad(found, 0), tg.get_grad(found, net.weight)) == (3, 2)
    with pytest.raises(RuntimeError, match="no gradient for 1"):
        tg.get_grad(found, 1)


def test_tangents_in_a_dict_go_by_key(mode):
    inputs, v = {"a": Tensor(1.0), "b": Tensor(1.0)}, {"b": Tensor(1.0), "a": Tensor(0.0)}
    assert tg.jvp(lambda d: d["a"] + 10 * d["b"], inputs, v)[1] == 10
