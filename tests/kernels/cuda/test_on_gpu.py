"""The command for a card's first run, rehearsed in the emulator: it saves as it goes, and survives a failure."""

import json
import os
import subprocess
import sys

from helpers import ROOT, python_path


def run(*arguments, path=(), **environment):
    environment = os.environ | {"PYTHONPATH": python_path(*path, ROOT, ROOT / "tests")} | environment
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True, timeout=300, check=False)


def test_a_crash_in_the_benchmark_costs_one_workload_and_the_next_run_repeats_only_that(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import os, numpy, ml_dtypes\nnumpy.tanh = lambda x: os._exit(3)\n")
    names = ["tiny_multiply", "bias_gelu", "step_tiny_mlp"]  # The second needs tanh.
    command = ["tests/on_gpu.py", "bench", "--rehearse", "--out", tmp_path, "--workloads", *names]
    done, first = run(*command, path=[tmp_path]), json.loads((tmp_path / "bench.json").read_text())
    assert (done.returncode, list(first["errors"])) == (1, ["bias_gelu"]), done.stdout
    assert "bench: FAILED; see bench.log (2 measured, 1 failed" in (tmp_path / "summary.txt").read_text()
    done, second = run(*command), json.loads((tmp_path / "bench.json").read_text())
    assert (done.returncode, second["errors"]) == (0, {}), done.stdout
    assert first["steady"]["tensorgraph"].items() < second["steady"]["tensorgraph"].items()


TESTS = """
import os
from tensorgraph.kernels.cuda.runtime.device import Device
from tensorgraph.kernels.cuda.runtime.bindings import CudaError

def fail(device):
    raise CudaError("illegal address")

def test_crash(gpu):
    if "BROKEN" in os.environ:
        os._exit(1)

def test_spoil_the_context(gpu):
    if "BROKEN" in os.environ:
        Device.synchronize = fail
        fail(None)

def test_after(gpu):
    assert Device.synchronize is not fail

def test_without_the_gpu():
    assert False
"""


def test_a_test_that_spoils_its_process_fails_alone_and_is_tried_again(tmp_path):
    (tmp_path / "test_some.py").write_text(TESTS)
    results = tmp_path / "tests.jsonl"
    command = ["-m", "pytest", "-p", "conftest", "-n", 1, tmp_path / "test_some.py", f"--gpu-results={results}"]

    def new_outcomes(**environment):
        before = len(results.read_text().splitlines()) if results.exists() else 0
        run(*command, TENSORGRAPH_EMULATE_GPU="1", **environment)
        lines = map(json.loads, results.read_text().splitlines()[before:])
        return {line["test"].rpartition("::test_")[2]: line["outcome"] for line in lines}

    assert new_outcomes(BROKEN="1") == {"crash": "failed", "spoil_the_context": "failed", "after": "passed"}
    assert new_outcomes() == {"crash": "passed", "spoil_the_context": "passed"}


def test_a_part_stops_at_its_limit_and_the_next_one_runs(tmp_path):
    done = run("tests/on_gpu.py", "smoke", "tests", "--rehearse", "--seconds", 0.1, "--out", tmp_path)
    assert done.returncode == 1
    assert (tmp_path / "summary.txt").read_text().count("out of time") == 2


def test_without_a_card_nothing_runs(tmp_path):
    done = run("tests/on_gpu.py", "--out", tmp_path, CUDA_VISIBLE_DEVICES="", TENSORGRAPH_EMULATE_GPU="1")
    assert "no usable card" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["summary.txt"]
