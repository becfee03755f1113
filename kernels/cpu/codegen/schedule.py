"""How a kernel runs on the CPU: which axis fills the vector lanes, the loop order, and the tasks.

Every choice depends on the shapes and the instruction set alone, never on the number of threads, so
sums come out with the same bits however many there are.

Where extents are sizes, the choices go by their present values, and only the tiles are sizes too. So one schedule
serves all extents near those.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ...language import partials
from ...language.dtypes import is_floating, is_narrow_float
from ...language.kernel import REDUCTIONS, Kernel, cost_of, type_of_index
from ...language.rewrite import ExtraBuffers
from ...language.sizes import Size, hint, known_factor, smaller
from ..runtime.memory import ALIGNMENT
from ..runtime.native import host
from .folding import folded
from .rewrites import with_small_operand_copied, with_stack_unrolled, with_tiny_axes_unrolled
from .sums import as_sum

LOCAL = 1 << 30  # As a buffer: the worker's scratch memory, indexed from the first point of the task's tile.
SHUFFLED_STRIDES = (-1, 2, 3, 4)  # Cheaper to load whole and shuffle than to gather.
BLOCK_STEPS = 64  # How many terms a float sum takes in its own precision before they join a float64 total.
AHEAD = 4  # Lines of a tile that are prefetched, where the hardware cannot follow its short runs.
_TASK_COST = 1 << 17  # Points times cost: a few microseconds, about what it takes to wake a thread.
_MOST_TASKS = 128
_FEWEST_TASKS = 8
MOST_STEPS = 4
_MOST_GATHERS = 40
_SHORT_COLUMN = 64
_NARROW_ROW = 128
_TRANSPOSE_TILE = 64
_TRANSPOSED_TILE = 512
_LEAST_TRANSPOSED = 1 << 11
_MOST_TRANSPOSED = 4
_PARTIAL_COLUMNS = 2048
_USABLE_CACHE = 0.75
_SHORT_BODY = 32
_CACHED_ELEMENTS = 1 << 16


class Schedule(NamedTuple):
    """The loops of one task: for each point of `outer`, one or more passes over `inner`."""

    outer: tuple[int, ...]
    inner: tuple[int, ...]
    vector: int
    lanes: int
    transposed: tuple[int, ...] = ()  # The loads that are contiguous along the last outer axis, and are transposed.
    steps: int = 0  # If not 0, a row is this many vectors, the last maybe in part, and is written without a loop.
    is_whole: bool = False  # Whether the last of those is known to be whole.
    ahead: tuple[int, ...] = ()  # If given, an axis and how far along it to prefetch.
    short: int = 0  # So many of the last inner axes have few steps together, which a sum takes as one block.
    bypassing: int = -1  # The store, if any, that goes past the caches.


class Stage(NamedTuple):
    """One parallel loop. Each task takes a tile of the kernel's axes; `tiles` holds its extents."""

    kernel: Kernel
    schedule: Schedule
    tiles: tuple[int, ...]

    @property
    def tasks(self) -> int:
        """The number of tasks."""
        return math.prod(self.tile_counts)

    @property
    def tile_counts(self) -> list[int]:
        """The number of tiles along each axis. Tasks count them in C order."""
        return _tile_counts(self.kernel, self.tiles)


