"""Programs that ran on a release. Its pickles name the classes here, so this module must stay where it is."""

import copy

import numpy as np

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, nn, ops


def sample(*shape):
    """Return numbers in (0, 1) that do not depend on a random generator."""
    return Tensor((np.arange(1, np.prod(shape) + 1) * 0.618034 % 0.9 + 0.05).reshape(shape), tg.float32)


def arrays_in(result):
    if isinstance(result, tuple | list):
        return [array for part in result for array in arrays_in(part)]
    return [result.asnumpy()] if isinstance(result, Tensor) else []


def doubled_output(cell, inputs, output):
    return output * 2


@tg.jit
def halved(x):
    return x / 2


class Mixture(nn.Cell):
    """Holds one of each kind of thing that a user's Cell may hold."""

    def __init__(self):
        super().__init__()
        self.blocks = nn.CellList([nn.Dense(4, 4, activation="tanh"), nn.SequentialCell(nn.Dense(4, 4), nn.ReLU())])
        self.named = nn.CellDict({"half": nn.Dense(4, 4).to_float(tg.float16), "norm": nn.LayerNorm((4,))})
        self.shifts = tg.ParameterTuple([Parameter(sample(4), "shift")])
        self.register_buffer("scale", sample(4))
        self.operators = [ops.Softmax(0), ops.ReduceSum(keep_dims=True), ops.Tanh().add_prim_attr("stage", 0)]
        self.functions = [ops.gelu, tg.numpy.square, Tensor.sin, halved, tg.jit(ops.cos), tg.grad(ops.tanh)]
        self.dtype = tg.float64
        self.blocks[0].register_forward_hook(doubled_output)
        self.blocks[1].recompute()
        self.set_inputs(Tensor(shape=[None, 4], dtype=tg.float32))

    def construct(self, x):
        x = self.named["norm"](self.blocks[1](self.blocks[0](x))) * self.scale + self.shifts[0]
        results = [function(x) for function in (*self.operators, *self.functions)]
        return x.astype(self.dtype), self.named["half"](x), results


def layers():
    """Return Cells with their inputs: the layers, losses and schedules that give the same result on each call."""
    matrix, line, image, volume = sample(3, 4), sample(1, 2, 4), sample(1, 2, 4, 4), sample(1, 2, 2, 2, 2)
    other, labels, signs = 1 - matrix, Tensor([0, 3, 1], tg.int32), Tensor([1.0, -1.0, 1.0])
    rows = []

    def add(names, arguments, *inputs):
        rows.extend((getattr(nn, name)(*arguments), inputs) for name in names.split())

    add("CELU ELU FastGelu GELU GLU HShrink HSigmoid HSwish Hardtanh LeakyReLU LogSigmoid LogSoftmax", (), matrix)
    add("Mish PReLU RReLU ReLU ReLU6 SeLU SiLU Sigmoid SoftShrink Softmax Softmin Softsign Tanh Tanhshrink", (), matrix)
    add("Identity Norm Tril Triu Dropout", (), matrix)
    add("LRN Softmax2d Flatten", (), image)
    add("ChannelShuffle PixelUnshuffle ZeroPad2d", (2,), image)
    for rank, x in (("1d", line), ("2d", image), ("3d", volume)):
        add(f"Conv{rank} Conv{rank}Transpose", (2, 1, 2), x)
        add(f"BatchNorm{rank} InstanceNorm{rank} AdaptiveAvgPool{rank} AdaptiveMaxPool{rank}", (2,), x)
        add(f"AvgPool{rank} MaxPool{rank}", (2, 2), x)
        add(f"ReflectionPad{rank} ReplicationPad{rank}", (1,), x)
        add(f"ConstantPad{rank}", (1, 0.5), x)
        add(f"Dropout{rank}", (0.5,), x)
        add(f"MaxUnpool{rank}", (2, 2), *getattr(nn, f"MaxPool{rank}")(2, 2, "pad", return_indices=True)(x))
    add("LPPool1d", (2, 2), line)
    add("LPPool2d GroupNorm", (2, 2), image)
    add("Threshold", (0.5, 2.0), matrix)
    add("Dense", (4, 2), matrix)
    add("L1Regularizer", (0.5,), matrix)
    add("ClipByNorm", (), matrix, Tensor([1.0]))
    add("MatMul", (), matrix, other.T)
    add("OneHot", (-1, 4), labels)
    add("Range", (1, 4))
    add("Embedding EmbeddingLookup", (4, 2), labels)
    add("Pad", (((1, 0), (0, 1)),), matrix)
    add("PixelShuffle", (2,), sample(1, 4, 1, 2))
    add("ResizeBilinear", (), image, (2, 3))
    add("Upsample", ((2, 3),), image)
    add("Roll", (1, 0), matrix)
    add("Unflatten", (1, (2, 2)), matrix)
    add("TimeDistributed", (nn.Dense(4, 1), 1, 0), line)
    add("RNN GRU LSTM", (4, 2), line)
    add("RNNCell GRUCell", (4, 2), matrix, sample(3, 2))
    add("LSTMCell", (4, 2), matrix, (sample(3, 2), sample(3, 2)))
    add("MultiheadAttention", (4, 2), matrix, other, other)
    add("Transformer", (4, 2, 1, 1, 2), matrix, other)
    add("BCELoss BCEWithLogitsLoss DiceLoss KLDivLoss MultiClassDiceLoss HuberLoss L1Loss MAELoss", (), matrix, other)
    add("MSELoss PoissonNLLLoss RMSELoss SmoothL1Loss SoftMarginLoss MultiLabelSoftMarginLoss", (), matrix, other)
    add("SoftmaxCrossEntropyWithLogits FocalLoss", (), matrix, other)
    add("CrossEntropyLoss NLLLoss MultiMarginLoss", (), matrix, labels)
    add("MultilabelMarginLoss", (), matrix[0], Tensor([2, 0, -1, 0], tg.int32))
    add("CosineEmbeddingLoss", (), matrix, other, signs)
    add("HingeEmbeddingLoss", (), sample(3), signs)
    add("MarginRankingLoss", (), sample(3), 1 - sample(3), signs)
    add("TripletMarginLoss TripletMarginWithDistanceLoss GaussianNLLLoss", (), matrix, other, other * other)
    add("CTCLoss", (), -sample(3, 1, 4), Tensor([[1, 2]]), (3,), (2,))
    add("ExponentialDecayLR InverseDecayLR NaturalExpDecayLR", (0.1, 0.5, 2), Tensor(3))
    add("CosineDecayLR", (0.1, 0.5, 4), Tensor(3))
    add("PolynomialDecayLR", (0.5, 0.1, 4, 2.0), Tensor(3))
    add("WarmUpLR", (0.1, 4), Tensor(3))
    add("WithEvalCell WithGradCell", (nn.Dense(4, 4), nn.MSELoss()), matrix, other)
    add("Jvp Vjp", (nn.Tanh(),), matrix, other)
    add("ForwardValueAndGrad", (nn.Tanh(), None, True), matrix)
    rows.append((tg.amp.auto_mixed_precision(nn.SequentialCell(nn.Dense(4, 2), nn.BatchNorm1d(2)), "O2"), (matrix,)))
    rows.append((Mixture(), (matrix,)))
    return rows


