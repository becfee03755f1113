"""Workers and prefetching: the same rows however many there are, their errors, and that they end."""

import contextlib
import os
import random
import signal
import sqlite3
import subprocess
import sys
import threading
import time
import types

import numpy as np
import pytest
from PIL import Image

import tensorgraph as ms
import tensorgraph.dataset as ds
from tensorgraph.dataset import vision

forks = pytest.mark.skipif(sys.platform != "linux", reason="workers are processes only on Linux")


def rows(data):
    return list(data.create_tuple_iterator(num_epochs=1, output_numpy=True))


def our_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("tensorgraph-")]


def is_running(pid):
    try:
        with open(f"/proc/{pid}/stat") as status:
            return status.read().split()[2] != "Z"
    except OSError:
        return False


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.005)
    return condition()


class Source:
    def __init__(self, function, length=40):
        self.function, self.length = function, length

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        return self.function(index)


def counted(function, length=40, **options):
    return ds.GeneratorDataset(Source(function, length), "x", shuffle=False, **options)


@pytest.fixture
def photos(tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(24, 20, 30, 3), dtype=np.uint8)
    for number, image in enumerate(pixels):
        (tmp_path / "ab"[number % 2]).mkdir(exist_ok=True)
        Image.fromarray(image).save(tmp_path / "ab"[number % 2] / f"{number}.jpg")
    return tmp_path


@pytest.mark.parametrize("processes", [None, False, True])
def test_a_seed_gives_the_same_batches_at_any_number_of_workers(photos, processes):
    def jitter(image):
        return vision.RandomVerticalFlip()(image) + np.random.rand() + random.random()

    def epochs(workers):
        ds.config.set_seed(3)
        options = {"num_parallel_workers": workers, "python_multiprocessing": processes}
        data = ds.ImageFolderDataset(photos, num_parallel_workers=workers)
        data = data.map([vision.Decode(), vision.RandomResizedCrop(8), vision.RandAugment()], **options)
        data = data.map(vision.RandomHorizontalFlip(), **options).map(jitter, **options).shuffle(5)
        data = data.batch(4, per_batch_map=lambda x, y, info: (x + np.random.rand(1), y), **options).repeat(2)
        return [np.stack([images for images, _ in rows(data)]) for _ in range(2)]

    first, second = epochs(1)
    assert not np.array_equal(first, second)
    for workers in (None, 3):
        np.testing.assert_array_equal(epochs(workers), [first, second])


@pytest.mark.parametrize("seed", [None, 1])
@pytest.mark.parametrize("draw", [np.random.rand, random.random, lambda: ms.ops.rand(1).item()])
def test_workers_do_not_repeat_each_others_random_numbers(draw, seed, monkeypatch):
    monkeypatch.setattr(ds.config, "_latest", ds.config._Seeding(seed, ds.config.seedings()))
    data = counted(lambda _: draw(), 12, num_parallel_workers=3)
    assert len({row[0].item() for _ in range(2) for row in rows(data)}) == 24


def test_a_pipeline_leaves_the_programs_random_numbers_alone():
    ds.config.set_seed(0)
    np.random.seed(5)
    drawn = [np.random.rand() for _ in counted(lambda _: np.random.rand(3))]
    np.testing.assert_array_equal(drawn, np.random.RandomState(5).rand(40))


@pytest.mark.parametrize("start", [lambda data: data, lambda data: counted(float, 2) + data])
def test_a_generator_that_draws_takes_turns_with_the_program(start):
    def draws():
        for _ in range(20):
            assert threading.current_thread() is threading.main_thread()
            yield np.random.rand()

    assert len(rows(start(ds.GeneratorDataset(draws, "x")))) >= 20


