"""The HTML form of a report."""

import dataclasses
import html
import itertools
import json
import os
import pickle
import re
import runpy
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from xml.etree.ElementTree import TreeBuilder

import numpy as np
import pytest
from helpers import run_python, uniform

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, nn, ops

HOSTILE = """</script><img src=x onerror="alert(1)"> & 'é重み' </style><!--"""


class Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.builder = TreeBuilder()

    def handle_starttag(self, tag, attributes):
        self.builder.start(tag, {name: value or "" for name, value in attributes})
        if tag in ("meta", "link", "input", "img"):
            self.builder.end(tag)

    def handle_endtag(self, tag):
        assert self.builder.end(tag).tag == tag

    def handle_data(self, data):
        self.builder.data(data)


def parsed(text):
    parser = Parser()
    parser.feed(text)
    return parser.builder.close()


def having(root, *classes):
    return [element for element in root.iter() if {*classes} <= {*element.get("class", "").split()}]


def text_of(element):
    return "".join(element.itertext())


def rows_under(page, heading):
    (table,) = [
        after
        for before, after in itertools.pairwise(page.find(".//section"))
        if before.tag == "h3" and before.text == heading
    ]
    return [list(map(text_of, row)) for row in table.find("tbody")]


def edges_of(rectangle):
    x, y, width, height = (float(rectangle.get(name)) for name in ("x", "y", "width", "height"))
    return x, y, x + width, y + height


def overlap(one, other):
    return all(min(one[axis + 2], other[axis + 2]) - max(one[axis], other[axis]) > 1e-3 for axis in (0, 1))


def check_page(page, report):
    """Check that a page tells what the text does, that all its links lead somewhere, and that its drawings are tidy."""
    articles = {article.get("id").removeprefix("launch-"): article for article in page.iter("article")}
    by_title = {text_of(article.find(".//h2")): article for article in articles.values()}
    for kernel in report.kernels:
        article = by_title[kernel.name]
        assert {kernel.loops, kernel.source} <= {pre.text for pre in article.iter("pre")}
        assert [
            f"{item[0].text}: {item[1].text}" for lines in having(article, "lines") for item in lines
        ] == kernel.lines
        for name, reason in re.findall(r"boundary: (\S+) comes from .*, (because .*)", "\n".join(kernel.boundaries)):
            assert re.search(rf"{name} comes from [^.]*{reason}", text_of(article))
    assert {x.get(name) for x in page.iter() for name in ("data-go", "data-launch")} - {None} == articles.keys()
    for level in ("kernels", "operations"):
        drawn = []
        for sheet in having(page, "sheet", level):
            frames = {frame.get("data-launch"): edges_of(frame) for frame in having(sheet, "frame")}
            drawn += frames
            assert not any(itertools.starmap(overlap, itertools.combinations(frames.values(), 2)))
            for box in having(sheet, "box"):
                inner, outer = edges_of(box.find("rect")), frames[box.get("data-launch")]
                assert all(outer[axis] < inner[axis] < inner[axis + 2] < outer[axis + 2] for axis in (0, 1))
        assert drawn == list(articles)
    assert page.find(".//*[@id='text']/pre").text == report.graph


@pytest.fixture(params=["graphviz", "plain install"])
def page_of(tmp_path, request, monkeypatch):
    if request.param == "graphviz":
        pytest.importorskip("pygraphviz")
    else:
        monkeypatch.setitem(sys.modules, "pygraphviz", None)

    def page_of(function, *args, **kwargs):
        report = tg.explain(function, *args, **kwargs)
        report.save(tmp_path / "report.html")
        check_page(page := parsed((tmp_path / "report.html").read_text("utf-8")), report)
        return page

    return page_of


def boxes_by_launch(page):
    boxes = itertools.groupby(having(page, "box"), key=lambda box: box.get("data-launch"))
    return [sorted(box.find("text").text for box in group) for _, group in boxes]


def scores(x):
    hidden = ops.exp(x)
    return ops.tanh(hidden @ x.T) @ x


