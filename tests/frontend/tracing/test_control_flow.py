"""Python's own control flow on tensor values, which graph mode follows with guards."""

import io
import sys
import threading

import numpy as np
import pytest
from helpers import Net, check, counting, uniform

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, nn, ops
from tensorgraph.frontend.jit import compiled


def collatz(n, x):
    steps = 0
    while n != 1:
        steps += 1
        if n % 2 == 0:
            n = n // 2
            continue
        if steps > 12:
            break
        n, x = 3 * n + 1, x * 1.5
    return x * x * steps


def power(x, n):
    return x * 0 + 1 if n <= 0 else x * power(x, n - 1)


def test_loops_branches_and_recursion_with_gradients(mode, device):
    net, recursive = Net(collatz), Net(power)
    for n in (6, 1, 7, 3, 6, 7):
        check(net(Tensor(n), Tensor(2.0)), collatz(n, 2.0))
        check(tg.grad(net, 1)(Tensor(n), Tensor(2.0)), collatz(n, 2.0))  # x * d(c x^2)/dx / 2, at x = 2.
        check(tg.grad(recursive)(Tensor(1.5), Tensor(n)), n * 1.5 ** (n - 1))


def test_a_path_is_traced_once(graph_mode):
    net = Net(collatz)
    for n in range(1, 9):
        net(Tensor(n), Tensor(1.0))
    with counting() as grown:
        for n in range(8, 0, -1):
            check(net(Tensor(n), Tensor(3.0)), collatz(n, 3.0))
    assert (grown["traces"], grown["compiles"]) == (0, 0)


def test_a_branch_depends_on_the_truth_and_a_count_on_the_whole_part(graph_mode):
    net = Net(lambda x: x * int(x) if x else x)
    with counting() as grown:
        assert [net(Tensor(x)).item() for x in (2.25, 2.5, 2.75)] == [4.5, 5.0, 5.5]
    assert grown["traces"] == 1


def test_a_thousand_turns_share_their_machine_code(graph_mode):
    def decay(x, limit):
        turns = Tensor(0)
        while turns < limit:
            x, turns = x * 0.999, turns + 1
        return x

    gradient = tg.grad(Net(decay))
    for limit in (1000, 1001, 3):
        with counting() as grown:
            got = gradient(Tensor(np.ones(4)), Tensor(limit))
        np.testing.assert_allclose(got.asnumpy(), 0.999**limit, rtol=1e-12)
        assert grown["compiles"] < 12
        assert grown["launches"] < 3 * limit + 10


class Guarded(nn.Cell):
    def __init__(self):
        super().__init__()
        self.count = Parameter(0)

    def construct(self, x, table, index):
        self.count += 1
        if x > 0:
            self.count += 10
            return ops.log(x) * table[index]
        if x < -5:
            raise ValueError("too small")
        return x * 2


def test_a_branch_not_taken_does_nothing(mode, device):
    net, table = Guarded(), Tensor([3.0])
    gradient = tg.grad(net)
    check(gradient(Tensor(2.0), table, Tensor(0)), 1.5)
    check(gradient(Tensor(0.0), table, Tensor(99)), 2.0)
    assert net.count.item() == 12


def test_a_call_that_raises_writes_nothing(graph_mode):
    net, table = Guarded(), Tensor([3.0])
    for _ in range(2):
        with pytest.raises(ValueError, match="too small"):
            net(Tensor(-9.0), table, Tensor(0))
        with pytest.raises(IndexError, match="index 7"):
            net(Tensor(1.0), table, Tensor(7))
    assert net.count.item() == 0


def test_a_bad_index_ends_a_loop_that_would_never_find_its_value(mode):
    def find(values):
        place = Tensor(0)
        while values[place] != 5:
            place += 1
        return place

    net = Net(find)
    assert net(Tensor([1, 5, 2])).item() == 1
    with pytest.raises(IndexError, match="index 3"):
        net(Tensor([1, 2, 3]))