def test_threads_work_at_the_same_time():
    meeting = threading.Barrier(3, timeout=20)
    data = ds.NumpySlicesDataset(np.arange(5), shuffle=False)
    data = data.map(lambda n: meeting.wait() if 1 <= n <= 3 else -1, num_parallel_workers=3)
    assert sorted(row[0] for row in rows(data)) == [-1, -1, 0, 1, 2]


def test_the_next_batches_are_made_meanwhile_but_not_all():
    read = []
    batches = iter(counted(lambda index: read.append(index) or index, 10_000).batch(2))
    next(batches)
    assert eventually(lambda: len(read) >= 2 * ds.config.get_prefetch_size())
    time.sleep(0.05)
    assert len(read) <= 2 * ds.config.get_prefetch_size() + 4
    assert [next(batches)[0].asnumpy().tolist() for _ in range(30)] == np.arange(2, 62).reshape(30, 2).tolist()


def test_an_iterator_loses_no_rows_to_prefetching():
    data = ds.GeneratorDataset((number for number in range(9)), "x")
    assert next(iter(data))[0] == 0
    assert [row[0] for row in rows(data)] == list(range(1, 9))


class UnpicklableError(Exception):
    def __init__(self, first, second):
        super().__init__(f"{first} {second}")


@pytest.mark.parametrize("options", [{}, {"num_parallel_workers": 3, "python_multiprocessing": False}])
def test_an_error_arrives_after_the_rows_before_it(options):
    def fails_at_nine(index):
        return 1 // (int(index) - 9)

    for data in (counted(fails_at_nine, **options).map(abs, **options), counted(int).map(fails_at_nine, **options)):
        seen = []
        with pytest.raises(ZeroDivisionError) as caught:
            seen.extend(data)
        assert len(seen) == 9
        assert caught.traceback[-1].name == "fails_at_nine"
        assert not our_threads()


@forks
def test_an_error_in_a_process_brings_its_traceback():
    def fails(index):
        if index == 9:
            raise UnpicklableError("no", "good")
        return index

    with pytest.raises(RuntimeError, match=r"(?s)UnpicklableError: no good.*test_workers.py.*in fails.*reading row 9"):
        rows(counted(fails, num_parallel_workers=2))
    with pytest.raises(RuntimeError, match=r"worker process .* died"):
        rows(counted(lambda index: os._exit(3) if index == 9 else index, num_parallel_workers=2))


@pytest.mark.parametrize("options", [{}, {"num_parallel_workers": 2, "python_multiprocessing": True}])
def test_an_error_names_the_file_in_any_later_stage(photos, options):
    (photos / "b" / "cut.jpg").write_bytes((photos / "b" / "1.jpg").read_bytes()[:700])
    data = ds.ImageFolderDataset(photos, shuffle=False).shuffle(2).project("image")
    with pytest.raises(RuntimeError, match=r"cannot decode .*cut\.jpg"):
        rows(data.map([lambda data: data, vision.Decode()], **options))
    Image.new("RGB", (2, 2)).save(photos / "b" / "cut.jpg")
    with pytest.raises(IndexError, match=r"cut\.jpg"):
        rows(data.map(vision.Decode()).map(lambda image: image[5], **options))


@forks
def test_an_abandoned_iterator_leaves_nothing_running():
    batches = iter(counted(lambda _: os.getpid(), 10_000, num_parallel_workers=2).batch(50))
    workers = {pid for _ in range(3) for pid in next(batches)[0].asnumpy().tolist()} - {os.getpid()}
    assert len(workers) == 2 and our_threads()
    del batches
    assert not our_threads() and not any(map(is_running, workers))


PROGRAM = """
import os, signal, time
import tensorgraph.dataset as ds

signal.signal(signal.SIGINT, signal.default_int_handler)  # A job in the background inherits SIG_IGN.

class Source:
    def __len__(self):
        return 10**6

    def __getitem__(self, index):
        time.sleep(0.002)
        return os.getpid()

seen = {os.getpid()}
for pid, in ds.GeneratorDataset(Source(), "x", num_parallel_workers=2).create_tuple_iterator(output_numpy=True):
    if int(pid) not in seen:
        seen.add(int(pid))
        print(pid, flush=True)
"""


