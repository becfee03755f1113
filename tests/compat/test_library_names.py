"""The aliases and the private parts of MindSpore on which transformer and diffusion libraries build."""

import importlib

import numpy as np
import pytest
from helpers import ROOT, Net, check, python_path, run_python, samples, uniform

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, mint, nn, ops
from tensorgraph import dataset as ds
from tensorgraph._c_expression import ParamInfo
from tensorgraph.common.api import _pynative_executor as executor
from tensorgraph.compat import aliases
from tensorgraph.ops.function import nn_func
from tensorgraph.train import serialization


def test_every_alias_leads_somewhere():
    for (path, name), (home, ours) in aliases._PLACES.items():
        module, target = (importlib.import_module(f"tensorgraph.{each}".rstrip(".")) for each in (path, home))
        assert getattr(module, name) is getattr(target, ours), (path, name)


def test_under_the_alias_mindspore_counts_as_installed():
    code = """
        import importlib.metadata, mindspore as ms
        print(importlib.metadata.version("mindspore") == ms.__version__, repr(ms.long))
    """
    path = python_path(ROOT / "tensorgraph" / "compat" / "alias", ROOT)
    assert run_python(code=code, PYTHONPATH=path) == "True mindspore.int64"


def test_the_executor_differentiates_a_librarys_own_parameters():
    class Weight(Tensor):
        def __init__(self, data, requires_grad):
            super().__init__(data)
            self.param_info, self.requires_grad = ParamInfo(), requires_grad

    weights = Weight([1.0, 2.0], True), Weight([3.0, 4.0], False)

    def loss():
        executor.set_enable_grad(False)
        constant = weights[0] * 10
        executor.set_enable_grad(True)
        return (weights[0] ** 2 * weights[1] + constant).sum()

    executor.new_graph(loss)
    executor.end_graph(loss, loss())
    trained, frozen = executor.grad(loss, ops.GradOperation(get_by_list=True), weights, None)
    check(trained, [6, 16])
    check(frozen, [0, 0])


def test_a_function_with_its_own_backward(mode):
    class Cube(tg.common._Function):
        @staticmethod
        def forward(ctx, x, factor):
            ctx.save_for_backward(x)
            ctx.factor, marked = factor, x * 2
            ctx.mark_non_differentiable(marked)
            return x**3, marked

        @staticmethod
        def backward(ctx, of_cube, of_marked):
            return (of_cube + of_marked) * ctx.saved_tensors[0] * ctx.factor, None

    value, gradient = Net(tg.value_and_grad(lambda x: sum(Cube.apply(x * 1, 5))))(Tensor([1.0, 2.0]))
    check(value, [3, 12])
    check(gradient, [5, 10])


def attention(q, k, v, shown):
    """Attend on (..., heads, positions, width), with a scale of 0.5."""
    shares = np.exp(q @ k.swapaxes(-1, -2) * 0.5) * shown
    return shares / shares.sum(-1, keepdims=True) @ v


LAYOUTS = {
    "BNSD": lambda x: x,
    "BSND": lambda x: x.swapaxes(1, 2),
    "BSH": lambda x: x.swapaxes(1, 2).reshape(2, x.shape[2], -1),
    "SBH": lambda x: x.transpose(2, 0, 1, 3).reshape(x.shape[2], 2, -1),
}
HIDDEN = np.eye(3, 5, 1, dtype=np.uint8)


@pytest.mark.parametrize(
    ("layout", "options", "shown"),
    [
        ("BNSD", {}, 1 - HIDDEN),
        ("BSND", {"pre_tokens": 1, "next_tokens": 2}, (1 - HIDDEN) * (np.tri(3, 5, 2) - np.tri(3, 5, -2))),
        ("BSH", {"sparse_mode": 2}, np.tri(3, 5)),
        ("SBH", {"sparse_mode": 3}, np.tri(3, 5, 2)),
    ],
)
def test_flash_attention(layout, options, shown):
    q, k, v = samples((2, 4, 3, 2), (2, 2, 5, 2), (2, 2, 5, 2), dtype="float64")
    operator = ops.operations.nn_ops.FlashAttentionScore(4, scale_value=0.5, input_layout=layout, **options)
    got = operator(*(Tensor(LAYOUTS[layout](x)) for x in (q, k, v)), None, None, None, Tensor(HIDDEN))[3]
    check(got, LAYOUTS[layout](attention(q, k.repeat(2, 1), v.repeat(2, 1), shown)), "float64")


@pytest.mark.parametrize(
    ("sparse_mode", "rows"), [(0, "11000 00111 00111"), (2, "10000 00100 00110"), (3, "11000 00110 00111")]
)
def test_flash_attention_on_sequences_end_to_end(sparse_mode, rows):
    arrays = samples((2, 3, 2), (2, 5, 2), (2, 5, 2), dtype="float64")
    options = {"actual_seq_qlen": (1, 3), "actual_seq_kvlen": Tensor([2, 5]), "sparse_mode": sparse_mode}
    options |= {"attn_mask": Tensor(HIDDEN) if sparse_mode else None, "scalar_value": 0.5, "input_layout": "TND"}
    got = ops.flash_attention_score(*(Tensor(x.swapaxes(0, 1)) for x in arrays), 2, **options)
    check(got, attention(*arrays, np.array([list(map(int, row)) for row in rows.split()])).swapaxes(0, 1), "float64")
    with pytest.raises(NotImplementedError, match="real_shift"):
        ops.flash_attention_score(got, got, got, 2, real_shift=got)