def test_a_new_path_gets_values_that_the_old_ones_dropped_or_never_computed(graph_mode, device):
    def function(x, m):
        early, unused = m.exp(x), m.sin(x)
        total = early.sum()
        for limit in (1, 5, 25):
            if total < limit:
                return total * limit
        return early + unused

    net = Net(function)
    for value in (-3, 0, 1, 4, -3, 4, 0):
        x = np.full(3, value, np.float32)
        check(net(Tensor(x), ops), function(x.astype(float), np))


def test_state_that_only_one_branch_reads_is_watched(graph_mode):
    class Scaled(nn.Cell):
        scale, shift = 2.0, Tensor(1.0)

        def construct(self, x, rate):
            return x * rate if x > 0 else x * self.scale * (rate + 1) + self.shift

    net = Scaled()
    for scale, shift, rate in [(2.0, 1.0, 0.5), (3.0, 1.0, 0.25), (3.0, 5.0, 0.125), (2.0, 7.0, 4.0)]:
        net.scale, net.shift = scale, Tensor(shift)
        assert net(Tensor(1.0), rate).item() == rate
        assert net(Tensor(-1.0), rate).item() == shift - scale * (rate + 1)


def test_a_tensor_picks_among_layers_and_counts_turns(mode):
    layers = [ops.exp, ops.neg, ops.square]
    net = Net(lambda x, which, count: sum(layers[which](x) for _ in range(count)))
    for which, count, want in [(1, 2, -6.0), (2, 3, 27.0), (1, 3, -9.0)]:
        check(net(Tensor(3.0), Tensor(which), Tensor(count)), want)


def test_a_function_that_keeps_missing_warns_once_and_stays_right(graph_mode):
    total = Parameter(0.0)

    def function(x):
        ops.assign_add(total, 1)
        return x + 1 / x.item()

    net = Net(function)
    with pytest.warns(UserWarning, match="operator by operator") as caught, counting() as grown:
        for number in range(1, 200):
            check(net(Tensor(float(number))), number + 1 / number)
    assert (len(caught), caught[0].filename) == (1, __file__)
    assert grown["traces"] < 110
    with pytest.raises(ZeroDivisionError):
        net(Tensor(0.0))
    assert total.item() == 199


def test_old_paths_are_evicted(graph_mode, monkeypatch):
    monkeypatch.setattr(compiled, "_MAX_SIDE_TRACES", 2)
    net = Net(lambda x: x * int(x))
    with counting() as grown:
        assert [net(Tensor(n)).item() for n in (1, 2, 3, 4, 4, 3, 1, 2)] == [1, 4, 9, 16, 16, 9, 1, 4]
    assert grown["traces"] == 5