def test_kernels_are_groups_joined_by_their_boundaries(page_of):
    page = page_of(scores, Tensor(uniform((5, 7))))
    assert boxes_by_launch(page) == [["exp", "x"], ["matmul", "tanh", "transpose", "x"], ["matmul", "result", "x"]]
    (sheet,) = having(page, "sheet", "operations")
    arrows = having(sheet, "boundary")
    assert "hidden" not in sheet.attrib
    assert [(arrow.get("data-from"), arrow.get("data-launch")) for arrow in arrows] == [("0-0", "0-1"), ("0-1", "0-2")]
    assert "because a matmul or convolution reads its operands from memory" in arrows[0].find("title").text


def test_memory_plan_has_sizes_lifetimes_and_reuse(page_of):
    page = page_of(lambda x: x @ x @ x @ x @ x, Tensor(uniform((16, 16))))
    assert [row[:6] for row in rows_under(page, "Buffers in the arena")] == [
        ["t0", "float32[16, 16]", "1 KiB", "0", "kernel 0", "kernel 1"],
        ["t1", "float32[16, 16]", "1 KiB", "1,024", "kernel 1", "kernel 2"],
        ["t2", "float32[16, 16]", "1 KiB", "0", "kernel 2", "kernel 3"],
    ]
    assert blocks_of(page) == [(0, 0, 50, 50), (25, 50, 75, 100), (50, 0, 100, 50)]
    assert rows_under(page, "Outputs") == [["result t3", "float32[16, 16]", "1 KiB", "returned", "kernel 3"]]


def blocks_of(page):
    styles = [list(map(float, re.findall(r"[\d.]+", block.get("style")))) for block in having(page, "block")]
    return [(left, bottom, left + width, bottom + height) for left, width, bottom, height in styles]


def test_inputs_and_outputs_have_the_users_names(page_of):
    class Scaled(nn.Cell):
        def __init__(self):
            super().__init__()
            self.dense, self.scale, self.count = nn.Dense(3, 3), Tensor(uniform(3)), Parameter(0.0)

        def construct(self, batch, rate, *rest, mask):
            self.count += 1
            self.last = self.dense(batch["images"][1]) * self.scale
            return {"loss": (self.last * mask).sum() * rate, "parts": [rest[0] + batch["images"][0]]}

    x = uniform((2, 3))
    page = page_of(Scaled(), {"images": (Tensor(x), x)}, 0.5, Tensor(x), mask=Tensor(x))
    assert {row[0].split()[0]: row[3] for row in rows_under(page, "Inputs")} == {
        **dict.fromkeys(["batch['images'][0]", "batch['images'][1]", "rest[0]", "mask"], "argument"),
        **dict.fromkeys(["count", "dense.weight", "dense.bias"], "Parameter"),
        "scale": "captured",
    }
    assert [(row[0].split()[0], row[1], row[3]) for row in rows_under(page, "Outputs")] == [
        ("result['loss']", "float32[]", "returned"),
        ("result['parts'][0]", "float32[2, 3]", "returned"),
        ("last", "float32[2, 3]", "attribute"),
        ("count", "float32[]", "updated"),
    ]


def test_names_pass_through_transforms_and_decisions(page_of):
    def loss(x, scale=2):
        return x * shift * scale if x.sum() > 0 else x

    x, shift = Tensor(np.ones(3, np.float32)), Tensor(uniform(3))
    page = page_of(ops.GradOperation(sens_param=True)(tg.jit(loss)), x, x)
    assert page.find(".//h1").text == "gradient of loss"
    assert [row[0] for row in rows_under(page, "Inputs")] == ["x x0", "sens x1", "shift x2"]
    assert [row[3] for row in rows_under(page, "Outputs")] == ["read by Python", "returned"]


def test_training_step(page_of, device):
    net = nn.TransformerEncoderLayer(16, 2, 32)
    step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), nn.Adam(net.trainable_params())).set_train()
    page = page_of(step, *[Tensor(uniform((6, 2, 16)))] * 2)
    names = {parameter.name for parameter in net.trainable_params()}
    assert names | {"data", "label"} <= {name for names in boxes_by_launch(page) for name in names}
    assert names <= {row[0].split()[0] for row in rows_under(page, "Outputs") if row[3] == "updated"}
    assert "hidden" not in having(page, "sheet", "kernels")[0].attrib
    assert len(blocks := blocks_of(page)) > 20
    assert not any(itertools.starmap(overlap, itertools.combinations(blocks, 2)))
    assert ("Source for the GPU" in text_of(page)) == (device == "GPU")


