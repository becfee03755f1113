"""The generator, the distributions and the initializers. Every statistical check is seeded."""

import copy
import math

import numpy as np
import pytest
from helpers import Net, counting, same_bits

import tensorgraph as tg
from tensorgraph import Tensor, ops
from tensorgraph.common import initializer as init
from tensorgraph.operators.random.generator import philox

COUNT = 20_000


@pytest.fixture(autouse=True)
def seeded():
    tg.set_seed(1)


def normal_cdf(x):
    return 0.5 + 0.5 * np.vectorize(math.erf)(x / math.sqrt(2))


def check_distribution(draws, cdf):
    """Kolmogorov's test, at a level of 0.1%."""
    ordered = np.sort(np.asarray(draws, np.float64), axis=None)
    assert abs(cdf(ordered) - (np.arange(ordered.size) + 0.5) / ordered.size).max() < 1.95 / math.sqrt(ordered.size)


def check_frequencies(draws, probabilities):
    draws, expected = np.asarray(draws).astype(int).ravel(), np.asarray(probabilities) * np.size(draws)
    counts = np.bincount(draws, minlength=len(expected))
    assert (abs(counts - expected) <= 4.5 * np.sqrt(expected) + (expected > 0)).all()


def test_philox_gives_the_known_answers_of_random123(mode, device):
    keys = np.array([0, 0xFFFFFFFF, 0x13198A2E], np.uint64)
    counters = np.array([0, 2**64 - 1, 0x85A308D3_243F6A88], np.uint64)
    left, right = Net(philox)(Tensor(keys), Tensor(counters))
    assert left.tolist() == [0xFF1DAE59, 0x2C3F628B, 0xDD7CE038]
    assert right.tolist() == [0x6CD10DF2, 0xAB4FD7AD, 0xF62A4C12]


def everything():
    weights = ops.rand(2, 5)
    exact = ops.randint(-5, 5, (3,)), ops.dropout(weights), ops.randperm(7), ops.multinomial(weights, 3)
    chosen = ops.choice_with_mask(weights > 0.5, 4)[0], ops.shuffle(weights), ops.poisson((2,), Tensor([3.0, 30.0]))
    return (weights, *exact, *chosen), (ops.randn(3), ops.gamma((3,), 0.5, 2.0), ops.standard_laplace((3,)))


def test_one_seed_gives_the_same_draws_in_every_mode_and_on_every_device(mode, device):
    net = Net(everything)
    got = [net(), net()]
    tg.set_context(mode=tg.PYNATIVE_MODE, device_target="CPU")
    tg.set_seed(1)
    for exact, rounded in got:
        want = everything()
        for one, other in zip(exact, want[0], strict=True):
            same_bits(one, other)
        np.testing.assert_allclose(rounded, want[1], rtol=1e-5, atol=1e-5)


def test_a_large_eager_draw_continues_like_small_ones():
    large = ops.rand(1 << 17).asnumpy()
    tg.set_seed(1)
    same_bits(np.concatenate([ops.rand(1 << 16), ops.rand(1 << 16)]), large)


def test_a_plan_draws_anew_and_obeys_set_seed_without_a_trace(graph_mode):
    net = Net(lambda: ops.rand(4) + ops.rand(4, seed=7))
    first = net()
    with counting() as grown:
        assert (net() != first).all()
        tg.set_seed(1)
        same_bits(net(), first)
    assert grown["traces"] == 0


def test_an_operator_with_a_seed_has_its_own_sequence(mode):
    kept, fresh = Net(ops.UniformReal(seed=3)), Net(lambda shape: ops.UniformReal(seed=3)(shape))
    first = kept((4,))
    assert (kept((4,)) != first).all()
    same_bits(fresh((4,)), first)
    same_bits(fresh((4,)), first)
    same_bits(ops.randperm(9, seed=2), ops.randperm(9, seed=2))


def test_a_copy_of_an_operator_without_a_seed_draws_other_numbers():
    operator = ops.UniformReal()
    assert (copy.deepcopy(operator)((4,)) != operator((4,))).all()


