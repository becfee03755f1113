"""Creation, rearrangement, gathers and scatters. Kindred operators share a row, which returns one result for each."""

import numpy as np

import tensorgraph as tg
from tensorgraph import Tensor, ops
from tensorgraph.ops import operations as P
from tensorgraph.ops.operations import _inner_ops

from .rows import row

MATRIX, CUBE = [[(3, 4)]], [[(2, 3, 4)]]
ROWS_OF = np.array([[2, 0], [2, 1]], np.int32)
POINTS = np.array([[1, 2], [0, 0], [1, 2]])
COLUMNS = np.array([[3, 0, 3], [1, -1, 2]])


def case(name, spellings, reference, shapes=MATRIX, dtypes=("float32",), **options):
    row(name, spellings, reference, dtypes, shapes, **options)


def made(name, spellings, reference, result):
    """Add a row for operators that take no tensor."""
    case(name, spellings, reference, [[]], result=result, differentiable=False)


def put(x, index, values, combine=None):
    result = x.copy()
    if combine:
        combine.at(result, index, values)
    else:
        result[index] = values
    return result


made(
    "ranges",
    (
        lambda: (ops.eye(2, 3), ops.linspace(1, 2, 5), ops.logspace(0, 2, 3), ops.range(1.0, 2.0, 0.25)),
        lambda: (P.Eye()(2, 3, tg.float32), P.LinSpace()(1, 2, 5), P.LogSpace(3)(0, 2), P.Range()(1.0, 2.0, 0.25)),
    ),
    lambda: (np.eye(2, 3), np.linspace(1, 2, 5), np.logspace(0, 2, 3), np.arange(1, 2, 0.25)),
    "float32",
)
made(
    "from_numbers",
    (
        lambda: (
            ops.fill(tg.float32, (2,), 3),
            ops.scalar_to_tensor(2),
            ops.scalar_to_array(2.0),
            ops.tuple_to_array((1.5, 2)),
        ),
        lambda: (P.FillV2()((2,), 3.0), P.ScalarToTensor()(2), P.ScalarToArray()(2.0), P.TupleToArray()((1.5, 2))),
    ),
    lambda: ([3, 3], 2, 2, [1.5, 2]),
    "float32",
)
made(
    "coordinates",
    (
        lambda: (
            ops.tril_indices(3, 4, -1),
            ops.triu_indices(3, 4, 1),
            ops.dyn_shape(ROWS_OF),
            ops.one_hot(ROWS_OF, 3, axis=1),
        ),
        lambda: (
            P.TrilIndices(3, 4, -1, tg.int64)(),
            P.TriuIndices(3, 4, 1, tg.int64)(),
            P.TensorShape()(ROWS_OF),
            P.OneHot(1)(ROWS_OF, 3, 1, 0),
        ),
    ),
    lambda: (np.tril_indices(3, -1, 4), np.triu_indices(3, 1, 4), [2, 2], np.eye(3)[ROWS_OF].swapaxes(1, 2)),
    "int64",
)
made(
    "windows",
    lambda: (
        ops.bartlett_window(4),
        ops.hamming_window(5, False),
        ops.hann_window(4),
        ops.blackman_window(5, False),
        ops.kaiser_window(4, beta=3.0),
        ops.hann_window(1),
    ),
    lambda: (np.bartlett(5)[:4], np.hamming(5), np.hanning(5)[:4], np.blackman(5), np.kaiser(5, 3)[:4], [1]),
    "float32",
)
case("vander", ops.vander, lambda x: np.vander(x, increasing=True), [[(3,)]])
made("unravel_index", lambda: P.UnravelIndex()([7, 2], (3, 4)), lambda: np.array([[1, 0], [3, 2]]), "int64")
made("sequence_mask", lambda: ops.sequence_mask(ROWS_OF, 3), lambda: np.arange(3) < ROWS_OF[..., None], "bool")
case(
    "meshgrid",
    (
        lambda x, y: (*ops.meshgrid(x, y), ops.cartesian_prod(x, y), ops.combinations(y)),
        lambda x, y: (*P.Meshgrid("ij")((y, x))[::-1], ops.cartesian_prod(x, y), ops.combinations(y, 2)),
    ),
    lambda x, y: (*np.meshgrid(x, y), np.array([(a, b) for a in x for b in y]), y[[[0, 1], [0, 2], [1, 2]]]),
    [[(2,), (3,)]],
)

