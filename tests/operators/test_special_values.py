"""Infinities, zeros and bounds at which a formula alone would give NaN or a wrong number."""

import numpy as np
import pytest
from helpers import Net, as_tuple, check, samples, uniform, wide
from table import ROWS
from test_operators import operands

import tensorgraph as tg
from tensorgraph import Tensor, nn, ops
from tensorgraph import numpy as mnp

INF, NAN = np.inf, np.nan

# Rows that hold a single step of arithmetic, whose gradient follows IEEE's rules as it does in MindSpore.
ELEMENTARY = """
    mul div real_div floor_mod fmod square reciprocal sqrt exp expm1 log log1p log2 log10 sin cos tanh erf erfc sigmoid
    unary_composites float_power in_place
""".split()
# Rows with a matrix product or a factorization, which get finite numbers of moderate size.
PRODUCTS = """
    matmul matmul_transposed batch_matmul einsum_0 einsum_1 einsum_2 tensor_dot batch_products matrix_products
    vector_products matrix_norm cholesky cholesky_solve matrix_power lstsq cond dense bidense LSTM conv2d
    conv_transpose2d vander scaled_dot_product_attention
""".split()
REFUSE_SINGULAR_MATRICES = ["qr"]
SCALE_THEIR_OWN_WEIGHTS = ["cov"]  # The row's weights come from its operands, and weights of 0 define nothing.


def is_composed(row):
    is_exempt = row.name in (*ELEMENTARY, *REFUSE_SINGULAR_MATRICES, *SCALE_THEIR_OWN_WEIGHTS)
    return "float32" in row.dtypes and row.differentiable and not (is_exempt or row.name.startswith("pow"))


@pytest.mark.parametrize("row", list(filter(is_composed, ROWS)), ids=lambda row: row.name)
def test_a_result_that_the_loss_leaves_out_has_no_gradient(row):
    def function(*xs):
        return as_tuple(row.spellings[0](*xs))

    arrays = operands(row, row.shapes[0], "float32")
    for special in [0, 1, -1] + ([] if row.name in PRODUCTS else [1e-30, 1e30, -1e30, -INF, INF, NAN]):
        for changed in (range(len(arrays)), *([number] for number in range(len(arrays)))):
            inputs = [Tensor(np.full_like(x, special) if n in changed else x) for n, x in enumerate(arrays)]
            try:
                zeros = tuple(map(ops.zeros_like, function(*inputs)))
            except (ValueError, RuntimeError, IndexError):  # The operator refuses such a value.
                continue
            for gradient in ops.GradOperation(get_all=True, sens_param=True)(function)(*inputs, zeros):
                assert not gradient.asnumpy().any(), special


def softmax(x):
    return np.exp(x) / np.exp(x).sum()


GOOD = np.array([0.2, 0.7, -0.4])
DEVIATIONS = GOOD - GOOD.mean()

# name: (a function of rows, a row at which it has no slope, the gradient of its sum at GOOD)
ROW_CASES = {
    "std": (lambda x: x.std(1, 1), [3, 3, 3], DEVIATIONS / 2 / GOOD.std(ddof=1)),
    "nanstd": (lambda x: mnp.nanstd(x, 1), [0, NAN, 0], DEVIATIONS / 3 / GOOD.std()),
    "logsumexp": (lambda x: x.logsumexp(1), [-INF] * 3, softmax(GOOD)),
    "log_softmax": (ops.log_softmax, [-INF] * 3, 1 - 3 * softmax(GOOD)),
    "cross_entropy": (
        lambda x: ops.cross_entropy(x, ops.ones(len(x), tg.int32), reduction="none"),
        [-INF, INF, NAN],
        softmax(GOOD) - [0, 1, 0],
    ),
    "acos": (ops.acos, [1, -1, 2], -((1 - GOOD**2) ** -0.5)),
    "rsqrt": (lambda x: ops.rsqrt(x + 1), [-1, -2, INF], -0.5 * (GOOD + 1) ** -1.5),
    "prod": (lambda x: x.prod(1), [1e30, 1e30, INF], GOOD.prod() / GOOD),
    "cumprod": (lambda x: x.cumprod(1), [1e30, 1e30, NAN], GOOD.cumprod()[::-1].cumsum()[::-1] / GOOD),
    "mse_loss": (lambda x: ops.mse_loss(x, ops.zeros_like(x), "none"), [NAN] * 3, 2 * GOOD),
}


