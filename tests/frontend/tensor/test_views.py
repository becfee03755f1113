"""Views, the warning about writes to copies, and the cost of assigning to a slice."""

import copy
import pickle
import tracemalloc
import warnings

import numpy as np
import pytest
from helpers import Net, check, uniform

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, ops
from tensorgraph.kernels.cpu.runtime import memory


@pytest.fixture
def views():
    tg.set_context(views=True)


MOVEMENTS = {
    "row": lambda x: x[1],
    "rows of rows": lambda x: x[::-1][1:, None][..., ::2],
    "transposed": lambda x: x.T[1:3],
    "swapped": lambda x: x.swapaxes(0, 2)[:, 1].T,
    "flat": lambda x: (x.view(-1) if isinstance(x, Tensor) else x.reshape(-1))[5:17:3],
}


@pytest.mark.parametrize("movement", MOVEMENTS)
def test_a_view_and_its_base_see_each_others_writes(movement, mode, views):
    def program(x):
        view, before = MOVEMENTS[movement](x), x * 1
        view[...] = view * 2 + 1
        x[1, 1] = -3
        return view * 1, before

    net = Net(program)
    for _ in range(2):
        x = Tensor(array := uniform((2, 3, 4)))
        for found, expected in zip((*net(x), x), (*program(array), array), strict=True):
            check(found, expected)


def test_gradients_pass_through_a_write_to_a_view(mode, views, device):
    def loss(x, y):
        table = x * x
        column = table.T[1]
        table[0][1:] = 3 * y
        column.mul_(column)
        return table.sum()

    x, y = uniform((2, 3)), uniform(2)
    of_x, of_y = tg.grad(loss, (0, 1))(Tensor(x), Tensor(y))
    check(of_x, [[2 * x[0, 0], 0, 0], [2 * x[1, 0], 4 * x[1, 1] ** 3, 2 * x[1, 2]]], scale=10)
    check(of_y, [18 * y[0], 3], scale=10)


def test_views_cross_the_edge_of_a_call(mode, views):
    weight = Parameter(ops.zeros((2, 2)))
    fill, row_of = Net(lambda part, x: part.add_(x).sum()), Net(lambda: weight[1])
    for number in range(1, 4):
        row = row_of()
        fill(weight.T[0], ops.ones(2))
        row[1] = number
        assert weight.tolist() == [[number, 0], [number, number]] and row.tolist() == [number, number]


def test_a_view_beside_its_base_runs_eagerly(graph_mode, views):
    net, x = Net(lambda whole, part: whole.add_(1).sum() + part.sum()), ops.zeros(3)
    with pytest.warns(UserWarning, match="in another way"):
        assert net(x, x[1:]).item() == 5


def test_copies_of_a_view_and_other_operators_results_are_no_views(views):
    x = ops.zeros((2, 2))
    for other in (x[0].copy(), copy.deepcopy(x[0]), pickle.loads(pickle.dumps(x[0])), x[[0]], ops.flip(x, (0,))):
        other[0] = 1
    assert not x.any()


def test_switching_views_reaches_a_compiled_function(graph_mode):
    net, x = Net(lambda x: x[0].add_(1) * 1), ops.zeros((1, 1))
    with pytest.warns(UserWarning, match="views"):
        net(x)
    tg.set_context(views=True)
    net(x)
    assert x.item() == 1
    with pytest.raises(ValueError, match="views must be True or False"):
        tg.set_context(views="yes")


def test_a_write_to_a_copy_warns_once_and_only_if_its_source_lives(mode):
    def lost(x):
        for row in range(2):
            x[row][0][1] = 1
        return x * 1

    def harmless(x):
        part, own = (x * 2)[0], x[0].copy()
        part[0] = own[0] = 1
        return part + own

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert not Net(lost)(ops.zeros((2, 2, 2))).any()
        Net(harmless)(ops.zeros((2, 2)))
    (warning,) = caught
    assert "x[i, j] = v" in str(warning.message) and "set_context(views=True)" in str(warning.message)
    assert warning.lineno == lost.__code__.co_firstlineno + 2


