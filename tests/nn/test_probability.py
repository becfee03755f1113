"""Distributions, against sums over their densities in float64."""

import math

import numpy as np
import pytest
from helpers import Net, check
from numpy.testing import assert_allclose

import tensorgraph as tg
from tensorgraph import Parameter, Tensor
from tensorgraph.nn.probability import bijector
from tensorgraph.nn.probability import distribution as d


def scaled(density):
    return lambda x, loc, scale: density((x - loc) / scale) / scale


# Each has its density, its parameters, and another's for the divergence.
CONTINUOUS = {
    d.Normal: (scaled(lambda z: np.exp(-z * z / 2) / math.sqrt(2 * math.pi)), (0.5, 1.5), (-0.25, 2.0)),
    d.Gumbel: (scaled(lambda z: np.exp(-z - np.exp(-z))), (0.5, 1.5), (-0.25, 2.0)),
    d.Laplace: (scaled(lambda z: np.exp(-abs(z)) / 2), (0.5, 1.5), None),
    d.Logistic: (scaled(lambda z: 0.25 / np.cosh(z / 2) ** 2), (0.5, 1.5), None),
    d.Uniform: (lambda x, low, high: ((low <= x) & (x <= high)) / (high - low), (-1.0, 2.0), (-2.0, 3.0)),
    d.Exponential: (lambda x, rate: (x >= 0) * rate * np.exp(-rate * x), (1.5,), (0.5,)),
}
STEP = 0.004
GRID = np.arange(-10_000, 10_000) * STEP + STEP / 2
POINTS = np.array([-1.5, 0.2, 1.0, 3.0])


def check_sums(distribution, values, masses, other, other_masses, cell=1.0):
    """Compare the moments, the entropy, the divergence and some draws with sums over the masses of some values."""
    keep = masses > 1e-200
    values, p = values[keep], masses[keep]
    mean, entropy = p @ values, -p @ np.log(p / cell)
    variance = p @ (values - mean) ** 2
    got = distribution.mean(), distribution("var"), distribution.sd(), distribution.entropy()
    assert_allclose(list(map(float, got)), [mean, variance, variance**0.5, entropy], rtol=1e-4)
    if other:
        name, divergence = type(distribution).__name__, p @ np.log(p / other_masses[keep])
        assert_allclose(float(distribution.kl_loss(name, *other)), divergence, rtol=1e-4)
        assert_allclose(float(distribution.cross_entropy(name, *other)), entropy + divergence, rtol=1e-4)
    tg.set_seed(0)
    draws = distribution.sample((2000,)).asnumpy()
    assert_allclose([np.mean(draws <= x) for x in POINTS], [p[values <= x].sum() for x in POINTS], atol=0.04)
    assert_allclose(distribution.cdf(POINTS).asnumpy(), [p[values <= x].sum() for x in POINTS], atol=1e-5)


@pytest.mark.parametrize("kind", CONTINUOUS, ids=lambda kind: kind.__name__)
def test_a_continuous_distribution(kind):
    density, own, other = CONTINUOUS[kind]
    distribution = kind(*own, dtype=tg.float64)
    check_sums(distribution, GRID, density(GRID, *own) * STEP, other, other and density(GRID, *other) * STEP, STEP)
    assert_allclose(distribution.prob(POINTS).asnumpy(), density(POINTS, *own))
    if other:
        assert_allclose(distribution.prob(POINTS, *other).asnumpy(), density(POINTS, *other))


def test_discrete_distributions():
    p, q = np.array([0.2, 0, 0.5, 0.3]), np.array([0.1, 0.2, 0.3, 0.4])
    check_sums(d.Categorical(p), np.arange(4), p, (q,), q)
    check_sums(d.Bernoulli(0.3), np.arange(2), np.array([0.7, 0.3]), (0.6,), np.array([0.4, 0.6]))
    check(d.Categorical().log_prob(Tensor([[2], [4]]), Tensor([p, q])), [np.log([0.5, 0.3]), [np.nan] * 2])
    check(d.Bernoulli().prob(Tensor([0, 1]), probs1=0.3), [0.7, 0.3])
    assert d.Categorical([p, q]).sample((3,)).shape == (3, 2) and d.Categorical(p).mode() == 2


def test_cauchy_has_no_mean():
    cauchy, z = d.Cauchy(0.5, 1.5), (POINTS - 0.5) / 1.5
    check(cauchy.prob(POINTS), 1 / (1.5 * np.pi * (1 + z * z)))
    check(cauchy.survival_function(POINTS), 0.5 - np.arctan(z) / np.pi)
    with pytest.raises(ValueError, match="no mean"):
        cauchy.mean()


def test_bijectors_transform_a_distribution():
    normal, x = d.Normal(0.5, 1.5), np.array([0.5, 2.0])
    check(bijector.Exp()(normal).prob(x), CONTINUOUS[d.Normal][0](np.log(x), 0.5, 1.5) / x)
    for flip in bijector.ScalarAffine(-2.0, 1.0), bijector.Invert(bijector.ScalarAffine(-0.5, 0.5)):
        flipped = d.TransformedDistribution(flip, normal)
        check(flipped.prob(x), CONTINUOUS[d.Normal][0](x, 0, 3))
        check(flipped.cdf(x), [(1 + math.erf(each / 3 / 2**0.5)) / 2 for each in x])
        check(flipped.mean(), 0)


def test_a_compiled_draw_is_new_and_passes_gradients(mode):
    sd = Parameter([2.0, 3.0])
    normal = d.Normal(sd=sd)
    step = Net(tg.value_and_grad(lambda mean: normal.sample((), mean), 0, [sd]))
    (first, (by_mean, (by_sd,))), (second, _) = step(Tensor(1.0)), step(Tensor(1.0))
    assert (first != second).all() and by_mean == 2 and normal.trainable_params() == [sd]
    check(by_sd, (first.asnumpy() - 1) / [2, 3], scale=10)


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: d.Normal(0.0, 0.0), ValueError, "sd must be positive"),
        (lambda: d.Categorical([0.5, 0.6]), ValueError, "add up to 1"),
        (lambda: d.Normal(0.0).sample(), ValueError, "sd must be given"),
        (lambda: d.Normal().mean(0.0, scale=1.0), TypeError, "parameters mean, sd"),
        (lambda: d.Normal(0.0, 1.0).kl_loss("Normal", 0.0), TypeError, "the other distribution's"),
        (lambda: d.Normal(0.0, 1.0).kl_loss("Gumbel", 0.0, 1.0), NotImplementedError, "must be a 'Normal'"),
    ],
)
def test_refusals(call, kind, message):
    with pytest.raises(kind, match=message):
        call()
