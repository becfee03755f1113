"""Every row of the operator table that takes floats, in bfloat16.

NumPy runs them all. Compiling takes longer, so each row also takes just one of the three ways that need kernels.
"""

import zlib

import numpy as np
import pytest
from helpers import check, wide
from test_operators import check_row, is_differentiable, operands, rows, weighted_gradient

import tensorgraph as tg
from tensorgraph import Tensor, ops


def is_tested(row):
    return row.keeps_bfloat16 and any(dtype.startswith("float") for dtype in row.dtypes)


def third(number):
    return rows(lambda row: is_tested(row) and zlib.crc32(row.name.encode()) % 3 == number)


def check_cases(row, cases):
    for shapes in cases:
        check_row(row, row.spellings[0], operands(row, shapes, "bfloat16"), "bfloat16")


@rows(is_tested)
def test_eager_mode(row):
    check_cases(row, row.shapes[:-1] or row.shapes)


@third(0)
def test_graph_mode(row, graph_mode):
    check_cases(row, row.shapes[-1:])


@third(1)
def test_eager_mode_on_the_gpu(row, gpu):
    check_cases(row, row.shapes[:1])


@third(2)
def test_graph_mode_on_the_gpu(row, gpu, graph_mode):
    check_cases(row, row.shapes[:1])


@rows(lambda row: is_tested(row) and is_differentiable(row))
def test_gradient_matches_that_in_float64(row):
    """The gradient in float64 is itself checked against finite differences. The incoming one is rounded too."""
    arrays = operands(row, row.shapes[0], "bfloat16")
    (got, _), (want, _) = weighted_gradient(row, arrays), weighted_gradient(row, wide(arrays))
    for one, other in zip(got, want, strict=True):
        check(one, other.asnumpy(), "bfloat16", abs(other.asnumpy()).max(initial=0))


@pytest.mark.parametrize("function", [ops.inverse, ops.det, ops.cholesky, ops.qr, ops.svd, ops.pinv, ops.matrix_exp])
def test_lapack_refuses_it_by_name(function):
    with pytest.raises(TypeError, match="needs float32 or float64, not bfloat16"):
        function(ops.eye(2, dtype=tg.bfloat16))


def test_limits_come_from_the_dtype():
    x, largest = Tensor([np.nan, np.inf, -np.inf], tg.bfloat16), (2 - 2.0**-7) * 2.0**127
    assert ops.nan_to_num(x).tolist() == [0, largest, -largest]
    assert ops.eps(x).tolist() == [2.0**-7] * 3
    assert ops.unsorted_segment_max(x[1:2], [0], 2).tolist() == [np.inf, -largest]
    assert sorted(ops.randperm(257, dtype=tg.bfloat16).tolist()) == list(range(257))
    with pytest.raises(ValueError, match="bfloat16 cannot hold every position up to 257"):
        ops.randperm(258, dtype=tg.bfloat16)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_range_takes_its_dtype_from_narrow_bounds(dtype):
    check(ops.range(*(Tensor(number, dtype) for number in (0, 1.5, 0.5))), [0, 0.5, 1], dtype)


def test_einsum_rounds_once():
    x = Tensor([1 + 2.0**-7, -1], tg.bfloat16)
    y = Tensor([1 + 2.0**-7, 1 + 2.0**-6], tg.bfloat16)
    assert ops.einsum("i,i", x, y).item() == ops.einsum("i,i,i", x, y, ops.ones_like(x)).item() == 2.0**-14


def test_random_draws():
    tg.set_seed(0)
    count = 100_000
    draws = ops.rand(count, dtype=tg.bfloat16), ops.randn(count, dtype=tg.bfloat16)
    assert {x.dtype for x in draws} == {tg.bfloat16}
    uniform, normal = wide([x.asnumpy() for x in draws])
    np.testing.assert_array_equal(np.unique(uniform), np.arange(256) / 256)
    assert normal.std() == pytest.approx(1, abs=0.01)
    rare = ops.bernoulli(ops.zeros(count, tg.bfloat16), Tensor(0.001, tg.bfloat16))
    assert rare.float().sum().item() == pytest.approx(count * 0.001, rel=0.4)
