"""Model, its callbacks and the metrics."""

import io
import sys

import numpy as np
import pytest

import tensorgraph as tg
from tensorgraph import Tensor, nn, train
from tensorgraph.dataset import NumpySlicesDataset

X = np.random.default_rng(0).normal(size=(10, 2)).astype(np.float32)
Y = X @ np.array([[2], [-1]], np.float32)


def data():
    return NumpySlicesDataset((X, Y), ["x", "y"], shuffle=False).batch(4)


def regression(rate=0.1, **options):
    net = nn.Dense(2, 1, weight_init="zeros", has_bias=False)
    return train.Model(net, nn.MSELoss(), nn.SGD(net.trainable_params(), rate), metrics={"mae", "loss"}, **options)


def descend(starts, rates=None):
    weight = np.zeros((2, 1))
    for start, rate in zip(starts, rates or [0.1] * len(starts), strict=True):
        x, y = X[start : start + 4], Y[start : start + 4]
        weight -= rate * 2 * x.T @ (x @ weight - y) / len(x)
    return weight


def check_weight(model, expected):
    np.testing.assert_allclose(model.predict_network.weight.asnumpy().T, expected, rtol=1e-5)


class Log(train.Callback):
    def __init__(self, stop_at=None):
        self.steps, self.stop_at = [], stop_at

    def step_end(self, run_context):
        run = run_context.original_args()
        self.steps.append((run.cur_epoch_num, run.cur_step_num, run.network.training))
        if run.cur_step_num == self.stop_at:
            run_context.request_stop()


def test_train_eval_predict(mode, device):
    model, weight = regression(), descend([0, 4, 8] * 2)
    model.train(2, data())
    errors = X @ weight - Y
    loss = np.mean([np.mean(errors[start : start + 4] ** 2) for start in (0, 4, 8)])
    assert model.eval(data()) == pytest.approx({"mae": np.abs(errors).mean(), "loss": loss}, rel=1e-5)
    np.testing.assert_allclose(model.predict(Tensor(X)).asnumpy(), X @ weight, rtol=1e-5, atol=1e-6)


def test_a_step_is_one_plan_whose_loss_is_not_read(graph_mode, monkeypatch):
    model, before = regression(), tg.stats()["traces"]
    monkeypatch.setattr(Tensor, "asnumpy", None)
    model.train(3, data())
    assert tg.stats()["traces"] - before == 2  # The last batch is short.


