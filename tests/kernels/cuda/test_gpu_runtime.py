"""Where tensors live, what the driver is asked to do, and what happens when there is no GPU."""

import gc
import pickle
import signal
import weakref
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import Net, check, counting, run_python, samples, uniform, wide

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, nn, ops
from tensorgraph.frontend.settings import settings
from tensorgraph.kernels.cuda.emulator.driver import machine
from tensorgraph.kernels.cuda.runtime import bindings, staging
from tensorgraph.kernels.cuda.runtime import device as devices


@pytest.fixture
def calls(monkeypatch):
    """Counts the calls of the driver and of cuBLAS, and the bytes that go each way."""
    counts, call = Counter(), bindings.Library.call

    def counted(library, name, *arguments):
        counts[name.removesuffix("_v2")] += 1
        if name.startswith("cuMemcpy"):
            counts[name[8:12]] += arguments[2]
        call(library, name, *arguments)

    monkeypatch.setattr(bindings.Library, "call", counted)
    return counts


def training_step():
    weight, x = Parameter(uniform((64, 64)) * 0.1), Tensor(uniform((128, 64), seed=1))

    def step(x, rate):
        ops.assign_sub(weight, rate * tg.grad(lambda: (ops.tanh(x @ weight) ** 2).mean(), None, weight)())

    return Net(step), weight, x


def trained(rates):
    w, x = wide([uniform((64, 64)) * 0.1, uniform((128, 64), seed=1)])
    for rate in rates:
        y = np.tanh(x @ w)
        w = w - rate * x.T @ (2 * y * (1 - y * y)) / y.size
    return w


def test_tensors_stay_on_the_card_until_they_are_read(gpu, mode, calls):
    (step, weight, x), rates = training_step(), np.linspace(1, 2, 12).tolist()
    for rate in rates[:6]:
        step(x, rate)
    calls.clear()
    for rate in rates[6:]:
        step(x, rate)
    assert calls["HtoD"] < x.nbytes / 2  # Only the rates.
    assert (calls["DtoH"], calls["cuStreamSynchronize"], calls["cuMemAlloc"]) == (0, 0, 0)
    check(weight, trained(rates))
    assert calls["DtoH"] == weight.nbytes


def test_the_target_can_change_between_calls(gpu, mode, calls):
    step, weight, x = training_step()
    for target in ("GPU", "CPU", "CPU", "GPU"):
        tg.set_context(device_target=target)
        calls.clear()
        step(x, 1.0)
        assert bool(calls["cuLaunchKernel"] + calls["cuGraphLaunch"]) == (target == "GPU")
    check(weight, trained([1.0] * 4))
    check(pickle.loads(pickle.dumps(weight)), trained([1.0] * 4))


def test_every_eager_operator_launches_a_kernel(gpu, calls):
    check(Tensor(1.5) * 2 + Tensor(1.0), 4)
    assert calls["cuLaunchKernel"] == 2
    x = Tensor(uniform(100))
    for _ in range(4):
        calls.clear()
        y = ops.tanh(x) * 2.0
    assert set(calls) == {"cuLaunchKernel"}
    check(y, np.tanh(wide([uniform(100)])[0]) * 2)


def test_a_repeated_plan_replays_as_one_graph_with_new_scalars(gpu, graph_mode, calls):
    net, x = Net(lambda x, k: ops.softmax(ops.softmax(x * k, 0), 1)), ops.ones((20, 30))
    for number in range(8):
        if number == 4:
            calls.clear()
        check(net(x, number / 4), np.full((20, 30), 1 / 30))
    assert (calls["cuGraphLaunch"], calls["cuLaunchKernel"], calls["cuStreamBeginCapture"]) == (4, 0, 0)


