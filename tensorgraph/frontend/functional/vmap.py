"""Mapping a function over an axis of its arguments, by batching each primitive."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...compiler.ir.node import Node
from ...compiler.transforms.batching import REFUSAL, Batcher, moved_axis, repeated
from ...errors import calls_for_user
from .. import tree
from ..eager.tape import recorded
from ..jit.callables import Transformed
from ..tensor.dispatch import write
from ..tensor.parameter import values_of_parameters
from ..tensor.recording import Recording
from ..tensor.tensor import Tensor
from ..tracing.trace import Subtrace
from ..tracing.tracer import check_visible


def _axes_for(axes: Any, value: Any, name: str) -> list[int | None]:
    """Return an axis for each leaf of a value. One entry stands for all the leaves below its place."""
    if not tree.is_container(axes):
        return [axes] * len(tree.flatten(value)[0])
    if isinstance(axes, dict) and isinstance(value, dict) and axes.keys() == value.keys():
        pairs = [(axes[key], value[key]) for key in value]
    elif isinstance(axes, tuple | list) and isinstance(value, tuple | list) and len(axes) == len(value):
        pairs = list(zip(axes, value, strict=True))
    elif isinstance(axes, tuple | list) and len(axes) == 1 and not tree.is_container(value):
        pairs = [(axes[0], value)]
    else:
        found = f"{len(value)} values" if tree.is_container(value) else "one value"
        raise ValueError(f"vmap: {name} {axes} does not match {found}")
    return [axis for pair in pairs for axis in _axes_for(*pair, name)]


def _checked_axis(axis: int, rank: int, name: str) -> int:
    if not -rank <= axis < rank:
        raise ValueError(f"vmap: {axis} in {name} is out of range for a tensor of {rank} axes")
    return axis % rank


class _Mapped(Transformed):
    def __init__(self, function: Callable[..., Any], in_axes: Any, out_axes: Any) -> None:
        for name, axes in (("in_axes", in_axes), ("out_axes", out_axes)):
            if any(axis is not None and type(axis) is not int for axis in tree.flatten(axes)[0]):
                raise TypeError(f"vmap: {name} must hold ints and None, not {axes!r}")
        super().__init__(function, ("vmap", repr(in_axes), repr(out_axes)))
        self._in_axes, self._out_axes = in_axes, out_axes

    def run(self, /, *args: Any, **kwargs: Any) -> Any:
        with recorded() as outer:
            return self._map(outer, args, kwargs)

    @calls_for_user
    def _map(self, outer: Recording, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        leaves, structure = tree.flatten(args)
        batches: dict[int, tuple[Tensor, int]] = {}
        for number, (leaf, axis) in enumerate(zip(leaves, _axes_for(self._in_axes, args, "in_axes"), strict=True)):
            leaves[number] = leaf = Tensor(leaf) if isinstance(leaf, np.ndarray) else leaf
            if axis is not None:
                if not isinstance(leaf, Tensor):
                    raise TypeError(f"vmap: cannot map over a {type(leaf).__name__}; give it None in in_axes")
                batches[number] = leaf, _checked_axis(axis, leaf.ndim, "in_axes")
        sizes = [leaf.shape[axis] for leaf, axis in batches.values()]
        if not sizes or any(size != sizes[0] for size in sizes):
            problem = f"the mapped axes have extents {sorted(set(sizes))}" if sizes else "no argument is mapped"
            raise ValueError(f"vmap: {problem}")

        nodes = {number: moved_axis(outer.node_of(leaf), axis, 0) for number, (leaf, axis) in batches.items()}
        inner = Subtrace(outer, REFUSAL)
        batcher, examples = Batcher(sizes[0], inner), {}
        for number, batch in nodes.items():
            examples[number] = inner.placeholder(batch.shape[1:], batch.dtype)
            batcher.replace(examples[number], batch, True)
            leaves[number] = inner.stand_in(leaves[number], examples[number])
        with inner:
            result = values_of_parameters(self.__wrapped__(*tree.unflatten(structure, leaves), **kwargs))
            check_visible(result)
            results, result_structure = tree.flatten(result)
            axes = _axes_for(self._out_axes, result, "out_axes")
            results = [
                Tensor(x) if a is not None and isinstance(x, int | float) else x
                for x, a in zip(results, axes, strict=True)
            ]
            outputs = {number: inner.read(leaf) for number, leaf in enumerate(results) if isinstance(leaf, Tensor)}

        rebuilt = batcher.rebuilt(list(outputs.values()))
        placed = [
            _placed(node, each, axes[number], sizes[0]) for number, (node, each) in zip(outputs, rebuilt, strict=True)
        ]
        inner.hand_on(batcher.rebuilt)
        for number, (original, axis) in batches.items():
            if (written := inner.read(leaves[number])) is not examples[number]:
                write(original, outer.tensors_for([moved_axis(batcher.batches([written])[0], 0, axis)])[0])
        for number, tensor in zip(outputs, outer.tensors_for(placed), strict=True):
            results[number] = tensor
        return tree.unflatten(result_structure, results)


def _placed(node: Node, is_batch: bool, axis: int | None, size: int) -> Node:
    if axis is None:
        if is_batch:
            raise ValueError("vmap: a result differs between the examples, but has None in out_axes")
        return node
    batch = node if is_batch else repeated(node, size)
    return moved_axis(batch, 0, _checked_axis(axis, len(batch.shape), "out_axes"))


def vmap(fn: Callable[..., Any], in_axes: Any = 0, out_axes: Any = 0) -> Callable[..., Any]:
    """Return a function that applies `fn` to each slice along `in_axes`, and stacks the results along `out_axes`.

    Each is an axis or None, or nested tuples of those that follow the arguments or the results. Keyword
    arguments are not mapped. `fn` is traced once, and each operator in it works on the whole batch.
    """
    return _Mapped(fn, in_axes, out_axes)
