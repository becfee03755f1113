"""Whatever `construct` reads may change between calls."""

import array
import collections
import copy
import cProfile
import dataclasses
import functools
import gc
import sys
import threading
import types
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import Net, check, counting

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, nn, ops

pytestmark = pytest.mark.usefixtures("graph_mode", "with_and_without_fast_calls")

ONE = Tensor([1.0])
SCALE = 2.0
SHARED = {}
settings = types.ModuleType("settings")


@dataclasses.dataclass(slots=True)
class Slotted:
    scale: float


class WithProperty:
    def __init__(self):
        self._half = 1.0

    @property
    def scale(self):
        return self._half * 2

    def __getitem__(self, key):
        return self.scale


class AttributeDict(dict):
    __getattr__ = dict.__getitem__


def global_helper(x):
    return x * SCALE


def extra_or_two(net):
    try:
        return net.extra
    except AttributeError:
        return 2


def check_change(net, change, traces=2):
    """The network doubles its input, and after the change triples it. Only the change costs a trace."""
    with counting() as counts:
        check(net(ONE), [2])
        check(net(ONE), [2])
        change()
        check(net(ONE), [3])
        check(net(ONE), [3])
    assert counts["traces"] <= traces


ATTRIBUTES = {
    "number": (lambda: 2.0, lambda net: net.item, lambda net: setattr(net, "item", 3.0)),
    "namespace": (
        lambda: types.SimpleNamespace(scale=2),
        lambda net: net.item.scale,
        lambda net: setattr(net.item, "scale", 3),
    ),
    "slots": (lambda: Slotted(2), lambda net: net.item.scale, lambda net: setattr(net.item, "scale", 3)),
    "property": (WithProperty, lambda net: net.item.scale, lambda net: setattr(net.item, "_half", 1.5)),
    "getitem": (WithProperty, lambda net: net.item[0], lambda net: setattr(net.item, "_half", 1.5)),
    "class": (
        lambda: type("Config", (), {"scale": 2})(),
        lambda net: net.item.scale,
        lambda net: setattr(type(net.item), "scale", 3),
    ),
    "shadowed": (
        lambda: type("Config", (), {"scale": 2})(),
        lambda net: net.item.scale,
        lambda net: setattr(net.item, "scale", 3),
    ),
    "dict": (lambda: {"a": {"b": 2}}, lambda net: net.item["a"]["b"], lambda net: net.item["a"].update(b=3)),
    "attribute_dict": (
        lambda: AttributeDict(scale=2),
        lambda net: net.item.scale,
        lambda net: net.item.update(scale=3),
    ),
    "user_dict": (lambda: collections.UserDict(a=2), lambda net: net.item["a"], lambda net: net.item.update(a=3)),
    "bound": (lambda: {0: 2}.get, lambda net: net.item(0), lambda net: net.item.__self__.update({0: 3})),
    "list": (lambda: [1, 1], lambda net: sum(net.item), lambda net: net.item.append(1)),
    "set": (lambda: {1, 2}, lambda net: len(net.item), lambda net: net.item.add(3)),
    "array": (lambda: np.array([2], np.float32), lambda net: net.item, lambda net: net.item.fill(3)),
    "tensor": (lambda: Tensor([2.0]), lambda net: net.item, lambda net: setattr(net, "item", Tensor([3.0]))),
    "tensor_shape": (lambda: ops.ones(2), lambda net: len(net.item), lambda net: setattr(net, "item", ops.ones(3))),
    "tensor_memory": (lambda: Tensor([2.0]), lambda net: net.item, lambda net: net.item.asnumpy().fill(3)),
    "parameter_data": (lambda: Parameter([2.0]), lambda net: net.item, lambda net: net.item.set_data(3)),
    "parameter": (lambda: Parameter([2.0]), lambda net: net.item, lambda net: setattr(net, "item", Parameter([3.0]))),
    "parameter_shape": (
        lambda: Parameter(ops.ones(2)),
        lambda net: net.item.sum(),
        lambda net: net.item.set_data(ops.ones(3), True),
    ),
    "function": (lambda: lambda: 2, lambda net: net.item(), lambda net: setattr(net, "item", lambda: 3)),
    "partial": (lambda: functools.partial(sum, [2]), lambda net: net.item(), lambda net: net.item.args[0].append(1)),
    "child": (lambda: Net(lambda: 2), lambda net: net.item(), lambda net: setattr(net.item, "function", lambda: 3)),
    "absent": (lambda: None, lambda net: getattr(net, "extra", 2), lambda net: setattr(net, "extra", 3)),
    "computed_name": (lambda: 2, lambda net: getattr(net, "meti"[::-1]), lambda net: setattr(net, "item", 3)),
    "memoized": (
        lambda: functools.cache(lambda: Slotted(2)),
        lambda net: net.item().scale,
        lambda net: setattr(net.item(), "scale", 3),
    ),
    "memoized_before": (
        lambda: [getter := functools.lru_cache(lambda: Slotted(2)), getter()][0],
        lambda net: net.item().scale,
        lambda net: setattr(net.item(), "scale", 3),
    ),
    "caught": (lambda: None, lambda net: extra_or_two(net), lambda net: setattr(net, "extra", 3)),
    "proxy": (lambda: types.MappingProxyType(SHARED), lambda net: net.item[0], lambda net: SHARED.update({0: 3})),
    "values": (lambda: SHARED.values(), lambda net: sum(net.item), lambda net: SHARED.update({0: 3})),
    "typed_array": (lambda: array.array("f", [2]), lambda net: sum(net.item), lambda net: net.item.append(1)),
    "key_type": (
        lambda: {1: 0},
        lambda net: 2 + isinstance(min(net.item), float),
        lambda net: setattr(net, "item", {1.0: 0}),
    ),
    "range": (lambda: range(0, 2, 5), lambda net: net.item.stop, lambda net: setattr(net, "item", range(0, 3, 5))),
    "code": (
        lambda: lambda: 2,
        lambda net: net.item(),
        lambda net: setattr(net.item, "__code__", (lambda: 3).__code__),
    ),
    "seed": (lambda: tg.set_seed(2), lambda net: tg.get_seed(), lambda net: tg.set_seed(3)),
    "children": (lambda: nn.Cell(), lambda net: 1 + len(net.cells()), lambda net: setattr(net, "more", nn.Cell())),
    "operator": (
        lambda: ops.Concat(0),
        lambda net: len(net.item([ops.ones((1, 3))] * 2).T.T[:, 0]) + net.item.axis * 2,
        lambda net: setattr(net.item, "axis", 1),
    ),
}


