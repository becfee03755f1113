"""Whatever has happened to the cache of machine code, the answer is right."""

import errno
import os
import stat
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
from helpers import check, counting, run_python, uniform

import tensorgraph as tg
from tensorgraph import Tensor
from tensorgraph.kernels import cache
from tensorgraph.kernels.cpu.runtime import native, rows

PROGRAM = """
    import numpy as np, tensorgraph as tg
    x = tg.Tensor(np.arange(12, dtype=np.float32).reshape(3, 4))
    total = tg.jit(lambda x: ((x * 2) @ x.T).sum())(x)
    from tensorgraph.kernels.cpu.runtime.driver import _run
    print(total, tg.stats().compiles, tg.stats().disk_hits, "built" if _run.stats.cache_misses else "loaded")
"""


@pytest.fixture
def folder(monkeypatch, tmp_path):
    monkeypatch.setenv("TENSORGRAPH_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def compiles(monkeypatch, folder):
    """A function that runs a kernel as a new process would, and tells whether it had to be compiled."""

    def run():
        monkeypatch.setattr(rows, "_loaded", {})
        with counting() as counts:
            check(tg.jit(lambda x: x.abs() * x)(Tensor(x := uniform(50))), np.abs(x) * x)
        assert counts["compiles"] + counts["disk_hits"] == 1
        return bool(counts["compiles"])

    return run


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 4
    path.write_bytes(content)


def test_processes_that_race_and_a_damaged_driver(folder):
    with ThreadPoolExecutor(2) as pool:
        outputs = list(pool.map(lambda _: run_python(code=PROGRAM), range(2)))
    assert [output.split()[0] for output in outputs] == ["2268.0"] * 2
    assert run_python(code=PROGRAM) == "2268.0 0 3 loaded"
    assert len(list(folder.iterdir())) == 4
    for path in folder.iterdir():
        flip_a_bit(path)
    assert run_python(code=PROGRAM) == "2268.0 3 0 built"
    assert run_python(code=PROGRAM, NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="").endswith(" 0 built")


def replace_by_another_entry(path):
    cache.write(other := cache.name_for("another kernel"), path.read_bytes()[32:])
    (path.parent / other).replace(path)


DAMAGE = {
    "emptied": lambda path: path.write_bytes(b""),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:-1]),
    "extended": lambda path: path.write_bytes(path.read_bytes() + b"\0"),
    "altered": flip_a_bit,
    "misnamed": replace_by_another_entry,
    "writable by others": lambda path: path.chmod(0o666),
    "a pipe": lambda path: (path.unlink(), os.mkfifo(path, 0o600)),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_bad_entry_is_replaced(damage, compiles, folder):
    assert [compiles(), compiles()] == [True, False]
    DAMAGE[damage](*folder.iterdir())
    assert [compiles(), compiles()] == [True, False]


def test_entries_are_private(compiles, folder, monkeypatch):
    compiles()
    assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())] == [0o700, 0o600]
    monkeypatch.setattr(os, "geteuid", lambda owner=os.geteuid(): owner + 1)  # noqa: B008
    assert compiles()


@pytest.mark.parametrize(
    "other",
    [
        (numba, "__version__", "0.1"),
        (native.llvmlite, "__version__", "0.1"),
        (native.binding, "llvm_version_info", (1, 0, 0)),
        (cache, "_generator_digest", lambda: b"another release"),
    ],
    ids=["numba", "llvmlite", "llvm", "tensorgraph"],
)
def test_another_version_shares_nothing(other, compiles, monkeypatch):
    monkeypatch.setattr(native, "host", native.host.__wrapped__)
    assert [compiles(), compiles()] == [True, False]
    monkeypatch.setattr(*other)
    assert compiles()


@pytest.mark.parametrize(
    ("function", "code"), [("mkdir", errno.EROFS), ("open", errno.EACCES), ("replace", errno.ENOSPC)]
)
def test_a_folder_that_is_read_only_or_full(function, code, compiles, folder, monkeypatch):
    def fail(*_, **__):
        raise OSError(code, os.strerror(code))

    with monkeypatch.context() as patch:
        patch.setattr(os, function, fail)
        assert [compiles(), compiles()] == [True, True]
    assert not list(folder.glob("*"))


def test_a_file_in_the_place_of_the_folder(compiles, folder):
    folder.write_text("notes")
    assert [compiles(), compiles(), folder.read_text()] == [True, True, "notes"]


def test_the_size_is_bounded_and_what_is_in_use_stays(folder, monkeypatch):
    monkeypatch.setattr(cache, "LIMIT_BYTES", 2 << 20)
    cache.write(in_use := cache.name_for("in use"), b"code")
    (folder / "kernel_notes.txt").write_bytes(bytes(10))
    for number in range(500):
        cache.write(cache.name_for(str(number)), bytes(10_000))
        assert cache.read(in_use) == b"code"
        assert number % 10 or sum(path.stat().st_size for path in folder.iterdir()) <= 2 << 20
    assert [cache.read(cache.name_for(str(number))) for number in (0, 450)] == [None, bytes(10_000)]
    assert (folder / "kernel_notes.txt").exists()
