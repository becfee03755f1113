"""Checkpoints: their bytes, their guarantees, and resuming from them."""

import errno
import os
import re
import struct
import tracemalloc
import zlib

import numpy as np
import pytest
from helpers import ROOT

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, nn
from tensorgraph.train import _ckpt

FORMATS = pytest.mark.parametrize("format", ["ckpt", "safetensors"])
DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64".split()
SAMPLES = {name: np.arange(6).reshape(2, 3).astype(name) for name in DTYPES} | {"scalar": np.array(2.5, np.float32)}
APPENDED = {"epoch": 3, "rate": 0.5, "done": True, "note": "héllo", "blank": ""}


def network(outputs=2):
    return nn.SequentialCell(nn.Dense(2, 2), nn.Dense(2, outputs))


def weights(net):
    return [parameter.asnumpy().tobytes() for parameter in net.get_parameters()]


def record(name, extents, kind, data):
    def field(tag, content):
        return bytes([tag, len(content)]) + content

    return field(10, field(10, name) + field(18, extents + field(18, kind) + field(26, data)))


def check_samples(loaded):
    assert loaded.keys() >= SAMPLES.keys() | APPENDED.keys()
    for name, array in SAMPLES.items():
        assert loaded[name].name == name
        np.testing.assert_array_equal(loaded[name].asnumpy(), array, strict=True)
    for name, value in APPENDED.items():
        assert (loaded[name] if isinstance(value, str) else loaded[name].item()) == value


@FORMATS
def test_files_of_the_first_release_open(format):
    # Users keep such files, so these two are never written again.
    check_samples(tg.load_checkpoint(ROOT / f"tests/data/release_0_1.{format}", crc_check=True, format=format))


@FORMATS
def test_round_trip(format, tmp_path, device):
    odd = {"empty": Tensor(np.zeros(0, np.float32)), "turned": Tensor(SAMPLES["int32"]).T}
    values = {name: Tensor(array) for name, array in SAMPLES.items()} | odd
    tg.save_checkpoint(values, str(tmp_path / "all"), append_dict=APPENDED, format=format)
    loaded = tg.load_checkpoint(tmp_path / f"all.{format}", format=format)
    check_samples(loaded)
    assert loaded["empty"].shape == (0,)
    assert loaded["turned"].tolist() == SAMPLES["int32"].T.tolist()


def test_bytes_written(tmp_path, monkeypatch):
    path, saved = tmp_path / "w.ckpt", [{"name": "w", "data": Tensor([[1.0, 2.0]])}]
    tg.save_checkpoint(saved, path, crc_check=True)
    body = bytes.fromhex("0a1c 0a0177 1217 0801 0802 1207 466c6f61743332 1a08 0000803f00000040")
    assert path.read_bytes() == body + b"crc_num" + zlib.crc32(body).to_bytes(10, "big")
    monkeypatch.setattr(_ckpt, "_RECORD_BYTES", 4)
    tg.save_checkpoint(saved, path)
    assert path.read_bytes() == b"".join(record(b"w", b"\b\1\b\2", b"Float32", struct.pack("<f", x)) for x in (1, 2))
    assert tg.load_checkpoint(path)["w"].tolist() == [[1, 2]]


def test_old_scalars_packed_shapes_and_bfloat16(tmp_path):
    path = tmp_path / "old.ckpt"
    path.write_bytes(record(b"s", b"\b\0", b"Int8", b"\7") + record(b"b", b"\n\2\1\1", b"BFloat16", b"\xc0\x3f"))
    assert {name: value.tolist() for name, value in tg.load_checkpoint(path).items()} == {"s": 7, "b": [[1.5]]}


@FORMATS
def test_every_truncation_is_an_error_that_changes_nothing(format, tmp_path):
    path, net = tmp_path / f"net.{format}", network()
    tg.save_checkpoint(network(), path, format=format)
    whole, before = path.read_bytes(), weights(net)
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=re.escape(path.name)):
            tg.load_checkpoint(path, net, format=format)
    assert weights(net) == before


@FORMATS
@pytest.mark.parametrize("appended", [{}, {"epoch": 3}])
def test_checksum_finds_a_changed_bit(format, appended, tmp_path):
    path = tmp_path / f"net.{format}"
    tg.save_checkpoint({"w": Tensor([1.5])}, path, append_dict=appended, crc_check=True, format=format)
    path.write_bytes(path.read_bytes().replace(struct.pack("<f", 1.5), struct.pack("<f", -1.5)))
    with pytest.raises(ValueError, match="checksum"):
        tg.load_checkpoint(path, format=format)


@FORMATS
@pytest.mark.parametrize(
    "content",
    [
        b"\x80\x04K\x01.",
        b"\n" + b"\xff" * 4 + b"\1",
        b"\n" + b"\xff" * 40,
        struct.pack("<Q", 2**26) + b"{}",
        record(b"w", b"\b\xff\xff\xff\x7f", b"Float32", b"1234"),
        record(b"w", b"\b\1", b"QInt4x2", b"12345678"),
        record(b"\xff", b"", b"Int8", b"1"),
    ],
)
def test_foreign_files_and_false_lengths(format, content, tmp_path):
    path = tmp_path / f"bad.{format}"
    path.write_bytes(content)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=re.escape(path.name)):
            tg.load_checkpoint(path, format=format)
        assert tracemalloc.get_traced_memory()[1] < 2**22
    finally:
        tracemalloc.stop()