def test_only_the_launches_whose_arrays_keep_moving_stay_out_of_the_graph(gpu, graph_mode, calls):
    def function(x, k):
        for _ in range(3):
            x = ops.tanh(x @ weight * k)
        return x

    weight = Tensor(uniform((30, 30)) / 10)
    net, inputs, results = Net(function), samples(*[(20, 30)] * 18), []
    for number, x in enumerate(list(map(Tensor, inputs))):
        if number == 13:
            calls.clear()
        results.append(net(x, number / 16))
    # In each of five calls, the first product reads x and the last kernel writes the result. The rest are one graph.
    names = "cuGraphLaunch", "cublasGemmStridedBatchedEx", "cuLaunchKernel", "cuStreamBeginCapture"
    assert [calls[name] for name in names] == [5, 5, 5, 0]
    for number, (x, result) in enumerate(zip(wide(inputs), results, strict=True)):
        for _ in range(3):
            x = np.tanh(x @ weight.asnumpy() * number / 16)
        check(result, x)
    del net
    gc.collect()
    check(Tensor(1.0) + 1, 2)
    assert calls["cuGraphExecDestroy"] >= 1


def test_a_report_counts_the_launches_and_waits_of_a_call(gpu, graph_mode, calls):
    net = Net(lambda x, index: ops.ForiLoop()(0, 7, lambda _, y: ops.softmax(y * 2, 0), x[index]))
    arguments = Tensor(uniform((8, 8))), Tensor(np.arange(8))
    net(*arguments)
    summary = f"launches per call: {calls['cuLaunchKernel']}; waits for the card: {calls['cuStreamSynchronize']}"
    assert str(tg.explain(net, *arguments)).endswith(summary)


@pytest.mark.parametrize(("width", "is_repeated"), [(8, True), (7, False)])
def test_a_loop_whose_slices_are_aligned_replays_as_one_graph(width, is_repeated, gpu, graph_mode, calls):
    net, rows = Net(lambda xs: ops.Scan()(lambda y, x: (ops.tanh(y + x),) * 2, xs[0], xs)[0]), uniform((20, width))
    tensor, want = Tensor(rows), rows[0].astype(np.float64)
    for row in rows:
        want = np.tanh(want + row)
    for _ in range(6):
        calls.clear()
        check(net(tensor), want)
    assert (calls["cuLaunchKernel"] + calls["cuGraphLaunch"] < 5) == is_repeated


def test_graphs_with_cublas_follow_their_operands(gpu, graph_mode, calls):
    net, arrays = Net(lambda x, w: ops.relu(x @ w)), samples(*[(16, 16)] * 12)
    tensors = list(map(Tensor, arrays))
    for number in [0, 1] * 3 + list(range(12)) * 2:
        check(net(tensors[number], tensors[0]), np.maximum(wide(arrays)[number] @ arrays[0], 0), scale=10)
    assert calls["cuGraphLaunch"] >= 4


PRODUCTS = {
    "plain": (lambda x, y: x @ y, [(5, 6), (6, 7)], 0),
    "transposed": (lambda x, y: x.T @ y.T, [(6, 5), (7, 6)], 0),
    "sliced": (lambda x, y: x[1:, 2:] @ y[:, :5], [(5, 8), (6, 7)], 0),
    "batched": (lambda x, y: x @ y, [(3, 2, 5, 6), (3, 2, 6, 7)], 0),
    "strided": (lambda x, y: x[::-1] @ y[::2, ::2], [(5, 6), (12, 14)], 2),
    "transposed result": (lambda x, y: (x @ y).T, [(5, 6), (6, 7)], 0),
    "scattered batches": (lambda x, y: x.swapaxes(1, 2) @ y, [(3, 5, 2, 6), (3, 2, 6, 7)], 1),
}


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("name", PRODUCTS)
def test_matmul_goes_to_cublas_with_few_copies(name, dtype, gpu, graph_mode, calls):
    function, shapes, copies = PRODUCTS[name]
    arrays = samples(*shapes, dtype=dtype)
    check(Net(function)(*map(Tensor, arrays)), function(*wide(arrays)), dtype, scale=5)
    assert (calls["cublasGemmStridedBatchedEx"], calls["cuLaunchKernel"]) == (1, copies)


