"""The members of Cells, tensors and training loops that libraries lean on."""

import inspect
import pickle

import numpy as np
import pytest
from helpers import check, counting, finite_differences, samples, uniform

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, boost, nn, ops
from tensorgraph.common.initializer import initializer
from tensorgraph.nn.layer.rnn_cells import _gru_cell
from tensorgraph.operators.nn import grid_sampling
from tensorgraph.train.callback import _CallbackManager, _InternalCallbackParam

PADDED = {"stride": 2, "pad_mode": "pad", "padding": 1, "has_bias": True}


@pytest.mark.parametrize(
    ("make", "rank", "by_hand"),
    [
        (lambda: nn.Conv2d(4, 6, 3, group=2, **PADDED), 4, lambda c, x: c.bias_add(c.conv2d(x, c.weight), c.bias)),
        (lambda: nn.Conv3d(4, 2, 2, dilation=2), 5, lambda c, x: c.conv3d(x, c.weight)),
        (
            lambda: nn.Conv1d(4, 2, 3, **PADDED),
            3,
            lambda c, x: c.squeeze(c.bias_add(c.conv2d(c.expand_dims(x, 2), c.weight), c.bias)),
        ),
        (lambda: nn.Conv2dTranspose(4, 2, 3, 2), 4, lambda c, x: c.conv2d_transpose(x, c.weight, (4, 2, 8, 8))),
        (lambda: nn.Conv3dTranspose(4, 2, 2), 5, lambda c, x: c.conv3d_transpose(x, c.weight)),
        (lambda: nn.Dense(4, 3), 2, lambda c, x: c.bias_add(c.matmul(x, c.weight), c.bias)),
        (lambda: nn.LayerNorm([4], epsilon=0.1), 3, lambda c, x: c.layer_norm(x, c.gamma, c.beta)[0]),
        (
            lambda: nn.BatchNorm2d(4, 0.1).set_train(),
            4,
            lambda c, x: c.bn_train(x, c.gamma, c.beta, c.moving_mean, c.moving_variance)[0],
        ),
        (lambda: nn.MaxPool2d(3, 2, "same"), 4, lambda c, x: c.max_pool(x)),
        (lambda: nn.AvgPool2d(2), 4, lambda c, x: c.avg_pool(x)),
        (lambda: nn.Softmax(0), 2, lambda c, x: c.softmax(x)),
    ],
)
def test_a_layers_operators_do_its_work(make, rank, by_hand):
    layer, x = make(), Tensor(uniform((4,) * rank))
    check(by_hand(layer, x), layer(x).asnumpy())


def test_a_subclass_compiles_once_with_those_operators_or_puts_its_own_there(graph_mode):
    class Centered(nn.Dense):
        def construct(self, x):
            return self.matmul(self.cast(x, tg.float32), self.weight - self.weight.mean())

    x, w = samples((2, 3), (3, 3))
    layer = pickle.loads(pickle.dumps(nn.Dense(3, 3)))
    assert "matmul" not in vars(layer)
    layer = Centered(3, 3, Tensor(w))
    with counting() as grown:
        for _ in range(3):
            check(layer(Tensor(x)), x @ (w - w.mean()).T)
    assert grown["traces"] == 1
    layer.matmul = ops.MatMul()
    check(layer(Tensor(x)), x @ (w - w.mean()))


def test_members_may_have_the_offered_names():
    relu = nn.ReLU()
    assert nn.SequentialCell({"cast": relu}).cast is relu
    relu.register_buffer("phase", phase := Tensor(1.0))
    assert relu.set_train().phase is phase


def test_the_phase_follows_set_train():
    net = nn.ReLU()
    assert [net.phase, net.set_train(False).phase, net.set_train().phase] == ["train", "predict", "train"]


