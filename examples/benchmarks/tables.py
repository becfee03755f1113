"""A run's results as Markdown tables, padded so that they also read well in a terminal."""

from statistics import geometric_mean

from contenders import ALL_NAMES, EAGER_OURS, EAGER_TORCH, JAX, OURS, RUNTIMES
from networks import FILES, INFERENCE, NETWORKS, RUNGE_KUTTA, SMALL_STEPS, STEPS, TOKENS, WHOLE_NETWORKS
from streams import WARM_CALLS
from sweep import GROWTH
from workloads import FUSED

NETWORK_GROUPS = {"Inference": INFERENCE, "Training steps": STEPS, "Runge-Kutta": RUNGE_KUTTA, "Tokens": TOKENS}
NETWORK_GROUPS["ONNX files"] = tuple(FILES)
GROUPS = {"Fused": FUSED, "Matmul and convolution": ["matmul", "conv_relu"], "Small training steps": SMALL_STEPS}
ORDER = {name: place for place, name in enumerate(ALL_NAMES)}  # Results come in any order.
CLIFF = 0.7
PER_SECOND = {"ms": 1e3, "µs": 1e6}


def figure(value):
    return f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"


def table(title, header, rows, notes=()):
    widths = [max(3, *map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    text = "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)
    return "\n\n".join(filter(None, [f"## {title}", text, "\n".join(f"- {note}" for note in notes)]))


def of_graph_mode(times):
    return {contender: each for contender, each in times.items() if contender != EAGER_OURS}


def of_eager_mode(times):
    return {contender: times[contender] for contender in (EAGER_OURS, EAGER_TORCH) if contender in times}


def ratios_of(times):
    """Return the fastest peer's time over that of the first contender for each workload, or nothing if no peer ran."""
    ours, *peers = times.values()
    found = {name: [peer[name] for peer in peers if name in peer] for name in ours}
    return {name: min(theirs) / ours[name] for name, theirs in found.items() if theirs}


def times_table(title, times, notes=(), floors=None, unit="ms"):
    ratios = ratios_of(times)
    header = ["Workload", *(f"{contender}, {unit}" for contender in times)] + ["Ratio"] * bool(ratios)
    rows = []
    for name, ours in sorted(next(iter(times.values())).items(), key=lambda item: ORDER.get(item[0], 0)):
        row = [name, *(figure(each[name] * PER_SECOND[unit]) if name in each else "" for each in times.values())]
        row += [f"{ratios[name]:.2f}" if name in ratios else ""] if ratios else []
        if floors:
            row += [figure(floors[name] * 1e3), f"{floors[name] / ours:.0%}"] if name in floors else ["", ""]
        rows.append(row)
    return table(title, header + ["Floor, ms", "Share"] * bool(floors), rows, notes)


def summaries(times, groups):
    ratios = ratios_of(times)
    for group, names in groups.items():
        if found := [ratios[name] for name in names if name in ratios]:
            yield f"{group}: geometric mean {geometric_mean(found):.2f}, least {min(found):.2f}."


def networks_table(times):
    """Return the table of the whole networks, each beside its fastest peer."""
    ratios, rows = ratios_of(times), []
    for name in filter(times[OURS].__contains__, WHOLE_NETWORKS):
        against = ["", "", ""]
        if name in ratios:
            seconds, peer = min((each[name], side) for side, each in times.items() if side != OURS and name in each)
            against = [peer, figure(seconds * 1e3), f"{ratios[name]:.2f}"]
        rows.append([name, figure(times[OURS][name] * 1e3), *against])
    header = ["Workload", f"{OURS}, ms", "Fastest peer", "Its time, ms", "Ratio"]
    return table("Whole networks", header, rows, summaries(times, NETWORK_GROUPS))


def sweep_notes(times):
    yield from summaries(times, {"All cases": times[OURS]})
    if ratios := ratios_of(times):
        yield f"Below {CLIFF}: {', '.join(name for name, ratio in ratios.items() if ratio < CLIFF) or 'none'}."
    if set(GROWTH) <= set(times[OURS]):
        growths = (f"{contender} {each[GROWTH[1]] / each[GROWTH[0]]:.1f}" for contender, each in times.items())
        yield f"Growth of the time at ten times the elements: {', '.join(growths)}."


def other_rows(results):
    """Yield each row's label, our figure, what it is compared with, and that one's figure if it ran."""

    def row(label, figures, other, scale, ours=OURS):
        return label, scale * figures[ours], other, scale * figures[other] if other in figures else None

    def means(times, names):
        complete = {side: each for side, each in times.items() if each.keys() >= set(names)}
        return {side: geometric_mean(each[name] for name in names) for side, each in complete.items()}

    rows = results.get("rows", {})
    if "tiny_call" in rows:
        yield row("Tiny compiled call, fetched into NumPy, µs", rows["tiny_call"], JAX, 1e6)
    first = results.get("first", {OURS: {}})
    if names := [name for name in first[OURS] if name not in WHOLE_NETWORKS]:  # JAX lacks most of those.
        yield row("First call, empty cache, geometric mean, ms", means(first, names), JAX, 1e3)
    if warm := results.get("warm"):
        yield row("First call, warm cache, geometric mean, ms", means(first | {OURS: warm}, warm), JAX, 1e3)
    if "start" in rows:
        yield row("Process start to a first graph result, ms", rows["start"], JAX, 1e3)
    for name, two in rows.get("threads", {}).get("2", {}).items():
        yield f"Two threads, {name}, ms", two * 1e3, "one thread", rows["threads"]["1"][name] * 1e3
    if "memory" in rows:
        yield row("Peak memory of the transformer step, MB", rows["memory"], EAGER_TORCH, 1e-6)
        if EAGER_OURS in rows["memory"]:
            yield row("The same in eager mode, MB", rows["memory"], EAGER_TORCH, 1e-6, EAGER_OURS)


def streams_table(streams):
    """Return the table of each stream's contenders. A ratio is eager torch's time over the contender's."""
    rows, notes = [], []
    for name, sides in streams.items():
        for side, own in sides.items():
            if "failure" in own:
                rows.append([name, side, "unavailable", "", "", ""])
                notes.append(f"{name}: {side} is unavailable. {own['failure']}")
                continue
            times = [figure(own[kind] * 1e3) for kind in ("mean", "median")]
            eager = sides.get(EAGER_TORCH)
            ratios = [f"{eager[kind] / own[kind]:.2f}" if eager else "" for kind in ("mean", "median")]
            rows.append([name, side, *times, *ratios])
        if ours := sides.get(OURS):
            notes.append(
                f"{name}: {OURS} traces {ours['traces']} times, {ours['late_traces']} of them after call {WARM_CALLS}."
                f" A call at a new size takes {ours['new_over_repeated']:.2f} times as long as its repetition (median)."
            )
    header = ["Stream", "Contender", "Mean, ms", "Median, ms", "Ratio of means", "Ratio of medians"]
    meaning = f"Times are per call, after the first {WARM_CALLS}. A ratio is {EAGER_TORCH}'s time over the contender's."
    return table("Streams of changing shapes", header, rows, [meaning, *notes])


def as_markdown(results):
    versions = (f"{contender} {version}" for contender, version in results.get("versions", {}).items())
    parts = ["; ".join([results["device"], f"{results['cores']} CPU cores", *versions])]
    if steady := results.get("steady"):
        graph = of_graph_mode(steady)
        if graph[OURS].keys() & WHOLE_NETWORKS:
            parts.append(networks_table(graph))
        limits = [f"Copy bandwidth: {results['limits']['bandwidth'] / 1e9:.0f} GB/s."] if "limits" in results else []
        parts.append(times_table("Steady calls", graph, [*summaries(graph, GROUPS), *limits], results.get("floors")))
        first = {side: times for side, times in results["first"].items() if side not in (EAGER_TORCH, *RUNTIMES)}
        if first[OURS]:
            parts.append(times_table("First calls", of_graph_mode(first)))
        if EAGER_OURS in steady:
            eager, groups = of_eager_mode(steady), {"Fused": FUSED, "Whole networks and steps": NETWORKS}
            parts.append(times_table("Eager mode", eager, summaries(eager, groups)))
        if first.get(EAGER_OURS):
            parts.append(times_table("First calls in eager mode", {EAGER_OURS: first[EAGER_OURS]}))
    if rows := [
        [label, figure(ours), other, *([figure(theirs), f"{theirs / ours:.2f}"] if theirs and ours else ["", ""])]
        for label, ours, other, theirs in other_rows(results)
    ]:
        parts.append(table("Overheads, threads and memory", ["What", OURS, "Against", "Its figure", "Ratio"], rows))
    if tiny := results.get("rows", {}).get("tiny_operators"):
        parts.append(times_table("Tiny eager operators", tiny, unit="µs"))
    if "sweep" in results:
        parts.append(times_table("Sweep", results["sweep"], sweep_notes(results["sweep"])))
    if "streams" in results:
        parts.append(streams_table(results["streams"]))
    if errors := results.get("errors"):
        rows = [[name, contender, text] for name, texts in errors.items() for contender, text in texts.items()]
        parts.append(table("Failures", ["Workload", "Contender", "What happened"], rows))
    return "\n\n".join(parts)
