"""As much of tensorgraph's API as the sequences of views use, on NumPy's own views.

The arrays are complex, which gives gradients without any rules: for a polynomial f and a tiny h, the imaginary part of
f(x + ih) is h f'(x).
"""

import types

import numpy as np

from .prelude import attempt, whole_numbers

STEP = 2.0**-60
UNKNOWN = object()  # Agrees with any value.


class Cell:
    def __call__(self, *arguments):
        return self.construct(*arguments)


def unwrapped(value):
    """Return a number, or a copy of an array, so that a write reads all of it first."""
    return value.array.copy() if isinstance(value, Array) else value


class Array:
    def __init__(self, reference, array, is_parameter=False):
        self.reference, self.array, self.is_parameter = reference, array, is_parameter

    def asnumpy(self):
        return self.array.real.astype(self.reference.dtype)

    def computed(self, array):
        return Array(self.reference, np.array(array, order="C"))

    def moved(self, array):
        return Array(self.reference, array, self.is_parameter) if self.reference.has_views else self.computed(array)

    def __getitem__(self, index):
        index = index if isinstance(index, tuple) else (index,)
        return self.moved(self.array[index if ... in index else (*index, ...)])  # With `...`, an element is a view too.

    def __setitem__(self, index, value):
        value = unwrapped(value)
        if np.ndim(value) > np.ndim(self.array[index]):
            raise ValueError("the value has too many axes")
        self.array[index] = np.real(value) if self.is_parameter else value  # No gradient passes such a write.

    @property
    def T(self):  # noqa: N802
        return self.moved(self.array.T)

    def swapaxes(self, one, other):
        return self.moved(self.array.swapaxes(one, other))

    def permute(self, *order):
        return self.moved(self.array.transpose(order))

    def view(self, *shape):
        if not self.array.flags.c_contiguous:
            raise ValueError("NumPy may copy here")
        return self.moved(self.array.reshape(shape))

    def copy(self):
        return self.computed(self.array)

    def sum(self, axis=None):
        if axis is not None and not self.array.ndim:
            raise ValueError("there is no axis")
        return self.computed(self.array.sum(axis))

    def __add__(self, other):
        return self.computed(self.array + unwrapped(other))

    def __sub__(self, other):
        return self.computed(self.array - unwrapped(other))

    def __mul__(self, other):
        return self.computed(self.array * unwrapped(other))

    def copy_(self, value):
        self[...] = value

    fill_ = copy_

    def zero_(self):
        self[...] = 0

    def add_(self, other):
        self[...] = self + other

    def sub_(self, other):
        self[...] = self - other

    def mul_(self, other):
        self[...] = self * other


class Reference:
    """One run of a sequence."""

    def __init__(self, has_views, dtype):
        self.has_views, self.dtype = has_views, dtype

    def data(self, shape, seed):
        return Array(self, whole_numbers(shape, seed).astype(complex))

    def value_and_grad(self, function, position, weights=None):
        net = getattr(function, "__self__", function)

        def differentiated(*arguments):
            x = arguments[position].array
            written = [x, *(tensor.array for tensor in vars(net).values())]
            before, gradient = [array.copy() for array in written], np.zeros_like(x)
            for index in np.ndindex(x.shape):
                x[index] += STEP * 1j
                gradient[index] = function(*arguments).array.imag / STEP
                for array, old in zip(written, before, strict=True):
                    array[...] = old
            gradient = Array(self, gradient)
            return function(*arguments), (gradient, UNKNOWN) if weights else gradient

        return differentiated

    def names(self):
        return {
            "Parameter": lambda tensor: Array(self, tensor.array.copy(), is_parameter=True),
            "attempt": attempt,
            "data": self.data,
            "jit": lambda function: function,
            "nn": types.SimpleNamespace(Cell=Cell),
            "value_and_grad": self.value_and_grad,
        }
