"""What each rank of test_distributed.py's job runs. A case that fails says so, and the others go on."""

import json
import os
import sys
import traceback
import warnings
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, nn, ops
from tensorgraph import dataset as ds
from tensorgraph.communication import comm_func, get_group_size, get_local_rank, get_local_rank_size, get_rank, init
from tensorgraph.kernels.language import dtypes
from tensorgraph.mint import distributed

CASES = {}


def case(*modes):
    def register(function):
        for mode in modes or ("eager", "graph"):
            CASES[f"{function.__name__}-{mode}"] = function, mode
        return function

    return register


def of_rank(rank, shape=(4, 3), dtype=np.float32):
    return np.random.default_rng(rank).integers(-3, 4, shape).astype(dtype)


def of_all(shape=(4, 3), dtype=np.float32):
    return np.stack([of_rank(rank, shape, dtype) for rank in range(get_group_size())])


def compiled(function):
    return tg.jit(function) if tg.get_context("mode") == tg.GRAPH_MODE else function


def assert_same(tensor, expected):
    assert_array_equal(tensor.asnumpy(), expected, strict=True)


def assert_in_step(label):
    """Fail if a rank has run one collective more than another: this one would then meet another kind."""
    assert_same(ops.AllGather()(Tensor(np.full((1, 7), label))), np.full((get_group_size(), 7), label))


@case("eager")
def places():
    assert (get_group_size(), get_local_rank_size(), get_local_rank()) == (2, 2, get_rank())
    assert_same(ops.AllGather()(Tensor(np.int32(get_rank()))), np.int32([0, 1]))
    assert [tg.get_auto_parallel_context(name) for name in ("device_num", "global_rank")] == [2, get_rank()]
    with pytest.raises(ValueError, match="device_num is 8, but the launcher has made it 2"):
        tg.set_auto_parallel_context(device_num=8)


@case("eager")
def every_dtype_and_reduction():
    rank = get_rank()
    for dtype in map(dtypes.named, dtypes.TABLE):
        for shape in ((4, 3), (0, 3), (2, 0)):
            everyone = of_all(shape, dtype)
            x = Tensor(everyone[rank])
            for op in ("sum", "prod") if dtype.kind == "c" else ("sum", "max", "min", "prod"):
                expected = getattr(np, op)(everyone, axis=0).astype(dtype)
                assert_same(ops.AllReduce(op)(x), expected)
                assert_same(ops.ReduceScatter(op)(x), np.split(expected, 2)[rank])
            assert_same(ops.AllGather()(x), np.concatenate(everyone))
            assert_same(ops.Broadcast(1)((x,))[0], everyone[1])
            assert_same(x, of_rank(rank, shape, dtype))
    assert_same(ops.AllReduce(ops.ReduceOp.AVG)(Tensor(np.complex64(rank * 1j))), np.complex64(0.5j))
    assert_same(ops.AllReduce(ops.ReduceOp.AVG)(Tensor(np.float16(60000))), np.float16(60000))
    for op in ("max", "min"):
        assert_same(ops.AllReduce(op)(Tensor(np.roll([np.nan, 1.0], rank))), np.full(2, np.nan))


@case("eager")
def more_than_one_bucket():
    ramp = np.arange(9_000_001, dtype=np.int32)
    assert_same(ops.AllReduce()(Tensor(ramp + get_rank())), 2 * ramp + 1)


@case("graph", "gpu")
def values():
    rank, everyone = get_rank(), of_all()

    @tg.jit
    def function(x, empty):
        shared = ops.Broadcast(1)((x.astype(tg.float16), x > 0, empty))
        return ops.AllReduce()(x * 2), ops.AllGather()(x.T), ops.ReduceScatter("avg")(x), *shared

    expected = [2 * everyone.sum(0), np.concatenate(everyone.mT), np.split(everyone.mean(0), 2)[rank]]
    expected += [everyone[1].astype(np.float16), everyone[1] > 0, np.zeros((0, 2))]
    for _ in range(6):
        for found, wanted in zip(function(Tensor(everyone[rank]), Tensor(np.zeros((0, 2)))), expected, strict=True):
            assert_same(found, wanted)
    assert_same(ops.AllReduce()(Tensor(everyone[rank])), everyone.sum(0))


