"""`ops.Custom`: an operator from a user's function."""

import numpy as np
import pytest
from helpers import Net, check, counting, samples, uniform, wide

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, ops


def first(*values):
    return values[0]


def scaled_sine():
    def bprop(x, y, out, dout):
        return dout * ops.cos(x) * y, (dout * ops.sin(x)).sum(axis=0)

    return ops.Custom(lambda x, y: np.sin(x) * y, first, first, "pyfunc", bprop)


def test_value_and_gradients(mode, device):
    operator, arrays = scaled_sine(), samples((3, 4), (4,))
    net, (x, y) = Net(lambda x, y: operator(x * 2, y) + 1), wide(arrays)
    check(net(*map(Tensor, arrays)), np.sin(2 * x) * y + 1)
    for_x, for_y = tg.grad(net, (0, 1))(*map(Tensor, arrays))
    check(for_x, 2 * np.cos(2 * x) * y)
    check(for_y, np.sin(2 * x).sum(axis=0))
    check(tg.grad(tg.grad(net))(*map(Tensor, arrays)), -4 * np.sin(2 * x) * y, scale=4)


def test_vmap_inside_and_outside_a_gradient_and_forward_mode(mode, device):
    net, arrays = Net(scaled_sine()), samples((3, 5, 4), (4,))
    (x, y), tensors = wide(arrays), tuple(map(Tensor, arrays))
    check(tg.vmap(net, (1, None), 1)(*tensors), np.sin(x) * y)
    check(tg.vmap(tg.grad(net, 1), (1, None))(*tensors), np.sin(x).sum(axis=0))
    check(tg.grad(tg.vmap(net, (1, None)), 1)(*tensors), np.sin(x).sum(axis=(0, 1)), scale=4)
    inputs = tensors[0][0], tensors[1]
    check(tg.jvp(net, inputs, tuple(map(ops.ones_like, inputs)))[1], np.cos(x[0]) * y + np.sin(x[0]))


def test_several_results_and_a_parameter(mode, device):
    def bprop(x, out, dout):
        return (ops.one_hot(out[1], x.shape[1]).astype(x.dtype) * dout[0][:, None],)

    largest = ops.Custom(
        lambda x: (x.max(axis=1), x.argmax(axis=1)), lambda x: (x[:1], x[:1]), lambda x: (x, tg.int32), bprop=bprop
    )
    weight = Parameter(array := uniform((3, 4)))
    values, places = Net(lambda: largest(weight))()
    check(values, array.max(axis=1))
    check(places, array.argmax(axis=1), "int32")
    check(tg.grad(Net(lambda: largest(weight)[0] * 3), None, weight)(), 3 * np.eye(4)[array.argmax(axis=1)])


def test_a_numba_function_with_a_signature(mode):
    import numba

    @numba.njit("float64(float32[::1])")
    def total(x):
        return x.sum()

    net, array = Net(ops.Custom(total, (), tg.float32)), uniform((2, 5))
    check(net(Tensor(array[0])), array[0].sum(dtype=float))
    check(tg.vmap(net)(Tensor(array)), array.sum(axis=1, dtype=float))


def test_the_function_reaches_no_tensors_memory(mode, device):
    kept = []

    def careless(x):
        x += 1
        kept.append(x)
        return x, x

    operator, x = ops.Custom(careless, ((3,), (3,)), (np.float32, np.float32)), Tensor([1.0, 2.0, 3.0])
    one, other, after = Net(lambda x: (*operator(x), x * 2))(x)
    kept[0][:] = 0
    for got, want in (x, [1, 2, 3]), (one, [2, 3, 4]), (other, [2, 3, 4]), (after, [2, 4, 6]):
        check(got, want)
    assert not np.shares_memory(one.asnumpy(), other.asnumpy())


def test_functions_that_differ_only_in_a_default_stay_apart(mode):
    operators = [ops.Custom(lambda x, *, k=k: x * k, first, first) for k in (2, 3)]
    check(Net(lambda x: operators[0](x) + operators[1](x))(Tensor([1.0])), [5])


