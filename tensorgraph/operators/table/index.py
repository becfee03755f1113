"""Picking and placing elements by index."""

from ..arguments import flag, integer, integers, one_of
from ..index import data_dependent, gathering, indexing, scatter_updates, scattering
from .row import Class, Row, Setting

# Updates are applied in order and never race, so there is nothing to lock.
_LOCKING = Setting(flag, default=False, is_passed=False)

ROWS = (
    Row(data_dependent.argwhere, ops="argwhere", classes="NonZero", methods="argwhere"),
    Row(data_dependent.masked_select, ops="masked_select", classes="MaskedSelect", methods="masked_select"),
    Row(data_dependent.nonzero, ops="nonzero", methods="nonzero"),
    Row(data_dependent.sorted_unique, methods="unique"),
    Row(data_dependent.unique, ops="unique", classes="Unique"),
    Row(data_dependent.unique_consecutive, ops="unique_consecutive", methods="unique_consecutive"),
    Row(data_dependent.unique_with_pad, ops="unique_with_pad", classes="UniqueWithPad", methods="unique_with_pad"),
    Row(data_dependent.unravel_index, classes="UnravelIndex"),
    Row(data_dependent.where, ops="where"),
    Row(gathering.choose, methods="choose"),
    Row(gathering.combinations, ops="combinations"),
    Row(gathering.embedding, ops="embedding"),
    Row(gathering.embedding_lookup, classes="EmbeddingLookup"),
    Row(
        gathering.gather,
        ops="gather",
        classes=Class("Gather", "input_params, input_indices, axis", batch_dims=Setting(integer, default=0)),
    ),
    Row(gathering.gather_d, ops="gather_d", classes="GatherD"),
    Row(gathering.gather_elements, ops="gather_elements", methods="gather_elements"),
    Row(gathering.gather_nd, ops="gather_nd", classes="GatherNd", methods="gather_nd"),
    Row(gathering.index_select, ops="index_select"),
    Row(gathering.repeat_interleave, ops="repeat_interleave"),
    Row(
        gathering.reverse_sequence,
        ops="reverse_sequence",
        classes=Class(
            "ReverseSequence", "x, seq_lengths", seq_dim=Setting(integer), batch_dim=Setting(integer, default=0)
        ),
    ),
    Row(gathering.take_flat, ops="take"),
    Row(indexing.getitem, methods="__getitem__"),
    Row(indexing.setitem, methods="__setitem__"),
    Row(
        scatter_updates.index_add,
        ops="index_add",
        classes=Class(
            "IndexAdd",
            "x, indices, y",
            axis=Setting(integer),
            use_lock=Setting(flag, default=True, is_passed=False),
            check_index_bound=Setting(flag, default=True, is_passed=False),
        ),
    ),
    Row(scatter_updates.inplace_index_add, ops="inplace_index_add"),
    Row(
        scatter_updates.scatter_add,
        ops="scatter_add",
        classes=Class("ScatterAdd", "input_x, indices, updates", use_locking=_LOCKING),
    ),
    Row(
        scatter_updates.scatter_div,
        ops="scatter_div",
        classes=Class("ScatterDiv", "input_x, indices, updates", use_locking=_LOCKING),
    ),
    Row(
        scatter_updates.scatter_max,
        ops="scatter_max",
        classes=Class("ScatterMax", "input_x, indices, updates", use_locking=_LOCKING),
    ),
    Row(
        scatter_updates.scatter_min,
        ops="scatter_min",
        classes=Class("ScatterMin", "input_x, indices, updates", use_locking=_LOCKING),
    ),
    Row(
        scatter_updates.scatter_mul,
        ops="scatter_mul",
        classes=Class("ScatterMul", "input_x, indices, updates", use_locking=_LOCKING),
    ),
    Row(
        scatter_updates.scatter_nd_add,
        ops="scatter_nd_add",
        classes=Class("ScatterNdAdd", "input_x, indices, updates", use_locking=_LOCKING),
    ),
    Row(
        scatter_updates.scatter_nd_div,
        ops="scatter_nd_div",
        classes=Class("ScatterNdDiv", "input_x, indices, updates", use_locking=_LOCKING),
    ),
    Row(
        scatter_updates.scatter_nd_max,
        ops="scatter_nd_max",
        classes=Class("ScatterNdMax", "input_x, indices, updates", use_locking=_LOCKING),
    ),
    Row(
        scatter_updates.scatter_nd_min,
        ops="scatter_nd_min",
        classes=Class("ScatterNdMin", "input_x, indices, updates", use_locking=_LOCKING),
    ),
    Row(
        scatter_updates.scatter_nd_mul,
        ops="scatter_nd_mul",
        classes=Class("ScatterNdMul", "input_x, indices, updates", use_locking=_LOCKING),
    ),
    Row(
        scatter_updates.scatter_nd_sub,
        ops="scatter_nd_sub",
        classes=Class("ScatterNdSub", "input_x, indices, updates", use_locking=_LOCKING),
    ),
    Row(
        scatter_updates.scatter_nd_update,
        ops="scatter_nd_update",
        classes=Class("ScatterNdUpdate", "input_x, indices, updates", use_locking=_LOCKING),
    ),
    Row(scatter_updates.scatter_sub, classes=Class("ScatterSub", "input_x, indices, updates", use_locking=_LOCKING)),
    Row(
        scatter_updates.scatter_update,
        ops="scatter_update",
        classes=Class("ScatterUpdate", "input_x, indices, updates", use_locking=_LOCKING),
    ),
    Row(scatter_updates.update_cache, classes="UpdateCache"),
    Row(scattering.index_fill, ops="index_fill", classes="IndexFill", methods="index_fill"),
    Row(scattering.index_put, methods="index_put"),
    Row(scattering.inplace_add, ops="inplace_add", classes=Class("InplaceAdd", "x, v", indices=Setting(integers))),
    Row(scattering.inplace_sub, ops="inplace_sub", classes=Class("InplaceSub", "x, v", indices=Setting(integers))),
    Row(
        scattering.inplace_update,
        ops="inplace_update",
        classes=Class("InplaceUpdate", "x, v", indices=Setting(integers)),
        methods="inplace_update",
    ),
    Row(scattering.masked_scatter, classes="MaskedScatter", methods="masked_scatter"),
    Row(scattering.scatter, ops="scatter"),
    Row(scattering.scatter_nd, ops="scatter_nd", classes="ScatterNd"),
    Row(scattering.select_scatter, ops="select_scatter", methods="select_scatter"),
    Row(scattering.slice_scatter, ops="slice_scatter", methods="slice_scatter"),
    Row(scattering.tensor_scatter_add, ops="tensor_scatter_add", classes="TensorScatterAdd"),
    Row(scattering.tensor_scatter_div, ops="tensor_scatter_div", classes="TensorScatterDiv", methods="scatter_div"),
    Row(
        scattering.tensor_scatter_elements,
        ops="tensor_scatter_elements",
        classes=Class(
            "TensorScatterElements",
            "data, indices, updates",
            axis=Setting(integer, default=0),
            reduction=Setting(one_of, "none", "add", default="none"),
        ),
    ),
    Row(scattering.tensor_scatter_max, ops="tensor_scatter_max", classes="TensorScatterMax", methods="scatter_max"),
    Row(scattering.tensor_scatter_min, ops="tensor_scatter_min", classes="TensorScatterMin", methods="scatter_min"),
    Row(scattering.tensor_scatter_mul, ops="tensor_scatter_mul", classes="TensorScatterMul", methods="scatter_mul"),
    Row(scattering.tensor_scatter_sub, ops="tensor_scatter_sub", classes="TensorScatterSub", methods="scatter_sub"),
    Row(scattering.tensor_scatter_update, ops="tensor_scatter_update", classes="TensorScatterUpdate"),
    Row(
        scattering.unsorted_segment_max,
        ops="unsorted_segment_max",
        classes="UnsortedSegmentMax",
        methods="unsorted_segment_max",
    ),
    Row(
        scattering.unsorted_segment_min,
        ops="unsorted_segment_min",
        classes="UnsortedSegmentMin",
        methods="unsorted_segment_min",
    ),
    Row(
        scattering.unsorted_segment_prod,
        ops="unsorted_segment_prod",
        classes="UnsortedSegmentProd",
        methods="unsorted_segment_prod",
    ),
    Row(scattering.unsorted_segment_sum, ops="unsorted_segment_sum", classes="UnsortedSegmentSum"),
)
