"""Generators, and the draws that take them."""

import math

import numpy as np
import pytest
from helpers import Net

import tensorgraph as tg
from tensorgraph import Tensor, mint, ops

COUNT = 4000
normal_cdf = np.vectorize(lambda x: (1 + math.erf(x / math.sqrt(2))) / 2)


@pytest.mark.parametrize(
    ("draw", "cdf"),
    [
        (lambda x: mint.rand_like(x), lambda x: x),
        (lambda x: mint.randn(size=x.shape), normal_cdf),
        (lambda x: mint.normal(x + 1, 3.0), lambda x: normal_cdf((x - 1) / 3)),
        (lambda x: mint.normal(2, 0.5, x.shape), lambda x: normal_cdf((x - 2) * 2)),
        (lambda x: x.uniform_(-1, 3), lambda x: (x + 1) / 4),
        (lambda x: x.normal_(1, 2), lambda x: normal_cdf((x - 1) / 2)),
        (lambda x: x.exponential_(3), lambda x: 1 - np.exp(-3 * x)),
        (lambda x: x.log_normal(), lambda x: normal_cdf((np.log(x) - 1) / 2)),
        (lambda x: x.cauchy(1.0, 2.0), lambda x: 0.5 + np.arctan((x - 1) / 2) / np.pi),
    ],
)
def test_continuous_distributions(draw, cdf):
    tg.manual_seed(0)
    drawn = draw(ops.zeros(COUNT))
    assert drawn.dtype == tg.float32
    assert abs(cdf(np.sort(drawn.asnumpy().astype(float))) - np.arange(COUNT) / COUNT).max() < 0.03


@pytest.mark.parametrize(
    ("draw", "dtype", "shares"),
    [
        (lambda x: mint.randint(2, x.shape), tg.int64, [0.5, 0.5]),
        (lambda x: mint.randint(2, size=x.shape, dtype=tg.bool_), tg.bool_, [0.5, 0.5]),
        (lambda x: mint.randint_like(x, 1, 3), tg.float32, [0, 0.5, 0.5]),
        (lambda x: mint.bernoulli(x + 0.2), tg.float32, [0.8, 0.2]),
        (lambda x: mint.multinomial(Tensor([1.0, 0, 3]), COUNT, True), tg.int64, [0.25, 0, 0.75]),
        (lambda x: x.bernoulli_(0.9), tg.float32, [0.1, 0.9]),
        (lambda x: x.random_(1, 3), tg.float32, [0, 0.5, 0.5]),
        (lambda x: x.to(tg.int8).random_(126) - 126, tg.int8, [0.5, 0.5]),
    ],
)
def test_discrete_distributions(draw, dtype, shares):
    tg.manual_seed(0)
    drawn = draw(ops.zeros(COUNT))
    assert drawn.dtype == dtype
    np.testing.assert_allclose(np.bincount(drawn.asnumpy().astype(int)) / COUNT, shares, atol=0.03)


def test_draws_without_replacement_repeat_nothing():
    for order in mint.randperm(20).tolist(), mint.multinomial(ops.ones(20), 20).tolist():
        assert order != sorted(order) == list(range(20))


def test_a_generator_is_a_stream_of_its_own_that_a_state_brings_back(mode):
    generator = tg.Generator().manual_seed(5)
    draw = Net(lambda: mint.rand(3, generator=generator))
    tg.manual_seed(5)
    first, state, second = draw().tolist(), generator.get_state(), draw().tolist()
    assert first != second
    assert [mint.rand(3).tolist(), mint.rand(3).tolist()] == [first, second]
    assert generator.seed() == generator.initial_seed() != 5
    assert draw().tolist() not in (first, second)
    generator.set_state(state)
    assert (draw().tolist(), generator.initial_seed()) == (second, 5)


def test_the_default_generator_is_the_global_stream():
    assert tg.manual_seed(3) is tg.default_generator
    state, first = tg.default_generator.get_state(), ops.rand(2).tolist()
    assert tg.seed() == tg.initial_seed() != 3
    tg.set_rng_state(state)
    assert (mint.rand(2, generator=tg.default_generator).tolist(), tg.initial_seed()) == (first, 3)


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: mint.rand(2, generator=7), TypeError, "rand: generator must be a Generator or None, not int"),
        (lambda: tg.Generator().manual_seed(1.5), TypeError, "manual_seed: seed must be an int"),
        (lambda: tg.Generator().set_state(ops.ones(24)), ValueError, "set_state: state must be 16 of UInt8"),
        (lambda: mint.randint(3), TypeError, r"randint: takes \(high, size\)"),
        (lambda: mint.normal(0.0, Tensor([-1.0])), ValueError, "normal: std must not be negative"),
        (lambda: ops.ones(2).uniform_(1, 0), ValueError, "uniform: from_ is 1, which is above to"),
        (lambda: Tensor([1]).normal_(), TypeError, "normal: needs a floating dtype"),
    ],
)
def test_bad_arguments(call, kind, message):
    with pytest.raises(kind, match=message):
        call()