case(
    "turning",
    (
        lambda x: (ops.movedim(x, (0, 1), (-1, 0)), ops.rot90(x, 1, (2, 0)), ops.fliplr(x), ops.flipud(x)),
        lambda x: (x.moveaxis(0, 2), x.rot90(-1, (0, 2)), P.ReverseV2([1])(x), x.reverse([0])),
    ),
    lambda x: (np.moveaxis(x, 0, 2), np.rot90(x, 1, (2, 0)), x[:, ::-1], x[::-1]),
    CUBE,
)
case(
    "roll",
    (
        lambda x: (ops.roll(x, (1, -5), (0, 1)), x.roll(3)),
        lambda x: (P.Roll(shift=(1, 3), axis=(0, 1))(x), P.Roll(3)(x)),
    ),
    lambda x: (np.roll(x, (1, -5), (0, 1)), np.roll(x, 3)),
)
case(
    "slices",
    (
        lambda x: (
            ops.narrow(x, 2, 1, 2),
            ops.slice(x, (1, 0, 1), (1, -1, 2)),
            ops.strided_slice(x, (1, 0, 0, 2), (2, 0, 0, 0), (1, 1, 1, -1), 0, 8, 4, 2, 1),
        ),
        lambda x: (
            x.narrow(-1, -3, 2),
            P.Slice()(x, (1, 0, 1), (1, 3, 2)),
            P.StridedSlice(4, 6, 0, 1)(x.select(0, 1), (0, 0, 0), (0, 0, 0), (1, 1, -1))[..., 1:],
        ),
    ),
    lambda x: (x[..., 1:3], x[1:, :, 1:3], x[1, None, ..., 2::-1]),
    CUBE,
)
case(
    "uneven_splits",
    (
        lambda x: (*ops.tensor_split(x, 3, -1), *ops.hsplit(x, [1]), *ops.vsplit(x, 2)),
        lambda x: (*x.dsplit(3), *P.SplitV([1, -1], 1, 2)(x), *(part[None] for part in x.unbind())),
    ),
    lambda x: (*np.array_split(x, 3, -1), *np.hsplit(x, [1]), *np.vsplit(x, 2)),
    CUBE,
)
case(
    "named_stacks",
    lambda x, y: (ops.vstack([x, y]), ops.hstack([y, y]), ops.dstack([x, x]), ops.column_stack([x.t(), y])),
    lambda x, y: (np.vstack([x, y]), np.hstack([y, y]), np.dstack([x, x]), np.column_stack([x.T, y])),
    [[(2, 3), (3,)]],
)
case(
    "repeats",
    (
        lambda x: (ops.repeat_elements(x, 2, 1), ops.repeat_interleave(x, [2, 0, 1], 0), x.repeat(2, 1)),
        lambda x: (x.repeat(2, axis=1), x.repeat_interleave([2, 0, 1], 0, output_size=3), x.tile(2, 1)),
    ),
    lambda x: (x.repeat(2, 1), x.repeat([2, 0, 1], 0), np.tile(x, (2, 1))),
)
case(
    "borders",
    (
        lambda x: (
            *(ops.pad(x, (3, 1, 0, 2), mode) for mode in ("reflect", "replicate", "circular")),
            ops.mirror_pad(x, ((0, 2), (3, 1)), "SYMMETRIC"),
        ),
        lambda x: (
            *(P.PadV3(mode, False)(x, (3, 0, 1, 2)) for mode in ("reflect", "edge", "circular")),
            P.MirrorPad("SYMMETRIC")(x, ((0, 2), (3, 1))),
        ),
    ),
    lambda x: tuple(np.pad(x, ((0, 2), (3, 1)), mode) for mode in ("reflect", "edge", "wrap", "symmetric")),
)
case(
    "zero_borders",
    lambda x: (P.Pad(((1, 0), (0, 2)))(x), P.Padding(3)(x[:, :1]), x.resize(2, 7), ops.block_diag(x, x[0])),
    lambda x: (
        np.pad(x, ((1, 0), (0, 2))),
        np.pad(x[:, :1], ((0, 0), (0, 2))),
        np.append(x, [0, 0]).reshape(2, 7),
        np.block([[x, 0 * x], [0 * x[0], x[0]]]),
    ),
)
case(
    "triangles",
    (
        lambda x: (ops.tril(x, -1), ops.triu(x, 1), ops.matrix_band_part(x, 1, 0)),
        lambda x: (P.Tril(-1)(x), P.Triu(1)(x), P.MatrixBandPart()(x.tril(), 1, -1)),
    ),
    lambda x: (np.tril(x, -1), np.triu(x, 1), np.triu(np.tril(x), -1)),
    CUBE,
    ("float32", "bool"),
)
case(
    "diagonals",
    (
        lambda x, y: (
            ops.diagonal(x, 2),
            ops.diag(y),
            ops.diag_embed(y, -1),
            ops.diagonal_scatter(x, y, -1),
            x.fill_diagonal(5),
        ),
        lambda x, y: (
            x.diag(2),
            P.Diag()(P.DiagPart()(y.diag())),
            y.diagflat(-1),
            x.diagonal_scatter(y, 1, 1, 0),
            P.FillDiagonal(5)(x),
        ),
    ),
    lambda x, y: (x.diagonal(2), np.diag(y), np.diag(y, -1), put(x, ([1, 2], [0, 1]), y), np.where(np.eye(3, 4), 5, x)),
    [[(3, 4), (2,)]],
)

