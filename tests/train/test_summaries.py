"""Event files, as TensorBoard's own reader sees them; the losses of each step; and ROC."""

import io

import numpy as np
import pytest
from helpers import Net, samples, uniform
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.util.tensor_util import make_ndarray

import tensorgraph as tg
from tensorgraph import Tensor, dataset, nn, ops, train


def events_in(folder):
    return EventAccumulator(str(folder), dict.fromkeys(("scalars", "images", "histograms", "tensors"), 0)).Reload()


def test_summary_operators(tmp_path, mode):
    def function(x):
        ops.ScalarSummary()("total", x.sum())
        ops.HistogramSummary()("spread", x)
        ops.TensorSummary()("corner", x[0, 0])
        ops.ImageSummary()("picture", x)
        return (x * x).sum()

    x, gradient = uniform((1, 3, 2, 2), 0, 1), tg.grad(Net(function))
    gradient(Tensor(x))  # Nothing records this.
    with tg.SummaryRecord(tmp_path) as record:
        assert not record.record(0)
        for step in (1, 2):
            gradient(Tensor(x / step))
            record.add_value("scalar", "rate", Tensor(0.5, tg.bfloat16))
            assert record.record(step)
    events = events_in(tmp_path)
    assert [(each.step, each.value) for each in events.Scalars("rate")] == [(1, 0.5), (2, 0.5)]
    np.testing.assert_allclose([each.value for each in events.Scalars("total")], [x.sum(), x.sum() / 2], 1e-6)
    spread = events.Histograms("spread")[0].histogram_value
    assert (spread.num, spread.min, spread.max) == (12, x.min(), x.max())
    np.testing.assert_array_equal(make_ndarray(events.Tensors("corner")[1].tensor_proto), x[0, 0] / 2)
    pixels = np.asarray(Image.open(io.BytesIO(events.Images("picture")[0].encoded_image_string)))
    np.testing.assert_array_equal(pixels[:2, :2], (x[0].transpose(1, 2, 0) * 255).round())
    with pytest.raises(RuntimeError, match="closed"):
        record.record(3)


class TwoInputs(nn.Cell):
    def __init__(self):
        super().__init__()
        self.dense = nn.Dense(4, 1, "zeros", "zeros")

    def construct(self, images, offsets):
        return self.dense(images.reshape(-1, 4)) + offsets


def test_a_run_with_two_inputs_leaves_its_curves(tmp_path):
    net, columns = TwoInputs(), samples((6, 1, 2, 2), (6, 1), (6, 1))
    rows = dataset.NumpySlicesDataset(tuple(columns), ["image", "offset", "label"], shuffle=False).batch(2)
    model = train.Model(net, nn.MSELoss(), nn.SGD(net.trainable_params(), 0.1), {"mae"})
    model.fit(2, rows, rows, callbacks=[history := train.History(per_step=True), tg.SummaryCollector(tmp_path, 2)])
    losses, events = history.history["step_loss"], events_in(tmp_path)
    assert len(losses) == 6
    assert losses[0] == pytest.approx(np.mean((columns[1] - columns[2])[:2] ** 2))
    assert {each.step: each.value for each in events.Scalars("loss/auto")} == {n: losses[n - 1] for n in (1, 2, 4, 6)}
    assert {x.step: x.value for x in events.Scalars("eval/mae")} == pytest.approx(
        dict(zip((3, 6), history.history["mae"], strict=True))
    )
    assert events.Tags()["images"] == ["input_data/auto"]
    assert events.Histograms("dense.weight/auto")[-1].histogram_value.sum == pytest.approx(
        net.dense.weight.asnumpy().sum()
    )


def test_bad_summaries(tmp_path):
    with tg.SummaryRecord(tmp_path) as record:
        with pytest.raises(ValueError, match=r"scalar 'x' has shape \(2,\)"):
            record.add_value("scalar", "x", ops.ones(2))
        with pytest.raises(ValueError, match="graph"):
            record.add_value("graph", "x", 1)
    with pytest.raises(NotImplementedError, match="max_file_size"):
        tg.SummaryRecord(tmp_path, max_file_size=100)
    with pytest.raises(ValueError, match="unknown key 'collect_all'"):
        tg.SummaryCollector(tmp_path, collect_specified_data={"collect_all": True})


def test_the_area_under_roc_is_the_share_of_pairs_in_order():
    scores, labels = uniform((60, 3)).round(1), np.arange(60) % 3
    several, one = train.ROC(), train.ROC(pos_label=2)
    for part in slice(25), slice(25, None):
        several.update(Tensor(scores[part]), Tensor(labels[part]))
        one.update(scores[part, 2], labels[part])
    for label, (false, true, thresholds) in zip(
        (0, 1, 2, 2), [*zip(*several.eval(), strict=True), one.eval()], strict=True
    ):
        gaps = scores[labels == label, label, None] - scores[labels != label, label]
        assert train.auc(false, true) == pytest.approx(np.mean((gaps > 0) + (gaps == 0) / 2))
        np.testing.assert_allclose(true, (scores[labels == label, label, None] >= thresholds).mean(0))
    with pytest.raises(ValueError, match="both with and without the label 1"):
        train.ROC()(scores[:, 0], labels * 0)
    assert train.auc([0, 2, 1], [0, 2, 1], reorder=True) == train.auc([2, 0], [2, 0]) == 2


def test_what_is_recorded_can_be_read_before_the_record_is_closed(tmp_path):
    with tg.SummaryRecord(tmp_path) as record:
        for step in range(50):
            record.add_value("scalar", "step", step)
            record.record(step)
        record.flush()
        assert [each.value for each in events_in(tmp_path).Scalars("step")] == list(range(50))
        record.close()


def test_validation_stays_off_the_training_curves(tmp_path):
    class Reporting(nn.Dense):
        def construct(self, x):
            ops.ScalarSummary()("input", x.sum())
            return super().construct(x)

    def rows(*numbers):
        column = np.float32(numbers)[:, None]
        return dataset.NumpySlicesDataset((column, column), shuffle=False).batch(1)

    net = Reporting(1, 1)
    model = train.Model(net, nn.MSELoss(), nn.SGD(net.trainable_params(), 0.1), {"mae"})
    model.fit(1, rows(1, 2), rows(9), callbacks=[tg.SummaryCollector(tmp_path, collect_freq=1)])
    assert [(each.step, each.value) for each in events_in(tmp_path).Scalars("input")] == [(1, 1), (2, 2)]
