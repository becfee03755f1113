import copy
import pickle
from collections import OrderedDict

import numpy as np
import pytest
from helpers import check, uniform

import tensorgraph as tg
from tensorgraph import Tensor, nn

X = uniform((2, 4, 3, 4))


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def padded(*widths, **options):
    return lambda x: np.pad(x, [(0, 0)] * (4 - len(widths)) + list(widths), **options)


LAYERS = [
    (nn.ReLU(), lambda x: np.maximum(x, 0)),
    (nn.LeakyReLU(), lambda x: np.maximum(x, 0.2 * x)),
    (nn.PReLU(4, [0.0, 1.0, 2.0, 3.0]), lambda x: np.where(x > 0, x, x * np.arange(4).reshape(4, 1, 1))),
    (nn.ELU(0.5), lambda x: np.where(x > 0, x, np.expm1(x) / 2)),
    (nn.GELU(), lambda x: x / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3)))),
    (nn.GLU(1), lambda x: x[:, :2] * sigmoid(x[:, 2:])),
    (nn.Hardtanh(0, 1), lambda x: x.clip(0, 1)),
    (nn.Threshold(1, 7), lambda x: np.where(x > 1, x, 7)),
    (nn.Softmin(0), lambda x: softmax(-x, 0)),
    (nn.Softmax2d(), lambda x: softmax(x, 1)),
    (nn.Flatten(), lambda x: x.reshape(2, -1)),
    (nn.Unflatten(-1, (2, 2)), lambda x: x.reshape(2, 4, 3, 2, 2)),
    (nn.Identity(3), lambda x: x),
    (nn.Tril(), np.tril),
    (nn.Roll(1, 2), lambda x: np.roll(x, 1, 2)),
    (nn.Norm(1, True), lambda x: np.linalg.norm(x, axis=1, keepdims=True)),
    (nn.L1Regularizer(0.5), lambda x: np.abs(x).sum() / 2),
    (nn.Upsample((6, 4)), lambda x: x.repeat(2, 2)),
    (nn.Pad(((0, 0), (0, 0), (1, 0), (0, 2)), "SYMMETRIC"), padded((1, 0), (0, 2), mode="symmetric")),
    (nn.ConstantPad2d((1, 2, 0, 1), 3.0), padded((0, 1), (1, 2), constant_values=3)),
    (nn.ReflectionPad1d(2), padded((2, 2), mode="reflect")),
    (nn.ReplicationPad3d(1), padded((1, 1), (1, 1), (1, 1), mode="edge")),
    (nn.ZeroPad2d(1), padded((1, 1), (1, 1))),
    (nn.TimeDistributed(nn.Softmax(1), 1), lambda x: softmax(x, 2)),
    (nn.TimeDistributed(nn.Softmax(1), 2, 0), lambda x: softmax(x, 1)),
    (nn.TimeDistributed(nn.Softmax(1), 0, 1), lambda x: softmax(x, 2)),
    (nn.Dense(4, 1, "ones", 2, activation="tanh"), lambda x: np.tanh(x.sum(-1, keepdims=True) + 2)),
]


@pytest.mark.parametrize(("layer", "reference"), LAYERS, ids=[layer.cls_name for layer, _ in LAYERS])
def test_layer(mode, layer, reference):
    check(layer(Tensor(X)), reference(X.astype("float64")), scale=4)


@pytest.mark.parametrize("name", sorted(nn.layer.activation._BY_NAME))
def test_activation_by_name(name):
    assert nn.get_activation(name)(Tensor(X)).dtype == tg.float32