def test_threads_share_the_paths(graph_mode):
    net, results = Net(collatz), {}

    def work(first):
        results[first] = [net(Tensor(n % 9 + 1), Tensor(1.0)).item() for n in range(first, first + 18)]

    threads = [threading.Thread(target=work, args=(first,)) for first in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {first: [collatz(n % 9 + 1, 1.0) for n in range(first, first + 18)] for first in range(4)}


def test_writes_happen_in_program_order(mode, device):
    class Ordered(nn.Cell):
        def __init__(self):
            super().__init__()
            self.p = Parameter(Tensor([1.0, 2.0]))

        def construct(self, x):
            first = self.p + 0
            ops.ScatterAdd()(self.p, Tensor([0, 0]), x)
            second = ops.depend(self.p * 1, first)
            self.p = self.p * 2
            self.p[1] = 0
            return first, second, self.p

    net = Ordered()
    assert [y.tolist() for y in net(Tensor([1.0, 2.0]))] == [[1, 2], [4, 2], [8, 0]]
    assert [y.tolist() for y in net(Tensor([1.0, 2.0]))] == [[8, 0], [11, 0], [22, 0]]


def test_printing_happens_on_every_call_once_and_in_order(mode, device, capsys):
    def function(x):
        print("x is", x, f"{x.sum():.1f}", sep="|")
        if x.sum() > 0:
            ops.Print()("positive", x * 2)
        print((x[0],), file=sys.stderr)
        return x

    net = Net(function)
    for values in ([1, 2], [-1, -2], [3, 4], [-3, -4]):
        net(Tensor(values))
        x = np.array(values)
        positive = f"positive\nTensor(shape=[2], dtype=Int64, value= {x * 2})\n" * (values[0] > 0)
        out, err = capsys.readouterr()
        assert out == f"x is|{x}|{x.sum():.1f}\n{positive}"
        assert err == f"(Tensor(shape=[], dtype=Int64, value= {x[0]}),)\n"


def test_what_is_printed_before_an_error_is_seen_and_nothing_after(mode):
    def function(x, index, file):
        print(x, file=file)
        print(x[index], file=file)
        raise KeyError

    for index, error, text in [(0, KeyError, "[7]\n7\n"), (1, IndexError, "[7]\n")]:
        with pytest.raises(error):
            Net(function)(Tensor([7]), Tensor(index), file := io.StringIO())
        assert file.getvalue() == text


def test_shapes_that_depend_on_data(mode, device):
    net = Net(lambda x: (ops.masked_select(x, x > 0) ** 2).sum() * ops.nonzero(x > 1).shape[0])
    for seed in range(3):
        x = uniform(9, seed=seed)
        check(tg.grad(net)(Tensor(x)), 2.0 * x * (x > 0) * (x > 1).sum())


def test_a_python_function_runs_on_every_call(mode, device):
    seen = []
    record = ops.PyFunc(lambda x: seen.append(x.tolist()) or x + 1, [tg.int64], [(2,)], [tg.int64], [(2,)])
    net = Net(lambda x: record(x * 2)[0] * 10)
    assert [net(Tensor([n, 1])).tolist() for n in (1, 2)] == [[30, 30], [50, 30]]
    assert seen == [[2, 2], [4, 2]]


def test_set_inputs(mode):
    class Sum(nn.Cell):
        def construct(self, x, y):
            return x.sum() + y

    net = Sum()
    net.set_inputs(Tensor(shape=[None, 2], dtype=tg.float32), Tensor(0.0))
    assert [net(ops.ones((rows, 2)), Tensor(1.0)).item() for rows in (1, 5)] == [3, 11]
    with pytest.raises(ValueError, match=r"input 0 as of shape \(None, 2\), but it has shape \(2, 3\)"):
        net(ops.ones((2, 3)), Tensor(1.0))
    with pytest.raises(TypeError, match="input 1 as a Tensor of Float32, but it is Int64"):
        net(ops.ones((1, 2)), Tensor(1))
    net.set_inputs(x=Tensor(shape=[None], dtype=tg.float32))
    with pytest.raises(ValueError, match="input x"):
        net(ops.ones((1, 2)), Tensor(1.0))
    with pytest.raises(ValueError, match="do not suit"):
        net.set_inputs(Tensor(0.0))
    with pytest.raises(RuntimeError, match="only describes an input"):
        net.get_inputs()[0] + 1


def test_an_error_s_message_has_the_values(mode):
    def function(x):
        raise ValueError(f"{x * 2} is {x.sum():.1f}")

    with pytest.raises(ValueError, match=r"^\[2 4\] is 3.0$"):
        Net(function)(Tensor([1, 2]))


def test_assigning_to_a_tensor_that_is_passed_twice_shows_in_both(graph_mode):
    net, x = Net(lambda a, b: a.__setitem__(0, 5) or b * 1), Tensor([1, 2])
    assert net(x, x).tolist() == [5, 2]
    x = Tensor([1, 2])
    assert (net(x, Tensor([3, 4])).tolist(), x.tolist()) == ([3, 4], [5, 2])
