"""`tensorgraph.numpy` against NumPy. Each case is an expression, evaluated with either package's names."""

import re

import numpy as np
import pytest

import tensorgraph as tg
import tensorgraph.numpy as tnp

_random = np.random.default_rng(0)
FLOATS = {
    name: _random.uniform(0.1, 0.9, shape) for name, shape in {"m": (3, 4), "t": (2, 3, 4), "v": 4, "w": 3}.items()
}
OTHERS = {
    "i": np.array([3, 0, 2, 2], np.int32),
    "j": np.array([[1], [-2], [0]], np.int32),
    "holes": np.array([[1, np.nan, 4, 2], [np.nan] * 4, [0, 1, 2, 3]]),
}


def cases(text):
    return [case.strip() for case in re.split("[;\n]", text) if case.strip()]


UNARY = """abs absolute fabs sign square reciprocal floor ceil trunc fix rint sqrt exp exp2 expm1 log log1p log2 log10
sin cos tan sinh cosh tanh arcsin arccos arctan arcsinh arctanh deg2rad radians rad2deg isnan isinf isfinite isposinf
isneginf signbit positive negative logical_not around round copy array asarray ravel transpose flip flipud fliplr rot90
zeros_like ones_like atleast_1d atleast_2d atleast_3d diag diagflat diagonal tril triu tril_indices_from size sum prod
triu_indices_from mean var std amax amin max min ptp argmax argmin all any count_nonzero cumsum cumprod trace sort
argsort argwhere nonzero where isscalar vstack hstack dstack column_stack stack concatenate average norm"""
BINARY = """add subtract multiply divide true_divide floor_divide remainder mod fmod divmod power float_power maximum
minimum arctan2 copysign heaviside hypot logaddexp logaddexp2 equal not_equal less less_equal greater greater_equal
logical_and logical_or logical_xor isclose array_equal array_equiv matmul dot inner outer kron append
broadcast_arrays"""