class Adapter(nn.Cell):
    def __init__(self, base):
        super().__init__()
        self.base, self.gain = base, Parameter(sample(2))

    def construct(self, x):
        return self.base(x) * self.gain


def network(dtype=tg.float32):
    return nn.SequentialCell(
        nn.Dense(4, 2, has_bias=False, dtype=dtype), nn.BatchNorm1d(2), nn.SequentialCell(nn.Dense(2, 2, dtype=dtype))
    )


class Classifier(nn.Cell):
    def __init__(self):
        super().__init__()
        self.body = Adapter(nn.Dense(4, 2))

    def construct(self, x):
        return self.body(x)


def with_a_swapped_layer():
    net = Classifier()
    net.body.base = Adapter(copy.deepcopy(net.body.base))
    return net


def grouped(weights):
    return nn.Momentum(
        [{"params": weights[:1], "lr": [0.1] * 6, "weight_decay": 0.1}, {"params": weights[1:]}], 0.2, 0.9
    )


OPTIMIZERS = {
    **{name: getattr(nn, name) for name in "Adadelta Adagrad AdaMax AdamWeightDecay ASGD FTRL".split()},
    **{name: getattr(nn, name) for name in "ProximalAdagrad RMSProp Rprop".split()},
    "Adam": lambda weights: nn.Adam(weights, nn.ExponentialDecayLR(0.1, 0.5, 2), use_amsgrad=True),
    "Lamb": lambda weights: nn.Lamb(weights, 0.1),
    "LARS": lambda weights: nn.LARS(nn.Momentum(weights, 0.1, 0.9)),
    "Momentum": grouped,
    "SGD": lambda weights: nn.SGD(weights, momentum=0.9),
}


def step_of(net, optimizer=lambda weights: nn.Adam(weights, 0.01)):
    return nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), optimizer(net.trainable_params())).set_train()


def scaled_step():
    net, scale = network(), nn.DynamicLossScaleUpdateCell(8.0, 2, 2)
    optimizer = nn.Adam(net.trainable_params(), 0.01)
    return nn.TrainOneStepWithLossScaleCell(nn.WithLossCell(net, nn.MSELoss()), optimizer, scale).set_train()


# The steps that are stored as checkpoints. A pickle holds these, and one for each optimizer.
STEPS = {
    "scaled": scaled_step,
    "half": lambda: step_of(network(tg.float16).to_float(tg.float16)),
    "swapped": lambda: step_of(with_a_swapped_layer()),
}


def train(step, count=3):
    """Take some steps. Return their losses, and the weights after them."""
    losses = [array for _ in range(count) for array in arrays_in(step(sample(5, 4), sample(5, 2)))]
    return losses + arrays_in(step.network.trainable_params())
