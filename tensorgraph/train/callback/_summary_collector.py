"""The callback that writes a run's curves."""

import logging
import numbers
import os
import re
from typing import Any, Self

import numpy as np

from ..._checkparam import Validator
from ..summary import SummaryRecord
from ._callback import Callback, RunContext, mean_loss

_DEFAULTS = {"collect_metric": True, "collect_input_data": True, "histogram_regular": None}
_NOT_WRITTEN = (
    "collect_graph collect_dataset_graph collect_train_lineage collect_eval_lineage collect_landscape".split()
)
_FIRST_WEIGHTS, _FIRST_IMAGES = 5, 16


class SummaryCollector(Callback):
    """Writes event files for TensorBoard: at the first step and every `collect_freq`, and after each evaluation.

    It takes the loss, the summary operators' values, some weights' histograms, the metrics, and once the input images.
    """

    def __init__(
        self,
        summary_dir: str | os.PathLike[str],
        collect_freq: int = 10,
        num_process: int = 32,
        collect_specified_data: dict[str, Any] | None = None,
        keep_default_action: bool = True,
        custom_lineage_data: dict[str, Any] | None = None,
        collect_tensor_freq: int | None = None,
        max_file_size: int | None = None,
        export_options: dict[str, Any] | None = None,
    ) -> None:
        given = collect_specified_data or {}
        for name in given.keys() - {*_DEFAULTS, *_NOT_WRITTEN}:
            raise ValueError(f"SummaryCollector: collect_specified_data has the unknown key {name!r}")
        if lacking := [name for name in _NOT_WRITTEN if given.get(name)] + ["lineage data"] * bool(custom_lineage_data):
            logging.getLogger("tensorgraph").warning("SummaryCollector does not write: %s", ", ".join(lacking))
        self._wanted = (_DEFAULTS if keep_default_action else {}) | given
        self._every = Validator.check_positive_int(collect_freq, "collect_freq", "SummaryCollector")
        tensors_every = self._every if collect_tensor_freq is None else collect_tensor_freq
        self._tensors_every = Validator.check_positive_int(tensors_every, "collect_tensor_freq", "SummaryCollector")
        self._settings = {"log_dir": summary_dir, "max_file_size": max_file_size, "export_options": export_options}
        self._calls = self._step = 0

    def __enter__(self) -> Self:
        self._record, self._calls = SummaryRecord(**self._settings), 0  # type: ignore[arg-type]
        return self

    def __exit__(self, *error: object) -> None:
        self._record.close()

    def on_train_step_end(self, run_context: RunContext) -> None:
        """Write what is due. Where the callbacks see an epoch as one step, the frequencies count epochs."""
        run, record, is_first = run_context.original_args(), self._record, not self._calls
        self._calls, self._step = self._calls + 1, run.cur_step_num
        is_due, has_tensors = (is_first or not self._calls % every for every in (self._every, self._tensors_every))
        if is_due and self._wanted.get("collect_metric"):
            record.add_value("scalar", "loss/auto", mean_loss(run.net_outputs))
        if is_due and "histogram_regular" in self._wanted:
            weights, pattern = run.network.trainable_params(), self._wanted["histogram_regular"]
            for weight in (
                [x for x in weights if re.match(str(pattern), x.name)] if pattern else weights[:_FIRST_WEIGHTS]
            ):
                record.add_value("histogram", f"{weight.name}/auto", weight)
        if is_first and self._wanted.get("collect_input_data"):
            images = run.train_dataset_element[0]
            if getattr(images, "ndim", 0) == 4 and images.shape[1] in (1, 3):
                record.add_value("image", "input_data/auto", np.asarray(images)[:_FIRST_IMAGES])
        if is_due or has_tensors:
            record.record(self._step, plugin_filter=lambda kind: has_tensors if kind == "tensor" else is_due)

    def on_eval_end(self, run_context: RunContext) -> None:
        """Write the metrics that are numbers, at the last step of training."""
        run = run_context.original_args()
        if self._calls:  # What the operators have given in this evaluation does not belong on the training curves.
            self._record.record(self._step, plugin_filter=lambda kind: False)
        results = run.get("eval_results") or run.metrics if self._wanted.get("collect_metric") else {}
        for name, value in results.items():
            if isinstance(value, numbers.Real):
                self._record.add_value("scalar", f"eval/{name}", value)
        self._record.record(self._step)
