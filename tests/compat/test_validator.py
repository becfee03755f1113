"""MindSpore's private argument checks, which programs borrow."""

import math

import pytest

from tensorgraph._checkparam import Rel, Validator


def test_a_check_returns_the_value_as_it_came():
    assert type(Validator.check_int_range(3, 3, 4, Rel.INC_LEFT)) is int
    assert Validator.check_float_range(1.0, 0, 1, Rel.INC_RIGHT) == 1.0
    assert Validator.check_value_type("x", True, [bool, str]) is True
    assert Validator.check_string("a", ["a", "b"]) == "a"


@pytest.mark.parametrize(
    ("error", "text", "check", "arguments"),
    [
        (ValueError, "Net: k must lie in (0, inf), not at 0", "positive_int", (0, "k", "Net")),
        (TypeError, "k must be of type int, not True", "positive_int", (True, "k")),
        (TypeError, "the argument must be of type float, not 1", "positive_float", (1,)),
        (ValueError, "the argument must lie in [0, inf), not at nan", "non_negative_float", (math.nan,)),
        (ValueError, "the argument must lie in [3, 4), not at 4", "int_range", (4, 3, 4, Rel.INC_LEFT)),
        (TypeError, "Net: on must be of type bool, not 1", "bool", (1, "on", "Net")),
        (ValueError, "mode must be one of 'a', 'b', not 'c'", "string", ("c", ["a", "b"], "mode")),
        (ValueError, "mode must be one of 'a', 'b', not 5", "string", (5, ["a", "b"], "mode")),
    ],
)
def test_an_error_names_the_owner_that_it_was_given(error, text, check, arguments):
    with pytest.raises(error) as caught:
        getattr(Validator, f"check_{check}")(*arguments)
    assert str(caught.value) == text
