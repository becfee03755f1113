"""Vector loads and stores at any stride. A lane that is masked off touches no memory."""

from dataclasses import dataclass, replace

import numpy as np
from llvmlite import ir

from ...language.dtypes import storage_dtype
from ..runtime.memory import ALIGNMENT
from ..runtime.native import host
from .conversions import from_memory, to_memory
from .schedule import SHUFFLED_STRIDES
from .vector import BOOL, BYTE, INT64, LANE, POINTER, WORD, Vector, call, element_type, variable, vector_type


@dataclass
class Access:
    """`lanes` elements from `address` on. `stride` is as the template has it, and `step` its run-time value."""

    builder: ir.IRBuilder
    address: ir.Value
    dtype: np.dtype
    lanes: int
    stride: int = 1
    step: ir.Value | None = None
    distances: Vector | None = None  # If given, each lane's element lies this far from the address.

    @staticmethod
    def holding(value: Vector) -> "Access":
        """Return a variable that starts with this value. LLVM keeps it in registers."""
        slot = variable(value.builder, vector_type(storage_dtype(value.dtype), value.lanes))
        access = Access(value.builder, slot, value.dtype, value.lanes)
        access.store(value)
        return access

    def moved(self, distance: Vector) -> "Access":
        """Return the elements that lie further on by a number of places, which may differ from lane to lane."""
        if distance.lanes == 1:
            element = element_type(storage_dtype(self.dtype))
            return replace(self, address=self.builder.gep(self.address, [distance.scalar()], source_etype=element))
        distances = distance + self._lane_offsets() if self.lanes > 1 else distance
        return replace(self, lanes=distance.lanes, stride=0, distances=distances)

    def _lane_offsets(self) -> Vector:
        return Vector.lane_numbers(self.builder, INT64, self.lanes) * Vector.of_scalar(self.builder, self.step, INT64)

    def load(self, mask: Vector | None = None) -> Vector:
        """Read the elements; lanes that are masked off get zero."""
        builder, raw = self.builder, storage_dtype(self.dtype)
        if self.stride == 1 and mask is None:
            value = builder.load(self.address, typ=vector_type(raw, self.lanes), align=raw.itemsize)
            return from_memory(Vector(builder, value, raw), self.dtype)
        address, mask, positions = self._spanned(mask)
        zeros = Vector.constant(builder, 0, raw, mask.lanes)
        name = f"gather.{zeros.suffix}.v{mask.lanes}p0" if positions is None else f"load.{zeros.suffix}.p0"
        arguments = address, LANE(raw.itemsize), mask.value, zeros.value
        loaded = zeros.wrap(call(builder, f"llvm.masked.{name}", zeros.value.type, *arguments))
        if positions is not None and self.stride != 1:
            # LLVM would fold the load into a masked shuffle of AVX-512, which reads every lane.
            loaded = (loaded.fenced() if host().has_avx512 else loaded).shuffle(positions)
        return from_memory(loaded, self.dtype)

    def store(self, value: Vector, mask: Vector | None = None) -> None:
        """Write the elements."""
        raw = to_memory(value, self.dtype).spread(self.lanes)
        if self.stride == 1 and mask is None:
            self.builder.store(raw.value, self.address, align=raw.dtype.itemsize)
            return
        address, mask, positions = self._spanned(mask)
        if positions is not None and self.stride != 1:
            raw = raw.shuffle(_lanes_at(positions, 0))
        name = f"scatter.{raw.suffix}.v{raw.lanes}p0" if positions is None else f"store.{raw.suffix}.p0"
        call(
            self.builder, f"llvm.masked.{name}", ir.VoidType(), raw.value, address, LANE(raw.dtype.itemsize), mask.value
        )

    def store_past_caches(self, value: Vector) -> None:
        """Write whole cache lines without reading them first, unless the address is not that of a line."""
        builder = self.builder
        excess = builder.and_(builder.ptrtoint(self.address, WORD), WORD(ALIGNMENT - 1))
        with builder.if_else(builder.icmp_signed("==", excess, WORD(0))) as (aligned, otherwise):
            with aligned:
                store = builder.store(to_memory(value, self.dtype).spread(self.lanes).value, self.address, ALIGNMENT)
                store.set_metadata("nontemporal", builder.module.add_metadata([LANE(1)]))
            with otherwise:
                self.store(value)

    def prefetch(self, distance: int, for_writing: bool) -> None:
        """Ask the second-level cache for the lines `distance` bytes further on. This cannot fault."""
        for offset in range(distance, distance + self.lanes * self.dtype.itemsize, ALIGNMENT):
            address = self.builder.gep(self.address, [LANE(offset)], source_etype=BYTE)
            call(self.builder, "llvm.prefetch.p0", ir.VoidType(), address, LANE(int(for_writing)), LANE(2), LANE(1))

    def _spanned(self, mask: Vector | None) -> tuple[ir.Value, Vector, list[int] | None]:
        """Return a contiguous run that covers the elements, its mask and their positions; or one address per lane."""
        builder, element = self.builder, element_type(storage_dtype(self.dtype))
        if mask is not None and self.dtype.itemsize < 4 and not (self.stride == 1 and host().has_avx512):
            return self._diverted(mask), Vector.constant(builder, 1, BOOL).spread(self.lanes), None
        mask = (mask or Vector.constant(builder, 1, BOOL)).spread(self.lanes)
        if self.stride == 1:
            return self.address, mask, list(range(self.lanes))
        if self.stride == -1 or (self.stride in SHUFFLED_STRIDES and host().has_avx512):
            first = min(0, self.stride * (self.lanes - 1))
            positions = [self.stride * lane - first for lane in range(self.lanes)]
            wide_mask = mask.shuffle(_lanes_at(positions, self.lanes), mask.like(0))
            return builder.gep(self.address, [LANE(first)], source_etype=element), wide_mask, positions
        offsets = self.distances or self._lane_offsets()
        addresses = builder.gep(self.address, [offsets.value], source_etype=element)
        addresses.type = ir.VectorType(POINTER, self.lanes)
        return addresses, mask, None

    def _diverted(self, mask: Vector) -> ir.Value:
        """Return one address per lane, which for a lane that is masked off is that of a spare zero.

        The processor has no masks for such narrow elements. LLVM would branch on each lane, and take long to compile.
        """
        builder, size = self.builder, self.dtype.itemsize
        builder.store(WORD(0), spare := variable(builder, WORD))
        steps = Vector.lane_numbers(builder, INT64, self.lanes) * self.stride if self.stride in (1, -1) else None
        start, elsewhere = (Vector.of_scalar(builder, builder.ptrtoint(x, WORD), INT64) for x in (self.address, spare))
        offsets = self.distances or steps or self._lane_offsets()
        addresses = mask.spread(self.lanes).select(offsets * size + start, elsewhere.spread(self.lanes))
        return builder.inttoptr(addresses.value, ir.VectorType(POINTER, self.lanes))


def _lanes_at(positions: list[int], filler: int) -> list[int]:
    """Return, for each position of the run, the lane that lies there or else `filler`."""
    lanes = {position: lane for lane, position in enumerate(positions)}
    return [lanes.get(position, filler) for position in range(1 << max(positions).bit_length())]
