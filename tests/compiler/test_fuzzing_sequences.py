"""A seeded slice of the sequences of calls, and the proof that their comparison sees each sort of difference."""

import pytest
from fuzzing.sequences.batches import seeds_of
from fuzzing.sequences.checks import KINDS, check, draw, report, run, shrunk
from fuzzing.sequences.source import Sequence, program_of
from helpers import run_python


@pytest.mark.parametrize(
    ("kind", "count"),
    [
        ("sizes", 40),
        ("writes", 15),
        ("state", 40),
        ("views", 20),
        ("aliases", 10),
    ],
)
def test_graph_mode_gives_the_answers_of_eager_mode(kind, count):
    calls = []
    for seed in seeds_of([kind], 0, count):
        sequence = draw(seed)
        own_calls, failure = check(sequence)
        assert not failure, report(seed, sequence, failure)
        calls += own_calls
    assert sum(call.error is None for call in calls) > 4 * count


@pytest.mark.parametrize("kind", KINDS)
def test_only_sizes_draw_calls_that_raise(kind):
    allowed = (IndexError, KeyError, ValueError, ZeroDivisionError) if kind == "sizes" else ()
    for seed in seeds_of([kind], 0, 20):
        sequence = draw(seed)
        for call in run(sequence, "NumPy" if sequence.has_reference else "eager"):
            assert call.error is None or isinstance(call.error, allowed), seed


def test_a_seed_gives_the_same_program_in_any_process():
    shown = run_python("-m", "fuzzing", "--show", "--sequence", *map(str, range(20)), PYTHONHASHSEED=1)
    assert all(draw(seed).source.strip() in shown for seed in range(20))


def differing(eager, graph):
    """Return a sequence whose second call follows another statement in each mode."""
    lines = [
        "global TOTAL",
        "import tensorgraph as tg",
        "TOTAL, result, net, log = 0, 1, nn.Cell(), []",
        "net.weight, net.inner, record = Parameter(data(2, seed=0)), nn.Cell(), Record()",
        "yield result, locals()",
        "unused = 0",
        f"if tg.get_context('mode') == tg.GRAPH_MODE:\n    {graph}\nelse:\n    {eager}",
        "yield result, locals()",
    ]
    return Sequence(program_of(lines))


@pytest.mark.parametrize(
    ("eager", "graph", "path"),
    [
        ("result = ramp(3)", "result = ramp(3) + 0.001", "result"),
        ("result = ramp(3)", "result = ramp(1, 3)", "result"),
        ("result = ramp(3)", "result = ramp(3).double()", "result"),
        ("result = 1", "result = 1.0", "result"),
        ("result = KeyError()", "result = IndexError()", "result"),
        ("pass", "[].pop()", "result"),
        ("TOTAL += 1", "pass", "TOTAL"),
        ("log.append(1)", "pass", "log"),
        ("record.first = log", "record.first = []", "record.first"),
        ("net.weight[0] = 9", "pass", "net.weight"),
        ("net.inner.cache = ramp(2)", "net.inner.cache = -ramp(2)", "net.inner.cache"),
        ("pass", "net.extra = 1", "net"),
    ],
)
def test_a_planted_difference_is_found(eager, graph, path):
    sequence = differing(eager, graph)
    assert check(sequence, tested="eager")[1] is None
    assert check(sequence)[1].path == path


def test_a_failure_is_shrunk_and_shown():
    sequence = differing("TOTAL += 1", "TOTAL += 2")
    text = report(7, *shrunk(sequence, check(sequence)[1]))
    assert "unused" not in text
    assert text.endswith("yield result, locals()  # <-- differs here\neager: 1\ngraph: 2")
