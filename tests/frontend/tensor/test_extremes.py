"""`x.max(1)` is a pair where one is expected, and its values wherever a tensor is."""

import copy
import pickle

import numpy as np
import pytest
from helpers import Net, check, uniform

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, nn, ops
from tensorgraph import numpy as mnp

X = uniform((3, 4, 3))
LARGEST, Y = X.max(1).astype(np.float64), uniform((3, 3), seed=1)


def written(y, value):
    y = y * 1
    y[:] = value
    return y


USES = [
    (lambda m, y: y + m, Y + LARGEST),
    (lambda m, y: m + y, Y + LARGEST),
    (lambda m, y: Y - m, Y - LARGEST),
    (lambda m, y: 2 * m * 2 + m + m, 6 * LARGEST),
    (lambda m, y: -(abs(m) ** 2), -(LARGEST**2)),
    (lambda m, y: m @ y / m, LARGEST @ Y / LARGEST),
    (lambda m, y: ops.where((m > y) & (m == m), m, y), np.maximum(LARGEST, Y)),
    (lambda m, y: m.T.sum(0), LARGEST.sum(1)),
    (lambda m, y: m[:, 1] + m[2] + m[..., 0], LARGEST[:, 1] + LARGEST[2] + LARGEST[:, 0]),
    (lambda m, y: ops.concat([m, y]), np.concatenate([LARGEST, Y])),
    (lambda m, y: Tensor([m, y]), np.stack([LARGEST, Y])),
    (lambda m, y: Tensor(m) + mnp.asarray(m) + mnp.add(m, 0), 3 * LARGEST),
    (lambda m, y: ops.einsum("ii->i", m), LARGEST.diagonal()),
    (lambda m, y: ops.clip_by_global_norm(m, 1.0), LARGEST / np.linalg.norm(LARGEST)),
    (lambda m, y: nn.Flatten()(nn.Softmax(0)(m)), np.exp(LARGEST) / np.exp(LARGEST).sum(0)),
    (lambda m, y: written(y, m), LARGEST),
]


@pytest.mark.parametrize(("use", "expected"), USES)
def test_it_serves_as_its_values(use, expected, mode):
    check(Net(lambda x, y: use(x.max(1), y))(Tensor(X), Tensor(Y)), expected, scale=5)
    check(Net(use)(Net(lambda x: x.max(dim=1))(Tensor(X)), Tensor(Y)), expected, scale=5)


def test_it_stays_a_pair(mode):
    pair = Net(lambda x: x.min(1, True))(Tensor(X))
    assert isinstance(pair, tuple)
    assert (len(pair), len((pair[0],) + pair), len(pair + ())) == (2, 3, 2)  # noqa: RUF005
    for values, positions in (
        pair,
        (pair[0], pair[1]),
        (pair[-2], pair[np.int64(1)]),
        pickle.loads(pickle.dumps(pair)),
    ):
        check(values, X.min(1, keepdims=True))
        check(positions, X.argmin(1, keepdims=True), "int64")
    assert type(Tensor(X).max(1, return_indices=True)) is tuple


def test_it_serves_python_and_numpy():
    peak = Tensor([1.0, 2.5, 2.0]).max(0)
    assert (float(peak), int(peak), f"{peak:.2f}", peak.item(), peak.shape) == (2.5, 2, "2.50", 2.5, ())
    assert not Tensor([0.0, -1.0]).max(0)
    pair = copy.deepcopy(Tensor(X).max(1))
    for array in (np.asarray(pair), np.concatenate([pair]), np.maximum(pair, -9), Parameter(pair).asnumpy()):
        np.testing.assert_array_equal(array, LARGEST)
    assert np.sum(pair) == pytest.approx(LARGEST.sum())
    assert ops.is_tensor(pair)


def test_it_is_one_index_and_not_two(mode):
    numbers = Tensor([[0, 2], [1, 0]])
    check(Net(lambda y, numbers: y[numbers.max(1)])(Tensor(Y), numbers), Y[[2, 1]])


def test_its_gradient_takes_one_sens_or_a_pair(mode):
    gradient = ops.GradOperation(sens_param=True)(Net(lambda x: x.max(1)))
    for sens in Tensor(Y), (Tensor(Y), ops.zeros((3, 3), tg.int64)):
        check(gradient(Tensor(X), sens), (LARGEST[:, None] == X) * Y[:, None])
    check(tg.vjp(lambda x: x.max(1), Tensor(X))[1](Tensor(Y))[0], (LARGEST[:, None] == X) * Y[:, None])
    check(tg.grad(Net(lambda m: m * m))(Tensor(X).max(1)) * 1, 2 * LARGEST)
