import functools
import gc
import hashlib
import signal
import threading
from pathlib import Path

import pytest
from gpu_results import GpuResults
from helpers import check_assembly, text_of

import tensorgraph as tg
from tensorgraph.compiler.program.computation import policy
from tensorgraph.frontend.eager import cache as eager_cache
from tensorgraph.frontend.eager.backward import forget_plans
from tensorgraph.frontend.tensor import evaluation
from tensorgraph.kernels.cuda.runtime import scheduled
from tensorgraph.kernels.cuda.runtime.device import is_emulating, open_device
from tensorgraph.operators.random import generator


def pytest_addoption(parser):
    parser.addoption("--assemble", action="store_true", help="also assemble every GPU kernel for sm_80 and sm_90")
    parser.addoption("--gpu-results", type=Path, help="run the GPU's tests that have not passed in this file yet")
    parser.addoption("--gpu-patience", type=float, default=150, help="the seconds after which such a test has hung")


def pytest_configure(config):
    if path := config.getoption("gpu_results"):
        config.pluginmanager.register(
            GpuResults(path, config.getoption("gpu_patience"), hasattr(config, "workerinput"))
        )


def pytest_collection_finish():
    gc.freeze()  # Or each full collection, of which tests ask for many, walks through all the tests' own objects.


@functools.cache
def has_card():
    try:
        return not is_emulating() and bool(open_device(0, is_emulated=False))
    except RuntimeError:
        return False


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(f"GPU tests use {'a real card' if has_card() else 'the emulator'}")


@pytest.fixture(autouse=True, scope="session")
def private_kernel_cache(request, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        if not request.config.getoption("gpu_results"):  # Time on a card is short, so there earlier runs' code serves.
            own = tmp_path_factory.getbasetemp()
            shared = own.parent if hasattr(request.config, "workerinput") else own  # One worker compiles for all.
            patch.setenv("TENSORGRAPH_CACHE_DIR", str(shared / "kernels"))
        yield


@pytest.fixture(autouse=True)
def default_context(monkeypatch):
    monkeypatch.setattr(generator, "_global_seed", None)  # No test sees another's seed.
    generator._seedings += 1
    policy.restart()
    yield
    tg.set_context(mode=tg.PYNATIVE_MODE, device_target="CPU", device_id=0, gpu_config=None, views=False)
    tg.set_context(deterministic="OFF")


@pytest.fixture(params=[tg.PYNATIVE_MODE, tg.GRAPH_MODE], ids=["eager", "graph"])
def mode(request):
    tg.set_context(mode=request.param)
    return request.param


@pytest.fixture
def cached_calls(monkeypatch):
    """Trace eager operators from their first call on, however small. No call of another test is known."""
    monkeypatch.setattr(eager_cache, "_TINY_ELEMENTS", -1)
    monkeypatch.setattr(eager_cache, "_SMALL_ELEMENTS", -1)
    monkeypatch.setattr(eager_cache, "_LIGHT_MICROSECONDS", 0)
    forget_eager_work()
    yield
    forget_eager_work()


def forget_eager_work():
    eager_cache.forget_calls()
    forget_plans()
    evaluation.runners.clear()
    policy.restart()


@pytest.fixture
def eager_kernels(cached_calls, monkeypatch):
    """Run all eager work as kernels, and each backward pass as one plan."""
    monkeypatch.setattr(policy, "kernel_elements", 1)


@pytest.fixture(params=["cached_calls", "eager_kernels"])
def in_numpy_and_as_kernels(request):
    request.getfixturevalue(request.param)


@pytest.fixture
def graph_mode():
    tg.set_context(mode=tg.GRAPH_MODE)


@pytest.fixture
def emulator(monkeypatch):
    monkeypatch.setenv("TENSORGRAPH_EMULATE_GPU", "1")
    tg.set_context(device_target="GPU")


@pytest.fixture
def stages(monkeypatch):
    """The list of the GPU stages that the test generates."""
    generated, source_of = [], scheduled.source_of
    monkeypatch.setattr(scheduled, "source_of", lambda stage: generated.append(stage) or source_of(stage))
    return generated


@pytest.fixture
def gpu(request, stages, tmp_path_factory):
    """A real card if there is one, and else the emulator."""
    if has_card() or request.config.getoption("gpu_results"):  # There the emulator must not stand in unasked.
        tg.set_context(device_target="GPU")
    else:
        request.getfixturevalue("emulator")
    yield
    base = tmp_path_factory.getbasetemp()
    folder = base.parent if hasattr(request.config, "workerinput") else base  # The workers of one run share it.
    # A card has compiled and run them, which shows more.
    for stage in list(stages) if request.config.getoption("assemble") and not has_card() else ():
        mark = folder / hashlib.sha256(text_of(stage).encode()).hexdigest()
        if not mark.exists():
            check_assembly(stage)
            mark.touch()


@pytest.fixture(params=["CPU", "GPU"])
def device(request):
    if request.param == "GPU":
        request.getfixturevalue("gpu")
    return request.param


@pytest.fixture(params=["long way", "fast call"])
def with_and_without_fast_calls(request, monkeypatch):
    monkeypatch.setattr(
        "tensorgraph.frontend.jit.compiled._CALLS_BEFORE_FAST_CALL", 1 if request.param == "fast call" else 999
    )


@pytest.fixture
def usual_ctrl_c():
    """A background job starts without Python's handler."""
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("only the main thread gets signals")
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)