@case()
def gradients_are_those_of_the_summed_losses():
    rank, everyone = get_rank(), of_all(dtype=np.float64)
    everyone[1] += 0.5  # No ties, but zeros.
    pairs = [
        (ops.AllReduce(), lambda xs, _: xs.sum(0)),
        (ops.AllReduce("max"), lambda xs, _: xs.max(0)),
        (ops.AllReduce("prod"), lambda xs, _: xs.prod(0)),
        (ops.AllGather(), lambda xs, _: np.concatenate(xs)),
        (ops.ReduceScatter(), lambda xs, n: np.split(xs.sum(0), 2)[n]),
        (lambda x: ops.Broadcast(1)((x,))[0], lambda xs, _: xs[1]),
    ]

    def total(reference, xs):
        return sum((n + 1) * (reference(xs, n) ** 2).sum() for n in range(2))

    for operator, reference in pairs:
        found = tg.grad(lambda x, operator=operator: (rank + 1) * (operator(x) ** 2).sum())(Tensor(everyone[rank]))
        steps = 1e-3 * np.eye(24).reshape(24, 2, 4, 3)
        slopes = [(total(reference, everyone + step) - total(reference, everyone - step)) / 2e-3 for step in steps]
        assert_allclose(found.asnumpy(), np.reshape(slopes, (2, 4, 3))[rank], atol=1e-6)
    second = tg.grad(tg.grad(lambda x: ops.AllReduce()(x) ** 3))(Tensor(np.float64(rank + 1)))
    assert_same(second, np.float64(72))  # Each rank's first derivative is 6 (x0 + x1)^2.


@case()
def unused_results_and_recomputation():
    rank = get_rank()

    def block(x):
        ops.AllGather()(x)
        return ops.AllReduce()(x * x) * x

    def loss(x):  # Only one rank recomputes, so a collective that ran again would find no partner.
        return (tg.recompute(block, x) if rank else block(x)).sum()

    xs = of_all()
    assert_same(tg.grad(loss)(Tensor(xs[rank])), (xs**2).sum(0) + 2 * xs[rank] * xs.sum(0))
    assert_in_step(1)


@case("graph")
def ranks_trace_at_different_times():
    def program(x, reduce):
        reduce(x.max() * 0)
        first, second = reduce(x.sum()), reduce(x.sum())
        total = first * 100 + second if x.min() > 0 else first - 3 * second
        if reduce(total) > 0:
            total = total + reduce(x.max())
        while reduce(x.max()) > 2:
            x = x / 2
        return total + reduce(x.sum())

    def in_numpy(x):
        return program(x, lambda value: ops.AllReduce()(Tensor(value)).asnumpy())

    function, random = tg.jit(lambda x: program(x, ops.AllReduce())), np.random.default_rng(get_rank())
    inputs = [random.integers(-1, 5, random.integers(1, 3)).astype(np.float64) for _ in range(40)]
    traces = tg.stats().traces
    for number, x in enumerate(inputs):
        found = function(Tensor(x)).asnumpy()
        assert found == in_numpy(x)
        # Beside a rank that counts on NumPy, a compiled one must make exactly the program's exchanges.
        assert found == (function(Tensor(x)).asnumpy() if number % 2 == get_rank() else in_numpy(x))
    assert 4 < tg.stats().traces - traces < 30


@case("graph")
def an_error_while_tracing_follows_the_collectives_before_it():
    def function(x):
        if ops.AllReduce()(x) > 0:
            ops.AllReduce("max")(x)
            raise KeyError("as planned")

    with pytest.raises(KeyError, match="as planned"):
        (tg.jit(function) if get_rank() else function)(Tensor(1.0))
    assert_in_step(2)


@case("graph")
def explain_and_compile_never_communicate():
    class Net(nn.Cell):
        def construct(self, x, branches):
            total = ops.AllReduce()(x)
            return -total if branches and total > 0 else total

    if get_rank():
        assert "AllReduce" in tg.explain(Net(), Tensor(1.0), False).graph
        Net().compile(Tensor(1.0), False)
        for look in (Net().compile, lambda *args: tg.explain(Net(), *args)):
            with pytest.raises(RuntimeError, match="do not communicate"):
                look(Tensor(1.0), True)
    assert_in_step(3)


@case()
def refusals():
    x, reduce = Tensor(of_rank(0)), ops.AllReduce()
    for function in (
        tg.vmap(reduce),
        tg.jacrev(lambda x: reduce(x)),
        lambda x: ops.ForiLoop()(0, 2, lambda _, y: reduce(y), x),
    ):
        with pytest.raises(NotImplementedError, match=r"AllReduce.* cannot run under vmap"):
            compiled(function)(x)
    with pytest.raises(RuntimeError, match=r"(?s)rank 0 is at AllReduce\(sum\) of float32\[1, 3\].*rank 1 .*\[2, 3\]"):
        compiled(lambda x: reduce(x))(x[: get_rank() + 1])
    with pytest.raises(ValueError, match=r"ReduceScatter: 2 ranks cannot share the first axis of shape \(3, 4\)"):
        ops.ReduceScatter()(x.T)
    with pytest.raises(ValueError, match="Broadcast: root_rank is 2, but the last rank is 1"):
        ops.Broadcast(2)((x,))
    assert_in_step(4)


