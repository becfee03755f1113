"""Loading ONNX files: other exporters' habits, fine-tuning, and files that are damaged or reach outside."""

import pickle

import numpy as np
import onnx
import pytest
from helpers import check, counting, uniform
from onnx import external_data_helper, numpy_helper, parser

import tensorgraph as tg
from tensorgraph import Tensor, nn, ops

WEIGHT = uniform((4, 4))
# As PyTorch's exporter writes x.reshape(len(x), -1, 2, 2) and a mask from the length.
MODEL = """
<ir_version: 8, opset_import: ["": 14]>
model (float[batch, length, 4] x) => (float[batch, length, 2, 2] y) {
    shape = Shape(x)
    zero = Constant <value = int64 {0}> ()
    one = Constant <value = int64 {1}> ()
    axes = Constant <value = int64[1] {0}> ()
    batch = Gather(shape, zero)
    length = Gather(shape, one)
    batches = Unsqueeze(batch, axes)
    rest = Constant <value = int64[3] {-1, 2, 2}> ()
    wanted = Concat <axis = 0> (batches, rest)
    places = Range(zero, length, one)
    floats = Cast <to = 1> (places)
    last = Constant <value = int64[1] {-1}> ()
    column = Unsqueeze(floats, last)
    product = MatMul(x, weight)
    moved = Add(product, column)
    y = Reshape(moved, wanted)
}
"""


def wanted(x, weight=WEIGHT):
    return (x.astype(float) @ weight + np.arange(x.shape[1])[:, None]).reshape(len(x), -1, 2, 2)


def model_of(text=MODEL):
    model = parser.parse_model(text)
    model.graph.initializer.append(numpy_helper.from_array(WEIGHT, "weight"))
    return model


def saved(model, folder):
    (path := folder / "model.onnx").write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
    return path


def test_work_on_shapes_stays_dynamic(tmp_path, graph_mode, device):
    net = nn.GraphCell(tg.load(saved(model_of(), tmp_path)))
    with counting() as counts:
        for shape in (2, 3), (4, 5), (7, 2), (3, 9):
            check(net(x=Tensor(x := uniform((*shape, 4)))), wanted(x), scale=10)
    assert counts["traces"] == 2


def test_fine_tuning(tmp_path, mode):
    net, x = nn.GraphCell(tg.load(saved(model_of(), tmp_path))), uniform((2, 3, 4))
    step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss("sum")), nn.SGD(net.trainable_params(), 0.01))
    step(Tensor(x), ops.zeros((2, 3, 2, 2)))
    trained = WEIGHT - 0.01 * 2 * x.reshape(6, 4).T @ wanted(x).reshape(6, 4)
    tg.save_checkpoint(net, str(tmp_path / "tuned.ckpt"))
    tg.export(net, Tensor(shape=[None, None, 4], dtype=tg.float32), file_name=tmp_path / "tuned", file_format="ONNX")
    again = nn.GraphCell(tg.load(tmp_path / "model.onnx"), tg.load_checkpoint(str(tmp_path / "tuned.ckpt")))
    for each in again, pickle.loads(pickle.dumps(net)), nn.GraphCell(tg.load(tmp_path / "tuned.onnx")):
        check(each(Tensor(x)), wanted(x, trained), scale=10)


def test_inputs_are_checked(tmp_path):
    net = nn.GraphCell(tg.load(saved(model_of(), tmp_path)))
    with pytest.raises(TypeError, match="takes the inputs x"):
        net()
    with pytest.raises(TypeError, match="'x' must be float32, not float64"):
        net(ops.ones((1, 1, 4), tg.float64))
    with pytest.raises(ValueError, match=r"must have shape \(None, None, 4\), not \(1, 1, 5\)"):
        net(ops.ones((1, 1, 5)))


def test_all_that_is_unknown_is_named_at_once(tmp_path):
    text = MODEL.replace("MatMul", "vendor.Fused").replace("Add", "DFT").replace("<to = 1>", "<to = 1, mood = 2>")
    with pytest.raises(NotImplementedError, match=r"model.onnx.* Cast's attribute mood, DFT, vendor.Fused$"):
        tg.load(saved(model_of(text), tmp_path))


def test_damaged_files_are_named(tmp_path):
    whole, short = model_of().SerializeToString(), model_of()
    short.graph.initializer[0].dims[0] = 1 << 40
    dangling = model_of(MODEL.replace("Add(product", "Add(nothing"))
    for content in b"", b"not a model", whole[: len(whole) // 2], whole[:-9], pickle.dumps(print), short, dangling:
        with pytest.raises(ValueError, match=r"model.onnx' is damaged"):
            tg.load(saved(content, tmp_path))
    with pytest.raises(ValueError, match="there is no file"):
        tg.load(tmp_path / "absent.onnx")
    with pytest.raises(NotImplementedError, match="ONNX"):
        tg.load("model.mindir")


@pytest.mark.parametrize("location", ["inside.data", "../outside.data", "{}/outside.data", "link.data", "absent.data"])
def test_external_data_is_read_only_in_the_models_folder(location, tmp_path):
    (folder := tmp_path / "model").mkdir()
    for path in tmp_path / "outside.data", folder / "inside.data":
        path.write_bytes(WEIGHT.tobytes())
    (folder / "link.data").symlink_to(tmp_path / "outside.data")
    (weight,) = (model := model_of()).graph.initializer
    external_data_helper.set_external_data(weight, location.format(tmp_path))
    weight.ClearField("raw_data")
    assert weight.data_location == onnx.TensorProto.EXTERNAL
    if location == "inside.data":
        np.testing.assert_array_equal(nn.GraphCell(tg.load(saved(model, folder))).weights[0].asnumpy(), WEIGHT)
    else:
        with pytest.raises(ValueError, match=r"model.onnx' is damaged.*\.data"):
            tg.load(saved(model, folder))
