"""Measure the largest error of the vector elementary functions over every float32, against the C library in float64."""

import math
import sys

import numba
import numpy as np

import tensorgraph as tg

CHUNK = 1 << 24
LIMIT = 4


def largest_error(name):
    ours, exact = tg.jit(getattr(tg.ops, name)), getattr(math, name)

    @numba.njit(parallel=True, error_model="numpy")
    def errors(inputs, results):
        worst = 0.0
        for number in numba.prange(len(inputs)):
            got, want = results[number], exact(np.float64(inputs[number]))
            nearest = np.float32(want)
            if np.isfinite(nearest) and np.isfinite(got):
                error = abs(got - want) / max(math.ldexp(1.0, math.frexp(want)[1] - 24) * (want != 0), 2.0**-149)
            else:
                error = 0.0 if got == nearest or (np.isnan(got) and np.isnan(nearest)) else np.inf
            worst = max(worst, error)
        return worst

    chunks = ((np.arange(CHUNK, dtype=np.uint32) + start).view(np.float32) for start in range(0, 1 << 32, CHUNK))
    return max(errors(chunk, ours(tg.Tensor.from_numpy(chunk)).asnumpy()) for chunk in chunks)


if __name__ == "__main__":
    worst = 0.0
    for name in sys.argv[1:] or ("exp", "expm1", "log", "log1p", "tanh", "erf", "sin", "cos"):
        error = largest_error(name)
        worst = max(worst, error)
        print(f"{name:<6} {error:.2f} ulp", flush=True)
    sys.exit(worst > LIMIT)