@pytest.mark.parametrize("function", [lambda x: None, lambda x: x[:0] + 1, lambda x: x.shape])
def test_function_without_a_kernel(page_of, function):
    page = page_of(function, Tensor(uniform(3)))
    assert "launches no kernel" in text_of(page.find(".//main"))
    assert rows_under(page, "Inputs") == [["x x0", "float32[3]", "12 B", "argument", ""]]


def test_calls_and_loop_bodies(page_of):
    weight = Parameter(uniform((4, 4)), "weight")

    def grow(x):
        print(x.sum())
        return ops.WhileLoop()(lambda v: v.sum() < 100, lambda v: ops.exp(v @ weight), x * 2.5) + 1

    x = Tensor(uniform((4, 4)))
    page = page_of(grow, x)
    titles = [text_of(article.find(".//h2")) for article in page.iter("article")]
    assert [title for title in titles if not title.startswith("kernel")] == ["print", "loop"]
    assert "kernel 0 in loop body 0" in titles
    assert any({"matmul", "exp", "weight"} <= {*names} for names in boxes_by_launch(page))
    assert any("mul(·, 2.5)" in names for names in boxes_by_launch(page))
    assert "comes from loop, because it is computed outside the kernels" in text_of(page)
    assert "tape of float32[4, 4]" in text_of(page_of(tg.grad(grow), x))


def test_values_that_several_kernels_write(page_of):
    def joined(x, index):
        pieces = ops.concat([ops.sin(x[: count + 1]) for count in range(6)])
        return (pieces @ x.T).cumsum(0)[index].sum()

    page = page_of(tg.value_and_grad(joined), Tensor(uniform((6, 6))), Tensor([0, 2]))
    assert {"scatter", "scan", "concat", "check"} <= {name for names in boxes_by_launch(page) for name in names}
    assert re.search(r"comes from kernel \d+, kernel \d+", text_of(page))


def test_thousands_of_nodes_come_in_sheets_and_folded(page_of):
    def unrolled(x):
        for _ in range(130):
            x = ops.tanh(x @ x)
        for _ in range(1000):
            x = ops.sin(x) + 1
        return x

    page = page_of(unrolled, Tensor(uniform((4, 4))))
    assert page.find(".//option").text == "kernel 0 to kernel 119"
    assert "from kernel 119" in text_of(having(page, "sheet", "operations")[1])
    assert len(having(page, "folded")) >= 2000 // 256
    assert len(having(page, "box")) < 600
    assert text_of(page.find(".//aside")).count("= sin(t") == 1000


def hostile_report(folder):
    path = folder / ("é.py" if os.name == "nt" else """<img onerror="a('é')">&.py""")
    path.write_text(f"def function(x, weight):\n    return x[{HOSTILE!r}] @ weight @ weight  # {HOSTILE}\n", "utf-8")
    function = runpy.run_path(str(path))["function"]
    function.__name__ = HOSTILE
    return path, (function, {HOSTILE: Tensor(uniform((2, 2)))}, Parameter(uniform((2, 2)), HOSTILE))


def test_the_users_text_stays_text(page_of, tmp_path):
    path, call = hostile_report(tmp_path)
    page = page_of(*call)
    assert [len(list(page.iter(tag))) for tag in ("img", "script", "style")] == [0, 1, 1]
    assert not [name for element in page.iter() for name in element.attrib if name.startswith(("on", "src"))]
    assert page.find(".//h1").text == HOSTILE
    assert [row[0] for row in rows_under(page, "Inputs")] == [f"x[{HOSTILE!r}] x0", f"{HOSTILE} x1"]
    assert f"{path.name}:2" in text_of(having(page, "lines")[0])
    assert having(page, "box", "parameter")[0].find("text").text.startswith("</script><img")


def test_characters_that_cannot_be_shown_are_spelled_out(page_of):
    page = page_of(ops.exp, Parameter(uniform(2), "a\0b\udcff\u202e"))
    assert rows_under(page, "Inputs")[0][0] == r"a\x00b\udcff\u202e x0"


