"""Reading and assigning by index, against NumPy."""

import numpy as np
import pytest
from helpers import Net, counting, finite_differences, uniform
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, nn, ops

SHAPE = (4, 3, 5)
MASK = uniform(SHAPE) > 0
INDICES = [
    np.s_[::-2, None, ..., 1],
    np.s_[[3, 0, 3]],
    np.s_[np.array(-1)],
    np.s_[:, np.array([[0, 2], [-1, 1]], np.int32)],
    np.s_[[0, 1], :, [4, -5]],
    np.s_[1, ::-1, np.array([4, 0], np.uint8)],
    np.s_[1:, [0, 1], 2],
    np.s_[:, [0, 1], ..., [1, 1]],
    np.s_[None, [[0], [1]], [0, 2], 1::3],
    np.s_[MASK],
    np.s_[:, MASK[0]],
    np.s_[MASK[:, 0, 0], 1],
    np.s_[True, 2],
    np.s_[False],
    np.s_[[]],
]


def as_tensors(index):
    parts = index if isinstance(index, tuple) else (index,)
    return tuple(Tensor(part) if isinstance(part, np.ndarray) else part for part in parts)


def assigned(x, index, value):
    x = x * 1
    x[index] = value
    return x


def compare(x, index):
    want = x[index]
    np.testing.assert_array_equal(Net(lambda x, i: x[i])(Tensor(x), as_tensors(index)).asnumpy(), want, strict=True)
    for value in (uniform(want.shape, seed=1), uniform(want.shape[-1:], seed=1), np.float32(7)):
        got = Net(assigned)(Tensor(x), as_tensors(index), Tensor(value))
        np.testing.assert_array_equal(got.asnumpy(), assigned(x, index, value), strict=True)


@pytest.mark.parametrize("index", INDICES, ids=range(len(INDICES)))
def test_reading_and_assigning(index, mode, device):
    compare(uniform(SHAPE), index)


@pytest.mark.parametrize("index", INDICES, ids=range(len(INDICES)))
def test_gradients(index, mode):
    x = uniform(SHAPE, dtype="float64")
    value, weights = uniform(x[index].shape, dtype="float64", seed=1), uniform(SHAPE, dtype="float64", seed=2)

    def loss(x, value, index=index, weights=weights):
        return (x[index] ** 3).sum() + (assigned(x, index, value) ** 2 * weights).sum()

    got = tg.grad(lambda x, value: loss(x, value, as_tensors(index), Tensor(weights)), (0, 1))(Tensor(x), Tensor(value))
    for one, other in zip(got, finite_differences(loss, [x, value]), strict=True):
        np.testing.assert_allclose(one.asnumpy(), other, rtol=1e-6, atol=1e-6)


bounds = st.none() | st.integers(-6, 6)
parts = st.one_of(
    st.integers(-3, 2),
    st.builds(slice, bounds, bounds, st.sampled_from([None, 1, -1, 2, -3])),
    st.sampled_from([None, Ellipsis, True, MASK[0, :, 0], MASK[:, :, 0], MASK[0, 0]]),
    st.lists(st.integers(-3, 2), min_size=1, max_size=2).map(np.array),
    st.lists(st.integers(-3, 2), min_size=1, max_size=3).map(lambda positions: np.array(positions)[:, None]),
)


@settings(max_examples=400, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(parts, max_size=4).map(tuple))
def test_any_index_does_what_it_does_in_numpy(index):
    x = uniform(SHAPE)
    try:
        x[index]
    except IndexError:
        with pytest.raises(IndexError):
            Tensor(x)[as_tensors(index)]
    else:
        compare(x, index)


@pytest.mark.parametrize("count", [3, 5000])
@pytest.mark.parametrize("bad", [4, -5, 2**40, np.iinfo(np.int64).min])
def test_an_index_out_of_range_is_named_and_changes_nothing(bad, count, mode, device):
    class Writer(nn.Cell):
        def __init__(self):
            super().__init__()
            self.table = Parameter(np.zeros((4, 2), np.float32))

        def construct(self, index):
            self.table[index] = 1.0

    if device == "GPU":  # Three blocks. One thread takes the repeats in turn, which is slow in the emulator.
        count = min(count, 600)
    net, index = Writer(), np.ones(count, np.int64)
    index[-1] = bad
    for call in (net, Net(lambda i: net.table[i])):
        with pytest.raises(IndexError, match=rf"index {bad} is out of range for axis 0 of shape \(4, 2\)"):
            call(Tensor(index))
    assert not net.table.asnumpy().any()
    net(Tensor(np.ones(count, np.int64)))
    assert net.table.asnumpy()[:, 0].tolist() == [0, 1, 0, 0]


def test_a_huge_unsigned_index_does_not_wrap(mode):
    with pytest.raises(IndexError, match=str(2**64 - 1)):
        Net(lambda x, i: x[i])(ops.arange(3), Tensor(np.array([2**64 - 1], np.uint64)))


@pytest.mark.parametrize(
    ("index", "error", "message"),
    [
        (Tensor([0.0]), IndexError, "integers or bools, not float32"),
        (1.0, TypeError, "not float"),
        (Tensor([True, False]), IndexError, r"mask of shape \(2,\)"),
        (([0, 1], [0, 1, 2]), IndexError, "do not broadcast"),
        ((..., ...), IndexError, "only one"),
    ],
)
def test_bad_indices(index, error, message):
    with pytest.raises(error, match=message):
        ops.ones(SHAPE)[index]
    with pytest.raises(error, match=message):
        ops.ones(SHAPE)[index] = 0


def test_a_value_that_does_not_fit():
    with pytest.raises(ValueError, match=r"cannot write shape \(2,\) into shape \(3, 5\)"):
        ops.ones(SHAPE)[0] = ops.ones(2)


def test_assignment_changes_the_tensor_and_no_array_that_was_taken_from_it(mode):
    def fill(x):
        x[1:] += 1
        x[0] = 2.9

    x = Tensor([0, 1, 2])
    held, earlier = x.asnumpy(), x[:]
    Net(fill)(x)
    assert (x.tolist(), held.tolist(), earlier.tolist()) == ([2, 2, 3], [0, 1, 2], [0, 1, 2])


def test_other_indices_and_masks_of_one_value_cost_no_trace(graph_mode):
    def function(x, index):
        x = x[index]
        x[x > 2] = 0
        return x

    net = Net(function)
    with counting() as grown:
        results = [net(ops.arange(5), Tensor(index)).tolist() for index in ([0, 1], [4, 2], [3, 4])]
    assert (results, grown["traces"]) == ([[0, 1], [0, 2], [0, 0]], 1)
