import copy
import operator
import pickle

import numpy as np
import pytest
from helpers import Net, check, same_bits, uniform

import tensorgraph as tg
from tensorgraph import Tensor, ops


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        (1.5, "float32"),
        (1, "int64"),
        (True, "bool"),
        ([1, 2.5], "float32"),
        ([[1, 2], [3, 4]], "int64"),
        ([], "float32"),
        (np.float64(1.5), "float64"),
        (np.zeros((0, 3), np.uint16), "uint16"),
        (np.ones((1,) * 40, np.float16), "float16"),
    ],
)
def test_default_dtypes(data, dtype, mode):
    tensor = Tensor(data)
    check(Net(lambda x: ops.maximum(x, x))(tensor), data, dtype)
    assert tensor.dtype is tg.pytype_to_dtype(dtype)
    assert (tensor.shape, tensor.ndim, tensor.size) == (np.shape(data), np.ndim(data), np.size(data))


def test_given_dtype():
    check(Tensor([1.9, -1.9], tg.int8), [1, -1], "int8")
    check(Tensor(300, tg.int8), 44, "int8")
    same_bits(Tensor(0.1, tg.float64).asnumpy(), np.float64(0.1))
    check(Tensor([Tensor(1.0), Tensor(2.0)], np.float16), [1, 2], "float16")


@pytest.mark.parametrize("make", [Tensor, Tensor.from_numpy])
@pytest.mark.parametrize(
    "arrange",
    [
        np.asfortranarray,
        lambda x: x[::-2, 1::3],
        lambda x: x.astype(">f4"),
        lambda x: np.broadcast_to(x[0], x.shape),
        lambda x: np.frombuffer(b" " + x.tobytes(), x.dtype, offset=1),
    ],
)
def test_any_layout(make, arrange, mode):
    array = arrange(uniform((20, 30)))
    check(Net(lambda x: x * 2)(make(array)), array * 2)


def test_what_is_copied_and_what_is_shared():
    array = np.ones(3, np.float32)
    copied, shared = Tensor(array), Tensor.from_numpy(array)
    array[0] = 5
    check(copied, [1, 1, 1])
    check(shared, [5, 1, 1])
    assert np.shares_memory(copied.asnumpy(), Tensor(copied).asnumpy())
    assert not np.shares_memory(copied.asnumpy(), copied.copy().asnumpy())
    before = copied
    copied += 1
    check(before, [1, 1, 1])


PROMOTIONS = """
    bool int8 int8; bool uint8 uint8; int8 uint8 int16; uint8 int16 int16; int16 int32 int32; int32 int64 int64;
    int64 float16 float16; uint8 float32 float32; float16 float32 float32; float32 float64 float64; bool bool bool
"""


@pytest.mark.parametrize("dtypes", [row.split() for row in PROMOTIONS.split(";")], ids=" ".join)
def test_promotion_of_tensors(dtypes, mode):
    x, y = (Tensor(np.ones(2, dtype)) for dtype in dtypes[:2])
    for product in Net(lambda x, y: (x * y, y * x))(x, y):
        check(product, [1, 1], dtypes[2])


@pytest.mark.parametrize(
    ("dtype", "other", "want", "result"),
    [
        ("int8", 300, 44, "int8"),
        ("uint8", -1, 255, "uint8"),
        ("bool", 3, 3, "int64"),
        ("bool", True, True, "bool"),
        ("int64", 1.5, 1.5, "float32"),
        ("float16", 1.5, 1.5, "float16"),
        ("float64", 0.1, 0.1, "float64"),
        ("int64", 2**62 + 1, 2**62 + 1, "int64"),
        ("float32", Tensor(2, tg.float64), 2, "float32"),
        ("int32", Tensor(2), 2, "int32"),
        ("int32", Tensor(2, tg.float64), 2, "float64"),
        ("float32", np.float64(2), 2, "float32"),
    ],
)
def test_scalars_yield_to_tensors(dtype, other, want, result, mode):
    check(Net(operator.mul)(Tensor(np.ones(1, dtype)), other), [want], result)


