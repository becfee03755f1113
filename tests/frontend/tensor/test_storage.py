"""A tensor's version changes whenever its elements may have."""

import gc

import numpy as np
import pytest
from helpers import Net

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, ops
from tensorgraph.frontend.tensor import storage
from tensorgraph.frontend.tensor.storage import is_unique, version_of


@pytest.fixture(params=[4, 100_000], ids=["small", "pooled"])
def weight(request):
    return Parameter(np.zeros(request.param, np.float32))


def test_reading_keeps_the_version(weight, mode):
    before = version_of(weight)
    for _ in range(6):
        Net(lambda: weight * 2)()
    assert version_of(weight) == before is not None


@pytest.mark.usefixtures("with_and_without_fast_calls")
def test_each_write_gives_a_new_version(weight, mode, device):
    step, versions = Net(lambda: ops.assign_add(weight, 1.0).sum()), []
    for write in [step] * 6 + [
        lambda: weight.set_data(0.0),
        lambda: weight.__setitem__(0, 1.0),
        lambda: weight.add_(1),
    ]:
        write()
        versions.append(version_of(weight))
    assert None not in versions
    assert len(set(versions)) == len(versions)


@pytest.mark.parametrize(
    "lend",
    [
        Tensor.asnumpy,
        np.asarray,
        np.from_dlpack,
        lambda weight: weight.asnumpy()[1:][:1],
        lambda weight: weight.reshape(2, -1).asnumpy(),
        lambda weight: weight.value().asnumpy(),
    ],
)
@pytest.mark.parametrize("was_asked", [False, True])
def test_data_counts_as_changing_while_an_array_is_out(lend, was_asked, weight):
    before = version_of(weight) if was_asked else None
    array = lend(weight)
    assert version_of(weight) is None
    del array
    after = version_of(weight)
    assert after not in (None, before)
    assert version_of(weight) == after


def test_an_array_that_came_and_went_between_two_looks(weight):
    before = version_of(weight)
    weight.reshape(2, -1).asnumpy()[0] = 5
    assert weight[0] == 5
    assert version_of(weight) not in (None, before)


def test_another_tensor_on_the_same_memory_alone_changes_nothing(weight):
    before, view = version_of(weight), weight.reshape(2, -1)
    assert (version_of(weight), is_unique(weight), is_unique(view)) == (before, False, False)
    del view
    assert is_unique(weight)


def test_memory_that_the_user_still_holds_has_no_version():
    array = np.zeros(3)
    for tensor in (Tensor.from_numpy(array), tg.from_dlpack(array)):
        assert version_of(tensor) is None


def test_nothing_is_kept_for_a_dead_tensor():
    gc.collect()
    before = len(storage._watched)
    weights = [Parameter(np.zeros(3)) for _ in range(10)]
    assert None not in list(map(version_of, weights))
    del weights
    assert len(storage._watched) <= before
