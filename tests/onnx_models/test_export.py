"""Exported models, run by ONNX Runtime and loaded again, against the networks that they come from."""

import os
import types

import numpy as np
import onnx
import onnxruntime
import pytest
from helpers import ROOT, TOLERANCES, as_tuple, samples, uniform, wide
from table import ROWS

import tensorgraph as tg
from tensorgraph import Tensor, nn, ops
from tensorgraph._onnx.write import model as model_writer


@pytest.fixture
def path(tmp_path):
    return str(tmp_path / "model.onnx")


def dynamic(*shape, dtype=tg.float32):
    return Tensor(shape=shape, dtype=dtype)


def in_runtime(path, arrays):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(path, options)
    return session.run(None, {each.name: x for each, x in zip(session.get_inputs(), arrays, strict=True)})


def check_export(net, described, cases, path, wanted=None):
    """Compare both runtimes with the network, or with a function of arrays. Return the model's operators."""
    tg.export(net, *described, file_name=path, file_format="ONNX")
    onnx.checker.check_model(path, full_check=True)
    loaded = nn.GraphCell(tg.load(path))
    for arrays in cases:
        want = as_tuple(wanted(*arrays)) if wanted else [x.asnumpy() for x in as_tuple(net(*map(Tensor, arrays)))]
        for results in in_runtime(path, arrays), [x.asnumpy() for x in as_tuple(loaded(*map(Tensor, arrays)))]:
            for one, other in zip(results, want, strict=True):
                assert one.shape == np.shape(other)
                np.testing.assert_allclose(one, other, rtol=1e-4, atol=1e-4)
    return {node.op_type for node in onnx.load(path).graph.node}


def with_random_weights(net):
    for seed, parameter in enumerate(net.get_parameters()):
        fan = max(np.prod(parameter.shape[1:]), 1)
        low = 0.5 if parameter.name.endswith(("variance", "gamma", "norm.weight")) else -1.5
        parameter.set_data(uniform(parameter.shape, low, 1.5, seed=seed) / np.float32(fan**0.5))
    return net