# These only pass their arguments on, or make constants.
PLAIN = [f"{name}(m)" for name in UNARY.split()] + [f"{name}(m, v)" for name in BINARY.split()]
PLAIN += [f"{name}(i, [6, 4, 3, 2])" for name in "gcd lcm bitwise_and bitwise_or bitwise_xor".split()]
PLAIN += cases("""
bartlett(5); blackman(1); hamming(4); hanning(0); invert(i); bitwise_not(i); arccosh(m + 1); [pi, e, inf, nan]
zeros((2, 0)); ones(2); full((2, 3), [1, 2, 3]); full_like(i, 2.5, shape=2); empty(2).shape; empty_like(m).shape
arange(4); arange(1, 0, -0.25); eye(2, 3, 1); identity(2); tri(3, 2, -1); array([[1, 2]], ndmin=3); v[newaxis]
linspace(0, 1, 4, False, True); linspace(0, 1, 1); linspace(-5, 5, 4, dtype=int32); logspace(0, 2, 3); diag(v, -1)
geomspace(-1, -8, 4); meshgrid(v, w); meshgrid(v, w, sparse=True); indices((2, 3)); mgrid[:2, 0:1:3j]; ogrid[:2, 1:4]
m[ix_([0, 2], [True, False, True, False])]; vander(v, 3); reshape(t, (4, -1)); expand_dims(m, (0, -1)); size(m, -1)
squeeze(m[None], 0); swapaxes(t, 0, 2); moveaxis(t, 0, -1); rollaxis(t, 2); rollaxis(t, 0, 3); broadcast_to(v, (2, 4))
roll(m, 1); roll(m, 1, (0, 1)); tile(m, 2); repeat(m, [1, 0, 2], 0); concatenate([m, [1, 2]], None); flip(t, (0, 2))
split(m, 2, 1); array_split(v, 3); vsplit(m, [1]); hsplit(v, 2); dsplit(t, 2); tril(v); atleast_2d(1, v)
take(m, i, 1); take(v, [5, -1], mode="wrap"); choose(i % 2, [v, 7]); where(i, v, 0); where([True, False], 1, 2.5)
tril_indices(3, -1); triu_indices(2, 1, 4); diag_indices(2); unravel_index([1, 7], (2, 4), "F"); clip(m, None, 0.5)
ravel_multi_index(([0, 1], [5, 2]), (2, 4), "wrap", "F"); searchsorted([0.2, 0.5], m); digitize(m, [0.7, 0.3], True)
digitize(i, [0, 2]); unique([1, 2, 2, 5], return_inverse=True); isin(j, i); isin(i, []); isin(i, [2], invert=True)
intersect1d(i, [2, 3, 9], return_indices=True); setdiff1d(i, [2]); sum(m, 1, keepdims=True, initial=2)
amax(m, 0, initial=0.3, where=m < 0.6); var(t, (0, 2), ddof=1); norm(m, 1); norm(m, inf, 1, True); bincount(i, v, 6)
nansum(holes, 0); nancumsum(holes); nanmax(holes, 1); nanmin(holes, 1); nanmean(holes, 1); nanstd(holes, 1, ddof=1)
abs(i > 1); histogram(m, 3); histogram(i, [0, 1, 3], density=True); histogram([2, 2], 2); histogram([], 2)
histogram(v, 2, (0, 0.5)); average(m, 1, returned=True); cov(m, v, fweights=i + 1); clip(i, [1, 1, 0, 3], 2.5)
histogram2d(v, i, [2, 3]); histogramdd(m.T, 2, density=True); histogram_bin_edges(i, 3); tensordot(t, m); trapz(m, v)
matrix_power(m[:, :3], 2); diff(m, 2, prepend=0); diff(i > 1); ediff1d(m, 1, [2, 3]); polyadd(v, w); polysub(1, v)
polymul(v, w); convolve(i, [1, 2]); correlate(v[:2], w, "same"); correlate(v, w[:2], "same"); correlate(w, v)
interp([0, 1, 2, 5, nan], [1, 2, 2, 3], v); interp(2, [1], [4]); cov(v, bias=True); corrcoef(v); array_equal(m, m.T)
array_equal(holes, holes, True); array_equiv(v, [v, v]); apply_over_axes(sum, t, (0, -1)); cross(w[:2], v[:2])
pad(m, 1); pad(i, (9, 2), "symmetric"); pad(i, 2, "mean"); pad(i, 3, "linear_ramp", end_values=-4); pad(m, 5, "wrap")
pad(m, 1, "edge"); pad(m, 1, "median"); pad(m, 1, "minimum"); pad(v, 9, "symmetric", reflect_type="odd")
""")
COMPOSED = cases("""
array([[v[0], 1], w[:2]]); linspace(w, 2, 3, axis=1); geomspace(w, 2, 3); cbrt(w - 0.5); take_along_axis(m, j, 1)
select([v > 0.6, v > 0.2], [v, -v], 3); piecewise(v - 0.5, [v > 0.5], [sqrt, 1]); average(m, 0, w, True)
apply_along_axis(lambda row: outer(row, row), 1, t); nanvar(holes[::2] + v, 1); corrcoef(m.T, v, False)
histogram([0, 1, 1, 3], 2, weights=v); cross(m, w[:2], axisa=0, axisc=0); multi_dot([w, m, m.T, m]); unwrap(v * 9)
gradient(m, 2, edge_order=2); interp(v, [0.15, 0.5, 0.7], w, left=-1); convolve(w, v, "same"); polyval(w, m)
polyder(v, 2); polyint(v, 2, [1, 2]); pad(v, (7, 8), "reflect", reflect_type="odd"); pad(v, 2, "linear_ramp")
pad(m, ((1, 0), (2, 1)), constant_values=(1, 2)); pad(v, 1, "maximum", stat_length=(1, 2))
""")
NUMPY = {**vars(np), "norm": np.linalg.norm, "trapz": np.trapezoid}
NUMPY |= {"matrix_power": np.linalg.matrix_power, "multi_dot": np.linalg.multi_dot}


def leaves(result):
    return [leaf for item in result for leaf in leaves(item)] if isinstance(result, list | tuple) else [result]


def reference(case, floats=FLOATS):
    with np.errstate(all="ignore"):
        return leaves(eval(case, {**NUMPY, **OTHERS, **floats}))


def function_of(case):
    """Return the case as a function of FLOATS' values."""
    others = {name: tg.Tensor(array) for name, array in OTHERS.items()}
    return eval(f"lambda {', '.join(FLOATS)}: {case}", {**vars(tnp), **others})


def tensors():
    return list(map(tg.Tensor, FLOATS.values()))


def check(found, expected):
    for ours, theirs in zip(leaves(found), expected, strict=True):
        ours = ours.asnumpy() if isinstance(ours, tg.Tensor) else np.asarray(ours)
        assert ours.shape == np.shape(theirs)
        np.testing.assert_allclose(ours, theirs, *((1e-6, 1e-7) if ours.dtype == np.float32 else (1e-9, 1e-12)))


