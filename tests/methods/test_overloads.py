"""The other forms in which MindSpore takes a method's or an operator's arguments."""

import pytest
from helpers import Net, check, same_bits, uniform

import tensorgraph as tg
from tensorgraph import Tensor, ops

X = uniform((2, 4))


@pytest.mark.parametrize(
    ("call", "want"),
    [
        (lambda x: x.transpose(dim0=0, dim1=1), X.T),
        (lambda x: x.transpose(1, dim1=0), X.T),
        (lambda x: x.permute(dims=(1, 0)), X.T),
        (lambda x: x[0].expand(size=(2, 4)), X[[0, 0]]),
        (lambda x: x[0].expand_as(x=x), X[[0, 0]]),
        (lambda x: x.split(split_size_or_sections=3, axis=1)[1], X[:, 3:]),
        (lambda x: x.remainder(other=-0.5), X % -0.5),
        (lambda x: x.remainder(divisor=0.5), X % 0.5),
        (lambda x: x.floor_divide(other=0.5), X // 0.5),
        (lambda x: x.view(shape=(4, 2)), X.reshape(4, 2)),
        (lambda x: round(x), X.round()),
        (lambda x: round(x, 1), X.round(1)),
        (lambda x: ops.partial(ops.add, x, alpha=2)(x), 3 * X),
    ],
)
def test_keywords(call, want):
    check(call(Tensor(X)), want)


def test_view_reads_the_same_bytes_as_another_dtype(mode):
    viewed = Net(lambda x: (x.view(tg.int32), x.T.view(dtype=tg.uint8), x.view(tg.int64)))
    for x in X, -X:
        wanted = x.view("int32"), x.T.copy().view("uint8"), x.view("int64")
        for got, want in zip(viewed(Tensor(x)), wanted, strict=True):
            same_bits(got.asnumpy(), want)


def test_no_gradient_passes_through_a_view_as_another_dtype():
    check(tg.grad(lambda x: x * x.view(tg.int32).view(tg.float32))(Tensor(X)), X)


def test_identity_hands_gradients_back():
    gradients = Tensor(X), Tensor(1.0)
    assert ops.functional.identity(gradients) is ops.Identity()(gradients) is gradients
    assert ops.identity(gradients[0]) is not gradients[0]


def test_between_tensors_and_python():
    counted = ops.tuple_to_array(range(3))
    check(counted, [0, 1, 2], "int32")
    assert (ops.TensorToTuple()(counted), ops.TensorToList()(counted)) == ((0, 1, 2), [0, 1, 2])
    assert ops.TensorToScalar()(counted[2]) == 2


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda x: x[:, :3].view(tg.float64), ValueError, "view: the last axis of float32 in shape .* holds no whole"),
        (lambda x: x.view(8, dtype=tg.int32), TypeError, "view: takes a shape or a dtype, not both"),
        (lambda x: x.transpose(dim0=1), TypeError, "transpose: takes dim0 and dim1 together"),
        (lambda x: x.remainder(1, divisor=2), TypeError, "remainder: takes y or divisor, not both"),
    ],
)
def test_bad_arguments(call, kind, message):
    with pytest.raises(kind, match=message):
        call(Tensor(X))
