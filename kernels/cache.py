"""The disk cache of machine code. It only saves time: when it fails, the kernel is compiled again."""

import contextlib
import functools
import hashlib
import os
import sys
import tempfile
from pathlib import Path

_DIGEST_BYTES = 32


def directory() -> Path:
    """Return `TENSORGRAPH_CACHE_DIR`, or else a folder in the user's cache."""
    if chosen := os.environ.get("TENSORGRAPH_CACHE_DIR"):
        return Path(chosen).expanduser()
    variable, default = {
        "win32": ("LOCALAPPDATA", "~/AppData/Local"),
        "darwin": ("XDG_CACHE_HOME", "~/Library/Caches"),
    }.get(sys.platform, ("XDG_CACHE_HOME", "~/.cache"))
    return Path(os.environ.get(variable) or default).expanduser() / "tensorgraph"


@functools.cache
def _generator_digest() -> bytes:
    """Digest this package's source, so that no other code generator's work is ever loaded."""
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()


def name_for(content: str) -> str:
    """Return the name of the code that this content determines: a file name and a valid symbol."""
    return "kernel_" + hashlib.sha256(_generator_digest() + content.encode()).hexdigest()[:40]


def _seal(name: str, code: bytes) -> bytes:
    return hashlib.sha256(name.encode() + code).digest()


def read(name: str) -> bytes | None:
    """Return the code stored under a name, or None if it is absent or damaged."""
    try:
        entry = (directory() / name).read_bytes()
    except (OSError, RuntimeError):  # RuntimeError: the user has no home folder.
        return None
    code = entry[_DIGEST_BYTES:]
    return code if entry[:_DIGEST_BYTES] == _seal(name, code) else None


def write(name: str, code: bytes) -> None:
    """Store code under a name. Other processes see all of the entry or none of it."""
    with contextlib.suppress(OSError, RuntimeError):
        folder = directory()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        handle, temporary = tempfile.mkstemp(dir=folder, suffix=".tmp")
        try:
            with open(handle, "wb") as file:
                file.write(_seal(name, code) + code)
            os.replace(temporary, folder / name)
        finally:
            Path(temporary).unlink(missing_ok=True)
