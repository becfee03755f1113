"""Print the tables of a stored run as Markdown, and draw its ratios as a bar chart."""

import argparse
import json
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from networks import WHOLE_NETWORKS
from tables import as_markdown, of_graph_mode, ratios_of

WIN, LOSS = "#2b7bba", "#d9722b"


def panels_of(results):
    """Return the ratios of each panel that has any."""
    steady, sweep = (ratios_of(of_graph_mode(results[key])) if key in results else {} for key in ("steady", "sweep"))
    panels = {
        "Whole networks": {name: steady[name] for name in WHOLE_NETWORKS if name in steady},
        "Operators and smaller networks": {name: ratio for name, ratio in steady.items() if name not in WHOLE_NETWORKS},
        "Sweep": sweep,
    }
    return {title: ratios for title, ratios in panels.items() if ratios}


def draw(panels, path):
    counts = [len(ratios) + 2 for ratios in panels.values()]
    figure = Figure((8, 0.21 * sum(counts) + 1), layout="constrained")
    column = figure.subplots(len(panels), sharex=True, squeeze=False, height_ratios=counts)[:, 0]
    for axes, (title, ratios) in zip(column, panels.items(), strict=True):
        # Bars grow from 1 on a logarithmic axis, so that a loss looks as large as the same win.
        colors = [WIN if ratio >= 1 else LOSS for ratio in ratios.values()]
        bars = axes.barh(list(ratios), [ratio - 1 for ratio in ratios.values()], left=1, color=colors)
        axes.bar_label(bars, [f"{ratio:.2f}" for ratio in ratios.values()], padding=3, fontsize=8)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set(title=title, ylim=(len(ratios) - 0.4, -0.6))
        axes.tick_params(labelsize=8, labelbottom=True)
    values = [1, *(ratio for ratios in panels.values() for ratio in ratios.values())]
    axes.set(xlim=(min(values) / 1.4, max(values) * 1.4), xlabel="The fastest peer's time over tensorgraph's")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "ratios"}):  # Small, and the same each time.
        figure.savefig(path, metadata={"Date": None})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="written by run.py --json")
    parser.add_argument("--chart", type=Path, help="default: the file's name, ending in .svg")
    options = parser.parse_args()
    results = json.loads(options.file.read_text())
    print(as_markdown(results))
    if panels := panels_of(results):
        draw(panels, options.chart or options.file.with_suffix(".svg"))


if __name__ == "__main__":
    main()
