"""Every row of the operator table gives the same from the cache as in plain Python, also at sizes that change."""

import numpy as np
import pytest
from helpers import as_tuple
from table import ROWS

import tensorgraph as tg
from tensorgraph import Tensor
from tensorgraph.frontend.eager import operators, tape


def outcome(function, arrays, is_differentiable):
    """Return the results and the gradients of a weighted sum of them; or the error."""

    def loss(*operands):
        results = as_tuple(function(*operands))
        return sum((y * Tensor(np.cos(np.arange(y.size)).reshape(y.shape))).sum() for y in results)

    try:
        found = list(as_tuple(function(*map(Tensor, arrays))))
        if is_differentiable:
            found += as_tuple(tg.grad(loss, tuple(range(len(arrays))))(*map(Tensor, arrays)))
    except (ValueError, IndexError) as error:
        return repr(error)
    return [tensor.asnumpy() for tensor in found]


def check_at_changing_sizes(row):
    dtype = "float64" if "float64" in row.dtypes else row.dtypes[0]
    random, is_differentiable = np.random.default_rng(0), row.differentiable and dtype == "float64"
    for growth in (0, 1, 4, 2):
        shapes = [[extent + growth * (extent > 1) for extent in shape] for shape in row.shapes[0]]
        low, high = row.domain if dtype.startswith("float") else (0, 2) if dtype == "bool" else (1, 100)
        arrays = [np.asarray(random.uniform(low, high, shape)) for shape in shapes]
        arrays = [(np.floor(array) if dtype == "bool" else array).astype(dtype) for array in arrays]
        with pytest.MonkeyPatch.context() as patch:  # This leaves each primitive a node on the tape.
            for module in (operators, tape):
                patch.setattr(module, "run_cached", lambda *_: operators.Plain.IN_PARTS)
            wanted = outcome(row.spellings[0], arrays, is_differentiable)
        found = outcome(row.spellings[0], arrays, is_differentiable)
        if isinstance(wanted, str):
            assert growth
            assert found == wanted
            continue
        for got, want in zip(found, wanted, strict=True):
            tolerance = 1e-9 if want.dtype == np.float64 else 1e-4
            np.testing.assert_allclose(got, want, tolerance, tolerance, strict=True)


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.name)
def test_in_numpy(row, cached_calls):
    check_at_changing_sizes(row)


@pytest.mark.parametrize("row", ROWS[::6], ids=lambda row: row.name)
def test_as_kernels(row, eager_kernels):
    check_at_changing_sizes(row)