def test_set_seed_seeds_numpy():
    assert tg.get_seed() == 1
    tg.manual_seed(2)
    assert tg.get_seed() == 1
    assert np.random.rand() == np.random.RandomState(1).rand()


@pytest.mark.parametrize(
    ("draw", "cdf"),
    [
        (lambda: ops.rand(COUNT), lambda x: x),
        (lambda: ops.rand_like(ops.zeros(COUNT, tg.float64)), lambda x: x),
        (lambda: ops.uniform((COUNT,), Tensor(-1.0), Tensor(3.0)), lambda x: (x + 1) / 4),
        (lambda: ops.StandardNormal()((COUNT,)), normal_cdf),
        (lambda: ops.randn_like(ops.zeros(COUNT), dtype=tg.float64), normal_cdf),
        (lambda: ops.normal((1,), ops.ones(COUNT), 3), lambda x: normal_cdf((x - 1) / 3)),
        (lambda: ops.laplace((COUNT,), 0, 2), lambda x: 0.5 - np.sign(x) * np.expm1(-abs(x) / 2) / 2),
        (lambda: ops.StandardLaplace()((COUNT,)), lambda x: 0.5 - np.sign(x) * np.expm1(-abs(x)) / 2),
        (lambda: ops.gamma((COUNT,), 0.5, 2.0), lambda x: 2 * normal_cdf(np.sqrt(x)) - 1),
        (lambda: ops.Gamma()((COUNT,), 1.0, 3.0), lambda x: 1 - np.exp(-x / 3)),
        (lambda: ops.random_gamma((COUNT,), Tensor([2.0])), lambda x: 1 - np.exp(-x) * (1 + x)),
        (lambda: ops.RandomGamma()((COUNT,), Tensor([1.0])), lambda x: 1 - np.exp(-x)),
        (lambda: -ops.rrelu(-ops.ones(COUNT), 0.25, 0.75), lambda x: 2 * x - 0.5),
    ],
)
def test_continuous_distributions(draw, cdf):
    check_distribution(draw(), cdf)


WEIGHTS = np.array([1, 0, 4, 3, 2, 0], np.float32)
LOGITS = np.array([[1000, -np.inf, 1000 + math.log(3)]])


