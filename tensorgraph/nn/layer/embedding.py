"""Tables of vectors."""

from typing import Any

from ... import ops
from ...common.initializer import initializer
from ...dtype import Type, _to_numpy, float32
from ...frontend.tensor.parameter import Parameter
from ...frontend.tensor.promotion import widened
from ...frontend.tensor.tensor import Tensor
from ...kernels.language.dtypes import is_floating
from ...operators.arguments import flag, integer, one_of, positive, real
from ..cell import Cell
from ..offered import offered

__all__ = ["Embedding", "EmbeddingLookup"]


class Embedding(Cell):
    """A vector for each index. Row `padding_idx` starts as zeros; `use_one_hot` changes no result."""

    gather, one_hot, array_mul = offered(ops.Gather), offered(ops.OneHot), offered(ops.MatMul)
    expand, get_shp = offered(ops.ExpandDims), offered(ops.Shape)
    reshape, reshape_flat, shp_flat = offered(ops.Reshape), offered(ops.Reshape), (-1,)

    def __init__(
        self,
        vocab_size: int,
        embedding_size: int,
        use_one_hot: bool = False,
        embedding_table: Any = "normal",
        dtype: Any = float32,
        padding_idx: int | None = None,
    ) -> None:
        super().__init__()
        self.vocab_size = positive(vocab_size, "vocab_size")
        self.embedding_size = positive(embedding_size, "embedding_size")
        self.use_one_hot, self.dtype, self.padding_idx = flag(use_one_hot, "use_one_hot"), dtype, padding_idx
        # Programs also pass the dtype of the indices.
        precision = dtype if isinstance(dtype, Type) and is_floating(_to_numpy(dtype)) else float32
        table = initializer(embedding_table, (vocab_size, embedding_size), precision)
        if padding_idx is not None:
            if not 0 <= integer(padding_idx, "padding_idx") < vocab_size:
                raise ValueError(f"Embedding: padding_idx must lie in range({vocab_size}), not at {padding_idx}")
            table = ops.masked_fill(table, ops.arange(vocab_size)[:, None] == padding_idx, 0)
        self.embedding_table = Parameter(table)

    def construct(self, ids: Tensor) -> Tensor:
        """Return the vectors, along a new last axis."""
        return ops.embedding(ids, self.embedding_table)

    def extend_repr(self) -> str:
        """Return the sizes."""
        return f"vocab_size={self.vocab_size}, embedding_size={self.embedding_size}, padding_idx={self.padding_idx}"


class EmbeddingLookup(Cell):
    """A vector for each index, cut to the length `max_norm`. Gradients are dense, and the table is never split."""

    BATCH_SLICE, FIELD_SLICE = "batch_slice", "field_slice"
    TABLE_ROW_SLICE, TABLE_COLUMN_SLICE = "table_row_slice", "table_column_slice"

    def __init__(
        self,
        vocab_size: int,
        embedding_size: int,
        param_init: Any = "normal",
        target: str = "CPU",
        slice_mode: str = "batch_slice",
        manual_shapes: tuple[int, ...] | None = None,
        max_norm: float | None = None,
        sparse: bool = True,
        vocab_cache_size: int = 0,
        dtype: Any = float32,
    ) -> None:
        super().__init__()
        self.vocab_size = positive(vocab_size, "vocab_size")
        self.embedding_size = positive(embedding_size, "embedding_size")
        self.target, self.sparse = one_of(target, "target", "CPU", "DEVICE"), flag(sparse, "sparse")
        modes = self.BATCH_SLICE, self.FIELD_SLICE, self.TABLE_ROW_SLICE, self.TABLE_COLUMN_SLICE
        self.slice_mode = one_of(slice_mode, "slice_mode", *modes)
        if not isinstance(vocab_cache_size, int):
            dtype = vocab_cache_size  # MindSpore 2 has the dtype in this position.
        if max_norm is not None and real(max_norm, "max_norm") <= 0:
            raise ValueError(f"EmbeddingLookup: max_norm must be positive, not {max_norm}")
        self.max_norm = max_norm
        self.embedding_table = Parameter(initializer(param_init, (vocab_size, embedding_size), dtype))
        self._lookup = ops.EmbeddingLookup()

    def construct(self, indices: Tensor) -> Tensor:
        """Return the vectors, along a new last axis. With the target "CPU", an index outside the table gives zeros."""
        table = self.embedding_table
        rows = self._lookup(table, indices, 0) if self.target == "CPU" else ops.embedding(indices, table)
        if self.max_norm is None:
            return rows
        wide = widened(rows)
        squares = ops.maximum((wide * wide).sum(-1, keepdims=True), self.max_norm**2)
        return (wide * (self.max_norm * ops.rsqrt(squares))).astype(rows.dtype)
