"""Which entry of a checkpoint reaches which Parameter, and what is said about the others."""

import copy
import json
import pickle
import struct
import zlib

import numpy as np
import pytest
from test_checkpoints import FORMATS, record, weights

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, nn, ops


def cell(**members):
    made = nn.Cell()
    for name, member in members.items():
        setattr(made, name, member)
    return made


def tower(value):
    return cell(stem=nn.Dense(1, 1, value, value), top=nn.Dense(1, 1, value, value))


def entries(prefix, value, names=("stem.weight", "stem.bias", "top.weight", "top.bias")):
    return {prefix + name: ops.full((1, 1) if "weight" in name else (1,), value) for name in names}


def values_of(net):
    return [parameter.item() for parameter in net.get_parameters()]


class Heavy(nn.Optimizer):
    """A user's optimizer, whose state has a name that no list of ours holds."""

    def __init__(self, weights):
        super().__init__(0.1, weights)
        self.speed = self.parameters.clone("speed", "ones")


OPTIMIZERS = [nn.Adam, nn.SGD, nn.FTRL, nn.Rprop, nn.RMSProp, nn.ASGD, nn.Adadelta, nn.AdamWeightDecay, Heavy]


@FORMATS
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_state_never_stands_in_for_a_weight(optimizer, format, tmp_path):
    old, path = tower(5.0), tmp_path / f"step.{format}"
    tg.save_checkpoint(nn.TrainOneStepCell(old, optimizer(old.top.trainable_params())), path, format=format)
    tg.load_checkpoint(path, net := tower(2.0), choice_func=lambda name: not name.startswith("top"))
    assert values_of(net) == [5, 5, 2, 2]
    by_hand = {name: value for name, value in tg.load_checkpoint(path).items() if not name.startswith("top")}
    assert tg.load_param_into_net(net := tower(2.0), by_hand)[0] == ["top.weight", "top.bias"]
    assert values_of(net) == [5, 5, 2, 2]
    with pytest.raises(ValueError, match="no Parameter"):
        tg.load_checkpoint(path, cell(top=nn.Dense(1, 1)), filter_prefix="top")


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("name", ["network", "linear"])
def test_weights_with_a_prefix_are_found_beside_their_state(name, optimizer, tmp_path):
    old = cell(**{name: tower(5.0)})
    tg.save_checkpoint(nn.TrainOneStepCell(old, optimizer(old.trainable_params())), tmp_path / "a.ckpt")
    tg.load_checkpoint(tmp_path / "a.ckpt", net := tower(2.0))
    assert values_of(net) == [5] * 4


def test_a_wrapper_that_renames_weights_and_state_resumes_in_one_that_does_not(tmp_path):
    old, new = tower(5.0), tower(2.0)
    tg.save_checkpoint(cell(optimizer=nn.Adam(old.trainable_params()), network=old), tmp_path / "a.ckpt")
    step = nn.TrainOneStepCell(new, nn.Adam(new.trainable_params()))
    assert tg.load_param_into_net(step, tg.load_checkpoint(tmp_path / "a.ckpt")) == ([], [])
    assert values_of(new) == [5] * 4


def test_a_prefix_ends_at_a_dot():
    values = entries("", 5.0, ["stem.weight", "stem.bias", "lap_top.weight", "laptop.bias"])
    assert tg.load_param_into_net(net := tower(2.0), values) == (
        ["top.weight", "top.bias"],
        ["lap_top.weight", "laptop.bias"],
    )
    assert values_of(net) == [5, 5, 2, 2]


def test_equal_candidates_are_named_and_none_is_taken(tmp_path, caplog):
    values, net = entries("teacher.", 5.0) | entries("pupil.", 6.0), tower(2.0)
    assert list(map(len, tg.load_param_into_net(net, values))) == [4, 8]
    assert "top.bias may be pupil.top.bias or teacher.top.bias, and gets none" in caplog.text
    tg.save_checkpoint(values, tmp_path / "a.ckpt")
    with pytest.raises(ValueError, match=r"pupil\.top\.bias or teacher\.top\.bias.*specify_prefix"):
        tg.load_checkpoint(tmp_path / "a.ckpt", net)
    assert values_of(net) == [2] * 4
    tg.load_checkpoint(tmp_path / "a.ckpt", net, specify_prefix="teacher")
    assert values_of(net) == [5] * 4


