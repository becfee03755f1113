"""Collectives and data-parallel training, in real MPI jobs on this machine."""

import importlib.util
import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, python_path, run_python
from rank_cases import CASES

import tensorgraph as tg
from tensorgraph import Tensor, communication, nn, ops
from tensorgraph.communication._cores import share_of

MPIEXEC = Path(sys.executable).with_name("mpiexec")
needs_mpi = pytest.mark.skipif(
    not (MPIEXEC.exists() and importlib.util.find_spec("mpi4py")), reason="needs mpi4py and the mpich wheel"
)
PRELUDE = """
import os, sys
import numpy as np
import tensorgraph as tg
from tensorgraph import Tensor, ops
from tensorgraph.communication.management import *
"""


def launch(*arguments, code=None, **variables):
    """Run two ranks. The launcher ends them if they take too long."""
    command = [
        MPIEXEC,
        "-n",
        "2",
        sys.executable,
        *arguments,
        *(["-c", PRELUDE + textwrap.dedent(code)] if code else []),
    ]
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    environment |= {"PYTHONPATH": python_path(ROOT), "MPIEXEC_TIMEOUT": "300", **variables}
    return subprocess.run(command, env=environment, input="", capture_output=True, text=True, timeout=400, cwd=ROOT)


def output_of(*arguments, **options):
    done = launch(*arguments, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(autouse=True)
def default_parallel_context():
    yield
    tg.reset_auto_parallel_context()


@needs_mpi
def test_mints_synchronized_batch_norm_is_that_of_the_joined_batch():
    code = """
        init()
        whole, weights = np.random.default_rng(0).normal(3, 2, (2, 5, 2, 3))
        own = slice(0, 2) if get_rank() == 0 else slice(2, 5)
        layer = tg.mint.nn.SyncBatchNorm(2, eps=0.0, momentum=0.5, dtype=tg.float64)
        y, pull_back = tg.vjp(layer, Tensor(whole[own]))
        mean = lambda x: x.mean((0, 2), keepdims=True)
        spread = whole.std((0, 2), keepdims=True)
        z = (whole - mean(whole)) / spread
        gradient = (weights - mean(weights) - z * mean(weights * z)) / spread
        np.testing.assert_allclose(y.asnumpy(), z[own], 1e-12)
        np.testing.assert_allclose(pull_back(Tensor(weights[own]))[0].asnumpy(), gradient[own], 1e-11)
        np.testing.assert_allclose(layer.running_mean.asnumpy(), whole.mean((0, 2)) / 2, 1e-12)
        np.testing.assert_allclose(layer.running_var.asnumpy(), (1 + whole.var((0, 2), ddof=1)) / 2, 1e-12)
    """
    output_of(code=code)


@needs_mpi
def test_two_ranks(tmp_path):
    """One job runs all of rank_cases.py, since each start costs seconds."""
    done = launch("tests/communication/rank_cases.py", tmp_path)
    for rank in range(2):
        outcomes = json.loads((tmp_path / f"{rank}.json").read_text())
        failures = [f"{name} on rank {rank}: {text}" for name, text in outcomes.items() if text != "passed"]
        assert not failures, "\n".join(failures)
        assert list(outcomes) == list(CASES), done.stderr
    assert done.returncode == 0, done.stderr


@needs_mpi
@pytest.mark.parametrize(
    ("failure", "other", "message"),
    [
        ("raise KeyError('as planned')", "import time; time.sleep(1000)", "KeyError: 'as planned'"),
        ("sys.exit(1)", "ops.AllReduce()(Tensor(1.0))", "rank 1 is at the end of its program"),
        ("raise SystemExit(3)", "pass", ""),
    ],
    ids=["exception", "exit", "status"],
)
def test_a_failing_rank_ends_the_job(failure, other, message):
    done = launch(code=f"init()\nif get_rank(): {failure}\n{other}")
    assert done.returncode == (1 if message else 3), done.stdout + done.stderr
    assert message in done.stderr


@needs_mpi
def test_an_interrupted_collective_ends_the_job():
    code = """
        import signal, time
        init()
        if get_rank():
            time.sleep(1000)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        try:
            ops.AllReduce()(Tensor(1.0))
        except KeyboardInterrupt:
            pass
    """
    done = launch(code=code)
    assert done.returncode == 1
    assert "AllReduce(sum) of float32[] was interrupted" in done.stderr


THREADS = """
    function, x = tg.jit(lambda x: x * 2 + 1), Tensor(np.ones(1 << 20, np.float32))
    {before}
    init()
    assert (function(x).asnumpy() == 3).all()
    import ctypes, numba
    from tensorgraph.kernels.cpu.runtime import launcher
    blas = getattr(ctypes.CDLL(np._core._multiarray_umath.__file__), "scipy_openblas_get_num_threads64_", None)
    share = max(1, len(os.sched_getaffinity(0)) // 2)
    assert blas is None or blas() == share
    assert numba.get_num_threads() == {expected}
    assert all(each._workers <= {expected} for each in launcher._parallel_launchers)
"""


@needs_mpi
@pytest.mark.parametrize(
    ("before", "variables", "expected"),
    [("", {}, "share"), ("function(x)", {}, "share"), ("", {"NUMBA_NUM_THREADS": "3"}, 3)],
    ids=["fresh", "compiled", "explicit"],
)
def test_ranks_share_the_cores(before, variables, expected):
    assert output_of(code=THREADS.format(before=before, expected=expected), **variables) == ""


def test_a_share_follows_the_affinity():
    whole, low, high = set(range(8)), set(range(4)), set(range(4, 8))
    assert share_of(whole, [whole] * 3) == 2
    assert share_of(whole, [whole] * 9) == 1
    assert share_of(low, [low, high]) == 4
    assert [share_of(own, [low, low, high]) for own in (low, high)] == [2, 4]


@needs_mpi
def test_one_process_is_a_group_of_one():
    code = """
        init("nccl"); init()
        x = Tensor([1.0, 2.0])
        print(get_rank(), get_group_size(GlobalComm.WORLD_COMM_GROUP), GlobalComm.INITED)
        print(ops.AllReduce()(x), ops.AllGather()(x), ops.ReduceScatter()(x), *ops.Broadcast(0)([x]))
        print(tg.grad(ops.AllReduce("prod"))(x))
        release()
        print(GlobalComm.INITED)
    """
    lines = run_python(code=PRELUDE + textwrap.dedent(code)).splitlines()
    assert lines == ["0 1 True", "[1. 2.] [1. 2.] [1. 2.] [1. 2.]", "[1. 1.]", "False"]


@needs_mpi
def test_another_librarys_launcher_is_refused():
    code = "try: init()\nexcept RuntimeError as error: print(error)"
    assert "has started 4 ranks" in run_python(code=PRELUDE + code, OMPI_COMM_WORLD_SIZE=4)


@needs_mpi
def test_benchmark_runs():
    output = output_of("examples/benchmarks/reduction.py", "--megabytes", "0.1", "--seconds", "0")
    assert output.count("| 0.1 MB |") == 3


def test_without_mpi4py_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    with pytest.raises(RuntimeError, match="its extra `mpi`"):
        communication.init()


def test_before_init_the_error_says_what_to_call(mode):
    net = nn.Dense(2, 2)
    tg.context.set_auto_parallel_context(parallel_mode=tg.ParallelMode.DATA_PARALLEL)
    for attempt in (
        communication.get_rank,
        lambda: ops.AllReduce()(Tensor(1.0)),
        lambda: nn.TrainOneStepCell(net, nn.SGD(net.trainable_params())),
    ):
        with pytest.raises(RuntimeError, match=r"call tensorgraph.communication.init\(\) first"):
            attempt()


@pytest.mark.parametrize(
    ("attempt", "kind", "message"),
    [
        (lambda: ops.AllReduce("mean"), ValueError, "AllReduce: op must be one of"),
        (lambda: ops.AllGather("0-1"), ValueError, "AllGather: the only group is"),
        (lambda: ops.AllGather().add_prim_attr("group", "0-1")(Tensor(1.0)), ValueError, "the only group is"),
        (lambda: ops.AllReduce()([1.0]), TypeError, "AllReduce: needs tensors, not list"),
        (lambda: ops.Broadcast(-1), ValueError, "root_rank must be at least 0"),
        (lambda: ops.Broadcast(0)(Tensor(1.0)), TypeError, "takes a tuple of tensors"),
        (lambda: communication.init("gloo"), ValueError, "not 'gloo'"),
        (lambda: tg.set_auto_parallel_context(parallel_mode="auto_parallel"), ValueError, "'auto_parallel' is not"),
        (lambda: tg.set_auto_parallel_context(full_batch=True), ValueError, "full_batch=True is not supported"),
        (lambda: tg.set_auto_parallel_context(gradients_mean=1), TypeError, "gradients_mean must be a bool"),
        (lambda: tg.set_auto_parallel_context(device_num=0), ValueError, "device_num must be an int from 1 up"),
        (lambda: tg.get_auto_parallel_context("pipeline_config"), ValueError, "'pipeline_config'"),
    ],
)
def test_bad_arguments(attempt, kind, message):
    with pytest.raises(kind, match=message):
        attempt()


def test_parallel_options_are_set_together_and_reset():
    with pytest.raises(ValueError, match="pipeline_stages=2"):
        tg.set_auto_parallel_context(gradients_mean=True, pipeline_stages=2)
    assert tg.get_auto_parallel_context("gradients_mean") is False
    tg.set_auto_parallel_context(parallel_mode="data_parallel", device_num=8)
    assert tg.get_auto_parallel_context("device_num") == 8
    tg.reset_auto_parallel_context()
    assert [tg.get_auto_parallel_context(name) for name in ("parallel_mode", "device_num")] == ["stand_alone", 1]


@pytest.mark.parametrize("seed", [None, 3])
@pytest.mark.parametrize("size", [12, 10])
def test_shuffled_shards_cover_the_rows_in_equal_numbers_of_batches(size, seed):
    if seed:
        tg.set_seed(seed)
    shards = [tg.dataset.NumpySlicesDataset(np.arange(size), num_shards=3, shard_id=n).batch(3) for n in range(3)]
    epochs = [[[rows.tolist() for (rows,) in shard] for shard in shards] for _ in range(2)]
    assert epochs[0] != epochs[1]
    for epoch in epochs:
        assert [list(map(len, batches)) for batches in epoch] == [[3, 1]] * 3
        assert {row for batches in epoch for rows in batches for row in rows} == set(range(size))
