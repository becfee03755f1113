"""Complex tensors against NumPy in complex128, and their gradients against finite differences."""

import pickle

import numpy as np
import pytest
from helpers import Net, counting, finite_differences, uniform

import tensorgraph as tg
from tensorgraph import Tensor, nn, ops, scipy

INDEX = np.array([2, 0, 2, 1])


def numbers(shape, dtype="complex128", seed=0):
    real, imag = uniform((2, *shape), dtype="float64", seed=seed)
    return (real + 1j * imag).astype(dtype)


def close(got, want, dtype):
    """Compare each element by its distance, since one part may be far smaller than the other."""
    assert (got.shape, got.asnumpy().dtype) == (np.shape(want), dtype)
    tolerance = 1e-13 if dtype in ("float64", "complex128") else 4e-6
    np.testing.assert_allclose(got.asnumpy(), want, rtol=tolerance, atol=tolerance)


def assigned(z, w):
    z = z * 1
    z[1:, ::2] = w[:2, ::2]
    z[INDEX[1:3]] = 2j
    return z


def same_for_both(function):
    return function, function


# Each has our form and NumPy's, of two (3, 4) matrices.
CASES = {
    **{
        name: (lambda z, w, name=name: getattr(ops, name)(z), lambda z, w, name=name: getattr(np, name)(z))
        for name in "exp expm1 log log1p log2 log10 sqrt sin cos tan sinh cosh tanh atanh conj real imag angle".split()
    },
    "abs": same_for_both(lambda z, w: abs(z)),
    "arithmetic": same_for_both(lambda z, w: (z * w - 2) / (w + 0.5j) + 3 / z - (-w) * abs(z)),
    "power": same_for_both(lambda z, w: z**w + z**2 + w**-0.5 + 2**z),
    "sigmoid": (lambda z, w: ops.sigmoid(z), lambda z, w: 1 / (1 + np.exp(-z))),
    "sign": (lambda z, w: ops.sgn(z), lambda z, w: z / abs(z)),
    "polar": (lambda z, w: ops.polar(z.real(), w.imag()), lambda z, w: z.real * np.exp(1j * w.imag)),
    "pairs": (lambda z, w: ops.view_as_real(z * w), lambda z, w: (z * w).view(np.float64).reshape(3, 4, 2)),
    "choice": (lambda z, w: ops.where(z.real() > 0, z, 1j * w), lambda z, w: np.where(z.real > 0, z, 1j * w)),
    "sums": same_for_both(lambda z, w: (z * w).sum(0) + z.mean() + w.cumsum(1)),
    "products": same_for_both(lambda z, w: z.prod(0) + w.cumprod(1)),
    "variance": same_for_both(lambda z, w: z.var(1) + w.std()),
    "norm": (lambda z, w: ops.norm(z) + ops.norm(w, 1), lambda z, w: np.linalg.norm(z) + np.linalg.norm(w, 1)),
    "matmul": (lambda z, w: z @ w.mH, lambda z, w: z @ w.conj().T),
    "vecdot": (ops.vecdot, np.vecdot),
    "einsum": (lambda z, w: ops.einsum("ij,kj->ik", z, w), lambda z, w: z @ w.T),
    "moves": (
        lambda z, w: ops.pad(ops.cat([z.T, w.reshape(4, 3)[::-1]])[INDEX], (1, 0), value=1j),
        lambda z, w: np.pad(np.vstack([z.T, w.reshape(4, 3)[::-1]])[INDEX], [(0, 0), (1, 0)], constant_values=1j),
    ),
    "writes": same_for_both(assigned),
    "inverse": (lambda z, w: ops.inverse(z[:, 1:]), lambda z, w: np.linalg.inv(z[:, 1:])),
    "solve": (lambda z, w: ops.matrix_solve(z[:, 1:], w), lambda z, w: np.linalg.solve(z[:, 1:], w)),
}


def all_cases(z, w):
    return [ours(z, w) for ours, _ in CASES.values()]


def check_all(dtype):
    arrays = numbers((3, 4), dtype), numbers((3, 4), dtype, seed=1)
    for got, (name, (_, theirs)) in zip(Net(all_cases)(*map(Tensor, arrays)), CASES.items(), strict=True):
        want = theirs(*(x.astype(np.complex128) for x in arrays))
        try:
            close(got, want, np.dtype(dtype) if np.iscomplexobj(want) else arrays[0].real.dtype)
        except AssertionError as error:
            raise AssertionError(name) from error


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_values_in_numpy(dtype):
    check_all(dtype)


def test_values_in_kernels(graph_mode, device):
    check_all("complex128" if device == "CPU" else "complex64")


def differences(function, arrays):
    """Return the slopes along the real parts, plus i times those along any imaginary parts."""

    def joined(parts):
        return [part.view(array.dtype) for part, array in zip(parts, arrays, strict=True)]

    return joined(finite_differences(lambda *parts: function(*joined(parts)), [x.view(np.float64) for x in arrays]))


