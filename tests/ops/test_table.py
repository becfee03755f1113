"""The functions, classes and methods that come from rows of the table of operators."""

import collections
import copy
import inspect
import pickle
import pydoc

import numpy as np
import pytest
import write_stubs
from helpers import Net, check, run_python

from tensorgraph import Tensor, methods, ops
from tensorgraph.kernels.language.dtypes import named
from tensorgraph.operators import table
from tensorgraph.operators.table.row import Class
from tensorgraph.ops._built_in import BuiltIn, passed_names

WITH_SETTINGS = [row for row in table.ROWS if isinstance(row.classes, Class)]
MATRIX = [[1.0, 2.0], [3.0, 4.0]]


def class_names(row):
    return [row.classes.name] if isinstance(row.classes, Class) else row.classes.split()


def test_no_function_has_two_rows_and_no_name_two_meanings():
    written = [name for part in methods.WrittenMethods.__bases__ for name in vars(part) if hasattr(Tensor, name)]
    columns = (
        [row.function for row in table.ROWS],
        [name for row in table.ROWS for name in (*row.ops.split(), *class_names(row))],
        [*set(written), *(name for row in table.ROWS for name in row.methods.split())],
    )
    for column in columns:
        assert [each for each, count in collections.Counter(column).items() if count > 1] == []


def test_a_function_or_a_method_is_the_very_function_of_its_row():
    for row in table.ROWS:
        assert all(getattr(ops, name) is row.function for name in row.ops.split()), row
        assert all(getattr(Tensor, name) is row.function for name in row.methods.split()), row


def test_no_written_class_hides_one_from_a_row():
    for name in [name for row in table.ROWS for name in class_names(row)]:
        assert getattr(ops, name).__module__ == "tensorgraph.ops.operations", name


def test_each_class_passes_what_its_function_needs():
    for row in WITH_SETTINGS:
        parameters, count = list(inspect.signature(row.function).parameters.values()), len(passed_names(row.classes))
        assert count <= len(parameters), row
        left_out = [each for each in parameters[count:] if each.kind is not each.VAR_KEYWORD]
        assert all(each.default is not each.empty for each in left_out), row


def test_every_class_of_ours_guards_its_settings():
    bases = ops.Primitive, ops.PrimitiveWithCheck, ops.PrimitiveWithInfer
    kinds = [kind for kind in vars(ops).values() if inspect.isclass(kind) and issubclass(kind, ops.Primitive)]
    assert {kind for kind in kinds if not issubclass(kind, BuiltIn)} == set(bases)


def test_a_class_with_settings_is_like_a_written_one(mode):
    assert str(inspect.signature(ops.Sort)) == "(axis=-1, descending=False)"
    operator = ops.Sort(descending=True)
    assert repr(operator) == "Sort(axis=-1, descending=True)"
    for twin in operator, copy.deepcopy(operator), pickle.loads(pickle.dumps(operator)):
        check(Net(twin)(x=Tensor(MATRIX))[0], [[2, 1], [4, 3]])
    net = Net(operator)
    check(net(Tensor(MATRIX))[0], [[2, 1], [4, 3]])
    operator.add_prim_attr("axis", 0)
    check(net(Tensor(MATRIX))[0], [[3, 4], [1, 2]])
    assert operator.del_prim_attr("descending").attrs == {"axis": 0, "descending": False}


def test_a_setting_may_be_passed_by_keyword_or_not_at_all():
    check(ops.TrilIndices(2, 2, dtype=Tensor(1).dtype)(), [[0, 1, 1], [0, 0, 1]], "int64")
    operator = ops.ScatterAdd(use_locking=True)
    check(operator(Tensor([1.0, 2.0]), Tensor([1]), Tensor([3.0])), [1, 5])
    assert operator.use_locking is True


@pytest.mark.parametrize(
    ("error", "text", "call"),
    [
        (TypeError, "Sort: axis must be an int", lambda: ops.Sort("0")),
        (ValueError, "MirrorPad: mode must be one of 'REFLECT', 'SYMMETRIC'", lambda: ops.MirrorPad("EDGE")),
        (ValueError, "Sort: axis 2 is out of range", lambda: ops.Sort(2)(Tensor(MATRIX))),
        (TypeError, r"Cummax.__init__\(\) missing 1 required positional argument: 'axis'", lambda: ops.Cummax()),
        (TypeError, "Add: takes 2 operands, not 1", lambda: ops.Add()(1)),
        (ValueError, "Sort has no setting 'stable'", lambda: ops.Sort().add_prim_attr("stable", True)),
    ],
)
def test_an_error_starts_with_the_name_of_the_class(error, text, call):
    with pytest.raises(error, match=f"^{text}"):
        call()


def test_a_class_may_be_first_used_through_a_subclass_while_tracing():
    code = """
        import tensorgraph as tg

        class Twice(tg.ops.Tril):
            def __init__(self):
                super().__init__(-1)

            def __call__(self, x):
                return 2 * super().__call__(x)

        function = tg.jit(lambda x: Twice()(x))
        x = tg.ops.ones((2, 2))
        print(function(x).tolist(), function(x).tolist(), tg.stats()["traces"], tg.ops.Tril())
    """
    assert run_python(code=code) == "[[0.0, 0.0], [2.0, 0.0]] [[0.0, 0.0], [2.0, 0.0]] 1 Tril(diagonal=0)"


@pytest.mark.parametrize(
    ("kind", "function", "usage"),
    [
        (ops.Add, ops.add, "`Add()(input, other)` is `add(input, other)`."),
        (ops.Sort, ops.sort, "`Sort(axis, descending)(x)` is `sort(x, axis, descending)`."),
    ],
)
def test_help_describes_a_class_and_shows_its_call(kind, function, usage):
    text = pydoc.render_doc(kind, renderer=pydoc.plaintext)
    assert function.__doc__ in text
    assert usage in text


def test_a_star_from_one_of_mindspores_files_brings_only_its_own_topic():
    exec("from tensorgraph.ops.operations.math_ops import *", classes := {})
    exec("from tensorgraph.ops.function.math_func import *", functions := {})
    assert (classes["Add"], classes["Lerp"], functions["sum"]) == (ops.Add, ops.Lerp, ops.sum)
    assert {"Softmax", "softmax", "range", "print"}.isdisjoint({*classes, *functions})


def test_the_stubs_are_current():
    for path, text in write_stubs.stubs().items():
        assert path.read_text() == text, "run `make api`"


def test_the_stubs_run_as_python_and_lead_to_the_same_functions():
    """mypy resolves a stub's imports and assignments as Python does."""
    scopes = {}
    for path, text in write_stubs.stubs().items():
        package = ".".join(path.relative_to(write_stubs.PACKAGE.parent).parts[:-1])
        scopes[path.parent.name] = {"__package__": package, "__name__": f"{package}.stub"}
        exec(text, scopes[path.parent.name])
    for row in table.ROWS:
        assert all(scopes["function"][name] is row.function for name in row.ops.split()), row
        assert all(vars(scopes["tensor"]["Methods"])[name] is row.function for name in row.methods.split()), row
    for row in WITH_SETTINGS:
        for method in "__init__", "__call__":
            stub, real = (getattr(scope[row.classes.name], method) for scope in (scopes["operations"], vars(ops)))
            assert list(inspect.signature(stub).parameters) == list(inspect.signature(real).parameters), row


def test_a_real_setting_may_be_a_bfloat16_but_no_bool():
    assert ops.Logit(named("bfloat16").type(0.25)).eps == 0.25
    with pytest.raises(TypeError, match="Logit: eps must be a number"):
        ops.Logit(np.True_)