def test_page_names_nothing_outside_itself(tmp_path):
    tg.explain(scores, Tensor(uniform((5, 7)))).save(str(tmp_path / "report.html"))
    text = (tmp_path / "report.html").read_text("utf-8")
    assert not re.search(r"://|url\(|@import|src=|href=\"(?!data:)", text)
    assert os.path.dirname(__file__) not in text


def test_notebook_gets_the_same_page_in_a_sandbox(tmp_path):
    report = tg.explain(*hostile_report(tmp_path)[1])
    pickle.loads(pickle.dumps(report)).save(tmp_path / "report.html")
    frame = parsed(report._repr_html_())
    assert (frame.tag, len(frame), frame.get("sandbox")) == ("iframe", 0, "allow-scripts")
    assert frame.get("srcdoc") == (tmp_path / "report.html").read_text("utf-8")


def test_save_refuses_what_is_no_path(tmp_path):
    report = tg.explain(ops.exp, Tensor(1.0))
    with pytest.raises(TypeError, match="expected a str or a Path, not int"):
        report.save(1)
    with pytest.raises(FileNotFoundError, match="missing"):
        report.save(tmp_path / "missing" / "report.html")


def test_the_page_is_no_field_of_a_report(tmp_path):
    fields = dataclasses.asdict(tg.explain(ops.exp, Tensor(1.0)))
    assert list(fields) == ["graph", "kernels", "intermediate_bytes"]
    with pytest.raises(ValueError, match="only a report that `explain` has returned"):
        tg.debug.Report(**fields).save(tmp_path / "report.html")


def test_layout_is_loaded_late_and_the_locale_does_not_matter(tmp_path):
    code = f"""
        import sys, tensorgraph as tg
        report = tg.explain(tg.ops.exp, tg.Parameter(1.0, "\\u91cd"))
        print("pygraphviz" in sys.modules)
        report.save({str(tmp_path / "report.html")!r})
    """
    assert run_python(code=code, LC_ALL="C", PYTHONUTF8=0, PYTHONCOERCECLOCALE=0) == "False"
    assert "重".encode() in (tmp_path / "report.html").read_bytes()


PROBE = """
addEventListener("load", () => {
  const page = frames[0].document, seen = [];
  const click = (selector) => page.querySelector(selector).dispatchEvent(new MouseEvent("click", { bubbles: true }));
  const note = () => seen.push(page.querySelector("article:not([hidden]) h2").textContent);
  const width = () => page.querySelector(".operations svg").getBoundingClientRect().width;
  note();
  click('.operations .box[data-launch="0-1"] text');
  note();
  click("article:not([hidden]) .reasons .link");
  note();
  const before = width();
  click('[data-zoom="in"]');
  seen.push(width() > before);
  click('[data-view="memory"]');
  seen.push(page.querySelector(".block").offsetWidth > 0, width());
  page.getElementById("search").value = "result";
  page.getElementById("search").dispatchEvent(new Event("input"));
  note();
  const color = () => frames[0].getComputedStyle(page.body).backgroundColor, first = color();
  click("#theme");
  seen.push(color() !== first, page.images.length, page.querySelector("h1").textContent);
  document.body.textContent = JSON.stringify(seen);
});
"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_page_works_in_a_browser(tmp_path):
    # The probe can reach into the frame only if the two have one origin.
    frame = tg.explain(*hostile_report(tmp_path)[1])._repr_html_().replace('sandbox="allow-scripts"', "", 1)
    host = tmp_path / "host.html"
    host.write_text(f'<!DOCTYPE html><meta charset="utf-8"><script>{PROBE}</script>{frame}', "utf-8")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking".split()
    flags += ["--disable-component-update", "--disable-sync", f"--user-data-dir={tmp_path / 'profile'}"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [shutil.which("chromium"), *flags, "--dump-dom", host.as_uri()]
    shown = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
    seen = json.loads(html.unescape(re.search(r"<body>(.*)</body>", shown, re.DOTALL)[1]))
    assert seen == ["kernel 0", "kernel 1", "kernel 0", True, True, 0, "kernel 1", True, 0, HOSTILE]