@pytest.mark.filterwarnings("ignore:.*has been traced")
def test_fifty_batch_sizes_share_their_source(gpu, graph_mode):
    net = Net(lambda x: ops.softmax(x) * 3)
    with counting() as counts:
        for batch in range(1, 51):
            check(net(ops.ones((batch, 96))), np.full((batch, 96), 1 / 32))
    assert counts["compiles"] + counts["disk_hits"] <= 5  # With those of `ones`.


def test_a_step_at_a_new_size_schedules_nothing(gpu, graph_mode, stages):
    net, w = Net(lambda x, w: (ops.softmax(x @ w, 0) * x).sum(1).cumsum(0)), uniform((12, 12))
    for rows in (40, 44, 48, 42, 46, 37, 47, 39, 45, 41, 43):
        if rows == 45:
            stages.clear()
        x = uniform((rows, 12), seed=rows)
        weights = np.exp(np.matmul(*wide([x, w])))
        check(net(Tensor(x), Tensor(w)), (weights / weights.sum(0) * x).sum(1).cumsum(), scale=1)
    assert not stages


def test_a_size_may_become_zero(gpu, graph_mode):
    net = Net(lambda x: -x[:, 3:].T)
    for columns in (5, 6, 3, 2, 7):
        x = uniform((8, columns))
        np.testing.assert_array_equal(net(Tensor(x)).asnumpy(), -x[:, 3:].T)


def test_memory_shared_with_numpy_is_read_anew(gpu, mode):
    array = np.ones(4, np.float32)
    shared, net = Tensor.from_numpy(array), Net(lambda x: x * 2)
    check(net(shared), [2] * 4)
    array[:] = 4
    check(net(shared), [8] * 4)


def foreign(tensor, offset=0, **changes):
    """Return another library's view of a tensor's memory."""
    interface = tensor.__cuda_array_interface__
    interface |= {"data": (interface["data"][0] + offset * tensor.itemsize, False), **changes}
    return type("Foreign", (), {"__cuda_array_interface__": interface, "memory": tensor})()


def test_cuda_array_interface_both_ways(gpu, calls):
    array = uniform((6, 8))
    tensor = Tensor(array) * 1
    interface = tensor.__cuda_array_interface__
    assert [interface[key] for key in ("version", "shape", "typestr", "strides")] == [3, (6, 8), "<f4", None]
    assert interface["stream"] == settings.backend.device.stream
    assert Tensor(foreign(tensor)).__cuda_array_interface__["data"] == interface["data"]
    assert Parameter(foreign(tensor)).__cuda_array_interface__["data"] != interface["data"]
    check(Tensor(foreign(tensor), tg.float64), array, "float64")
    check(Tensor(foreign(tensor, shape=(8, 6), strides=(4, 32))), array.T)
    check(Tensor(foreign(tensor, 1, shape=(47,))), array.ravel()[1:])
    check(Tensor(foreign(tensor, 47, shape=(3, 4), strides=(-64, -8))), array[::-2, ::-2])
    check(Tensor(foreign(tensor, 3, shape=())), array[0, 3])
    check(Tensor(foreign(tensor, shape=(0, 2))), np.zeros((0, 2)))
    check(Tensor(foreign(Tensor(2.5))), 2.5)
    calls.clear()
    Tensor(type("Foreign", (), {"__cuda_array_interface__": interface | {"stream": 2}})())
    assert calls["cuStreamSynchronize"] == 1


def test_a_foreign_array_lives_until_its_readers_are_done(gpu):
    owner = foreign(Tensor([1.0, 2.0]))
    reference, result = weakref.ref(owner), Tensor(owner) * 2
    del owner
    gc.collect()
    assert reference() is not None
    check(result, [2, 4])
    gc.collect()
    assert reference() is None


def test_cuda_array_interface_on_the_cpu(gpu):
    owner = foreign(Tensor([1.0, 2.0]))
    with pytest.raises(TypeError, match="dtype <m8 is not supported"):
        Tensor(foreign(Tensor([1.0, 2.0]), typestr="<m8", shape=(1,)))
    tg.set_context(device_target="CPU")
    assert not hasattr(Tensor([1.0]), "__cuda_array_interface__")
    with pytest.raises(RuntimeError, match="needs device_target='GPU'"):
        Tensor(owner)


