"""The edge cases and errors of the mathematical operators, whose ordinary cases are rows of the table."""

import math

import numpy as np
import pytest
from helpers import Net, check, finite_differences, same_bits, samples, uniform

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, ops
from tensorgraph.ops import operations as P

INF, NAN = math.inf, math.nan
SPECIAL = np.array([-INF, -2, -0.0, 0.0, 1e-30, 1, 1e30, INF, NAN], "float32")


def gradient(function, *arrays):
    return ops.GradOperation(get_all=True)(Net(function))(*map(Tensor, arrays))


@pytest.mark.parametrize("name", ["hypot", "logaddexp", "logaddexp2", "fmax", "fmin", "heaviside", "isclose"])
def test_special_values_follow_numpy(name, mode):
    with np.errstate(all="ignore"):
        want = getattr(np, name)(SPECIAL[:, None], SPECIAL)
    check(Net(getattr(ops, name))(Tensor(SPECIAL[:, None]), Tensor(SPECIAL)), want, want.dtype)


def test_signs_of_zeros_are_copied(mode):
    x, y = SPECIAL[:, None], SPECIAL[:-1]
    same_bits(Net(ops.copysign)(Tensor(x), Tensor(y)), np.copysign(x, y))


def test_special_functions_at_their_poles_and_ends():
    check(ops.erfinv(Tensor([-1, 0, 1, 2, NAN, 1e-20])), [-INF, 0, INF, NAN, NAN, 8.86226925e-21], scale=0)
    check(ops.erfinv(Tensor(np.array([math.erf(0.3), 1 - 2**-50]))), [0.3, 5.68612844131039], "float64")
    check(ops.lgamma(Tensor([0, -1, 1, 2, INF, NAN, 1e30])), [INF, INF, 0, 0, INF, NAN, math.lgamma(1e30)], scale=0)
    check(ops.digamma(Tensor([0, -1, 1, INF])), [-INF, NAN, -np.euler_gamma, INF])
    check(ops.zeta(Tensor([1, 2, 0.5]), 1), [INF, math.pi**2 / 6, NAN])
    check(ops.xlogy(0, Tensor([0, -1, INF, NAN])), [0, 0, 0, NAN])
    check(ops.xdivy(Tensor([0.0, 1]), 0), [0, INF])
    check(ops.ldexp(Tensor([2.0**-100]), 200), [2.0**100])
    check(ops.nan_to_num(Tensor([NAN, INF, -INF], tg.float16)), [0, 65504, -65504], "float16")


@pytest.mark.parametrize(
    ("function", "slope"),
    [
        (ops.norm, 0),
        (lambda x: ops.vector_norm(x, 0.5), 0),
        (lambda x: ops.vector_norm(x, -1), 0),
        (lambda x: ops.hypot(x, x), 0),
        (lambda x: ops.cdist(x, x), 0),
        (ops.sinc, 0),
        (ops.det, 0),
        (ops.logdet, 0),
        (lambda x: ops.xlogy(x, x), 0),
        (lambda x: ops.logaddexp(x, 0), 0.5),
        (ops.erfinv, math.sqrt(math.pi) / 2),
        (lambda x: ops.clip_by_global_norm([x]), 1),
        (lambda x: x.renorm(2, 0, 1.0), 1),
    ],
)
def test_gradient_at_zero_is_finite(function, slope):
    check(gradient(function, np.zeros((2, 2), "float32"))[0], np.full((2, 2), slope))


def test_sorting_is_stable_and_puts_nan_above_all(mode):
    x = Tensor([2, NAN, 1, 2, INF])
    up, down, (largest, places), unsorted = Net(
        lambda x: (x.argsort(), x.argsort(descending=True), x.topk(3), P.TopK(False)(x, 3)[1])
    )(x)
    check(up, [2, 0, 3, 4, 1], "int32")
    check(down, [1, 4, 0, 3, 2], "int32")
    check(largest, [NAN, INF, 2])
    check(places, [1, 4, 0], "int32")
    check(unsorted, [0, 1, 4], "int32")


