"""Running a sequence in each mode and in NumPy, and comparing what each call returns and leaves behind."""

import ast
import collections
import contextlib
import linecache
import random
import traceback
import warnings
from typing import NamedTuple

import numpy as np

import tensorgraph as tg
from tensorgraph import Tensor, nn

from . import prelude, reference
from .sizes import draw_sizes
from .state import draw_state
from .views import draw_writes

KINDS = {
    "sizes": draw_sizes,
    "state": draw_state,
    "writes": lambda random: draw_writes(random, has_views=False),
    "views": lambda random: draw_writes(random, has_views=True),
    "aliases": lambda random: draw_writes(random, has_views=random.random() < 0.7, has_aliases=True),
}
ROUND = ["sizes", "state", "writes", "sizes", "views", "state", "sizes", "aliases", "state", "views"]
TOLERANCES = {"float32": 1e-5, "float64": 1e-9}  # Relative to a tensor's largest element.
FILE = "sequence.py"
CELL_ATTRIBUTES = set(vars(nn.Cell()))


class Call(NamedTuple):
    line: int
    facts: dict  # What each path, such as "result[0]" or "net.count", holds after the call.
    error: Exception | None


class Failure(NamedTuple):
    runs: tuple  # The names of the run that is trusted, and of the one that differs.
    path: str
    line: int
    wanted: object
    got: object


def kind_of(seed):
    return ROUND[seed % len(ROUND)]


def draw(seed):
    return KINDS[kind_of(seed)](random.Random(seed))


def attributes_of(holder):
    attributes = dict(vars(holder))
    if isinstance(holder, nn.Cell):
        attributes |= holder.name_cells() | dict(holder.parameters_and_names(expand=False))
    names = sorted(name for name in attributes if name not in CELL_ATTRIBUTES and not name.startswith("_"))
    return {name: attributes[name] for name in names}


def facts_of(roots):
    """Return a copy of all that some variables reach, by path. A container that is met again gives its first path."""
    facts, seen, pending = {}, {}, collections.deque(roots.items())
    while pending:
        path, value = pending.popleft()
        if isinstance(value, Tensor | reference.Array):
            facts[path] = array if isinstance(array := prelude.attempt(value.asnumpy), Exception) else array.copy()
        elif not isinstance(value, tuple) and id(value) in seen:
            facts[path] = f"the same as {seen[id(value)]}"
        elif isinstance(value, tuple | list | collections.deque):
            seen[id(value)], facts[path] = path, f"a {type(value).__name__} of {len(value)}"
            pending += [(f"{path}[{number}]", item) for number, item in enumerate(value)]
        elif isinstance(value, dict):
            seen[id(value)], facts[path] = path, f"a dict of {[(type(key).__name__, key) for key in value]}"
            pending += [(f"{path}[{key!r}]", item) for key, item in value.items()]
        elif isinstance(value, prelude.Box | prelude.Record | nn.Cell | reference.Cell):
            attributes = attributes_of(value)
            seen[id(value)], facts[path] = path, f"an object with {list(attributes)}"
            pending += [(f"{path}.{name}", item) for name, item in attributes.items()]
        else:
            facts[path] = value
    return facts


@contextlib.contextmanager
def context(**options):
    before = {name: tg.get_context(name) for name in options}
    tg.set_context(**options)
    try:
        yield
    finally:
        tg.set_context(**before)


def calls_of(sequence, names):
    linecache.cache[FILE] = len(sequence.source), None, sequence.source.splitlines(keepends=True), FILE
    names = {"__name__": "sequence", **names}
    exec(compile(sequence.source, FILE, "exec"), names)
    program, calls = names["program"](), []
    try:
        for result, variables in program:
            roots = {name: variables[name] for name in sorted(variables) if name not in ("Net", "call")}
            roots |= {name: names[name] for name in sorted(names) if name.isupper()}
            error = result if isinstance(result, Exception) else None
            calls.append(Call(program.gi_frame.f_lineno, facts_of({"result": result, **roots}), error))
            if error and sequence.has_effects:
                calls[-1] = calls[-1]._replace(facts={"result": error})
                break
    except Exception as error:  # In the caller's own code.
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == FILE]
        if not lines:
            raise
        calls.append(Call(lines[0], {"result": error}, error))
    return calls


