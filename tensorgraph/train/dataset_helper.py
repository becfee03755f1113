"""A dataset's rows, for training loops that are written by hand."""

from collections.abc import Iterator
from typing import Any

from ..dtype import pytype_to_dtype
from ..operators.arguments import flag, positive
from ._feeding import passes, stretches

__all__ = ["DatasetHelper", "connect_network_with_dataset"]


class DatasetHelper:
    """Yields an epoch of rows each time that it is iterated: with a `sink_size`, that many.

    As on MindSpore's CPU, the rows always pass through Python, so the network is called as `network(*row)`.
    """

    def __init__(self, dataset: Any, dataset_sink_mode: bool = True, sink_size: int = -1, epoch_num: int = 1) -> None:
        if not hasattr(dataset, "create_tuple_iterator"):
            raise TypeError(f"DatasetHelper: dataset must be a Dataset, not {type(dataset).__name__}")
        self._dataset = dataset
        if flag(dataset_sink_mode, "dataset_sink_mode") and sink_size != -1:
            self._epochs = stretches(dataset, positive(sink_size, "sink_size"))
        else:
            self._epochs = passes(dataset)

    def __iter__(self) -> Iterator[Any]:
        return iter(next(self._epochs))

    def sink_size(self) -> int:
        """Return 1, the number of steps that one call of the network takes."""
        return 1

    def types_shapes(self) -> tuple[list[Any], list[Any]]:
        """Return the dtypes and the shapes of the columns."""
        return list(map(pytype_to_dtype, self._dataset.output_types())), self._dataset.output_shapes()

    def stop_send(self) -> None:
        """Do nothing, since no queue is being filled."""

    continue_send = release = stop_send


def connect_network_with_dataset(network: Any, dataset_helper: DatasetHelper) -> Any:
    """Return the network, which takes the rows that the helper yields."""
    if not isinstance(dataset_helper, DatasetHelper):
        raise TypeError(f"connect_network_with_dataset: expected a DatasetHelper, not {type(dataset_helper).__name__}")
    return network