@pytest.mark.parametrize("name", ROW_CASES)
def test_a_masked_row_leaves_the_others_alone(name, mode, device):
    function, bad, expected = ROW_CASES[name]
    check(tg.grad(Net(lambda x: function(x)[0]))(Tensor([GOOD, bad], tg.float32)), [expected, [0] * 3], scale=3)


@pytest.mark.parametrize("name", ["std", "log_softmax", "acos"])
def test_masked_rows_in_a_large_eager_tensor(name):
    function, bad, expected = ROW_CASES[name]
    got = tg.grad(lambda x: function(x)[::2])(Tensor(np.tile([GOOD, bad], (30_000, 1)), tg.float32))
    check(got, np.tile([expected, [0] * 3], (30_000, 1)), scale=3)


def test_the_start_of_a_running_product_ignores_what_follows(mode):
    check(tg.grad(Net(lambda x: x.cumprod(0)[1]))(Tensor([2.0, 3.0, INF, 5.0])), [3, 2, 0, 0])


def test_a_matrix_that_the_loss_leaves_out_has_no_gradient(mode):
    stack = np.array([np.diag([2.0, 4.0]), np.full((2, 2), NAN)], np.float32)
    check(tg.grad(Net(lambda x: ops.det(x)[0]))(Tensor(stack)), [np.diag([4, 2]), np.zeros((2, 2))])


def test_what_the_loss_uses_stays_loud(mode):
    assert np.isnan(tg.grad(Net(ops.log_softmax))(Tensor([0.0, NAN])).asnumpy()).all()
    check(tg.grad(Net(ops.asin))(Tensor([1.0, 2.0])), [INF, NAN])
    check(tg.jvp(ops.rsqrt, Tensor([0.0, 4.0]), ops.ones(2))[1], [-INF, -1 / 16])


def test_a_zero_gradient_keeps_its_own_derivative(mode):
    # At x = 1 the gradient that reaches rsqrt is 0, but it grows with x.
    check(tg.grad(tg.grad(Net(lambda x: (ops.rsqrt(x) - 1) ** 2)))(Tensor(1.0)), 0.5)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: ops.std_mean(x)[0],
        lambda x: ops.ReduceStd()(x)[0],
        lambda x: nn.RMSELoss()(x, ops.zeros(3)),
        lambda x: ops.atan2(x, x * 2),
        lambda x: ops.logsumexp(x - INF, 0),
    ],
)
def test_the_tip_of_a_cone_has_the_gradient_zero(function, mode):
    check(tg.grad(Net(function))(ops.zeros(3)), [0] * 3)


@pytest.mark.parametrize(("size", "dtype"), [(1e-30, "float32"), (1e30, "float32"), (100, "float16")])
def test_the_gradient_of_an_angle_at_any_distance(size, dtype, mode):
    y, x = (Tensor(np.array(number * size, dtype)) for number in (3, 4))
    for got, want in zip(tg.grad(Net(ops.atan2), (0, 1))(y, x), (4 / 25, -3 / 25), strict=True):
        check(got, want / size, dtype, scale=0)


