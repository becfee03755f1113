"""Compressed weights: their values, the programs that read them, training beside them, and their files."""

import copy
import pickle
import tracemalloc
import weakref

import ml_dtypes
import numpy as np
import pytest
from helpers import ROOT, check, counting, same_bits, uniform

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, nn, ops
from tensorgraph.compiler.passes.simplify import simplify
from tensorgraph.frontend.tensor.compressed import Compressed
from tensorgraph.frontend.tensor.tensor import held_by
from tensorgraph.frontend.tracing.observer import Observer
from tensorgraph.frontend.tracing.tracer import take_apart, trace

FORMATS = "bfloat16", "int8", "int4"
each_format = pytest.mark.parametrize("format", FORMATS)
IDS = np.array([3, 0, 11, 3])


class Holder(nn.Cell):
    def __init__(self, matrix):
        super().__init__()
        self.w = Parameter(matrix)


class Tied(nn.Cell):
    def __init__(self, seed=0):
        super().__init__()
        self.embedding = nn.Embedding(12, 64, embedding_table=Tensor(uniform((12, 64), seed=seed)))
        self.dense = nn.Dense(64, 64, Tensor(uniform((64, 64), seed=seed + 1) / 8), 0.5)

    def construct(self, ids):
        return self.dense(self.embedding(ids)) @ self.embedding.embedding_table.T


def weight_of(matrix, format):
    return tg.quantize(Holder(matrix), format).w


def parts_of(weight):
    return [part.asnumpy() for part in held_by(weight).parts]


