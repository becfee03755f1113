"""Arrays to and from other libraries."""

import ctypes
import gc
import importlib.util
import struct
import weakref

import numpy as np
import pytest
from helpers import Net, check, run_python, same_bits, uniform

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, ops
from tensorgraph.kernels.cuda.runtime.device import is_emulating
from tensorgraph.kernels.language.dtypes import named
from tensorgraph.methods import _capsules

DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64".split()


@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3)])
@pytest.mark.parametrize("dtype", DTYPES)
def test_round_trip_shares_memory(dtype, shape):
    array = uniform(shape, 0, 9, dtype)
    tensor = tg.from_dlpack(array, copy=False)
    check(tensor, array, dtype)
    assert tensor.__dlpack_device__() == (1, 0)
    for back in np.from_dlpack(tensor), np.asarray(tensor, copy=False), Tensor.from_numpy(array).asnumpy():
        np.testing.assert_array_equal(back, array, strict=True)
        assert np.shares_memory(back, array) == bool(array.size)


def test_copies_on_request():
    tensor = Tensor(array := uniform(5))
    for copy in np.from_dlpack(tensor, copy=True), np.array(tensor), tg.from_dlpack(tensor, copy=True).asnumpy():
        np.testing.assert_array_equal(copy, array)
        assert not np.shares_memory(copy, tensor.asnumpy())
    assert not np.shares_memory(tg.from_dlpack(array, copy=True).asnumpy(), array)


@pytest.mark.parametrize(
    "arrange",
    [
        np.transpose,
        lambda x: x[::-2, 1::3],
        lambda x: np.broadcast_to(x[0], x.shape),
        lambda x: np.frombuffer(bytearray(b" " + x.tobytes()), x.dtype, offset=1),
    ],
)
def test_strided_and_misaligned_arrays_are_copied(arrange, mode):
    array = arrange(uniform((20, 30)))
    check(Net(lambda x: x * 2)(tg.from_dlpack(array)), array * 2)
    with pytest.raises(BufferError, match="copy=False needs an array that is aligned and in C order"):
        tg.from_dlpack(array, copy=False)


def test_read_only_memory_is_shared_inwards_and_copied_outwards(mode):
    array = np.frombuffer(uniform(40).tobytes(), np.float32)
    tensor = tg.from_dlpack(array)
    assert np.shares_memory(tensor.asnumpy(), array)
    assert not np.shares_memory(np.from_dlpack(tensor), array)
    assert not np.from_dlpack(tensor, copy=False).flags.writeable
    Net(lambda x: ops.assign_add(x, 1))(tensor)
    check(tensor, uniform(40) + 1)
    np.testing.assert_array_equal(array, uniform(40))


@pytest.mark.parametrize("size", [8, 1 << 15], ids=["plain", "pooled"])
@pytest.mark.usefixtures("graph_mode", "with_and_without_fast_calls")
def test_updates_leave_exported_and_imported_memory_alone(size):
    weight = Parameter(np.zeros(size, np.float32))
    step = Net(lambda x: ops.depend(None, (ops.assign_add(weight, 1), ops.assign_add(x, 1))))
    for turn in range(4):
        theirs = np.ones(size, np.float32)
        exported = np.from_dlpack(weight)
        step(tg.from_dlpack(theirs)), step(Tensor(tg.from_dlpack(theirs)))
        assert (set(exported), set(theirs)) == ({2 * turn}, {1})


def test_an_imported_array_lives_as_long_as_its_tensor_and_its_changes_show(mode, device):
    array, net = np.ones(3, np.float32), Net(lambda x: x * 2)
    tensor, reference = tg.from_dlpack(array), weakref.ref(array)
    check(net(tensor), [2, 2, 2])
    array[0] = 4
    del array
    check(net(tensor), [8, 2, 2])
    del tensor, net
    gc.collect()
    assert reference() is None


def test_what_a_graph_would_miss_is_refused(mode):
    weight, constant = Parameter([1.0, 2.0]), Tensor([3.0, 4.0])
    for leak in lambda x: np.from_dlpack(x * 2), lambda x: np.from_dlpack(weight):
        with pytest.raises(BufferError, match=r"traced or differentiated.*ops\.Custom"):
            tg.grad(Net(lambda x, leak=leak: x + Tensor(leak(x))), 0, weight)(constant)
    check(tg.grad(Net(lambda x: tg.from_dlpack(x * x)))(constant), [6, 8])
    with pytest.raises(BufferError, match="convert it outside"):
        tg.jit(lambda x: x + tg.from_dlpack(np.ones(2, np.float32)))(constant)