def test_fit_tells_callbacks(capsys):
    log, history, results = Log(stop_at=8), train.History(), []
    watcher = train.LambdaCallback(on_eval_end=lambda context: results.append(context.original_args().eval_results))
    callbacks = [log, history, watcher, train.LossMonitor(4), train.TimeMonitor()]
    regression().fit(9, data(), data(), 2, callbacks, initial_epoch=1)
    assert log.steps == [(2 + step // 3, step + 1, True) for step in range(8)]
    assert history.epoch == {"epoch": [2, 3, 4]}
    assert history.history["loss"] == pytest.approx([result["eval_loss"] for result in results])
    assert len(results) == 2
    text = capsys.readouterr().out
    counts = {"epoch: 3 step: 1, loss is": 1, "loss is": 2, "Eval result": 2, "Train epoch time": 3, "Eval epoch": 2}
    assert {part: text.count(part) for part in counts} == counts


def test_sink_size_is_the_length_of_an_epoch(graph_mode, device):
    model, log = regression(), Log()
    model.train(2, data(), log, dataset_sink_mode=True, sink_size=2)
    check_weight(model, descend([0, 4, 8, 0]))
    assert [step for _, step, _ in log.steps] == ([2, 4] if device == "GPU" else [1, 2, 3, 4])


def test_loss_scale_and_mixed_precision(mode):
    manager = train.DynamicLossScaleManager(4, scale_window=2)
    model = regression(loss_scale_manager=manager)
    model.train(2, data(), train.LossMonitor(0))
    check_weight(model, descend([0, 4, 8] * 2))
    assert manager.get_loss_scale() == 32
    model = regression(amp_level="O3")
    model.fit(1, data(), data())
    np.testing.assert_allclose(model.predict_network.weight.asnumpy().T, descend([0, 4, 8]), atol=2e-3)


def test_checkpoint_names_and_rotation(tmp_path):
    config = train.CheckpointConfig(2, keep_checkpoint_max=2, append_info=["epoch_num", {"step_num": 10}])
    for _ in range(2):
        saver = train.ModelCheckpoint("net", tmp_path, config)
        regression().train(3, data(), saver)
    assert {path.stem for path in tmp_path.iterdir()} == {"net-3_2", "net-3_3", "net_1-3_2", "net_1-3_3"}
    saved = tg.load_checkpoint(saver.latest_ckpt_file_name)
    assert (saved["epoch_num"].item(), saved["step_num"].item()) == (3, 19)
    np.testing.assert_allclose(saved["weight"].asnumpy().T, descend([0, 4, 8] * 3), rtol=1e-5)


def test_exception_save(tmp_path):
    saver = train.ModelCheckpoint("net", tmp_path, train.CheckpointConfig(9, exception_save=True))
    with pytest.raises(ZeroDivisionError):
        regression().train(1, data(), [saver, train.LambdaCallback(on_train_epoch_end=lambda context: 1 / 0)])
    assert [path.name for path in tmp_path.iterdir()] == ["net-1_3_breakpoint.ckpt"]


def test_early_stopping_restores_the_best_weights(mode):
    model, stopper = regression(), train.EarlyStopping("mae", patience=2, mode="max", restore_best_weights=True)
    model.fit(9, data(), data(), callbacks=stopper)
    assert stopper.stopped_epoch == 3
    check_weight(model, descend([0, 4, 8]))


def test_callbacks_that_set_the_rate(mode):
    model = regression()
    model.train(1, data(), train.LearningRateScheduler(lambda rate, step: rate / (step + 1)))
    check_weight(model, descend([0, 4, 8], [0.1, 0.05, 0.05 / 3]))
    model = regression()
    model.fit(4, data(), data(), callbacks=train.ReduceLROnPlateau(factor=0.5, patience=1, mode="max", min_lr=0.04))
    check_weight(model, descend([0, 4, 8] * 4, [0.1] * 6 + [0.05] * 3 + [0.04] * 3))


def test_progress_bar_needs_a_terminal(monkeypatch, capsys):
    regression().train(1, data())
    assert capsys.readouterr() == ("", "")
    terminal = type("Terminal", (io.StringIO,), {"isatty": lambda self: True})()
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setattr("tqdm.tqdm.monitor_interval", 0)  # Its thread would outlive the test.
    regression().train(1, data(), train.LossMonitor())
    assert "epoch 1/1" in terminal.getvalue()
    assert capsys.readouterr().out.count("loss is") == 3


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda: train.Model(nn.ReLU(), metrics={"acc"}), ValueError, "loss_fn"),
        (lambda: train.Model(nn.ReLU(), metrics=["acc"]), TypeError, "metrics"),
        (lambda: train.Model(nn.ReLU(), boost_level="O1"), ValueError, "boost_level"),
        (lambda: train.Model(nn.ReLU()).eval(data()), ValueError, "metrics"),
        (lambda: regression().train(1, data(), initial_epoch=1), ValueError, "initial_epoch"),
        (lambda: regression().train(1, data(), print), TypeError, "callback"),
        (lambda: regression().train(1, [X]), TypeError, "train_dataset"),
        (lambda: regression(1e30).train(1, data(), train.LossMonitor(0)), ValueError, "LossMonitor"),
        (lambda: nn.Accuracy().eval(), RuntimeError, "Accuracy"),
        (lambda: nn.Recall()(SCORES, LABELS + 1), ValueError, "Recall"),
        (lambda: nn.Accuracy()(SCORES, LABELS[:, None]), ValueError, "shape"),
    ],
)
def test_errors(call, kind, words):
    with pytest.raises(kind, match=words):
        call()


SCORES = np.array([[3, 2, 1], [3, 1, 2], [1, 3, 2], [3, 2, 1]], np.float32)
LABELS = np.array([0, 1, 1, 2])


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        (nn.Accuracy(), 1 / 2),
        (nn.Precision(), [1 / 3, 1, 0]),
        (nn.Recall(), [1, 1 / 2, 0]),
        (nn.F1(), [1 / 2, 2 / 3, 0]),
        (nn.Fbeta(2), [5 / 7, 5 / 9, 0]),
        (nn.TopKCategoricalAccuracy(2), 1 / 2),
        (nn.Top5CategoricalAccuracy(), 1),
        (nn.ConfusionMatrix(3, "target"), [[1, 0, 0], [0.5, 0.5, 0], [1, 0, 0]]),
    ],
)
def test_classification_metrics(metric, expected):
    metric.update(Tensor(SCORES[:3]), Tensor(LABELS[:3]))
    metric.update(SCORES[3:], LABELS[3:])
    np.testing.assert_allclose(metric.eval(), expected)
    if not isinstance(metric, nn.ConfusionMatrix):
        np.testing.assert_allclose(metric.set_indexes([1, 0])(np.eye(3)[LABELS], SCORES), expected)


def test_multilabel_and_error_metrics():
    predicted, target = [[1, 1, 0], [0, 1, 0]], [[1, 0, 0], [0, 1, 0]]
    assert nn.Accuracy("multilabel")(predicted, target) == 0.5
    precision = nn.Precision("multilabel")
    assert (precision(predicted, target).tolist(), precision.eval(average=True)) == ([0.5, 1], 0.75)
    assert nn.get_metric_fn("mse")([1.0, 2.0], [4.0, 2.0]) == 4.5


def test_a_run_that_resumes_within_an_epoch_names_its_steps_by_their_places(tmp_path):
    (batches := data()).set_init_step(2)
    regression().train(2, batches, train.ModelCheckpoint("net", tmp_path, train.CheckpointConfig(1)))
    assert {path.stem for path in tmp_path.iterdir()} == {"net-1_3", "net-2_1", "net-2_2", "net-2_3"}
