"""Calls whose backward pass the user shapes: with a `bprop`, with hooks, or by computing the forward pass again."""

from collections.abc import Callable, Sequence
from typing import Any

from ...compiler.ir import primitives as p
from ...compiler.ir.builder import Builder
from ...compiler.ir.graph import in_program_order, read_from_outside
from ...compiler.ir.node import Node
from ...compiler.ir.results import is_tape
from ...compiler.transforms.custom import custom, or_zeros
from ...compiler.transforms.forward import is_linear
from ...compiler.transforms.loop import without_effects
from ...compiler.transforms.reverse import gradients_or_none
from ...errors import calls_for_user
from .. import tree
from ..tensor.promotion import as_tensor
from ..tensor.recording import Recording, state
from ..tensor.tensor import Tensor
from .custom import on_nodes, with_gradient
from .grad import tensors_in, with_stand_ins, with_tensors, write_back

Hook = Callable[[tuple[Tensor, ...], tuple[Tensor, ...]], Any]


def _recording() -> Recording:
    assert state.recording
    return state.recording


def _checked(name: str, gradient: Any, like: Tensor) -> Tensor | None:
    """Return what the user gave as a tensor's gradient."""
    if gradient is None:
        return None
    tensor = as_tensor(gradient)
    if tensor.shape not in (like.shape, ()) and not tensor.size == like.size == 1:
        raise ValueError(f"{name} returned a gradient of shape {tensor.shape} for a tensor of shape {like.shape}")
    return tensor.reshape(like.shape) if tensor.shape else tensor.broadcast_to(like.shape)


def _matched(name: str, returned: Any, like: Any) -> list[Tensor | None]:
    """Return a gradient for each tensor of `like`, from a value of the same structure."""
    if isinstance(like, Tensor):
        return [_checked(name, returned, like)]
    if returned is None or not tensors_in(like):
        return [None] * len(tensors_in(like))
    parts = list(like.values()) if isinstance(like, dict) else like
    given = list(map(returned.get, like)) if isinstance(like, dict) and isinstance(returned, dict) else returned
    given = given if tree.is_container(given) else [given]
    if len(given) != len(parts):
        raise ValueError(f"{name} must return {len(parts)} gradients, one for each input, not {len(given)}")
    return [gradient for pair in zip(given, parts, strict=True) for gradient in _matched(name, *pair)]