case(
    "gather",
    (
        lambda x: ops.gather(x, ROWS_OF, 1),
        lambda x: P.SparseGatherV2()(x, ROWS_OF - 3, -2),
        lambda x: x.gather(ROWS_OF, 1),
        lambda x: x.take(ROWS_OF + 3, 1, "wrap"),
    ),
    lambda x: x[:, ROWS_OF],
    CUBE,
    ("float32", "bool"),
)
case(
    "picks",
    (
        lambda x: (
            ops.gather(x, ROWS_OF, 2, 1),
            ops.index_select(x, 2, [3, 3]),
            ops.take(x, ROWS_OF),
            ops.gather_nd(x, POINTS),
        ),
        lambda x: (
            P.Gather(-1)(x, ROWS_OF, -1),
            x.index_select(dim=2, index=[3, 3]),
            x.take(ROWS_OF),
            P.GatherNd()(x, POINTS),
        ),
    ),
    lambda x: (np.take_along_axis(x, ROWS_OF[:, None], 2), x[..., [3, 3]], x.take(ROWS_OF), x[tuple(POINTS.T)]),
    CUBE,
)
case(
    "gather_elements",
    (
        lambda x: ops.gather_elements(x, 1, COLUMNS),
        lambda x: P.GatherD()(x, -1, COLUMNS),
        lambda x: x.gather(1, COLUMNS),
    ),
    lambda x: np.take_along_axis(x[:2], COLUMNS, 1),
)
case(
    "lookups",
    lambda x: (
        P.EmbeddingLookup()(x, [5, 1, 3], 2),
        ops.embedding(ROWS_OF, x),
        Tensor([2, 0, 9, 1]).choose(x),
        ops.reverse_sequence(x, [3, 0, 4], 1),
    ),
    lambda x: (
        x[[0, 0, 1]] * [[0], [0], [1]],
        x[ROWS_OF],
        np.choose([2, 0, 2, 1], x),
        np.stack([x[0, [2, 1, 0, 3]], x[1], x[2, ::-1]]),
    ),
)

COMBINES = {
    "update": None,
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "max": np.maximum,
    "min": np.minimum,
}
for name, combine in COMBINES.items():
    function, title = getattr(ops, f"tensor_scatter_{name}"), name.title()
    case(
        f"scatter_{name}",
        (
            lambda x, y, function=function: function(x, ROWS_OF[..., None], y),
            lambda x, y, title=title: (lambda operator: operator()(x.copy(), ROWS_OF, y))(
                getattr(P, f"Scatter{title}")
            ),
            lambda x, y, title=title: (lambda operator: operator()(x.copy(), ROWS_OF[..., None], y))(
                getattr(P, f"ScatterNd{title}")
            ),
        ),
        lambda x, y, combine=combine: put(x, ROWS_OF, y, combine),
        [[(4, 2), (2, 2, 2)]],
        domain=(0.5, 2),
    )