def test_mismatch_changes_nothing(tmp_path):
    path, net = tmp_path / "net.ckpt", network()
    before = weights(net)
    tg.save_checkpoint(network(3), path)
    with pytest.raises(RuntimeError, match=r"1\.weight.*net\.ckpt"):
        tg.load_checkpoint(path, net)
    for dtype, strict in (np.int32, False), (np.float64, True):
        values = network().parameters_dict() | {"1.bias": Parameter(np.ones(2, dtype))}
        with pytest.raises(RuntimeError, match=r"1\.bias"):
            tg.load_param_into_net(net, values, strict)
    tg.save_checkpoint({"other": Tensor(1.0)}, path)
    with pytest.raises(ValueError, match="no Parameter"):
        tg.load_checkpoint(path, net)
    assert weights(net) == before


@FORMATS
@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_failed_save_leaves_the_old_file_alone(format, failure, tmp_path, monkeypatch):
    path = tmp_path / f"net.{format}"
    tg.save_checkpoint(network(), path, format=format)
    old = path.read_bytes()

    def fail(descriptor):
        assert path.read_bytes() == old
        raise failure

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        tg.save_checkpoint(network(), path, format=format)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], old)


def test_choosing_and_matching_names(tmp_path, caplog):
    path, source, net = tmp_path / "net.ckpt", network(), network()
    tg.save_checkpoint(source, path, choice_func=lambda name: name != "0.bias", append_dict={"epoch": 1})
    assert list(tg.load_checkpoint(path, filter_prefix=["0", "e"])) == ["1.weight", "1.bias"]
    assert list(tg.load_checkpoint(path, specify_prefix="0")) == ["0.weight"]
    assert list(tg.load_checkpoint(path, choice_func=lambda name: "bias" in name)) == ["1.bias"]
    assert tg.load_param_into_net(net, tg.load_checkpoint(path)) == (["0.bias"], ["epoch"])
    assert "0.bias" in caplog.text
    nested = {f"model.{name}": value.double() for name, value in source.parameters_dict().items()}
    assert len(tg.load_param_into_net(net, nested, strict_load=True)[0]) == 4
    assert tg.load_param_into_net(net, nested) == ([], [])
    assert weights(net) == weights(source)


def test_optimizer_state_is_not_taken_for_a_missing_weight():
    net = network()
    values = net.parameters_dict() | {f"moments.{name}": value for name, value in network().parameters_dict().items()}
    del values["1.weight"]
    assert tg.load_param_into_net(net, values)[0] == ["1.weight"]


def test_parameters_that_share_a_name_are_all_kept(tmp_path):
    def pair():
        cell = nn.Cell(auto_prefix=False)
        cell.first, cell.second = nn.Dense(2, 2), nn.Dense(2, 2)
        return cell

    source, net = pair(), pair()
    tg.save_checkpoint(source, tmp_path / "pair.ckpt")
    tg.load_checkpoint(tmp_path / "pair.ckpt", net)
    assert weights(net) == weights(source)


def test_refusals(tmp_path):
    with pytest.raises(ValueError, match="enc_key"):
        tg.save_checkpoint(network(), tmp_path / "a", enc_key=b"k" * 16)
    with pytest.raises(ValueError, match="dec_key"):
        tg.load_checkpoint(tmp_path / "a.ckpt", dec_key=b"k" * 16)
    with pytest.raises(ValueError, match="no file"):
        tg.load_checkpoint(tmp_path / "a.ckpt")
    with pytest.raises(TypeError, match="'x'"):
        tg.save_checkpoint(network(), tmp_path / "a", append_dict={"x": [1]})
    with pytest.raises(NotImplementedError, match="use file_format='ONNX'"):
        tg.export(network(), file_name="a", file_format="MINDIR")
    with pytest.raises(ValueError, match="set_rng_state"):
        tg.set_rng_state(Tensor([1, 2]))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("format", "optimizer"),
    [
        ("ckpt", lambda weights: nn.Adam(weights, nn.ExponentialDecayLR(0.1, 0.5, 2))),
        ("safetensors", lambda weights: nn.Momentum(weights, [0.1, 0.2, 0.05, 0.3, 0.01, 0.02], 0.9)),
    ],
)
def test_resumed_run_continues_bit_for_bit(format, optimizer, mode, tmp_path):
    def trainer(seed):
        tg.set_seed(seed)
        net = nn.SequentialCell(nn.Dense(3, 4), nn.BatchNorm1d(4), nn.Dropout(p=0.5))
        return nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), optimizer(net.trainable_params())).set_train()

    def losses(step):
        return [step(x, y).item() for _ in range(3)]

    random = np.random.default_rng(0)
    x, y = (Tensor(random.normal(size=(8, width)), tg.float32) for width in (3, 4))
    path, first = tmp_path / f"run.{format}", trainer(1)
    losses(first)
    tg.save_checkpoint(first, path, append_dict={"rng": tg.get_rng_state()}, format=format)
    expected, second = losses(first), trainer(2)
    second(x, y)  # A plan that exists already must see what is loaded.
    loaded = tg.load_checkpoint(path, second, format=format)
    kept = loaded["0.weight"].tolist()
    tg.set_rng_state(loaded["rng"])
    assert losses(second) == expected
    assert weights(second) == weights(first)
    assert loaded["0.weight"].tolist() == kept