def test_comparison_with_an_integer_out_of_range(mode):
    x = Tensor(np.array([0, 44, 255], np.uint8))
    for got, want in zip(
        Net(lambda x: (x < 300, x == 300, x > -1, x <= -1))(x), (True, False, True, False), strict=True
    ):
        check(got, [want] * 3, "bool")


@pytest.mark.parametrize("name", "add sub mul truediv floordiv mod pow matmul lt le gt ge eq ne".split())
def test_python_operators_on_either_side(name, mode):
    function, x, y = getattr(operator, name), uniform((3, 3), 1, 2), uniform((3, 3), 1, 2, seed=1)
    for other in (y, 1.5, np.float32(1.5), 2)[: 1 if name == "matmul" else None]:
        left, right = Net(lambda x, other=other: (function(x, other), function(other, x)))(Tensor(x))
        check(left, function(x, other), function(x, other).dtype)
        check(right, function(other, x), function(other, x).dtype)


def test_forms_of_max_and_sum(mode):
    x = Tensor([[1.0, 5.0, 5.0], [7.0, 2.0, 3.0]])
    for form in (lambda x: x.max(1), lambda x: x.max(dim=1), lambda x: x.max(axis=1, return_indices=True)):
        values, positions = Net(form)(x)
        check(values, [5, 7])
        check(positions, [1, 0], "int64")
    check(x.max(), 7)
    check(x.min(axis=1), [1, 2])
    check(x.max(1, keepdims=True), [[5], [7]])
    check(x.sum(1, tg.float16, True), [[11], [12]], "float16")
    check(x.sum(dim=1, keepdim=True), [[11], [12]])
    check(x.mean((), keep_dims=True), [[23 / 6]])


def test_to_python_and_numpy():
    x = Tensor([[1.0, 2.0], [3.0, 4.0]])
    assert (float(x[1, 0]), int(x[0, 1]), bool(x[0, 0]), x[1, 1].item(), len(x)) == (3.0, 2, True, 4.0, 2)
    assert [row.tolist() for row in x] == [[1, 2], [3, 4]]
    assert (np.sum(x), np.all(x > 0), np.asarray(x).shape, f"{x.mean():.2f}", "ab"[Tensor(1)]) == (
        10,
        True,
        (2, 2),
        "2.50",
        "b",
    )
    assert x != None  # noqa: E711


def test_text():
    assert repr(Tensor([1, 2], tg.uint8)) == "Tensor(shape=[2], dtype=UInt8, value= [1 2])"
    assert repr(Tensor([[1.5], [2]])) == "Tensor(shape=[2, 1], dtype=Float32, value=\n[[1.5]\n [2. ]])"
    assert str(Tensor(1.5)) == "1.5"
    assert tg.jit(lambda x: str(x))(Tensor(1.5)) == "<traced 0>"


def test_copy_and_pickle():
    x = Tensor([1, 2], tg.int16)
    for twin in (copy.copy(x), copy.deepcopy(x), pickle.loads(pickle.dumps(x))):
        check(twin, [1, 2], "int16")
    assert pickle.loads(pickle.dumps(tg.int16)) is tg.int16


def test_small_conveniences():
    x = tg.tensor([[1, 2, 3], [4, 5, 6]], tg.float32)
    assert (5 in x, 7 in x, x.numel(), x.dim(), x.itemsize, x.nbytes) == (True, False, 6, 2, 4, 24)
    check(x.t().reshape(shape=(6,)), [1, 4, 2, 5, 3, 6])
    check(x[0].expand_as(x).type_as(Tensor(1)), [[1, 2, 3]] * 2, "int64")
    check(x.split(2, dim=1)[1], [[3], [6]])
    check(ops.clip_by_value((x, x[0]), 2, 3)[1], [2, 2, 3])
    check(ops.ReduceSum(skip_mode=True)(x[0], ()), [1, 2, 3])
