"""A seeded batch of random programs under Hypothesis."""

import pytest
from hypothesis import HealthCheck, Phase, given, seed, settings

import tensorgraph as tg

from .checks import check_gradients, check_values
from .programs import programs

KINDS = {
    "values": (check_values, programs()),
    "gradients": (check_gradients, programs(is_smooth=True, most_elements=3000)),
    "gpu": (check_values, programs(most_elements=5000)),
}


def run_batch(kind, number, count, shrinks=True):
    """Return how many different programs have passed."""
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
        if kind == "gpu":
            patch.setenv("TENSORGRAPH_EMULATE_GPU", "1")
            tg.set_context(device_target="GPU")
        test()
    return len(passed)