def test_multi_head_attention_as_a_function():
    x, weight, bias, out = samples((3, 2, 8), (24, 8), (24,), (8, 8), low=-0.5, high=0.5, dtype="float64")
    q, k, v = (x @ weight.T + bias).reshape(3, 2, 3, 2, 4).transpose(2, 1, 3, 0, 4)
    padding = np.array([[False, False, False], [False, True, False]])
    want = attention(q, k, v, np.tri(3) * ~padding[:, None, None]).transpose(2, 0, 1, 3).reshape(3, 2, 8) @ out.T
    arguments = *[Tensor(x)] * 3, 8, 2, Tensor(weight), Tensor(bias), None, None, False, 0.0, Tensor(out), None
    static = {"static_k": Tensor(k.reshape(4, 3, 4)), "static_v": Tensor(v.reshape(4, 3, 4))}
    for options in {}, {"k_is_v": True, "q_is_k": True}, static:
        got, shares = nn_func.multi_head_attention_forward(*arguments, True, Tensor(padding), is_causal=True, **options)
        check(got, want, "float64")
        assert shares.shape == (2, 3, 3)


def test_members_of_tensors_and_of_mints_convolutions():
    x = Tensor([[1.5, 2.5]])
    assert (x == []) is False and (x != ()) is True and x[[slice(None), slice(1, None)]].tolist() == [[2.5]]
    assert x.data_ptr() == x.asnumpy().ctypes.data and x.move_to("CPU").tolist() == x.tolist()
    assert x.set_dtype(tg.int32) == tg.int32 and x.tolist() == [[1, 2]]
    conv, image = mint.nn.Conv2d(1, 1, (1, 2), padding="same", bias=False), uniform((1, 1, 2, 3))
    assert conv._reversed_padding == [0, 1, 0, 0]
    check(conv.conv2d(Tensor(image), ops.ones((1, 1, 1, 2)), None, 1, 0, 1, 1), image[..., 1:] + image[..., :-1])


def test_private_helpers_save_and_load(tmp_path):
    path, weight = str(tmp_path / "adapter.ckpt"), uniform((2, 3))
    serialization._exec_save(path, {"net.weight": [[2, 3], "", weight.ravel()], "step": [[0], "", np.array([7])]})
    found = {each.tag: vars(each.tensor) for each in serialization._parse_ckpt_proto(path).value}
    assert found["net.weight"] == {"dims": [2, 3], "tensor_type": "Float32", "tensor_content": weight.tobytes()}
    values, net, left = tg.load_checkpoint(path), nn.Dense(3, 2), ["weight", "bias"]
    assert values["step"].shape == () and found["step"]["dims"] == [0]
    serialization._load_dismatch_prefix_params(net, values, left, False)
    assert left == ["bias"] and np.array_equal(net.weight.asnumpy(), weight)
    with pytest.raises(RuntimeError, match="has shape"):
        serialization._update_param(net.bias, Parameter([1.0]), False)


def test_a_black_list_keeps_its_layers_in_float32():
    net, seen = nn.SequentialCell(nn.Dense(2, 2), nn.LayerNorm((2,))), []
    net[1].register_forward_hook(lambda cell, inputs, output: seen.append(output.dtype))
    tg.train.amp._auto_black_list(net, tg.train.amp.AMP_BLACK_LIST, tg.float16)
    assert (net(ops.ones((1, 2))).dtype, seen) == (tg.float16, [tg.float32])
    assert [x.dtype for x in ops.mixed_precision_cast(tg.float16, (Tensor(1.0), Tensor(1)))] == [tg.float16, tg.int64]
    with pytest.raises(NotImplementedError, match="fp16"):
        ops.add_flags(fp16=True)


def test_datasets_by_mindspores_classes():
    class Doubled(ds.transforms.transforms.PyTensorOperation):
        def _execute_py(self, x):
            return x * 2

    rows = ds.ConcatDataset([ds.NumpySlicesDataset({"x": [1, 2]}, shuffle=False), ds.PaddedDataset([{"x": 3}])])
    rows = rows.map(Doubled())
    assert rows.dataset_size == 3 and isinstance(rows.batch(2), ds.BatchDataset) and not isinstance(rows, ds.ZipDataset)
    for sink_size, want in (-1, [[2, 4, 6], [2, 4, 6]]), (2, [[2, 4], [6, 2]]):
        helper = tg.DatasetHelper(rows, sink_size=sink_size)
        assert [[int(x) for (x,) in helper] for _ in range(2)] == want


def test_read_image(tmp_path):
    image = pytest.importorskip("PIL.Image")
    path, colors = str(tmp_path / "image.png"), np.arange(24, dtype=np.uint8).reshape(2, 3, 4) * 9
    image.fromarray(colors).save(path)
    assert np.array_equal(ds.vision.read_image(path), colors[..., :3])
    gray = ds.vision.read_image(path, ds.vision.ImageReadMode.GRAYSCALE)
    np.testing.assert_allclose(gray[..., 0], colors[..., :3] @ [0.299, 0.587, 0.114], atol=0.51)
    image.fromarray(gray[..., 0]).save(path)
    assert np.array_equal(ds.vision.read_image(path), gray)


def test_a_lone_process_on_a_cpu(monkeypatch):
    assert (tg.hal.device_count(), tg.device_context.ascend.is_available()) == (1, False)
    assert sorted(ops.RandpermV2()(5).tolist()) == [0, 1, 2, 3, 4]
    assert (mint.distributed.get_rank(), mint.distributed.get_world_size()) == (0, 1)
    monkeypatch.setenv("PMI_SIZE", "2")  # Each rank would think that it is alone.
    with pytest.raises(RuntimeError, match="init"):
        mint.distributed.get_rank()