def test_the_function_may_use_tensors_and_take_numbers(mode):
    operator = ops.Custom(
        lambda x, k: ops.exp(Tensor(x)) * Tensor(k), first, first, bprop=lambda x, k, y, d: (y * d, None)
    )
    net = Net(lambda x: operator(x, 2.0) if operator(x, 1.0).sum() > 0 else x)
    check(tg.grad(net)(Tensor([0.0, 1.0])), 2 * np.exp([0, 1]))


def test_effects_run_once_each_in_order(mode):
    seen = []
    note = ops.Custom(lambda x: seen.append(x.item()), (), ())
    marked = ops.Custom(lambda x: seen.append(-x.item()) or x, first, first).add_prim_attr("side_effect_io", True)

    def construct(x):
        note(x), marked(x), marked(x), note(x + 1)
        return x

    net = Net(construct)
    net(Tensor(1.0)), net(Tensor(5.0))
    assert seen == [1, -1, -1, 2, 5, -5, -5, 6]


def test_an_effect_before_a_branch_runs_once_also_while_that_is_traced(mode):
    draws, seen = iter([1.0, -2.0, 3.0, -4.0, 5.0, -6.0, 7.0, -8.0]), []
    draw = ops.Custom(lambda: next(draws), (), tg.float32).add_prim_attr("side_effect_hidden", True)
    note = ops.Custom(lambda x: seen.append(x.item()), (), ())

    def construct():
        note(y := draw())
        return y if y > 0 else -y

    net = Net(construct)
    assert [net().item() for _ in range(4)] == [1, 2, 3, 4]
    assert seen == [1, -2, 3, -4]


def test_an_operator_made_in_construct_is_traced_once_per_branch(graph_mode):
    def construct(x):
        y = ops.Custom(lambda x: x * 2, first, first)(x)
        return y + 1 if y.sum() > 0 else y - 1

    net = Net(construct)
    net(Tensor([1.0])), net(Tensor([-1.0]))
    with counting() as grown:
        for value in (2.0, -2.0, 3.0, -3.0):
            check(net(Tensor([value])), [2 * value + np.sign(value)])
    assert grown["traces"] == 0


@pytest.mark.parametrize(
    ("arguments", "kind", "message"),
    [
        ((np.sin, first, first, "aot"), ValueError, "Custom: func_type 'aot' is not supported"),
        ((np.sin, first, first, "pyfunc", None, {}), ValueError, "reg_info is not supported"),
        (("add.so:add", first, first), TypeError, "func must be a function"),
        ((np.sin, first, first, "pyfunc", 3), TypeError, "bprop must be a function"),
        ((np.sin, first), TypeError, "needs both out_shape and out_dtype"),
        ((np.sin, 3, first), TypeError, "out_shape must give a tuple or a list"),
        ((np.sin, (-1,), first), ValueError, r"cannot be \(-1,\)"),
        ((np.sin, first, np.datetime64), TypeError, "not supported"),
        ((np.sin, first, (tg.float32,) * 2), ValueError, "out_dtype gives 2 results"),
        ((np.sum, first, first), ValueError, r"Custom\(sum\) returned the shape \(\), where out_shape says \(3,\)"),
        ((np.sin, first, tg.int32), TypeError, "returned float32, where out_dtype says int32"),
        ((lambda x: None, first, first), TypeError, "returned NoneType"),
        ((lambda x: (x, x), first, first), ValueError, "returned 2 results, where out_dtype says 1"),
        ((lambda x: {}["mine"], first, first), KeyError, "mine"),
    ],
)
def test_errors(arguments, kind, message, mode):
    with pytest.raises(kind, match=message):
        tg.vmap(Net(ops.Custom(*arguments)))(ops.ones((2, 3)))


def test_gradient_errors(mode):
    with pytest.raises(NotImplementedError, match=r"Custom\(sin\).*has no gradient"):
        tg.grad(Net(ops.Custom(np.sin, first, first)))(ops.ones(3))
    with pytest.raises(ValueError, match=r"the bprop of Custom\(sin\) returned a gradient of shape \(2,\)"):
        tg.grad(Net(ops.Custom(np.sin, first, first, bprop=lambda x, out, dout: (dout[:2],))))(ops.ones(3))