def test_device_id_picks_the_card(emulator, mode):
    step, weight, x = training_step()
    for number in (1, 0, 1):
        tg.set_context(device_id=number)
        step(x, 1.0)
        assert machine.cards[number].heap.bytes_from(weight.__cuda_array_interface__["data"][0]).size >= weight.nbytes
    check(weight, trained([1.0] * 3))
    owner = foreign(weight)
    with pytest.raises(RuntimeError, match="there is no card 2 among 2"):
        tg.set_context(device_id=2)
    assert tg.get_context("device_id") == 1
    tg.set_context(device_id=0)
    with pytest.raises(ValueError, match="the array is on card 1, but device_id is 0"):
        Tensor(owner)


def test_out_of_memory_loses_no_parameter(gpu, mode):
    weight = Parameter([1.0, 2.0])

    def function(x, size):
        outer = ops.broadcast_to(x[0], (size, size))
        ops.assign_add(weight, x)
        return outer

    net = Net(function)
    with pytest.raises(MemoryError, match=r"GPU 0 is out of memory.*float32 tensor of shape \(1000000, 1000000\)"):
        net(Tensor([1.0, 1.0]), 1_000_000)
    check(weight, [1, 2])
    check(net(Tensor([1.0, 1.0]), 2), np.ones((2, 2)))
    check(weight, [2, 3])


def test_the_pool_gives_way_when_the_card_is_full(emulator, monkeypatch):
    heap = machine.cards[0].heap
    check(ops.ones(300_001), np.ones(300_001))
    monkeypatch.setattr(heap, "capacity", heap.used + 1000)
    check(ops.ones(300_000), np.ones(300_000))


def fake_driver(version=13_000, init=0, cards=1):
    def answering(value):
        return lambda pointer: setattr(pointer.contents, "value", value) or 0

    answers = {
        "cuDriverGetVersion": answering(version),
        "cuInit": lambda flags: init,
        "cuDeviceGetCount": answering(cards),
    }
    return lambda: bindings.Library(bindings.DRIVER, lambda name, _: answers.get(name, lambda *_: 1))


def no_driver():
    raise OSError("libcuda.so.1: cannot open shared object file")


@pytest.mark.parametrize(
    ("has_extra", "load_driver", "message"),
    [
        (False, fake_driver(), r"the extra 'cuda' is not installed; run pip install"),
        (True, no_driver, "no usable NVIDIA driver was found"),
        (False, no_driver, "extra 'cuda'.*and no usable NVIDIA driver"),
        (True, fake_driver(version=12_040), "supports only CUDA 12"),
        (True, fake_driver(init=100), "the driver finds no card"),
        (True, fake_driver(init=803), r"did not start \(cuInit failed with status 803\)"),
        (True, fake_driver(), "there is no card 7 among 1"),
    ],
)
def test_without_a_usable_gpu(has_extra, load_driver, message, monkeypatch):
    monkeypatch.setattr(devices, "os", SimpleNamespace(environ={}))
    monkeypatch.setattr(bindings, "has_extra", lambda: has_extra)
    monkeypatch.setattr(bindings, "load_driver", load_driver)
    with pytest.raises(RuntimeError, match=message + ".*device_target='CPU'.*TENSORGRAPH_EMULATE_GPU=1"):
        tg.set_context(device_target="GPU", device_id=7, mode=tg.GRAPH_MODE)
    assert (tg.get_context("device_target"), tg.get_context("mode")) == ("CPU", tg.PYNATIVE_MODE)


def test_a_cpu_user_imports_nothing_of_the_gpu():
    code = """
        import sys, tensorgraph as tg
        tg.jit(lambda x: x * x)(tg.Tensor([2.0]))
        print([name for name in sys.modules if name.startswith(("tensorgraph.kernels.cuda", "cuda.", "numba.cuda"))])
    """
    assert run_python(code=code) == "[]"