@pytest.mark.parametrize("other", [entries("a.", 6.0, ["top.bias"]), entries("ema.model.", 6.0)])
def test_the_prefix_that_fits_the_network_best_is_taken_and_the_other_named(other, caplog):
    assert tg.load_param_into_net(net := tower(2.0), other | entries("model.", 5.0)) == ([], list(other))
    assert values_of(net) == [5] * 4
    assert f"{list(other)[-1]} or model.top.bias, and gets model.top.bias" in caplog.text


def test_a_name_that_ends_another_is_no_rival(caplog):
    net = cell(stem=nn.Dense(1, 1), deep=cell(stem=nn.Dense(1, 1)))
    names = ["stem.weight", "stem.bias"]
    assert tg.load_param_into_net(net, entries("m.deep.", 6.0, names) | entries("m.", 5.0, names)) == ([], [])
    assert (values_of(net), caplog.text) == ([5, 5, 6, 6], "")


def test_an_averaged_copy_is_loaded_only_on_request(tmp_path):
    tg.save_checkpoint(entries("", 5.0) | entries("ema.", 6.0, ["top.weight", "top.bias"]), path := tmp_path / "a.ckpt")
    tg.load_checkpoint(path, net := tower(2.0), filter_prefix="top")
    assert values_of(net) == [5, 5, 2, 2]
    tg.load_checkpoint(path, net, specify_prefix="ema")
    assert values_of(net) == [5, 5, 6, 6]


def test_unused_keys_and_mixed_prefixes_are_logged(tmp_path, caplog):
    values = entries("", 5.0, ["stem.weight", "stem.bias", "spare.bias"]) | entries("b.", 5.0, ["top.weight"])
    tg.save_checkpoint(values, tmp_path / "a.ckpt")
    tg.load_checkpoint(tmp_path / "a.ckpt", tower(2.0))
    assert [line.rpartition(": ")[2] for line in caplog.messages] == ["['', 'b.']", "top.bias", "spare.bias"]


@pytest.mark.parametrize(
    ("value", "given", "wanted"),
    [
        (-129, "int64", "int8"),
        (2**31, "int64", "int32"),
        (7e4, "float32", "float16"),
        (-1e39, "float64", "float32"),
        (2.5, "float32", "int32"),
        (np.nan, "float32", "int64"),
        (-1, "int8", "uint8"),
        (2, "int32", "bool"),
        (2**53 + 1, "int64", "float64"),
    ],
)
def test_a_value_that_does_not_survive_conversion_changes_nothing(value, given, wanted):
    net = cell(first=Parameter(1.0), count=Parameter(np.zeros(2, wanted)), last=Parameter(1.0))
    values = {"first": Tensor(3.0), "count": Tensor(np.array([1, value], given)), "last": Tensor(3.0)}
    before = weights(net)
    for load in (net.load_state_dict, lambda values: tg.load_param_into_net(net, values)):
        with pytest.raises(RuntimeError, match="'count' has dtype"):
            load(values)
    assert weights(net) == before


def test_rounding_and_infinities_survive():
    numbers = np.array([0.1, 1e-30, -np.inf, np.nan, 65504])
    tg.load_param_into_net(net := cell(w=Parameter(np.zeros(5, np.float16))), {"w": Tensor(numbers)})
    np.testing.assert_array_equal(net.w.asnumpy(), numbers.astype(np.float16))


def test_an_extra_entry_neither_collides_nor_overflows(tmp_path):
    tg.save_checkpoint(net := tower(2.0), path := tmp_path / "a.ckpt")
    saved = path.read_bytes()
    for saved_object in (net, net.trainable_params(), net.state_dict()):
        with pytest.raises(ValueError, match=r"'top\.bias'"):
            tg.save_checkpoint(saved_object, path, append_dict={"top.bias": "x"})
    for number in (1e300, 1e-50, 2**70):
        with pytest.raises((ValueError, TypeError), match="'best'"):
            tg.save_checkpoint(net, path, append_dict={"best": number})
    assert path.read_bytes() == saved
    with pytest.raises(RuntimeError, match=r"'top\.bias'.*str"):
        tg.load_param_into_net(net, entries("", 5.0) | {"top.bias": "x"})
    assert values_of(net) == [2] * 4


