"""Edge cases and errors of the operators that make, move, pick and place elements."""

import numpy as np
import pytest
from helpers import Net, check, uniform

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, ops
from tensorgraph.ops import operations as P

INF, NAN = np.inf, np.nan


def counted(*shape, dtype="float32"):
    return Tensor(np.arange(np.prod(shape)).reshape(shape).astype(dtype))


@pytest.mark.parametrize(
    "function",
    [
        lambda x, index: ops.gather(x, index, 0),
        lambda x, index: ops.gather_nd(x, index.reshape(1, 1)),
        lambda x, index: ops.gather_elements(x, 0, index),
        lambda x, index: x.take(index, mode="raise"),
        lambda x, index: ops.scatter(x, 0, index, 1.0),
        lambda x, index: ops.scatter_add(x.copy(), index, x[:1]),
        lambda x, index: ops.unsorted_segment_sum(x[:1], index, 3),
    ],
)
def test_an_index_out_of_range_is_named(function, mode):
    net = Net(function)
    net(counted(3), Tensor([2]))
    with pytest.raises(IndexError, match=r"\b3 is out of range"):
        net(counted(3), Tensor([3]))


def test_each_coordinate_is_checked_on_its_own_axis():
    with pytest.raises(IndexError, match="gather_nd: index 3"):
        ops.gather_nd(counted(2, 3), [[0, 3]])


@pytest.mark.parametrize(
    ("kind", "call"),
    [
        (TypeError, lambda x: ops.gather(x, Tensor([0.0]), 0)),
        (TypeError, lambda x: ops.one_hot(x, 3)),
        (TypeError, lambda x: ops.masked_select(x, x)),
        (TypeError, lambda x: ops.where(x > 0, x)),
        (TypeError, lambda x: P.Pad((0, 2))),
        (ValueError, lambda x: P.Pad(((0, 2),))(x)),
        (ValueError, lambda x: ops.pad(x, (3, 0), "reflect")),
        (ValueError, lambda x: ops.pad(x, (4, 0), "circular")),
        (ValueError, lambda x: ops.pad(x, (1, 0), "replicate", 1)),
        (ValueError, lambda x: ops.narrow(x, 1, 2, 2)),
        (ValueError, lambda x: ops.strided_slice(x, (0,), (1,), (0,))),
        (ValueError, lambda x: ops.movedim(x, (0, 0), (0, 1))),
        (ValueError, lambda x: ops.range(3, 0, 1)),
        (ValueError, lambda x: ops.range(0, 3, 1, maxlen=2)),
        (ValueError, lambda x: ops.gather(x, [[0], [0], [0]], 1, 1)),
        (ValueError, lambda x: ops.gather_elements(x, 1, [[0], [0], [0]])),
        (ValueError, lambda x: ops.tensor_scatter_add(x, [[0]], [[1.0]])),
        (ValueError, lambda x: ops.reverse_sequence(x, [1, 4], 1)),
        (ValueError, lambda x: x.masked_scatter(x >= 0, x[0])),
        (ValueError, lambda x: x.repeat(2)),
        (ValueError, lambda x: P.Unstack(0, 3)(x)),
        (ValueError, lambda x: P.SpaceToDepth(2)(x[None, None])),
        (ValueError, lambda x: ops.unfold(x[None, None], 3)),
        (ValueError, lambda x: ops.interpolate(x[None], 2, 2.0)),
        (ValueError, lambda x: ops.interpolate(x[None], 2, mode="bilinear")),
        (ValueError, lambda x: P.ResizeBilinear((2, 2), True, True)),
    ],
)
def test_bad_arguments(kind, call):
    with pytest.raises(kind, match=r"^\w+: "):
        call(counted(2, 3))


def test_scatters_write_a_parameter_in_program_order(mode):
    table = Parameter(counted(3))

    def step(index, values):
        before = table + 0
        ops.scatter_add(table, index, values)
        between = table + 0
        P.ScatterNdMul()(table, index[:, None], values)
        return before, between

    net, arguments = Net(step), (Tensor([1, 1]), Tensor([2.0, 3.0]))
    assert [x.tolist() for x in net(*arguments)] == [[0, 1, 2], [0, 6, 2]]
    assert [x.tolist() for x in net(*arguments)] == [[0, 36, 2], [0, 41, 2]]
    assert table.tolist() == [0, 246, 2]


def test_update_cache_skips_indices_outside_its_limit():
    table = Parameter(counted(3))
    P.UpdateCache()(table, [-1, 0, 2], [7.0, 8.0, 9.0], 2)
    assert table.tolist() == [8, 1, 2]