def test_resnet(path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    from resnet import ResNet18

    net, cases = with_random_weights(ResNet18(4, 5)), [samples((1, 3, 32, 32)), samples((3, 3, 45, 70))]
    found = check_export(net, [dynamic(None, 3, None, None)], cases, path)
    assert found - {"Constant", "Identity", "Shape"} == set(
        "Conv BatchNormalization Relu MaxPool Add ReduceMean Gemm".split()
    )


def test_bert(path, monkeypatch, graph_mode):
    monkeypatch.syspath_prepend(ROOT / "examples" / "benchmarks")
    from sequences import BERT, PADDING
    from sequences_in_tensorgraph import Transformer

    net = with_random_weights(Transformer(BERT._replace(vocabulary=20, width=8, head_width=4, layers=1, length=12)))
    cases = [[np.array([[3]])], [np.array([[1, 2, 19, PADDING, PADDING], [4, 5, 6, 7, 8]])]]
    found = check_export(net, [dynamic(None, None, dtype=tg.int64)], cases, path)
    assert found >= {"Attention", "LayerNormalization", "Gelu", "Gather"}
    assert "Exp" not in found


def test_llama_with_its_cache(path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    monkeypatch.syspath_prepend(ROOT / "examples" / "benchmarks")
    from llama import Llama
    from sequences import llama_shapes
    from test_examples import TINY_LLAMA, llama_in_numpy, shrunk

    net = Llama(TINY_LLAMA, weights := shrunk(llama_shapes(TINY_LLAMA), {}))

    def step(tokens, *past):
        logits, cache = net(tokens, [past[:2], past[2:]])
        return logits, *cache[0], *cache[1]

    text, described = np.array([2, 0, 19, 7, 7, 25]), [dynamic(None, dtype=tg.int64), *[dynamic(2, None, 4)] * 4]
    cache = [x.asnumpy() for pair in net(Tensor(text[:3]), net.empty_cache())[1] for x in pair]
    assert "Attention" in check_export(step, described, [[text[3:4], *cache], [text[3:], *cache]], path)
    np.testing.assert_allclose(in_runtime(path, [text[3:], *cache])[0], llama_in_numpy(weights, text)[-1], 1e-4, 1e-4)


@pytest.mark.parametrize("name", ["LSTM", "GRU", "RNN"])
@pytest.mark.parametrize("has_lengths", [False, True])
def test_recurrent_layers(name, has_lengths, path):
    layer = getattr(nn, name)(3, 4, 2, batch_first=True, bidirectional=True)

    def net(x, lengths):
        outputs, state = layer(x, None, lengths if has_lengths else None)
        return outputs, *as_tuple(state)

    cases = [[uniform((2, 5, 3)), np.array([5, 2])], [uniform((1, 1, 3)), np.array([1])]]
    found = check_export(net, [dynamic(None, None, 3), dynamic(None, dtype=tg.int64)], cases, path)
    assert ("Loop" if has_lengths else name) in found


LAYERS = {
    "Conv": lambda: nn.Conv2d(4, 6, 3, 2, "same", group=2, has_bias=True),
    "ConvTranspose": lambda: nn.Conv2dTranspose(4, 2, 3, 2, "pad", 1, output_padding=1),
    "MaxPool": lambda: nn.MaxPool2d(3, 2, "same"),
    "AveragePool": lambda: nn.AvgPool2d(3, 2, "pad", 1, count_include_pad=False),
    "GroupNormalization": lambda: nn.GroupNorm(2, 4),
    "InstanceNormalization": lambda: nn.InstanceNorm2d(4),
    "Softmax": lambda: nn.Softmax(1),
    "LogSoftmax": lambda: nn.LogSoftmax(2),
    "GlobalMaxPool": lambda: nn.AdaptiveMaxPool2d(1),
    "GlobalAveragePool": lambda: nn.AdaptiveAvgPool2d(1),
    "Resize": lambda: lambda x: ops.interpolate(x, (x.shape[2] + 3, 5), mode="bilinear"),
    "RMSNormalization": lambda: lambda x: ops.rms_norm(x.swapaxes(1, 3), Tensor(uniform((4,))))[0],
    "Pow": lambda: lambda x: x * x.shape[2] ** -0.5,
    "ScatterElements": lambda: tg.grad(lambda x: (x[:, Tensor([0, 0, 3])] ** 3).sum()),
}


@pytest.mark.parametrize("operator", LAYERS)
def test_layers_with_dynamic_axes(operator, path):
    cases = [samples((1, 4, 7, 8)), samples((2, 4, 10, 5))]
    assert operator in check_export(LAYERS[operator](), [dynamic(None, 4, None, None)], cases, path)


@pytest.mark.parametrize("is_causal", [False, True])
def test_attention_with_a_query_that_sees_no_key(is_causal, path):
    def net(q, k, mask):
        return ops.scaled_dot_product_attention(q, k, k, mask, is_causal=is_causal)

    mask = uniform((3, 5)) > -1
    mask[1] = False
    described = [dynamic(2, 2, None, 4), dynamic(2, 2, None, 4), dynamic(None, None, dtype=tg.bool_)]
    assert "Attention" in check_export(net, described, [[*samples((2, 2, 3, 4), (2, 2, 5, 4)), mask]], path)


def test_attention_in_half_precision_takes_any_length(path):
    def net(q):
        return ops.softmax(q @ q.swapaxes(-1, -2) / 2) @ q

    tg.export(net, dynamic(None, 4, dtype=tg.float16), file_name=str(path), file_format="ONNX")
    for length in (3, 8200):  # The second is long enough for chunks.
        (q,) = wide([half := uniform((length, 4), dtype="float16")])
        weights = np.exp(q[:9] @ q.T / 2)
        (got,) = in_runtime(path, [half])
        np.testing.assert_allclose(got[:9], weights @ q / weights.sum(1, keepdims=True), atol=4 * TOLERANCES["float16"])


def test_structured_loops(path):
    def net(x):
        doubled = ops.WhileLoop()(lambda y: y.sum() < 100, lambda y: y * 2, abs(x))
        return doubled, *ops.Scan()(lambda total, row: (total + row, total * row), x[0], x)

    def wanted(x):
        before = x[0] + x.cumsum(0) - x
        return abs(x) * 2 ** np.ceil(np.log2(100 / abs(x).sum())), x[0] + x.sum(0), before * x

    assert "Loop" in check_export(net, [dynamic(None, 3)], [samples((1, 3)), samples((4, 3))], path, wanted)


def test_every_operator_exports_or_is_refused(path):
    from operators.test_operators import operands

    refused = []
    for row in (row for row in ROWS if "float32" in row.dtypes):
        arrays = operands(row, row.shapes[0], "float32")
        try:
            tg.export(lambda *xs, row=row: row.spellings[0](*xs), *arrays, file_name=path, file_format="ONNX")
        except NotImplementedError:
            refused.append(row.name)
            continue
        with np.errstate(all="ignore"):
            want = as_tuple(row.reference(*(x.astype(float) for x in arrays)))
        for one, other in zip(in_runtime(path, arrays), want, strict=True):
            tolerance = max(TOLERANCES.get(one.dtype.name, 0), 1e-4)
            np.testing.assert_allclose(one, other, tolerance, tolerance * row.scale, err_msg=row.name)
    assert len(refused) < 25, refused  # LAPACK's, and those whose shapes depend on the data.


def test_a_branch_on_a_shape_becomes_a_check(path):
    with pytest.warns(UserWarning, match=r"relies on x.shape\[0\] >= 2, so the exported model refuses"):
        check_export(lambda x: x + 1 if x.shape[0] > 1 else x, [dynamic(None)], [samples((2,))], path)
    with pytest.raises(Exception, match=r"must have x.shape\[0\] >= 2"):
        in_runtime(path, samples((1,)))
    with pytest.raises(IndexError, match="must have"):
        nn.GraphCell(tg.load(path))(ops.ones(1))


def test_a_bad_index_still_fails(path):
    check_export(lambda x, i: x[i], [dynamic(3), dynamic(1, dtype=tg.int32)], [[uniform((3,)), np.int32([-1])]], path)
    with pytest.raises(Exception, match="out of range"):
        in_runtime(path, [uniform((3,)), np.int32([3])])


def test_set_inputs_makes_axes_dynamic(path):
    (net := nn.Dense(3, 2)).set_inputs(dynamic(None, 3))
    check_export(net, [ops.ones((2, 3))], [samples((5, 3))], path)


@pytest.mark.parametrize(
    ("net", "cause"),
    [
        (lambda x: x if x.sum() > 0 else -x, "needs a tensor's value in Python"),
        (lambda x: ops.inverse(x[:3]), "calls inverse, which runs in Python"),
        (lambda x: sum(x[n] for n in range(x.shape[0])), r"needs one value for x.shape\[0\]"),
        (lambda x: ops.dropout(x), "changes a tensor or a random stream"),
        (lambda x: abs(x * 1j), "has complex numbers"),
    ],
)
def test_what_cannot_be_exported_is_named_with_its_line(net, cause, path):
    with open(path, "w") as file:
        file.write("earlier")
    with pytest.raises(NotImplementedError, match=f"test_export.py:{net.__code__.co_firstlineno} {cause}"):
        tg.export(net, dynamic(None, 3), file_name=path, file_format="ONNX")
    with open(path) as file:
        assert file.read() == "earlier"


def test_large_weights_lie_beside_the_model(path, monkeypatch):
    monkeypatch.setattr(model_writer, "_MOST_BYTES", 10)
    check_export(nn.Dense(30, 20), [dynamic(None, 30)], [samples((5, 30))], path)
    assert os.path.getsize(path) < 30 * 20


def test_the_outputs_are_what_the_network_returns(path):
    class Net(nn.Cell):
        def construct(self, x):
            self.last = x + 1
            twice = x * 2
            return x, twice, types.SimpleNamespace(again=twice, row=x[0])

    def wanted(x):
        return x, x * 2, x * 2, x[0]

    check_export(Net(), [dynamic(None, 3)], [samples((2, 3))], path, wanted)


def test_a_loop_with_a_checked_index_loads_and_exports_again(path):
    def net(x):
        return ops.ForiLoop()(0, 3, lambda i, total: total * 2 + x[:, i], x[:, 0] * 0)

    def wanted(x):
        return x @ np.float32([4, 2, 1])

    check_export(net, [dynamic(None, 3)], [samples((2, 3))], path, wanted)
    check_export(nn.GraphCell(tg.load(path)), [dynamic(None, 3)], [samples((4, 3))], path, wanted)


def test_a_loaded_model_keeps_the_names_of_its_inputs(path):
    net = lambda ids, mask: ids * mask  # noqa: E731
    for _ in range(2):
        tg.export(net, ops.ones(2), ops.ones(2), file_name=path, file_format="ONNX")
        net = nn.GraphCell(tg.load(path))
    assert [each.name for each in onnx.load(path).graph.input] == ["ids", "mask"]