FEATURES, TARGETS = np.random.default_rng(7).normal(size=(24, 5)), np.random.default_rng(8).normal(size=(24, 2))
START = np.random.default_rng(9).normal(size=(2, 5))


def network(weight=START):
    net = nn.Dense(5, 2, weight_init=Tensor(weight), bias_init="zeros", dtype=tg.float64)
    return net, nn.Momentum(net.trainable_params(), Tensor(0.125), 0.5)


def assert_trained_on(net, batches):
    """Compare with momentum descent on the mean squared error of whole batches, in NumPy."""
    weights, speed = np.c_[START, np.zeros(2)], 0
    for rows in batches:
        x = np.c_[FEATURES[rows], np.ones(len(rows))]
        speed = 0.5 * speed + (x @ weights.T - TARGETS[rows]).T @ x / len(rows)
        weights = weights - 0.125 * speed
    assert_allclose(np.c_[net.weight.asnumpy(), net.bias.asnumpy()], weights, rtol=1e-10)


def data_parallel(**options):
    tg.set_auto_parallel_context(parallel_mode=tg.ParallelMode.DATA_PARALLEL, gradients_mean=True, **options)


def own_part(rows):
    return Tensor(FEATURES[rows[get_rank() :: 2]]), Tensor(TARGETS[rows[get_rank() :: 2]])


def shard(rows=24, shuffle=False):
    columns = FEATURES[:rows], TARGETS[:rows]
    return ds.NumpySlicesDataset(columns, shuffle=shuffle, num_shards=2, shard_id=get_rank()).batch(4)


BATCHES = list(np.arange(24).reshape(3, 8))


@case("eager", "graph", "gpu")
def steps_equal_one_process_on_the_whole_batch():
    data_parallel(parameter_broadcast=True)
    net, optimizer = network(START + get_rank())
    step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), optimizer)
    for rows in BATCHES * 2:
        step(*own_part(rows))
    assert_trained_on(net, BATCHES * 2)


@case("graph")
def weights_are_updated_in_place():
    data_parallel()
    net, optimizer = network()
    step, addresses = nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), optimizer), []
    for rows in BATCHES * 3:
        step(*own_part(rows))
        addresses.append(net.weight._value.ctypes.data)
    assert len(set(addresses[1:])) == 1


@case()
def an_overflow_on_one_rank_skips_the_step_on_all():
    data_parallel()
    net, optimizer = network()
    update = nn.DynamicLossScaleUpdateCell(1024.0, 2, 100)
    step, seen = nn.TrainOneStepWithLossScaleCell(nn.WithLossCell(net, nn.MSELoss()), optimizer, update), []
    for number, rows in enumerate(BATCHES):
        x, y = own_part(rows)
        _, overflow, scale = step(x * np.inf if (number, get_rank()) == (1, 1) else x, y)
        seen.append((bool(overflow), float(scale)))
    assert seen == [(False, 1024), (True, 1024), (False, 512)]
    assert_trained_on(net, BATCHES[::2])
    assert step.get_overflow_status(None, [Tensor(np.inf if get_rank() else 0.0)])


@case()
def reducer():
    parameters = [Parameter(Tensor(0.0), name, layerwise_parallel=name == "own") for name in ("a", "own", "half")]
    gradients = Tensor(np.float32(get_rank() + 1)), Tensor(np.float32(get_rank())), Tensor(np.float16(40000))
    for options, expected in [
        ({}, (3, np.inf)),
        ({"mean": True}, (1.5, 40000)),
        ({"mean": True, "degree": 4}, (0.75, 20000)),
    ]:
        a, own, half = nn.DistributedGradReducer(parameters, **options)(gradients)
        assert (float(a), float(half), float(own), half.dtype) == (*expected, get_rank(), tg.float16)
    with pytest.raises(ValueError, match="got 2 gradients for 3 Parameters"):
        nn.DistributedGradReducer(parameters)(gradients[:2])


@case()
def model_broadcasts_and_stops_together():
    class StopAtFive(tg.Callback):
        def on_train_step_end(self, context):
            if context.original_args().cur_step_num == 5:
                context.request_stop()

    data_parallel(parameter_broadcast=True)
    net, optimizer = network(START * 0)
    model = tg.Model(net, nn.MSELoss(), optimizer)
    if get_rank() == 0:  # As when one rank loads a checkpoint.
        net.weight.set_data(Tensor(START))
    model.train(3, shard(), [StopAtFive()] if get_rank() else [])
    assert_trained_on(net, (BATCHES * 2)[:5])


