"""Work on weights alone: it is done once for each version, and is never stale. Channels last, against NumPy."""

import gc
import weakref

import numpy as np
import pytest
from helpers import Net, check, uniform

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, nn, ops
from tensorgraph.compiler.passes import plan_cache
from tensorgraph.compiler.passes.plan import make_plan
from tensorgraph.frontend.tensor.storage import storage_of


def launches_of(function, *arguments):
    before = tg.stats()["launches"]
    function(*arguments)
    return tg.stats()["launches"] - before


@pytest.mark.parametrize("columns", [2, 24, 64, 200, 1001])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_packed_matrices(columns, dtype, graph_mode):
    weight = Parameter(uniform((columns, 300), dtype=dtype))
    net = Net(lambda x: ops.relu(x @ weight.T + 1))
    for rows in (130, 8, 31, 1, 2):
        x = uniform((rows, 300), dtype=dtype, seed=1)
        check(net(Tensor(x)), np.maximum(x.astype(np.float64) @ weight.copy().asnumpy().T + 1, 0), dtype, 100)


def overwrite(weight):
    weight.asnumpy()[...] *= 2


WRITES = {
    "set_data": lambda weight: weight.set_data(weight * 2),
    "asnumpy": overwrite,
    "asnumpy of a reshape": lambda weight: overwrite(weight.reshape(-1)),
    "dlpack": lambda weight: np.from_dlpack(weight),
    "item": lambda weight: weight.__setitem__(0, 3.0),
    "in place": lambda weight: weight.mul_(2),
    "compiled": lambda weight: tg.jit(lambda: ops.assign_add(weight, weight).sum())(),
}


class Scaled(nn.Cell):
    def __init__(self):
        super().__init__()
        self.weight, self.scale = Parameter(uniform((128, 128)), "weight"), Parameter(uniform(128, 1, 2), "scale")

    def construct(self, x):
        return x @ self.weight / ops.sqrt(self.scale)

    def check(self, x):
        got = self(Tensor(x))
        weight, scale = (each.copy().asnumpy().astype(np.float64) for each in (self.weight, self.scale))
        check(got, x @ weight / np.sqrt(scale), scale=np.abs(weight).max() * 50)


@pytest.mark.parametrize("name", WRITES)
def test_every_write_is_seen(name, graph_mode):
    net, x = Scaled(), uniform((64, 128), seed=1)
    for weight in (net.weight, net.scale) * 2:
        for _ in range(5):  # From the fourth on, calls take a shorter way.
            net.check(x)
        WRITES[name](weight)
    net.check(x)


@pytest.mark.parametrize("name", ["weight", "scale"])
@pytest.mark.parametrize("calls_before", [0, 6])
def test_writes_to_an_array_that_stays_out(name, calls_before, graph_mode):
    net, x = Scaled(), uniform((64, 128), seed=1)
    for _ in range(calls_before):
        net.check(x)
    array = getattr(net, name).asnumpy()
    for _ in range(6):
        array *= 1.5
        net.check(x)
    assert launches_of(net, Tensor(x)) == 1
    del array
    net.check(x)
    assert launches_of(net, Tensor(x)) == 1


def test_quantizing_frees_the_packed_floats(graph_mode):
    net, x = Scaled(), Tensor(uniform((64, 128)))
    for _ in range(6):
        net(x)
    ((_, box),) = storage_of(net.weight).derived.values()
    packed = weakref.ref(box[0])
    tg.quantize(net, "int8")
    assert packed() is None


def test_a_weight_that_is_being_trained_is_not_kept():
    net, x = Scaled(), Tensor(uniform((64, 128)))
    (step := tg.jit(tg.value_and_grad(net, None, [net.weight])))(x)
    assert (len(storage_of(net.weight).derived), len(storage_of(net.scale).derived)) == (0, 1)
    del step


def test_nothing_outlives_the_functions_that_use_it():
    weight, x = Parameter(uniform((128, 128))), Tensor(uniform((64, 128)))
    functions = [tg.jit(lambda x, scale=scale: x @ (weight * scale)) for scale in (0.125, 0.375)]
    assert [function(x).shape for function in functions] == [(64, 128)] * 2
    assert len(storage_of(weight).derived) == 2
    functions.clear()
    gc.collect()
    assert not storage_of(weight).derived


def test_only_what_has_changed_is_done_again_and_traces_share_the_rest(graph_mode):
    net, x = Scaled(), Tensor(uniform((64, 128)))
    assert [launches_of(net, x) for _ in range(3)] == [3, 1, 1]
    assert launches_of(net, x.reshape(2, 32, 128)) == 1
    net.scale.set_data(2.0)
    assert [launches_of(net, x) for _ in range(2)] == [2, 1]