def test_a_child_put_into_cells_runs_and_keeps_its_names(mode):
    class Net(nn.Cell):
        def __init__(self):
            super().__init__()
            self.body, self.gain = nn.SequentialCell(nn.Dense(1, 1, "ones", "zeros")), Parameter(2.0)

        def construct(self, x):
            return self.body(x) * self.gain

    net, x = Net(), Tensor([[-3.0]])
    check(net(x), [[-6]])
    assert (list(net._cells), list(net._params)) == (["body"], ["gain"])
    wrapper = net.body[:]
    wrapper._cells["1"] = nn.LeakyReLU(0.5)
    wrapper.cell_list = list(wrapper.cells())
    net._cells["body"] = wrapper
    check(net(x), [[-3]])
    assert list(net.parameters_dict()) == ["gain", "body.0.weight", "body.0.bias"]
    assert net.get_sub_cell("body.1") is wrapper[1]
    with pytest.raises(AttributeError, match="no child '2'"):
        net.get_sub_cell("body.2")
    with pytest.raises(TypeError, match="must be a Cell"):
        net._cells["body"] = 1


def test_flags_choose_the_precision():
    net, x = nn.SequentialCell(nn.Dense(1, 1, "ones", has_bias=False)), Tensor([[1 + 2.0**-12]])
    check(net.add_flags_recursive(fp16=True)(x), [[1]], "float16")
    assert net.add_flags_recursive(fp16=False)(x).item() == 1 + 2.0**-12
    assert net.add_flags(bf16=True).add_flags(fp32=True).get_flags() == {"fp16": False, "bf16": False, "fp32": True}
    with pytest.raises(ValueError, match="fp16 and fp32 exclude"):
        net.add_flags(fp16=True, fp32=True)


def test_unfold():
    x = uniform((2, 3, 5, 6))
    places = [x[:, :, row : row + 4 : 2, column : column + 2] for row in (0, 1) for column in (0, 2, 4)]
    check(nn.Unfold([1, 2, 3, 1], [1, 2, 1, 1], [1, 1, 2, 1])(Tensor(x)), np.concatenate(places, 1))
    with pytest.raises(ValueError, match=r"ksizes must be \(1, height, width, 1\)"):
        nn.Unfold([1, 1, 2, 2], [1] * 4, [1] * 4)


def test_a_recurrent_step_of_ones_own():
    cell, (x, h) = nn.RNNCellBase(3, 4, False, 3), samples((2, 3), (2, 4))
    before = cell.weight_hh.asnumpy()
    cell.reset_parameters()
    w, u = cell.weight_ih.asnumpy(), cell.weight_hh.asnumpy()
    assert 0.3 < abs(u).max() <= 0.5 and (u != before).all()
    a, b = np.split(x @ w.T.astype(float), 3, 1), np.split(h @ u.T.astype(float), 3, 1)
    reset, keep = (1 / (1 + np.exp(-a[n] - b[n])) for n in (0, 1))
    want = (1 - keep) * np.tanh(a[2] + reset * b[2]) + keep * h
    check(_gru_cell(Tensor(x), Tensor(h), cell.weight_ih, cell.weight_hh, None, None), want)


def test_sync_batch_norm_in_one_process():
    x = uniform((6, 3)).astype(float)
    check(nn.SyncBatchNorm(3).set_train()(Tensor(x, tg.float32)), (x - x.mean(0)) / np.sqrt(x.var(0) + 1e-5))
    with pytest.raises(ValueError, match="different ranks"):
        nn.SyncBatchNorm(3, process_groups=[[0], [0, 1]])


@pytest.mark.parametrize("kind", [Parameter, Tensor])
def test_compiled_code_follows_a_new_shape(kind):
    held = kind(np.ones(2, np.float32))
    doubled = tg.jit(lambda: held * 2)
    check(doubled(), [2, 2])
    assert held.assign_value(Tensor([1.0, 2.0, 3.0])) is held
    check(doubled(), [2, 4, 6])
    with pytest.raises(ValueError, match="shape"):
        tg.jit(lambda x: held.assign_value(x))(ops.ones(5))


def test_a_view_tells_that_its_base_has_another_shape():
    tg.set_context(views=True)
    part = (weight := Parameter(ops.ones(4)))[2:]
    weight.assign_value(ops.ones(3))
    with pytest.raises(RuntimeError, match=r"since been given shape \(3,\)"):
        part.sum()


def test_set_dtype_and_init_data():
    weight = Parameter(initializer(0.1, 2).init_data())
    doubled = tg.jit(lambda: weight * 2)
    check(doubled(), [0.2, 0.2])
    assert weight.set_dtype(tg.float16) == tg.float16
    check(doubled(), [0.2, 0.2], "float16")
    with pytest.raises(NotImplementedError, match="model parallelism"):
        ops.ones(4).init_data(0, [2])