def test_an_eager_gradient_lets_constants_out():
    check(tg.grad(lambda x: x * tg.from_dlpack(np.from_dlpack(ops.stop_gradient(x))))(Tensor([3.0, 4.0])), [3, 4])


class Elsewhere:
    """An array that says where it is, and describes a tensor's GPU memory if it has one."""

    def __init__(self, device, tensor=None, **changes):
        self.__dlpack__, self.__dlpack_device__, self.tensor = None, lambda: device, tensor
        if tensor is not None:
            self.__cuda_array_interface__ = tensor.__cuda_array_interface__ | changes


def test_complex_numbers_are_shared():
    array = np.array([1 + 2j, -3j], np.complex64)
    back = np.from_dlpack(tg.from_dlpack(array))
    assert np.shares_memory(back, array)
    assert back.tolist() == [1 + 2j, -3j]


def test_errors():
    with pytest.raises(TypeError, match=r"expected an array with __dlpack__.*not list"):
        tg.from_dlpack([1.0])
    with pytest.raises(BufferError, match=r"device \(8, 0\) is not supported"):
        tg.from_dlpack(Elsewhere((8, 0)))
    with pytest.raises(BufferError, match=r"not to \(2, 0\)"):
        ops.ones(2).__dlpack__(dl_device=(2, 0))
    with pytest.raises(ValueError, match="stream must be None"):
        ops.ones(2).__dlpack__(stream=1)


def test_a_gpu_tensor_reaches_the_host_only_as_a_copy(gpu):
    tensor = Tensor(array := uniform((2, 3))) * 2
    assert tensor.__dlpack_device__() == (2, 0)
    np.testing.assert_array_equal(np.from_dlpack(tensor, device="cpu"), array * 2)
    np.testing.assert_array_equal(np.asarray(tensor), array * 2)
    with pytest.raises(BufferError, match="only as a copy"):
        np.from_dlpack(tensor, device="cpu", copy=False)
    with pytest.raises((BufferError, RuntimeError), match="Unsupported device"):
        np.from_dlpack(tensor)
    with pytest.raises(ValueError, match="without a copy"):
        np.asarray(tensor, copy=False)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "complex64"])
def test_gpu_memory_is_shared_both_ways(dtype, gpu):
    source = Tensor(array := uniform((2, 3), dtype=named(dtype))) * 2
    address = source._value.base.address
    shared, copied = (tg.from_dlpack(Capsules(source, is_old=False), copy=copy) for copy in (False, True))
    assert shared._value.base.address == address != copied._value.base.address
    del source
    ops.ones((2, 3), dtype) * 3  # It would get the same memory, if that were free.
    for tensor in shared, copied:
        same_bits(tensor.asnumpy(), array + array)


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_a_strided_gpu_array_is_copied(dtype, gpu):
    array = (uniform((2, 3)) * (1 + 2j if dtype == "complex64" else 1)).astype(dtype)
    turned = Elsewhere((2, 0), Tensor(array) * 2, shape=(3, 2), strides=array.T.strides)
    same_bits(Tensor(turned).asnumpy(), array.T * 2)


def test_torch_shares_a_cards_memory(gpu):
    if is_emulating() or not (torch := pytest.importorskip("torch")).cuda.is_available():
        pytest.skip("needs a card, and PyTorch's CUDA build")
    theirs = torch.arange(6, device="cuda", dtype=torch.bfloat16).reshape(2, 3)
    assert torch.from_dlpack(tg.from_dlpack(theirs, copy=False)).data_ptr() == theirs.data_ptr()
    assert torch.from_dlpack(tg.from_dlpack(theirs.T) * 2).tolist() == (theirs.T * 2).tolist()


class Capsules:
    """Hands out a tensor's capsules, as another library would. An old one takes no options."""

    def __init__(self, tensor, is_old):
        self.tensor, self.is_old, self.__dlpack_device__ = tensor, is_old, tensor.__dlpack_device__

    def __dlpack__(self, **options):
        if self.is_old and options:
            raise TypeError("unexpected keyword argument")
        return self.tensor.__dlpack__(**options)