@pytest.mark.parametrize(
    ("draw", "probabilities"),
    [
        (lambda: ops.randint(-3, 4, (COUNT,)) + 3, [1 / 7] * 7),
        (lambda: ops.randint_like(ops.zeros(COUNT, tg.uint8), 0, 256), [1 / 256] * 256),
        (lambda: ops.UniformInt()((COUNT,), Tensor(1), Tensor(3)), [0, 0.5, 0.5]),
        (lambda: ops.bernoulli(ops.zeros(COUNT), 0.2), [0.8, 0.2]),
        (lambda: ops.Bernoulli()(ops.zeros(COUNT), Tensor([1.0])), [0, 1]),
        (lambda: ops.multinomial(WEIGHTS, COUNT), WEIGHTS / 10),
        (lambda: ops.Multinomial()(WEIGHTS[None], COUNT), WEIGHTS / 10),
        (lambda: ops.multinomial(np.tile([1, 1, 2], (COUNT, 1)), 2, False)[:, 1], [1 / 3] * 3),
        (lambda: ops.RandomCategorical()(LOGITS, COUNT, 5), [0.25, 0, 0.75]),
        (lambda: ops.gumbel_softmax(LOGITS.repeat(COUNT, 0), hard=True) @ np.arange(3.0), [0.25, 0, 0.75]),
        (lambda: ops.RandomShuffle()(ops.arange(COUNT))[:5000] * 4 // COUNT, [0.25] * 4),
        (lambda: ops.uniform_candidate_sampler([[1]], 1, COUNT, False, 3, 0, True)[0], [0.5, 0, 0.5]),
    ],
)
def test_discrete_distributions(draw, probabilities):
    check_frequencies(draw(), probabilities)


@pytest.mark.parametrize("rate", [0.3, 9.9, 10, 250])
def test_poisson(rate):
    masses = [math.exp(k * math.log(rate) - rate - math.lgamma(k + 1)) for k in range(400)]
    check_frequencies(ops.Poisson()((5000,), rate), masses)


def test_shapes_and_dtypes():
    assert ops.random_poisson((2,), Tensor([0.0, 0.0, 0.0])).tolist() == [[0] * 3] * 2
    assert ops.RandomPoisson()((2,), Tensor([1.0])).dtype == tg.int64
    assert (ops.rand().shape, ops.randn(0, 3).shape, ops.rand((2, 3)).shape) == ((), (0, 3), (2, 3))
    assert ops.rand(COUNT, dtype=tg.float16).asnumpy().max() < 1
    assert ops.randperm(0).shape == (0,)


def test_choices_without_repeats(mode):
    order = Net(ops.Randperm(6, -2))(Tensor([4])).tolist()
    assert sorted(order[:4]) + order[4:] == [0, 1, 2, 3, -2, -2]
    places, is_drawn = Net(ops.RandomChoiceWithMask(5))(Tensor([[False, True], [True, True]]))
    assert sorted(places.tolist()[:3]) + places.tolist()[3:] == [[0, 1], [1, 0], [1, 1], [0, 0], [0, 0]]
    assert is_drawn.tolist() == [True] * 3 + [False] * 2
    sampler = ops.UniformCandidateSampler(1, 2, True, 4, remove_accidental_hits=True)
    drawn, of_true, of_drawn = Net(sampler)(Tensor([[1], [2]]))
    assert (sorted(drawn.tolist()), of_true.tolist(), of_drawn.tolist()) == ([0, 3], [[0.5]] * 2, [0.5] * 2)


def test_dropout_and_its_gradient_share_a_mask(mode, device):
    x = ops.ones(2000)
    y, gradient = tg.value_and_grad(Net(lambda x: ops.dropout(x, 0.75)))(x)
    same_bits(y, gradient)
    check_frequencies(y, [0.75, 0, 0, 0, 0.25])


def test_dropout_fuses_with_its_neighbours(graph_mode):
    net, x = Net(lambda x: ops.dropout(ops.gelu(x), 0.1) + x), ops.ones((8, 32))
    with counting() as grown:
        net(x)
    assert grown["launches"] == 2  # The other one advances the counter.


def test_dropout_edges():
    x = Tensor([np.inf, 1.0])
    assert ops.dropout(x, 1.0).tolist() == [0, 0]
    assert ops.dropout(x, 0.0).tolist() == ops.dropout(x, training=False).tolist() == x.tolist()
    y, mask = ops.Dropout(0.5)(ops.ones(50, tg.float16))
    same_bits(y, mask * 2)


@pytest.mark.parametrize(
    ("function", "rank"),
    [(ops.dropout1d, 1), (ops.dropout2d, 2), (ops.dropout3d, 3), (lambda x: ops.Dropout3D()(x)[1] * 2, 3)],
)
def test_channel_dropout_keeps_whole_channels(function, rank):
    channels = function(ops.ones((20, 30, *[2] * rank))).asnumpy().reshape(600, -1)
    assert (channels == channels[:, :1]).all()
    check_frequencies(channels[:, 0], [0.5, 0, 0.5])


def test_a_hard_gumbel_softmax_has_the_soft_gradient():
    gradients = []
    for hard in (False, True):
        tg.set_seed(1)
        gradients.append(tg.grad(lambda x, hard=hard: ops.gumbel_softmax(x, 2.0, hard)[0])(Tensor([1.0, 2.0])))
    same_bits(*gradients)


@pytest.mark.parametrize(
    ("call", "kind"),
    [
        (lambda: tg.set_seed(-1), ValueError),
        (lambda: tg.set_seed(1.0), TypeError),
        (lambda: ops.rand(2, dtype=tg.int32), ValueError),
        (lambda: ops.rand(2, seed=-1), ValueError),
        (lambda: ops.randint(3, 3, (1,)), ValueError),
        (lambda: ops.randint(0, 300, (1,), dtype=tg.int8), ValueError),
        (lambda: ops.UniformInt()((1,), Tensor(3), Tensor(2)), ValueError),
        (lambda: ops.normal((2,), ops.zeros(3), 1), ValueError),
        (lambda: ops.multinomial(Tensor([0.0, 0.0]), 1), ValueError),
        (lambda: ops.multinomial(Tensor([1.0, np.nan]), 1), ValueError),
        (lambda: ops.multinomial(Tensor([1.0, 1.0]), 3, False), ValueError),
        (lambda: ops.gamma((1,), 0.0, 1.0), ValueError),
        (lambda: ops.poisson((1,), -1.0), ValueError),
        (lambda: ops.Randperm(2)(Tensor([3])), RuntimeError),
        (lambda: ops.dropout(ops.ones(2), 1.5), ValueError),
        (lambda: ops.dropout2d(ops.ones((2, 2))), ValueError),
        (lambda: init.initializer("unknown", [2]), ValueError),
        (lambda: init.initializer([1], [1]), TypeError),
        (lambda: init.initializer("he_normal", [2]), ValueError),
        (lambda: init.initializer(Tensor([1]), [2]), ValueError),
    ],
)
def test_errors(call, kind):
    with pytest.raises(kind):
        call()


def uniform_cdf(variance):
    return lambda x: 0.5 + x / math.sqrt(12 * variance)


def cut_cdf(low, high, sigma=1.0):
    return lambda x: (normal_cdf(x / sigma) - normal_cdf(low)) / (normal_cdf(high) - normal_cdf(low))


@pytest.mark.parametrize(
    ("kind", "cdf"),
    [
        ("uniform", uniform_cdf(0.07**2 / 3)),
        (init.Normal(2, 1), lambda x: normal_cdf((x - 1) / 2)),
        (init.TruncatedNormal(1), cut_cdf(-2, 2)),
        (init.TruncatedNormal(1, 0, -6, -3), cut_cdf(-6, -3)),
        (init.TruncatedNormal(2, 0, -1, 2), cut_cdf(-0.5, 1, 2)),
        ("xavier_uniform", uniform_cdf(2 / 500)),
        (init.XavierNormal(2), lambda x: normal_cdf(x / math.sqrt(8 / 500))),
        ("HeUniform", uniform_cdf(2 / 300)),
        (init.HeNormal(1, "fan_out"), lambda x: normal_cdf(x * math.sqrt(200))),
        (init.VarianceScaling(), cut_cdf(-2, 2, 1 / math.sqrt(300) / 0.8796)),
        (init.VarianceScaling(2, "fan_avg", "uniform"), uniform_cdf(2 / 250)),
    ],
)
def test_random_initializers(kind, cdf):
    check_distribution(init.initializer(kind, (40, 60, 5)), cdf)


def test_structured_initializers():
    class Counting(init.Initializer):
        def _initialize(self, arr):
            arr[:] = range(arr.size)

    same_bits(init.initializer(Counting(), 3, tg.int32), np.arange(3, dtype=np.int32))
    assert [init.initializer(kind, ()).item() for kind in ("zeros", "ones", 2.5)] == [0, 1, 2.5]
    same_bits(init.initializer("identity", [2, 3]), np.eye(2, 3, dtype=np.float32))
    assert np.argwhere(init.initializer(init.Dirac(2), [4, 3, 3])).tolist() == [[i, i % 2, 1] for i in range(4)]
    assert (init.initializer(init.Sparse(0.25), [8, 3]).asnumpy() == 0).sum(0).tolist() == [2] * 3
    rows = init.initializer(init.Orthogonal(2), [3, 2, 4]).asnumpy().reshape(3, 8)
    np.testing.assert_allclose(rows @ rows.T, 4 * np.eye(3), atol=1e-5)


def test_a_permutation_must_fit_its_dtype():
    assert sorted(ops.randperm(128, dtype=tg.int8).tolist()) == list(range(128))
    with pytest.raises(ValueError, match="int8 cannot hold"):
        ops.randperm(129, dtype=tg.int8)
    with pytest.raises(ValueError, match="float16 cannot hold"):
        ops.Randperm(2050, dtype=tg.float16)(Tensor([2050]))