@pytest.mark.parametrize("kind", [bool, np.float32])
def test_a_query_that_sees_no_key_gets_zeros(kind, mode, device):
    attention, x = nn.MultiheadAttention(4, 2, has_bias=False), Tensor(uniform((3, 4)))
    hidden = np.triu(np.ones((3, 3), bool))  # The first query sees nothing.
    mask = Tensor(hidden if kind is bool else np.where(hidden, -INF, 0).astype(kind))
    output, shares = attention(x, x, x, attn_mask=mask)
    check(output[0], [0] * 4)
    check(shares.sum(1), [0, 1, 1])

    def gradients(first):
        function = Net(lambda x: attention(x[first:], x, x, attn_mask=mask[first:])[0])
        of_x, of_weights = tg.grad(function, 0, attention.trainable_params())(x)
        return of_x, *of_weights

    for got, want in zip(gradients(0), gradients(1), strict=True):
        assert np.isfinite(want.asnumpy()).all()
        check(got, want.asnumpy(), scale=10)


@pytest.mark.parametrize("sampling", ["bilinear", "nearest", "bicubic"])
@pytest.mark.parametrize("align_corners", [False, True])
def test_grid_sample_at_infinity_reads_the_padding(sampling, align_corners, mode):
    image = uniform((1, 1, 3, 3), 1, 2)
    grid = Tensor([[[[INF, -INF], [-3e38, 3e38], [-INF, 0]]]])
    for padding, expected in ("zeros", [0, 0, 0]), ("border", image[0, 0, [0, 2, 1], [2, 0, 0]]):
        net = Net(lambda x, grid, padding=padding: ops.grid_sample(x, grid, sampling, padding, align_corners))
        check(net(Tensor(image), grid), [[[expected]]])
        of_image, of_grid = tg.grad(net, (0, 1))(Tensor(image), grid)
        check(of_image.sum(), 3 * (padding == "border"))
        check(of_grid[0, 0, :2], np.zeros((2, 2)))
    assert np.isfinite(ops.grid_sample(Tensor(image), grid, sampling, "reflection", align_corners).asnumpy()).all()


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "uint16"])
@pytest.mark.parametrize("kind", [int, np.int64, Tensor])
def test_bounds_beyond_the_dtype_do_not_wrap(dtype, kind, mode):
    limits = np.iinfo(dtype)
    x, low, high = np.array([limits.min, 7, limits.max], dtype), kind(limits.min - 3), kind(limits.max + 3)

    def function(x, low, high):
        bounded = x.clamp(low, high), ops.clip_by_value(x, low, high), mnp.clip(x, low, high)
        return *bounded, ops.maximum(low, x), x.minimum(high), ops.fmax(x, low), x[None].amin(0, initial=high)

    for got in Net(function)(Tensor(x), low, high):
        check(got, x, dtype)
    check(Net(ops.clamp)(Tensor(x), low, 9), [limits.min, 7, 9], dtype)
    for bounds, side in ((high, None), "lower"), ((None, low), "upper"):
        with pytest.raises(ValueError, match=f"clamp: the {side} bound .* beyond all that {dtype} holds"):
            Net(ops.clamp)(Tensor(x), *bounds)


@pytest.mark.parametrize(("size", "eps"), [(1e-6, 1e-8), (1e-30, 0.0), (1e30, 1e-8)])
def test_a_cosine_does_not_depend_on_the_lengths(size, eps, mode):
    x, y = samples((3, 5), (3, 5))
    first, second = wide([x, y])
    cosine = (first * second).sum(1) / np.linalg.norm(first, axis=1) / np.linalg.norm(second, axis=1)
    x, y = Tensor(x) * size, Tensor(y) * size
    check(Net(ops.cosine_similarity)(x, y, eps=eps), cosine)
    check(nn.CosineEmbeddingLoss(reduction="none")(x, y, ops.ones(3)), 1 - cosine)


def test_a_vector_shorter_than_eps_counts_as_that_long(mode):
    check(Net(ops.cosine_similarity)(Tensor([[0.3, 0.4], [0, 0]]), Tensor([[0.6, 0.8]]), eps=0.8), [0.625, 0])
    check(Net(ops.cosine_similarity)(Tensor([[1e-9, 1e-9]]), Tensor([[100.0, 100.0]])), [1])