def run(sequence, how):
    """Return the calls of a run in "eager" mode, "graph" mode or "NumPy"."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        if how == "NumPy":
            return calls_of(sequence, reference.Reference(sequence.has_views, sequence.dtype).names())
        views = {"views": True} if sequence.has_views else {}
        with context(mode=tg.GRAPH_MODE if how == "graph" else tg.PYNATIVE_MODE, **views):
            return calls_of(sequence, prelude.names_for(sequence.dtype))


def agree(wanted, got):
    if type(wanted) is not type(got):
        return False
    if isinstance(wanted, np.ndarray):
        if (wanted.shape, wanted.dtype) != (got.shape, got.dtype):
            return False
        if wanted.tobytes() == got.tobytes():
            return True
        scale = abs(wanted[np.isfinite(wanted)].astype(float)).max(initial=1)
        return np.allclose(got, wanted, rtol=0, atol=TOLERANCES.get(wanted.dtype.name, 0) * scale, equal_nan=True)
    return isinstance(wanted, Exception) or wanted == got


def first_difference(runs, trusted, tested):
    for one, other in zip(trusted, tested, strict=True):
        for path, wanted in one.facts.items():
            got = other.facts.get(path, "nothing")
            if wanted is not reference.UNKNOWN and not agree(wanted, got):
                return Failure(runs, path, min(one.line, other.line), wanted, got)
    return None


def check(sequence, tested="graph"):
    """Return the eager calls, and the first failure or None."""
    calls, failure = run(sequence, "eager"), None
    if sequence.has_reference:
        failure = first_difference(("NumPy", "eager"), run(sequence, "NumPy"), calls)
    return calls, failure or first_difference(("eager", tested), calls, run(sequence, tested))


def shrunk(sequence, failure, tested="graph"):
    """Delete statements, the last first, while the same difference remains. Return the sequence and its failure."""

    def symptom(failure):
        return failure and (failure.runs, failure.path, type(failure.wanted), type(failure.got))

    statements = [node for node in ast.walk(ast.parse(sequence.source)) if isinstance(node, ast.stmt)]
    lines, deleted = sequence.source.splitlines(keepends=True), set()
    for statement in sorted(statements, key=lambda node: -node.lineno):
        if isinstance(statement, ast.FunctionDef | ast.ClassDef | ast.Return | ast.Global | ast.Nonlocal):
            continue
        without = deleted | set(range(statement.lineno, statement.end_lineno + 1))
        smaller = sequence._replace(source="".join(x for number, x in enumerate(lines, 1) if number not in without))
        with contextlib.suppress(SyntaxError, TypeError):  # A block is empty, or no `yield` is left.
            calls, again = check(smaller, tested)
            is_broken = any(isinstance(call.error, NameError | AttributeError) for call in calls)
            if symptom(again) == symptom(failure) and not is_broken:
                sequence, failure, deleted = smaller, again, without
    return sequence, failure


def listing(sequence, marked_line=None):
    lines = sequence.source.splitlines()
    if marked_line:
        lines[marked_line - 1] += "  # <-- differs here"
    return "\n".join([f"# {sequence.dtype}, views={sequence.has_views}", *lines])


def report(seed, sequence, failure):
    def shown(value):
        return "".join(traceback.format_exception(value, limit=-6)) if isinstance(value, Exception) else repr(value)

    trusted, tested = failure.runs
    return "\n".join(
        [
            f"Sequence {seed} ({kind_of(seed)}): {failure.path} differs between {trusted} and {tested}",
            listing(sequence, failure.line),
            f"{trusted}: {shown(failure.wanted)}",
            f"{tested}: {shown(failure.got)}",
        ]
    )