def test_exported_memory_outlives_a_write_and_a_move(gpu):
    weight, array = Parameter(np.ones(9, np.float32)), np.ones(9, np.float32)
    shared = Tensor.from_numpy(array)
    views = [Tensor(foreign(tensor)) for tensor in (weight, shared)]
    ops.assign_add(weight, weight)
    array[:] = 5
    others = [ops.full(9, 77.0) for _ in range(6)]
    for got, want in zip((*views, weight, shared + 0, others[-1]), (1, 1, 2, 5, 77), strict=True):
        check(got, np.full(9, want))


def failing(monkeypatch, function, error):
    """Make the next call of a driver function fail."""
    call, errors = bindings.Library.call, [error]

    def flaky(library, name, *arguments):
        if name == function and errors:
            raise errors.pop()
        call(library, name, *arguments)

    monkeypatch.setattr(bindings.Library, "call", flaky)
    return errors


def test_a_failed_capture_falls_back_to_plain_launches(gpu, graph_mode, monkeypatch):
    errors = failing(monkeypatch, "cuGraphInstantiateWithFlags", MemoryError())
    net = Net(lambda x: ops.softmax(ops.softmax(x, 0), 1))
    for _ in range(4):
        check(net(ops.ones((3, 4))), np.full((3, 4), 0.25))
    assert not errors


def test_the_pool_gives_way_to_a_new_kernel(gpu, calls, monkeypatch):
    x = ops.ones(12_345) * 2
    monkeypatch.setattr(settings.backend.device, "_functions", {})
    errors = failing(monkeypatch, "cuKernelGetFunction", MemoryError())
    check(tg.jit(lambda x: x + x)(x), np.full(12_345, 4))
    assert not errors
    assert calls["cuMemFree"]


def test_no_reference_cycle_holds_memory_on_the_card(gpu, mode):
    net = nn.SequentialCell(nn.Dense(4, 4), nn.BatchNorm1d(4), nn.Dropout(p=0.5))
    step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.CrossEntropyLoss()), nn.Adam(net.trainable_params())).set_train()
    others = Net(lambda x: {"a": [ops.grid_sample(x[None, None], x.reshape(1, 3, 2, 2)), tg.vmap(ops.sin)(x)]})

    def blocks_after(count):
        for _ in range(count):
            step(ops.ones((3, 4)), ops.arange(3))
            others(ops.ones((3, 4)))
        return sum(type(each) is devices.Block for each in gc.get_objects())

    blocks_after(3)
    gc.collect()
    gc.disable()
    try:
        assert blocks_after(1) == blocks_after(2)
    finally:
        gc.enable()


def test_a_step_on_a_new_batch_waits_only_to_check_its_labels(gpu, graph_mode, calls):
    net = nn.Dense(8, 3)
    for loss, label, waits in (nn.MSELoss(), uniform((5, 3)), 0), (nn.CrossEntropyLoss(), np.arange(5) % 3, 1):
        step = nn.TrainOneStepCell(nn.WithLossCell(net, loss), nn.SGD(net.trainable_params(), momentum=0.5))
        for _ in range(4):
            calls.clear()
            step(Tensor(uniform((5, 8))), Tensor(label))
        assert (calls["cuStreamSynchronize"], calls["cuCtxSynchronize"]) == (waits, 0)


def test_checks_on_both_sides_of_a_loop_share_a_wait(gpu, graph_mode):
    def function(table, tokens, labels):
        state = ops.Scan()(lambda state, row: (ops.tanh(state + row), state), table[0], table[tokens])[0]
        return state[labels]

    table, tokens = Tensor(uniform((3, 4))), Tensor(np.arange(40) % 3)
    assert tg.explain(function, table, tokens, Tensor([1, 3])).waits == 1
    with pytest.raises(IndexError):
        tg.jit(function)(table, tokens, Tensor([1, 4]))


def test_uploads_keep_their_data_while_the_staging_buffers_go_round(gpu, calls, monkeypatch):
    monkeypatch.setattr(staging, "BUFFER_BYTES", 1024)
    monkeypatch.setattr(staging, "MOST_BUFFERS", 3)
    device = settings.backend.device
    monkeypatch.setattr(device, "upload", staging.Staging(device.driver, device.stream).upload)
    array, results = np.zeros(1001, np.float32), []
    for number in range(5):
        array[:] = np.arange(1001) + number
        results.append(Tensor.from_numpy(array) * 2)
    array[:] = -1
    assert (calls["cuMemHostAlloc"], calls["cuStreamSynchronize"]) == (3, 0)
    for number, result in enumerate(results):
        check(result, 2 * (np.arange(1001) + number))


