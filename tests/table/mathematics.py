"""Composite elementwise functions, special functions, statistics, running totals and sorting."""

import math

import numpy as np

from tensorgraph import Tensor, ops
from tensorgraph.ops import operations as P

from .rows import named, row

F32, F64, I32 = ("float32",), ("float64",), ("int32",)
ONE, TWO, THREE, CUBE = [[(3, 5)]], [[(2, 5), (5,)]], [[(2, 5), (5,), (2, 1)]], [[(2, 4, 3)]]
TRUTH = {"result": "bool", "differentiable": False}
lgamma = np.vectorize(math.lgamma)


def inverted(function, slope, target):
    """Invert a function by Newton's method, from zero."""
    root = np.zeros_like(target)
    for _ in range(30):
        root = root - (function(root) - target) / slope(root)
    return root


def hurwitz(power, offset):
    far = offset + 2000
    head = ((offset[..., None] + np.arange(2000)) ** -np.asarray(power)[..., None]).sum(-1)
    return head + far**-power * (far / (power - 1) + 0.5 + power / 12 / far)


def digamma(x):
    far = x + 2000
    return np.log(far) - 0.5 / far - 1 / (12 * far**2) - (1 / (x[..., None] + np.arange(2000))).sum(-1)


def bessel(x, order):
    angles = (np.arange(200) + 0.5) * np.pi / 200
    return (np.exp(x[..., None] * np.cos(angles)) * np.cos(order * angles)).mean(-1)


def with_nans(x, library):
    return library.where(x > 1, math.nan, x)


def together(name, ours, reference, dtypes=F32, shapes=ONE, **options):
    """Add one row for several functions, which then share their kernels."""
    row(name, lambda *xs: tuple(getattr(ops, each)(*xs) for each in ours.split()), reference, dtypes, shapes, **options)


row(
    "add_alpha",
    (lambda x, y: (x.add(y, alpha=3), ops.sub(x, y, alpha=2))),
    lambda x, y: (x + 3 * y, x - 2 * y),
    (*F32, "int32"),
    TWO,
)
row(
    "addcmul_addcdiv",
    (
        lambda *xs: (ops.addcmul(*xs, 0.5), ops.addcdiv(*xs, value=2)),
        lambda *xs: (P.Addcmul()(*xs, Tensor([0.5])), P.Addcdiv()(*xs, Tensor([2.0]))),
    ),
    lambda x, y, z: (x + y * z / 2, x + 2 * y / z),
    F32,
    THREE,
    domain=(0.5, 2),
)
named("lerp", P.Lerp, lambda x, y, w: x + w * (y - x), (*F32, "float16"), THREE)
together(
    "logaddexp",
    "hypot logaddexp logaddexp2",
    lambda x, y: (np.hypot(x, y), np.logaddexp(x, y), np.logaddexp2(x, y)),
    F32 + F64,
    TWO,
)
together("choices", "copysign fmax fmin", lambda x, y: (np.copysign(x, y), np.fmax(x, y), np.fmin(x, y)), F32, TWO)
together("scalings", "ldexp xlogy xdivy", lambda x, y: (x * 2**y, x * np.log(y), x / y), F32, TWO, domain=(0.25, 3))
together(
    "unary_composites",
    "positive inv frac deg2rad rad2deg exp2 sinc",
    lambda x: (x, 1 / x, np.modf(x)[0], np.deg2rad(x), np.rad2deg(x), 2**x, np.sinc(x)),
)
together("truncation", "truncate_div truncate_mod", lambda x, y: (np.trunc(x / y), np.fmod(x, y)), I32, TWO)
together("divisors", "gcd lcm", lambda x, y: (np.gcd(x, y), np.lcm(x, y)), I32, TWO)
row(
    "heaviside",
    (lambda x, y: ops.heaviside(x.round(), y), lambda x, y: P.Heaviside()(x.round(), y)),
    lambda x, y: np.heaviside(x.round(), y),
    F32,
    TWO,
)
row("mul_no_nan", P.MulNoNan(), np.multiply, F32, TWO)
row(
    "logit",
    (lambda x: x.logit(0.2), P.Logit(0.2)),
    lambda x: -np.log(1 / x.clip(0.2, 0.8) - 1),
    F32,
    ONE,
    domain=(0, 1),
)
row("float_power", ops.float_power, np.power, F32, TWO, domain=(0.25, 3), result="float64", differentiable=False)
row(
    "round_decimals", lambda x: (x.round(1), (x * 100).round(-1)), lambda x: (x.round(1), (x * 100).round(-1)), F32, ONE
)
row(
    "nan_to_num",
    (lambda x: with_nans(x, ops).nan_to_num(7), lambda x: P.NanToNum(7.0)(with_nans(x, ops))),
    lambda x: np.where(x > 1, 7, x),
    F32,
    ONE,
)
row(
    "closeness",
    (
        lambda x, y: (x.isclose(y, 0.5, 0.2), x.approximate_equal(y, 0.7)),
        lambda x, y: (P.IsClose(0.5, 0.2)(x, y), P.ApproximateEqual(0.7)(x, y)),
    ),
    lambda x, y: (np.isclose(x, y, 0.5, 0.2), abs(x - y) < 0.7),
    F32,
    TWO,
    **TRUTH,
)
row(
    "signs",
    lambda x: tuple(test(x / x.round()) for test in (ops.isposinf, ops.isneginf, ops.signbit, ops.isreal)),
    lambda x: tuple(test(x / x.round()) for test in (np.isposinf, np.isneginf, np.signbit, np.isreal)),
    F32,
    ONE,
    **TRUTH,
)
row(
    "shifts",
    (
        lambda x, y: (x.bitwise_left_shift(y % 5), x.bitwise_right_shift(y % 5)),
        lambda x, y: (P.LeftShift()(x, y % 5), P.RightShift()(x, y % 5)),
    ),
    lambda x, y: (x << y % 5, x >> y % 5),
    I32,
    TWO,
)
named(
    "population_count",
    P.PopulationCount,
    lambda x: np.bitwise_count(x.view(f"u{x.itemsize}")),
    ("int16", "int64"),
    ONE,
    result="uint8",
)

