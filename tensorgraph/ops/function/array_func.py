"""Making, rearranging, picking and placing elements."""

from ...functions.arranging import (
    atleast_1d,
    atleast_2d,
    atleast_3d,
    cartesian_prod,
    column_stack,
    deepcopy,
    dsplit,
    dstack,
    expand,
    expand_as,
    fliplr,
    flipud,
    hsplit,
    hstack,
    movedim,
    narrow,
    permute,
    ravel,
    repeat_elements,
    reverse,
    roll,
    rot90,
    row_stack,
    strided_slice,
    swapdims,
    t,
    tensor_split,
    unbind,
    view_as,
    vsplit,
    vstack,
)
from ...functions.arranging import slice_ as slice
from ...functions.borders import mirror_pad, pad, padding
from ...functions.creation import (
    arange,
    cast,
    dyn_shape,
    eye,
    fill,
    fills,
    full,
    full_like,
    linspace,
    logspace,
    meshgrid,
    one_hot,
    ones,
    ones_like,
    scalar_to_array,
    scalar_to_tensor,
    sequence_mask,
    tuple_to_array,
    type_as,
    vander,
    zeros,
    zeros_like,
)
from ...functions.creation import range_ as range
from ...functions.diagonals import (
    block_diag,
    diag,
    diag_embed,
    diagflat,
    diagonal,
    diagonal_scatter,
    matrix_band_part,
    tril,
    tril_indices,
    triu,
    triu_indices,
)
from ...functions.filtering import argwhere, masked_select, nonzero, unique, unique_consecutive, unique_with_pad, where
from ...functions.gathering import (
    combinations,
    embedding,
    gather,
    gather_d,
    gather_elements,
    gather_nd,
    index_select,
    repeat_interleave,
    reverse_sequence,
)
from ...functions.gathering import take_flat as take
from ...functions.movement import (
    broadcast_to,
    chunk,
    concat,
    expand_dims,
    flatten,
    flip,
    reshape,
    split,
    squeeze,
    stack,
    swapaxes,
    tile,
    transpose,
    unsqueeze,
    unstack,
)
from ...functions.patches import (
    batch_to_space_nd,
    channel_shuffle,
    col2im,
    fold,
    pixel_shuffle,
    pixel_unshuffle,
    space_to_batch_nd,
    unfold,
)
from ...functions.queries import dtype, is_floating_point, is_tensor, numel, rank, shape, size
from ...functions.resizing import interpolate
from ...functions.scattering import (
    index_fill,
    inplace_add,
    inplace_sub,
    inplace_update,
    scatter,
    scatter_nd,
    select_scatter,
    slice_scatter,
    tensor_scatter_add,
    tensor_scatter_div,
    tensor_scatter_elements,
    tensor_scatter_max,
    tensor_scatter_min,
    tensor_scatter_mul,
    tensor_scatter_sub,
    tensor_scatter_update,
    unsorted_segment_max,
    unsorted_segment_min,
    unsorted_segment_prod,
    unsorted_segment_sum,
)
from ...functions.updating import (
    index_add,
    inplace_index_add,
    scatter_add,
    scatter_div,
    scatter_max,
    scatter_min,
    scatter_mul,
    scatter_nd_add,
    scatter_nd_div,
    scatter_nd_max,
    scatter_nd_min,
    scatter_nd_mul,
    scatter_nd_sub,
    scatter_nd_update,
    scatter_update,
)
from ...functions.warping import affine_grid, crop_and_resize, grid_sample
from ...functions.windows import bartlett_window, blackman_window, hamming_window, hann_window, kaiser_window

cat = concat
identity = deepcopy
moveaxis = movedim
tensor_slice = slice
upsample = interpolate