def test_a_colliding_entry_stops_training_before_it_starts(tmp_path):
    net = nn.Dense(1, 1)
    before, model = weights(net), tg.Model(net, nn.MSELoss(), nn.SGD(net.trainable_params()))
    config = tg.CheckpointConfig(append_info=[{"learning_rate": 3.0}])
    data = tg.dataset.NumpySlicesDataset((np.ones((2, 1, 1), np.float32),) * 2, ["x", "y"])
    with pytest.raises(ValueError, match="'learning_rate'"):
        model.train(1, data, tg.ModelCheckpoint(directory=tmp_path, config=config))
    assert weights(net) == before


class LowRank(nn.Cell):
    def __init__(self, base):
        super().__init__()
        self.base, self.down, self.up = base, nn.Dense(4, 1, has_bias=False), nn.Dense(1, 4, has_bias=False)
        for parameter in base.get_parameters():
            parameter.requires_grad = False

    def construct(self, x):
        return self.base(x) + self.up(self.down(x))


class Block(nn.Cell):
    def __init__(self):
        super().__init__()
        self.mix, self.parts, self.gain = nn.Dense(4, 4), nn.CellList([nn.Dense(4, 4)], auto_prefix=False), 1.0

    def construct(self, x):
        return self.parts[0](self.mix(x).tanh()) * self.gain


def adapted():
    net = nn.SequentialCell(Block(), Block(), Block())
    for block in net:
        block.mix = LowRank(block.mix)
        block.mix.base = LowRank(block.mix.base)
        block.parts[0] = LowRank(block.parts[0])
        block.gain = Parameter(ops.ones(4))
        block.shifts = [Parameter(ops.ones(1), "shift")]
    return net


@FORMATS
def test_swapped_layers_are_named_by_their_paths_and_resume_exactly(format, mode, tmp_path, caplog):
    def trainer():
        net = adapted()
        assert [name for name, _ in net.parameters_and_names()] == [each.name for each in net.get_parameters()]
        return nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), nn.Adam(net.trainable_params(), 0.1))

    x, (first, second, third) = ops.randn(5, 4), (trainer() for _ in range(3))
    first(x, x)
    tg.save_checkpoint(first, path := tmp_path / f"a.{format}", format=format)
    tg.load_checkpoint(path, second)
    third.load_state_dict(copy.deepcopy(first.state_dict()))
    for step in (first, second, third) * 2:
        step(x, x)
    assert weights(first) == weights(second) == weights(third)
    assert not caplog.records


def test_a_parameter_that_joins_a_built_network_keeps_its_own_word_and_a_tied_one_its_name():
    net = tower(1.0)
    net.top.a, net.top.twin, net.top.weight = Parameter(1.0, "lora_a"), net.top.bias.clone(), net.stem.weight
    assert list(net.parameters_dict()) == ["stem.weight", "stem.bias", "top.bias", "top.lora_a", "top.twin"]


def test_the_short_name_of_a_swapped_layer_serves_checkpoints_but_not_paths():
    net = cell(body=tower(1.0))
    net.body.top = nn.Dense(1, 1, 2.0, 2.0)
    values = entries("", 5.0, ["body.stem.weight", "body.stem.bias", "top.weight", "top.bias"])
    assert net.load_state_dict(values, strict=False).missing_keys == ["body.top.weight", "body.top.bias"]
    assert tg.load_param_into_net(net, values, strict_load=True) == ([], [])
    assert values_of(net) == [5] * 4


def test_no_dict_drops_a_tensor_that_shares_a_name():
    def make(*values):
        listed = cell(items=[Parameter(value, "w") for value in values])
        return listed, nn.Momentum([nn.Dense(1, 1, value).weight for value in values], 0.1, 0.9)

    for old, new in zip(make(1.0, 2.0, 3.0), make(0.0, 0.0, 0.0), strict=True):
        for found in (old.state_dict(), old.parameters_dict()):
            assert set(map(id, found.values())) == set(map(id, old.get_parameters()))
        new.load_state_dict(pickle.loads(pickle.dumps(old.state_dict())))
        assert weights(new) == weights(old)
    twins = make(1.0, 2.0)[1]
    gradients = tg.grad(lambda: sum(twins.parameters), None, twins.parameters, return_ids=True)()
    with pytest.raises(RuntimeError, match="2 weights are named 'weight'"):
        tg.get_grad(gradients, twins.parameters[1])
    assert len(nn.TrainOneStepCell(lambda: sum(twins.parameters), twins, return_grad=True)()[1]) == 2


