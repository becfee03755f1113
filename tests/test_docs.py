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


def test_the_api_page_is_current():
    assert run_python("tests/write_api.py") == (ROOT / "docs" / "api.md").read_text().strip(), "run `make api`"


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for file, anchor in re.findall(
            r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", re.sub(r"(?s)```.*?```", "", page.read_text())
        ):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings], (
                page.name,
                anchor,
            )


def test_demo():
    output = run_python("examples/demo.py", "--steps", "300")
    eager, graph = map(float, re.findall(r"loss ([\d.]+)", output))
    assert graph == pytest.approx(eager, abs=1e-4)
    assert graph < 0.01
    assert "kernel 0" in output


def run_benchmark(*arguments, contenders=()):
    quickly = "--contenders", "tensorgraph", *contenders, "--seconds", "0"
    return run_python("examples/benchmarks/run.py", *arguments, *quickly)


def test_benchmark_checks_and_times_the_main_workloads():
    # The other networks take long to compile.
    names = "chain_l2_loss bias_gelu masked_softmax residual_layer_norm layer_norm_gradient gaussian_sum".split()
    names += ["matmul", "conv_relu", "step_tiny_mlp", "step_lenet"]
    output = run_benchmark(*names, "--parts", "main")
    assert re.findall(r"^\| (\w+) +\| [\d.,]+ +\|$", output.partition("First calls")[0], re.MULTILINE) == names


def test_benchmark_stores_the_sweep_and_other_rows_for_the_report(tmp_path):
    cases, stored = ["softmax_rows_3", "embedding_gradient", "chain_int32"], tmp_path / "results.json"
    output = run_benchmark("tiny_multiply", *cases, "--json", stored, contenders=["eager tensorgraph"])
    for label in (
        *cases,
        "Tiny compiled call",
        "Eager mode",
        "index, with its gradient",
        "warm cache",
        "Process start",
    ):
        assert label in output

    results = json.loads(stored.read_text())
    results["sweep"]["jax.jit"] = {name: time / 2 for name, time in results["sweep"]["tensorgraph"].items()}
    stored.write_text(json.dumps(results))
    assert f"Below 0.7: {', '.join(cases)}." in run_python("examples/benchmarks/report.py", stored)
    assert stored.with_suffix(".svg").read_text().count(">0.50<") == len(cases)


def test_gpu_benchmark_worker_runs_in_the_emulator():
    arguments = "examples/benchmarks/worker.py", "tensorgraph", "workloads", "0", "tiny_multiply"
    result = json.loads(run_python(*arguments, BENCHMARK_DEVICE="GPU", TENSORGRAPH_EMULATE_GPU=1).splitlines()[-1])
    assert result["bytes"] == {"tiny_multiply": 3 * 96 * 4}
    assert result["bandwidth"] > 0
