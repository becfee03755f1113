"""bfloat16 in checkpoints: widened as in release 0.1, unless a narrow result is asked for."""

import tracemalloc

import numpy as np
import pytest
from helpers import check, same_bits

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, nn, ops
from tensorgraph.kernels.language.dtypes import named

PATTERNS = np.arange(1 << 16, dtype=np.uint16).reshape(256, 256)
# What MindSpore 2.10 writes for the values of `test_the_bytes_are_mindspores`.
MINDSPORES = (
    b"\n!\n\x01w\x12\x1c\x08\x02\x08\x03\x12\x08BFloat16\x1a\x0c\xc0?\xcd=b\x7f\x00\xc0\x83:\x96C"
    b"\n\x13\n\x01s\x12\x0e\x12\x08BFloat16\x1a\x02 @crc_num\x00\x00\x00\x00\x00\x007\xae\xc4^"
)


@pytest.fixture(params=["ckpt", "safetensors"])
def saved(request, tmp_path):
    """A function that saves something, and returns the file's path."""

    def save(value):
        path = tmp_path / f"net.{request.param}"
        tg.save_checkpoint(value, path, format=request.param, crc_check=True)
        return path

    return save


def network(*dtypes, width=4):
    return nn.SequentialCell([nn.Dense(width, width, has_bias=False, dtype=dtype) for dtype in dtypes])


def test_the_bytes_are_mindspores(tmp_path):
    values = {"w": Tensor([[1.5, 0.1, 3e38], [-2, 1e-3, 300]], tg.bfloat16), "s": Tensor(2.5, tg.bfloat16)}
    tg.save_checkpoint(values, tmp_path / "x.ckpt", crc_check=True)
    assert (tmp_path / "x.ckpt").read_bytes() == MINDSPORES


def test_every_pattern_comes_back_widened_or_as_it_was(saved):
    array = PATTERNS.view(named("bfloat16"))
    path = saved({"all": Tensor(array), "one": array[63, 192], "none": array[:0], "half": ops.ones(2, tg.float16)})
    wide, narrow = tg.load_checkpoint(path), tg.load_checkpoint(path, keep_bfloat16=True)
    same_bits(wide["all"].asnumpy().view(np.uint32), PATTERNS.astype(np.uint32) << 16)
    same_bits(narrow["all"].asnumpy().view(np.uint16), PATTERNS)
    for loaded, dtype in (wide, "float32"), (narrow, "bfloat16"):
        assert all(isinstance(value, Parameter) and value.name == name for name, value in loaded.items())
        check(loaded["one"], 1.5, dtype)
        check(loaded["none"], np.zeros((0, 256)), dtype)
        check(loaded["half"], [1, 1], "float16")
    assert list(tg.load_checkpoint(path, choice_func="one".__eq__)) == ["one"]


def test_only_what_goes_to_a_bfloat16_parameter_stays_narrow(saved):
    source, net = network(*[tg.bfloat16] * 3), network(tg.float32, tg.bfloat16)
    loaded = tg.load_checkpoint(saved(source), net, strict_load=True)
    assert {name: value.dtype for name, value in loaded.items()} == {
        "0.weight": tg.float32,
        "1.weight": tg.bfloat16,
        "2.weight": tg.float32,
    }
    same_bits(net[0].weight.asnumpy(), source[0].weight.float().asnumpy())
    same_bits(net[1].weight.asnumpy(), source[1].weight.asnumpy())


def test_conversions_are_checked(saved):
    with pytest.raises(RuntimeError, match="Float32 in the network, but BFloat16 in"):
        tg.load_checkpoint(saved(network(tg.bfloat16)), network(tg.float32), strict_load=True, keep_bfloat16=True)
    with pytest.raises(TypeError, match="keep_bfloat16"):
        tg.load_checkpoint(saved(network(tg.bfloat16)), keep_bfloat16="yes")
    for value, source, target in (1e5, tg.bfloat16, tg.float16), (3.4e38, tg.float32, tg.bfloat16):
        path = saved({"0.weight": ops.full((4, 4), value, dtype=source)})
        with pytest.raises(RuntimeError, match="cannot hold the value"):
            tg.load_checkpoint(path, network(target), keep_bfloat16=True)
    tg.load_checkpoint(saved(source := network(tg.float32)), net := network(tg.bfloat16))
    same_bits(net[0].weight.asnumpy(), source[0].weight.bfloat16().asnumpy())


def peak_of(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "load",
    [tg.load_checkpoint, lambda path, net: tg.load_param_into_net(net, tg.load_checkpoint(path, keep_bfloat16=True))],
    ids=["load_checkpoint", "load_param_into_net"],
)
def test_a_bfloat16_network_loads_without_a_float32_copy(load, saved, monkeypatch):
    """A float16 network is the measure, since nothing ever widens that."""
    monkeypatch.setattr("tensorgraph.kernels.cpu.runtime.memory._POOLED_BYTES", 1 << 60)  # A pool would hide memory.
    peaks = []
    for dtype in tg.float16, tg.bfloat16:
        source, net = network(dtype, width=300), network(dtype, width=300)
        load(path := saved(source), network(dtype, width=300))
        peaks.append(peak_of(lambda path=path, net=net: load(path, net)))
        same_bits(net[0].weight.asnumpy(), source[0].weight.asnumpy())
    assert net[0].weight.nbytes < peaks[1] < peaks[0] + net[0].weight.nbytes / 4


def test_training_resumes_bit_for_bit(saved):
    def new_step():
        net = network(tg.bfloat16)
        return nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), nn.Adam(net.trainable_params(), 0.1))

    first, second, x = new_step(), new_step(), ops.eye(4, dtype=tg.bfloat16)
    first(x, x)
    tg.load_checkpoint(saved(first), second, strict_load=True)
    first(x, x), second(x, x)
    for one, other in zip(first.get_parameters(), second.get_parameters(), strict=True):
        same_bits(one.asnumpy(), other.asnumpy())