def test_layers_with_other_arguments(mode):
    check(nn.Range(1, 8, 3)(), [1, 4, 7], "int32")
    check(nn.OneHot(0, 2)(Tensor([1, 5])), [[0, 0], [1, 0]])
    check(nn.MatMul(True)(Tensor([[1.0], [2.0]]), Tensor([3.0, 4.0])), [11])
    check(nn.ClipByNorm(1)(Tensor([[3.0, 4.0], [0, 0]]), Tensor([1.0])), [[0.6, 0.8], [0, 0]])
    check(nn.ResizeBilinear()(Tensor([[[[0.0, 2.0]]]]), (1, 3), align_corners=True), [[[[0, 1, 2]]]])
    check(tg.grad(nn.ClipByNorm())(Tensor([0.0, 0.0]), Tensor([1.0])), [1, 1])


def test_dense_starts_uniform():
    dense = nn.Dense(100, 200)
    for parameter in dense.trainable_params():
        assert 0.09 < np.abs(parameter.asnumpy()).max() <= 0.1
    with pytest.raises(ValueError, match="shape"):
        nn.Dense(2, 3, Tensor(np.ones((2, 3))))
    with pytest.raises(KeyError, match="Dense"):
        nn.Dense(2, 3, activation="nothing")


def scale(factor):
    return nn.Dense(1, 1, factor, has_bias=False)


def names(cell):
    assert all(path == parameter.name for path, parameter in cell.parameters_and_names())
    return list(cell.parameters_dict())


def test_containers_name_their_parameters():
    net = nn.Cell()
    net.items, net.table = nn.CellList(), nn.CellDict({"a": scale(1)})
    net.chain = nn.SequentialCell(OrderedDict(first=scale(1), second=scale(2)))
    net.items += [scale(1), nn.PReLU()]
    net.items.insert(0, nn.ReLU())
    del net.items[1]
    net.table["b"] = net.table.pop("a")
    assert net.chain[1:][0] is net.chain.second
    expected = ["items.1.w", "table.b.weight", "chain.first.weight", "chain.second.weight"]
    assert names(net) == names(copy.deepcopy(net)) == names(pickle.loads(pickle.dumps(net))) == expected
    with pytest.raises(TypeError, match="holds Cells"):
        net.items.append(abs)
    with pytest.raises(IndexError, match="out of range"):
        net.items[2]


def test_changes_to_containers_are_noticed(mode):
    class Net(nn.Cell):
        def __init__(self):
            super().__init__()
            self.items, self.table = nn.CellList([scale(2), scale(3)]), nn.CellDict()
            self.chain = nn.SequentialCell()

        def construct(self, x, index):
            for cell in self.table.values():
                x = cell(x)
            return self.chain[:2](self.items[index](x))

    net, x = Net(), Tensor([1.0])
    check(net(x, Tensor(0)), [2])
    check(net(x, Tensor(-1)), [3])
    net.items.append(scale(5))
    check(net(x, Tensor(-1)), [5])
    net.table["a"] = scale(2)
    check(net(x, Tensor(-1)), [10])
    net.chain.append(scale(3))
    check(net(x, Tensor(-1)), [30])
    net.table.clear()
    net.chain[0].weight.set_data(4)
    check(net(x, Tensor(-1)), [20])


def test_pad_checks_its_widths():
    with pytest.raises(TypeError, match="pairs"):
        nn.Pad((0, 2))
    with pytest.raises(ValueError, match="at most 4"):
        nn.Pad(((0, 0),) * 5)
    with pytest.raises(ValueError, match="at least 0"):
        nn.Pad(((-1, 0),))(Tensor([1.0, 2.0]))


def test_the_gradient_reaches_layers_in_containers(mode):
    net = nn.SequentialCell(scale(2), nn.PReLU())
    for got, want in zip(tg.grad(net, None, net.trainable_params())(Tensor([-3.0])), ([[-0.75]], [-6]), strict=True):
        check(got, want)


def test_deleting_a_container_s_cell_by_its_name(mode):
    chain, x = nn.SequentialCell(OrderedDict(first=scale(2), second=scale(3))), Tensor([1.0])
    assert chain(x).item() == 6
    del chain.first
    assert (len(chain), chain(x).item()) == (1, 3)