def test_scatter_div_truncates_and_survives_a_product_out_of_range():
    check(ops.tensor_scatter_div(Tensor([-100, 100], tg.int8), [[0], [1], [1]], [7, 16, 16]), [-14, 0], "int8")
    check(ops.tensor_scatter_div(Tensor([1e30]), [[0], [0]], [1e20, 1e20]), [1e-10], scale=0)


def test_segments_that_are_empty_or_infinite():
    least = np.finfo("float16").min
    check(ops.unsorted_segment_max(Tensor([-INF, 1], tg.float16), [0, 2], 3), [-INF, least, 1], "float16")
    check(ops.unsorted_segment_min(Tensor([5], tg.int8), [1], 2), [127, 5], "int8")
    check(ops.unsorted_segment_sum(counted(2, 2), [[0, 1], [1, -1]], 3), [0, 3, 0])


def test_in_place_methods_return_the_tensor_and_spare_earlier_arrays():
    x = counted(2, 2)
    earlier = x.asnumpy()
    assert x.zero_().fill_diagonal_(1).masked_fill_(Tensor([False, True]), 2).index_add_(0, [1], [[1, 1]]) is x
    assert (x.tolist(), earlier.tolist()) == ([[1, 2], [1, 3]], [[0, 1], [2, 3]])
    assert x.scatter_(1, [[0]], 4, reduce="multiply").index_put_([x == 3], 0).tolist() == [[4, 2], [1, 0]]
    check(x.copy_(Tensor([7, 8])), [[7, 8], [7, 8]])
    assert (x.itemset(2, 0).tolist(), x.fill(1).tolist(), x.tolist()) == ([[7, 8], [0, 8]], [[1, 1]] * 2, [[7, 8]] * 2)


def test_unique_keeps_the_order_of_appearance_and_every_nan():
    values, inverse = ops.unique(Tensor([[3, NAN, 1], [3, NAN, 1]]))
    check(values, [3, NAN, 1, NAN])
    check(inverse, [[0, 1, 2], [0, 3, 2]], "int32")
    assert [x.tolist() for x in ops.unique_with_pad(Tensor([2, 2, 1]), 9)] == [[2, 1, 9], [0, 0, 1]]
    runs = ops.unique_consecutive(Tensor([[1, 1, 1], [2, 2, 3]]), True, True, 1)
    assert [x.tolist() for x in runs] == [[[1, 1], [2, 3]], [0, 0, 1], [2, 1]]


@pytest.mark.parametrize("axis", [0, 1])
def test_unique_slices(axis):
    array = np.moveaxis(np.random.default_rng(0).integers(0, 2, (40, 5)), 0, axis)
    for got, want in zip(
        Tensor(array).unique(True, True, True, axis), np.unique(array, False, True, True, axis), strict=True
    ):
        check(got, want.reshape(got.shape), "int64")


def test_shapes_follow_the_data_from_call_to_call(mode):
    net = Net(lambda x: (ops.nonzero(x), ops.unique(x)[0], ops.sequence_mask(x)))
    assert [x.shape for x in net(Tensor([0, 2, 2]))] == [(2, 1), (2,), (3, 2)]
    assert [x.shape for x in net(Tensor([0, 0, 0]))] == [(0, 1), (1,), (3, 0)]


def test_empty_operands(mode):
    def results(x, index):
        return (
            ops.roll(x, 1, 0),
            ops.tril(x),
            ops.gather(x, index, 1),
            ops.diagonal(x, 5),
            ops.nonzero(x),
            ops.unique(x)[0],
            ops.unique_consecutive(x, dim=0),
            ops.unsorted_segment_max(x, index, 2),
            ops.scatter_nd(index[:, None], x, (2, 3)),
            ops.interpolate(x[:, None], 4, mode="linear"),
        )

    shapes = [x.shape for x in Net(results)(counted(0, 3), counted(0, dtype="int32"))]
    assert shapes == [(0, 3), (0, 3), (0, 0), (0,), (0, 2), (0,), (0, 3), (2, 3), (2, 3), (0, 1, 4)]