named(
    "erfinv",
    P.Erfinv,
    lambda x: inverted(np.vectorize(math.erf), lambda y: 2 / math.sqrt(math.pi) * np.exp(-y * y), x),
    F32 + F64,
    ONE,
    domain=(-0.99, 0.99),
)
named("lgamma", P.Lgamma, lgamma, F32 + F64, ONE, domain=(-4, 14))
row("mvlgamma", P.Mvlgamma(2), lambda x: lgamma(x) + lgamma(x - 0.5) + math.log(math.pi) / 2, F64, ONE, domain=(1, 5))
named("digamma", P.Digamma, digamma, F32 + F64, ONE, domain=(-3, 9))
row("polygamma", lambda x: ops.polygamma(2, x), lambda x: -2 * hurwitz(3, x), F64, ONE, domain=(-3, 5), scale=100)
named("zeta", P.Zeta, hurwitz, F32, TWO, domain=(1.5, 4))
together("bessel", "i0 bessel_i1", lambda x: (bessel(x, 0), bessel(x, 1)), F64, domain=(-30, 30))
together(
    "scaled_bessel",
    "bessel_i0e bessel_i1e",
    lambda x: [bessel(x, n) / np.exp(abs(x)) for n in (0, 1)],
    domain=(-30, 30),
)

row(
    "moments",
    lambda x: (*ops.var_mean(x, 1, 1), *ops.std_mean(x, (0, 2), keepdims=True), x.var(1, keepdim=True)),
    lambda x: (
        x.var(1, ddof=1),
        x.mean(1),
        x.std((0, 2), keepdims=True),
        x.mean((0, 2), keepdims=True),
        x.var(1, ddof=1, keepdims=True),
    ),
    F32,
    CUBE,
)
row("ranges", lambda x: (*x.aminmax(axis=1), x.ptp(1)), lambda x: (x.min(1), x.max(1), np.ptp(x, 1)), F32, ONE)
row(
    "bounded_extremes",
    lambda x: (x.amax(1, initial=0.5, where=x < 1), ops.min(x, 1, initial=-1.5)[0]),
    lambda x: (x.max(1, initial=0.5, where=x < 1), x.min(1, initial=-1.5)),
    F32,
    ONE,
)
row(
    "nan_reductions",
    lambda x: (with_nans(x, ops).nansum(1), with_nans(x, ops).nanmean(1, True)),
    lambda x: (np.nansum(with_nans(x, np), 1), np.nanmean(with_nans(x, np), 1, keepdims=True)),
    F32,
    ONE,
)
row("sum_to_size", lambda x: x.sum_to_size(4, 1), lambda x: x.sum((0, 2))[:, None], F32, CUBE)
row("square_sum_all", P.SquareSumAll(), lambda x, y: ((x * x).sum(), (y * y).sum()), F32, TWO)
row(
    "counts",
    lambda x: (ops.count_nonzero(x % 3, 1), P.EqualCount()(x % 3, x % 2)),
    lambda x: (np.count_nonzero(x % 3, 1), [(x % 3 == x % 2).sum()]),
    I32,
    ONE,
)
row(
    "bincount",
    lambda x: ops.bincount(Tensor([4, 1, 1, 0, 4]), x, 7),
    lambda x: np.bincount([4, 1, 1, 0, 4], x, 7),
    F32,
    [[(5,)]],
)
row(
    "histc",
    (lambda x: (x.histc(4), x.histc(3, -1, 1)), lambda x: (P.Histogram(4)(x), P.Histogram(3, -1.0, 1.0)(x))),
    lambda x: (np.histogram(x, 4)[0], np.histogram(x, 3, (-1, 1))[0]),
    F32,
    ONE,
    differentiable=False,
)
row(
    "cov",
    lambda x, w: ops.cov(x, fweights=Tensor([1, 2, 3, 1, 2]), aweights=w),
    lambda x, w: np.cov(x, fweights=[1, 2, 3, 1, 2], aweights=w),
    F32,
    TWO,
    domain=(0.25, 3),
)