case(
    "scatter_elements",
    (
        lambda x, y: (ops.scatter(x, 1, COLUMNS, y), ops.tensor_scatter_elements(x, COLUMNS, y, 1, "add")),
        lambda x, y: (x.copy().scatter_(1, COLUMNS, y), x.scatter_add(1, COLUMNS, y)),
    ),
    lambda x, y: tuple(put(x, ([[0], [1]], COLUMNS), y, combine) for combine in (None, np.add)),
    [[(3, 4), (2, 3)]],
)
case(
    "scatter_points",
    (
        lambda x, y: (
            ops.scatter_nd(POINTS, y, (3, 4)),
            P.SparseToDense()(POINTS, y, (3, 4)),
            x.index_put(list(POINTS.T), y, True),
        ),
        lambda x, y: (
            P.ScatterNd()(POINTS, y, (3, 4)),
            x.new_zeros((3, 4)).put_([6, 0, 6], y),
            P.IndexPut(1)(x, y, list(POINTS.T)),
        ),
    ),
    lambda x, y: tuple(
        put(base, tuple(POINTS.T), y, combine) for base, combine in ((0 * x, np.add), (0 * x, None), (x, np.add))
    ),
    [[(3, 4), (3,)]],
)
case(
    "scatter_slices",
    (
        lambda x, y: (
            ops.index_add(x.copy(), [3, 3], y, 1),
            ops.index_fill(x, 1, [-1], 7),
            ops.slice_scatter(x, y, 1, 1, None, 2),
            ops.select_scatter(x, y[:, 0], 1, -2),
        ),
        lambda x, y: (
            x.index_add(1, [3, 3], y / 2, alpha=2),
            P.IndexFill()(x, 1, [3], 7),
            x.copy().index_copy_(1, [1, 3], y),
            ops.inplace_update(x.T, y.T[:1], 2).T,
        ),
    ),
    lambda x, y: (
        put(x, np.s_[:, [3, 3]], y, np.add),
        put(x, np.s_[:, 3], 7),
        put(x, np.s_[:, 1::2], y),
        put(x, np.s_[:, 2], y[:, 0]),
    ),
    [[(3, 4), (3, 2)]],
)
case(
    "masked_scatter",
    (lambda x, y: x.masked_scatter(COLUMNS > 1, y), lambda x, y: P.MaskedScatter()(x, COLUMNS > 1, y)),
    lambda x, y: put(x, COLUMNS > 1, y[:3]),
    [[(2, 3), (5,)]],
)
case(
    "segments",
    (
        lambda x: tuple(
            getattr(ops, f"unsorted_segment_{name}")(x, [1, -1, 0, 1], 2) for name in ("sum", "prod", "max", "min")
        ),
        lambda x: tuple(
            getattr(P, f"UnsortedSegment{name}")()(x, [1, -1, 0, 1], 2) for name in ("Sum", "Prod", "Max", "Min")
        ),
    ),
    lambda x: tuple(np.stack([x[2], combine(x[0], x[3])]) for combine in (np.add, np.multiply, np.maximum, np.minimum)),
    [[(4, 2)]],
)
case(
    "dynamic_stitch",
    lambda x, y: _inner_ops.DynamicStitch()([[2, 0], 1], [x, y]),
    lambda x, y: np.stack([x[1], y, x[0]]),
    [[(2, 3), (3,)]],
)

case("masked_select", (lambda x: x.masked_select(x > 0), lambda x: P.MaskedSelect()(x, x > 0)), lambda x: x[x > 0])
case(
    "nonzero",
    (ops.nonzero, ops.argwhere, lambda x: ops.stack(ops.where(x), 1)),
    np.argwhere,
    dtypes=("bool",),
    result="int64",
)
case(
    "unique",
    lambda x: (ops.unique(x[[1, 0, 1, 2]])[0], ops.unique_consecutive(x[[1, 1, 0, 1]]), x[[1, 0, 1]].unique()),
    lambda x: (x[[1, 0, 2]], x[[1, 0, 1]], np.sort(x[:2])),
    [[(3,)]],
)
