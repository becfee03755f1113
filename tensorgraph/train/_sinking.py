"""Feeding a dataset to a function."""

import functools
from collections.abc import Callable
from typing import Any

from ..common.api import JitConfig, jit
from ..errors import calls_for_user
from ..nn.extras import check_tensor
from ..operators.arguments import of_type, positive
from ._feeding import endless


def data_sink(
    fn: Callable[..., Any],
    dataset: Any,
    sink_size: int = 1,
    jit_config: JitConfig | None = None,
    input_signature: Any = None,
) -> Callable[[], Any]:
    """Return a function that calls `fn` on each of the next `sink_size` rows, and returns the last result.

    A new epoch follows the last row. With a `jit_config`, `fn` is compiled. Each row must fit `input_signature`, which
    describes the columns as `Cell.set_inputs` would.
    """
    if not callable(fn) or not hasattr(dataset, "create_tuple_iterator"):
        raise TypeError(f"data_sink: needs a function and a Dataset, not {type(fn).__name__}, {type(dataset).__name__}")
    count = positive(sink_size, "sink_size")
    of_type(jit_config, "jit_config", JitConfig, type(None))
    step = fn if jit_config is None else jit(fn)
    models = input_signature if isinstance(input_signature, tuple | list | None) else [input_signature]
    rows = endless(dataset, "data_sink: the dataset has no rows")

    @functools.wraps(fn, updated=())
    @calls_for_user
    def run() -> Any:
        for _ in range(count):
            row = next(rows)
            if models is not None:
                _check_row(models, row)
            result = step(*row)
        return result

    return run


def _check_row(models: Any, row: list[Any]) -> None:
    if len(models) != len(row):
        raise ValueError(f"data_sink: input_signature describes {len(models)} columns, but there are {len(row)}")
    for number, (model, column) in enumerate(zip(models, row, strict=True)):
        check_tensor(f"data_sink: input_signature describes column {number} as", model, column)
