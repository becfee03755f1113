import queue
import traceback
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import Net, check

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, nn, ops
from tensorgraph.ops import operations as P

X = Tensor(np.ones((2, 3), np.float32))

CASES = [
    (lambda x: x + ops.ones(4), ValueError, "add: shapes (2, 3) and (4,) do not broadcast"),
    (lambda x: 1 - P.Mul()(x, x.T), ValueError, "Mul: shapes (2, 3) and (3, 2) do not broadcast"),
    (lambda x: x @ x, ValueError, "matmul: cannot multiply shapes (2, 3) and (2, 3)"),
    (lambda x: P.MatMul()(x, x.T.half()), TypeError, "MatMul: dtypes float32 and float16 differ"),
    (lambda x: P.MatMul()(x, x[0]), ValueError, "MatMul: needs matrices, not shapes (2, 3) and (3,)"),
    (lambda x: x * x.astype(tg.uint32), TypeError, "mul: dtypes float32 and uint32 have no common dtype"),
    (lambda x: x + "one", TypeError, "add: expected a Tensor, an array or a number, not str"),
    (lambda x: x & x, TypeError, "bitwise_and: needs a bool or integer dtype, not float32"),
    (lambda x: P.L2Loss()(x.int()), TypeError, "L2Loss: needs a floating dtype, not int32"),
    (lambda x: ops.select(x, x, x), TypeError, "select: the condition must be bool, not float32"),
    (lambda x: P.Add()(x), TypeError, "Add: takes 2 operands, not 1"),
    (lambda x: P.Softmax()(x, x), TypeError, "Softmax"),
    (lambda x: P.ReduceSum()(), TypeError, "ReduceSum"),
    (lambda x: x.sum(2), ValueError, "sum: axis 2 is out of range for shape (2, 3)"),
    (lambda x: P.Softmax(-3)(x), ValueError, "Softmax: axis -3 is out of range for shape (2, 3)"),
    (lambda x: x.mean((0, -2)), ValueError, "mean: axis (0, -2) names an axis of shape (2, 3) twice"),
    (lambda x: x.sum(1.0), TypeError, "sum: axis must be an int, not 1.0"),
    (lambda x: x.sum(out=x), TypeError, "sum: does not support the argument 'out'"),
    (lambda x: x[:0].amax(0), ValueError, "amax: shape (0, 3) has no elements along axes (0,)"),
    (lambda x: x.reshape(4, -1), ValueError, "reshape: cannot arrange the elements of shape (2, 3) in shape (4, -1)"),
    (lambda x: P.Transpose()(x, (0, 0)), ValueError, "Transpose: (0, 0) is no permutation of the axes of shape (2, 3)"),
    (lambda x: P.BroadcastTo((4, 3))(x), ValueError, "BroadcastTo: cannot broadcast shape (2, 3) to (4, 3)"),
    (lambda x: ops.concat([x, x.T]), ValueError, "concat: shapes (2, 3) and (3, 2) may differ only along axis 0"),
    (lambda x: ops.stack([]), ValueError, "stack: needs at least one operand"),
    (lambda x: P.Split(1, 2)(x), ValueError, "Split: axis 1 of shape (2, 3) does not divide into 2"),
    (
        lambda x: P.LayerNorm()(x, x, x),
        ValueError,
        "LayerNorm: for input shape (2, 3), scale and shift need shape (3,)",
    ),
    (lambda x: x[2], IndexError, "getitem: index 2 is out of range for axis 0 of shape (2, 3)"),
    (lambda x: x[0, 0, 0], IndexError, "too many parts for shape (2, 3)"),
    (lambda x: x[x], IndexError, "an index must hold integers or bools, not float32"),
    (lambda x: x.astype("datetime64"), TypeError, "astype: dtype datetime64 is not supported"),
    (lambda x: Tensor([[1], [2, 3]]), ValueError, "Tensor: the nested lists differ in length"),
    (lambda x: Tensor(None), TypeError, "Tensor: cannot be made from NoneType"),
    (
        lambda x: Parameter([1.0]).set_data(x),
        ValueError,
        "set_data: Parameter has shape (1,), but the data has shape (2, 3)",
    ),
    (lambda x: tg.grad(ops.exp, 1)(x), ValueError, "grad_position (1,) is out of range for 1 positional arguments"),
    (lambda x: tg.grad(ops.exp, None)(x), ValueError, "grad_position and weights cannot both be None"),
    (lambda x: tg.grad(ops.exp, 0, [x]), TypeError, "weights must be Parameters, not Tensor"),
    (lambda x: tg.grad(ops.exp, has_aux=True)(x), ValueError, "must return at least two values"),
    (
        lambda x: tg.grad(ops.exp, sens_param=True)(x, x.T),
        ValueError,
        "sens has shape (3, 2), but the output has shape (2, 3)",
    ),
    (
        lambda x: tg.grad(ops.exp, sens_param=True)(x, 1.0),
        TypeError,
        "sens must be a Tensor of shape (2, 3), not float",
    ),
    (lambda x: tg.jit(ops.exp, input_signature=(x,)), TypeError, "jit does not support the option 'input_signature'"),
    (lambda x: tg.grad(lambda x: SimpleNamespace(y=x))(x), TypeError, "not in a SimpleNamespace"),
    (lambda x: nn.Cell()(x), NotImplementedError, "Cell does not define construct"),
]


