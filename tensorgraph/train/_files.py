"""Replacing a file so that a reader finds the old one or the new one, whatever happens."""

import contextlib
import os
import shutil
from collections.abc import Iterable


def write_atomically(path: str, chunks: Iterable[bytes | memoryview]) -> None:
    """Write to a new file beside `path`, and rename it once it is on the disk."""
    folder = os.path.dirname(path)
    temporary = os.path.join(folder, f".{os.urandom(8).hex()}.tmp")
    try:
        with open(temporary, "xb") as file:
            with contextlib.suppress(OSError):  # There may be no old file, or no permissions on this file system.
                shutil.copymode(path, temporary)
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, path)
    except BaseException as error:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
        if isinstance(error, OSError) and error.errno:
            raise OSError(error.errno, error.strerror, path) from None  # The user knows no other name.
        raise
    with contextlib.suppress(OSError):  # This makes the rename last, where a folder can be synced.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
