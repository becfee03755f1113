"""The shape of a product's tiles, chosen by an estimate of its time on a large card."""

import functools
import math
from typing import NamedTuple

from .writer import ENOUGH_BLOCKS, MANY_ELEMENTS, WARP

STEP = 8  # The terms that a block takes between two barriers.
_MULTIPROCESSORS, _SCHEDULERS = 132, 4
_BUSY_WARPS = 16  # That one multiprocessor needs in order to hide their waits.
_LAUNCH_CYCLES, _BYTES_PER_CYCLE = 5000, 1500
_LONGEST_SUM = 1 << 13  # Of terms that one float32 takes in turn, which bounds the rounding error.


class Tile(NamedTuple):
    """The results of one block, and those that each of its threads has in registers."""

    rows: int
    columns: int
    own_rows: int
    own_columns: int

    @property
    def threads(self) -> int:
        """The threads in a block."""
        return self.rows * self.columns // (self.own_rows * self.own_columns)


# With 128 x 128, two blocks fit a multiprocessor only if their threads spill registers.
_TILES = [
    *(Tile(rows, columns, 8, 8) for rows, columns in ((128, 64), (64, 128))),
    *(Tile(rows, columns, 8, 4) for rows, columns in ((128, 32), (64, 64))),
    *(Tile(rows, columns, 4, 4) for rows, columns in ((128, 16), (64, 32), (32, 64), (64, 16))),
]


def _blocks(tile: Tile, chunks: int, rows: int, columns: int, batches: int) -> int:
    return math.ceil(rows / tile.rows) * math.ceil(columns / tile.columns) * batches * chunks


def _cycles(tile: Tile, chunks: int, rows: int, columns: int, depth: int, batches: int) -> float:
    blocks = _blocks(tile, chunks, rows, columns, batches)
    warps = math.ceil(blocks / _MULTIPROCESSORS) * tile.threads / WARP
    own, copies = tile.own_rows * tile.own_columns, STEP * (tile.rows + tile.columns) / tile.threads
    in_step = STEP * (own + tile.own_rows + tile.own_columns) + 8 * copies + 50
    instructions = math.ceil(depth / chunks / STEP) * in_step + 30 * copies + 15 * own + 500
    finishing = _LAUNCH_CYCLES + 8 * chunks * rows * columns * batches / _BYTES_PER_CYCLE if chunks > 1 else 0
    return instructions * max(warps, (warps + _BUSY_WARPS) / 2) / _SCHEDULERS + finishing


@functools.lru_cache(maxsize=1024)
def tiling_for(rows: int, columns: int, depth: int, batches: int) -> tuple[Tile, int]:
    """Return the tile, and the number of blocks that share its terms, each leaving a partial result."""
    fewest = math.ceil(depth / _LONGEST_SUM)
    counts = sorted({round(fewest * 1.1**power) for power in range(80)})
    choices = [(tile, chunks) for chunks in counts if chunks == fewest or chunks * 4 * STEP <= depth for tile in _TILES]
    if max(rows * columns, rows * depth, depth * columns) * batches >= MANY_ELEMENTS:
        choices = [x for x in choices if _blocks(*x, rows, columns, batches) >= ENOUGH_BLOCKS] or choices
    return min(choices, key=lambda choice: _cycles(choice[0], choice[1], rows, columns, depth, batches))