@pytest.mark.parametrize(("function", "kind", "message"), CASES, ids=[message for _, _, message in CASES])
def test_message_and_line(function, kind, message, mode):
    with pytest.raises(kind) as caught:
        Net(function)(X)
    assert message in str(caught.value)
    assert len(str(caught.value)) < 200
    frames = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(caught.tb)]
    assert (__file__, function.__code__.co_firstlineno) in frames


def test_a_network_works_after_an_error(mode):
    class Scale(nn.Cell):
        def __init__(self):
            super().__init__()
            self.weight = Parameter([1.0, 2.0, 3.0])

        def construct(self, x):
            return x * self.weight

    net = Scale()
    for call in (net, tg.grad(net)):
        with pytest.raises(ValueError, match="do not broadcast"):
            call(X.T)
        with pytest.raises(TypeError, match=r"construct\(\) takes 2 positional arguments but 3 were given"):
            call(X, X)
        check(call(X), [[1, 2, 3]] * 2)


def test_a_failed_graph_call_changes_nothing(graph_mode):
    def function(x):
        net.count += 1
        net.last = x * 2
        return x + x.T

    net = Net(function)
    net.count, net.last = Parameter(0), None
    with pytest.raises(ValueError, match="do not broadcast"):
        net(X)
    check(net.count, 0, "int32")
    assert net.last is None


def test_a_tensor_that_escapes_a_trace(graph_mode):
    hidden = queue.SimpleQueue()  # No trace can see into it.
    Net(lambda x: hidden.put(x * 2))(X)
    escaped = hidden.get()
    for use in (Tensor.asnumpy, ops.exp, Net(ops.exp), lambda x: Net(lambda y: x + y)(X)):
        with pytest.raises(RuntimeError, match="escaped from a traced function"):
            use(escaped)


def test_context_options():
    tg.set_context(save_graphs=True, enable_graph_kernel=True, device_id=0, max_call_depth=5)
    assert tg.get_context("max_call_depth") == 5
    for options, named in [
        ({"speed": 11}, "speed"),
        ({"device_target": "Ascend"}, "Ascend"),
        ({"mode": 2}, "mode"),
        ({"enable_reduce_precision": True}, "enable_reduce_precision"),
    ]:
        with pytest.raises(ValueError, match=named):
            tg.set_context(max_call_depth=7, **options)
    with pytest.raises(ValueError, match="speed"):
        tg.get_context("speed")
    assert (tg.get_context("max_call_depth"), tg.get_context("device_target")) == (5, "CPU")
