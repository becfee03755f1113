"""bprop, hooks and recomputation."""

import tracemalloc

import numpy as np
import pytest
from helpers import Net, check, samples

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, nn, ops


class Own(nn.Cell):
    def __init__(self, rule):
        super().__init__()
        self.rule, self.weight = rule, Parameter(2.0)

    def construct(self, x, y, power=1):
        return x * y**power * self.weight

    def bprop(self, x, y, power, out, dout):
        return self.rule(x, y, out, dout)


def linear(x, y, out, dout):
    return dout * x * 10, dout * out + ops.zeros_like(y), None


X, Y = Tensor([1.0, 2.0]), Tensor([3.0, 4.0])


def test_bprop_replaces_the_backward_pass(mode, device):
    own = Own(linear)
    (dx, dy), dweight = tg.grad(Net(lambda x, y: own(x, y=y) * 3), (0, 1), own.weight)(X, Y)
    assert (dx.tolist(), dy.tolist(), dweight.item()) == ([30, 60], [18, 48], 0)


def test_bprop_composes(mode):
    own = Own(linear)
    assert tg.grad(tg.grad(own))(X, Y).tolist() == [10, 10]
    assert tg.vmap(tg.grad(own))(X, Y).tolist() == [10, 20]
    assert tg.grad(tg.vmap(own, (0, None)), (0, 1))(X, Tensor(3.0))[1].item() == 18
    assert tg.jvp(own, (X, Y), (Y, X))[1].tolist() == [36, 112]
    assert tg.jacfwd(own)(X, Y).tolist() == tg.jacrev(own)(X, Y).tolist() == [[10, 0], [0, 20]]
    looped = Net(lambda x: ops.ForiLoop()(0, 2, lambda i, x: own(x, Y), x))
    assert tg.grad(looped)(X).tolist() == [600, 3200]


def test_under_vmap_a_bprop_sees_one_example(mode):
    own = Own(lambda x, y, out, dout: (dout / dout.sum(), None, None))
    assert tg.grad(tg.vmap(own))(ops.ones((3, 2)), ops.ones((3, 2))).tolist() == [[0.5, 0.5]] * 3


@pytest.mark.parametrize(
    ("rule", "want", "message"),
    [
        (lambda dout: dout.clamp(-0.5, 0.5), 0.5, "not linear"),
        (lambda dout: dout * dout, 1, "not linear"),
        (lambda dout: dout + 1, 2, "not linear"),
        (lambda dout: X * 0 + 3, 3, "not linear"),
        (lambda dout: ops.select(dout > 0, dout, dout * 2), 1, "not linear"),
        (lambda dout: ops.stop_gradient(dout), 1, "not linear"),
        (lambda dout: Tensor(dout.asnumpy() * 4), 4, "reads the value of dout"),
    ],
)
def test_forward_mode_refuses_a_bprop_that_it_cannot_transpose(rule, want, message, mode):
    own = Own(lambda x, y, out, dout: (rule(dout), dout, None))
    assert tg.grad(own)(X, Y).tolist() == [want] * 2
    with pytest.raises(TypeError, match=message):
        tg.jvp(own, (X, Y), (X, Y))


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda x, y, out, dout: (dout,), "must return 3 gradients"),
        (lambda *_: (ops.ones(3), None, None), r"shape \(3,\)"),
    ],
)
def test_a_bprop_that_returns_the_wrong_thing(rule, message, mode):
    with pytest.raises(ValueError, match=f"Own.bprop.*{message}"):
        tg.grad(Own(rule))(X, Y)


class Square(nn.Cell):
    def __init__(self):
        super().__init__()
        self.weight = Parameter(1.0)

    def construct(self, x):
        return x * x * self.weight


def test_forward_hooks_are_added_and_removed(mode):
    inner = Square()
    net = Net(lambda x: inner(x) + 1)
    assert net(X).tolist() == [2, 5]
    before = inner.register_forward_pre_hook(lambda cell, args: args[0] + 1)
    inner.register_forward_hook(lambda cell, args, output: output * 2)
    inner.register_forward_hook(lambda cell, args, kwargs, output: output - args[0], prepend=True, with_kwargs=True)
    assert net(X).tolist() == [5, 13]
    assert tg.grad(net)(X).tolist() == [6, 10]
    before.remove()
    assert net(X).tolist() == [1, 5]