@pytest.mark.parametrize("name", ATTRIBUTES)
def test_attribute(name):
    make, read, change = ATTRIBUTES[name]

    class Reader(nn.Cell):
        def construct(self, x):
            return x * read(self)

    net, SHARED[0] = Reader(), 2
    net.item = make()
    check_change(net, lambda: change(net))


def test_global_that_a_helper_reads(monkeypatch):
    check_change(Net(lambda x: global_helper(x)), lambda: monkeypatch.setitem(globals(), "SCALE", 3.0))


def test_attribute_of_a_module_imported_inside(monkeypatch):
    def function(x):
        from settings import scale

        return x * scale

    settings.scale = 2
    monkeypatch.setitem(sys.modules, "settings", settings)
    check_change(Net(function), lambda: setattr(settings, "scale", 3))


@pytest.mark.parametrize("transform", [Net, tg.jit, lambda f: tg.grad(tg.jit(f))])
def test_closure_variable(transform):
    scale = 2

    def change():
        nonlocal scale
        scale = 3

    check_change(transform(lambda x: x * scale), change)


def test_attribute_of_an_argument():
    config, net = Slotted(2), Net(lambda x, config: x * config.scale)
    check_change(lambda x: net(x, config), lambda: setattr(config, "scale", 3))


def test_equal_values_that_give_other_answers():
    net, x = Net(lambda x: x * net.factor), Tensor([1], tg.int32)
    for factor, dtype, sign in [(0, "int32", False), (0.0, "float32", False), (-0.0, "float32", True)]:
        net.factor = factor
        check(net(x), [0], dtype)
        assert np.signbit(net(x).asnumpy()) == sign