@pytest.mark.parametrize("storage", ["bfloat16", "int8", "int4"])
@pytest.mark.parametrize("rows", [1, 40])
def test_no_product_stores_a_compressed_matrix_as_floats(storage, rows, graph_mode, monkeypatch):
    def noting(graph, backend):
        plan = make_plan(graph, backend)
        if len(graph.nodes) > 1:  # To decide a branch, the trace itself runs primitives one at a time.
            stored.extend(node.nbytes for step in plan.steps for node in step.nodes if node.dtype.itemsize == 4)
        return plan

    layer = tg.quantize(nn.Dense(512, 512, Tensor(uniform((512, 512)) / 30), has_bias=False), storage)
    weight, x = layer.weight.asnumpy().astype(np.float64), uniform((rows, 512), seed=1)
    uses = [
        (layer, x @ weight.T),
        (lambda x: x @ layer.weight, x @ weight),
        (lambda x: x @ layer.weight[:256].T, x @ weight[:256].T),
        (lambda x: ops.ForiLoop()(0, 2, lambda _, y: layer(y), x), x @ weight.T @ weight.T),
        (lambda x: layer(y) if (y := layer(x)).sum() > -1e9 else y, x @ weight.T @ weight.T),
        (lambda x: layer(ops.ForiLoop()(0, 2, lambda _, y: -y, layer(x))), x @ weight.T @ weight.T),
    ]
    stored = []
    monkeypatch.setattr(plan_cache, "make_plan", noting)
    for function, want in uses:
        check(tg.jit(function)(Tensor(x)), want, scale=10)
        assert max(stored) < 256 * 512 * 4


def convolved(x, w, stride, groups):
    side = w.shape[-1]
    padded = np.pad(x, [(0, 0), (0, 0), *[(side // 2, side // 2)] * 2])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (side, side), (2, 3))[:, :, ::stride, ::stride]
    grouped = windows.reshape(len(x), groups, -1, *windows.shape[2:]), w.reshape(groups, -1, *w.shape[1:])
    return np.einsum("ngcyxij,gfcij->ngfyx", *grouped, optimize=True).reshape(len(x), len(w), *windows.shape[2:4])


# Each layer: its filters, window, stride and groups.
CHAINS = {
    "dense": [(32, 3, 1, 1), (64, 3, 1, 1), (40, 3, 1, 1), (128, 1, 2, 1), (17, 5, 2, 1)],
    "depthwise": [(48, 1, 1, 1), (48, 3, 1, 48), (20, 1, 1, 1), (20, 3, 2, 20), (20, 5, 1, 20), (40, 3, 1, 20)],
    "grouped": [(32, 3, 2, 1), (64, 3, 1, 2), (64, 3, 2, 16), (6, 1, 1, 1), (32, 3, 1, 1)],
}


def chain_of(name, dtype):
    """Return the weights, the function, and the same function in NumPy."""
    layers, inputs = CHAINS[name], [3, *(layer[0] for layer in CHAINS[name])]
    arrays = [
        uniform((filters, channels // groups, side, side), dtype=dtype, seed=filters)
        / (side * (channels // groups) ** 0.5)
        for (filters, side, _, groups), channels in zip(layers, inputs, strict=False)
    ]

    def function(x, weights):
        for w, (_, side, stride, groups) in zip(weights, layers, strict=True):
            x = ops.tanh(ops.conv2d(x, w, None, stride, "pad", side // 2, groups=groups))
        return x

    def in_numpy(x, weights):
        for w, (_, _, stride, groups) in zip(weights, layers, strict=True):
            x = np.tanh(convolved(x, w.astype(np.float64), stride, groups))
        return x

    return arrays, function, in_numpy


@pytest.mark.parametrize("name", CHAINS)
def test_chains_of_convolutions_at_changing_sizes(name, graph_mode):
    arrays, function, in_numpy = chain_of(name, "float32")
    weights = [Parameter(array, f"w{number}") for number, array in enumerate(arrays)]
    net = Net(lambda x: function(x, weights))
    for shape in (2, 3, 30, 27), (3, 3, 21, 34):
        x = uniform(shape)
        check(net(Tensor(x)), in_numpy(x, arrays), scale=3)


@pytest.mark.parametrize("name", CHAINS)
def test_gradients_of_chains(name):
    arrays, function, in_numpy = chain_of(name, "float64")
    arrays = [uniform((2, 3, 18, 21), dtype="float64"), *arrays]
    gradient = tg.jit(tg.grad(lambda x, *weights: (function(x, weights) ** 2).sum(), tuple(range(len(arrays)))))
    for number, got in enumerate(gradient(*map(Tensor, arrays))):
        direction = uniform(got.shape, dtype="float64", seed=9)
        ends = [[x + step * direction if n == number else x for n, x in enumerate(arrays)] for step in (1e-6, -1e-6)]
        high, low = ((in_numpy(x, weights) ** 2).sum() for x, *weights in ends)
        np.testing.assert_allclose((got.asnumpy() * direction).sum(), (high - low) / 2e-6, rtol=1e-6)


@pytest.mark.parametrize("place", ["input", "filters"])
def test_an_infinity_reaches_only_its_own_windows(place, graph_mode):
    x, w = uniform((1, 32, 20, 20), 1, 2), uniform((32, 32, 3, 3), 1, 2)
    (x if place == "input" else w)[0, 5, 1, 1] = np.inf
    first, second = Parameter(np.eye(32, dtype=np.float32)[..., None, None] + 1, "first"), Parameter(w, "second")
    got = Net(lambda x: ops.conv2d(ops.conv2d(x, first), second, pad_mode="same"))(Tensor(x))
    want = convolved(convolved(x, np.eye(32)[..., None, None] + 1, 1, 1), w, 1, 1)
    assert 0 < np.isinf(want).mean() < 0.1
    check(got, want)
