"""bfloat16 as a user meets it: in tensors, layers, optimizers, mixed precision and the debugging tools."""

import pickle

import numpy as np
import pytest
from helpers import Net, check, run_python, same_bits, uniform
from released.programs import OPTIMIZERS

import tensorgraph as tg
import tensorgraph.numpy as tnp
from tensorgraph import Parameter, Tensor, amp, nn, ops
from tensorgraph.common.initializer import initializer
from tensorgraph.debug._modes import _difference
from tensorgraph.kernels.language.dtypes import named
from tensorgraph.train.callback._callback import mean_loss

BFLOAT16 = named("bfloat16")


def test_ml_dtypes_is_imported_only_for_bfloat16(tmp_path):
    code = f"""
        import sys
        import numpy as np
        import tensorgraph as tg
        import tensorgraph.numpy
        from tensorgraph import amp, nn, ops

        net = amp.auto_mixed_precision(nn.SequentialCell(nn.Embedding(3, 2), nn.Dense(2, 2)), "O2")
        step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), nn.Adam(net.trainable_params()))
        step(ops.arange(3), ops.rand(3, 2))
        tg.jit(lambda x, y: x * y)(tg.from_dlpack(np.from_dlpack(ops.ones(2))), 0.5)
        for format in "ckpt", "safetensors":
            path = {str(tmp_path)!r} + "/net." + format
            tg.save_checkpoint(step, path, format=format, crc_check=True)
            tg.load_checkpoint(path, step, keep_bfloat16=True), tg.load_checkpoint(path)
        print(tg.bfloat16, "ml_dtypes" in sys.modules)
        print(tg.load_checkpoint({str(tmp_path / "narrow.safetensors")!r})["x"].tolist(), "ml_dtypes" in sys.modules)
    """
    tg.save_checkpoint({"x": Tensor([1.5], tg.bfloat16)}, tmp_path / "narrow.safetensors", format="safetensors")
    assert run_python(code=code).splitlines() == ["BFloat16 False", "[1.5] True"]


def test_arrays_and_scalars_of_ml_dtypes(mode):
    array, scalar = uniform((2, 3), dtype=BFLOAT16), BFLOAT16.type(1.5)
    for tensor in Tensor(array), Tensor.from_numpy(array), Tensor(array.T).T, Parameter(array), tnp.asarray(array):
        same_bits(tensor.asnumpy(), array)
    check(Tensor(scalar), 1.5, "bfloat16")
    check(Tensor([scalar, scalar]), [1.5, 1.5], "bfloat16")
    check(initializer(scalar, 2), [1.5, 1.5])
    check(nn.PReLU(1, scalar).w, [1.5])
    check(nn.SGD([Parameter(array)], scalar).learning_rate, 1.5)
    multiply = Net(lambda x, y: x * y)
    for factor in 1.5, 3, np.nan, -np.inf:
        check(multiply(Tensor([1, 2]), BFLOAT16.type(factor)), [factor, 2 * factor], "bfloat16")
    assert tg.dtype_to_nptype(tg.bfloat16) is BFLOAT16.type
    assert tg.pytype_to_dtype(BFLOAT16.type) is tg.bfloat16


@pytest.mark.parametrize(
    ("other", "common"),
    [("bool", "bfloat16"), ("int64", "bfloat16"), ("float16", "float32"), ("float32",) * 2, ("float64",) * 2],
)
def test_promotion(other, common):
    check(ops.ones(2, tg.bfloat16) + ops.ones(2, other), [2, 2], common)
    assert tnp.promote_types(other, tg.bfloat16) is tnp.result_type(tg.bfloat16, other) is getattr(tg, common)


def test_printing_and_pickling(mode, capsys):
    x = Tensor([1.5, -0.1], tg.bfloat16)
    assert repr(x) == "Tensor(shape=[2], dtype=BFloat16, value= [1.5 -0.100098])"
    Net(lambda x: print(x, f"{x[1]:.2f}"))(x)
    assert capsys.readouterr().out == "[1.5 -0.100098] -0.10\n"
    net = pickle.loads(pickle.dumps(nn.Dense(2, 2, "ones", "zeros", dtype=tg.bfloat16).to_float(tg.bfloat16)))
    same_bits(net.weight.asnumpy(), np.ones((2, 2), BFLOAT16))
    check(net(x.float()), [1.4, 1.4], "bfloat16")


@pytest.mark.parametrize("name", ["normal", "he_uniform", "truncated_normal", "orthogonal", "identity"])
def test_an_initializer_gives_its_float32_values_rounded(name):
    tg.set_seed(1)
    wide = initializer(name, (5, 4))
    tg.set_seed(1)
    same_bits(initializer(name, (5, 4), tg.bfloat16).asnumpy(), wide.bfloat16().asnumpy())


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_bfloat16_weights_have_the_state_of_float32_ones(name):
    gradient = Tensor(uniform((3, 5)), tg.bfloat16)
    pair = [OPTIMIZERS[name]([Parameter(ops.zeros((3, 5), x), y) for y in "ab"]) for x in (tg.bfloat16, tg.float32)]
    for optimizer in pair:
        optimizer((gradient, -gradient))
    narrow, wide = (optimizer.parameters_dict() for optimizer in pair)
    for key, value in wide.items():
        same_bits(narrow[key].asnumpy(), (value.bfloat16() if key in ("a", "b") else value).asnumpy())


