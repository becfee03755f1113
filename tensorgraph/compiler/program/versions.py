"""What is built for some numbers: at first for those very numbers, and then with sizes for those that have changed."""

from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Generic, NamedTuple, TypeAlias, TypeVar

from ...kernels.language.sizes import new_size
from ...kernels.language.symbols import Symbols
from ...kernels.language.terms import Terms

Built = TypeVar("Built")
Numbers: TypeAlias = Sequence[int]

LEAST_EXTENT = 2  # Broadcasting gives an extent of 1 a meaning of its own, and kernels never meet an empty tensor.
_MOST_VERSIONS = 32
_FEW_KEYS, _MOST_KEYS = 16, 2048


class Recent:
    """Tells which of some keys to forget. It keeps few, unless those that it has let go come again.

    Whatever is kept for sizes that never repeat costs memory, and brings the garbage collector's long passes nearer.
    """

    def __init__(self) -> None:
        self._keys: deque[Hashable] = deque()
        self._capacity = _FEW_KEYS
        self._gone: set[int] = set()  # Hashes.

    def add(self, key: Hashable) -> Hashable | None:
        """Note a new key, and return one to forget, or None."""
        if hash(key) in self._gone:
            self._capacity = min(self._capacity + 1, _MOST_KEYS)
        self._keys.append(key)
        if len(self._keys) <= self._capacity:
            return None
        if len(self._gone) >= 2 * _MOST_KEYS:
            self._gone.clear()
        self._gone.add(hash(oldest := self._keys.popleft()))
        return oldest

    def clear(self) -> list[Hashable]:
        """Return all keys, and forget them."""
        keys, self._keys = list(self._keys), deque()
        return keys


class Region(NamedTuple):
    """The numbers for which one version holds."""

    places: list[int]  # Where the numbers are that it takes as sizes.
    fixed: list[int]  # The numbers that it does not.
    sources: list[int]  # For each number, which of the sizes and then the fixed ones it must equal.
    guard: Callable[[Numbers], list[int] | None]  # From the sizes to all variables; or to None if a guard fails.

    def variables_for(self, numbers: Numbers) -> list[int] | None:
        """Return the values of the variables, which start with the sizes; or None for numbers outside the region."""
        sizes = [numbers[place] for place in self.places]
        return self.guard(sizes) if [*map((sizes + self.fixed).__getitem__, self.sources)] == [*numbers] else None


class Versions(Generic[Built]):
    """The versions of one thing. If they `start_open`, even the first takes each number as a size."""

    def __init__(self, start_open: bool = False) -> None:
        self._start_open = start_open
        self._versions: list[tuple[Built, Region]] = []
        self._first: Numbers | None = None
        # Each number that has changed is in a group, with those that it has equalled at every version.
        self._groups: list[int | None] = []

    def fitting(
        self, numbers: Numbers, preferred: Built | None = None, widest_first: bool = False
    ) -> Iterator[tuple[Built, Region, list[int]]]:
        """Yield each version that holds for some numbers, with its region and variables.

        After the `preferred` one come those without sizes, which are quickest; then the newest, which are widest.
        `widest_first` puts those without sizes last.
        """
        versions = self._versions
        if len(versions) > 1:
            versions = sorted(versions, key=lambda x: (x[0] is not preferred, bool(x[1].places) != widest_first))
        for built, region in versions:
            if (variables := region.variables_for(numbers)) is not None:
                yield built, region, variables

    def add(
        self, numbers: Numbers, build: Callable[[Numbers, Symbols], Built], takes_sizes: bool = True
    ) -> tuple[Built, Region, list[int]]:
        """Build a version. `build` gets the numbers, some of them as sizes, and the symbols of those."""
        groups, fixed = self._regrouped(numbers), [None] * len(numbers)
        try:
            built, region, variables = _built(numbers, groups if takes_sizes else fixed, build)
        except Exception:  # Some work cannot be done on sizes. An error with another cause comes again.
            if groups == fixed or not takes_sizes:
                raise
            built, region, variables = _built(numbers, fixed, build)
        if self._first is None:
            self._first = numbers
        self._versions, self._groups = [(built, region), *self._versions[: _MOST_VERSIONS - 1]], groups
        return built, region, variables

    def _regrouped(self, numbers: Numbers) -> list[int | None]:
        if self._first is None:
            return [place if self._start_open else None for place in range(len(numbers))]
        histories: dict[tuple[int | None, int, int], int] = {}
        return [
            None if group is None and first == number else histories.setdefault((group, first, number), len(histories))
            for group, first, number in zip(self._groups, self._first, numbers, strict=True)
        ]


def _built(
    numbers: Numbers, groups: Sequence[int | None], build: Callable[[Numbers, Symbols], Built]
) -> tuple[Built, Region, list[int]]:
    symbols, places = (
        Symbols(),
        list({group: place for place, group in enumerate(groups) if group is not None}.values()),
    )
    fixed = [number for number, group in zip(numbers, groups, strict=True) if group is None]
    of_group, of_fixed = (
        {groups[place]: n for n, place in enumerate(places)},
        iter(range(len(places), 2 * len(numbers))),
    )
    sources = [next(of_fixed) if group is None else of_group[group] for group in groups]
    known = [
        new_size(symbols, f"n{place}", numbers[place], LEAST_EXTENT if numbers[place] >= LEAST_EXTENT else None)
        for place in places
    ] + fixed
    try:
        built = build([known[source] for source in sources], symbols)
    finally:
        symbols.is_open = False
    variables: list[Terms] = [{(number,): 1} for number in range(len(symbols.values))]
    guard = symbols.function_for(variables, checks=True) if places else lambda _: []
    return built, Region(places, fixed, sources, guard), symbols.values