@calls_for_user
def with_bprop(name: str, function: Callable[..., Any], bprop: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    """Call a function, whose gradient `bprop(*args, out, dout)` gives."""
    recording = _recording()
    inputs = list(map(recording.node_of, tensors_in(args)))
    result = function(*args)

    def of_tensors(seeds: list[Tensor], outputs: list[Tensor], inputs: list[Tensor]) -> list[Tensor | None]:
        given = with_tensors(args, inputs)
        return _matched(name, bprop(*given, with_tensors(result, outputs), with_tensors(result, seeds)), given)

    def rule(
        builder: Builder, given: list[Node | None], outputs: list[Node], inputs: list[Node]
    ) -> Sequence[Node | None]:
        seeds = list(map(p.identity, or_zeros(given, outputs)))
        found = on_nodes(of_tensors)(builder, list(seeds), outputs, inputs)
        if builder.is_forward and not is_linear([gradient for gradient in found if gradient], seeds):
            raise TypeError(f"forward mode cannot use {name}, which is not linear in dout; use reverse mode")
        return found

    outputs = custom(recording, list(map(recording.node_of, tensors_in(result))), inputs, rule)
    return with_tensors(result, recording.tensors_for(outputs))


def _after_hook(hook: Callable[[], Any], seeds: list[Tensor]) -> list[Tensor]:
    """Return the gradients that a hook puts in the place of others. Forward mode calls no hook."""
    returned = None if _recording().is_forward else hook()
    found = _matched("a backward hook", returned, tuple(seeds))
    return [seed if gradient is None else gradient for gradient, seed in zip(found, seeds, strict=True)]


def with_hook(tensors: Sequence[Tensor], hook: Callable[[tuple[Tensor, ...]], Any]) -> list[Tensor]:
    """Return the same tensors, whose gradients pass through a hook. That may return others for them."""
    return with_gradient(
        tensors, tensors, lambda seeds, *_: _after_hook(lambda: hook(tuple(seeds)), seeds), is_users=True
    )


@calls_for_user
def with_hook_around(function: Callable[..., Any], args: tuple[Any, ...], weights: Sequence[Tensor], hook: Hook) -> Any:
    """Call a function. The hook gets the gradients of its arguments and its results, and may replace the first."""
    recording = _recording()
    inputs, reasons = list(map(recording.node_of, tensors_in(args))), list(map(recording.node_of, weights))
    aliases = list(map(recording.alias, inputs))
    proxies = list(map(recording.stand_in, tensors_in(args), aliases))
    originals, followed = tensors_in(args), with_stand_ins(args, proxies)
    result = function(*followed.value)
    write_back(originals, proxies, aliases)
    followed.write_back()
    outputs, count = list(map(recording.node_of, tensors_in(result))), len(inputs)

    def rule(seeds: list[Tensor], *_: Any) -> list[Tensor | None]:
        found = _after_hook(lambda: hook(tuple(seeds[:count]), tuple(seeds[count:])), seeds[:count])
        return [*found, *[None] * len(reasons)]

    # The results' gradients reach the rule as those of zeros that it makes, which can be typed only now. The
    # weights are inputs too, so that the rule runs even if no argument's gradient is asked for.
    messengers = [p.full(0, y.dtype, y.shape) for y in outputs]
    hooked = custom(recording, [*inputs, *messengers], [*inputs, *reasons], on_nodes(rule))
    for alias, node in zip(aliases, hooked, strict=False):
        alias.operands = (node,)
    passed = custom(recording, outputs, [*outputs, *hooked[count:]], lambda _, seeds, *__: [*seeds, *seeds])
    return with_tensors(result, recording.tensors_for(passed))


@calls_for_user
def recompute(block: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a Cell or a function, and keep none of its intermediates for the gradient, which computes them again."""
    kwargs = {name: value for name, value in kwargs.items() if name not in RECOMPUTE_OPTIONS}
    recording = state.recording
    if recording is None or not recording.is_differentiating:
        return block(*args, **kwargs)
    start = recording.scope.mark()
    result = block(*args, **kwargs)
    outputs = list(map(recording.node_of, tensors_in(result)))

    def is_outside(node: Node) -> bool:
        # An alias may be what a gradient is taken for, so that must pass through it.
        return node.position < start or node not in recording.scope or node.primitive in (p.input_, p.identity)

    inside = in_program_order(outputs, is_outside)
    edges = read_from_outside(inside, outputs)

    def rule(builder: Builder, seeds: list[Node | None], _: list[Node], inputs: list[Node]) -> list[Node | None]:
        again = [x if is_tape(x) else p.barrier(x) for x in inputs]
        copies = dict(zip(edges, again, strict=True))
        # In its old place in the order, a leaf such as a random draw's counters would live until this rule runs.
        copies |= {node: node.copy_on(()) for node in inside if node.primitive is p.iota}
        builder.scope.add(*again, *without_effects(inside, copies))
        return gradients_or_none(builder, [copies.get(node, node) for node in outputs], seeds, again)

    tensors = recording.tensors_for(custom(recording, outputs, edges, rule))
    for node in set(inside).difference(outputs):
        if not node.primitive.has_several_results:  # A host call must not run twice.
            node.value = None
    return with_tensors(result, tensors)


# MindSpore's ways to tune recomputation, which cannot change an answer.
RECOMPUTE_OPTIONS = {
    "early_stop",
    "mp_comm_recompute",
    "output_recompute",
    "parallel_optimizer_comm_recompute",
    "recompute_slice_activation",
    "use_reentrant",
}