WRITES = {
    "row": lambda x, n, at: x.__setitem__(n, n),
    "from the row before": lambda x, n, at: x.__setitem__(n, x[n - 1] + 1),
    "plain copy": lambda x, n, at: x.__setitem__(n, x[0]),
    "box": lambda x, n, at: x.__setitem__((slice(n, n + 2), slice(None, None, -2)), 7),
    "by tensor": lambda x, n, at: x.__setitem__(at, x[0] + 2),
    "two in turn": lambda x, n, at: (x.__setitem__(n, 1), x.__setitem__(n + 1, x[n] * 3)),
}


@pytest.mark.parametrize("write", WRITES)
def test_an_assignment_works_in_place(write, mode):
    array = uniform((300, 200))
    table, net = Parameter(array.copy()), Net(lambda n, at: WRITES[write](table, n, at) and None)
    addresses = set()
    for number in range(2, 10):
        if number == 6:
            tracemalloc.start()
        net(number, Tensor([number]))
        WRITES[write](array, number, [number])
        addresses.add(table.asnumpy().ctypes.data if number > 4 else None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(addresses) == 2 and peak < table.nbytes / 2
    check(table, array)


def test_an_assignment_spares_an_array_that_the_user_holds(mode):
    table = Parameter(ops.zeros((3, 2)))
    net = Net(lambda x: table.__setitem__(1, x))
    for number in range(1, 7):
        held = table.asnumpy()
        net(Tensor(float(number)))
        assert (held[1, 0], table[1, 0].item()) == (number - 1, number)


def test_a_chain_of_assignments_to_an_intermediate_stores_it_once():
    def filled(x):
        table = ops.zeros((8, 1000))
        for row in range(1, 8):
            table[row] = table[row - 1] + x
        return table.sum(0)

    assert tg.explain(filled, ops.ones(1000)).intermediate_bytes < 1.5 * 32_000
    check(tg.jit(filled)(ops.ones(1000)), np.full(1000, 28))


def test_a_structured_loop_assigns_in_place(mode, monkeypatch):
    def step(number, carry):
        table, total = carry
        table = table.copy()
        table[number] = table[number - 1] + 1
        return table, total + table[0, 0]

    leases, lease = [], memory._take
    monkeypatch.setattr(memory, "_take", lambda size: leases.append(size) or lease(size))
    start = ops.zeros((50, 1000))
    table, _ = Net(lambda x: ops.ForiLoop()(1, 50, step, (x, Tensor(0.0))))(start)
    check(table, np.arange(50)[:, None] * np.ones(1000))
    assert len(leases) < 5 and not start.any()


def test_a_view_that_construct_stores_follows_its_base(mode, views):
    table = ops.zeros((3, 2))

    def step(row):
        net.last = table[row % 3]
        table[row % 3] += 1
        return net.last.sum()

    net = Net(step)
    for row in range(9):
        check(net(row), 2 * (row // 3 + 1))
        table[row % 3, 0] += 10
        check(net.last, [row // 3 + 11, row // 3 + 1])
        net.last[0] -= 10


def test_a_write_through_a_tensor_index_warns(views):
    table = ops.zeros((2, 2))
    row = table[Tensor(1)]
    with pytest.warns(UserWarning, match="index by an int"):
        row[0] = 5
    check(table, np.zeros((2, 2)))


def test_a_chain_of_subscripts_is_written_through_though_tensors_index_it(mode, views):
    def program(x, order):
        x = x * 1
        kept = x[order]
        x[order, order][:, 0] = 1.0
        x[order][0] *= 3
        x[1:][order[1]][order][1] = x[0, 1] * 5
        x[order] += 1
        kept[0] = 0
        return x

    start, order = uniform((2, 2, 2)), Tensor([1, 0])
    want = start.copy()
    want[[1, 0], [1, 0], 0] = 1
    want[1] *= 3
    want[1, 0] = want[0, 1] * 5
    check(Net(program)(Tensor(start), order), want + 1)
    check(tg.grad(program)(Tensor(start), order), [[[0, 1], [6, 6]], [[0, 0], [0, 3]]])


def test_a_compiled_view_of_a_view_sees_every_write():
    tg.set_context(views=True)
    base = ops.zeros((3, 4))
    middle = base.swapaxes(0, 1)
    view = tg.jit(lambda x: x[:1])(middle)
    for number in range(20):
        for _ in range(number % 4 + 1):  # The memory of the middle one's elements is freed, and comes again.
            middle[0] = middle[0] + 1
            middle.tolist()
        assert view.tolist() == [base[:, 0].tolist()]
