"""Which values a task keeps in scratch memory between its passes over a row, instead of computing them again."""

from typing import NamedTuple

from ...language.dtypes import compute_dtype
from ...language.kernel import cost_of
from ..runtime.memory import ALIGNMENT
from .template import LoopTemplate

_WORTH_KEEPING = 6  # Below this cost, computing a value again is as quick as a store and a load.
PROLOGUE = -1  # The pass that a task makes once, for values that are the same in every row.


class RowCache(NamedTuple):
    """The pass that writes each kept value, and its offset in the record that each inner step has."""

    written_in: dict[int, int]
    offsets: dict[int, int]
    record_bytes: int


def kept_lanes(template: LoopTemplate, number: int) -> int:
    """Return the number of lanes with which a value is kept."""
    return template.schedule.lanes if template.schedule.vector in template.kernel.spans[number] else 1


def plan_row_cache(template: LoopTemplate, operands_by_pass: list[list[int]]) -> RowCache:
    """Choose the values to keep, given what each pass over the inner axes must compute."""
    kernel, schedule = template
    inner = frozenset(schedule.inner)
    per_row = {number for number, span in enumerate(kernel.spans) if inner.isdisjoint(span)}
    written_in: dict[int, int] = {}

    def cost(number: int) -> int:
        step = kernel.body[number]
        stride = step.at.strides[schedule.vector] if step.operation == "load" else 0
        is_scattered = stride not in (0, 1) or (stride and schedule.vector not in inner)
        return _WORTH_KEEPING if is_scattered else cost_of(step.operation)

    def keep(current: int, computed: set[int], later: list[int]) -> None:
        known = per_row.union(written_in)
        after = kernel.needed_by(later, known | computed)
        handed_on = computed.intersection([*later, *(operand for n in after for operand in kernel.body[n].operands)])
        for number in sorted(handed_on):
            if sum(map(cost, kernel.needed_by([number], known))) >= _WORTH_KEEPING:
                written_in[number] = current
                known.add(number)

    if schedule.outer:
        waits = kernel.passes(inner)
        same_in_every_row = {number for number, span in enumerate(kernel.spans) if span <= inner and not waits[number]}
        keep(PROLOGUE, same_in_every_row - per_row, [root for roots in operands_by_pass for root in roots])
    for current, roots in enumerate(operands_by_pass):
        computed = set(kernel.needed_by(roots, per_row.union(written_in)))
        keep(current, computed, [root for later in operands_by_pass[current + 1 :] for root in later])

    sizes = {n: kept_lanes(template, n) * compute_dtype(kernel.body[n].dtype).itemsize for n in written_in}
    offsets, end = {}, 0
    for number in sorted(sizes, key=sizes.__getitem__, reverse=True):  # Largest first keeps each aligned.
        offsets[number], end = end, end + sizes[number]
    unit = min(ALIGNMENT, max(sizes.values(), default=1))
    return RowCache(written_in, offsets, -(-end // unit) * unit)