def check_gradient(ours, theirs, arrays):
    weights = numbers(np.shape(theirs(*arrays)), seed=2)
    got = ops.GradOperation(get_all=True)(Net(lambda *xs: (ours(*xs) * Tensor(weights)).real()))(*map(Tensor, arrays))
    wanted = differences(lambda *xs: (theirs(*xs) * weights).real.sum(), arrays)
    for one, other, array in zip(got, wanted, arrays, strict=True):
        assert one.asnumpy().dtype == array.dtype
        np.testing.assert_allclose(one.asnumpy(), other, 1e-6, 1e-6)


@pytest.mark.parametrize("name", CASES)
def test_gradient(name):
    check_gradient(*CASES[name], [numbers((3, 4)), numbers((3, 4), seed=1)])


def test_compiled_gradient_and_tangent(graph_mode):
    def function(module, z, x):
        return module.exp(z * x) @ z.T / (z[:, :3] + 3)

    z, x, direction = numbers((3, 4)), uniform((4,), dtype="float64"), numbers((3, 4), seed=3)
    check_gradient(lambda *xs: function(ops, *xs), lambda *xs: function(np, *xs), [z, x])
    _, tangent = tg.jvp(lambda z: function(ops, z, Tensor(x)), Tensor(z), Tensor(direction))
    want = (function(np, z + 1e-6 * direction, x) - function(np, z - 1e-6 * direction, x)) / 2e-6
    np.testing.assert_allclose(tangent.asnumpy(), want, rtol=1e-7)


def test_ends_of_the_range_and_the_branch_cut(graph_mode):
    z = np.array([0, -4, complex(-4, -0.0), 1e30 + 1e30j, 1e-30j - 1e-30, 200 + 1j, 1e-9 + 1e-9j], np.complex64)
    got = Net(lambda z: (z.sqrt(), z.log(), z.tanh(), abs(z), z[1:] / z[1:].conj(), z**0, z[-1].log1p()))(Tensor(z))
    z = z.astype(np.complex128)
    with np.errstate(all="ignore"):
        want = np.sqrt(z), np.log(z), np.tanh(z), abs(z), z[1:] / z[1:].conj(), z**0, np.log1p(z[-1])
    for one, other in zip(got, want, strict=True):
        np.testing.assert_allclose(one.asnumpy(), other, rtol=1e-6)


def test_a_chain_is_one_kernel_for_any_size(graph_mode, device):
    net = Net(lambda z, turn: z * ops.polar(1.0, turn) + 1j)
    for rows in (5, 9, 7):
        z, turn = numbers((rows, 37), "complex64"), uniform((37,))
        with counting() as counts:
            close(net(Tensor(z), Tensor(turn)), z.astype(complex) * np.exp(1j * turn.astype(float)) + 1j, "complex64")
        assert counts["launches"] <= 2  # The turns may be stored.


def test_a_loop_carries_them_and_a_parameter_holds_them(graph_mode, tmp_path):
    class Orbit(nn.Cell):
        def __init__(self):
            super().__init__()
            self.z = tg.Parameter(Tensor(numbers((5,)) / 4), name="z")

        def construct(self):
            ops.assign(self.z, ops.ForiLoop()(0, 3, lambda _, z: z * z + 0.1j, self.z))

    net, want = Orbit(), numbers((5,)) / 4
    for _ in range(6):
        want = want * want + 0.1j
    net(), net()
    tg.save_checkpoint(net, str(tmp_path / "z.ckpt"))
    for got in (net.z, tg.load_checkpoint(str(tmp_path / "z.ckpt"))["z"], pickle.loads(pickle.dumps(net.z))):
        close(got, want, "complex128")


def test_debugging_tools():
    def function(x, y):
        return ops.fft(ops.Complex()(x, y).exp() * 1j)

    arguments = [Tensor(uniform((4,), seed=seed)) for seed in (0, 1)]
    assert tg.debug.compare_modes(function, *arguments) is None
    assert tg.debug.gradcheck(function, *arguments)
    with pytest.raises(FloatingPointError), tg.debug.detect_nan():
        function(*arguments) * 0 / 0


def test_log1p_near_zero(mode):
    z = np.complex64(3e-7 + 1e-7j)
    np.testing.assert_allclose(Net(ops.log1p)(Tensor(z)).asnumpy(), z - z * z / 2, 1e-6)


def test_promotion():
    z, x = Tensor([1 + 2j], tg.complex64), Tensor([3.0], tg.float64)
    results = Tensor(1j), x.float() * 1j, x * 1j, x.int() + z, z * x, z * 2.5, z.astype(tg.float32), z.bool()
    names = "Complex128 Complex64 Complex128 Complex64 Complex128 Complex64 Float32 Bool"
    assert [str(each.dtype) for each in results] == names.split()
    assert [complex(each) for each in results] == [1j, 3j, 3j, 4 + 2j, 3 + 6j, 2.5 + 5j, 1, 1]