def safetensors_file(kind, size, note):
    """Return a file with a float32 "w" of 1.5, a "q" of two bytes, and MindSpore's checksum."""
    data = b"\x21\x43" + struct.pack("<f", 1.5)
    header = {
        "q": {"dtype": kind, "shape": [size], "data_offsets": [0, 2]},
        "w": {"dtype": "F32", "shape": [1], "data_offsets": [2, 6]},
        "__metadata__": {"crc_num": str(zlib.crc32(b"q" + data[:2] + b"w" + data[2:])), **note},
    }
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


PLAIN = record(b"w", b"\b\1", b"Float32", struct.pack("<f", 1.5))
MAP_TENSOR = b"\n\x0b\n\1q\x1a\6\n\4\b\0\x12\0"


@pytest.mark.parametrize(
    ("format", "content", "kind"),
    [
        ("ckpt", record(b"q", b"\b\4", b"Int4", b"\x21\x43") + PLAIN, "Int4"),
        ("ckpt", MAP_TENSOR * 2 + PLAIN, "map tensor"),
        ("safetensors", safetensors_file("I8", 2, {"q": "Int4"}), "Int4"),
        ("safetensors", safetensors_file("F8_E4M3", 2, {}), "F8_E4M3"),
    ],
)
def test_an_unsupported_entry_matters_only_if_it_is_chosen(format, content, kind, tmp_path):
    (path := tmp_path / f"a.{format}").write_bytes(content)
    for choice in ({"filter_prefix": "q"}, {"specify_prefix": "w"}, {"choice_func": "w".__eq__}):
        assert {name: value.tolist() for name, value in tg.load_checkpoint(path, **choice).items()} == {"w": [1.5]}
    with pytest.raises(ValueError, match=f"'q' .*{kind}"):
        tg.load_checkpoint(path)
    if format == "safetensors":
        path.write_bytes(content.replace(b"\x21\x43", b"\x21\x44"))
        with pytest.raises(ValueError, match="checksum"):
            tg.load_checkpoint(path, filter_prefix="q")


def test_a_container_that_is_filled_after_a_swap_loads_older_files():
    net = cell(body=cell())
    net.body.adapters = nn.CellDict()
    net.body.adapters["en"] = nn.Dense(1, 1)
    assert list(net.parameters_dict()) == ["body.adapters.en.weight", "body.adapters.en.bias"]
    assert tg.load_param_into_net(net, entries("adapters.en.", 5.0, ["weight", "bias"])) == ([], [])


@pytest.mark.parametrize("order", [1, -1])
def test_a_replaced_weight_that_is_kept_has_a_name_of_its_own(order):
    net = tower(1.0)
    for name, parameter in [("original", net.top.weight), ("weight", Parameter([[2.0]]))][::order]:
        setattr(net.top, name, parameter)
    assert len({parameter.name for parameter in net.get_parameters()}) == 5
    tg.load_param_into_net(net, entries("", 5.0) | entries("", 6.0, ["weight"]))  # As release 0.1 named them.
    assert (net.top.original.item(), net.top.weight.item()) == (5, 6)


def test_a_step_count_does_not_turn_weights_into_state_nor_a_filter_state_into_weights(tmp_path):
    old, path = cell(linear=tower(5.0)), tmp_path / "a.ckpt"
    tg.save_checkpoint(old, path, append_dict={"global_step": 3})
    assert tg.load_param_into_net(tower(2.0), tg.load_checkpoint(path)) == ([], ["global_step"])
    tg.save_checkpoint(nn.TrainOneStepCell(old, Heavy(old.trainable_params())), path, append_dict=entries("ema.", 6.0))
    with pytest.raises(ValueError, match="no Parameter"):
        tg.load_checkpoint(path, tower(2.0), filter_prefix=["linear", "ema"])
    tg.load_checkpoint(path, net := tower(2.0), specify_prefix="ema")
    assert values_of(net) == [6] * 4
