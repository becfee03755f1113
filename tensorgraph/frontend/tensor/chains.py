"""Telling `x[i]` in `x[i][j] = v` from any other (internal).

MindSpore writes through such a chain even if `i` is a tensor, which gives no view. So the copy that `x[i]` makes there
remembers where it came from, and the assignment puts it back.
"""

import dis
import functools
from types import CodeType, FrameType


@functools.lru_cache(1024)
def _places_in(code: CodeType) -> frozenset[int]:
    """Return the offsets of the instructions whose source text is the start of a longer target of assignment."""
    stores = [step.positions for step in dis.get_instructions(code) if step.opname in ("STORE_SUBSCR", "STORE_SLICE")]
    ends = {(at.lineno, at.col_offset): (at.end_lineno, at.end_col_offset) for at in stores if at and at.end_col_offset}
    return frozenset(
        2 * number
        for number, (line, end_line, column, end_column) in enumerate(code.co_positions())
        if ends.get((line, column), (end_line, end_column)) != (end_line, end_column)
    )


def is_assigned_into(frame: FrameType) -> bool:
    """Tell whether the subscript that a frame is evaluating is itself subscripted, as the target of an assignment."""
    return frame.f_lasti in _places_in(frame.f_code)