@pytest.mark.parametrize("is_weight", [False, True])
def test_exported_memory_is_left_alone_until_other_streams_are_done(is_weight, emulator, graph_mode, calls):
    gc.collect()
    settings.backend.device._reclaim_exported()  # What earlier tests have exported.
    calls.clear()
    weight, card, seen = Parameter(np.ones(777, np.float32)), machine.cards[0], []
    grow = Net(lambda: ops.assign_add(weight, weight).sum())
    grow()
    address = (weight.value() if is_weight else weight * 1).__cuda_array_interface__["data"][0]
    card.foreign.append(lambda: seen.extend(card.heap.bytes_from(address)[: 4 * 777].view(np.float32)))
    kept = [(grow(), ops.full(777, 9.0)) for _ in range(40)]
    tg.runtime.synchronize()
    assert seen == [2] * 777
    assert calls["cuCtxSynchronize"] == 1
    assert address in [weight._value.base.address, *(x._value.base.address for _, x in kept)]


@pytest.mark.parametrize("function", ["cuStreamBeginCapture_v2", "cuStreamEndCapture", "cuMemcpyHtoDAsync_v2"])
@pytest.mark.parametrize("is_after", [False, True])
@pytest.mark.parametrize("is_signal", [False, True])
@pytest.mark.usefixtures("usual_ctrl_c")
def test_ctrl_c_beside_a_driver_call_spoils_nothing(function, is_after, is_signal, gpu, graph_mode, monkeypatch):
    call, pending = bindings.Library.call, [function]

    def interrupted(library, name, *arguments):
        if name not in pending:
            return call(library, name, *arguments)
        pending.clear()
        if is_after:
            call(library, name, *arguments)
        if not is_signal:
            raise KeyboardInterrupt
        signal.raise_signal(signal.SIGINT)
        return None if is_after else call(library, name, *arguments)

    net, x = Net(lambda x, k: (x * k).cumsum(0).cumsum(1)[-1, -1]), ops.ones((3, 4))
    check(net(x, Tensor(1.0)), 12)
    monkeypatch.setattr(bindings.Library, "call", interrupted)
    with pytest.raises(KeyboardInterrupt):
        net(x, Tensor(2.0))
    for _ in range(3):
        check(net(x, Tensor(1.0)), 12)


def test_tf32_is_allowed_for_matmuls_and_convolutions_apart(emulator, graph_mode):
    x, w = Tensor(np.full((64, 64), 1 + 2.0**-12, np.float32)), ops.ones((64, 64))
    net = Net(lambda x, w: (x @ w, ops.conv2d(x.reshape(1, 64, 8, 8), w[..., None, None]), x.double() @ w.double()))
    exact, rounded = 64 + 2.0**-6, 64
    for config, expected in [
        ({"conv_fprop_algo": "performance"}, [exact, exact]),
        ({"matmul_allow_tf32": True}, [rounded, exact]),
        ({"conv_allow_tf32": True}, [rounded, rounded]),
        ({"matmul_allow_tf32": False}, [exact, rounded]),
        (None, [exact, exact]),
    ]:
        tg.set_context(gpu_config=config)
        for _ in range(4):  # The later calls replay a graph.
            assert [result.asnumpy().max() for result in net(x, w)] == [*expected, exact]


@pytest.mark.parametrize("config", [{"matmul_allow_tf16": True}, {"conv_allow_tf32": "no"}, True])
def test_a_bad_gpu_config_is_refused(config):
    with pytest.raises((TypeError, ValueError), match="gpu_config"):
        tg.set_context(gpu_config=config, mode=tg.GRAPH_MODE)
    assert (tg.get_context("gpu_config"), tg.get_context("mode")) == (None, tg.PYNATIVE_MODE)
