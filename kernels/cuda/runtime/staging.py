"""Uploads that do not wait for the card.

Given ordinary memory, the driver may first wait for all queued work. So data goes through page-locked buffers of our
own, which are used in turn. An upload waits only if the card has yet to read the buffer that it needs again.
"""

import ctypes
from typing import NamedTuple

from .bindings import CU_EVENT_DISABLE_TIMING, Library

BUFFER_BYTES, MOST_BUFFERS = 16 << 20, 16
_ALIGNMENT = 64


class _Buffer(NamedTuple):
    address: int
    event: int  # It follows the last copy out of the buffer.


class Staging:
    """The page-locked buffers of one stream. The caller holds the context."""

    def __init__(self, driver: Library, stream: int) -> None:
        self._driver, self._stream = driver, stream
        self._buffers: list[_Buffer] = []
        self._place = -1, BUFFER_BYTES  # The number of the buffer in use, and how much of it is taken.

    def upload(self, target: int, source: int, size: int) -> None:
        """Queue a copy from the host to the card. The source may change as soon as this returns."""
        while size:
            if self._place[1] == BUFFER_BYTES:
                self._take_next()
            number, taken = self._place
            staged, count = self._buffers[number].address + taken, min(size, BUFFER_BYTES - taken)
            self._place = number, taken + -(-count // _ALIGNMENT) * _ALIGNMENT
            ctypes.memmove(staged, source, count)
            self._driver.call("cuMemcpyHtoDAsync_v2", target, staged, count, self._stream)
            target, source, size = target + count, source + count, size - count

    def _take_next(self) -> None:
        driver, buffers, number = self._driver, self._buffers, self._place[0]
        if number >= 0:
            driver.call("cuEventRecord", buffers[number].event, self._stream)
        number = (number + 1) % MOST_BUFFERS
        if number == len(buffers):
            address = driver.get("cuMemHostAlloc", BUFFER_BYTES, 0)
            buffers.append(_Buffer(address, driver.get("cuEventCreate", CU_EVENT_DISABLE_TIMING)))
        else:
            driver.call("cuEventSynchronize", buffers[number].event)
        self._place = number, 0
