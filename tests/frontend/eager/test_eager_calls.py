"""Eager operators run from a cache, and nothing but the speed tells."""

import math
import pickle
import traceback

import numpy as np
import pytest
from helpers import Net, check, counting, run_python, same_bits, samples, uniform, wide

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, nn, ops
from tensorgraph.compiler.program import computation
from tensorgraph.frontend.eager import cache
from tensorgraph.frontend.tensor.storage import LEAST_WATCHED
from tensorgraph.kernels.cpu.runtime import memory

pytestmark = pytest.mark.usefixtures("cached_calls")


@pytest.fixture
def traces(monkeypatch):
    """The names of the operators that the test traces."""
    names, trace = [], cache.trace_operator
    monkeypatch.setattr(cache, "trace_operator", lambda f, *rest: names.append(f.__name__) or trace(f, *rest))
    return names


@pytest.fixture
def allocations(monkeypatch):
    """The bytes of each result and each workspace that kernels ask for, if it is large."""
    sizes, take, replace = [], memory._take, memory.workspaces.replace
    monkeypatch.setattr(memory, "_take", lambda size: sizes.append(size) or take(size))
    monkeypatch.setattr(memory.workspaces, "find", lambda: None)
    monkeypatch.setattr(memory.workspaces, "replace", lambda size, user: sizes.append(size) or replace(size, user))
    return sizes


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def test_a_short_script_never_loads_the_compiler():
    code = """
import sys, numpy as np, tensorgraph as tg
net = tg.nn.SequentialCell(tg.nn.Dense(16, 32), tg.nn.GELU(), tg.nn.LayerNorm((32,)), tg.nn.Dense(32, 4))
step = tg.nn.TrainOneStepCell(tg.nn.WithLossCell(net, tg.nn.CrossEntropyLoss()), tg.nn.Adam(net.trainable_params()))
x, labels = tg.Tensor(np.eye(16, dtype=np.float32)), tg.Tensor(np.arange(16) % 4)
losses = [step(x, labels).item() for _ in range(100)]
print(losses[-1] < losses[0] / 2, "numba" in sys.modules)
"""
    assert run_python(code=code).split() == ["True", "False"]


def test_a_small_operator_becomes_one_kernel_once_it_is_hot(monkeypatch):
    monkeypatch.setattr(computation, "_WORTH_THE_COMPILER", 0)
    x = Tensor(array := uniform((3, 5)))
    with counting() as cold:
        check(ops.softmax(x), softmax(*wide([array])))
    for _ in range(500):
        ops.softmax(x)
    with counting() as hot:
        check(ops.softmax(x), softmax(*wide([array])))
    assert (cold["launches"], hot["launches"]) == (0, 1)


def test_a_seed_or_the_deterministic_option_repeats_the_bits(monkeypatch):
    monkeypatch.setattr(computation, "_WORTH_THE_COMPILER", 0)
    x = Tensor(uniform((8, 50)))

    def results():
        tg.set_seed(0)
        return np.stack([ops.gelu(ops.softmax(x)).asnumpy() for _ in range(200)])

    same_bits(results(), results())
    tg.set_context(deterministic="ON")
    with counting() as grown:
        found = results()
    same_bits(found, np.broadcast_to(found[0], found.shape))
    assert grown["launches"] == 0


def test_changing_sizes_and_numbers_need_few_traces(traces, in_numpy_and_as_kernels):
    for length in range(3, 40):
        x = Tensor(array := uniform((length + 1, length)))
        check(ops.softmax(x * (length / 7))[:, : length - 1], softmax(wide([array])[0] * (length / 7))[:, :-1])
    assert max(map(traces.count, traces)) == 2


def test_arguments_that_are_equal_but_not_the_same():
    x = Tensor(np.array([1, 2], np.int32))
    for _ in range(2):
        assert [(x * factor).dtype for factor in (1, 1.0, True)] == [tg.int32, tg.float32, tg.int32]
        for zero in (0.0, -0.0, np.float32(-0.0), np.nan):
            same_bits((x * zero).asnumpy(), np.float32([1, 2]) * np.float32(zero))
        with pytest.raises(TypeError, match="sum: "):
            ops.sum(x, 0.0)
        assert ops.sum(x, 0).item() == 3


def test_special_numbers_stay_special_after_others_have_come(mode):
    offset, ones, whole = ops.full((2, 2), np.nan), ops.ones((2, 2)), Tensor([1, 2], tg.int32)
    function = Net(lambda beta: (ops.addmm(offset, ones, ones, beta=beta), ops.add(whole, whole, alpha=1 - beta)))
    for beta in (1.0, 0.5, 0.25):
        function(beta)
    product, total = function(0.0)
    check(product, np.full((2, 2), 2.0))
    check(total, [2, 4], "int32")
    divided = Net(ops.div)
    for count in range(8, 24):
        check(divided(ones, math.factorial(count)), np.full((2, 2), 1 / math.factorial(count)), scale=0)


def test_a_tensor_from_a_pickle():
    array = uniform((100, 100))
    weight = pickle.loads(pickle.dumps(Parameter(array), 4))
    check(weight.T, array.T)
    nn.SGD([weight], 1.0)((ops.ones_like(weight),))
    check(weight, array - 1.0)
    other = pickle.loads(pickle.dumps(Tensor(array), 4))
    other[0] = 0
    check(other[:2], [np.zeros(100), array[1]])


def test_results_that_are_kept_hold_little_more_than_their_own_memory():
    x, before = ops.ones((1024, 1024)), memory._leased_bytes
    kept = [(x * 2 + 1)[:400] * 2 for _ in range(40)]
    assert memory._leased_bytes - before < 1.6 * sum(each.nbytes for each in kept)


