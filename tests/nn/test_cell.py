import copy
import gc
import pickle
import weakref
from collections import OrderedDict, defaultdict, namedtuple

import numpy as np
import pytest
from helpers import Net, check, counting, uniform

import tensorgraph as tg
from tensorgraph import Parameter, ParameterTuple, Tensor, nn, ops
from tensorgraph.ops import operations as P

pytestmark = pytest.mark.usefixtures("device")


class Affine(nn.Cell):
    def __init__(self, name=None):
        super().__init__()
        self.weight = Parameter(Tensor([2.0, 3.0]), name=name)
        self.bias = Parameter(Tensor([1.0, 1.0]), requires_grad=False)

    def construct(self, x, shift=0):
        return x * self.weight + self.bias + shift


class Stacked(nn.Cell):
    def __init__(self):
        super().__init__()
        self.first = Affine("lost")
        self.scale = Parameter(0.5, name="kept")
        self.second = Affine()
        self.again = self.second

    def construct(self, x):
        return self.second(self.first(x), shift=self.scale)


class Accumulator(nn.Cell):
    def __init__(self):
        super().__init__()
        self.total = Parameter(np.zeros(2, np.float32))

    def construct(self, x):
        before = self.total * 1
        self.total += x
        middle = self.total * 1
        P.AssignSub()(self.total, x * 0.5)
        return before, middle, self.total


X = Tensor([1.0, -1.0])


def test_mode_can_change_between_calls():
    net = Stacked()
    for mode, launches in [(tg.GRAPH_MODE, 1), (tg.PYNATIVE_MODE, 0), (tg.GRAPH_MODE, 1)]:
        tg.context.set_context(mode=mode, device_target="CPU")
        with counting() as counts:
            check(net(X), [7.5, -4.5])
        assert (tg.get_context("mode"), counts["launches"]) == (mode, launches)


def test_parameters_and_their_names():
    net = Stacked()
    paths = ["scale", "first.weight", "first.bias", "second.weight", "second.bias"]
    assert [path for path, _ in net.parameters_and_names()] == paths
    assert [parameter.name for parameter in net.trainable_params()][:2] == ["kept", "first.weight"]
    assert [len(net.trainable_params()), len(net.untrainable_params()), len(net.trainable_params(False))] == [3, 2, 1]
    assert (Affine().weight.name, Parameter(1).dtype, net.cells()) == ("weight", tg.int32, [net.first, net.second])
    assert [cell.training for _, cell in net.set_train().cells_and_names()] == [True] * 3
    clones = ParameterTuple(net.trainable_params()).clone("moment", "zeros")
    assert clones[1].name == "moment.first.weight"
    check(clones[1], [0, 0])
    check(net.first.weight, [2, 3])


def test_parameters_in_a_tuple_belong_to_the_cell(mode):
    net = Net(lambda x: x * net.weights[0] + net.weights[1])
    net.weights = ParameterTuple([Parameter(2.0), Parameter(3.0, name="b")])
    assert list(net.parameters_dict()) == ["weights.0", "b"]
    check(net(X), [5, 1])


def test_nested_arguments_and_results(mode):
    Pair = namedtuple("Pair", "low high")

    def function(pair, items, *, table, label):
        return {"sum": [pair.low + items[1][0], (table["w"] * items[0],)], label: Pair(None, pair.high), "n": 3}

    result = Net(function)(Pair(X, X * 2), [2, (X,)], table={"w": X}, label="rest")
    check(result["sum"][0], [2, -2])
    check(result["sum"][1][0], [2, -2])
    check(result["rest"].high, [2, -2])
    assert (type(result["sum"]), type(result["sum"][1]), result["rest"].low, result["n"]) == (list, tuple, None, 3)


def test_other_shapes_ranks_and_dtypes(mode):
    net = Net(lambda x: (x * x).sum())
    for shape, dtype in [
        ((3,), "float32"),
        ((2, 3, 4), "float32"),
        ((), "float64"),
        ((3,), "float16"),
        ((3,), "float32"),
    ]:
        x = uniform(shape, dtype=dtype)
        check(net(Tensor(x)), (x.astype(np.float64) ** 2).sum(), dtype)


def test_writes_are_seen_in_program_order(mode):
    net = Accumulator()
    first, second = net(X), net(X)
    for got, factor in zip((*first, *second, net.total), (0, 1, 0.5, 0.5, 1.5, 1, 1), strict=True):
        check(got, [factor, -factor])
    assert type(net.total) is Parameter


def test_swapping_parameters_passed_as_arguments(mode):
    def swap(one, other):
        saved = one.value()
        ops.assign(one, other)
        ops.assign(other, saved)

    net, one, other = Net(swap), Parameter([1.0]), Parameter([2.0])
    for want in (2, 1, 2):
        net(one, other)
        check(one, [want])
        check(other, [3 - want])


def test_assignment_widens_but_never_narrows(mode):
    weight = Parameter(X)
    Net(lambda x: ops.assign(weight, x))(Tensor([3, 4], tg.float16))
    check(weight, [3, 4])
    with pytest.raises(TypeError, match="assign: cannot write float64 into float32"):
        Net(lambda x: ops.assign(weight, x))(X.double())


