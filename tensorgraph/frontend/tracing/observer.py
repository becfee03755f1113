"""Values for Python while it is traced, and the record of where it has used one.

Equal nodes get one *canonical* node. When a call has left its compiled traces and is traced again, the nodes that
it has run so far serve as those, so that its results so far are used, and the new trace continues the old.
"""

from __future__ import annotations

import bisect
import contextlib
import hashlib
import operator
import re
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...compiler.ir import primitives as p
from ...compiler.ir.graph import in_order, in_program_order
from ...compiler.ir.interpreter import NoValueError
from ...compiler.ir.node import Node
from ...compiler.ir.results import passed_through
from ...kernels.backend import Array, copy_of, on_host
from ...kernels.interrupts import Hold
from ...kernels.language.dtypes import as_array
from ...kernels.language.sizes import hint, map_sizes, sizes_in, structurally
from ..settings import settings
from ..tensor import evaluation
from ..tensor.recording import settle
from ..tensor.scalars import TracedFloat
from ..tensor.tensor import Tensor
from .hooks import OutsideTheTrace
from .journal import Journal
from .printing import STAND_IN, text_of
from .trace import Trace

_KEPT_BYTES = 1 << 30  # Older values than fit are dropped, and computed again if they are needed.


def outcome_of(array: Array) -> bytes:
    """Return what tells an array's elements from any others."""
    content = on_host(array).tobytes()
    return content if len(content) <= 64 else hashlib.blake2b(content).digest()


class Decision(NamedTuple):
    """A value that Python has used."""

    node: Node
    value: Array


class History(NamedTuple):
    """What a call had done when it left its compiled traces."""

    inputs: dict[Hashable, Node]  # By `input_key`.
    computed: list[Node]
    values: dict[Node, Any]
    decisions: list[Decision]
    journal: Journal


def input_key(origin: int | Tensor | tuple[int, np.dtype] | None, array: Any) -> Hashable:
    """Return the identity of an input: an argument's position, a captured tensor, a float's number, or a literal."""
    if isinstance(origin, int | Tensor):
        return ("argument", origin) if isinstance(origin, int) else ("captured", id(origin))
    return origin, array.shape, array.dtype, outcome_of(array)


def _key(node: Node, operands: Iterable[Node]) -> Hashable:
    return node.primitive, *operands, *node.params.items()


def _same_value(node: Node) -> Node | None:
    """Return the node whose value this one merely hands on, if it does."""
    primitive = node.primitive
    if primitive.keeps_layout and not primitive.is_barrier and node.operands[0].shape == node.shape:
        return node.operands[0]
    return passed_through(node)