@case("eager")
def model_notices_ranks_that_differ():
    def model(weight=START):
        net, optimizer = network(weight)
        return tg.Model(net, nn.MSELoss(), optimizer)

    early = model()
    data_parallel()
    with pytest.raises(RuntimeError, match="reduces no gradients"):
        early.train(1, shard())
    with pytest.raises(ValueError, match=r"equal numbers of \(epochs, steps\), but have \[\(1, 2\), \(1, 3\)\]"):
        model().train(1, shard(16 + 8 * get_rank()))
    with pytest.warns(UserWarning, match="different weights"):
        model(START + get_rank()).train(1, shard())
    model().train(1, shard(shuffle=True))
    ds.config.set_seed(get_rank())
    with pytest.warns(UserWarning, match="the shards overlap"):
        model().train(1, shard(shuffle=True))


@case()
def sync_batch_norm():
    """The ranks' batches differ in size, and count as one."""
    rank, (whole, seeds) = get_rank(), np.random.default_rng(0).normal(3, 2, (2, 5, 3, 2))
    own = slice(2, None) if rank else slice(2)
    mean, deviation = whole.mean((0, 2), keepdims=True), np.sqrt(whole.var((0, 2), keepdims=True) + 1e-5)
    y = (whole - mean) / deviation
    dx = (seeds - seeds.mean((0, 2), keepdims=True) - y * (seeds * y).mean((0, 2), keepdims=True)) / deviation
    layer = nn.SyncBatchNorm(3, momentum=0.0, dtype=tg.float64).set_train()

    def loss(x):
        result = layer(x)
        return (result * Tensor(seeds[own])).sum(), result

    (_, result), gradients = compiled(tg.value_and_grad(loss, 0, [layer.gamma], has_aux=True))(Tensor(whole[own]))
    assert_allclose(result.asnumpy(), y[own], atol=1e-12)
    assert_allclose(gradients[0].asnumpy(), dx[own], atol=1e-12)
    assert_allclose(gradients[1][0].asnumpy(), (seeds * y)[own].sum((0, 2)), atol=1e-12)
    assert_allclose(layer.moving_variance.asnumpy(), whole.var((0, 2), ddof=1), atol=1e-12)
    for groups, rows in (([[1]], own), ([[1, 0]], slice(None))) if tg.get_context("mode") == tg.PYNATIVE_MODE else ():
        layer = nn.SyncBatchNorm(3, momentum=0.0, process_groups=groups, dtype=tg.float64).set_train()
        layer(Tensor(whole[own]))
        assert_allclose(layer.moving_mean.asnumpy(), whole[rows].mean((0, 2)), atol=1e-12)


@case()
def collectives_as_functions():
    rank = get_rank()

    def program(x):
        total, handle = comm_func.all_reduce(x, async_op=True)
        handle.wait()
        distributed.barrier()
        largest, joined, part, parts = x * 1, ops.zeros(4), ops.zeros(1), [ops.zeros(2), ops.zeros(2)]
        distributed.all_reduce(largest, distributed.ReduceOp.MAX)
        distributed.all_gather_into_tensor(joined, x)
        distributed.all_gather(parts, x)
        distributed.reduce_scatter(part, [x[:1], x[1:]])
        sent = x * 1
        distributed.broadcast(sent, 1)
        return ops.cat([total, largest, joined, *parts, part, sent])

    got = compiled(program)(Tensor([[1.0, 8.0], [2.0, 4.0]][rank]))
    assert got.tolist() == [3, 12, 2, 8, 1, 8, 2, 4, 1, 8, 2, 4, [3, 12][rank], 2, 4]
    everyone, chosen = [None, None], [rank]
    distributed.all_gather_object(everyone, {"rank": rank})
    distributed.broadcast_object_list(chosen, src=1)
    assert (everyone, chosen, distributed.get_world_size()) == ([{"rank": 0}, {"rank": 1}], [1], 2)


def main(folder):
    warnings.simplefilter("error")
    init()
    outcomes = {}
    for name, (function, mode) in CASES.items():
        tg.reset_auto_parallel_context()
        tg.set_seed(0)
        tg.set_context(mode=int(mode == "eager"), device_target="GPU" if mode == "gpu" else "CPU")
        try:
            function()
            outcomes[name] = "passed"
        except (Exception, pytest.fail.Exception):
            outcomes[name] = traceback.format_exc()
        Path(folder, f"{get_rank()}.json").write_text(json.dumps(outcomes))


if __name__ == "__main__":
    os.environ["TENSORGRAPH_EMULATE_GPU"] = "1"
    main(sys.argv[1])
