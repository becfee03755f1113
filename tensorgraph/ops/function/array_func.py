"""Making, rearranging, picking and placing elements."""

from ...functions.creation import arange, cast, full, full_like, ones, ones_like, zeros, zeros_like
from ...functions.movement import (
    broadcast_to,
    chunk,
    concat,
    dtype,
    expand_dims,
    flatten,
    flip,
    pad,
    reshape,
    shape,
    split,
    squeeze,
    stack,
    swapaxes,
    tile,
    transpose,
    unsqueeze,
    unstack,
)

cat = concat
permute = transpose
