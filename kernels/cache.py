"""The disk cache of machine code and plans. It only saves time: when it fails, the work is done again."""

import contextlib
import functools
import hashlib
import os
import re
import stat
import sys
import tempfile
from pathlib import Path

LIMIT_BYTES = 256 << 20
_BLOCK_BYTES = 4096
_DIGEST_BYTES = 32
_OUR_FILE = re.compile(r"kernel_[0-9a-f]{40}(\w+\.tmp)?")  # The folder may hold the user's own files too.
_FAILURES = OSError, RuntimeError  # RuntimeError: the user has no home folder.


def directory() -> Path:
    """Return `TENSORGRAPH_CACHE_DIR`, or else a folder in the user's cache."""
    if chosen := os.environ.get("TENSORGRAPH_CACHE_DIR"):
        return Path(chosen).expanduser()
    variable, default = {
        "win32": ("LOCALAPPDATA", "~/AppData/Local"),
        "darwin": ("XDG_CACHE_HOME", "~/Library/Caches"),
    }.get(sys.platform, ("XDG_CACHE_HOME", "~/.cache"))
    return Path(os.environ.get(variable) or default).expanduser() / "tensorgraph"


def digest_of(package: Path) -> bytes:
    """Digest a package's source."""
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(package.rglob("*.py")))).digest()


@functools.cache
def _generator_digest() -> bytes:
    """Digest this package's source, so that no other code generator's work is ever loaded."""
    return digest_of(Path(__file__).parent)


def name_for(content: str) -> str:
    """Return the name of the code that this content determines: a file name and a valid symbol."""
    return "kernel_" + hashlib.sha256(_generator_digest() + content.encode()).hexdigest()[:40]


def _seal(name: str, code: bytes) -> bytes:
    return hashlib.sha256(name.encode() + code).digest()


def _is_trusted(status: os.stat_result) -> bool:
    """Anyone can compute a seal, so an entry counts only if nobody else could have written it."""
    is_private = os.name != "posix" or (status.st_uid == os.geteuid() and not status.st_mode & 0o022)
    return is_private and stat.S_ISREG(status.st_mode) and status.st_size <= LIMIT_BYTES


def _open_at_once(path: str, flags: int) -> int:
    return os.open(path, flags | getattr(os, "O_NONBLOCK", 0))  # A pipe would wait for a writer.


def read(name: str) -> bytes | None:
    """Return the code stored under a name, or None if it is absent, damaged or someone else's."""
    try:
        with open(path := directory() / name, "rb", opener=_open_at_once) as file:
            entry = file.read() if _is_trusted(os.fstat(file.fileno())) else b""
    except _FAILURES:
        return None
    code = entry[_DIGEST_BYTES:]
    if entry[:_DIGEST_BYTES] != _seal(name, code):
        return None
    with contextlib.suppress(OSError):
        os.utime(path)  # Entries that are in use are evicted last.
    return code


def write(name: str, code: bytes) -> None:
    """Store code under a name. Other processes see all of the entry or none of it."""
    with contextlib.suppress(*_FAILURES):
        folder, seal = directory(), _seal(name, code)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Listing the folder is slow and processes share no count, so the seal draws lots: about one listing for
        # each 128th of the limit that is written.
        if int.from_bytes(seal) % (LIMIT_BYTES // 128) < _room_for(len(code)):
            _evict(folder)
        handle, temporary = tempfile.mkstemp(dir=folder, prefix=name, suffix=".tmp")
        try:
            with open(handle, "wb") as file:
                file.write(seal + code)
            os.replace(temporary, folder / name)
        finally:
            Path(temporary).unlink(missing_ok=True)


def _room_for(size: int) -> int:
    return (size // _BLOCK_BYTES + 1) * _BLOCK_BYTES


def _evict(folder: Path) -> None:
    """Keep the entries that were used last, up to three quarters of the limit."""
    entries = []
    for name in filter(_OUR_FILE.fullmatch, os.listdir(folder)):
        with contextlib.suppress(OSError):  # Another process is evicting too.
            status = (folder / name).lstat()
            entries.append((status.st_mtime_ns, status.st_size, name))
    room = LIMIT_BYTES * 3 // 4
    for _, size, name in sorted(entries, reverse=True):
        if (room := room - _room_for(size)) < 0:
            with contextlib.suppress(OSError):
                (folder / name).unlink()


def sizes() -> dict[Path, int]:
    """Return the bytes in each of our files."""
    folder, found = directory(), {}
    for name in filter(_OUR_FILE.fullmatch, os.listdir(folder) if folder.is_dir() else ()):
        with contextlib.suppress(FileNotFoundError):  # Another process has evicted it.
            if not stat.S_ISDIR((status := (folder / name).lstat()).st_mode):
                found[folder / name] = status.st_size
    return found


def clear() -> list[int]:
    """Remove our files, and return the bytes in each. One that cannot be removed is an error."""
    found = sizes()
    for path in found:
        path.unlink(missing_ok=True)
    return list(found.values())
