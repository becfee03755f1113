import pytest

import tensorgraph as tg


@pytest.fixture(autouse=True, scope="session")
def private_kernel_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TENSORGRAPH_CACHE_DIR", str(tmp_path_factory.mktemp("kernels")))
        yield


@pytest.fixture(autouse=True)
def default_mode():
    yield
    tg.set_context(mode=tg.PYNATIVE_MODE)


@pytest.fixture(params=[tg.PYNATIVE_MODE, tg.GRAPH_MODE], ids=["eager", "graph"])
def mode(request):
    tg.set_context(mode=request.param)
    return request.param


@pytest.fixture
def graph_mode():
    tg.set_context(mode=tg.GRAPH_MODE)
