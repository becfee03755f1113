"""The variables that sizes are made of, and the guards under which what was decided about them holds."""

from __future__ import annotations

import math
import operator
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from . import terms as t
from .terms import Terms

QUOTIENT, MINIMUM, MAXIMUM = "({}) // ({})", "min({}, {})", "max({}, {})"
_OPERATIONS: dict[str, Callable[[int, int], int]] = {QUOTIENT: operator.floordiv, MINIMUM: min, MAXIMUM: max}
_RELATIONS = {">=": operator.ge, "!=": operator.ne}


class Variable(NamedTuple):
    """A number that each call supplies, or one that is derived from two polynomials in earlier variables."""

    name: str  # For a derived one, its operation.
    operands: tuple[Terms, ...] = ()


class Condition(NamedTuple):
    """A guard: how a polynomial compares with 0, and where that was first relied on."""

    terms: Terms
    relation: str
    place: Any


class Symbols:
    """The variables of one trace or one schedule, with their present values.

    An equation that turns out true is solved for one variable, which is replaced from then on. So two sizes that have
    once compared equal are the same polynomial.
    """

    def __init__(self, locate: Callable[[], Any] = lambda: None) -> None:
        self.variables: list[Variable] = []
        self.values: list[int] = []
        self.guards: dict[Hashable, Condition] = {}
        self.replacements: dict[int, Terms] = {}
        self.pins: dict[int, Any] = {}  # Where each supplied variable was tied to its value.
        self.is_open = True  # Once it is closed, a size that is left over is just its value.
        self.float_step: Callable[..., Any] | None = None  # Does arithmetic whose result is no int.
        self._locate = locate
        self._least: dict[int, int] = {}
        self._derived: dict[Hashable, int] = {}

    def supplied(self, name: str, value: int, least: int | None = None) -> Terms:
        """Return a new variable. The supplied ones come before all that are derived."""
        self.variables.append(Variable(name))
        self.values.append(value)
        terms: Terms = {(len(self.values) - 1,): 1}
        if least is not None:
            self.is_at_least_zero(t.add(terms, t.of_number(-least)), value - least)
        return terms

    def derived(self, operation: str, first: Terms, second: Terms) -> Terms:
        """Return the variable for an operation whose result is no polynomial."""
        key = operation, frozenset(first.items()), frozenset(second.items())
        if key not in self._derived:
            number = self._derived[key] = len(self.values)
            self.variables.append(Variable(operation, (first, second)))
            self.values.append(_OPERATIONS[operation](t.evaluate(first, self.values), t.evaluate(second, self.values)))
            ours, theirs = self.least_of(first), self.least_of(second)
            if operation == QUOTIENT and ours >= 0 and theirs > 0:
                self._least[number] = int(ours // theirs) if t.is_constant(second) else 0
            elif operation != QUOTIENT and (least := (min if operation == MINIMUM else max)(ours, theirs)) >= 0:
                self._least[number] = int(least)
        return t.substitute({(self._derived[key],): 1}, self.replacements)

    def least_of(self, terms: Terms) -> float:
        """Return a number that a polynomial is known not to fall below."""
        least = self._least_by_terms(terms)
        if least > 0 or t.is_constant(terms) or any(len(monomial) > 1 for monomial in terms):
            return least
        # A quotient times its divisor lies just below its dividend. That settles most questions about strides.
        name, operands = self.variables[variable := max(terms)[0]]
        if name != QUOTIENT or not t.is_constant(operands[1]):
            return least
        factor, divisor = terms[(variable,)], operands[1][()]
        dividend = t.add(operands[0], t.of_number(1 - divisor if factor > 0 else 0))
        scaled = self.least_of(t.add(t.multiply(t.add(terms, {(variable,): -factor}), operands[1]), dividend, factor))
        return least if scaled == -math.inf else max(least, -(-scaled // divisor))

    def _least_by_terms(self, terms: Terms) -> float:
        total = 0
        for monomial, coefficient in terms.items():
            bounds = [self._least.get(variable, -1) for variable in monomial]
            if monomial and (coefficient < 0 or min(bounds) < 0):
                return -math.inf
            total += coefficient * math.prod(bounds)
        return total

    # Each of these gets a polynomial and its present value. It answers by that value, and leaves a guard.

    def is_at_least_zero(self, terms: Terms, value: int) -> bool:
        """Tell whether a polynomial is not negative."""
        holding = terms if value >= 0 else t.add(t.of_number(-1), terms, -1)
        if self.least_of(holding) < 0:
            self._guard(holding, ">=")
            (monomial, factor), *others = ((each, factor) for each, factor in holding.items() if each)
            if not others and len(monomial) == 1 and factor > 0:
                self._least[monomial[0]] = -(holding.get((), 0) // factor)
        return value >= 0

    def is_zero(self, terms: Terms, value: int) -> bool:
        """Tell whether a polynomial is 0."""
        if not value:
            self._solve(terms)
        elif not t.is_constant(terms):
            magnitude = terms if value > 0 else t.add({}, terms, -1)
            if (least := self.least_of(magnitude)) == 0:  # A bound says the same, and also settles later questions.
                self.is_at_least_zero(t.add(magnitude, t.of_number(-1)), abs(value) - 1)
            elif least < 0:
                self._guard(magnitude, "!=")
        return not value

    def _guard(self, terms: Terms, relation: str) -> None:
        if (key := (frozenset(terms.items()), relation)) not in self.guards:
            self.guards[key] = Condition(terms, relation, self._locate())

    def _solve(self, terms: Terms) -> None:
        """Replace variables until a polynomial, whose present value is 0, has vanished."""
        while terms:
            terms = self._without_factors(terms)
            uses = [variable for monomial in terms for variable in monomial]
            linear = [variable for variable in uses if uses.count(variable) == 1 and terms.get((variable,)) in (1, -1)]
            if linear:
                variable = max(linear)
                solution = t.add({(variable,): 1}, terms, -terms[(variable,)])
            else:
                variable = max(uses)
                solution = t.of_number(self.values[variable])
            self._replace(variable, solution)
            terms = t.substitute(terms, {variable: solution})

    def _without_factors(self, terms: Terms) -> Terms:
        """Divide an equation by the common factor of its coefficients, and by the positive variables in every term."""
        terms = t.divide(terms, t.of_number(math.gcd(*terms.values()))) or terms
        for variable in next(iter(terms)):
            if self._least.get(variable, 0) > 0:
                terms = t.divide(terms, {(variable,): 1}) or terms
        return terms

    def _replace(self, variable: int, solution: Terms) -> None:
        self._guard(t.add({(variable,): 1}, solution, -1), "==")
        if t.is_constant(solution):
            for source in self._needed_for([{(variable,): 1}]):
                if not self.variables[source].operands:
                    self.pins.setdefault(source, self._locate())
        change = {variable: solution}
        self.replacements = {old: t.substitute(new, change) for old, new in self.replacements.items()} | change

    def _needed_for(self, polynomials: Iterable[Terms]) -> list[int]:
        """Return the variables of some polynomials, and those that they are derived from, in order."""
        needed = {variable for terms in polynomials for monomial in terms for variable in monomial}
        for number in reversed(range(len(self.variables))):
            if number in needed:
                needed.update(v for terms in self.variables[number].operands for monomial in terms for v in monomial)
        return sorted(needed)

    # Work that is stored, such as a plan, has relied on the facts at its start, and has added some of its own.

    def facts(self) -> Any:
        """Return all that is known of the variables, but for their names and values."""
        derived = [variable for variable in self.variables if variable.operands]
        return len(self.variables), derived, [(guard.terms, guard.relation) for guard in self.guards.values()]

    def mark(self) -> tuple[int, int]:
        """Return a point for `since`."""
        return len(self.variables), len(self.guards)

    def since(self, mark: tuple[int, int]) -> tuple[list[Variable], list[Condition]] | None:
        """Return the variables and guards that came after a mark; or None if a variable has been replaced since."""
        guards = list(self.guards.values())[mark[1] :]
        return None if any(guard.relation == "==" for guard in guards) else (self.variables[mark[0] :], guards)

    def adopt(self, additions: tuple[list[Variable], list[Condition]]) -> bool:
        """Add what `since` has returned after the same facts, if it holds for the present values."""
        (variables, guards), values = additions, list(self.values)
        for operation, operands in variables:
            first, second = (t.evaluate(terms, values) for terms in operands)
            if operation == QUOTIENT and not second:
                return False
            values.append(_OPERATIONS[operation](first, second))
        if not all(_RELATIONS[guard.relation](t.evaluate(guard.terms, values), 0) for guard in guards):
            return False
        for operation, operands in variables:
            self.derived(operation, *operands)
        for terms, relation, _ in guards:
            self._guard(terms, relation)
        return True

    def text_of(self, terms: Terms) -> str:
        """Return a polynomial for a person."""

        def name_of(number: int) -> str:
            name, operands = self.variables[number]
            if name != QUOTIENT:
                return name.format(*map(self.text_of, operands)) if operands else name
            parts = [f"({text})" if " " in text or "*" in text else text for text in map(self.text_of, operands)]
            return f"({parts[0]} // {parts[1]})"

        return t.text_of(terms, name_of)

    def text_of_guard(self, guard: Condition) -> str:
        """Return a guard as a comparison for a person."""
        left = {monomial: factor for monomial, factor in guard.terms.items() if factor > 0}
        return f"{self.text_of(left)} {guard.relation} {self.text_of(t.add(left, guard.terms, -1))}"

    def function_for(self, results: Sequence[Terms], checks: bool) -> Callable[[Sequence[int]], list[int] | None]:
        """Return a function that evaluates polynomials.

        If it `checks`, it gets the supplied variables, and returns None where a guard fails. Else it gets them all.
        """
        guards = list(self.guards.values()) if checks else []

        def text_of(terms: Terms) -> str:
            return t.text_of(terms, "v{}".format)

        tests = defaultdict(list)  # Each guard comes right after its last variable, so that declining is quick.
        for terms, relation, _ in guards:
            tests[max(map(max, filter(None, terms)))].append(f"if not {text_of(terms)} {relation} 0: return None")
        lines = ["def function(values):"]
        for number in self._needed_for([*results, *(guard.terms for guard in guards)]):
            name, operands = self.variables[number]
            if checks and name == QUOTIENT and not t.is_constant(operands[1]):
                lines.append(f"if {text_of(operands[1])} == 0: return None")
            source = name.format(*map(text_of, operands)) if checks and operands else f"values[{number}]"
            lines += f"v{number} = {source}", *tests[number]
        lines.append(f"return [{', '.join(map(text_of, results))}]")
        exec(compile("\n    ".join(lines), __file__, "exec"), namespace := dict[str, Any]())
        return namespace.pop("function")
