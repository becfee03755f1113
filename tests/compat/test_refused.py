"""Names that import and refuse, and the small modules that libraries import."""

import importlib

import pytest
from helpers import ROOT, python_path, run_python

import tensorgraph as tg
from tensorgraph import _checkparam, ops
from tensorgraph.compat import refused


def test_each_name_imports_refuses_by_name_and_is_not_listed():
    for (path, name), reason in refused._REASONS.items():
        module = importlib.import_module(f"tensorgraph.{path}".rstrip("."))
        with pytest.raises(NotImplementedError) as caught:
            getattr(module, name)(1)(2)
        assert str(caught.value) == f"{name} is not supported: {reason}"
        assert name not in vars(module)


def test_a_stand_in_is_one_class_and_an_operator_refuses_only_its_call():
    assert tg.RowTensor is tg.common.RowTensor and not isinstance(tg.Tensor(1.0), tg.RowTensor)
    operator = ops.NPUAllocFloatStatus()
    with pytest.raises(NotImplementedError, match="only Ascend"):
        operator()
    with pytest.raises(NotImplementedError, match="MindDataset"):
        type("Mine", (tg.dataset.MindDataset,), {})("file")
    with pytest.raises(AttributeError, match="DataType is not supported"):
        ops.DataType.F16_Default  # noqa: B018


def test_the_version_and_the_log_under_the_alias():
    code = """
        import sys
        sys.stderr = sys.stdout
        import mindspore as ms
        print([name for name in ("boost", "dataset", "experimental", "log") if f"tensorgraph.{name}" in sys.modules])
        from mindspore import log, version
        print(ms.__version__, version.__version__, log.get_level())
        log.debug("hidden")
        log.info("step %d", 3)
        speak = log._LogActionOnce(log, "key")(log.warning)
        speak("first"), speak("second")
    """
    path = python_path(ROOT / "tensorgraph" / "compat" / "alias", ROOT)
    loaded, versions, info, warning = run_python(code=code, PYTHONPATH=path, GLOG_v=1).splitlines()
    assert (loaded, versions) == ("[]", "2.6.0 2.6.0 1")
    assert info.startswith("[INFO]") and info.endswith("[<string>:9] step 3") and warning.endswith("first")


def test_checks_at_mindspore_2s_path():
    assert _checkparam.check_int_range(2, 0, 2, _checkparam.INC_BOTH) == _checkparam.check_int(2, 1, _checkparam.GT)
    with pytest.raises(ValueError, match=r"Net: k must be <= n \(2\), not 3"):
        _checkparam.check("k", 3, "n", 2, _checkparam.LE, "Net")
