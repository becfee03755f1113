"""Products, norms and linear algebra."""

import math

import numpy as np

from tensorgraph import Tensor, ops
from tensorgraph.ops import operations as P
from tensorgraph.ops.operations.linalg_ops import Eigh

from .rows import named, row

F32 = ("float32",)
SQUARES, SYSTEMS, OBLONGS = [[(2, 3, 3)]], [[(3, 3), (2, 3, 2)]], [[(4, 2)], [(2, 2, 3)]]


def product(name, spellings, reference, *shapes, dtypes=F32):
    row(name, spellings, reference, dtypes, [list(shapes)], scale=10)


def factorization(name, spellings, reference, shapes=SQUARES):
    row(name, spellings, reference, F32, shapes, domain=(-1, 1), scale=10, keeps_bfloat16=False)


def regular(x):
    """Move a 3 by 3 matrix of small elements away from the singular ones."""
    return x + 3 * np.eye(3, dtype="float32")


def definite(x):
    return regular(x @ x.swapaxes(-1, -2))


for number, (equation, *shapes) in enumerate(
    [
        ("b...qd,b...kd->b...qk", (2, 2, 3, 4), (2, 1, 2, 4)),
        ("iij,jk,kl,m", (2, 2, 3), (3, 4), (4, 2), (2,)),
        ("ij,ij->i", (3, 4), (3, 4)),
    ]
):
    spellings = lambda *xs, e=equation: ops.einsum(e, *xs), lambda *xs, e=equation: P.Einsum(e)(xs)
    product(f"einsum_{number}", spellings, lambda *xs, e=equation: np.einsum(e, *xs), *shapes)
product(
    "tensor_dot",
    lambda x, y: (ops.tensor_dot(x, y, ((0, 2), (2, 1))), x.dot(y)),
    lambda x, y: (np.tensordot(x, y, ((0, 2), (2, 1))), x.dot(y)),
    (2, 3, 4),
    (3, 4, 2),
    dtypes=("float32", "int32"),
)
product(
    "batch_products",
    lambda z, x, y: (ops.batch_dot(x, y), x.bmm(y), z.baddbmm(x, y, beta=2, alpha=0.5), z.addbmm(x, y, beta=2)),
    lambda z, x, y: (x @ y, x @ y, 2 * z + x @ y / 2, 2 * z + (x @ y).sum(0)),
    (3, 2),
    (2, 3, 4),
    (2, 4, 2),
)
product(
    "matrix_products",
    lambda m, v: (m.mm(m), ops.mv(m, v), m.inner(v), v.addmm(m, m, alpha=2), v.addmv(m, v, beta=3)),
    lambda m, v: (m @ m, m @ v, m @ v, v + 2 * m @ m, 3 * v + m @ v),
    (3, 3),
    (3,),
)
product(
    "vector_products",
    lambda m, v: (v.outer(v), m.addr(v, v, 2, 3), ops.kron(m, v), m.cross(v, 1), ops.vecdot(m, v), ops.trace(m)),
    lambda m, v: (np.outer(v, v), 2 * m + 3 * np.outer(v, v), np.kron(m, v), np.cross(m, v), m @ v, m.trace()),
    (3, 3),
    (3,),
)
product("trace_method", lambda x: x.trace(1, 2, 0), lambda x: x.trace(1, 2, 0), (4, 2, 3))