def test_small_cases():
    x = counted(3)
    check(ops.linspace(2, 5, 1), [2])
    check(ops.range(Tensor(1000.04), Tensor(1000.07), Tensor(0.01)) - 1000.04, [0, 0.01, 0.02, 0.03], scale=100)
    check(ops.one_hot([-1, 3, 0], 2), [[0, 0], [0, 0], [1, 0]], "int64")
    check(ops.pad(x, (-1, 2), "reflect"), [1, 2, 1, 0])
    check(ops.pad(x, (-1, 2), "circular"), [1, 2, 1, 2])
    check(x.take([-1, 9, -9]), [2, 2, 0])
    check(ops.diag(counted(1, 2)), [[[[0, 0]], [[0, 1]]]])
    check(counted(4, 2).fill_diagonal(9, True), [[9, 1], [2, 9], [4, 5], [9, 7]])
    assert [each.shape for each in ops.atleast_3d([x[0], x, x[None]])] == [(1, 1, 1), (1, 3, 1), (1, 3, 1)]
    assert (x.type(), x.byte().is_signed(), ops.is_floating_point(x.short())) == ("Float32", False, False)
    assert (counted(1, 2, 3).mT.shape, counted(2, 3).H.shape, ops.is_tensor(x)) == ((1, 3, 2), (3, 2), True)
    assert (ops.rank(x), ops.size(x), counted(2, 3).strides, x.expand(2, -1).shape) == (1, 3, (12, 4), (2, 3))


def test_what_is_not_picked_leaks_no_nan():
    x = Tensor([[1, INF], [2, 3]])
    check(ops.tril(x), [[1, 0], [2, 3]])
    check(ops.diag(x[0]), [[1, 0], [0, INF]])
    check(ops.interpolate(x[None], 3, mode="linear", align_corners=True), [[[1, INF, INF], [2, 2.5, 3]]])


def test_embedding_options(mode):
    weight, index = Parameter(Tensor([[3.0, 4.0], [6.0, 8.0], [0.0, 9.0]])), Tensor([0, 0, 1])
    net = Net(lambda table: ops.embedding(index, table, padding_idx=-2, scale_grad_by_freq=True))
    check(tg.grad(net)(weight), [[1, 1], [0, 0], [0, 0]])
    Net(lambda: ops.embedding(index, weight, max_norm=5.0))()
    check(weight, [[3, 4], [3, 4], [0, 9]])


def test_centred_bicubic_weighs_only_pixels_inside_the_image():
    got = ops.interpolate(counted(1, 1, 1, 4), (1, 8), mode="bicubic")[0, 0, 0]
    check(got[::3], [-3 / 34, 1.25, 388 / 137])


@pytest.mark.parametrize(
    ("mode_name", "padding", "want"),
    [
        ("bilinear", "zeros", [0, 0.5, 1.5]),
        ("bilinear", "border", [0, 0.5, 2]),
        ("bilinear", "reflection", [1, 0.5, 1.75]),
        ("nearest", "zeros", [0, 0, 2]),
        ("bicubic", "border", [0, 0.40625, 2.10546875]),
    ],
)
def test_grid_sample_outside_the_image(mode_name, padding, want):
    grid = Tensor([[[[-2, 0], [-0.5, 0], [1.25, 0]]]])
    check(ops.grid_sample(counted(1, 1, 1, 3), grid, mode_name, padding, True)[0, 0, 0], want)


def test_crop_and_resize_extrapolates_and_has_a_gradient():
    def crop(image):
        return ops.crop_and_resize(image, [[0, 0.5, 0, 1.5]], [0], (1, 3), extrapolation_value=9.0)

    check(crop(counted(1, 1, 2, 1)).ravel(), [0.5, 1, 9])
    check(tg.grad(crop)(counted(1, 1, 2, 1)).ravel(), [0.5, 1.5])


def test_roi_align_samples_each_pixel_by_default():
    x, rois = Tensor(uniform((1, 2, 6, 6))), Tensor([[0.0, 0, 0, 3, 3], [0, 1, 1, 2, 2]])
    want = [P.ROIAlign(2, 2, 1.0, count)(x, roi[None]) for count, roi in zip((2, 1), rois, strict=True)]
    check(P.ROIAlign(2, 2, 1.0, 0)(x, rois), ops.concat(want).asnumpy())


@pytest.mark.parametrize("lengths", [np.array([1, 3]), Tensor([1, 3]), range(1, 4, 2)])
def test_split_takes_its_sizes_in_any_sequence(lengths):
    assert [piece.tolist() for piece in ops.split(counted(4), lengths)] == [[0], [1, 2, 3]]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.squeeze(axis=0, dim=1),
        lambda x: x.squeeze(0, dim=1),
        lambda x: x.tile(2, reps=(3,)),
        lambda x: x.repeat(1, 2, repeats=(1, 3)),
        lambda x: x.take(Tensor([0]), index=Tensor([1])),
        lambda x: x.scatter_(0, Tensor([[0]]), x, value=1.0),
        lambda x: P.Roll(1, 0, axis=1),
    ],
)
def test_an_argument_under_two_of_its_names_is_refused(function):
    with pytest.raises(TypeError, match="not both"):
        function(counted(1, 2))