def test_positions_of_medians_and_running_extremes():
    x = Tensor([[3, 1, 2, 2], [1, NAN, 3, NAN], [NAN] * 4])
    check(x.median()[0], [2, NAN, NAN])
    check(x.median(dim=1)[1], [2, 1, 0], "int64")
    check(x.nanmedian()[0], [2, 1, NAN])
    check(x.quantile(0.5, 1), [2, NAN, NAN])
    check(x.nanquantile(0.5, 1), [2, 2, NAN])
    check(x.cummax(1)[1], [[0, 0, 0, 0], [0, 1, 1, 3], [0, 1, 2, 3]], "int64")
    check(x.cummin(1)[1][0], [0, 1, 1, 1], "int32")
    check(ops.quantile(Tensor([1, INF, INF]), [0, 0.5, 1]), [1, INF, INF])


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("length", [0, 1, 4, 9])
def test_searchsorted_follows_numpy(side, length):
    rows = SPECIAL[:length]
    check(Tensor(rows).searchsorted(Tensor(SPECIAL), side), rows.searchsorted(SPECIAL, side), "int64")
    found = P.SearchSorted(True, side == "right")(Tensor(np.stack([rows, rows])), Tensor([[1.0], [-3.0]]))
    check(found, rows.searchsorted([[1], [-3]], side), "int32")


def test_scalars_and_empty_tensors():
    scalar, empty = Tensor(3.0), ops.zeros((0, 3))
    for result in (scalar.sort()[0], scalar.topk(1)[0], scalar.median()[0], scalar.cummax(0)[0], scalar.norm()):
        check(result, 3)
    for result in (ops.cumsum(scalar, -1), scalar.logcumsumexp(0), scalar.quantile(0.5), scalar.kthvalue(1)[0]):
        check(result, 3)
    for result in (empty.cummax(0)[0], empty.logcumsumexp(0), empty.topk(0, 0)[0], empty.diff(axis=0)):
        check(result, np.zeros((0, 3)))
    check(empty.amax(0, initial=2), [2, 2, 2])
    check(empty.norm(dim=0), [0, 0, 0])
    check(empty.histc(2), [0, 0])
    check(ops.bincount(ops.zeros(0, tg.int32), minlength=2), [0, 0])
    check(ops.einsum("ij,ik->jk", empty, empty), np.zeros((3, 3)))
    check(ops.det(ops.zeros((0, 0))), 1)
    check(ops.pinv(empty), np.zeros((3, 0)))


def test_result_dtypes():
    small, flags = Tensor([100, 100], tg.int8), Tensor([True, True])
    check(ops.cumsum(small, 0), [100, -56], "int8")
    check(small.cumsum(), [100, 200], "int32")
    check(flags.cumsum(dim=0), [1, 2], "int32")
    check(small.cumprod(0), [100, 10000], "int64")
    check(ops.ones(3000, tg.float16).cumsum()[-1], 3000, "float16")
    check(Tensor([300, 400], tg.float16).norm(), 500, "float16")
    check(ops.round(Tensor([15, 25, -14]), decimals=-1), [20, 20, -10], "int64")
    check(ops.lcm(Tensor([0, -4]), Tensor([0, 6])), [0, 12], "int64")
    check(P.FloatStatus()(Tensor([1, INF])), [1])
    check(P.HistogramFixedWidth(2)(Tensor([-9, 0.4, 0.5, 9, 9]), Tensor([0.0, 1])), [2, 3], "int32")
    check(P.DetTriangle()(Tensor([[2, 0], [5, 3.0]])), 6)
    check(P.ReduceSum()(ops.ones((2, 3)), (1, -1)), [3, 3])
    check(ops.eps(Tensor([1.0])), [2**-23], scale=0)
    assert Tensor([1.0]).allclose(Tensor([1.000001])) is True


def test_logcumsumexp_keeps_early_terms_and_masks():
    x = np.array([-INF, -INF, -1000, 0, 1000], "float32")
    check(ops.logcumsumexp(Tensor(x), 0), x)
    check(gradient(lambda x: x.logcumsumexp(0)[2:], x)[0], [0, 0, 1, 1, 1])


