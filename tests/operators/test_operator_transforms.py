"""Every row of the operator table under vmap and in forward mode."""

import numpy as np
import pytest
from helpers import as_tuple, check
from test_operators import is_differentiable, operands, rows

import tensorgraph as tg
from tensorgraph import Tensor

DEPENDS_ON_DATA = ("nonzero", "argwhere", "unique", "masked_select")


@rows(lambda row: row.shapes[0])
def test_vmap_equals_a_loop(row):
    function, dtype, shapes = row.spellings[0], row.dtypes[0], row.shapes[0]
    batches = operands(row, [(3, *shape) for shape in shapes], dtype)
    if row.name.startswith(DEPENDS_ON_DATA):
        with pytest.raises(TypeError, match=r"ops\.select"):
            tg.vmap(function)(*map(Tensor, batches))
        return
    for shared in [None, *range(len(batches))] if len(batches) > 1 else [None]:
        axes = [None if number == shared else 0 for number in range(len(batches))]
        got = tg.vmap(function, axes)(*(Tensor(x[0] if n == shared else x) for n, x in enumerate(batches)))
        examples = [[Tensor(x[0 if n == shared else example]) for n, x in enumerate(batches)] for example in range(3)]
        wanted = zip(*(as_tuple(function(*example)) for example in examples), strict=True)
        for one, others in zip(as_tuple(got), wanted, strict=True):
            want = np.stack([other.asnumpy() for other in others])
            check(one, want, want.dtype, row.scale)


@rows(is_differentiable)
def test_forward_mode_matches_a_difference(row):
    arrays, random, step = operands(row, row.shapes[0], "float64"), np.random.default_rng(3), 1e-6
    directions = [np.asarray(random.uniform(-1, 1, x.shape)) for x in arrays]
    _, got = tg.jvp(row.spellings[0], list(map(Tensor, arrays)), list(map(Tensor, directions)))
    moved = ([np.asarray(x + t * v) for x, v in zip(arrays, directions, strict=True)] for t in (step, -step))
    with np.errstate(all="ignore"):
        above, below = (as_tuple(row.reference(*point)) for point in moved)
    for one, high, low in zip(as_tuple(got), above, below, strict=True):
        np.testing.assert_allclose(one.asnumpy(), (high - low) / (2 * step), rtol=1e-6, atol=1e-6)