class Noting:
    """Makes a layer note the dtype in which it computes."""

    def construct(self, x):
        self.seen.append(str(x.dtype))
        return super().construct(x)


def classifier():
    """Return a network, and the list in which its first three layers note their dtypes."""
    seen = []
    dense, norm, relu = (type("Layer", (Noting, x), {"seen": seen}) for x in (nn.Dense, nn.BatchNorm1d, nn.ReLU))
    return nn.SequentialCell(dense(4, 8), norm(8), relu(), nn.Dense(8, 3)), seen


@pytest.mark.parametrize(
    ("level", "inside"),
    [
        ("O0", ["Float32", "Float32", "Float32"]),
        ("O1", ["BFloat16", "Float32", "Float32"]),
        ("O2", ["BFloat16", "Float32", "BFloat16"]),
        ("O3", ["BFloat16", "BFloat16", "BFloat16"]),
    ],
)
def test_levels_of_mixed_precision(level, inside):
    tg.set_seed(0)
    (net, seen), x = classifier(), Tensor(uniform((5, 4), -1e6, 1e6))  # float16 would overflow.
    want = net(x).asnumpy()
    amp.auto_mixed_precision(net, level, tg.bfloat16)
    got = net(x)
    assert {got.dtype, *(weight.dtype for weight in net.get_parameters())} == {tg.float32}
    check(got.bfloat16(), want, "bfloat16", abs(want).max())
    assert seen[-3:] == inside


def test_a_training_step_takes_it_as_the_cast_model_type():
    net, seen = classifier()
    options = {"cast_model_type": tg.bfloat16, "loss_scale_manager": None}
    step = amp.build_train_network(net, nn.SGD(net.trainable_params()), nn.MSELoss(), "O2", **options)
    step(ops.rand(5, 4), ops.rand(5, 3))
    assert seen == ["BFloat16", "Float32", "BFloat16"]


def test_other_dtypes_are_refused():
    with pytest.raises(ValueError, match="only the dtypes float16 and bfloat16, not Float64"):
        amp.auto_mixed_precision(nn.ReLU(), "O2", tg.float64)
    with pytest.raises(ValueError, match="must be float16, bfloat16 or float32"):
        nn.ReLU().to_float(tg.int32)


class Counter(nn.Cell):
    """Tells which of three tokens comes most often."""

    def __init__(self, dtype):
        super().__init__()
        self.embedding = nn.Embedding(3, 16, embedding_table="he_normal", dtype=dtype)
        self.norm = nn.LayerNorm((16,), dtype=dtype)
        self.hidden, self.head = nn.Dense(16, 16, dtype=dtype), nn.Dense(16, 3, dtype=dtype)

    def construct(self, tokens):
        return self.head(ops.gelu(self.hidden(self.norm(self.embedding(tokens).mean(1)))))


@pytest.mark.parametrize("weights", [tg.float32, tg.bfloat16], ids=str)
def test_a_model_learns(weights, mode):
    tg.set_seed(0)
    tokens = np.random.default_rng(0).integers(0, 3, (64, 7))
    tokens, labels = Tensor(tokens), Tensor([np.bincount(row).argmax() for row in tokens], tg.int32)
    net = Counter(weights) if weights == tg.bfloat16 else Counter(weights).to_float(tg.bfloat16)
    step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.CrossEntropyLoss()), nn.Adam(net.trainable_params(), 0.02))
    losses = [step(tokens, labels).item() for _ in range(30)]
    assert losses[0] > 0.9
    assert losses[-1] < 0.05
    assert net(tokens).dtype == tg.bfloat16
    assert {weight.dtype for weight in net.get_parameters()} == {weights}
    assert net(tokens).argmax(1).tolist() == labels.tolist()


def test_metrics_and_monitors_add_in_a_wider_dtype():
    ones = ops.ones((1000, 1), tg.bfloat16)
    assert mean_loss(ones) == 1
    for metric, want in (nn.MAE(), 1), (nn.Accuracy("multilabel"), 0):
        metric.update(ones, ones - 1)
        assert metric.eval() == want


def test_debugging_tools():
    x = Tensor([1, np.nan, 0], tg.bfloat16)
    assert tg.debug.compare_modes(lambda x: ops.softmax(x[::2]).sum() + x, x) is None
    assert _difference(x.asnumpy(), (x * 1.02).asnumpy(), 0) is None
    assert "1 of 3 elements differ" in _difference(x.asnumpy(), (x * 1.25).asnumpy(), 0)
    assert tg.debug.gradcheck(ops.tanh, x[::2])
    with pytest.raises(NotImplementedError, match="bfloat16 results are too coarse"):
        tg.debug.gradcheck(Tensor.bfloat16, x[::2])
    with pytest.raises(FloatingPointError, match="made a NaN"), tg.debug.detect_nan():
        x / x
