"""Gradients from a tape's entries: one at a time, as a plan, and turned into primitives."""

import weakref

import numpy as np
import pytest
from helpers import check, counting, finite_differences, samples, uniform

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, nn, ops
from tensorgraph.frontend.eager import backward

pytestmark = pytest.mark.usefixtures("cached_calls")


def attention(x, w, library=ops):
    """A function with a transpose, a value that is used twice, a split, and a result that is never used."""
    first, second, _ = library.split(library.tanh(x @ w.T), *([2] if library is ops else [3]), 1)
    scores = library.exp(first @ second.T)
    return ((scores / scores.sum(1)[:, None]) @ first).sum() + (x * x).mean()


def check_attention(gradient_of, rows):
    arrays = samples((rows, 3), (6, 3), dtype="float64")
    wanted = finite_differences(lambda x, w: attention(x, w, np), arrays)
    for got, want in zip(gradient_of(*map(Tensor, arrays)), wanted, strict=True):
        np.testing.assert_allclose(got.asnumpy(), want, rtol=1e-6, atol=1e-7, strict=True)


def test_one_plan_serves_steps_of_all_sizes(eager_kernels, monkeypatch, device):
    built, build = [], backward._Plan._graph_for
    monkeypatch.setattr(backward._Plan, "_graph_for", lambda *args: built.append(1) or build(*args))
    for rows in (4, 5, 7):
        check_attention(tg.grad(attention, (0, 1)), rows)
    count = len(built)
    for rows in (9, 8, 11, 4):
        check_attention(tg.grad(attention, (0, 1)), rows)
    assert len(built) == count == 3


def test_a_small_step_is_right_before_and_after_it_gets_a_plan():
    for step in range(backward._RUNS_BEFORE_PLAN + 3):
        check_attention(tg.grad(attention, (0, 1)), 4)
        assert any(plan for _, plan, _ in backward._plans._known.values()) == (step >= backward._RUNS_BEFORE_PLAN)


def test_the_backward_pass_is_fused_across_operators(eager_kernels):
    x = Tensor(array := uniform((5, 7)))
    with counting() as forward:
        ops.tanh(ops.exp(ops.sin(x)) * 2)
    with counting() as both:
        gradient = tg.grad(lambda x, y: ops.tanh(ops.exp(ops.sin(x)) * 2), sens_param=True)(x, None, x)
    assert both["launches"] == forward["launches"] + 1
    inner = 2 * np.exp(np.sin(wide := array.astype(np.float64)))
    check(gradient, wide * inner * np.cos(wide) / np.cosh(inner) ** 2)


@pytest.mark.parametrize("way", ["recompute", "hook", "second order", "vmap"])
def test_entries_turn_into_primitives_where_a_transform_needs_them(way, in_numpy_and_as_kernels):
    def gradient_of(x, w):
        if way == "second order":  # The derivative of t * f(x) for t is f(x).
            return tg.grad(lambda x, w: tg.grad(lambda t: t * attention(x, w))(ops.ones((), x.dtype)), (0, 1))(x, w)
        functions = {
            "recompute": lambda x, w: tg.recompute(attention, x + 0, w),
            "hook": lambda x, w: attention(ops.HookBackward(lambda _: None)(x + 0), w),
            "vmap": lambda x, w: tg.vmap(attention, (0, None))((x + 0)[None], w + 0).sum(),
        }
        return tg.grad(functions[way], (0, 1))(x, w)

    for rows in (4, 5, 7):
        check_attention(gradient_of, rows)


def test_a_result_that_is_not_used_gives_no_nan(in_numpy_and_as_kernels):
    def first_half(x):
        return ops.sqrt(ops.unstack(ops.sqrt(x).reshape(2, 2))[0]).sum() + ops.std_mean(ops.ones_like(x) * x[0])[1]

    check(tg.grad(first_half)(Tensor([16.0, 1.0, 4.0, 9.0])), [1 + 1 / 32, 1 / 4, 0, 0])


def test_the_tape_keeps_only_what_the_gradient_needs():
    arrays = {}

    def function(x):
        for name, step in [("sum", lambda y: y + 1), ("tanh", ops.tanh), ("scaled", lambda y: y * 2), ("", ops.relu)]:
            x = step(x)
            arrays[name] = weakref.ref(x.asnumpy().base)
        assert [name for name, reference in arrays.items() if name and reference() is not None] == ["tanh"]
        return x

    check(tg.grad(function)(Tensor([0.0, -2.0])), [2 / np.cosh(1) ** 2, 0])


def test_gradients_share_no_memory(in_numpy_and_as_kernels):
    x, y, seed = map(Tensor, samples((3,), (3,), (3,)))
    for function in (ops.add, lambda x, y: (x + y).reshape(1, 3).reshape(3)):
        first, second = (each.asnumpy() for each in tg.grad(function, (0, 1), sens_param=True)(x, y, seed))
        np.testing.assert_array_equal([first, second], [seed.asnumpy()] * 2)
        assert not any(np.shares_memory(*pair) for pair in [(first, second), (first, seed), (second, seed)])


def test_a_weight_that_is_also_an_argument_and_one_that_is_written(in_numpy_and_as_kernels):
    weight, frozen = Parameter([2.0, 3.0], "weight"), Parameter([1.0, 1.0], "frozen", requires_grad=False)

    def function(x):
        before = x * weight * frozen
        ops.assign(weight, weight * 10)
        return before + weight * weight

    of_input, (of_weight, of_frozen) = tg.grad(function, 0, [weight, frozen])(weight)
    assert (of_input.tolist(), of_weight.tolist(), of_frozen.tolist()) == ([2, 3], [44, 66], [0, 0])


def test_an_operator_that_reads_the_weight_which_it_has_written():
    table = Parameter([[3.0, 4.0], [0.3, 0.4]])
    gradient = tg.grad(lambda: ops.embedding(Tensor([0, 0]), table, max_norm=1.0), None, table)()
    check(gradient, [[2, 2], [0, 0]])
    check(table, [[0.6, 0.8], [0.3, 0.4]])


def test_outputs_that_depend_on_nothing():
    check(tg.grad(lambda x: (ops.ones(2), x * x, ops.ones(3)))(Tensor([3.0])), [6])


def test_construct_runs_once_a_call_and_sees_values(eager_kernels, capsys):
    class Printing(nn.Cell):
        def construct(self, x):
            print((x * 2).tolist())
            return x * x

    gradient = tg.grad(Printing())
    assert [gradient(Tensor([float(n)])).item() for n in range(3)] == [0, 2, 4]
    assert capsys.readouterr().out.split() == ["[0.0]", "[2.0]", "[4.0]"]