def test_backward_hooks(mode, device):
    inner = Square()
    net = Net(lambda x: inner(x) * 3)
    inner.register_backward_pre_hook(lambda cell, grad_output: (grad_output[0] + 1,))
    hook = inner.register_backward_hook(lambda cell, grad_input, grad_output: (grad_input[0] + grad_output[0],))
    dx, dweight = tg.grad(net, 0, inner.weight)(X)
    assert (dx.tolist(), dweight.item()) == ([12, 20], 20)
    assert tg.grad(tg.vmap(net))(X).tolist() == tg.vmap(tg.grad(net))(X).tolist() == [12, 20]
    assert tg.jvp(net, X, ops.ones(2))[1].tolist() == [6, 12]
    hook.remove()
    assert tg.grad(net)(X).tolist() == [8, 16]


def test_a_hook_runs_on_every_call_though_only_weights_are_differentiated(mode, capsys):
    net = Square()
    net.register_backward_hook(lambda cell, grad_input, grad_output: print(grad_input[0], grad_output[0]))
    for x in (X, Y):
        tg.grad(net, None, net.weight)(x)
    assert capsys.readouterr().out == "[2. 4.] [1. 1.]\n[6. 8.] [1. 1.]\n"


def test_hooks_on_tensors(mode):
    clip, double = ops.InsertGradientOf(lambda g: g.clamp(0, 3)), ops.HookBackward(lambda g: g[0] * 2)
    net = Net(lambda x: clip(double(x)) ** 2)
    assert tg.grad(net)(X).tolist() == [4, 6]
    assert tg.jvp(net, X, ops.ones(2))[1].tolist() == [2, 4]


class Block(nn.Cell):
    def __init__(self, w):
        super().__init__()
        self.w, self.calls = Parameter(w), Parameter(0, requires_grad=False)

    def construct(self, x):
        self.calls += 1
        return ops.dropout(ops.tanh(x @ self.w), 0.25) @ self.w.T / 8 + x


def stack_of_blocks(recomputes, width, rows, depth=6):
    x, *weights = samples((rows, 4), *[(4, width)] * depth, low=-0.5, high=0.5)
    blocks = list(map(Block, weights))
    for block in blocks * recomputes:
        block.recompute()

    def loss(x):
        for block in blocks:
            x = block(x)
        return (x * x).sum()

    return tg.grad(loss, 0, [block.w for block in blocks]), Tensor(x), blocks


def test_recomputation_changes_no_gradient_draw_or_write(mode, device):
    results = []
    for recomputes in (False, True):
        gradient, x, blocks = stack_of_blocks(recomputes, 5, 3)
        tg.set_seed(1)
        dx, dweights = gradient(x)
        results.append([dx, *dweights])
        assert [block.calls.item() for block in blocks] == [1] * 6
    for plain, recomputed in zip(*results, strict=True):
        check(recomputed, plain.asnumpy())


def test_recomputation_has_second_derivatives(mode):
    net = Square()
    net.recompute()
    assert tg.jacfwd(tg.grad(lambda x: net(net(x))))(X).tolist() == [[12, 0], [0, 48]]


def test_recomputation_saves_memory():
    planned, peaks = [], []
    for recomputes in (False, True):
        gradient, x, _ = stack_of_blocks(recomputes, 200, 100, 20)
        planned.append(tg.explain(gradient, x).intermediate_bytes)
        tracemalloc.start()
        gradient(x)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert np.less([planned[1], peaks[1]], [0.6 * planned[0], 0.75 * peaks[0]]).all(), (planned, peaks)


@pytest.mark.parametrize("change", [nn.Cell.recompute, lambda cell: cell.register_backward_hook(lambda *_: None)])
def test_an_unused_output_leaks_no_nan_and_writes_to_arguments_are_kept(change, mode):
    def function(x):
        x[0] = x[0] * 5
        return x * 2, ops.sqrt(x - x)

    cell = Net(function)
    change(cell)
    assert tg.grad(lambda x: cell(y := x * 1)[0] + y)(X).tolist() == [15, 3]
