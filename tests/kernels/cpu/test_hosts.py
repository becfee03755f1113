"""Other processors, threads and processes."""

import copy
import importlib
import multiprocessing
import os
import pickle
import platform
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import Net, check, counting, run_python, uniform

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, nn, ops
from tensorgraph.kernels.cpu.runtime.native import host


@pytest.mark.skipif(platform.machine() != "x86_64" or host().vector_bytes < 32, reason="needs a host with AVX2")
@pytest.mark.parametrize(("name", "features"), [("haswell", "+avx,+avx2,+fma,+f16c"), ("x86-64", "+sse2")])
def test_narrower_vectors(name, features):
    if "avx2" in features and not host().has_avx512:
        pytest.skip("all other tests run with this host's AVX2")
    tests = "tests/kernels/test_numerics.py", "tests/compiler/test_fusion.py", "tests/kernels/cpu/test_contraction.py"
    chosen = "(CPU] or CPU- or (test_matmul and float32)) and not eager and not deeper and not casts and not int"
    output = run_python("-m", "pytest", "-q", *tests, "-k", chosen, NUMBA_CPU_NAME=name, NUMBA_CPU_FEATURES=features)
    assert " passed" in output


def test_the_blocks_of_wider_vectors():
    """Plan as for AVX-512, with vectors that LLVM parts to suit this host."""
    code = """
        import pytest
        from tensorgraph.kernels.cpu.runtime import native
        wide = native.host()._replace(identity=native.host().identity + "wide", vector_bytes=64, vector_registers=32)
        native.host = lambda: wide
        tests = "tests/compiler/test_weights.py", "tests/compiler/test_attention.py"
        chosen = "(packed and float32 and not 64) or (changing and dense) or (causal and float32)"
        raise SystemExit(pytest.main(["-q", *tests, "-k", chosen]))
    """
    assert " passed" in run_python(code=code)


def test_kernels_compile_for_aarch64():
    code = """
        import contextlib, numpy as np, tensorgraph as tg
        from llvmlite import binding
        from tensorgraph.kernels.cpu.runtime import native
        arm = native.Host("arm", 16, 32, has_avx512=False, converts_float16=True, cache_bytes=1 << 20)
        native.host = lambda: arm
        from tensorgraph.kernels.cpu.runtime import launcher
        binding.initialize_all_targets(), binding.initialize_all_asmprinters()
        machine = binding.Target.from_triple("aarch64-unknown-linux-gnu").create_target_machine(cpu="neoverse-n1")
        machines = set()

        def for_arm(module):
            module.triple, module.data_layout = machine.triple, str(machine.target_data)
            code = machine.emit_object(native._optimized(module))
            assert b"llvm." not in code  # An intrinsic of another processor would be left as a call.
            machines.add(int.from_bytes(code[18:20], "little"))
            return code

        native.object_code, native.load, launcher.Launcher.run = for_arm, lambda code: len, lambda *_: False
        native.cache.write = lambda *_: None

        def everything(x, images, filters):
            y = tg.ops.gelu(x.T @ x).softmax(0) + (x.sin().log() ** x).cumsum(0).sort(1)[0].amax()
            total = y[x[0].int().clip(0, 9)].sum() + tg.ops.conv2d(images, filters, pad_mode="same").square().sum()
            return total, x.long() // x.int()

        for dtype in "float16", "float32", "float64":
            inputs = [tg.Tensor(np.ones(shape, dtype)) for shape in [(300, 200), (2, 64, 14, 14), (64, 64, 3, 3)]]
            tg.jit(tg.value_and_grad(everything, (0, 1, 2), has_aux=True))(*inputs)
        print(machines, tg.stats().compiles > 20)
    """
    assert run_python(code=code) == "{183} True"  # ELF's number for aarch64.


def in_threads(work, count=8):
    barrier = threading.Barrier(count)
    with ThreadPoolExecutor(count) as pool:
        list(pool.map(lambda number: (barrier.wait(), work(number)), range(count)))


@pytest.fixture
def quick_switches():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


@pytest.mark.usefixtures("graph_mode", "quick_switches")
def test_threads_share_a_cell(device):
    class Shared(nn.Cell):
        def __init__(self):
            super().__init__()
            self.weight, self.last = Parameter(uniform((300, 40), dtype="float64")), ops.ones(1, tg.float64)

        def construct(self, x):
            self.last = x.sum().reshape(1) + self.last * 0
            return ops.tanh(x) @ self.weight if x[0, 0] > 0 else x @ self.weight

    net = Shared()

    def work(number):
        for turn in range(6 if device == "CPU" else 1):
            x, weight = uniform((200 + (number + turn) % 3, 300), dtype="float64", seed=number), net.weight.asnumpy()
            check(net(Tensor(x)), (np.tanh(x) if x[0, 0] > 0 else x) @ weight, "float64", scale=30)
            slope = 1 - np.tanh(x) ** 2 if x[0, 0] > 0 else np.ones_like(x)
            check(tg.grad(net)(Tensor(x)), slope * weight.sum(1), "float64", scale=30)

    in_threads(work)


