"""The `tensorgraph` command."""

import os
import re
import signal
import subprocess
import sys
import textwrap

import pytest
from helpers import ROOT

import tensorgraph as tg
from tensorgraph.__main__ import main
from tensorgraph.kernels import cache


def write(path, code):
    path.parent.mkdir(exist_ok=True)
    path.write_text(textwrap.dedent(code))
    return path


@pytest.fixture
def command(tmp_path):
    """Runs from a checkout that need not be installed, while another `mindspore` is."""
    installed = write(tmp_path / "installed" / "mindspore.py", "raise SystemExit('the real one')").parent

    def run(*arguments, options=(), **environment):
        line = [sys.executable, *options, "-m", "tensorgraph", *map(str, arguments)]
        environment = {**os.environ, "PYTHONPATH": str(installed), **environment}
        return subprocess.run(line, env=environment, cwd=ROOT, capture_output=True, text=True, timeout=600)

    return run


def test_a_script_runs_as_under_python(command, tmp_path):
    code = """
        import importlib.util, os, pickle, sys
        assert importlib.util.find_spec("mindspore") and "tensorgraph" not in sys.modules
        import mindspore.nn.cell
        import mindspore.ops.operations.math_ops as math_ops
        from mindspore.common.parameter import Parameter
        from mindspore.communication.management import get_rank
        from mindspore.dataset.engine.datasets import GeneratorDataset
        from mindspore.train.serialization import save_checkpoint
        import tensorgraph

        assert mindspore is tensorgraph and math_ops.Add is tensorgraph.ops.Add
        for name, module in list(sys.modules.items()):
            if name.startswith("mindspore"):
                assert module is sys.modules[module.__spec__.name]
                assert module.__spec__.name == name.replace("mindspore", "tensorgraph")
        assert importlib.util.find_spec("mindspore.numpy") and not importlib.util.find_spec("mindspore.rewrite")
        assert sys.path[0] == os.path.dirname(__file__) and sys.argv[0] == __file__

        class Net(mindspore.nn.Cell):
            def construct(self, x):
                return x * 2

        print(__name__, sys.argv[1:], sys.warnoptions, sys.stdout.write_through)
        print(pickle.loads(pickle.dumps(Net()))(Parameter([1.0])))
        for line in "import mindspore.nn.optimm", "from mindspore.nn import Conv2D":
            try:
                exec(line)
            except ImportError as error:
                print(error.name, str(error).split()[0], str(error).partition("Nearest: ")[2][:5])
        sys.exit(7)
    """
    done = command("run", write(tmp_path / "a.py", code), "--device", "x", "--", "-m", options=["-uWignore"])
    assert done.stdout.splitlines() == [
        "__main__ ['--device', 'x', '--', '-m'] ['ignore'] True",
        "[2.]",
        "mindspore.nn.optimm mindspore.nn.optimm optim",
        "tensorgraph.nn tensorgraph.nn.Conv2D Conv2",
    ], done.stderr
    assert done.returncode == 7


def test_a_traceback_starts_in_the_script(command, tmp_path):
    done = command("run", script := write(tmp_path / "a.py", "import mindspore\nmindspore.set_device('Ascend')"))
    assert done.returncode == 1
    assert done.stderr.splitlines()[1] == f'  File "{script}", line 2, in <module>'
    assert "'Ascend' is not supported" in done.stderr


@pytest.mark.skipif(os.name != "posix", reason="signals")
def test_a_signal_ends_the_command_as_it_ends_the_program(command, tmp_path):
    script = write(tmp_path / "a.py", "import signal; signal.raise_signal(signal.SIGTERM)")
    assert command("run", script).returncode == -signal.SIGTERM


def test_the_device_overrides_the_programs_and_its_childrens(command, tmp_path):
    code = """
        import multiprocessing
        import mindspore as ms
        from mindspore.context import set_context

        def work(x):
            targets = [ms.get_context("device_target")]
            for choose in ms.set_device, ms.set_context, set_context:
                for target in "Ascend", "CPU":
                    choose(device_target=target)
                    targets.append(ms.get_context("device_target"))
            return set(targets), (x * 2).__dlpack_device__(), x * 2

        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(*pool.apply(work, [ms.Tensor([1.0, 2.0])]))
            print(*work(ms.Tensor([1.0, 2.0])))
            ms.set_device("TPU")
    """
    done = command("run", "--device", "GPU", write(tmp_path / "a.py", code), TENSORGRAPH_EMULATE_GPU="1")
    assert done.stdout.splitlines() == ["{'GPU'} (2, 0) [2. 4.]"] * 2, done.stderr
    assert "'TPU' is not supported" in done.stderr


def test_pytest_and_its_workers(command, tmp_path):
    pytest.importorskip("xdist")
    code = """
        from mindspore import Tensor, context

        def test_it():
            context.set_context(mode=context.PYNATIVE_MODE, device_target="Ascend")
            assert (Tensor(2) * 3).item() == 6
    """
    test = write(tmp_path / "suite" / "test_it.py", code)
    arguments = "-m", "pytest", "-p", "xdist.plugin", "-n", "1", test
    done = command("run", "--device", "CPU", *arguments, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    assert (done.returncode, "1 passed" in done.stdout) == (0, True), done.stdout + done.stderr


def test_run_refuses_where_another_mindspore_would_win(command, tmp_path):
    done = command("run", write(tmp_path / "installed" / "a.py", "import mindspore"))
    assert done.returncode == 1
    assert re.fullmatch(r"tensorgraph: the program would import .*mindspore\.py as mindspore.*\n", done.stderr)
    assert "ignores under -E" in command("run", "a.py", options=["-E"]).stderr


@pytest.mark.parametrize("arguments", [[], ["run"], ["run", "-m"], ["run", "--device", "TPU", "a.py"], ["cache"]])
def test_usage_errors(arguments, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    assert "usage: tensorgraph" in capsys.readouterr().err


def test_info_and_clearing_the_cache(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("TENSORGRAPH_CACHE_DIR", str(folder := tmp_path / "cache"))
    monkeypatch.setenv("TENSORGRAPH_EMULATE_GPU", "1")
    assert main(["cache", "clear"]) == 0
    assert capsys.readouterr().out.startswith("Removed 0 files")
    for content in "ab":
        cache.write(cache.name_for(content), bytes(1 << 19))
    others = {write(folder / "kernel_notes.txt", "mine"), write(folder / cache.name_for("c") / "mine", "").parent}
    assert main(["info"]) == 0
    rows = dict(line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines())
    assert rows["tensorgraph"].startswith(tg.__version__)
    assert rows["Vectors"] in ("128 bits", "256 bits", "512 bits")
    assert int(rows["Threads"].split()[0]) >= 1
    assert rows["GPU"].startswith("emulated; cards: 2")
    assert rows["Cache"] == f"2 files, 1.0 MiB of 256 MiB, in {folder}"
    assert main(["cache", "clear"]) == 0
    assert capsys.readouterr().out.startswith("Removed 2 files, 1.0 MiB")
    assert set(folder.iterdir()) == others
