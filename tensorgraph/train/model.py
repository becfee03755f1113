"""The loops that train, evaluate and predict."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from .._checkparam import Validator
from ..amp import FixedLossScaleManager, build_train_network
from ..context import get_auto_parallel_context
from ..frontend.settings import settings
from ..nn.cell import Cell
from ..nn.metrics import Loss, Metric, get_metric_fn
from ..nn.wrap.cell_wrapper import WithEvalCell, WithLossCell
from ..nn.wrap.loss_scale import TrainOneStepWithLossScaleCell
from ._agreement import agree_to_start, agree_to_stop
from ._feeding import passes, size_of, stretches
from ._progress import progress
from .callback._callback import InternalCallbackParam, RunContext, mean_loss
from .callback._calling import Callbacks, entered, notifier

__all__ = ["Model"]


def _metrics_of(metrics: Any) -> dict[str, Metric]:
    if isinstance(metrics, set):
        return {name: get_metric_fn(name) for name in sorted(metrics, key=str)}
    if not isinstance(metrics, dict | None):
        raise TypeError(f"Model: metrics must be a set of names or a dict, not {type(metrics).__name__}")
    for name, metric in (metrics or {}).items():
        if not isinstance(name, str) or not isinstance(metric, Metric):
            raise TypeError(f"Model: metrics must map names to Metrics, not {name!r} to {metric!r}")
    return metrics or {}


class Model:
    """A network with its loss, optimizer and metrics. Without an optimizer, the network itself is the training step."""

    def __init__(
        self,
        network: Cell,
        loss_fn: Any = None,
        optimizer: Any = None,
        metrics: set[str] | dict[str, Metric] | None = None,
        eval_network: Cell | None = None,
        eval_indexes: list[int] | None = None,
        amp_level: str = "O0",
        boost_level: str = "O0",
        **kwargs: Any,
    ) -> None:
        self._network = Validator.check_value_type("network", network, Cell, "Model")
        self._loss_fn, self._optimizer, self._metrics = loss_fn, optimizer, _metrics_of(metrics)
        if boost_level != "O0":
            raise ValueError(f"Model does not support the boost_level {boost_level!r}")
        for name in kwargs.keys() - {"loss_scale_manager", "keep_batchnorm_fp32"}:
            raise ValueError(f"Model does not support the option {name!r}")
        self._scale_manager = kwargs.get("loss_scale_manager")
        if optimizer is not None:
            self._train_network = build_train_network(network, optimizer, loss_fn, amp_level, **kwargs)
        elif amp_level != "O0" or self._scale_manager is not None:
            raise ValueError("Model: amp_level and loss_scale_manager need an optimizer")
        else:
            self._train_network = network if loss_fn is None else WithLossCell(network, loss_fn)
        if eval_indexes is not None and not (isinstance(eval_indexes, list) and len(eval_indexes) == 3):
            raise ValueError(f"Model: eval_indexes must list the loss, the prediction and the label: {eval_indexes}")
        if eval_network is None and self._metrics:
            if loss_fn is None:
                raise ValueError("Model: metrics need a loss_fn or an eval_network")
            eval_network, eval_indexes = WithEvalCell(network, loss_fn, amp_level != "O0"), [0, 1, 2]
        self._eval_network: Any = eval_network
        self._eval_indexes = eval_indexes
        self._is_training = False

    @property
    def train_network(self) -> Cell:
        """The Cell that takes a training step."""
        return self._train_network

    @property
    def eval_network(self) -> Cell | None:
        """The Cell whose outputs the metrics take."""
        return self._eval_network

    @property
    def predict_network(self) -> Cell:
        """The Cell that `predict` calls."""
        return self._network

    def build(
        self,
        train_dataset: Any = None,
        valid_dataset: Any = None,
        sink_size: int = -1,
        epoch: int = 1,
        sink_mode: bool = True,
    ) -> None:
        """Accept MindSpore's hint to compile early. The first step compiles."""
        Validator.check_positive_int(epoch, "epoch", "Model")

    def train(
        self,
        epoch: int,
        train_dataset: Any,
        callbacks: Callbacks = None,
        dataset_sink_mode: bool = False,
        sink_size: int = -1,
        initial_epoch: int = 0,
    ) -> None:
        """Train from `initial_epoch` until `epoch` epochs are done."""
        Model.fit(self, epoch, train_dataset, None, 1, callbacks, dataset_sink_mode, False, sink_size, initial_epoch)

    def fit(
        self,
        epoch: int,
        train_dataset: Any,
        valid_dataset: Any = None,
        valid_frequency: int | list[int] = 1,
        callbacks: Callbacks = None,
        dataset_sink_mode: bool = False,
        valid_dataset_sink_mode: bool = False,
        sink_size: int = -1,
        initial_epoch: int = 0,
    ) -> None:
        """Train, and evaluate after every `valid_frequency` epochs, or after those that it lists."""
        Validator.check_positive_int(epoch, "epoch", "Model")
        if Validator.check_non_negative_int(initial_epoch, "initial_epoch", "Model") >= epoch:
            raise ValueError(f"Model: initial_epoch must be below epoch ({epoch}), but is {initial_epoch}")
        Validator.check_bool(dataset_sink_mode, "dataset_sink_mode", "Model")
        Validator.check_bool(valid_dataset_sink_mode, "valid_dataset_sink_mode", "Model")
        if Validator.check_value_type("sink_size", sink_size, int, "Model") != -1 and sink_size < 1:
            raise ValueError(f"Model: sink_size must be positive or -1, not {sink_size}")
        validated: Sequence[int]
        if isinstance(valid_frequency, list):
            validated = valid_frequency
        else:
            validated = range(0, epoch + 1, Validator.check_positive_int(valid_frequency, "valid_frequency", "Model"))
        if valid_dataset is not None:
            self._check_evaluable(valid_dataset)
        steps, epochs = size_of(train_dataset, "train_dataset"), passes(train_dataset)
        if dataset_sink_mode and sink_size > 0:
            steps, epochs = sink_size, stretches(train_dataset, sink_size)
        run = InternalCallbackParam(
            mode="train",
            network=self._network,
            train_network=self._train_network,
            loss_fn=self._loss_fn,
            optimizer=self._optimizer,
            train_dataset=train_dataset,
            valid_dataset=valid_dataset,
            epoch_num=epoch - initial_epoch,
            batch_num=steps,
            cur_epoch_num=initial_epoch,
            cur_step_num=0,
            skipped_steps=getattr(train_dataset, "_rows_to_skip", 0),  # Of the first epoch, in a resumed run.
            train_dataset_element=None,
            net_outputs=None,
            latest_ckpt_file=None,
            dataset_sink_mode=dataset_sink_mode and settings.is_graph_mode and not settings.backend.is_host,
            sink_size=sink_size,
            parallel_mode=get_auto_parallel_context("parallel_mode"),
            device_number=get_auto_parallel_context("device_num"),
        )
        context, self._is_training = RunContext(run), False
        with entered(callbacks) as run.list_callback:
            notify = notifier(run.list_callback, context)
            self._enter_training()
            notify("begin")
            agree_to_start(self._train_network, train_dataset, steps, epoch - initial_epoch)
            for number, rows in zip(range(initial_epoch + 1, epoch + 1), epochs, strict=False):
                run.cur_epoch_num = number
                notify("epoch_begin")
                with progress(f"epoch {number}/{epoch}", steps, shows_loss=True) as advance:
                    self._train_epoch(rows, context, notify, advance)
                if valid_dataset is not None and number in validated:
                    self._validate(context)
                notify("epoch_end")
                run.pop("metrics", None)
                run.pop("eval_results", None)
                if agree_to_stop(context):
                    break
            notify("end")

    def _enter_training(self) -> None:
        if not (self._is_training and self._network.training):  # A callback may have evaluated.
            self._train_network.set_train()
            self._is_training = True

    def _train_epoch(
        self, rows: Iterable[Any], context: RunContext, notify: Callable[[str], None], advance: Callable[[Any], None]
    ) -> None:
        run = context.original_args()
        is_sunk = run.dataset_sink_mode  # Then the callbacks see an epoch as one step.
        manager = None if isinstance(self._scale_manager, FixedLossScaleManager) else self._scale_manager
        if is_sunk:
            run.cur_step_num += run.batch_num
            notify("step_begin")
        for row in rows:
            inputs = run["train_dataset_element"] = tuple(row)
            if self._loss_fn is not None and len(inputs) < 2:
                raise ValueError(f"Model: with a loss_fn, a row must hold inputs and a label, not {len(inputs)} column")
            if not is_sunk:
                run["cur_step_num"] += 1
                notify("step_begin")
            self._enter_training()
            outputs = run["net_outputs"] = self._train_network(*inputs)
            advance(outputs)
            if not is_sunk:
                if manager is not None and isinstance(self._train_network, TrainOneStepWithLossScaleCell):
                    manager.update_loss_scale(bool(outputs[1]))  # The user may ask it for the scale.
                notify("step_end")
                if agree_to_stop(context):
                    return
        if is_sunk:
            notify("step_end")

    def _validate(self, context: RunContext) -> None:
        run = context.original_args()
        kept = {name: run[name] for name in ("mode", "batch_num", "cur_step_num", "net_outputs")}
        try:
            self._evaluate(run, is_nested=True)
        finally:
            run.update(kept)

    def _check_evaluable(self, dataset: Any) -> None:
        if not self._metrics:
            raise ValueError("Model: evaluation needs metrics, but none were given")
        size_of(dataset, "valid_dataset")

    def eval(self, valid_dataset: Any, callbacks: Callbacks = None, dataset_sink_mode: bool = False) -> dict[str, Any]:
        """Return the metrics of a dataset, by name."""
        Validator.check_bool(dataset_sink_mode, "dataset_sink_mode", "Model")
        self._check_evaluable(valid_dataset)
        run = InternalCallbackParam(network=self._network, valid_dataset=valid_dataset, dataset_sink_mode=False)
        with entered(callbacks) as run.list_callback:
            return self._evaluate(run, is_nested=False)

    def _evaluate(self, run: InternalCallbackParam, is_nested: bool) -> dict[str, Any]:
        steps = run.valid_dataset.get_dataset_size()
        run.update(mode="eval", eval_network=self._eval_network, batch_num=steps, cur_step_num=0)
        context, losses = RunContext(run), []
        notify = notifier(run.list_callback, context, is_nested)
        for metric in self._metrics.values():
            metric.clear()
        notify("begin")
        notify("epoch_begin")
        self._eval_network.set_train(False)
        self._is_training = False
        with progress("eval", steps, shows_loss=False) as advance:
            for row in next(passes(run.valid_dataset)):
                run.cur_step_num += 1
                inputs = run.eval_dataset_element = tuple(row)
                notify("step_begin")
                outputs = run.net_outputs = self._eval_network(*inputs)
                advance(outputs)
                notify("step_end")
                self._update_metrics(outputs if isinstance(outputs, tuple | list) else (outputs,))
                if is_nested and self._eval_indexes:
                    losses.append(mean_loss(outputs[self._eval_indexes[0]]))
                if context.get_stop_requested():
                    break
        notify("epoch_end")
        if hasattr(run.valid_dataset, "reset"):
            run.valid_dataset.reset()
        run.metrics = {name: metric.eval() for name, metric in self._metrics.items()}
        if is_nested:
            run.eval_results = run.metrics | ({"eval_loss": sum(losses) / len(losses)} if losses else {})
        notify("end")
        return run.metrics

    def _update_metrics(self, outputs: Sequence[Any]) -> None:
        indexes = self._eval_indexes
        if indexes and max(indexes) >= len(outputs):
            raise ValueError(f"Model: eval_indexes are {indexes}, but eval_network has {len(outputs)} outputs")
        for metric in self._metrics.values():
            chosen = range(len(outputs)) if not indexes else indexes[:1] if isinstance(metric, Loss) else indexes[1:]
            metric.update(*(outputs[index] for index in chosen))

    def predict(self, *predict_data: Any, backend: str | None = None, config: Any = None) -> Any:
        """Return the network's output in evaluation mode."""
        if backend is not None:
            raise ValueError(f"Model does not support the backend {backend!r}")
        self._is_training = False
        return self._network.set_train(False)(*predict_data)