@pytest.mark.filterwarnings("ignore:All-NaN", "ignore:Mean of empty", "ignore:Degrees of", "ignore:Arrays of 2-dim")
class TestAgainstNumPy:
    @pytest.mark.parametrize("case", PLAIN + COMPOSED)
    def test_eager(self, case):
        check(function_of(case)(*tensors()), reference(case))

    @pytest.mark.parametrize("case", COMPOSED)
    def test_graph(self, case):
        check(tg.jit(function_of(case))(*tensors()), reference(case))

    @pytest.mark.parametrize("case", COMPOSED)
    def test_gradient(self, case):
        function, random, step = function_of(case), np.random.default_rng(1), 1e-6
        weights = random.integers(1, 9, reference(case)[0].shape).astype(float)
        directions = {name: random.normal(size=array.shape) for name, array in FLOATS.items()}
        above, below = (
            (reference(case, {name: FLOATS[name] + shift * directions[name] for name in FLOATS})[0] * weights).sum()
            for shift in (step, -step)
        )
        loss = tg.grad(lambda *operands: (leaves(function(*operands))[0] * weights).sum(), tuple(range(len(FLOATS))))
        pairs = zip(loss(*tensors()), directions.values(), strict=True)
        slope = sum((gradient.asnumpy() * direction).sum() for gradient, direction in pairs)
        assert slope == pytest.approx((above - below) / (2 * step), rel=1e-6)


DTYPES = {
    tg.int32: "array([1, 2]); array(1); array([1.5], int); arange(3); full(2, 1); add(1, 2); mean([1, 2])"
    "; cumsum([True]); promote_types(uint16, int8)"
    "; where([True], 1, 2); searchsorted([1], 1); randint(3); result_type(int8, [1]); tril_indices(2)[0]; nansum([1])",
    tg.int64: "array([2**40]); sum([1]); argmax([1]); asarray(arange(2, dtype='int64'))",
    tg.float32: "array([1.5]); array([]); array([1], 'float'); arange(2.0); zeros(2); eye(2); linspace(0, 1); sqrt(4)"
    "; divide(1, 2); asfarray([1]); bincount([1]); histogram([1])[0]; rand(2); randn(2, 3); promote_types(int, float)",
    tg.float16: "add(ones(2, float16), 1.5); sqrt([4], float16); nanvar(ones(2, float16))",
}


@pytest.mark.parametrize(("case", "dtype"), [(case, dtype) for dtype, text in DTYPES.items() for case in cases(text)])
def test_dtypes(case, dtype):
    result = function_of(case)(*tensors())
    assert getattr(result, "dtype", result) is dtype


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("unique([3, 1, 3, 2])", [3, 1, 2]),
        ("take([1, 2], [-1, 5])", [2, 2]),
        ("bincount(i, length=3)", [1, 0, 2]),
        ("in1d(j, i)", [False, False, True]),
        ("sometrue(j, 1)", [True, True, False]),
        ("array([rand().shape, randn((2,)).shape, randint(1, 3, 4).shape])", [[1], [2], [4]]),
    ],
)
def test_where_mindspore_differs_from_numpy(case, expected):
    assert function_of(case)(*tensors()).tolist() == expected


ERRORS = {
    ValueError: "add(m, w); split(v, 3); squeeze(m, 0); pad(v, -1); pad(v, 1, 'mirror'); where(i, v); array([[1], 2])"
    "; average(m, weights=v); convolve(v, []); histogram(v, [1, 0]); geomspace(0, 1); cross(v, v); max(m, 2)",
    TypeError: "sqrt('4'); zeros(2, 'text'); concatenate(1); linspace(0, 1, 2.5)",
    IndexError: "take_along_axis(v, i + 1, 0)",
    NotImplementedError: "histogram(v, 'auto'); gradient(v, v)",
}


@pytest.mark.parametrize(("case", "kind"), [(case, kind) for kind, text in ERRORS.items() for case in cases(text)])
def test_errors_name_the_function(case, kind):
    with pytest.raises(kind, match=f"^{case.partition('(')[0]}: "):
        function_of(case)(*tensors())


def test_array_copies_and_asarray_does_not():
    x = tnp.zeros(2)
    copied = tnp.array(x)
    copied[0] = 1
    assert tnp.asarray(x) is x
    assert x.tolist() == [0, 0]


def test_sum_method_starts_from_initial():
    x = tnp.ones((2, 3))
    assert x.sum(initial=2).item() == 8
    assert x.sum(1, None, True, 2).tolist() == [[5], [5]]


def test_drawing_and_shrinking_methods():
    certain = tg.Tensor([[0.0, 1.0], [1.0, 0.0]])
    assert certain.bernoulli().tolist() == certain.tolist()
    assert certain.multinomial(2).tolist() == [[1, 1], [0, 0]]
    assert (certain * 200).random_categorical(2).tolist() == [[1, 1], [0, 0]]
    assert tg.Tensor([-1.0, 0.25]).hardshrink().tolist() == [-1, 0]


@pytest.mark.parametrize("name", ["nanmean", "nanvar", "nanstd", "cov", "corrcoef"])
def test_statistics_work_in_the_float64_that_is_asked_for(name):
    x = np.array([[1, 3, 7], [5, 1, 3]], np.int32) + 2**24  # float32 would round each element.
    got = getattr(tnp, name)(tg.Tensor(x), dtype=tg.float64)
    np.testing.assert_allclose(got.asnumpy(), getattr(np, name)(x), rtol=1e-12)