row(
    "cumsum",
    (lambda x: x.cumsum(1), lambda x: ops.cumsum(x, 1), lambda x: P.CumSum()(x, 1)),
    lambda x: x.cumsum(1),
    ("float32", "float16", "int32"),
    [[(2, 4, 3)], [(2, 0)]],
)
row("cumprod", (lambda x: x.cumprod(-1), lambda x: P.CumProd()(x, -1)), lambda x: x.cumprod(-1), F32, ONE)
row(
    "exclusive_totals",
    lambda x: (P.CumSum(True, True)(x, 1), P.CumProd(exclusive=True)(x, 0)),
    lambda x: (x[:, ::-1].cumsum(1)[:, ::-1] - x, x.cumprod(0) / x),
    F32,
    ONE,
)
row(
    "logcumsumexp",
    (lambda x: x.logcumsumexp(1), lambda x: P.CumulativeLogsumexp()(x, Tensor(1))),
    lambda x: np.logaddexp.accumulate(x, 1),
    F32,
    [[(2, 4)]],
    domain=(-200, 200),
)
row(
    "running_extremes",
    (lambda x: (x.cummax(1)[0], x.cummin(0)[0]), lambda x: (P.Cummax(1)(x)[0], P.Cummin(0)(x)[0])),
    lambda x: (np.maximum.accumulate(x, 1), np.minimum.accumulate(x, 0)),
    F32,
    ONE,
)
row("diff", lambda x: x.diff(2, prepend=1, append=x), lambda x: np.diff(x, 2, prepend=1, append=x), F32, ONE)
row(
    "trapz",
    lambda y, x: (ops.trapz(y, x), ops.trapz(y, dx=0.5, dim=0)),
    lambda y, x: (np.trapezoid(y, x), np.trapezoid(y, dx=0.5, axis=0)),
    F32,
    TWO,
)

row(
    "sort",
    (lambda x: (x.sort(1, True)[0], x.msort()), lambda x: (P.Sort(1, True)(x)[0], ops.sort(x, 0)[0])),
    lambda x: (np.sort(x, 1)[:, ::-1], np.sort(x, 0)),
    F32,
    [[(2, 4, 3)], [(2, 0)]],
)
row("argsort", (ops.argsort, Tensor.argsort), lambda x: x.argsort(stable=True), ("int8", "bool"), ONE, result="int32")
row(
    "topk",
    lambda x: (P.TopK()(x, 2)[0], x.topk(2, 0, largest=False)[0], x.kthvalue(2)[0]),
    lambda x: (np.sort(x)[:, :2:-1], np.sort(x, 0)[:2], np.sort(x)[:, 1]),
    F32,
    ONE,
)
row(
    "median",
    lambda x: (x.median()[0], P.Median(True)(x)[0], with_nans(x, ops).nanmedian()[0]),
    lambda x: (np.median(x, 1), np.median(x), np.nanquantile(with_nans(x, np), 0.5, 1, method="lower")),
    F32,
    ONE,
)
row(
    "quantile",
    lambda x: (x.quantile([0.25, 0.625, 1.0], 1, True), with_nans(x, ops).nanquantile(0.3)),
    lambda x: (np.quantile(x, [0.25, 0.625, 1], 1, keepdims=True), np.nanquantile(with_nans(x, np), 0.3)),
    F32,
    CUBE,
)
row(
    "searchsorted",
    lambda x, y: (ops.searchsorted(y % 4, x % 5, sorter=(y % 4).argsort()), ops.bucketize(x % 5, [1, 3], right=True)),
    lambda x, y: (np.sort(y % 4).searchsorted(x % 5), np.digitize(x % 5, [1, 3])),
    I32,
    TWO,
    result="int64",
)
row(
    "intopk",
    lambda x: P.InTopK(2)(x, Tensor([0, 3, 4])),
    lambda x: x[range(3), [0, 3, 4]] >= np.sort(x)[:, -2],
    F32,
    ONE,
    **TRUTH,
)
row(
    "in_place",
    lambda x, y: x.copy().add_(y, alpha=2).mul_(y).sub_(1).div_(2).clamp_(-1, 1).tanh_().exp_().sigmoid_().log_(),
    lambda x, y: -np.logaddexp(0, -np.exp(np.tanh((((x + 2 * y) * y - 1) / 2).clip(-1, 1)))),
    F32,
    TWO,
)
