"""The emulator catches what would go wrong on a card. Each test plants a fault in real generated source."""

import re

import pytest
from helpers import check, run_python, uniform

import tensorgraph as tg
from tensorgraph import Tensor, ops
from tensorgraph.kernels.cuda.emulator.memory import EmulationError
from tensorgraph.kernels.cuda.runtime import scheduled

pytestmark = pytest.mark.usefixtures("emulator")


def centered(x):
    return x - x.mean(1, keepdims=True) - x.amax(1, keepdims=True)


def without_barrier(number):
    def plant(text):
        pieces = text.split("cuda.syncthreads()")
        return (
            "cuda.syncthreads()".join(pieces[: number + 1]) + "thread" + "cuda.syncthreads()".join(pieces[number + 1 :])
        )

    return plant


FAULTS = {
    "no barrier after the writes": (without_barrier(0), "a barrier is missing"),
    "no barrier after the reads": (without_barrier(1), "a barrier is missing"),
    "divergent barrier": (
        lambda text: text.replace("cuda.syncthreads()", "if has_b: cuda.syncthreads()"),
        "only some threads of a block reach a barrier",
    ),
    "divergent shuffle": (
        lambda text: text.replace("other_f32 = cuda.shfl", "if has_b: other_f32 = cuda.shfl"),
        "only some threads of a warp reach a shuffle",
    ),
    "overrun by one pack": (lambda text: text.replace("< pack_count", "<= pack_count"), "index 3003 is out of bounds"),
    "shared overrun": (
        lambda text: text.replace("[thread]", "[thread + 1]"),
        "out of bounds for 256 elements of shared",
    ),
    "misaligned pack": (lambda text: re.sub(r"load4\(b0, (\w+)\)", r"load4(b0, \1 + 1)", text), "not aligned"),
    "untyped literal": (lambda text: text.replace("f32(0)", "0.0"), "does not take"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_planted_fault_is_caught(fault, monkeypatch):
    (plant, message), x, source_of = FAULTS[fault], uniform((3, 1000)), scheduled.source_of
    check(tg.jit(lambda x: centered(x))(Tensor(x)), x - x.mean(1, keepdims=True) - x.max(1, keepdims=True))
    monkeypatch.setattr(scheduled, "source_of", lambda stage: (s := source_of(stage))._replace(text=plant(s.text)))
    with pytest.raises(EmulationError, match=message):
        tg.jit(lambda x: centered(x))(Tensor(x)).asnumpy()


def test_overrun_by_one_element_is_caught(monkeypatch):
    source_of = scheduled.source_of
    monkeypatch.setattr(
        scheduled, "source_of", lambda stage: (s := source_of(stage))._replace(text=s.text.replace("tail <", "tail <="))
    )
    with pytest.raises(EmulationError, match="index 1001 is out of bounds for 1001 elements of global") as caught:
        tg.jit(lambda x: ops.exp(x))(Tensor(uniform(1001))).asnumpy()
    assert "b0[tail]" in caught.value.__notes__[0]


@pytest.mark.parametrize("variable", ["TENSORGRAPH_EMULATE_GPU", "NUMBA_ENABLE_CUDASIM"])
def test_either_variable_turns_it_on_and_no_cpu_kernel_runs(variable):
    code = """
        import sys, tensorgraph as tg
        tg.set_context(device_target="GPU")
        square = tg.jit(lambda x: x * x)
        x = tg.Tensor([2.0, 3.0])
        print(square(x), "def kernel(address0: u64" in str(tg.explain(square, x)), "numba" in sys.modules)
    """
    assert run_python(code=code, **{"TENSORGRAPH_EMULATE_GPU": 0, variable: 1}) == "[4. 9.] True False"
