"""Programs and files of release 0.1 (commit 05bdcf3) still work. Mend the product if one fails, never these files."""

import json
import lzma
import pickle
from pathlib import Path

import numpy as np
import pytest

import tensorgraph as tg
from tensorgraph import nn, ops
from tensorgraph.__main__ import main

from . import interface, programs

DATA = Path(__file__).parent.parent / "data"
INTERFACE = json.loads(lzma.decompress((DATA / "release_0_1_interface.json.xz").read_bytes()))


@pytest.fixture
def stored():
    return pickle.loads(lzma.decompress((DATA / "release_0_1_cells.pickle.xz").read_bytes()))


def check_same(got, want, label):
    """Another processor may round differently."""
    assert [(x.shape, x.dtype) for x in got] == [(x.shape, x.dtype) for x in want], label
    tolerance = 4e-3 if any(x.dtype == np.float16 for x in want) else 2e-5
    for one, other in zip(got, want, strict=True):
        np.testing.assert_allclose(one, other, rtol=tolerance, atol=tolerance, err_msg=label)


def test_no_name_or_parameter_has_gone_or_moved():
    assert interface.breaks(INTERFACE) == []


@pytest.mark.parametrize(
    ("owner", "name", "replacement", "complaint"),
    [
        (tg, "get_seed", None, "tensorgraph:get_seed: it is gone"),
        (tg.nn.wrap.cell_wrapper, "WithLossCell", None, "nn.wrap.cell_wrapper:WithLossCell: it is gone"),
        (ops, "cumsum", lambda axis, x, dtype=None: 0, "ops:cumsum: x has moved"),
        (ops, "cumsum", lambda x, dim, dtype=None: 0, "ops:cumsum: axis is gone"),
        (ops, "cumsum", lambda x, axis, dtype=None, *, new: 0, "ops:cumsum: new is new, and has no default"),
        (ops, "cumsum", lambda x, axis, dtype=None: 0, "ops:cumsum: pickles name it"),
        (nn.Cell, "set_train", lambda self, mode=False: 0, "nn:Cell: set_train: the default of mode is no longer True"),
    ],
)
def test_a_break_is_found(owner, name, replacement, complaint, monkeypatch):
    if replacement:
        monkeypatch.setattr(owner, name, replacement)
    else:
        monkeypatch.delattr(owner, name)
        monkeypatch.delattr(owner, "__getattr__", raising=False)  # It could find the name elsewhere.
    assert any(line.startswith(complaint) for line in interface.breaks(INTERFACE))


def test_options_keep_their_names():
    for name, value in INTERFACE["options"]["context"].items():
        tg.set_context(**{name: value})
        assert tg.get_context(name) == value
    try:
        for name, value in INTERFACE["options"]["parallel"].items():
            tg.set_auto_parallel_context(**{name: value})
            assert tg.get_auto_parallel_context(name) == value
    finally:
        tg.reset_auto_parallel_context()


@pytest.mark.parametrize(
    ("command", "words"), [("", "--version run info cache"), ("run", "--device {CPU,GPU} -m"), ("cache", "{clear}")]
)
def test_the_command_keeps_its_flags(command, words, capsys):
    with pytest.raises(SystemExit):
        main([*command.split(), "--help"])
    assert set(words.split()) <= set(capsys.readouterr().out.replace(", ", " ").split())


def test_pickled_layers_give_the_same_results(stored, mode):
    for cell, inputs, expected in stored["layers"]:
        check_same(programs.arrays_in(cell(*inputs)), expected, type(cell).__name__)


def test_new_layers_have_the_released_attributes_and_parameters(stored):
    for (old, inputs, expected), (new, _) in zip(stored["layers"], programs.layers(), strict=True):
        assert [name for name in vars(old) if not name.startswith("_") and not hasattr(new, name)] == []
        assert list(new.parameters_dict()) == list(old.parameters_dict())
        new.load_state_dict(old.state_dict())
        check_same(programs.arrays_in(new(*inputs)), expected, type(new).__name__)


def test_pickled_operators_keep_their_settings(stored):
    for name, operator in stored["operators"].items():
        assert type(operator) is getattr(ops, name)
        assert operator.attrs.items() <= getattr(ops, name)().attrs.items(), name


@pytest.mark.parametrize("name", [*programs.STEPS, *programs.OPTIMIZERS])
def test_a_pickled_step_resumes(name, stored):
    step, _ = pickle.loads(stored["steps"][name])
    check_same(programs.train(step), stored["expected"][name], name)


@pytest.mark.parametrize("name", [*programs.STEPS, *programs.OPTIMIZERS])
def test_a_new_step_resumes_from_a_state_dict(name, stored):
    make = programs.STEPS.get(name, lambda: programs.step_of(programs.network(), programs.OPTIMIZERS[name]))
    (step := make()).load_state_dict(pickle.loads(stored["steps"][name])[1])
    check_same(programs.train(step), stored["expected"][name], name)


@pytest.mark.parametrize("is_strict", [False, True])
@pytest.mark.parametrize("format", ["ckpt", "safetensors"])
@pytest.mark.parametrize("name", programs.STEPS)
def test_a_saved_step_resumes(name, format, is_strict, stored, mode):
    step = programs.STEPS[name]()
    values = tg.load_checkpoint(DATA / f"release_0_1_{name}_step.{format}", format=format)
    assert tg.load_param_into_net(step, values, is_strict) == ([], ["epoch"])
    assert values["epoch"].item() == 3
    check_same(programs.train(step), stored["expected"][name], name)