def test_tensors_that_were_one_become_two():
    net = Net(lambda x: x * net.first + net.second)
    net.first = net.second = Tensor([1.0])
    check_change(net, lambda: setattr(net, "second", Tensor([2.0])))


def test_changes_that_cost_no_trace():
    net = Net(lambda x: x * net.weight * net.mask * (2 if net.training else 1))
    net.weight, net.mask = Parameter([1.0]), Tensor([1.0])
    with counting() as counts:
        for step in range(6):
            net.set_train(step % 2 == 1).weight.set_data(step)
            net.mask, net.unread = Tensor([step + 1.0]), step
            check(net(ONE), [step * (step + 1) * (1 + step % 2)])
    assert counts["traces"] == 2


def test_a_counter_that_hides_its_class_attribute_counts_every_call():
    class Counting(nn.Cell):
        calls = 0

        def construct(self, x):
            self.calls += 1
            return x * 2

    net = Counting()
    for _ in range(5):
        check(net(ONE), [2])
    assert (net.calls, Counting.calls) == (5, 0)


def test_a_value_filled_in_on_first_use_is_watched():
    class Lazy(nn.Cell):
        scale = None

        def construct(self, x):
            if self.scale is None:
                self.scale = 2
            return x * self.scale

    net = Lazy()
    check_change(net, lambda: setattr(net, "scale", 3), traces=3)


@pytest.mark.filterwarnings("ignore:'ready' is changed here while tracing, so the next call is traced again")
@pytest.mark.parametrize("unset", [None, False])
def test_a_branch_for_the_first_call_runs_once(unset):
    def centered(x):
        if not net.ready:
            net.ready, net.center = True, x
        return x - net.center

    net = Net(centered)
    net.center = Parameter([0.0])
    for _ in range(2):
        net.ready = unset
        for step in range(3):
            check(net(ONE * (step + 1)), [step])


def test_contents_of_a_dict_that_has_attributes():
    batch, net = type("Batch", (dict,), {})(scale=Tensor(2.0)), Net(lambda x, batch: x * batch["scale"])
    batch.label = "train"
    check_change(lambda x: net(x, batch), lambda: batch.update(scale=Tensor(3.0)))


def test_attribute_read_by_a_pattern():
    def function(x):
        match config:
            case Slotted(scale=scale):
                return x * scale

    config = Slotted(2)
    check_change(Net(function), lambda: setattr(config, "scale", 3))


def test_tracing_under_a_profiler():
    net = Net(lambda x: x * net.scale)
    net.scale = 2
    with cProfile.Profile() as profile:
        check_change(net, lambda: setattr(net, "scale", 3))
        global_helper(1)
    assert any(entry.code is global_helper.__code__ for entry in profile.getstats())


def test_a_list_whose_tensor_has_been_replaced_for_many_calls():
    tensors = [Tensor([1.0])]
    net = Net(lambda x: x * tensors[0])
    net(ONE)
    tensors[0] = Tensor([2.0])
    assert [net(ONE).item() for _ in range(9)] == [2] * 9


def test_other_arguments_after_many_equal_calls():
    net = Net(lambda *xs, scale=1: sum(xs) * scale)
    for arguments, want in [((ONE, ONE), [2]), ((ONE, 3), [4]), ((Tensor([1, 2]),), [1, 2]), ((Tensor([5]),), [5])]:
        assert [net(ONE).item() for _ in range(5)] == [1] * 5
        assert net(*arguments).tolist() == want
        assert net(ONE, scale=7).item() == 7


