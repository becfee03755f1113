"""Derive the coefficients in kernels/polynomials.py, and print that file's tables. Needs mpmath.

Each is a weighted least-squares fit at Chebyshev points, reweighted until the error is nearly level
(Lawson's method).
"""

import mpmath as mp
import numpy as np

mp.mp.dps = 60


def fit(function, weight, low, high, terms):
    """Return the coefficients, lowest power first, that minimize the largest weighted error."""
    count = 6 * terms
    points = [(low + high) / 2 + (high - low) / 2 * mp.cos(mp.pi * (k + 0.5) / count) for k in range(count)]
    rows = [[weight(x) * x**power for power in range(terms)] for x in points]
    targets = [weight(x) * function(x) for x in points]
    emphasis = [mp.mpf(1)] * count
    for _ in range(12):
        weighted = mp.matrix([[share * entry for entry in row] for share, row in zip(emphasis, rows, strict=True)]).T
        solution = mp.lu_solve(weighted * mp.matrix(rows), weighted * mp.matrix(targets))
        errors = mp.matrix(rows) * solution - mp.matrix(targets)
        largest = max(map(abs, errors))
        emphasis = [share * abs(error) / largest for share, error in zip(emphasis, errors, strict=True)]
    return list(solution)


def of_square(function):
    """Restate a function of x as one of x squared."""
    return lambda square: function(mp.sqrt(square))


QUARTER_TURN = (mp.pi / 4 * 1.02) ** 2

# name: (function, weight of its error, low, {dtype: (high, terms)})
FITS = {
    "EXPM1": (
        lambda r: (mp.expm1(r) - r) / r**2,
        abs,
        mp.mpf(-0.348),
        {"float32": (0.348, 5), "float64": (0.348, 11)},
    ),
    "LOG": (
        of_square(lambda s: 2 * (mp.atanh(s) - s) / s**3),
        abs,
        mp.mpf(0),
        {"float32": (0.0295, 3), "float64": (0.0295, 7)},
    ),
    "SIN": (
        of_square(lambda r: (mp.sin(r) - r) / r**3),
        abs,
        mp.mpf(0),
        {"float32": (QUARTER_TURN, 3), "float64": (QUARTER_TURN, 6)},
    ),
    "COS": (
        of_square(lambda r: (mp.cos(r) - 1) / r**2),
        abs,
        mp.mpf(0),
        {"float32": (QUARTER_TURN, 4), "float64": (QUARTER_TURN, 7)},
    ),
    "ERF": (
        of_square(lambda x: mp.erf(x) / x - 1),
        lambda square: 1,
        mp.mpf(0),
        {"float32": (1, 7), "float64": (1, 12)},
    ),
    "ERF_TAIL": (
        lambda u: mp.log(mp.erfc(u + 1)),
        lambda u: mp.erfc(u + 1) + mp.mpf(10) ** -14,
        mp.mpf(0),
        {"float32": (3, 7), "float64": (5, 18)},
    ),
}

if __name__ == "__main__":
    for name, (function, weight, low, sizes) in FITS.items():
        print(f"{name} = {{")
        for dtype, (high, terms) in sizes.items():
            numbers = [str(np.dtype(dtype).type(float(c))) for c in fit(function, weight, low, mp.mpf(high), terms)]
            print(f"    {dtype.upper()}: (")
            for start in range(0, terms, 4):
                print("        " + ", ".join(numbers[start : start + 4]) + ",")
            print("    ),")
        print("}")
