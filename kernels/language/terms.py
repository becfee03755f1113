"""Polynomials with integer coefficients, in variables that are known by their numbers."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

Monomial: TypeAlias = tuple[int, ...]  # Its variables in ascending order. A square has its variable twice.
Terms: TypeAlias = Mapping[Monomial, int]  # No coefficient is 0.


def of_number(number: int) -> Terms:
    """Return a constant polynomial."""
    return {(): number} if number else {}


def is_constant(terms: Terms) -> bool:
    """Tell whether a polynomial has no variable."""
    return not any(terms)


def add(first: Terms, second: Terms, factor: int = 1) -> Terms:
    """Return first + factor * second."""
    total = dict(first)
    for monomial, coefficient in second.items():
        if result := total.get(monomial, 0) + factor * coefficient:
            total[monomial] = result
        else:
            total.pop(monomial, None)
    return total


def multiply(first: Terms, second: Terms) -> Terms:
    """Return the product."""
    total: dict[Monomial, int] = {}
    for ours, our_coefficient in first.items():
        for theirs, their_coefficient in second.items():
            monomial = tuple(sorted(ours + theirs)) if ours and theirs else ours or theirs
            total[monomial] = total.get(monomial, 0) + our_coefficient * their_coefficient
    return {monomial: coefficient for monomial, coefficient in total.items() if coefficient}


def leading(terms: Terms) -> Monomial:
    """Return the monomial of the highest degree, and of those the one with the latest variables."""
    return max(terms, key=lambda monomial: (len(monomial), monomial[::-1]))


def divide(dividend: Terms, divisor: Terms) -> Terms | None:
    """Return the polynomial that gives the dividend when it is multiplied by the divisor, if there is one."""
    lead, quotient = leading(divisor), {}
    while dividend:
        rest = list(highest := leading(dividend))
        for variable in lead:
            if variable not in rest:
                return None
            rest.remove(variable)
        coefficient, leftover = divmod(dividend[highest], divisor[lead])
        if leftover:
            return None
        quotient[tuple(rest)] = coefficient
        dividend = add(dividend, multiply({tuple(rest): coefficient}, divisor), -1)
    return quotient


def substitute(terms: Terms, replacements: Mapping[int, Terms]) -> Terms:
    """Put polynomials in the places of some variables."""
    total: Terms = {}
    for monomial, coefficient in terms.items():
        product: Terms = {tuple(variable for variable in monomial if variable not in replacements): coefficient}
        for variable in monomial:
            if variable in replacements:
                product = multiply(product, replacements[variable])
        total = add(total, product)
    return total


def evaluate(terms: Terms, values: Sequence[Any]) -> Any:
    """Return a polynomial's value, given each variable's."""
    return sum(math.prod(map(values.__getitem__, monomial), start=factor) for monomial, factor in terms.items())


def text_of(terms: Terms, name_of: Callable[[int], str]) -> str:
    """Return a polynomial as a Python expression."""
    parts = [
        "*".join([str(abs(factor))] * (abs(factor) != 1 or not monomial) + [*map(name_of, monomial)])
        if factor > 0
        else "-" + text_of({monomial: -factor}, name_of)
        for monomial, factor in sorted(terms.items(), key=lambda term: (term[1] < 0, -len(term[0]), term[0]))
    ]
    return " + ".join(parts).replace("+ -", "- ") or "0"
