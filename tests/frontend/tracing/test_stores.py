"""What a function stores into Python's objects takes effect on every call, in both modes."""

import dataclasses
import functools
import itertools
import random
import types
import warnings
from collections import OrderedDict, defaultdict, deque

import numpy as np
import pytest
from helpers import Net, check

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, nn, ops

CALLS = 0


def traces_in(calls, call):
    before = tg.stats().traces
    for number in range(calls):
        call(number)
    return tg.stats().traces - before


def one_warning(calls, call, match):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        results = [call(number) for number in range(calls)]
    (warning,) = caught
    assert match in str(warning.message) and warning.filename == __file__
    return results, warning.lineno


@dataclasses.dataclass
class Layer:
    keys: Tensor | None = None


@dataclasses.dataclass(slots=True)
class Cache:
    layers: list
    length: int = 0


def attend(x, cache):
    for layer in cache.layers:
        layer.keys = x if layer.keys is None else ops.cat([layer.keys, x])
        x = layer.keys.sum(0, keepdims=True) + cache.length
    cache.length += 1
    return x


def test_a_new_cache_object_for_each_sequence_needs_no_trace(mode):
    net = Net(attend)

    def generate(number):
        cache, first, second = Cache([Layer(), Layer()]), 0, 0
        for step in range(8):
            first += number + step
            second += first + step
            check(net(Tensor([[float(number + step)]]), cache), [[second + step]])
        assert (cache.length, cache.layers[1].keys.shape) == (8, (8, 1))

    traces_in(3, generate)
    assert traces_in(3, generate) == 0


def test_an_object_that_is_known_by_its_identity_is_not_copied(graph_mode):
    class Name:
        pass

    names = [Name() for _ in range(4)]
    factors, special = dict(zip(names, range(4), strict=True)), names[2]
    by_table, by_name = Net(lambda x, name: x * factors.get(name, -1)), Net(lambda x, name: x * (name is special))
    assert [by_table(Tensor(1), name).item() for name in names] == [0, 1, 2, 3]
    assert [by_name(Tensor(1), name).item() for name in names] == [0, 0, 1, 0]


@pytest.mark.parametrize("kind", [dict, OrderedDict, lambda: defaultdict(float)])
@pytest.mark.parametrize("transform", [Net, tg.grad, lambda f: Net(f).to_float(tg.float16)])
def test_a_dict_argument_gains_and_loses_items(kind, transform, mode):
    def step(x, state):
        state["total"] = state.pop("total") + x
        state["seen"] = [x * 2, state.pop("spare", None)]
        return x * x

    state, call = kind(), transform(step)
    state.update(total=Tensor(0.0), spare="first")
    for number in range(1, 5):
        call(Tensor(float(number)), state)
        assert (state["total"].item(), state["seen"][0].item()) == (number * (number + 1) / 2, 2 * number)
        assert (set(state), state["seen"][1]) == ({"total", "seen"}, "first" if number == 1 else None)


def test_counters_in_a_global_a_closure_and_a_plain_object(mode):
    box, rate = types.SimpleNamespace(steps=10), 1.0
    globals()["CALLS"] = 0

    def step(x):
        global CALLS
        nonlocal rate
        CALLS += 1
        rate *= 0.5
        box.steps -= 2
        return x * rate + CALLS * box.steps

    net = Net(step)
    assert traces_in(30, lambda n: check(net(Tensor(4.0)), 2 / 2**n + (n + 1) * (8 - 2 * n), scale=10)) <= 2
    assert (CALLS, rate, box.steps, type(CALLS), type(rate)) == (30, 0.5**30, -50, int, float)


def test_a_log_that_is_only_appended_to_stays_compiled(mode):
    losses = []
    net = Net(lambda x: losses.append(x.sum()) or x)
    assert traces_in(40, lambda n: net(Tensor([n, 1]))) <= 1
    assert [loss.item() for loss in losses] == list(range(1, 41))


def test_a_dict_of_logs_stays_compiled(mode):
    history = defaultdict(list)

    def step(x):
        history["loss"].append(x * 2)
        history["rows"].append(len(x))
        return x

    net = Net(step)
    assert traces_in(30, lambda n: net(Tensor([n]))) <= 2
    assert [loss.item() for loss in history["loss"]] == list(range(0, 60, 2)) and history["rows"] == [1] * 30
    history.clear()
    net(Tensor([1]))
    assert history["rows"] == [1]