def test_a_beta_of_zero_ignores_the_offset():
    check(ops.addmm(Tensor([NAN]), ops.ones((1, 2)), ops.ones((2, 1)), beta=0), [[2]])


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ii", [(3, 3)]),
        ("iii->i", [(2, 2, 2)]),
        ("ba", [(2, 3)]),
        ("aB, Bc", [(2, 3), (3, 4)]),
        ("...ij,...jk", [(5, 1, 2, 3), (4, 3, 2)]),
        ("i...,...->...i", [(2, 3, 1), (4,)]),
        ("ij,ij->j", [(1, 3), (2, 3)]),
        ("ij,jk->ik", [(2, 1), (3, 4)]),
        (",i->i", [(), (3,)]),
        ("ab,cd->", [(2, 3), (4, 2)]),
        ("bi,oij,bj->bo", [(2, 3), (4, 3, 5), (2, 5)]),
        ("i,i,i", [(3,), (3,), (3,)]),
    ],
)
def test_einsum_follows_numpy(equation, shapes):
    arrays = samples(*shapes, dtype="float64")
    check(ops.einsum(equation, *map(Tensor, arrays)), np.einsum(equation, *arrays), "float64")


def test_einsum_takes_label_lists_and_avoids_large_intermediates():
    x, y = samples((2, 3), (3, 4))
    check(ops.einsum(Tensor(x), [..., 1], Tensor(y), [1, 0], [0, ...]), (x @ y).T)
    vector = ops.ones(10**6)
    check(ops.einsum("i,j,i,j", vector, vector, vector, vector), 1e12)


def test_determinant_of_a_singular_matrix_has_its_cofactors_as_gradient():
    check(gradient(ops.det, np.array([[1, 2], [2, 4]], "float32"))[0], [[4, -2], [-2, 1]])


@pytest.mark.parametrize(
    "function",
    [ops.det, ops.inverse, ops.matrix_exp, ops.pinv, lambda x: ops.qr(x)[1], lambda x: x.norm("nuc"), ops.erfinv],
)
def test_second_derivatives(function):
    slope = tg.grad(lambda x: function(x).sin().sum())
    curved = lambda x: slope(x).square().sum()  # noqa: E731
    x = uniform((2, 2), -0.3, 0.3, "float64") + np.eye(2) / 2
    (want,) = finite_differences(lambda x: curved(Tensor(x)).item(), [x])
    np.testing.assert_allclose(tg.grad(curved)(Tensor(x)).asnumpy(), want, rtol=1e-5, atol=1e-6)


def test_complete_factorizations():
    x = uniform((4, 2))
    q, r = ops.qr(Tensor(x), "complete")
    s, u, v = ops.svd(Tensor(x), full_matrices=True)
    for basis in (q, u):
        check(basis @ basis.T, np.eye(4))
    check(q @ r, x)
    check((u[:, :2] * s) @ v.T, x)
    check(gradient(lambda x: ops.svd(x, True)[0].square() / 2, x)[0], x)
    permutation, lower, upper = ops.lu_unpack(Tensor([[4, 6], [0.5, -2]]), Tensor([2, 2]))
    check(permutation @ lower @ upper, [[2, 1], [4, 6]])
    check(ops.pinv(Tensor([[1.0, 1], [1, 1]])), np.full((2, 2), 0.25))
    check(Tensor([[3.0], [1]]).triangular_solve(Tensor([[9.0, 1], [9, 9]]), unitriangular=True)[0], [[2], [1]])


def test_in_place_methods_write_to_a_parameter_on_every_call(mode):
    weight = Parameter(ops.ones(2, tg.float16))
    net = Net(lambda x: weight.mul_(2).sub_(x, alpha=0.5))
    for expected in (1.5, 2.5):
        net(ops.ones(2))
        check(weight, [expected] * 2, "float16")


def test_in_place_methods_leave_earlier_values_alone():
    x = Tensor([7, -7])
    earlier, derived = x.asnumpy(), x.diff(0)
    assert x.floor_divide_(2).remainder_(3).sign_() is x
    check(x, [0, 1], "int64")
    check(derived, earlier, "int64")
    assert earlier.tolist() == [7, -7]


