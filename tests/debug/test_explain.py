import inspect
import re

import numpy as np
import pytest
from helpers import check, counting, same_bits, uniform

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, nn, ops


def operations(function, *arrays):
    return re.findall(r"= (\w+)\(", tg.explain(function, *map(Tensor, arrays)).graph)


def test_report_shows_graph_loops_lines_and_reasons():
    def scores(x):
        hidden = ops.exp(x)
        return (hidden @ x.T).sum(1)

    report = tg.explain(scores, Tensor(uniform((5, 7))))
    first, text = inspect.getsourcelines(scores)[1], str(report)
    assert "t0: float32[5, 7] = exp(x0)" in report.graph
    assert report.kernels[0].lines == [f"test_explain.py:{first + 1}: hidden = ops.exp(x)"]
    assert report.kernels[0].source == "for i0 < 35:\n    v0 = x0[i0]\n    v1 = exp(v0)\n    t0[i0] = v1"
    assert "dot over i2" in report.kernels[1].source
    assert "t0 comes from kernel 0, because a matmul or convolution reads its operands from memory" in text
    assert all(str(kernel) in text for kernel in report.kernels)


def test_gradient_kernels_point_at_the_forward_lines():
    def loss(x):
        return ops.sin(x).sum()

    (kernel,) = tg.explain(tg.grad(loss), Tensor(uniform(5))).kernels
    assert "cos(" in kernel.source
    assert [line.partition(": ")[2] for line in kernel.lines] == ["return ops.sin(x).sum()"]


def test_explain_runs_and_changes_nothing():
    class Counter(nn.Cell):
        def __init__(self):
            super().__init__()
            self.count, self.last = Parameter(0.0), None

        def construct(self, x, step=1.0):
            self.count += step
            self.last = x * 2
            return x + self.count

    net = Counter()
    with counting() as counts:
        tg.explain(net, Tensor(uniform(3)), step=2.0)
    assert (counts["compiles"], counts["launches"], net.last) == (0, 0, None)
    check(net.count, 0)
    with pytest.raises(TypeError, match="expected a Cell or a function"):
        tg.explain(3)


def test_stats_are_items_and_attributes():
    stats = tg.stats()
    assert list(stats) == ["traces", "compiles", "disk_hits", "launches"]
    assert stats.traces == stats["traces"]


def test_common_subexpressions_and_dead_code():
    def function(x):
        ops.tanh(x)
        return ops.exp(x) * ops.exp(x)

    assert operations(function, uniform(3)) == ["exp", "mul"]


def test_constants_are_folded():
    assert operations(lambda x: x * (ops.exp(ops.ones(3)) + Tensor(2.0)), uniform(3)) == ["mul"]


def test_exact_identities_vanish():
    def function(x):
        negated = -((x * 1 / 1 - 0).T.T.reshape(-1).reshape(2, 3)[:].astype(tg.float32))
        return ops.sin(-negated)

    assert operations(function, uniform((2, 3))) == ["sin"]


@pytest.mark.parametrize(
    "function", [lambda x: x + 0, lambda x: x * 0, lambda x: x - x, lambda x: x / x, lambda x: 0 - x]
)
def test_inexact_identities_stay(function):
    x = np.array([-0.0, 0.0, np.inf, np.nan, -1], np.float32)
    with np.errstate(all="ignore"):
        same_bits(tg.jit(function)(Tensor(x)).asnumpy(), function(x))
