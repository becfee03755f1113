"""Results inside `_no_grad` are constants, by whatever way they are computed."""

import numpy as np
import pytest
from helpers import check, uniform, wide

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, ops

BLOCKS = {
    "operators": lambda x: ops.softmax(x * 2).T[::-1],
    "attention": lambda x: ops.softmax(x @ x.T) @ x,
    "convolution": lambda x: ops.conv2d(x[None, None], x[None, None, :3, :3], pad_mode="same")[0, 0],
    "compiled": tg.jit(lambda x: x * x),
    "vmap": tg.vmap(ops.sin),
    "loop": lambda x: ops.ForiLoop()(0, 3, lambda _, y: y * x, x),
    "recomputed": lambda x: tg.recompute(tg.nn.Tanh(), x),
    "gradient": tg.grad(lambda x: (x**3).sum()),
}


@pytest.mark.parametrize("name", BLOCKS)
@pytest.mark.parametrize("is_cached", [False, True])
def test_a_block_is_a_constant_factor(name, is_cached, mode, request):
    if is_cached:
        request.getfixturevalue("cached_calls")

    def loss(x):
        y = x + 1
        with tg._no_grad():
            factor = BLOCKS[name](y)
        return (factor * y).sum()

    x = Tensor(uniform((24, 24)))
    factor = BLOCKS[name](x + 1).asnumpy()
    assert np.abs(factor).max() > 0.01
    check(tg.grad(loss)(x), factor, scale=10)


@pytest.mark.parametrize("twice", [lambda x: x * 2, tg.jit(lambda x: x * 2)], ids=["plain", "compiled"])
def test_a_view_passes_gradients_by_where_it_was_taken_not_where_it_is_read(twice, mode):
    tg.set_context(views=True)

    def loss(x):
        outside = x[:2]
        with tg._no_grad():
            assert outside.dtype == tg.float32
            inside = x[1:]
        return twice(outside).sum() + 10 * twice(inside).sum() + 100 * inside[:1].sum()

    check(tg.grad(loss)(Tensor([1.0, 2.0, 3.0])), [2, 2, 0])


def test_a_decorated_function_may_recur_and_raise(mode):
    weight = Parameter([2.0, 3.0])

    @tg._no_grad()
    def power(count):
        if count < 0:
            raise ValueError("negative")
        return weight * power(count - 1) if count else 1

    with pytest.raises(ValueError, match="negative"):
        power(-1)
    check(tg.grad(lambda: (power(2) * weight).sum(), None, weight)(), [4, 9])


def test_a_gradient_inside_works_as_usual(mode):
    x = uniform(5)
    with tg._no_grad():
        check(tg.grad(tg.grad(lambda x: x**3))(Tensor(x)), 6 * wide([x])[0])
