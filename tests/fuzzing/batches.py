"""A seeded batch of random programs under Hypothesis."""

import pytest
from hypothesis import HealthCheck, Phase, given, seed, settings

import tensorgraph as tg

from .checks import check_gradients, check_ties, check_values
from .networks import check_network, networks
from .programs import programs

KINDS = {
    "values": (check_values, programs()),
    "gradients": (check_gradients, programs(is_smooth=True, most_elements=3000)),
    "ties": (check_ties, programs(is_smooth=True, is_whole=True, most_elements=10_000)),
    "eager": (lambda program: check_ties(program, True), programs(is_smooth=True, is_whole=True, most_elements=10_000)),
    "networks": (check_network, networks()),
    "gpu": (check_values, programs(most_elements=5000)),
    "gpu-ties": (check_ties, programs(is_smooth=True, is_whole=True, most_elements=3000)),
}


def run_batch(kind, number, count, shrinks=True):
    """Return how many different programs have passed. Those for a GPU use the emulator, unless a GPU is chosen."""
    (check, strategy), passed = KINDS[kind], set()
    phases = [Phase.generate] + [Phase.shrink] * shrinks
    quietly = {
        "database": None,
        "deadline": None,
        "suppress_health_check": list(HealthCheck),
        "report_multiple_bugs": False,
    }

    @seed(number)
    @settings(max_examples=count, phases=phases, **quietly)
    @given(strategy)
    def test(program):
        check(program)
        passed.add(repr(program))

    with pytest.MonkeyPatch.context() as patch:
        if kind.startswith("gpu") and tg.get_context("device_target") != "GPU":
            patch.setenv("TENSORGRAPH_EMULATE_GPU", "1")
            tg.set_context(device_target="GPU")
        test()
    return len(passed)