def test_gradient_accumulation(mode):
    gradients = uniform((7, 2))
    accumulate = boost.GradientAccumulation(3, nn.SGD([weight := Parameter(ops.zeros(2))], 0.5))
    for count, gradient in enumerate(gradients, 1):
        assert accumulate(Tensor(7.0), (Tensor(gradient),)).item() == 7
        check(weight, -0.5 * gradients[: count // 3 * 3].sum(0, float) / 3)


def test_a_scaled_step_offers_what_its_subclasses_check_overflow_with():
    from tensorgraph.nn.wrap.loss_scale import _grad_overflow, _grad_scale

    net = nn.Dense(1, 1)
    step = nn.TrainOneStepWithLossScaleCell(net, nn.SGD(net.trainable_params()), Tensor(4.0))
    for value in (2.0, np.inf):
        gradients = step.hyper_map(ops.partial(_grad_scale, step.scale_sense), (Tensor([value]), Tensor([1.0])))
        check(gradients[0], [value / 4])
        flags = step.reduce_sum(ops.AddN()(step.hyper_map(_grad_overflow, gradients)))
        assert bool(step.less_equal(step.base, flags)) == np.isinf(value)


@pytest.mark.parametrize("config", [None, tg.JitConfig()])
def test_data_sink_goes_on_across_epochs(config):
    data, total = tg.dataset.NumpySlicesDataset(np.float32([1, 10, 100]), shuffle=False), Parameter(0.0)
    run = tg.data_sink(lambda x: ops.assign_add(total, x), data, 2, config)
    assert [run().item() for _ in range(3)] == [11, 112, 222]
    with pytest.raises(ValueError, match=r"column 0 as of shape \(None,\)"):
        tg.data_sink(abs, data, input_signature=Tensor(shape=[None], dtype=tg.float32))()


def test_a_loop_of_ones_own_calls_callbacks():
    heard, run = [], _InternalCallbackParam(cur_step_num=3)
    listeners = [tg.train.LambdaCallback(on_train_step_end=lambda c, n=n: heard.append(n)) for n in range(2)]
    with _CallbackManager(listeners) as callbacks:
        callbacks.on_train_step_end(tg.train.RunContext(run))
    assert heard == [0, 1]


def test_the_private_transformer_layers():
    from tensorgraph.parallel._transformer import transformer

    attention = transformer.MultiHeadAttention(2, 3, 5, 4, 2, compute_dtype=tg.float32)
    forward = transformer.FeedForward(4, 6, 0.1, "relu")
    for seed, weight in enumerate([*attention.get_parameters(), *forward.get_parameters()]):
        weight.set_data(uniform(weight.shape, -1, 1, seed=seed))
    w = {name: x.asnumpy().astype(float) for name, x in attention.parameters_and_names()}
    (x, memory), mask = samples((2, 3, 4), (2, 5, 4)), np.tri(3, 5, dtype=np.float32)[None]
    q, k, v = (
        (source @ w[f"dense{n}.weight"].T + w[f"dense{n}.bias"]).reshape(2, -1, 2, 2)
        for n, source in enumerate((x, memory, memory), 1)
    )
    shares = np.exp(np.einsum("bqhd,bkhd->bhqk", q, k) / np.sqrt(2)) * mask
    merged = np.einsum("bhqk,bkhd->bqhd", shares / shares.sum(-1, keepdims=True), v).reshape(6, 4)
    got, _ = attention(Tensor(x.reshape(6, 4)), Tensor(memory), Tensor(memory), Tensor(mask))
    check(got, merged @ w["projection.weight"] + w["projection.bias"])
    up, up_bias, down, down_bias = (weight.asnumpy().astype(float) for weight in forward.get_parameters())
    check(forward(Tensor(x)), np.maximum(x @ up + up_bias, 0) @ down + down_bias, "float16")
    with pytest.raises(NotImplementedError, match="model_parallel=2"):
        transformer.TransformerOpParallelConfig(1, 2)


@pytest.mark.parametrize(("level", "dtypes"), [("O1", "float16 float32 float32"), ("O2", "float16 float32 float16")])
def test_mixed_precision_knows_mints_layers(level, dtypes):
    layers, seen = [tg.mint.nn.Linear(2, 2), tg.mint.nn.LayerNorm(2), tg.mint.nn.Tanh()], []
    for layer in layers:
        layer.register_forward_hook(lambda cell, inputs, output: seen.append(output.asnumpy().dtype.name))
    assert tg.amp.auto_mixed_precision(nn.SequentialCell(layers), level)(ops.ones((1, 2))).dtype == tg.float32
    assert seen == dtypes.split()


def test_a_registered_optimizer_hides_its_signature():
    class Clipped(nn.SGD):
        @nn.optim.optimizer.opt_init_args_register
        def __init__(self, params, clip=1.0):
            super().__init__(params)
            self.clip = clip

    assert list(inspect.signature(Clipped.__init__).parameters) == ["self", "args", "kwargs"]
    assert Clipped([Parameter(1.0)], clip=2.0).clip == 2


def test_keywords_of_earlier_releases(mode):
    x = uniform((2, 3), -1, 1).astype(float)

    class Net(nn.Cell):
        def construct(self, x):
            return (
                ops.transpose(x, input_perm=(1, 0)),
                ops.tile(x, multiples=(1, 2)),
                ops.where(x > 0, x=x, y=0) + ops.select(cond=x > 0, x=x, y=-x),
                ops.vector_norm(x, axis=1, keepdim=True),
                ops.binary_cross_entropy_with_logits(logits=x, label=ops.ones_like(x)),
            )

    wanted = x.T, np.tile(x, 2), x.clip(0) + abs(x), np.linalg.norm(x, 2, 1, True), np.logaddexp(0, -x).mean()
    for got, want in zip(Net()(Tensor(x, tg.float32)), wanted, strict=True):
        check(got, want)
    with pytest.raises(TypeError, match="tile: takes multiples or dims, not both"):
        ops.tile(Tensor(x), dims=(1,), multiples=(2,))


@pytest.mark.parametrize("most_samples", [0, 2**24])
def test_aligned_regions_by_samples_or_by_products(most_samples, monkeypatch):
    def pooled(x):
        result = np.zeros((len(regions), 2, 2, 3))
        for (number, left, top, right, bottom), out in zip(regions, result, strict=True):
            shares = []
            for low, high, bins, extent in (top, bottom, 2, 6), (left, right, 3, 5):
                count = bins * int(np.ceil((high - low) / 2 / bins))
                at = low / 2 - 0.5 + (np.arange(count) + 0.5) * (high - low) / 2 / count
                tents = np.maximum(1 - abs(at.clip(0, extent - 1)[:, None] - np.arange(extent)), 0)
                shares.append((tents * (at <= extent)[:, None]).reshape(bins, -1, extent).mean(1))
            out[:] = shares[0] @ x[int(number)] @ shares[1].T
        return result

    monkeypatch.setattr(grid_sampling, "_MOST_SAMPLES", most_samples)
    regions, x = np.array([[1, 0, 1, 9, 11], [0, 3, 2, 4, 5], [1, 2, 5, 15, 9]], float), uniform((2, 2, 6, 5))
    align = lambda x: ops.ROIAlign(2, 3, 0.5, 0, 2)(x, Tensor(regions, tg.float32))  # noqa: E731
    check(align(Tensor(x)), pooled(x.astype(float)))
    (want,) = finite_differences(lambda x: (pooled(x) ** 2).sum(), [x.astype(float)])
    check(tg.grad(lambda x: (align(x) ** 2).sum())(Tensor(x)), want)


def test_the_rate_before_the_first_step_is_the_last():
    optimizer = nn.SGD([Parameter(1.0)], [0.5, 0.25, 0.125])
    check(optimizer.learning_rate(optimizer.global_step - 1), [0.125])


def test_compiled_code_follows_an_attribute_that_has_an_offered_name(graph_mode):
    class Net(nn.Cell):
        def construct(self, x):
            return x * self._params

    net = Net()
    for net._params in 2, 3:
        assert net(ops.ones(())).item() == net._params
