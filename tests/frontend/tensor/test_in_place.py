"""A plan overwrites a Parameter's memory only if nothing else can see it."""

import numpy as np
import pytest
from helpers import Net, check, uniform

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, ops

pytestmark = pytest.mark.usefixtures("graph_mode", "with_and_without_fast_calls")
START = uniform((150, 150))


def address(tensor):
    value = tensor._value
    return value.ctypes.data if isinstance(value, np.ndarray) else value.base.address


UPDATES = {
    "elementwise": (lambda w, x: w * 2 - x, True),
    "after a matmul": (lambda w, x: w - x @ x / 99, True),
    "after a reduction": (lambda w, x: w / abs(w).sum(), False),
    "of another element": (lambda w, x: w[::-1] + x, False),
    "transposed": (lambda w, x: w.T + w, False),
    "a factor": (lambda w, x: w @ x / 9 + w, None),
}


@pytest.mark.parametrize("name", UPDATES)
def test_updates(name, device):
    (update, is_in_place), weight, x = UPDATES[name], Parameter(START), uniform(START.shape, seed=1)
    want = START.astype(float)
    net = Net(lambda x: ops.depend(None, ops.assign(weight, update(weight, x))))
    for _ in range(3):
        before = address(weight)
        net(Tensor(x))
        want = update(want, x.astype(float))
    check(weight.value(), want, scale=20 * abs(want).max())
    assert not is_in_place or address(weight) == before


@pytest.mark.parametrize(
    "hold", [Tensor.asnumpy, Tensor, lambda w: w.reshape(-1), lambda w: w.asnumpy()[3:], Parameter.value]
)
def test_what_the_user_holds_never_changes(hold, device):
    weight = Parameter(START)
    net = Net(lambda: ops.depend(None, ops.assign_add(weight, 1)))
    net(), net()
    held = hold(weight)
    before = np.array(held)
    net(), net()
    np.testing.assert_array_equal(held, before)


def test_memory_that_another_library_owns_is_left_alone():
    memory = bytearray(START.tobytes())
    tensor = Tensor(Tensor.from_numpy(np.frombuffer(memory, np.float32)))
    net = tg.jit(lambda x: ops.depend(None, ops.assign_add(x, 1)))
    net(ops.zeros(START.size))
    net(tensor)
    assert bytes(memory) == START.tobytes()


def test_a_later_reader_sees_the_old_value_and_a_failed_check_changes_nothing(device):
    weight = Parameter(START)

    def step(index):
        old = weight.value()
        ops.assign_add(weight, 1)
        return (old @ weight)[index + 1]

    net = Net(step)
    for turn in range(3):
        check(net(Tensor(0)), ((START.astype(float) + turn) @ (START.astype(float) + turn + 1))[1], scale=500)
    with pytest.raises(IndexError):
        net(Tensor(999))
    check(weight.value(), START.astype(float) + 3)


@pytest.mark.parametrize("size", [5, 400_000], ids=["serial", "threaded"])
def test_a_failed_check_stops_the_kernels_before_they_overwrite(size):
    weight, ones, table = Parameter(np.zeros(size, np.float32)), ops.ones(size), ops.ones((7, 3))
    net = Net(lambda x, shift: ops.assign_add(weight, table[x.max().long() + shift].sum() + x) is None)
    for _ in range(3):
        before = address(weight)
        net(ones, Tensor(5))
    assert address(weight) == before
    with pytest.raises(IndexError, match="7"):
        net(ones, Tensor(6))
    np.testing.assert_array_equal(weight.asnumpy(), np.full(size, 12))


@pytest.mark.parametrize("hold", [Tensor.asnumpy, Tensor, lambda w: w.asnumpy()[1:]])
def test_a_small_array_that_the_user_holds_never_changes(hold):
    weight = Parameter(np.zeros(3, np.float32))
    net = Net(lambda: ops.depend(None, ops.assign_add(weight, 1)))
    held = [(net(), hold(weight))[1] for _ in range(4)]
    assert [float(each[-1]) for each in held] == [1, 2, 3, 4]