def stages_of(kernel: Kernel, buffers: ExtraBuffers) -> list[Stage]:
    """Return the stages that run a kernel."""
    if kernel.find("dot"):
        kernel = as_sum(kernel, host().vector_bytes // 4)
    is_large = _work(kernel) > _TASK_COST
    kernel = kernel if is_large else with_stack_unrolled(kernel)
    vector = kernel.contiguous_axis()
    if is_large and len(kernel.extents) > 1:
        unrolled = with_tiny_axes_unrolled(kernel)
        # Each gather takes LLVM as long as a dozen other steps, and very many take it far longer still.
        gathers = sum(stride not in (0, 1) for stride in _strides(unrolled, _best_vector(unrolled)))
        kernel = unrolled if gathers <= _MOST_GATHERS else kernel
        vector = _best_vector(kernel)
        if kernel.points([vector]) >= native_lanes(kernel) and (
            copied := with_small_operand_copied(kernel, vector, buffers)
        ):
            return [stage for part in copied for stage in stages_of(part, buffers)]
    kernel = folded(kernel)
    row = kernel.row_axes or _row_axes(kernel, vector, is_large)
    finals = [number for number in kernel.find(*REDUCTIONS) if kernel.body[number].reduced != row]
    schedule = _loops(kernel, row, vector, finals, is_large)
    if is_large and row:
        schedule = _with_short_loops(kernel, schedule)
    tiles = _tiles(kernel, schedule, row, finals)
    if not finals:
        return [Stage(kernel, _with_bypass(kernel, schedule), tiles)]
    first, finishers = partials.split(
        kernel, finals, frozenset(schedule.inner), vector, _tile_counts(kernel, tiles), buffers
    )
    return [
        Stage(first, _with_bypass(first, schedule), tiles),
        *(_finishing_stage(finisher, vector) for finisher in finishers),
    ]


def _with_short_loops(kernel: Kernel, schedule: Schedule) -> Schedule:
    """Note the inner loops that are too short to repay a loop's or a block's overhead."""
    terms = 1
    for count, axis in enumerate(reversed(schedule.inner), 1):
        if type(extent := kernel.extents[axis]) is Size:
            return schedule
        steps = -(-extent // schedule.lanes) if axis == schedule.vector else extent
        if axis == schedule.vector and steps <= MOST_STEPS:
            schedule = schedule._replace(steps=steps, is_whole=len(schedule.inner) > 1 and extent % schedule.lanes == 0)
        if (terms := terms * steps) <= MOST_STEPS:
            schedule = schedule._replace(short=count)
    is_window = schedule.vector not in schedule.inner and terms <= BLOCK_STEPS
    return schedule._replace(short=len(schedule.inner)) if is_window else schedule


def _points(kernel: Kernel) -> int:
    return math.prod(map(hint, kernel.extents))


def _with_bypass(kernel: Kernel, schedule: Schedule) -> Schedule:
    """Where a kernel moves more than the caches hold, save reading its result's old contents into them.

    Several large results are likely an update in place, whose lines have been read anyway.
    """
    accesses = [(number, kernel.body[number]) for number in kernel.find("load", "store")]
    sizes = {step.buffer: kernel.points(kernel.spans[number]) * step.dtype.itemsize for number, step in accesses}
    stores = [n for n in kernel.find("store") if len(kernel.spans[n]) == len(kernel.extents)]
    if len(stores) != 1 or sum(sizes.values()) < _USABLE_CACHE * host().cache_bytes:
        return schedule
    store, vector = kernel.body[stores[0]], schedule.vector
    in_order = store.at.strides[vector] == 1 and vector == (schedule.outer + schedule.inner)[-1]
    # A line that a masked tail shares with such a store costs more than all the rest saves.
    starts = [store.at.offset, *(stride for axis, stride in enumerate(store.at.strides) if axis != vector)]
    fills_lines = math.gcd(*map(known_factor, starts), schedule.lanes) * store.dtype.itemsize % ALIGNMENT == 0
    return schedule._replace(bypassing=stores[0]) if in_order and fills_lines else schedule


def _tile_counts(kernel: Kernel, tiles: Sequence[int]) -> list[int]:
    return [-(-extent // tile) for extent, tile in zip(kernel.extents, tiles, strict=True)]


def _point_cost(kernel: Kernel) -> int:
    return sum(cost_of(step.operation) for step in kernel.body)


def is_long_chain(kernel: Kernel) -> bool:
    """Tell whether a short body has many steps that each wait for the one before.

    Those of an elementary function do, and so do the roundings of a narrow float.
    """
    roundings = sum(is_narrow_float(step.dtype) and step.operation not in ("load", "store") for step in kernel.body)
    is_long = roundings > 1 or any(cost_of(step.operation) >= cost_of("exp") for step in kernel.body)
    return len(kernel.body) <= _SHORT_BODY and is_long


def _is_in_order(kernel: Kernel, axis: int) -> bool:
    return set(_strides(kernel, axis)) <= {0, 1}


def _work(kernel: Kernel) -> int:
    return _points(kernel) * _point_cost(kernel)


def _strides(kernel: Kernel, axis: int) -> list[int]:
    return [step.at.strides[axis] for step in kernel.body if step.buffer >= 0]


def native_lanes(kernel: Kernel) -> int:
    """Return the lanes that fill one register."""
    dtypes = {step.dtype for step in kernel.body if step.operation != "index" and step.dtype != type_of_index}
    widest = max((4 if is_floating(dtype) else dtype.itemsize for dtype in dtypes), default=4)
    return host().vector_bytes // min(widest, 4)


def _best_vector(kernel: Kernel) -> int:
    return min(reversed(range(len(kernel.extents))), key=lambda axis: _vector_cost(kernel, axis))


def _vector_cost(kernel: Kernel, axis: int) -> float:
    """Estimate the instructions that the kernel takes with this axis in the lanes."""
    lanes, extent = native_lanes(kernel), kernel.points([axis])
    filled = extent / (-(-extent // lanes) * lanes)
    total = 0.0
    for step, span in zip(kernel.body, kernel.spans, strict=True):
        cost = cost_of(step.operation)
        if step.buffer >= 0 and step.at.strides[axis] not in (0, 1):
            stride = step.at.strides[axis]
            cost = 2 * abs(stride) if stride in SHUFFLED_STRIDES else lanes * (2 if step.operation == "load" else 4)
        ranged = span | step.reduced
        total += cost * kernel.points(ranged) / (lanes * filled if axis in ranged else 1)
        if axis in step.reduced:
            total += 12 * kernel.points(span)  # Folding the lanes, once per result.
    return total


def _row_axes(kernel: Kernel, vector: int, is_large: bool) -> frozenset[int]:
    """Return the axes of a reduction that each task had best do whole, if there is one."""
    for number in kernel.find(*REDUCTIONS):
        step = kernel.body[number]
        if vector in step.reduced:
            suits = kernel.points(step.kept) >= _FEWEST_TASKS
        else:
            suits = not _has_long_columns(kernel, step.reduced, vector)
        if suits or not is_large:
            return step.reduced
    return frozenset()


def _has_long_columns(kernel: Kernel, reduced: frozenset[int], vector: int) -> bool:
    """Tell whether a reduction across the lanes' axis had better add row after row than walk down each column."""
    if kernel.points(reduced) <= _SHORT_COLUMN:
        return False
    columns = kernel.points(set(range(len(kernel.extents))) - reduced)
    spans = [kernel.spans[number] for number in kernel.find("load")]
    strays = any(vector in span and span & reduced and kernel.points(span) > _CACHED_ELEMENTS for span in spans)
    return strays or columns < 2 * native_lanes(kernel) * _FEWEST_TASKS


def _loops(kernel: Kernel, row: frozenset[int], vector: int, finals: list[int], is_large: bool) -> Schedule:
    def depth(axis: int) -> tuple[bool, ...]:
        # An axis that is contiguous for a transposed operand comes next to the lanes, so that a tile
        # uses each cache line whole. Then the summed axes, so that partial sums stay in cache.
        return axis == vector, 1 in _strides(kernel, axis), any(axis in kernel.body[n].reduced for n in finals)

    order = sorted(range(len(kernel.extents)), key=depth)
    inner = row or {vector}
    # Column sums stay in registers if the rows are narrow, or if nothing as large as the input is stored.
    only_reads = all(len(kernel.spans[number]) < len(order) for number in kernel.find("store"))
    width = kernel.points([vector])
    if finals and not row and (width <= _NARROW_ROW or only_reads):
        inner = next((kernel.body[number].reduced for number in finals if vector in kernel.body[number].kept), inner)
    lanes = native_lanes(kernel)
    if is_large and not kernel.find(*REDUCTIONS) and kernel.find("term") and width % (2 * lanes) == 0:
        lanes *= 2
    elif kernel.find(*REDUCTIONS) and (len(order) == 1 or width > lanes):
        lanes *= 2  # Two registers to a vector are two accumulators, which hide each other's latency.
    elif is_large and is_long_chain(kernel) and width >= 8 * lanes and _is_in_order(kernel, vector):
        lanes *= 2
    schedule = Schedule(tuple(a for a in order if a not in inner), tuple(a for a in order if a in inner), vector, lanes)
    transposed = _transposed_loads(kernel, schedule)
    ahead = (schedule.outer[-1], AHEAD) if transposed and width > _TRANSPOSED_TILE else ()
    return schedule._replace(transposed=transposed, ahead=ahead)


def _transposed_loads(kernel: Kernel, schedule: Schedule) -> tuple[int, ...]:
    """Return the loads that are quicker transposed in blocks than gathered lane by lane."""
    if kernel.find(*REDUCTIONS) or not schedule.outer or _points(kernel) < _LEAST_TRANSPOSED:
        return ()
    rows, vector = schedule.outer[-1], schedule.vector
    loads = [
        (number, kernel.body[number]) for number in kernel.find("load") if 2 * kernel.points([rows]) > schedule.lanes
    ]
    return tuple(
        number
        for number, load in loads
        if not load.operands and load.at.strides[rows] == 1 and load.at.strides[vector] not in (0, 1, *SHUFFLED_STRIDES)
    )[:_MOST_TRANSPOSED]


def _tiles(kernel: Kernel, schedule: Schedule, row: frozenset[int], finals: list[int]) -> tuple[int, ...]:
    vector, points = schedule.vector, _points(kernel)
    widest = points
    if any(stride not in (0, 1, *SHUFFLED_STRIDES) for stride in _strides(kernel, vector)):
        widest = _TRANSPOSED_TILE if schedule.transposed else _TRANSPOSE_TILE
    elif any(vector in kernel.body[number].kept for number in finals):
        widest = _PARTIAL_COLUMNS
    budget = max(_TASK_COST // _point_cost(kernel), points // _MOST_TASKS, 1)
    if budget >= points:
        return kernel.extents
    in_lanes = (vector, schedule.outer[-1]) if schedule.transposed else (vector,)
    while True:
        tiles, left = list(kernel.extents), budget // kernel.points(row)
        for axis in dict.fromkeys((vector, *reversed(schedule.outer + schedule.inner))):
            if axis not in row:
                is_narrowed = axis == vector and len(tiles) - len(row) > 1
                most, unit = min(left, widest) if is_narrowed else left, schedule.lanes if axis in in_lanes else 1
                tiles[axis] = _even_tile(kernel.extents[axis], most, unit)
                left //= hint(tiles[axis])
        counts = [-(-hint(extent) // hint(tile)) for extent, tile in zip(kernel.extents, tiles, strict=True)]
        cells = sum(hint(partials.cell_count(kernel, number, counts)) for number in finals)
        # Larger tiles leave fewer partial results to write and read back.
        if cells * _SHORT_COLUMN <= points or math.prod(counts) < 2 * _FEWEST_TASKS or budget >= points:
            return tuple(tiles)
        budget *= 2


def _even_tile(extent: int, most: int, unit: int) -> int:
    """Return a multiple of `unit` near `most` that cuts `extent` into pieces of about one size."""
    pieces = -(-hint(extent) // max(most, unit))
    return extent if pieces == 1 else smaller(extent, -(-extent // (pieces * unit)) * unit)


def _finishing_stage(kernel: Kernel, vector: int) -> Stage:
    row = kernel.row_axes
    kept = sorted(set(range(len(kernel.extents))) - row, key=lambda axis: (axis == vector, axis))
    schedule = Schedule(
        tuple(kept), tuple(sorted(row)), kept[-1] if kept else max(row), native_lanes(kernel) if kept else 1
    )
    return Stage(kernel, schedule, _tiles(kernel, schedule, row, []))
