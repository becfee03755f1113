"""The examples in the docs and in examples/ run, and print what they say."""

import json
import re

import pytest
from helpers import ROOT, run_python

PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if "```python" in page.read_text()]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_prints_what_its_comments_say(page):
    code = "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
    assert run_python(code=code, TENSORGRAPH_EMULATE_GPU=1).splitlines() == re.findall(
        r"(?:^|  )# (.*)", code, re.MULTILINE
    )


def test_demo():
    output = run_python("examples/demo.py", "--steps", "300")
    eager, graph = map(float, re.findall(r"loss ([\d.]+)", output))
    assert graph == pytest.approx(eager, abs=1e-4)
    assert graph < 0.01
    assert "kernel 0" in output


def test_benchmark_checks_and_times_every_workload():
    output = run_python("examples/benchmarks/run.py", "--contenders", "tensorgraph", "--rounds", "1", "--seconds", "0")
    assert len(re.findall(r"^\w+ +[\d.e+-]+$", output, re.MULTILINE)) == 2 * 15


def test_gpu_benchmark_worker_runs_in_the_emulator():
    arguments = "examples/benchmarks/run.py", "--worker", "tensorgraph", "--seconds", "0", "tiny_multiply"
    result = json.loads(run_python(*arguments, BENCHMARK_DEVICE="GPU", TENSORGRAPH_EMULATE_GPU=1))
    assert result["bytes"] == {"tiny_multiply": 3 * 96 * 4}
    assert result["bandwidth"] > 0