class Observer:
    """Serves one trace. Without a journal it is part of no call, so nothing may run that cannot run again."""

    def __init__(self, history: History | None = None, journal: Journal | None = None) -> None:
        self.history = history
        self.journal = journal
        self.observed: list[Node] = []  # The trace's own nodes.
        self.decisions: list[Decision] = []
        self.part_of: dict[Node, int] = {}  # For a canonical node, the number of decisions that came before it.
        self._marks: list[int] = []  # Where in the trace each decision was taken.
        self._canonical: dict[Node, Node] = {}
        self._varying: set[Node] = set()
        self._unique: dict[Hashable, Node] = dict(history.inputs) if history else {}
        self._pinned: dict[Node, Any] = dict(history.values) if history else {}
        self._decided: dict[Node, Array] = {}
        self._kept: dict[Node, Any] = {}
        self._kept_bytes = 0
        self._checked = 0
        if history:
            self._pinned.update(history.decisions)
            computed = in_order(history.computed, lambda node: node.primitive is p.input_)
            self._unique.update((_key(node, node.operands), node) for node in computed)

    def follow(self, recording: Trace, arguments: Sequence[Node], has_sizes: bool = False) -> None:
        """Start to serve a trace that has these inputs for its tensor arguments."""
        self._recording, self._has_sizes = recording, has_sizes
        self._positions = {node: position for position, node in enumerate(arguments)}

    @property
    def shared(self) -> int:
        """How many decisions the trace has repeated from the history: all of them, or else none."""
        before = [node for node, _ in self.history.decisions] if self.history else []
        return len(before) if before == [node for node, _ in self.decisions[: len(before)]] else 0

    @structurally
    def canonical(self, roots: Sequence[Node]) -> list[Node]:
        """Return the canonical nodes for some of the trace's."""
        for node in in_program_order(roots, self._canonical.__contains__):
            if same := _same_value(node):
                found = self._canonical[same]
            elif node.primitive is p.input_:
                found = self._input(node)
            else:
                operands = tuple(self._canonical[operand] for operand in node.operands)
                found = node.copy_on(operands)
                if node.primitive.has_several_results:  # It may have an effect, so it stands for no later one.
                    found = self._unique.pop(_key(node, operands), found)
                else:
                    found = self._unique.setdefault(_key(node, operands), found)
            self._canonical[node] = found
            part = bisect.bisect(self._marks, node.position)
            self.part_of[found] = min(part, self.part_of.get(found, part))
            if (
                node in self._recording.origins
                or node.primitive.has_several_results
                or not self._varying.isdisjoint(node.operands)
                or (self._has_sizes and sizes_in(node.params))
            ):
                self._varying.add(node)
        return [self._canonical[root] for root in roots]

    def _input(self, node: Node) -> Node:
        origin = self._recording.origins.get(node)
        if type(origin) is TracedFloat:
            with np.errstate(over="ignore"):
                array: Any = as_array(origin.value, node.dtype)
            key = input_key((origin.number, node.dtype), array)
        elif isinstance(origin, Tensor):
            array, key = settle(origin), input_key(self._positions.get(node, origin), None)
        elif node.value is not None:
            array, key = settings.backend.place(node.value), input_key(None, node.value)
        else:
            raise NoValueError(node)
        found = self._unique.setdefault(key, p.input_(shape=node.shape, dtype=node.dtype))
        self._pinned[found] = array
        return found

    def value(self, root: Node) -> Any:
        """Return the value of a canonical node in this call."""
        pinned, kept = self._pinned, self._kept
        for node in in_order([root], lambda node: node in pinned or node in kept):
            operands = [pinned[operand] if operand in pinned else kept[operand] for operand in node.operands]
            kept[node] = evaluation.run(node.primitive, operands, map_sizes(hint, node.params))
            self._kept_bytes += abs(hint(node.nbytes))
        value = pinned[root] if root in pinned else kept[root]
        while self._kept_bytes > _KEPT_BYTES and len(kept) > 1:
            del kept[oldest := next(iter(kept))]
            self._kept_bytes -= abs(hint(oldest.nbytes))
        return value

    def observe(self, node: Node) -> Array:
        """Return the value of one of the trace's nodes, and note the decision if another call could differ."""
        map_sizes(operator.index, node.shape)  # Python sees the array's shape too.
        with OutsideTheTrace(self.journal, is_rehearsing=True):
            (found,) = self.canonical([node])
            if found not in self._decided:
                if node not in self._varying:
                    return self.value(found)
                # A failed check comes first, since Python must not go on with what follows from a bad index.
                effects = self._recording.effects[self._checked :]
                self._checked += len(effects)
                for effect in self.canonical(effects):
                    self.value(effect)
                self._decided[found] = self.value(found)
                self.observed.append(node)
                self.decisions.append(Decision(found, self._decided[found]))
                self._marks.append(self._recording.scope.mark())
            return copy_of(self._decided[found])  # The user may write to it.

    def conclude(self, error: Exception) -> None:
        """After an error in the trace, run the effects that came before it, and put values into its message."""
        with Hold(is_on=False), OutsideTheTrace(self.journal, is_rehearsing=False), contextlib.suppress(NoValueError):
            for effect in self.canonical(self._recording.effects):
                if self.part_of[effect] >= self.shared:
                    self._kept.pop(effect, None)
                    self.value(effect)
            error.args = tuple(STAND_IN.sub(self._text, x) if isinstance(x, str) else x for x in error.args)

    def _text(self, stand_in: re.Match[str]) -> str:
        node, format_spec = self._recording.shown[int(stand_in[1])]
        return text_of(on_host(self.value(*self.canonical([node]))), format_spec)
