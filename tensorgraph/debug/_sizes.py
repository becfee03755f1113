"""The sizes that a trace leaves open, and their guards, as text."""

from collections.abc import Callable
from typing import Any

from ..compiler.ir.graph import Graph
from ..compiler.passes.partition import phases_of
from ..compiler.passes.plan import make_plan, optimize
from ..compiler.passes.simplify import simplify
from ..frontend.jit.cache import cache_of
from ..frontend.jit.callables import CompiledByMode, Transformed
from ..frontend.settings import settings
from ..frontend.tracing.observer import Observer
from ..frontend.tracing.tracer import Arguments, trace
from ..kernels.language.sizes import structurally
from ..kernels.language.symbols import Condition, Symbols


def sizes_and_guards(function: Callable[..., Any], arguments: Arguments) -> tuple[list[str], list[str]]:
    """Describe what a trace of this call would leave open, given the function's calls so far."""
    if isinstance(function, Transformed):
        varying = function._cache.varying(function.run, function._recipe, arguments, is_a_call=False)
    elif isinstance(function, CompiledByMode):
        varying = cache_of(function).varying(function, None, arguments, is_a_call=False)
    else:
        return [], []
    if not (varying.arguments or varying.places):
        return [], []
    try:
        traced = trace(function, arguments, Observer(), varying)
        _plan(traced.graph)
    except Exception as error:
        return [], [f"each shape gets a trace, since the function fails with sizes: {error}"]
    symbols = traced.symbols
    symbols.is_open = False
    sizes = [f"{symbols.variables[number].name} = {value}" for number, value in traced.found.sizes.items()]
    guards = [_text_of(symbols, guard) for guard in symbols.guards.values()]
    if traced.scalars.pinned_at:
        guards.append(f"a float keeps its value  # {traced.scalars.pinned_at}")
    return sizes, guards


def _text_of(symbols: Symbols, guard: Condition) -> str:
    text = symbols.text_of_guard(guard)
    return f"{text}  # {guard.place}" if guard.place else text


@structurally
def _plan(graph: Graph) -> None:
    """Plan a graph, for the guards that this adds."""
    for phase in phases_of(optimize(graph, settings.backend.fusion)):
        make_plan(simplify(phase.kernels.copy()), settings.backend)