def test_a_window_of_recent_values(mode):
    recent = deque(maxlen=3)
    net = Net(lambda x: recent.append(x * 1) or sum(recent))
    assert traces_in(30, lambda n: check(net(Tensor(n)), sum(range(max(n - 2, 0), n + 1)), "int64")) <= 4


def test_a_list_that_is_read_as_it_grows_runs_eagerly_and_says_where(graph_mode):
    items = []

    def step(x):
        items.append(x * 1)
        return sum(items)

    net = Net(step)
    results, line = one_warning(30, lambda n: net(Tensor(n)).item(), "'items' is changed here on every call")
    assert results == list(itertools.accumulate(range(30))) and line == step.__code__.co_firstlineno + 1


def test_each_call_stores_new_objects(mode):
    class Keeper(nn.Cell):
        def construct(self, x):
            self.first = self.second = [Layer(x + 1), np.zeros(2)]
            return self.first

    net, kept = Keeper(), []
    for number in range(6):
        kept.append(net(Tensor(number)))
        assert kept[-1] is net.first is net.second
        kept[-1][1] += number
    assert [(layer.keys.item(), array[0]) for layer, array in kept] == [(n + 1, n) for n in range(6)]


def test_an_unchanged_value_is_stored_all_the_same(mode):
    box = Layer(0)

    def reset(x):
        box.keys = net.level = 0
        return x

    net = Net(reset)
    for number in range(6):
        box.keys = net.level = number % 3
        net(Tensor(1))
        assert box.keys == net.level == 0


def test_attributes_are_added_and_deleted_by_name(mode):
    box = Layer()

    def step(x, name):
        setattr(box, name, x + 1)
        del net.spare
        return x

    net = Net(step)
    for number, name in enumerate("abab"):
        net.spare = 1
        net(Tensor(number), name)
        assert getattr(box, name).item() == number + 1 and not hasattr(net, "spare")


def test_a_list_that_comes_in_two_ways(graph_mode):
    shared = [Tensor(0)]

    def step(x, given):
        given[0] = given[0] + x
        return shared[0] * 1

    net = Net(step)
    assert net(Tensor(5), [Tensor(1)]).item() == 0
    assert one_warning(3, lambda _: net(Tensor(1), shared).item(), "in another way")[0] == [1, 2, 3]


def test_a_call_that_raises_stores_nothing(graph_mode):
    state = {"count": 0}

    def step(x, index):
        state["count"] += 1
        return x[index]

    net = Net(step)
    for index in (0, 5, 1, 5, 0):
        try:
            net(ops.ones(2), Tensor([index]))
        except IndexError:
            assert index == 5
    assert state == {"count": 3}


def sources():
    own, modern, counter = random.Random(1), np.random.default_rng(1), itertools.count()
    np.random.seed(1)
    random.seed(1)
    return {
        "numpy": lambda x: x + np.random.rand(),
        "random": lambda x: x + random.random(),
        "own": lambda x: x + own.random(),
        "generator": lambda x: x + modern.uniform(),
        "iterator": lambda x: x + next(counter),
    }


@pytest.mark.parametrize("source", sources())
def test_draws_run_eagerly_with_one_warning(source):
    function = sources()[source]
    expected = [function(Tensor(0.0)).item() for _ in range(4)]
    function = sources()[source]
    found, line = one_warning(4, lambda _: tg.jit(function)(Tensor(0.0)).item(), "cannot repeat")
    assert found == expected and line == function.__code__.co_firstlineno


def test_a_generator_without_a_seed_is_noticed():
    function = tg.jit(lambda x: x + np.random.default_rng().uniform())
    assert len(set(one_warning(3, lambda _: function(Tensor(0.0)).item(), "random number")[0])) == 3


def test_a_draw_that_only_sets_something_up_stays_compiled(graph_mode):
    def step(x):
        if net.mask is None:
            net.mask = Tensor(np.random.rand(3))
        return x * net.mask

    net = Net(step)
    net.mask = None
    assert traces_in(6, lambda _: check(net(ops.ones(3, tg.float64)), net.mask.asnumpy(), "float64")) == 2


def test_an_array_that_is_changed_in_place_runs_eagerly(graph_mode):
    counts = np.zeros(2, np.float32)

    def step(x):
        counts[0] += 1
        return x + Tensor(counts)

    net = Net(step)
    assert one_warning(4, lambda _: net(ops.zeros(2))[0].item(), "'counts' is changed in place")[0] == [1, 2, 3, 4]