LAYER_CHANGES = {
    "append": lambda layers: layers.append(Net(lambda x: x * 1.5)),
    "replace": lambda layers: layers.__setitem__(1, Net(lambda x: x * 0.75)),
    "delete": lambda layers: (layers.__delitem__(0), setattr(layers[0], "function", lambda x: x * 3)),
}


@pytest.mark.parametrize("change", LAYER_CHANGES)
@pytest.mark.parametrize("kind", [list, nn.CellList, nn.SequentialCell])
def test_list_of_layers(kind, change):
    layers = kind([Net(lambda x: x * 4), Net(lambda x: x / 2)])
    net = layers if kind is nn.SequentialCell else Net(lambda x: functools.reduce(lambda x, f: f(x), layers, x))
    check_change(net, lambda: LAYER_CHANGES[change](layers))


def test_training_flag_of_one_layer():
    net = nn.SequentialCell(Net(lambda x: x * 2), flagged := Net(lambda x: x + flagged.training))
    check_change(net, flagged.set_train)


def test_seed_of_a_layer_that_has_been_compiled():
    net, x, masks = nn.Dropout(p=0.5).set_train(), ops.ones(64), []
    for seed in (1, 2, 1, 1, 1, 1, 2):
        tg.set_seed(seed)
        masks.append(net(x).asnumpy().tobytes())
    assert [masks.index(mask) for mask in masks] == [0, 1, 0, 0, 0, 0, 1]


def test_global_that_is_read_by_its_name(monkeypatch):
    check_change(Net(lambda x: x * globals()["SCALE"]), lambda: monkeypatch.setitem(globals(), "SCALE", 3.0))


def test_an_exception_that_was_caught_for_one_float():
    def inverse(x, number):
        try:
            return x * (1 / number)
        except ZeroDivisionError:
            return x * 0

    net = Net(inverse)
    assert [net(ONE, number).item() for number in (1.0, 0.0, 4.0, 2.0, 0.0)] == [1, 0, 0.25, 0.5, 0]


def test_each_thread_reads_its_own_local():
    local = threading.local()
    net = Net(lambda x: x * local.scale)
    local.scale = 2
    check(net(ONE), [2])
    with ThreadPoolExecutor(1, initializer=setattr, initargs=(local, "scale", 5)) as pool:
        check(pool.submit(net, ONE).result(), [5])


def test_an_attribute_that_another_thread_changes_during_the_trace():
    class Slow(nn.Cell):
        def construct(self, x):
            result = x * self.scale
            pool.submit(setattr, self, "scale", max(self.scale, 3)).result()
            return result

    net = Slow()
    net.scale = 2
    with ThreadPoolExecutor(1) as pool:
        assert [net(ONE).item(), net(ONE).item()] == [2, 3]
        net.scale = 10
        check(net(ONE), [10])


def _training_step(make_step):
    weight = Parameter(np.zeros(3, np.float32), "weight")
    return weight, make_step(Net(lambda x: (weight * x).sum()), weight)


def _moves(step, weight):
    """Return how far one more step moves a weight, once its call has been repeated often enough to be a fast one."""
    for _ in range(5):
        before = weight.asnumpy().copy()
        step(ops.ones(3))
    return float((before - weight.asnumpy())[0])


@pytest.mark.parametrize(
    ("change", "distance"),
    [
        (lambda step: setattr(step.optimizer, "reciprocal_scale", Tensor(0.125)), 0.5),
        (lambda step: setattr(step.optimizer, "need_scale", False), 4),
        (lambda step: setattr(step, "sens", 8.0), 2),
        (lambda step: setattr(step.optimizer, "scale_grad", lambda gradients: [3 * x for x in gradients]), 12),
    ],
)
def test_a_setting_that_only_the_library_reads(change, distance, mode):
    weight, step = _training_step(lambda net, w: nn.TrainOneStepCell(net, nn.SGD([w], 1.0, loss_scale=4.0), sens=4.0))
    assert _moves(step, weight) == 1
    change(step)
    assert _moves(step, weight) == distance


