"""A Cell's precision, buffers and state dict, freezing, and copies."""

import copy
import pickle

import numpy as np
import pytest
from helpers import check, counting, uniform

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, nn, ops

X = uniform((2, 3))


class Scaled(nn.Cell):
    def __init__(self):
        super().__init__()
        self.scale = Parameter(Tensor([1.0001, 2, 3]))
        self.calls = Parameter(Tensor(4096.0), requires_grad=False)
        self.dense = nn.Dense(3, 2)
        self.register_buffer("last", ops.zeros((2, 3)))

    def construct(self, x):
        ops.assign_add(self.calls, 1)
        ops.assign(self.last, x)
        self.seen = x * self.scale
        return self.dense(self.seen)


def expected(net):
    return (X.astype(float) * [1.0001, 2, 3]) @ net.dense.weight.asnumpy().T + net.dense.bias.asnumpy()


def test_to_float(mode, device):
    net, x = Scaled(), Tensor(X)
    check(net(x), expected(net))
    check(net.to_float(tg.float16)(x), expected(net), "float16", scale=4)
    assert net.seen.dtype == tg.float16
    check(net.last, X.astype(np.float16))
    check(net.calls, 4098)  # float16 cannot count that far.
    gradient = tg.grad(net, None, net.dense.weight)(x)
    assert gradient.dtype == tg.float32
    np.testing.assert_allclose(gradient.asnumpy(), [X.sum(0) * [1, 2, 3]] * 2, atol=1e-2)
    check(net.scale, [1.0001, 2, 3])
    check(net.to_float(tg.float32)(x), expected(net))


def test_a_childs_own_precision_wins_and_a_new_child_inherits(mode):
    net, x = nn.SequentialCell(nn.Dense(3, 3), nn.Dense(3, 3).to_float(tg.float32)).to_float(tg.float16), Tensor(X)
    assert (net[0](x).dtype, net(x).dtype) == (tg.float16, tg.float32)
    net.append(nn.Dense(3, 3))
    for parameter in net.get_parameters():
        parameter.requires_grad = False
    assert net(x).dtype == tg.float16
    with pytest.raises(ValueError, match="dst_type"):
        net.to_float(tg.int32)


def test_to_float_keeps_one_plan_for_a_jitted_construct():
    class Jitted(nn.Dense):
        @tg.jit
        def construct(self, x):
            return super().construct(x)

    net = Jitted(3, 2).to_float(tg.float16)
    net(Tensor(X))
    net.weight.set_data(0)
    with counting() as grown:
        check(net(Tensor(X)), [net.bias.asnumpy()] * 2, "float16")
    assert not grown["traces"]


def test_freezing_is_noticed(mode):
    net = nn.Dense(3, 2)
    gradients = lambda: tg.grad(net, None, net.trainable_params())(Tensor(X))  # noqa: E731
    assert len(gradients()) == 2
    net.weight.requires_grad = False
    check(*gradients(), [2, 2])


def test_state_dict(mode):
    source, net = Scaled(), Scaled()
    source.register_buffer("scratch", ops.ones(1), persistent=False)
    source(Tensor(X))
    net(Tensor(X * 2))
    state = source.state_dict()
    assert list(state) == ["scale", "calls", "last", "dense.weight", "dense.bias"]
    assert [name for name, _ in source.named_buffers()] == ["last", "scratch"]
    for bad in ({"dense.bias": ops.ones(5)}, {"other": ops.ones(1)}):
        with pytest.raises(RuntimeError, match=next(iter(bad))):
            net.load_state_dict(state | bad)
    check(net.last, X * 2)
    assert net.load_state_dict(state) == ([], [])
    check(net.last, X)
    check(net(Tensor(X)), expected(source))
    assert net.load_state_dict({"other": X}, strict=False) == (list(state), ["other"])


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net))])
def test_a_copy_has_its_own_weights(duplicate, mode):
    net, x = nn.SequentialCell(Scaled(), nn.Dropout()).to_float(tg.float16), Tensor(X)
    net(x)
    twin = duplicate(net)
    twin[0].scale.set_data(0)
    check(twin(x), [net[0].dense.bias.asnumpy()] * 2, "float16")
    check(net(x), expected(net[0]), "float16", scale=4)
    for other in (nn.LSTM(2, 2), nn.Transformer(2, 1, 1, 1, 2), nn.CrossEntropyLoss(), nn.EmbeddingLookup(2, 2)):
        assert list(duplicate(other).parameters_dict()) == list(other.parameters_dict())
