import functools
import hashlib

import pytest
from helpers import check_assembly

import tensorgraph as tg
from tensorgraph.functions import generator
from tensorgraph.kernels.cuda import program
from tensorgraph.kernels.cuda.device import is_emulating, open_device


def pytest_addoption(parser):
    parser.addoption("--assemble", action="store_true", help="also assemble every GPU kernel for sm_80 and sm_90")


@functools.cache
def has_card():
    try:
        return not is_emulating() and bool(open_device(0, is_emulated=False))
    except RuntimeError:
        return False


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(f"GPU tests use {'a real card' if has_card() else 'the emulator'}")


@pytest.fixture(autouse=True, scope="session")
def private_kernel_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TENSORGRAPH_CACHE_DIR", str(tmp_path_factory.mktemp("kernels")))
        yield


@pytest.fixture(autouse=True)
def default_context(monkeypatch):
    monkeypatch.setattr(generator, "_global_seed", None)  # No test sees another's seed.
    generator._seedings += 1
    yield
    tg.set_context(mode=tg.PYNATIVE_MODE, device_target="CPU", device_id=0)


@pytest.fixture(params=[tg.PYNATIVE_MODE, tg.GRAPH_MODE], ids=["eager", "graph"])
def mode(request):
    tg.set_context(mode=request.param)
    return request.param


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
    generated, source_of = [], program.source_of
    monkeypatch.setattr(program, "source_of", lambda stage: generated.append(stage) or source_of(stage))
    return generated


@pytest.fixture
def gpu(request, stages, tmp_path_factory):
    """A real card if there is one, and else the emulator."""
    if has_card():
        tg.set_context(device_target="GPU")
    else:
        request.getfixturevalue("emulator")
    yield
    base = tmp_path_factory.getbasetemp()
    folder = base.parent if hasattr(request.config, "workerinput") else base  # The workers of one run share it.
    for stage in list(stages) if request.config.getoption("assemble") else ():
        mark = folder / hashlib.sha256(program.source_of(stage).text.encode()).hexdigest()
        if not mark.exists():
            check_assembly(stage)
            mark.touch()


@pytest.fixture(params=["CPU", "GPU"])
def device(request):
    if request.param == "GPU":
        request.getfixturevalue("gpu")
    return request.param


@pytest.fixture(params=["long way", "shortcut"])
def with_and_without_shortcuts(request, monkeypatch):
    monkeypatch.setattr(
        "tensorgraph.transforms.paths._CALLS_BEFORE_SHORTCUT", 1 if request.param == "shortcut" else 999
    )