def test_tensor_attributes_are_written_back(mode):
    class Recurrent(nn.Cell):
        def __init__(self):
            super().__init__()
            self.state = None

        def construct(self, x):
            previous, count = self.state or (ops.zeros_like(x), Tensor(0.0))
            self.state = previous * 2 + x, count + 1
            return self.state[0]

    net = Recurrent()
    with counting() as counts:
        for want in (1, 3, 7, 15, 31):
            check(net(X), [want, -want])
        check(net.state[1], 5)
        net.state = None
        check(net(X), [1, -1])
    assert counts["traces"] == 2 * (mode == tg.GRAPH_MODE)


@pytest.mark.parametrize("size", [5, 300_000])
def test_nothing_that_the_user_holds_is_overwritten(size, mode):
    weight = Parameter(np.zeros(size, np.float32))
    net = Net(lambda x: (ops.assign_add(weight, x), x * 1, x * 1))
    x, held = Tensor(np.ones(size, np.float32)), []
    for _ in range(4):
        total, one, other = net(x)
        held.append((total.asnumpy()[1:], weight.asnumpy()))
        one.asnumpy()[:] = 9
        check(other, np.ones(size))
    assert [(view.min(), view.max(), own.min(), own.max()) for view, own in held] == [(n,) * 4 for n in (1, 2, 3, 4)]


def test_set_data_copies_and_converts():
    weight, array = Parameter(X), np.array([5, 6], np.float32)
    weight.set_data(Tensor.from_numpy(array))
    array[:] = 0
    check(weight, [5, 6])
    check(weight.set_data(np.array([0.5, 1.5])), [0.5, 1.5])
    check(weight.set_data(3), [3, 3])


@pytest.mark.parametrize("decorator", [tg.jit, tg.ms_function, tg.jit(jit_level="O1")])
def test_jit_compiles_in_eager_mode(decorator):
    class Scaled(nn.Cell):
        def __init__(self, scale):
            super().__init__()
            self.scale = scale

        @decorator
        def construct(self, x):
            return double(x) * self.scale

    @decorator
    def double(x):
        """Double it."""
        return x + x

    nets = Scaled(2), Scaled(3)
    with counting() as counts:
        for net in nets * 2:
            check(net(X), [2 * net.scale, -2 * net.scale])
    assert (counts["traces"], counts["launches"], double.__name__, double.__doc__) == (2, 4, "double", "Double it.")


def test_copies_have_their_own_state(graph_mode):
    net = Stacked()
    net(X)
    for twin in (copy.deepcopy(net), pickle.loads(pickle.dumps(net))):
        twin.scale.set_data(10)
        check(twin(X), [17, 5])
    twin = copy.copy(net)
    twin.second = twin.first = Net(lambda x, shift=0: x)
    check(twin(X), [1, -1])
    check(net(X), [7.5, -4.5])


def test_a_deleted_cell_is_freed(graph_mode):
    net = Stacked()
    tg.grad(net)(net(X))
    reference = weakref.ref(net.scale)
    del net
    gc.collect()
    assert reference() is None


def test_a_wrapper_that_lists_its_networks_parameters_keeps_their_paths():
    wrapper, outer = nn.Cell(), nn.Cell()
    wrapper.net = Affine()
    wrapper.weights = ParameterTuple(wrapper.net.trainable_params())
    wrapper.moments = wrapper.weights.clone("moment")
    outer.step = outer.step = wrapper
    paths = ["step.moment.net.weight", "step.net.weight", "step.net.bias"]
    assert [path for path, _ in outer.parameters_and_names()] == list(outer.parameters_dict()) == paths


def test_subclasses_of_dict_in_and_out(mode):
    def function(batch):
        return defaultdict(list, y=batch["x"] * 2)

    net = Net(function)
    for scale in (1, 2):
        result = net(OrderedDict(x=X * scale))
        check(result["y"], [2 * scale, -2 * scale])
        assert result["other"] == []
    check(tg.grad(net)(OrderedDict(x=X))["x"], [2, 2])


def test_a_changing_float_assigned_to_an_attribute(mode):
    net = Net(lambda x, rate: (setattr(net, "rate", rate), x * rate))
    for rate in (0.5, 1.5, 2.5, 0.5):
        net(X, rate)
        assert (type(net.rate), net.rate) == (float, rate)


def test_a_list_of_another_network_s_weights_does_not_rename_them():
    net, holder = nn.SequentialCell(nn.Dense(1, 1), nn.Dense(1, 1)), nn.Cell()
    holder.weights = tg.ParameterTuple(net.trainable_params())
    nn.Cell().inner = holder
    assert [weight.name for weight in holder.weights] == ["0.weight", "0.bias", "1.weight", "1.bias"]


def test_cells_and_names_skips_the_given_cells():
    net = nn.SequentialCell(nn.SequentialCell(nn.ReLU()), nn.Tanh())
    assert [path for path, _ in net.cells_and_names({net[0]}, "net")] == ["net", "net.1"]
    with pytest.raises(TypeError, match="name_prefix="):
        next(net.cells_and_names("net"))
