"""A size does what an int does, for every value that its guards let through."""

import operator
import random

import pytest

from tensorgraph.kernels.language.sizes import exact_quotient, larger, new_size, smaller, terms_of
from tensorgraph.kernels.language.symbols import Symbols

STEPS = [
    *(operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod, min, max, smaller, larger),
    lambda x, y: x if x == y else -(-x // 4),
    lambda x, y: abs(x) if x % 2 else y,
    lambda x, y: x * y if x * 2 != y else operator.index(x),
]


def outcome(seed, numbers):
    chooser, numbers = random.Random(seed), [*numbers, 2, 3, -1]
    for _ in range(6):
        step, operands = chooser.choice(STEPS), chooser.choices(numbers, k=2)
        try:
            numbers.append(step(*operands))
        except ZeroDivisionError:
            numbers.append(7)
    return numbers


def test_a_computation_holds_wherever_its_guards_do():
    reused = 0
    for seed in range(400):
        chooser, symbols = random.Random(-seed), Symbols()
        first = [chooser.randint(-3, 9) for _ in range(3)]
        traced = outcome(seed, [new_size(symbols, "n", value) for value in first])
        function = symbols.function_for(list(map(terms_of, traced)), checks=True)
        assert function(first) == outcome(seed, first)
        for _ in range(20):
            values = [chooser.randint(-3, 9) for _ in range(3)]
            if (found := function(values)) is not None:
                assert found == outcome(seed, values)
                reused += 1
    assert reused > 2000


@pytest.mark.parametrize("value", [6, 8])
def test_a_quotient_is_exact_only_if_it_always_is(value):
    symbols = Symbols()
    n, m = new_size(symbols, "n", value, 2), new_size(symbols, "m", 2, 2)
    assert terms_of(exact_quotient(n * n * m - m, n + 1)) == terms_of(n * m - m)
    assert exact_quotient(n, m) is None and exact_quotient(n, 2) is None
    assert n % 2 == 0 and terms_of(exact_quotient(n, 2)) == terms_of(n // 2)
