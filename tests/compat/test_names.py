"""MindSpore's paths, and the errors for its names that we lack."""

import importlib
import importlib.util
import inspect
import sys

import pytest

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, nn, ops
from tensorgraph.compat import names

LACK = " does not exist. If MindSpore has it, tensorgraph does not implement it."


@pytest.mark.parametrize(
    ("code", "kind", "path", "nearest"),
    [
        ("tg.set_contxt", AttributeError, "tensorgraph.set_contxt", "set_context"),
        ("tg.datasets", AttributeError, "tensorgraph.datasets", "dataset"),
        ("tg.nn.Conv2D", AttributeError, "tensorgraph.nn.Conv2D", "Conv2d"),
        ("getattr(tg.numpy, 'arrange')", AttributeError, "tensorgraph.numpy.arrange", "arange"),
        ("tg.dataset.vision.Resise", AttributeError, "tensorgraph.dataset.vision.Resise", "Resize"),
        ("tg.ops.Qqq", AttributeError, "tensorgraph.ops.Qqq", None),
        ("from tensorgraph.ops import softmx", ImportError, "tensorgraph.ops.softmx", "softmax"),
        ("from tensorgraph import rewrite", ImportError, "tensorgraph.rewrite", ""),
        ("from tensorgraph.nn.optim.lamb import Lamp", ImportError, "tensorgraph.nn.optim.lamb.Lamp", "Lamb"),
        ("import tensorgraph.rewrite.api", ModuleNotFoundError, "tensorgraph.rewrite", ""),
        ("from tensorgraph.nn.optimm import SGD", ModuleNotFoundError, "tensorgraph.nn.optimm", "optim"),
        ("tg.Tensor(1.0).soft_shrink()", AttributeError, "Tensor.soft_shrink", ""),
        ("tg.Parameter(1.0).to_csr()", AttributeError, "Tensor.to_csr", ""),
    ],
)
def test_a_missing_name_is_explained(code, kind, path, nearest):
    with pytest.raises(kind) as caught:
        exec(code, {"tg": tg})
    if nearest is None:
        assert str(caught.value) == path + LACK
    assert str(caught.value).startswith(path + LACK + (f" Nearest: {nearest}" if nearest else ""))


def test_probes_answer_no():
    tensor = Tensor(1.0)
    for owner, name in (tg, "rewrite"), (ops, "Qqq"), (nn, "__wrapped__"), (tensor, "geqrf"), (Tensor, "geqrf"):
        assert not hasattr(owner, name)
    assert importlib.util.find_spec("tensorgraph.rewrite") is None
    assert {"geqrf", "data"}.isdisjoint(dir(tensor))
    assert "data" in dir(Parameter(1.0))
    assert "sum" in dict(inspect.getmembers(Tensor))
    tensor.device = "mine"
    assert tensor.device == "mine"


@pytest.mark.parametrize(
    ("path", "name", "home"),
    [
        ("common", "float32", tg),
        ("common.tensor", "tensor", tg),
        ("common.jit_config", "JitConfig", tg),
        ("dataset.engine.datasets", "GeneratorDataset", tg.dataset),
        ("dataset.core.config", "set_seed", tg.dataset.config),
        ("nn.layer.basic", "Dropout", nn),
        ("nn.metrics.metric", "Metric", nn),
        ("nn.optim.lamb", "Lamb", nn),
        ("numpy.math_ops", "absolute", tg.numpy),
        ("ops.auto_generate", "ReLU", ops),
        ("ops.function", "relu", ops),
        ("ops.function.clip_func", "clip_by_value", ops),
        ("ops.operations.nn_ops", "Conv2D", ops),
        ("train.metrics.accuracy", "Accuracy", nn),
    ],
)
def test_mindspores_paths(path, name, home):
    scope = {}
    exec(f"from tensorgraph.{path} import {name}", scope)
    assert scope[name] is getattr(home, name)


def test_a_path_without_a_file_is_an_attribute_too_and_has_a_star():
    assert tg.nn.optim.rprop.Rprop is nn.Rprop
    exec("from tensorgraph.ops.operations.debug_ops import *", scope := {})
    assert scope["Print"] is ops.Print


def test_every_path_can_be_imported_and_hides_no_function():
    for path, home in names._HOMES.items():
        package, _, name = path.rpartition(".")
        assert inspect.ismodule(vars(importlib.import_module(package)).get(name, sys)), path
        assert importlib.import_module(path).__name__ == path
        assert home in sys.modules
