"""Arithmetic, elementary functions, reductions, movement and normalization."""

import functools
import math

import numpy as np

import tensorgraph as tg
from tensorgraph import Tensor, ops
from tensorgraph.ops import operations as P
from tensorgraph.ops.operations import _inner_ops

from .rows import ALL, BINARY, CUBES, FLOATS, INTEGERS, NUMBERS, PAIRS, UNARY, named, row


def truncated_quotient(x, y):
    return x / y if x.dtype.kind == "f" else np.sign(x) * np.sign(y) * (abs(x) // abs(y))


def softmax(x, axis=-1):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def layer_norm(x, gamma, beta, axes=-1, epsilon=1e-5):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon) * gamma + beta


def gelu_tanh(x):
    return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


erf, erfc = (np.vectorize(function, otypes=[float]) for function in (math.erf, math.erfc))
POSITIVE = {"domain": (0.25, 3)}
TRUTH = {"result": "bool", "differentiable": False}

named("add", P.Add, np.add, ALL, BINARY)
named("sub", P.Sub, np.subtract, NUMBERS, BINARY)
named("mul", P.Mul, np.multiply, ALL, BINARY)
named("div", None, np.divide, FLOATS, BINARY)
row("div_integers", (ops.div, lambda x, y: x / y), np.divide, ("int32", "uint8"), BINARY, result="float32")
row("real_div", (P.RealDiv(), P.Div()), truncated_quotient, NUMBERS, BINARY)
row("div_trunc", functools.partial(ops.div, rounding_mode="trunc"), truncated_quotient, ("int32",), BINARY)
row("div_no_nan", lambda x: P.DivNoNan()(x + 3, ops.relu(x)), lambda x: np.where(x > 0, (x + 3) / x, 0))
row("floor_div", (ops.floor_div, P.FloorDiv(), lambda x, y: x // y), np.floor_divide, NUMBERS, BINARY)
row("floor_mod", (ops.floor_mod, P.FloorMod(), lambda x, y: x % y), np.remainder, NUMBERS, BINARY)
named("fmod", P.Mod, np.fmod, NUMBERS, BINARY)
named("pow", P.Pow, np.power, FLOATS, BINARY, **POSITIVE)
row("pow_integers", lambda x, y: x ** (y % 7), lambda x, y: x ** (y % 7), INTEGERS, BINARY)
for exponent in (0, 1, 2, 3, 4, 5, 0.5, -0.5, -1, -2, 1.5):
    row(f"pow_{exponent}", lambda x, e=exponent: x**e, lambda x, e=exponent: x**e, FLOATS[:2], **POSITIVE)
named("neg", P.Neg, np.negative, NUMBERS)
named("abs", P.Abs, np.abs, NUMBERS)
named("sign", P.Sign, np.sign, NUMBERS)
named("square", P.Square, np.square, NUMBERS)
named("reciprocal", P.Reciprocal, np.reciprocal)
row("squared_difference", P.SquaredDifference(), lambda x, y: (x - y) ** 2, shapes=BINARY)
row("addn", (lambda x, y: ops.addn([x, y, x]), lambda x, y: P.AddN()([x, y, x])), lambda x, y: x + y + x, shapes=PAIRS)
named("maximum", P.Maximum, np.maximum, ALL, BINARY)
named("minimum", P.Minimum, np.minimum, ALL, BINARY)
row("clamp", (lambda x: x.clamp(-1, 1), lambda x: ops.clip_by_value(x, -1, 1)), lambda x: x.clip(-1, 1), NUMBERS[:5])
named("floor", P.Floor, np.floor)
named("ceil", P.Ceil, np.ceil)
named("round", P.Round, np.round)
named("trunc", P.Trunc, np.trunc)

named("equal", P.Equal, np.equal, ALL, BINARY, **TRUTH)
named("not_equal", P.NotEqual, np.not_equal, ALL[:4], BINARY, **TRUTH)
named("less", P.Less, np.less, ALL, BINARY, **TRUTH)
named("less_equal", P.LessEqual, np.less_equal, ALL[:4], BINARY, **TRUTH)
named("greater", P.Greater, np.greater, ALL[:4], BINARY, **TRUTH)
named("greater_equal", P.GreaterEqual, np.greater_equal, ALL[:4], BINARY, **TRUTH)
named("logical_and", P.LogicalAnd, np.logical_and, ("bool",), BINARY, **TRUTH)
named("logical_or", P.LogicalOr, np.logical_or, ("bool",), BINARY, **TRUTH)
named("logical_xor", P.LogicalXor, np.logical_xor, ("bool",), BINARY, **TRUTH)
named("logical_not", P.LogicalNot, np.logical_not, ("bool", "float32"), **TRUTH)
named("bitwise_and", P.BitwiseAnd, np.bitwise_and, ("int32", "uint8", "bool"), BINARY)
named("bitwise_or", P.BitwiseOr, np.bitwise_or, ("int32", "uint8", "bool"), BINARY)
named("bitwise_xor", P.BitwiseXor, np.bitwise_xor, ("int32", "uint8", "bool"), BINARY)
named("invert", P.Invert, np.invert, ("int32", "uint8", "bool"))
for name, operator in (("isnan", P.IsNan()), ("isinf", P.IsInf()), ("isfinite", P.IsFinite())):
    tests = tuple(lambda x, f=f: f(ops.log(x.round())) for f in (getattr(ops, name), operator))
    row(name, tests, lambda x, name=name: getattr(np, name)(np.log(x.round())), **TRUTH)
row(
    "select",
    (
        lambda x, y: ops.where(x > y, x, y + y),
        lambda x, y: P.Select()(x > y, x, y + y),
        lambda x, y: x.where(x > y, y + y),
    ),
    lambda x, y: np.where(x > y, x, y + y),
    ALL,
    BINARY,
)
row("masked_fill", lambda x, y: x.masked_fill(y > 0, 7), lambda x, y: np.where(y > 0, 7, x), shapes=BINARY)
row(
    "cast_to_float",
    (lambda x: P.Cast()(x, tg.float16), Tensor.half),
    lambda x: x,
    ALL,
    result="float16",
    differentiable=False,
)
row(
    "cast_to_int",
    (lambda x: x.astype(tg.int64), Tensor.long),
    lambda x: x.astype(np.int64),
    ALL,
    result="int64",
    differentiable=False,
)

named("sqrt", P.Sqrt, np.sqrt, **POSITIVE)
named("rsqrt", P.Rsqrt, lambda x: x**-0.5, **POSITIVE)
named("exp", P.Exp, np.exp)
named("expm1", P.Expm1, np.expm1)
named("log", P.Log, np.log, **POSITIVE)
named("log1p", P.Log1p, np.log1p, domain=(-0.9, 3))
named("log2", None, np.log2, **POSITIVE)
named("log10", None, np.log10, **POSITIVE)
named("sin", P.Sin, np.sin, domain=(-20, 20))
named("cos", P.Cos, np.cos, domain=(-20, 20))
named("tan", P.Tan, np.tan, domain=(-1.4, 1.4))
named("asin", P.Asin, np.arcsin, domain=(-0.99, 0.99))
named("acos", P.ACos, np.arccos, domain=(-0.99, 0.99))
named("atan", P.Atan, np.arctan)
named("atan2", P.Atan2, np.arctan2, shapes=BINARY)
named("sinh", P.Sinh, np.sinh)
named("cosh", P.Cosh, np.cosh)
named("tanh", P.Tanh, np.tanh)
named("asinh", P.Asinh, np.arcsinh)
named("acosh", P.Acosh, np.arccosh, domain=(1.01, 9))
named("atanh", P.Atanh, np.arctanh, domain=(-0.99, 0.99))
named("erf", P.Erf, erf)
named("erfc", P.Erfc, erfc)

named("relu", P.ReLU, lambda x: np.maximum(x, 0), NUMBERS[:5])
named("relu6", P.ReLU6, lambda x: x.clip(0, 6), domain=(-3, 9))
named("leaky_relu", None, lambda x: np.where(x > 0, x, 0.2 * x))
named("elu", P.Elu, lambda x: np.where(x > 0, x, np.expm1(x)))
named("selu", P.SeLU, lambda x: 1.0507009873554805 * np.where(x > 0, x, 1.6732632423543772 * np.expm1(x)))
named("sigmoid", P.Sigmoid, lambda x: 1 / (1 + np.exp(-x)), domain=(-9, 9))
named("silu", None, lambda x: x / (1 + np.exp(-x)))
named("gelu", None, lambda x: x / 2 * (1 + erf(x / math.sqrt(2))))
row("gelu_tanh", (P.GeLU(), lambda x: ops.gelu(x, "tanh")), gelu_tanh)
named("softplus", P.Softplus, lambda x: np.logaddexp(0, x), domain=(-9, 9))
named("logsigmoid", None, lambda x: -np.logaddexp(0, -x))
named("softsign", P.Softsign, lambda x: x / (1 + abs(x)))
named("mish", P.Mish, lambda x: x * np.tanh(np.logaddexp(0, x)))
named("hardsigmoid", P.HSigmoid, lambda x: ((x + 3) / 6).clip(0, 1), domain=(-5, 5))
named("hardswish", P.HSwish, lambda x: x * ((x + 3) / 6).clip(0, 1), domain=(-5, 5))


def reduction(name, operator, reference, dtypes, **options):
    """Add a row that reduces over each axis, two pairs and all."""
    choices = [((0,), False), ((1,), True), ((-1,), False), ((0, 2), False), ((0, 1), True), ((0, 1, 2), False)]
    forms = [lambda x, axes, keep: getattr(ops, name)(x, axes, keepdims=keep)] if hasattr(ops, name) else []
    forms += [lambda x, axes, keep: getattr(x, name)(axis=axes, keepdims=keep)] if hasattr(Tensor, name) else []
    forms += [lambda x, axes, keep: operator(keep)(x, axes)] if operator else []
    spellings = tuple(lambda x, form=form: tuple(form(x, *choice) for choice in choices) for form in forms)
    meaning = lambda x: tuple(reference(x, axis=axes, keepdims=keep) for axes, keep in choices)  # noqa: E731
    row(name, spellings, meaning, dtypes, CUBES, **options)


reduction("sum", P.ReduceSum, np.sum, FLOATS, scale=100)
reduction("wrapping_sum", P.ReduceSum, lambda x, **options: x.sum(dtype=x.dtype, **options), INTEGERS)
row("widening_sum", lambda x: x.sum(1), lambda x: x.sum(1, np.int64), ("int8", "uint16", "bool"), CUBES, result="int64")
reduction("mean", P.ReduceMean, np.mean, FLOATS)
row("integer_mean", lambda x: x.mean(1), lambda x: np.trunc(x.mean(1)), ("int8", "int32"), CUBES)
reduction("prod", P.ReduceProd, np.prod, FLOATS, domain=(0.99, 1.01), scale=100)
reduction("amax", P.ReduceMax, np.max, ALL)
reduction("amin", P.ReduceMin, np.min, ("float32", "int8", "uint64"))
reduction("all", P.ReduceAll, np.all, ("bool",), **TRUTH)
reduction("any", P.ReduceAny, np.any, ("bool",), **TRUTH)
reduction("var", None, np.var, FLOATS)
reduction("logsumexp", None, lambda x, **options: np.log(np.exp(x).sum(**options)), FLOATS)
row("std", lambda x: x.std(1, ddof=1), lambda x: x.std(1, ddof=1), shapes=CUBES)
row(
    "empty_sum", lambda x: (x.sum(0), x.sum(1), x.prod(0)), lambda x: (x.sum(0), x.sum(1), x.prod(0)), shapes=[[(0, 3)]]
)
for axis in (0, 1, 2):
    search = {"dtypes": ("float32", "float16", "int8"), "shapes": CUBES, "differentiable": False, "result": "int32"}
    row(f"argmax_{axis}", P.Argmax(axis), lambda x, a=axis: x.argmax(a), **search)
    row(f"argmin_{axis}", (P.Argmin(axis), lambda x, a=axis: x.argmin(a)), lambda x, a=axis: x.argmin(a), **search)
    row(
        f"softmax_{axis}",
        (P.Softmax(axis), lambda x, a=axis: x.softmax(a)),
        lambda x, a=axis: softmax(x, a),
        shapes=CUBES,
    )
row("argmax_flat", (ops.argmax, Tensor.argmax), np.argmax, ALL[:4], CUBES, result="int64", differentiable=False)
row("max", (lambda x: ops.max(x, 1)[0], lambda x: P.ArgMaxWithValue(1)(x)[1]), lambda x: x.max(1), ALL[:4], CUBES)
row("min", (lambda x: ops.min(x, 1)[0], lambda x: P.ArgMinWithValue(1)(x)[1]), lambda x: x.min(1), ALL[:4], CUBES)
named("log_softmax", P.LogSoftmax, lambda x: np.log(softmax(x)), shapes=CUBES)
row("l2_loss", P.L2Loss(), lambda x: (x * x).sum() / 2, domain=(-1, 1))
row(
    "scaled_dot_product_attention",
    ops.scaled_dot_product_attention,
    lambda q, k, v: softmax(q @ k.swapaxes(-1, -2) / 2, -1) @ v,
    shapes=[[(2, 3, 4), (2, 5, 4), (2, 5, 3)], [(7, 61, 4), (7, 331, 4), (7, 331, 9)]],
)
row(
    "layer_norm",
    (lambda x, g, b: ops.layer_norm(x, g.shape, g, b), lambda x, g, b: P.LayerNorm(-1, -1, 1e-5)(x, g, b)[0]),
    layer_norm,
    shapes=[[(2, 3, 5), (5,), (5,)], [(7, 61, 331), (331,), (331,)]],
)
row(
    "layer_norm_two_axes",
    lambda x, g, b: P.LayerNorm(1, 2)(x, g, b),
    lambda x, g, b: (layer_norm(x, g, b, (1, 2), 1e-7), x.mean((1, 2), keepdims=True), x.var((1, 2), keepdims=True)),
    shapes=[[(2, 3, 5), (5,), (5,)], [(7, 61, 331), (331,), (331,)]],
    differentiable=False,
)


def movement(name, spellings, reference, shapes=CUBES):
    row(name, spellings, reference, ("float32", "float16", "int8", "int64", "bool"), shapes)


movement("reshape", (lambda x: x.reshape(2, -1), lambda x: P.Reshape()(x, (2, -1))), lambda x: x.reshape(2, -1))
movement("flatten", (ops.flatten, P.Flatten(), lambda x: x.flatten(1)), lambda x: x.reshape(len(x), -1))
movement(
    "transpose",
    (lambda x: x.transpose(2, 0, 1), lambda x: P.Transpose()(x, (-1, 0, 1)), lambda x: x.permute(2, 0, 1)),
    lambda x: x.transpose(2, 0, 1),
)
movement("swapaxes", (lambda x: x.swapaxes(0, 2), lambda x: x.transpose(0, 2), lambda x: x.T), lambda x: x.T)
movement("expand_dims", (lambda x: x.unsqueeze(-2), lambda x: P.ExpandDims()(x, 2)), lambda x: x[:, :, None])
movement("squeeze", (lambda x: x[:, :1].squeeze(1), lambda x: P.Squeeze(1)(x[:, :1])), lambda x: x[:, 0])
movement(
    "broadcast_to",
    (lambda x: x[:, :1].broadcast_to((2, -1, 70, -1)), lambda x: P.BroadcastTo((2, -1, 70, -1))(x[:, :1])),
    lambda x: np.broadcast_to(x[:, :1], (2, len(x), 70, x.shape[2])),
)
movement(
    "tile", (lambda x: x.tile((2, 1, 3, 2)), lambda x: P.Tile()(x, (2, 1, 3, 2))), lambda x: np.tile(x, (2, 1, 3, 2))
)
movement("flip", lambda x: x.flip((0, 2)), lambda x: x[::-1, :, ::-1])
movement(
    "pad",
    lambda x: ops.pad(x, (2, 3, -1, 1), value=1),
    lambda x: np.pad(x[:, 1:], ((0, 0), (0, 1), (2, 3)), constant_values=1),
)
for name, index in {
    "ranges": np.s_[1:, :-1, 1:5],
    "steps": np.s_[::2, 1::3, ::2],
    "backward": np.s_[::-1, -1:0:-2, ::-3],
    "integers": np.s_[-1, ..., None, 1],
    "nothing": np.s_[:, 5:2],
}.items():
    movement(f"slice_{name}", lambda x, index=index: x[index], lambda x, index=index: x[index])
movement(
    "concat",
    (lambda x, y: ops.concat([x, y, x], -1), lambda x, y: P.Concat(1)((x, y, x))),
    lambda x, y: np.concatenate([x, y, x], 1),
    [[(3, 2), (3, 5)], [(3, 0), (3, 1)], [(397, 150), (397, 77)]],
)
movement(
    "stack", (lambda x, y: ops.stack([x, y], 1), lambda x, y: P.Stack(1)([x, y])), lambda *xs: np.stack(xs, 1), PAIRS
)
movement("stack_last", lambda x, y: ops.stack([x, y, x], -1), lambda x, y: np.stack([x, y, x], -1), PAIRS)
movement("split", (P.Split(2, 2), lambda x: x.chunk(2, 2)), lambda x: np.split(x, 2, 2))
movement("split_sizes", lambda x: x.split([1, x.shape[1] - 1], 1), lambda x: np.split(x, [1], 1))
movement(
    "unstack",
    (P.Unstack(1), lambda x: ops.unstack(x, 1)),
    lambda x: tuple(x.swapaxes(0, 1)),
    [[(4, 3, 2)], [(397, 3, 331)]],
)
movement("identity", (P.Identity(), _inner_ops.GpuConvertToDynamicShape(), Tensor.copy), lambda x: x, UNARY)
movement("zeros_like", (ops.zeros_like, P.ZerosLike(), lambda x: P.Zeros()(x.shape, x.dtype)), np.zeros_like, UNARY)
movement("ones_like", (ops.ones_like, P.OnesLike(), lambda x: P.Fill()(x.dtype, x.shape, 1)), np.ones_like, UNARY)
row(
    "arange",
    lambda x: x * ops.arange(3, 3 + 2 * x.shape[-1], 2),
    lambda x: x * (3 + 2 * np.arange(x.shape[-1])),
    shapes=CUBES,
)
row(
    "bias_add",
    (ops.bias_add, P.BiasAdd()),
    lambda x, b: x + b[:, None],
    shapes=[[(2, 3, 4), (3,)], [(37, 62, 66), (62,)]],
)

PRODUCTS = [
    [(3, 4), (4, 5)],
    [(4,), (4,)],
    [(70, 40), (40,)],
    [(40,), (2, 40, 70)],
    [(3, 1), (1, 5)],
    [(3, 0), (0, 5)],
    [(2, 1, 7, 9), (3, 9, 20)],
    [(2, 7, 9), (9, 20)],
    [(203, 301), (301, 131)],
]
named("matmul", None, np.matmul, (*FLOATS, "int32", "int8", "int64"), PRODUCTS, scale=20)
row(
    "matmul_transposed",
    P.MatMul(True, True),
    lambda x, y: x.T @ y.T,
    shapes=[[(4, 3), (5, 4)], [(301, 203), (131, 301)]],
    scale=20,
)
row(
    "batch_matmul",
    P.BatchMatMul(transpose_b=True),
    lambda x, y: x @ y.swapaxes(1, 2),
    shapes=[[(2, 3, 4), (2, 5, 4)], [(9, 50, 64), (9, 70, 64)]],
    scale=20,
)