@forks
@pytest.mark.parametrize("ending", ["SIGINT", "SIGKILL"])
def test_workers_end_with_the_program(ending):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", PROGRAM], start_new_session=True, text=True, **pipes) as program:
        workers = [int(program.stdout.readline()) for _ in range(2)]
        (os.killpg if ending == "SIGINT" else os.kill)(program.pid, getattr(signal, ending))
        try:
            errors = program.communicate(timeout=20)[1]
        finally:
            program.kill()
    assert errors.count("Traceback") == (ending == "SIGINT")
    assert eventually(lambda: not any(map(is_running, workers)))


@forks
def test_processes_do_not_move_each_other_in_an_open_file(tmp_path):
    (tmp_path / "records").write_bytes(bytes(range(40)))
    with open(tmp_path / "records", "rb", buffering=0) as file:

        def record(index):
            file.seek(index)
            time.sleep(0.001)
            return file.read(1)[0]

        assert [x.item() for (x,) in rows(counted(record, num_parallel_workers=3))] == list(range(40))


@forks
def test_a_process_is_not_forked_while_a_worker_thread_holds_a_lock():
    lock = threading.Lock()

    def locked(x):
        assert lock.acquire(timeout=2)
        time.sleep(0.002)
        lock.release()
        return x

    data = counted(int, 24).map(locked, num_parallel_workers=2).batch(4)
    data = data.map(locked, num_parallel_workers=2, python_multiprocessing=True)
    assert np.concatenate(rows(data), axis=None).tolist() == list(range(24))


@pytest.mark.parametrize("join", [lambda a, b: a + b, lambda a, b: a.zip(b.rename("x", "y"))])
def test_joined_sources_draw_different_numbers(join):
    ds.config.set_seed(1)
    noise = [counted(lambda _: np.random.rand(), 5) for _ in range(2)]
    assert len(np.unique(rows(join(*noise)))) == 10


@pytest.mark.parametrize("workers", [1, 2])
def test_numpys_error_settings_reach_the_threads(workers):
    data = counted(lambda index: 3.0 - index, 4).map(np.log, num_parallel_workers=workers)
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        rows(data)


def test_an_object_that_is_tied_to_its_thread():
    with contextlib.closing(sqlite3.connect(":memory:")) as database:

        def query(index):
            return database.execute("select ?", [int(index)]).fetchone()

        for data in (counted(query), counted(int).map(query, num_parallel_workers=2)):
            assert [row[0] for row in rows(data)] == list(range(40))
        with pytest.raises(sqlite3.ProgrammingError, match="set_debug_mode"):
            rows(counted(lambda index: index and query(index)))


@forks
def test_processes_may_use_torch(monkeypatch):
    generator, threads = np.random.RandomState(0), [8]
    torch = types.SimpleNamespace(  # The real one takes seconds to import.
        get_rng_state=lambda: types.SimpleNamespace(numpy=generator.get_state),
        set_rng_state=generator.set_state,
        from_numpy=lambda state: state,
        default_generator=types.SimpleNamespace(manual_seed=generator.seed),
        set_num_threads=threads.append,
    )
    monkeypatch.setitem(sys.modules, "torch", torch)
    data = counted(lambda _: [generator.rand(), threads[-1]], 20, num_parallel_workers=3)
    numbers, counts = np.array(rows(data))[1:, 0].T
    assert len(set(numbers)) == 19
    assert set(counts) == {1}  # With more, its first large operator would hang.


def test_the_parts_of_a_folder_know_its_classes(photos):
    part, _ = ds.ImageFolderDataset(photos).split([0.5, 0.5])
    assert (part.batch(2).num_classes(), part.get_class_indexing()) == (2, {"a": 0, "b": 1})