@pytest.mark.parametrize("is_old", [False, True])
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3)])
def test_bfloat16_round_trip_shares_memory(shape, is_old):
    array = uniform(shape, dtype=named("bfloat16"))
    back = tg.from_dlpack(Capsules(tg.from_dlpack(array, copy=False), is_old), copy=False).asnumpy()
    same_bits(back, array)
    assert np.shares_memory(back, array) == bool(array.size)


@pytest.mark.parametrize(
    ("options", "name", "offset"), [({}, b"dltensor", 20), ({"max_version": (1, 0)}, b"dltensor_versioned", 52)]
)
def test_a_bfloat16_capsule_has_the_code_that_dlpack_defines(options, name, offset):
    capsule = ops.ones(3, tg.bfloat16).__dlpack__(**options)
    address = _capsules._address_in(capsule, name)
    assert struct.unpack("=BBH", ctypes.string_at(address + offset, 4)) == (4, 16, 1)


def test_a_bfloat16_capsule_holds_its_memory_for_as_long_as_it_is_needed():
    array = np.ones(5, named("bfloat16"))
    is_alive, tensor = weakref.ref(array), Tensor.from_numpy(array)
    unused, back = tensor.__dlpack__(), tg.from_dlpack(Capsules(tensor, is_old=False))
    del array, tensor, unused
    gc.collect()
    assert is_alive() is not None
    check(back, np.ones(5), "bfloat16")
    del back
    gc.collect()
    assert is_alive() is None


def test_an_update_leaves_exported_bfloat16_memory_alone(mode):
    weight = Parameter(ops.ones(200_000, tg.bfloat16))
    step = Net(lambda: ops.assign_add(weight, 1).sum())
    for turn in range(4):
        lent = _capsules.array_from(weight)
        step()
        check(Tensor(lent), np.full(200_000, 1 + turn), "bfloat16")


def test_bfloat16_has_no_cuda_interface(gpu):
    tensor = ops.ones(4, tg.bfloat16) * 2
    with pytest.raises(TypeError, match=r"no type string for bfloat16; export tensor.float\(\)"):
        _ = tensor.__cuda_array_interface__
    with pytest.raises(TypeError, match="no type string for bfloat16, so convert"):
        Tensor(Elsewhere((2, 0), tensor.half(), typestr="<V2"))


# These run apart, so that the other tests' process gets neither library's threads.
CHECKS = f"""
import numpy as np, pytest, tensorgraph as tg
for dtype in {DTYPES}:
    for shape in (), (0, 3), (2, 3):
        array = np.full(shape, 1, dtype)
        theirs = library.from_dlpack(tg.Tensor(array))
        for back in theirs, tg.from_dlpack(theirs), tg.Tensor(theirs):
            np.testing.assert_array_equal(np.asarray(back), array, strict=True)
large = tg.Tensor(np.ones((256, 256)))
theirs = library.from_dlpack(large)
assert address(theirs) == large.asnumpy().ctypes.data == tg.from_dlpack(theirs).asnumpy().ctypes.data
assert tg.from_dlpack(library.arange(6).reshape(2, 3).T).tolist() == [[0, 3], [1, 4], [2, 5]]
narrow = tg.Tensor(np.arange(256 * 256).reshape(256, 256), tg.bfloat16)
theirs = library.from_dlpack(narrow)
assert theirs.dtype == library.bfloat16 and theirs.tolist() == narrow.tolist() == tg.Tensor(theirs).tolist()
assert address(theirs) == narrow.asnumpy().ctypes.data == tg.from_dlpack(theirs).asnumpy().ctypes.data
assert tg.from_dlpack(theirs.T).dtype == tg.bfloat16 and tg.from_dlpack(theirs.T).tolist() == narrow.T.tolist()
with pytest.raises(TypeError, match="float8_e5m2 is not supported"):
    tg.from_dlpack(library.zeros(2, dtype=library.float8_e5m2))
"""
LIBRARIES = {
    "torch": "import torch as library; address = library.Tensor.data_ptr",
    "jax": "import jax.numpy as library; address = lambda x: x.unsafe_buffer_pointer()",
}


@pytest.mark.parametrize("name", LIBRARIES)
def test_other_libraries(name):
    if not importlib.util.find_spec(name):
        pytest.skip(f"{name} is not installed")
    code = LIBRARIES[name] + CHECKS + "print('done')"
    assert run_python(code=code, JAX_ENABLE_X64=1, JAX_PLATFORMS="cpu") == "done"