def decoded(weight):
    """Return a weight's values from its codes and scales, in float64."""
    codes, *scales = parts_of(weight)
    if codes.ndim == 4:
        nibbles = np.concatenate([codes.view(np.uint8) % 16, codes.view(np.uint8) // 16], 3)[:, :, 0].astype(int)
        codes = np.where(nibbles > 7, nibbles - 16, nibbles)
    return (codes.astype(float) * (scales[0].astype(float) if scales else 1)).reshape(weight.shape)


def tied_in_numpy(net):
    table = decoded(net.embedding.embedding_table)
    return (table[IDS] @ decoded(net.dense.weight).T + 0.5) @ table.T


def assert_same_parts(net, other):
    for ours, theirs in zip(net.untrainable_params(), other.untrainable_params(), strict=True):
        for got, want in zip(parts_of(ours), parts_of(theirs), strict=True):
            same_bits(got, want)


@pytest.fixture
def never_expanded(monkeypatch):
    monkeypatch.setattr(Compressed, "computed", lambda self: pytest.fail("a matrix was expanded"))


@pytest.mark.parametrize("magnitude", [1e-30, 1, 1e30])
@pytest.mark.parametrize(
    ("format", "error", "bits"), [("bfloat16", 0.0017, 16), ("int8", 0.0055, 8.5), ("int4", 0.081, 4.5)]
)
def test_error_and_size(format, error, bits, magnitude):
    matrix = (np.random.default_rng(0).normal(size=(40, 256)) * magnitude).astype(np.float32)
    weight = weight_of(matrix, format)
    assert np.linalg.norm(decoded(weight) - matrix) / np.linalg.norm(matrix.astype(float)) == pytest.approx(error, 0.04)
    assert weight.nbytes * 8 == bits * matrix.size
    np.testing.assert_array_equal(weight.asnumpy(), decoded(weight))


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
@pytest.mark.parametrize("format", ["int8", "int4"])
def test_other_dtypes_with_zeros_and_their_largest_numbers(format, dtype):
    largest = min(float(ml_dtypes.finfo(dtype).max), float(np.finfo(np.float32).max))
    matrix = (np.linspace(-1, 1, 32) * [[0], [1], [largest]]).astype(dtype)
    values = weight_of(matrix, format).asnumpy()
    assert values.dtype == dtype
    errors = abs(values.astype(float) - matrix.astype(float)).max(1)
    assert (errors <= np.array([0, 1, largest]) * (0.02 if format == "int8" else 0.2)).all()


@pytest.mark.parametrize(
    ("columns", "codes"), [(1, (1, 1)), (6, (1, 1, 3)), (100, (2, 1, 25)), (75, (3, 25)), (262, (2, 131))]
)
def test_awkward_lengths(columns, codes):
    weight = weight_of(matrix := uniform((3, columns)), "int4")
    assert parts_of(weight)[0].shape == (3, *codes)
    np.testing.assert_allclose(decoded(weight), matrix, atol=0.3)
    check(weight[Tensor([2, 0])], decoded(weight)[[2, 0]])


@each_format
def test_tied_network(format, mode, device, never_expanded):
    net = Tied()
    before = [(id(x), x.name, x.shape, x.dtype) for x in net.get_parameters()]
    assert tg.quantize(net, format) is net
    assert [(id(x), x.name, x.shape, x.dtype) for x in net.get_parameters()] == before
    assert [x.name for x in net.trainable_params()] == ["dense.bias"]
    check(net(Tensor(IDS)), tied_in_numpy(net), scale=30)


@pytest.mark.parametrize("views", [False, True])
@each_format
def test_eager_operators_read_the_parts(format, views, never_expanded):
    tg.set_context(views=views)
    w, x, ids = weight_of(uniform((12, 64)), format), uniform((2, 64)), Tensor(IDS)
    want = decoded(w)
    for product in (ops.dense(Tensor(x), w), Tensor(x) @ w.T, ops.MatMul(transpose_b=True)(Tensor(x), w.value())):
        check(product, x @ want.T, scale=10)
    check(ops.matmul(w.T.T, Tensor(x.T)), want @ x.T, scale=10)
    for rows in (w[ids], ops.gather(w, ids, 0), ops.embedding(ids, w)):
        check(rows, want[IDS])
    check(ops.EmbeddingLookup()(w, Tensor([12, 1]), 0), [0 * want[1], want[1]])
    check(w.T[ids], want.T[IDS])
    check(w[2:4] + 1, want[2:4] + 1)


@each_format
@pytest.mark.parametrize("lookup", [lambda w, i: w[i], lambda w, i: ops.gather(w, i, 0), lambda w, i: w.half()[i]])
def test_a_lookup_expands_only_its_rows(format, lookup):
    w = weight_of(uniform((50, 64)), format)
    graph = simplify(trace(lambda ids: lookup(w, ids), take_apart((Tensor(IDS),), {}), Observer()).graph)
    assert [(x.shape, x.dtype) for x in graph.inputs[1:]] == [(x.shape, x.dtype) for x in parts_of(w)]
    assert max(node.size for node in graph.nodes) == len(IDS) * 64


def test_no_floats_stay():
    net = Holder(uniform((256, 256)))
    floats = weakref.ref(held_by(net.w))
    tg.quantize(net, "int4")
    assert floats() is None

    def use():
        return net.w.asnumpy().sum(), net.w.sum().item(), tg.vmap(lambda x: net.w @ x)(ops.ones((1, 256))).shape

    use()
    tracemalloc.start()
    use()
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert type(held_by(net.w)) is Compressed
    assert kept < 256 * 256


def test_traces_follow_quantize_and_loads(graph_mode, with_and_without_fast_calls):
    net, ids, other = Tied(), Tensor(IDS), tg.quantize(Tied(5), "int8")
    net(ids), net(ids), net(ids)
    tg.quantize(net, "int8")
    for _ in range(3):
        check(net(ids), tied_in_numpy(net), scale=30)
    with counting() as grown:
        tg.load_param_into_net(net, Tied(5).parameters_dict())
        check(net(ids), tied_in_numpy(other), scale=30)
    assert grown["traces"] == 0
    net.load_state_dict((other := tg.quantize(Tied(7), "int4")).state_dict())
    check(net(ids), tied_in_numpy(other), scale=30)


@pytest.mark.parametrize("extra", ["none", "recompute", "hook", "vmap"])
def test_gradients_pass_through(mode, extra, request):
    if extra == "none":
        request.getfixturevalue("never_expanded")
    dense = tg.quantize(Tied(), "int4").dense
    if extra == "recompute":
        dense.recompute()
    elif extra == "hook":
        dense.register_backward_hook(lambda *_: None)
    layer = tg.vmap(dense) if extra == "vmap" else dense
    adapter, x, w = Parameter(uniform((64,), seed=2)), uniform((3, 64)), decoded(dense.weight)
    seed = 2 * ((x.astype(float) * adapter.asnumpy()) @ w.T + 0.5) @ w
    for _ in range(2):
        of_x, of_adapter = tg.grad(lambda x: (layer(x * adapter) ** 2).sum(), 0, adapter)(Tensor(x))
        check(of_x, seed * adapter.asnumpy(), scale=30)
        check(of_adapter, (seed * x).sum(0), scale=100)


def test_second_gradient_and_gradcheck():
    w, x = weight_of(uniform((4, 32)) / 4, "int8"), Tensor(uniform((32,)))
    first = tg.grad(lambda x: (ops.dense(x, w) ** 2).sum())
    check(tg.grad(lambda x: first(x).sum())(x), 2 * (decoded(w).T @ decoded(w)).sum(0), scale=10)
    assert tg.debug.gradcheck(lambda x: ops.dense(x, w), x)


def test_to_float(mode, never_expanded):
    dense, x = tg.quantize(Tied(), "int8").dense.to_float(tg.float16), uniform((2, 64))
    check(dense(Tensor(x)), x @ decoded(dense.weight).T + 0.5, "float16", scale=4)


def test_training_and_writing_are_refused(mode):
    net, ids = Tied(), Tensor(IDS)
    w = net.dense.weight
    earlier = tg.grad(net, None, w)
    tg.quantize(net, "int8")
    before = copy.deepcopy(net)
    for attempt in (
        lambda: earlier(ids),
        lambda: tg.grad(net, None, w),
        lambda: tg.grad(ops.sum)(w),
        lambda: tg.vjp(net, ids, weights=[w]),
        lambda: nn.SGD(list(net.dense.get_parameters())),
        lambda: setattr(w, "requires_grad", True),
        lambda: ops.assign(w, w * 2),
        lambda: w.add_(1),
        lambda: w.__setitem__(0, 1),
        lambda: w.set_data(ops.ones((2, 2)), slice_shape=True),
        lambda: ops.embedding(ids, w, max_norm=1.0),
        tg.jit(lambda: w.set_data(0)),
    ):
        with pytest.raises(RuntimeError, match=r"'dense\.weight', which is compressed to int8"):
            attempt()
    with pytest.raises(ValueError, match="read-only"):
        w.asnumpy()[0] = 1
    with pytest.raises(BufferError, match="compressed"):
        w.__dlpack__(copy=False)
    assert_same_parts(net, before)


def test_set_data_compresses_again_and_leaves_earlier_values():
    w = weight_of(uniform((4, 32)), "int4")
    old, value, turned, twin = decoded(w), w.value(), w.T, w.clone()
    w.set_data(matrix := uniform((4, 32), seed=1))
    np.testing.assert_array_equal(decoded(w), decoded(weight_of(matrix, "int4")))
    for kept in (value, turned.T, twin):
        check(kept, old)
    (floats := Parameter(w)).asnumpy()[0] = 0
    check(floats[1:], decoded(w)[1:])
    assert w.copy().asnumpy().flags.writeable


def test_what_is_compressed():
    net = nn.Cell()
    matrix = uniform((4, 32))
    net.frozen, net.weight, net.cache = Parameter(matrix), *(Parameter(matrix, requires_grad=False) for _ in range(2))
    net.frozen.requires_grad = False
    net.vector, net.filters, net.empty = map(Parameter, (matrix[0], matrix[None], matrix[:0]))
    net.counts, net.half = Parameter(matrix.astype(int)), Parameter(matrix.astype(np.float16))
    tg.quantize(net, "bfloat16")
    assert [x.name for x in net.get_parameters() if "compressed=bfloat16" in repr(x)] == ["frozen", "weight"]
    ops.assign_add(net.cache, 1)
    check(net.cache, matrix + 1)


def test_quantizing_twice():
    net = Tied()
    tg.quantize(net.embedding, "int8")
    before = copy.deepcopy(tg.quantize(net, "int4"))
    assert [parts_of(x)[0].ndim for x in net.untrainable_params()] == [3, 4]
    tg.quantize(net.dense, "int4")
    with pytest.raises(ValueError, match="'weight' is int4 already"):
        tg.quantize(net.dense, "int8")
    assert_same_parts(net, before)


@pytest.mark.parametrize("bad", [np.nan, -np.inf])
def test_errors_change_nothing(bad):
    net, good = Tied(), tg.quantize(Tied(3), "int8")
    net.dense.weight[5, 5] = bad
    for cell, format, kind, message in [
        (net, "int4", ValueError, f"'dense.weight', which holds {bad}"),
        (net, "int2", ValueError, "format must be"),
        (net, tg.int8, TypeError, "format must be"),
        (net.dense.weight, "int8", TypeError, "expected a Cell"),
        (nn.TrainOneStepCell(net, nn.SGD(net.trainable_params())), "int8", ValueError, "holds an optimizer"),
    ]:
        with pytest.raises(kind, match=message):
            tg.quantize(cell, format)
    with pytest.raises(RuntimeError, match="being traced"):
        tg.jit(lambda: tg.quantize(net, "int8"))()
    assert len(net.trainable_params()) == 3
    with pytest.raises(ValueError, match="cannot compress"):
        tg.load_param_into_net(good, net.parameters_dict())
    assert_same_parts(good, tg.quantize(Tied(3), "int8"))


@each_format
@pytest.mark.parametrize("kind", ["ckpt", "safetensors"])
def test_checkpoints(format, kind, tmp_path, never_expanded):
    net, path = tg.quantize(Tied(), format), tmp_path / f"net.{kind}"
    tg.save_checkpoint(net, path, format=kind, crc_check=True)
    assert 0 < path.stat().st_size - sum(x.nbytes for x in net.get_parameters()) < 1000
    for fresh in (Tied(3), tg.quantize(Tied(3), format), tg.quantize(Tied(3), "int8")):
        assert tg.load_checkpoint(path, fresh).keys() == net.parameters_dict().keys()
        assert_same_parts(fresh, net)
    assert list(tg.load_checkpoint(path, choice_func=lambda name: name.endswith("weight"))) == ["dense.weight"]


@each_format
def test_copies(format, device, never_expanded):
    net = tg.quantize(Tied(), format)
    net(Tensor(IDS))
    for other in (copy.deepcopy(net), pickle.loads(pickle.dumps(net))):
        assert_same_parts(other, net)
        check(other(Tensor(IDS)), tied_in_numpy(net), scale=30)
        other.dense.weight.set_data(0)
    assert_same_parts(net, tg.quantize(Tied(), format))


@pytest.mark.parametrize("kind", ["ckpt", "safetensors"])
def test_files_of_version_1_open(kind):
    values = tg.load_checkpoint(ROOT / "tests" / "data" / f"compressed_1.{kind}")
    for format in FORMATS:
        assert f"compressed={format}" in repr(values[format])
        codes = np.arange(32) % 16 - 8 if format == "int4" else np.arange(32) * 8 - 121
        check(values[format], np.outer([0.25, 2], codes))


def test_damaged_checkpoints(tmp_path):
    path = tmp_path / "net.ckpt"
    tg.save_checkpoint(tg.quantize(Holder(uniform((2, 32))), "int4"), path)
    whole = path.read_bytes()
    for content, message in [
        (whole[: whole.index(b"w#compressed.scales") - 4], "missing or do not fit"),
        (whole.replace("int4".encode("utf-32-le"), "int8".encode("utf-32-le")), "missing or do not fit"),
        (whole.replace(" 1 ".encode("utf-32-le"), " 2 ".encode("utf-32-le")), "does not know"),
    ]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=message):
            tg.load_checkpoint(path)