@pytest.mark.parametrize(
    "function",
    [ops.floor, ops.round, ops.erf, ops.relu, ops.softmax, ops.sort, ops.argmax, ops.asin, ops.det, lambda z: z < z],
)
def test_what_has_no_meaning_is_refused(function):
    with pytest.raises(TypeError, match="complex"):
        function(Tensor(numbers((2, 2))))


def test_no_write_loses_an_imaginary_part():
    x = ops.zeros(2)
    for value in (1j, Tensor(1j)):
        with pytest.raises(TypeError, match="needs real numbers"):
            x[0] = value


TRANSFORMS = [
    (name + ending, arguments)
    for name in ("fft", "ifft", "rfft", "irfft")
    for ending, arguments in [("", ()), ("", (5, 0, "ortho")), ("2", ((2, 7), (2, 0), "forward")), ("n", ())]
] + [(name, arguments) for name in ("hfft", "ihfft") for arguments in [(), (5, 1, "forward")]]


@pytest.mark.parametrize(("name", "arguments"), TRANSFORMS)
def test_fourier_transform(name, arguments):
    x = numbers((3, 2, 4)).real.copy() if name.startswith(("r", "ih")) else numbers((3, 2, 4))
    want = getattr(np.fft, name)(x, *arguments)
    close(getattr(ops, name)(Tensor(x), *arguments), want, want.dtype)
    close(getattr(tg.numpy.fft, name)(Tensor(x), *arguments), want, want.dtype)
    check_gradient(lambda x: getattr(ops, name)(x, *arguments), lambda x: getattr(np.fft, name)(x, *arguments), [x])


def test_spectrum_is_the_sum_that_defines_it(mode, device):
    net = Net(tg.vmap(lambda x: ops.fftshift(ops.fft(x))))
    for length in (5, 8, 7):
        x, cycles = uniform((2, length)), np.arange(length) - length // 2
        close(net(Tensor(x)), x @ np.exp(-2j * np.pi * np.outer(range(length), cycles) / length), "complex64")


def test_frequencies_and_shifts():
    for n in (4, 5):
        close(ops.fftfreq(n, 0.1), np.fft.fftfreq(n, 0.1), "float32")
        close(ops.rfftfreq(n, 0.1, tg.float64), np.fft.rfftfreq(n, 0.1), "float64")
        close(ops.ifftshift(Tensor(numbers((n, 3))), 0), np.fft.ifftshift(numbers((n, 3)), 0), "complex128")


def test_fft_with_size():
    x = uniform((2, 3, 5))
    half = ops.FFTWithSize(2, False, True, "ortho")(Tensor(x))
    close(half, np.fft.rfft2(x.astype(float), norm="ortho"), "complex64")
    close(ops.FFTWithSize(2, True, True, "ortho", signal_sizes=(3, 5))(half), x, "float32")
    close(ops.FFTWithSize(1, True, True, onesided=False)(ops.fft(Tensor(x))), x, "float32")


def test_stft():
    def theirs(x, window):
        frames = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0), (3, 3)], "reflect"), 6, -1)[:, ::2]
        return np.fft.rfft(frames * np.pad(window, (1, 2))).swapaxes(1, 2) / 6**0.5

    def ours(x, window, return_complex=True):
        return ops.stft(x, 6, 2, 3, window, normalized=True, return_complex=return_complex)

    arrays = uniform((2, 11), dtype="float64"), uniform((3,), dtype="float64")
    want = theirs(*arrays)
    close(ours(*map(Tensor, arrays)), want, "complex128")
    close(ours(*map(Tensor, arrays), None), np.stack([want.real, want.imag], -1), "float64")
    check_gradient(ours, theirs, arrays)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda z: ops.rfft(z), TypeError, "rfft: needs a real signal"),
        (lambda z: ops.ifft2(z, (2, 0)), ValueError, "ifft2: .* positive length"),
        (lambda z: ops.fft(z, norm="none"), ValueError, "norm"),
        (lambda z: ops.stft(z, 8, center=False), ValueError, "does not fit"),
        (lambda z: scipy.linalg.eigh(z, z), NotImplementedError, "b must be None"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call(Tensor(numbers((2, 2))))


@pytest.mark.parametrize("is_real", [True, False])
@pytest.mark.parametrize("decompose", [ops.eig, scipy.linalg.eigh])
def test_eigenvectors(decompose, is_real):
    def joined(a):
        values, vectors = decompose(a)
        return ops.cat([values[:, None], vectors], 1)

    a = numbers((2, 4, 4)).real.copy() if is_real else numbers((2, 4, 4))
    below = np.tril(a, -1)
    matrix = a if decompose is ops.eig else below + below.conj().swapaxes(1, 2) + a.real * np.eye(4)
    values, vectors = (x.asnumpy() for x in decompose(Tensor(a)))
    np.testing.assert_allclose((vectors * values[:, None]) @ np.linalg.inv(vectors), matrix, atol=1e-12)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1)
    check_gradient(joined, lambda a: joined(Tensor(a)).asnumpy(), [a])
