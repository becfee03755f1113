"""Other processors, threads and processes."""

import os
import platform
import threading

import numpy as np
import pytest
from helpers import Net, check, run_python, samples

from tensorgraph import Tensor, ops
from tensorgraph.kernels.cpu.native import host


@pytest.mark.skipif(platform.machine() != "x86_64" or host().vector_bytes < 32, reason="needs a host with AVX2")
@pytest.mark.parametrize(("name", "features"), [("haswell", "+avx,+avx2,+fma,+f16c"), ("x86-64", "+sse2")])
def test_narrower_vectors(name, features):
    tests = "tests/test_numerics.py", "tests/test_fusion.py", "tests/test_contraction.py"
    chosen = "(CPU or (test_matmul and float32)) and not eager and not deeper and not casts and not int"
    output = run_python("-m", "pytest", "-q", *tests, "-k", chosen, NUMBA_CPU_NAME=name, NUMBA_CPU_FEATURES=features)
    assert " passed" in output


def test_threads_share_a_cell(graph_mode, device):
    net, inputs = Net(lambda x: ops.tanh(x) @ x.T), samples(*[(200, 300)] * 4, dtype="float64")
    results = [None] * len(inputs)

    def work(number):
        results[number] = [net(Tensor(inputs[number])) for _ in range(10)]

    threads = [threading.Thread(target=work, args=(number,)) for number in range(len(inputs))]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for x, outputs in zip(inputs, results, strict=True):
        for output in outputs:
            check(output, np.tanh(x) @ x.T, "float64", scale=10)


def test_threads_on_the_workqueue_layer():
    output = run_python("-m", "pytest", "-q", __file__, "-k", "share_a_cell and CPU", NUMBA_THREADING_LAYER="workqueue")
    assert "1 passed" in output


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_forked_child_runs_and_compiles():
    code = """
        import os, numpy as np, tensorgraph as tg
        x, total = tg.Tensor(np.ones(1_000_000, np.float32)), tg.jit(lambda x: x.sum())
        total(x)
        if os.fork() == 0:
            print(int(total(x)), int(tg.jit(lambda x: (x + x).sum())(x)), flush=True)
            os._exit(0)
        print(os.wait()[1], int(total(x)))
    """
    assert run_python(code=code).split() == ["1000000", "2000000", "0", "1000000"]


def test_small_eager_work_does_not_load_numba():
    code = """
        import sys, tensorgraph as tg
        print(tg.grad(lambda x: (x * x).sum())(tg.Tensor([1.0, 2.0])), "numba" in sys.modules)
    """
    assert run_python(code=code) == "[2. 4.] False"


def test_same_bits_at_any_thread_count():
    code = """
        import hashlib, tensorgraph as tg
        from helpers import uniform
        x = tg.Tensor(uniform((1501, 703)))
        results = tg.jit(lambda x: (x.sum(), x.sum(0), x.softmax(1), x.T @ x))(x)
        images, filters = tg.Tensor(uniform((3, 40, 12, 20))), tg.Tensor(uniform((48, 40, 3, 3)))
        results += tg.jit(tg.grad(lambda x, w: tg.ops.conv2d(x, w).square(), (0, 1)))(images, filters)
        print(hashlib.sha256(b"".join(result.asnumpy().tobytes() for result in results)).hexdigest())
    """
    assert len({run_python(code=code, NUMBA_NUM_THREADS=threads) for threads in (1, 2, 5)}) == 1