VECTOR_ORDERS = (2, 1, 0, 3, 0.5, -1, math.inf, -math.inf)
product(
    "vector_norm",
    lambda x: tuple(ops.vector_norm(x, order, 1) for order in VECTOR_ORDERS),
    lambda x: tuple(np.linalg.norm(x, order, 1) for order in VECTOR_ORDERS),
    (3, 4),
)
MATRIX_ORDERS = (None, "fro", "nuc", 1, -2, -math.inf)
product(
    "matrix_norm",
    lambda x: tuple(x.norm(order, (2, 0), True) for order in MATRIX_ORDERS),
    lambda x: tuple(np.linalg.norm(x, order, (2, 0), True) for order in MATRIX_ORDERS),
    (3, 2, 4),
)
product(
    "euclidean_norm",
    (lambda x: ops.norm(x, dim=1), P.LpNorm([1]), lambda x: P.EuclideanNorm()(x, 1)),
    lambda x: np.linalg.norm(x, axis=1),
    (3, 4),
    dtypes=("float32", "float16"),
)
product(
    "distances",
    lambda x, y: (ops.cdist(x, y), ops.pdist(x, 1.0), ops.dist(x, y[0])),
    lambda x, y: (
        np.linalg.norm(x[:, None] - y, axis=2),
        abs(x[[0, 0, 1]] - x[[1, 2, 2]]).sum(1),
        np.linalg.norm(x - y[0]),
    ),
    (3, 4),
    (2, 4),
)
product(
    "renorm",
    (lambda x: x.renorm(2, 0, 2.0), P.Renorm(2, 0, 2.0)),
    lambda x: x * np.minimum(2 / np.linalg.norm(x, axis=1, keepdims=True), 1),
    (4, 3),
)
product(
    "clip_by_norms",
    lambda x, y: (*ops.clip_by_global_norm([x, y], 2), ops.clip_by_norm(x, 3, 1)),
    lambda x, y: (*(2 * each / np.sqrt((x * x).sum() + y @ y) for each in (x, y)), 3 * x / (abs(x).sum() + 1e-6)),
    (4, 3),
    (2,),
)

factorization(
    "inverse",
    (lambda x: regular(x).inverse(), lambda x: P.MatrixInverse(True)(regular(x).adjoint())),
    lambda x: np.linalg.inv(regular(x)),
)
factorization(
    "determinants",
    lambda x: (x.det(), *regular(-x).slogdet(), regular(x).logdet()),
    lambda x: (np.linalg.det(x), *np.linalg.slogdet(regular(-x)), np.log(np.linalg.det(regular(x)))),
)
factorization(
    "matrix_solve",
    lambda a, b: (ops.matrix_solve(regular(a), b), P.MatrixTriangularSolve(adjoint=True)(regular(a), b)),
    lambda a, b: (np.linalg.solve(regular(a), b), np.linalg.solve(np.tril(regular(a)).T, b)),
    SYSTEMS,
)
factorization(
    "cholesky",
    (lambda x: definite(x).cholesky(), lambda x: P.Cholesky(True)(definite(x)).adjoint()),
    lambda x: np.linalg.cholesky(definite(x)),
)
factorization(
    "cholesky_solve",
    lambda a, b: (b.cholesky_solve(regular(a)), regular(a).cholesky_inverse()),
    lambda a, b: (np.linalg.solve(whole := np.tril(regular(a)) @ np.tril(regular(a)).T, b), np.linalg.inv(whole)),
    SYSTEMS,
)
factorization(
    "lu_solve",
    lambda a, b: ops.lu_solve(b, regular(a), Tensor([3, 3, 3])),
    lambda a, b: np.linalg.solve((np.tril(a, -1) + np.eye(3)) @ np.triu(regular(a)), b[:, [2, 0, 1]]),
    SYSTEMS,
)
factorization(
    "matrix_power",
    lambda x: (x.matrix_power(5), x.matrix_power(0), P.MatrixPower(-2)(regular(x))),
    lambda x: (np.linalg.matrix_power(x, 5), np.linalg.matrix_power(x, 0), np.linalg.matrix_power(regular(x), -2)),
)
named(
    "matrix_exp",
    P.MatrixExp,
    lambda x: sum(np.linalg.matrix_power(x, n) / float(math.factorial(n)) for n in range(40)),
    F32,
    SQUARES,
    scale=10,
    keeps_bfloat16=False,
)
factorization("qr", (ops.qr, Tensor.qr, P.Qr()), np.linalg.qr, OBLONGS)
factorization(
    "svd", (ops.svd, Tensor.svd, P.Svd()), lambda x: ((r := np.linalg.svd(x, False)).S, r.U, r.Vh.mT), OBLONGS
)
factorization("eigh", Eigh(), np.linalg.eigh)
factorization("pinv", ops.pinv, np.linalg.pinv, OBLONGS)
factorization("lstsq", (ops.lstsq, P.Lstsq()), lambda a, b: np.linalg.lstsq(a, b)[0], [[(4, 2), (4, 3)]])
factorization(
    "cond",
    lambda x: (ops.cond(regular(x)), ops.cond(regular(x), 1)),
    lambda x: (np.linalg.cond(regular(x)), np.linalg.cond(regular(x), 1)),
)