@pytest.mark.usefixtures("graph_mode", "quick_switches")
def test_threads_that_miss_together_trace_once():
    net = Net(lambda x: x * 3)
    with counting() as counts:
        in_threads(lambda number: check(net(Tensor([float(number)])), [3 * number]))
    assert counts["traces"] == 1


@pytest.mark.parametrize(("layer", "module"), [("workqueue", "workqueue"), ("omp", "omppool"), ("tbb", "tbbpool")])
def test_threads_on_each_layer(layer, module):
    try:
        importlib.import_module(f"numba.np.ufunc.{module}")
    except ImportError:
        pytest.skip(f"Numba has no {layer} here")
    tests = "(share_a_cell and not GPU) or (another_process and fork)"
    assert "2 passed" in run_python("-m", "pytest", "-q", __file__, "-k", tests, NUMBA_THREADING_LAYER=layer)


def dense_results(net, x):
    tg.set_context(mode=tg.GRAPH_MODE)
    return net(x), tg.grad(net)(x)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods()[:2])
def test_a_cell_that_has_run_goes_to_another_process(method, graph_mode):
    net, x = nn.Dense(500, 400, has_bias=False), uniform((600, 500))
    net(Tensor(x))
    with multiprocessing.get_context(method).Pool(1) as pool:
        y, slope = pool.apply_async(dense_results, (net, Tensor(x))).get(120)
    weight = net.weight.asnumpy().astype(np.float64)
    check(y, x @ weight.T)
    check(slope, np.broadcast_to(weight.sum(0), x.shape))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net))])
def test_a_copy_of_a_training_step_goes_on_alone(duplicate, mode, device):
    net = nn.SequentialCell(nn.Dense(3, 4), nn.BatchNorm1d(4), nn.Dropout(p=0.0), nn.ReLU(), nn.Dense(4, 3))
    step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), nn.Adam(net.trainable_params(), 0.1)).set_train()
    x = Tensor(uniform((5, 3)))
    for _ in range(6):
        step(x, x)
    twin = duplicate(step)
    losses = [[each(x, x).item() for _ in range(6)] for each in (twin, step)]
    assert losses[0] == losses[1]
    assert len(set(losses[0])) == 6


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_while_a_thread_compiles_runs_and_compiles():
    code = """
        import os, threading, time, numpy as np, tensorgraph as tg
        x, total = tg.Tensor(np.ones(1_000_000, np.float32)), tg.jit(lambda x: x.sum())
        total(x)
        compiling = lambda: [tg.jit(lambda x: x.sin() ** power)(x[:9]) for power in (2, 3, 4, -1, -2, 0.5, 7)]
        threading.Thread(target=compiling).start()
        time.sleep(0.03)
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
        results = tg.jit(lambda x: (x.sum(), x.sum(0), x.softmax(1), x.T @ x, x.cumsum(0), x.sort(1)[0]))(x)
        results += (tg.jit(tg.grad(lambda x: (x[(x[:, 0] * 9).int()] * x).sum()))(x),)
        images, filters = tg.Tensor(uniform((3, 40, 12, 20))), tg.Tensor(uniform((48, 40, 3, 3)))
        results += tg.jit(tg.grad(lambda x, w: tg.ops.conv2d(x, w).square(), (0, 1)))(images, filters)
        print(hashlib.sha256(b"".join(result.asnumpy().tobytes() for result in results)).hexdigest())
    """
    assert len({run_python(code=code, NUMBA_NUM_THREADS=threads) for threads in (1, 2, 3, 8)}) == 1


@tg.jit
def doubled(x):
    return x * 2


def tripled(x):
    return x * 3


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net))])
def test_copies_of_jitted_functions_and_described_inputs(duplicate):
    net = nn.SequentialCell(Net(doubled), Net(tg.jit(tripled)), Net(tg.jit(nn.ReLU())))
    net.set_inputs(Tensor(shape=[None], dtype=tg.float32))
    check(net(ops.ones(1)), [6])
    assert duplicate(net).get_inputs()[0].shape == (-1,)
    check(duplicate(net)(ops.ones(1)), [6])
