"""Event files for TensorBoard, which tensorboardX writes."""

from __future__ import annotations

import importlib.util
import logging
import os
import time
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from .._checkparam import Validator
from ..kernels.language.dtypes import via_dtype
from ..ops.operations.summary_ops import _check_summary, _pending

__all__ = ["SummaryRecord"]

_KINDS = "scalar", "image", "histogram", "tensor"
_BINS = 50
_log = logging.getLogger("tensorgraph")


def _pixels(images: np.ndarray) -> np.ndarray:
    """Return images as bytes. Those that lie neither within [0, 1] nor within [0, 255] are stretched to fit."""
    images = np.nan_to_num(images.astype(np.float64), posinf=0, neginf=0)
    low, high = images.min(initial=0), images.max(initial=1)
    scaled = images if low == 0 and 1 < high <= 255 else (images - low) * 255 / (high - low)
    return scaled.round().astype(np.uint8)


class SummaryRecord:
    """Writes what `add_value` and the summary operators have given since the last `record`. Close it at the end.

    `network`, `num_process` and `raise_exception` have no effect: no graph is written, and every error is raised.
    """

    def __init__(
        self,
        log_dir: str | os.PathLike[str],
        file_prefix: str = "events",
        file_suffix: str = "_MS",
        num_process: int = 32,
        network: Any = None,
        max_file_size: int | None = None,
        raise_exception: bool = False,
        export_options: dict[str, Any] | None = None,
    ) -> None:
        for name, value in {"max_file_size": max_file_size, "export_options": export_options}.items():
            if value is not None:
                raise NotImplementedError(f"SummaryRecord: {name} is not supported")
        if not importlib.util.find_spec("tensorboardX"):
            raise ImportError(
                "SummaryRecord needs the extra 'summary'; run pip install '.[summary]' in tensorgraph's folder"
            )
        from tensorboardX.event_file_writer import EventsWriter

        self.log_dir = os.path.abspath(log_dir)
        os.makedirs(self.log_dir, exist_ok=True)
        # TensorBoard needs the start of the name as it is. Two records of one second must not share a file.
        suffix = f".{os.urandom(3).hex()}.{file_prefix}{file_suffix}"
        # The library's SummaryWriter hands events to a thread, for which its `flush` does not wait.
        self._writer = EventsWriter(os.path.join(self.log_dir, "events"), suffix)
        self._values: dict[tuple[str, str], np.ndarray] = {}
        _pending.append(self._values)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def set_mode(self, mode: str) -> None:
        """Accept "train" or "eval". Both are recorded alike."""
        Validator.check_string(mode, ["train", "eval"], "mode", "SummaryRecord")

    def add_value(self, plugin: str, name: str, value: Any) -> None:
        """Keep a "scalar", an "image" batch, a "histogram" or a "tensor" for the next `record`."""
        Validator.check_string(plugin, _KINDS, "plugin", "SummaryRecord")
        _check_summary(plugin, name, (array := np.array(value)).shape)
        self._values[plugin, name] = array

    def record(self, step: int, train_network: Any = None, plugin_filter: Callable[[str], bool] | None = None) -> bool:
        """Write the values under a step's number, and tell whether there were any."""
        Validator.check_value_type("step", step, int, "SummaryRecord")
        if not self._is_open():
            raise RuntimeError("SummaryRecord: it has been closed")
        chosen = {key: x for key, x in self._values.items() if not plugin_filter or plugin_filter(key[0])}
        self._values.clear()
        for (kind, name), array in chosen.items():
            self._write(kind, name, array.astype(via_dtype(array.dtype), copy=False), step)
        self._writer.flush()
        return bool(chosen)

    def _write(self, kind: str, name: str, array: np.ndarray, step: int) -> None:
        from tensorboardX import summary
        from tensorboardX.proto.event_pb2 import Event

        if kind == "scalar":
            content = summary.scalar(name, float(array.item()))
        elif kind == "image":
            content = summary.image(name, _pixels(array), dataformats="NCHW")
        elif kind == "tensor":
            shape = {"dim": [{"size": extent} for extent in array.shape]}
            tensor = {"dtype": "DT_DOUBLE", "tensor_shape": shape, "tensor_content": array.astype("<f8").tobytes()}
            content = {"value": [{"tag": name, "tensor": tensor}]}
        else:
            finite = array[np.isfinite(array)].astype(np.float64)
            if finite.size < array.size:
                _log.warning("The histogram %r of step %d leaves out NaN and infinities", name, step)
            if not finite.size:
                return
            content = summary.histogram(name, finite, _BINS)
        self._writer.write_event(Event(wall_time=time.time(), step=step, summary=content))

    def flush(self) -> None:
        """Do nothing, since `record` has already written to the file."""

    def close(self) -> None:
        """End the record."""
        if self._is_open():
            _pending[:] = [values for values in _pending if values is not self._values]
            self._writer.close()

    def _is_open(self) -> bool:
        return any(values is self._values for values in _pending)