def test_an_error_names_the_users_line_and_operator(in_numpy_and_as_kernels, device):
    layer, good, bad = nn.Embedding(4, 3), Tensor([0, 3]), Tensor([0, 4])
    ops.embedding(good, layer.embedding_table)
    for call, text in [(lambda: layer(bad), "^Embedding: index 4"), (lambda: ops.matmul(good, bad[:1]), "^matmul: ")]:
        with pytest.raises((IndexError, ValueError), match=text) as caught:
            call()
        assert call.__code__.co_firstlineno in [frame.lineno for frame in traceback.extract_tb(caught.tb)]
        assert caught.value.__context__ is None


def test_an_operator_that_reads_a_value_gives_each_call_its_own_answer():
    x = Tensor(array := uniform((3, 4)))
    for axis in (0, 1, 0):
        check(ops.sum(x, Tensor(axis)), array.sum(axis))
        check(x[x > axis], array[array > axis])


def test_a_result_shares_memory_only_if_it_is_a_reshape(in_numpy_and_as_kernels):
    x = Tensor(uniform((2, 3)))
    for function in (lambda: x * 1, lambda: x[:], lambda: x[None].sum(0), lambda: ops.zeros(3), lambda: ops.eye(2)):
        first, second = function().asnumpy(), function().asnumpy()
        assert not np.shares_memory(first, second)
        assert not np.shares_memory(first, x.asnumpy())
    assert np.shares_memory(x.reshape(3, 2).asnumpy(), x.asnumpy())
    assert ops.dropout(x, 0.5, False) is x


def test_writes_and_draws_happen_on_every_call(in_numpy_and_as_kernels, device):
    norm, array = nn.BatchNorm1d(3, momentum=0.5).set_train(), uniform((6, 3))
    kept = norm.moving_mean.asnumpy()
    for _ in range(3):
        norm(Tensor(array))
    check(norm.moving_mean, array.mean(0, np.float64) * 0.875)
    assert not kept.any()
    tg.set_seed(3)
    masks = [ops.dropout(ops.ones(64)).asnumpy() for _ in range(3)]
    tg.set_seed(3)
    same_bits(masks, [tg.jit(lambda: ops.dropout(ops.ones(64)))().asnumpy() for _ in range(3)])
    assert len({mask.tobytes() for mask in masks}) == 3


def test_one_tensor_as_two_written_arguments():
    both, x = Parameter(np.ones(2, np.float32)), Tensor(array := uniform((5, 2)))
    ops.batch_norm(x, both, both, None, None, True, 0.5)
    check(both, (1 + array.mean(0, np.float64)) / 4 + array.var(0, np.float64, ddof=1) / 2)


def test_a_product_does_not_copy_a_transposed_weight(allocations):
    arrays = samples((2, 512), (600, 512))
    x, weight = Tensor(arrays[0]), Parameter(arrays[1])
    allocations.clear()
    check(x @ weight.T, np.matmul(*wide([arrays[0], arrays[1].T])), scale=512)
    gradient = tg.grad(lambda x: (x @ weight.T).sum())(x)
    assert max(allocations) < weight.nbytes
    check(gradient, np.tile(arrays[1].sum(0, np.float64), (2, 1)), scale=600)


@pytest.mark.parametrize("way", ["early array", "late array", "from_numpy", "item", "optimizer"])
def test_a_transpose_keeps_the_elements_of_its_moment(way):
    array = uniform((LEAST_WATCHED // 8, 16))
    x = Tensor.from_numpy(shared := array.copy()) if way == "from_numpy" else Parameter(array)
    shared = x.asnumpy() if way == "early array" else shared if way == "from_numpy" else None
    transposed = x.T
    if way == "item":
        x[0] = 7
    elif way == "optimizer":
        nn.SGD([x], 1.0)((ops.ones_like(x),))
    else:
        (x.asnumpy() if shared is None else shared)[0] = 7
    assert x.asnumpy()[0, 0] != array[0, 0]
    same_bits((transposed + 0).asnumpy(), array.T + 0)
    same_bits(transposed.asnumpy(), array.T)


def test_a_transpose_of_narrow_elements_in_wide_memory_keeps_them():
    array = np.ones(LEAST_WATCHED // 4, np.uint64).view(np.uint8).reshape(-1, 128)
    want, transposed = array.T.copy(), Tensor.from_numpy(array).T
    array[:] = 0
    same_bits(transposed.asnumpy(), want)


def test_a_transpose_that_is_put_off_serves_as_any_tensor(device):
    array = uniform((LEAST_WATCHED // 8, 8))
    x = Tensor(array)
    check(tg.jit(lambda y: y + 1)(x.T), array.T + 1.0)
    check(tg.vmap(lambda row: row[:2])(x.T), array.T[:, :2])
    check(Parameter(x.T), array.T)
    check(x.T.T, array)
    check(tg.grad(lambda y: (y * y).sum())(x.T), 2 * array.T)
    changed = x.T.copy()
    changed[0] = 0
    check(changed[:2], [np.zeros(len(array)), array[:, 1]])
    check(x, array)


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (ops.cdist, [(300, 128), (200, 128)]),
        (ops.pdist, [(300, 128)]),
        (ops.bidense, [(500, 128), (500, 128), (2, 128, 128)]),
    ],
)
def test_an_operator_stores_nothing_far_larger_than_its_operands_and_result(function, shapes, allocations):
    operands = list(map(Tensor, samples(*shapes)))
    result = function(*operands)
    tg.grad(lambda *xs: function(*xs).square().sum(), tuple(range(len(shapes))))(*operands)
    assert max(allocations) < 12 * sum(x.nbytes for x in (*operands, result))
