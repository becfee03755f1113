"""What the errors say to a program that has torch's habits."""

import functools
import inspect
import re
import sys

import pytest

import tensorgraph as tg
from tensorgraph import nn, ops
from tensorgraph.compat import hints


class Running(nn.Cell):
    def __init__(self, code):
        super().__init__()
        self.function = eval(f"lambda x: {code}")

    def construct(self, x):
        return self.function(x)


@pytest.mark.parametrize(
    ("code", "kind", "advice"),
    [
        ("x.size(0)", TypeError, "x.shape[0]"),
        ("ops.zeros(2, 3)", TypeError, "one tuple"),
        ("ops.ones(2, 3, 4)", TypeError, "one tuple"),
        ("tg.mint.zeros(2, 3, dtype=tg.float16)", TypeError, "one tuple"),
        ("x.new_zeros(2, 3, 4)", TypeError, "one tuple"),
        ("x.to('cuda:0')", TypeError, "set_device"),
        ("ops.cat([x, x], dim=0)", TypeError, "Write axis=."),
        ("nn.Dense(2, 3, bias=False)", TypeError, "Write has_bias=."),
        ("tg.tensor(1.0, requires_grad=True)", TypeError, "Parameter"),
        ("x.backward()", AttributeError, "value_and_grad"),
        ("x.detach()", AttributeError, "stop_gradient"),
        ("nn.ReLU().eval()", AttributeError, "ReLU.eval does not exist. Write set_train(False)."),
        ("nn.SequentialCell().parameters()", AttributeError, "trainable_params()"),
        ("nn.GRU(1, 1).train()", AttributeError, "set_train()"),
        ("nn.SGD([tg.Parameter(1.0)]).step()", AttributeError, "optimizer(grads)"),
        ("type('Net', (nn.Cell,), {'forward': abs})()(x)", NotImplementedError, "rename its forward"),
    ],
)
def test_a_habit_is_told_what_to_write(code, kind, advice, mode):
    with pytest.raises(kind) as caught:
        nn.SequentialCell(Running(code))(ops.ones(2))
    assert str(caught.value).count(advice) == 1


@pytest.mark.parametrize("code", ["x.ndim()", "ops.relu(x, dim=0)", "(lambda: 0)(device=0)"])
def test_other_mistakes_keep_pythons_words(code):
    with pytest.raises(TypeError, match=r"(callable|')$"):
        Running(code)(ops.ones(2))


def test_an_uncaught_habit_is_explained_before_the_earlier_hook_shows_it(monkeypatch):
    shown = []
    monkeypatch.setattr(sys, "excepthook", lambda kind, error, traceback: shown.append(str(error)))
    hints.explain_uncaught_habits()
    try:
        ops.ones(2).size(0)
    except TypeError:
        sys.excepthook(*sys.exc_info())
    assert len(shown) == 1 and "x.shape[0]" in shown[0]


def test_those_names_stay_free_for_a_programs_own_use(mode):
    class Mixin:
        def eval(self):
            return self.set_train(False)

    class Net(nn.Cell, Mixin):
        def construct(self, x):
            return x * getattr(self, "train", 1)

    net, x = Net().set_train(), ops.ones(())
    assert not net.eval().training and Net.eval is Mixin.eval
    assert "eval" in dir(net) and "train" not in dir(net) and "construct" in dict(inspect.getmembers(net))
    assert net(x).item() == 1
    net.train = 3
    assert net(x).item() == 3
    assert nn.SequentialCell({"train": net}).train is net


@pytest.mark.parametrize(
    ("path", "nearest"),
    [
        ("zeros", "tensorgraph.ops.zeros"),
        ("ops.Linear", "tensorgraph.nn.Dense, tensorgraph.mint.nn.Linear"),
        ("nn.ConvTranspose2d", "Conv2dTranspose"),
        ("ops.softmxa", "softmax, Softmax"),
        ("ops.fused_gelu", "gelu"),
        ("complier", ""),
        ("ops.linger", ""),
    ],
)
def test_a_suggestion_is_near_in_meaning(path, nearest):
    with pytest.raises(AttributeError) as caught:
        functools.reduce(getattr, path.split("."), tg)
    assert str(caught.value).partition(" Nearest: ")[2].rstrip(".") == nearest


def test_all_that_is_suggested_exists():
    for path in " ".join(hints._SYNONYMS.values()).split():
        functools.reduce(getattr, path.split("."), tg)
    advice = " ".join(text for rows in hints._ABSENT.values() for text in rows.values())
    for name in set(re.findall(r"(\w+)\(", advice)) - {"items", "optimizer"}:
        assert any(hasattr(owner, name) for owner in (tg, ops, tg.Tensor, nn.Cell)), name