def test_a_loss_scale_managers_scale(mode):
    manager = tg.amp.DynamicLossScaleManager(init_loss_scale=8)
    net, x = Net(lambda x: x * manager.get_loss_scale()), ops.ones(2)
    check(net(x), [8, 8])
    manager.update_loss_scale(overflow=True)
    check(net(x), [4, 4])


def test_an_attribute_that_is_not_read_costs_no_trace():
    class Scaled(nn.Cell):
        def construct(self, x):
            return self.inner(x) * self.factor

    net, x = Scaled(), ops.ones(2)
    net.inner, net.factor = nn.ReLU(), 2
    net.inner.factor = 3  # The code names `factor`, but never reads this one.
    net(x)
    net.inner.factor = 4
    with counting() as grown:
        check(net(x), [2, 2])
    assert grown["traces"] == 0


def test_a_flag_that_is_switched_and_put_back():
    dropout, x = nn.Dropout(p=0.5).set_train(), ops.ones(50)

    def evaluate(x):
        dropout.training = False
        y = dropout(x)
        dropout.training = True
        return y

    net = Net(evaluate)
    with counting() as grown:
        for _ in range(3):
            check(net(x), np.ones(50))
    assert grown["traces"] == 1


def test_a_cell_that_reads_its_attributes_in_its_own_way():
    class Direct(nn.Cell):
        def __getattribute__(self, name):
            return object.__getattribute__(self, name)

        def construct(self, x):
            return x * self.factor

    net = Direct()
    for net.factor in (2, 3):
        check(net(ops.ones(1)), [net.factor])


def test_objects_that_construct_makes_are_not_kept():
    class Counted(nn.ELU):
        instances = weakref.WeakSet()  # noqa: RUF012

        def __init__(self):
            super().__init__()
            self.instances.add(self)

    net = Net(lambda x: Counted()(x))
    check(net(ops.ones(2)), [1, 1])
    gc.collect()
    assert not Counted.instances


class Unreporting(nn.LeakyReLU):
    def __getattribute__(self, name):
        return object.__getattribute__(self, name)


class WithMixin(types.SimpleNamespace, nn.LeakyReLU):
    def __init__(self, alpha):
        nn.LeakyReLU.__init__(self, alpha)


@pytest.mark.parametrize(
    ("kind", "reach"),
    [
        (nn.LeakyReLU, copy.copy),
        (nn.LeakyReLU, copy.deepcopy),
        (nn.LeakyReLU, weakref.proxy),
        (Unreporting, lambda layer: layer),
        (WithMixin, lambda layer: layer),
    ],
)
def test_a_layers_setting_however_the_layer_is_reached(kind, reach):
    layer = kind(0.25)
    net = Net(lambda x: reach(layer)(x))
    for layer.alpha in (0.25, 0.25, 0.5):
        check(net(-ONE), [-layer.alpha])


def test_a_weak_proxy_of_a_cell():
    layer = nn.LeakyReLU(0.25)
    proxy = weakref.proxy(layer)
    net = Net(lambda x: x * proxy.alpha)
    for layer.alpha in (0.25, 0.5):
        check(net(ONE), [layer.alpha])
        check(tg.grad(proxy)(-ONE), [layer.alpha])


def test_the_class_of_a_layer_that_construct_makes():
    class Leaky(nn.LeakyReLU):
        def __init__(self):
            nn.Cell.__init__(self)

    net = Net(lambda x: Leaky()(x))
    for Leaky.alpha in (0.25, 0.5):
        check(net(-ONE), [-Leaky.alpha])