@pytest.mark.parametrize(
    ("function", "kind", "message"),
    [
        (lambda x: ops.inverse(x @ x.T), ValueError, "inverse: the matrix is singular"),
        (lambda x: ops.cholesky(-x @ x.T), RuntimeError, "cholesky: the matrix is not positive definite"),
        (lambda x: ops.quantile(x, x[0] * 2), ValueError, "quantile: q must be from 0 to 1, not 2"),
        (lambda x: ops.bincount(-x[0].int()), ValueError, "bincount: cannot count the negative value -1"),
        (lambda x: ops.clip_by_norm(x / 0, 1, 2, True), RuntimeError, "clip_by_norm: the norm is inf"),
        (lambda x: P.DetTriangle()(x @ x.T), ValueError, "DetTriangle: the matrix is not lower triangular"),
    ],
)
def test_values_are_checked_when_they_are_known(function, kind, message, mode):
    with pytest.raises(kind, match=message):
        Net(function)(ops.ones((2, 3)))


@pytest.mark.parametrize(
    ("function", "kind", "message"),
    [
        (lambda x: x.topk(4), ValueError, "topk: k must be from 0 to 3"),
        (lambda x: x.kthvalue(0), ValueError, "kthvalue: k must be from 1 to 3"),
        (lambda x: x.sort(0, dim=1), TypeError, "sort: takes axis or dim"),
        (lambda x: x[:0].median(0), ValueError, "median: .* has no elements"),
        (lambda x: x.amax(where=x > 0), ValueError, "amax: where needs initial"),
        (lambda x: P.CumSum()(x, 2), ValueError, "CumSum: axis 2 is out of range"),
        (lambda x: ops.searchsorted(x, x.T), ValueError, "may differ only in the last axis"),
        (lambda x: ops.searchsorted(x, x, right=True, side="left"), ValueError, "agree with right"),
        (lambda x: ops.einsum("ij,jk", x, x), ValueError, "einsum: extents 3 and 2 do not match"),
        (lambda x: ops.einsum("ii", x[:1]), ValueError, "repeats on unequal axes"),
        (lambda x: ops.einsum("i", x), ValueError, "do not fit its shape"),
        (lambda x: ops.einsum("ij->k", x), ValueError, "the result's label 'k'"),
        (lambda x: ops.einsum("i.j", x), ValueError, "must be letters"),
        (lambda x: ops.einsum("ij,ij", x), ValueError, "names 2 operands"),
        (lambda x: ops.tensor_dot(x, x, 1), ValueError, "tensor_dot: .* do not match"),
        (lambda x: ops.batch_dot(x, x, 0), ValueError, "batch_dot: .* use an axis twice"),
        (lambda x: ops.mm(x, x[0]), ValueError, "mm: needs 2 and 2 axes"),
        (lambda x: ops.cross(x, x, 0), ValueError, "cross: needs an axis of extent 3"),
        (lambda x: x.norm(3), ValueError, "norm: a matrix has the norms"),
        (lambda x: x.norm("fro", 1), TypeError, "must be a number"),
        (lambda x: ops.clip_by_global_norm([x], use_norm=1.0), ValueError, "use_norm is not supported"),
        (lambda x: x.det(), ValueError, "det: needs square matrices"),
        (lambda x: x.int().svd(), TypeError, "svd: needs float32 or float64"),
        (lambda x: x.gcd(x), TypeError, "gcd: needs an integer dtype"),
        (lambda x: x.int().div_(2), TypeError, "cannot write float32 into int32"),
        (lambda x: x[0].add_(x), ValueError, "cannot write shape"),
    ],
)
def test_arguments_are_checked(function, kind, message):
    with pytest.raises(kind, match=message):
        function(ops.ones((2, 3)))


def test_the_keywords_decide_whether_a_variance_is_biased():
    x = uniform((3, 4))
    check(Tensor(x).var(0), x.var(0))
    check(Tensor(x).var(dim=0), x.var(0, ddof=1))
    check(Tensor(x).var(dim=0, correction=0), x.var(0))
    check(Tensor(x).std(dim=0), x.std(0))


@pytest.mark.parametrize("settings", [{"axis": 1}, {"keep_dims": True}])
def test_a_global_median_refuses_the_settings_of_an_axis(settings):
    with pytest.raises(ValueError, match="global_median"):
        P.Median(True, **settings)