def test_a_cache_of_fixed_size_with_a_python_position(mode):
    class Decoder(nn.Cell):
        def __init__(self):
            super().__init__()
            self.keys, self.position = Parameter(ops.zeros((2, 30)), requires_grad=False), 0

        def construct(self, x):
            self.keys[:, self.position] = x
            self.position += 1
            return self.keys[:, : self.position].mean(1)

    net = Decoder()
    assert traces_in(30, lambda n: check(net(Tensor([n, 2.0])), [n / 2, 2], scale=10)) <= 3
    with pytest.raises(IndexError, match="index 30 is out of range"):
        net(ops.ones(2))


def test_tools_leave_the_state_alone(graph_mode):
    state = {"count": 0, "log": []}

    def step(x):
        state["count"] += 1
        state["log"].append(x * 2)
        return x * state["count"]

    net = Net(step)
    tg.explain(net, ops.ones(2)), tg.debug.compare_modes(net, ops.ones(2)), tg.debug.profile(net, ops.ones(2))
    assert state == {"count": 0, "log": []}


class Answer(OrderedDict):
    """A result that has each field as an item and as an attribute, as those of model libraries do."""

    def __init__(self, **fields):
        super().__init__(**fields)
        for name, value in fields.items():
            setattr(self, name, value)


def test_a_result_with_items_and_attributes():
    function, before = tg.jit(lambda x: Answer(doubled=x * 2, count=len(x))), tg.stats().traces
    for count in range(2, 9):
        answer = function(ops.ones(count))
        assert type(answer.count) is int and answer.count == answer["count"] == count
        assert answer.doubled is answer["doubled"]
        check(answer.doubled, np.full(count, 2))
    assert tg.stats().traces - before == 2


def test_an_attribute_of_a_list_in_the_arguments(mode):
    class Stack(list):
        pushes = 0

    def push(x, stack):
        stack.pushes += 1
        stack[0] = stack[0] + x
        return stack[0] * stack.pushes

    net = Net(push)
    for _ in range(2):
        stack = Stack([ops.zeros(2)])
        for count in (1, 2, 3):
            check(net(ops.ones(2), stack), [count**2] * 2)
            assert stack.pushes == count


def test_a_new_cache_object_in_an_attribute_needs_no_trace(mode):
    holder = types.SimpleNamespace()

    def grow(x):
        holder.layer.keys = ops.cat([holder.layer.keys, x])
        return holder.layer.keys.sum()

    def request(number):
        holder.layer = Layer(ops.ones(2))
        for step in range(1, 5):
            check(net(ops.ones(number + 2)), 2 + step * (number + 2))

    net = Net(grow)
    traces_in(4, request)
    assert traces_in(6, request) == 0


def test_an_object_that_is_a_key_stays_that_object(mode):
    class Key:
        pass

    keys = Key(), Key()
    totals = dict.fromkeys(keys, ops.zeros(()))

    def add(x):
        for key in totals:
            totals[key] = totals[key] + x.sum()
        return x

    net = Net(add)
    for count in range(1, 5):
        net(ops.ones(2))
        check(totals[keys[1]], 2 * count)


def test_a_size_in_an_object_that_cannot_be_made_anew(mode):
    net = Net(lambda x: (x * 2, functools.partial(max, len(x))))
    for count in range(2, 8):
        assert net(ops.ones(count))[1](0) == count


@pytest.mark.parametrize("make", [lambda: iter(range(9)), lambda: (n for n in range(9)), itertools.count])
def test_an_iterator_in_the_arguments_advances(make):
    function, source = tg.jit(lambda x, numbers: x * next(numbers)), make()
    results, _ = one_warning(4, lambda _: float(function(ops.ones(()), source)), "iterator")
    assert results == [0, 1, 2, 3]


def test_a_generator_that_the_function_seeds_is_no_draw():
    function = tg.jit(lambda x: x * np.random.RandomState(3).rand())
    assert traces_in(3, lambda _: check(function(ops.ones(())), np.random.RandomState(3).rand())) == 1


def test_a_list_in_the_arguments_that_keeps_growing():
    function, log = tg.jit(lambda x, log: log.append(x * len(log))), []
    one_warning(24, lambda _: function(ops.ones(()), log), "keeps growing")
    assert list(map(float, log)) == list(range(24))
