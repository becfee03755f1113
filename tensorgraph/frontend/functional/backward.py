"""Calls whose backward pass the user shapes: with a `bprop`, with hooks, or by computing the forward pass again."""

from collections.abc import Callable, Sequence
from typing import Any

from .. import tree
from .._tensor import Tensor
from ..dispatch import state
from ..functions.promotion import as_tensor
from ..ir import primitives as p
from ..ir.calls import is_tape
from ..ir.node import Kind, Node, as_written, now
from ..recording import Recording
from ..rewrites.custom import custom, on_nodes, or_zeros, with_gradient
from ..rewrites.forward import is_linear
from ..rewrites.loop import without_effects
from ..rewrites.reverse import gradients, reached_by_gradient
from .grad import tensors_in, with_tensors, write_back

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


def with_bprop(name: str, function: Callable[..., Any], bprop: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    """Call a function, whose gradient `bprop(*args, out, dout)` gives."""
    recording = _recording()
    inputs = list(map(recording.node_of, tensors_in(args)))
    result = function(*args)

    def of_tensors(seeds: list[Tensor], outputs: list[Tensor], inputs: list[Tensor]) -> list[Tensor | None]:
        given = with_tensors(args, inputs)
        return _matched(name, bprop(*given, with_tensors(result, outputs), with_tensors(result, seeds)), given)

    def rule(given: list[Node | None], outputs: list[Node], inputs: list[Node]) -> Sequence[Node | None]:
        seeds = list(map(p.identity, or_zeros(given, outputs)))
        found = on_nodes(of_tensors)(list(seeds), outputs, inputs)
        if _recording().is_forward and not is_linear([gradient for gradient in found if gradient], seeds):
            raise TypeError(f"forward mode cannot use {name}, which is not linear in dout; use reverse mode")
        return found

    outputs = custom(list(map(recording.node_of, tensors_in(result))), inputs, rule)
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


def with_hook_around(function: Callable[..., Any], args: tuple[Any, ...], weights: Sequence[Tensor], hook: Hook) -> Any:
    """Call a function. The hook gets the gradients of its arguments and its results, and may replace the first."""
    recording = _recording()
    inputs, reasons = list(map(recording.node_of, tensors_in(args))), list(map(recording.node_of, weights))
    aliases = list(map(recording.alias, inputs))
    proxies = list(map(recording.stand_in, tensors_in(args), aliases))
    result = function(*with_tensors(args, proxies))
    write_back(tensors_in(args), proxies, aliases)
    outputs, count = list(map(recording.node_of, tensors_in(result))), len(inputs)

    def rule(seeds: list[Tensor], *_: Any) -> list[Tensor | None]:
        found = _after_hook(lambda: hook(tuple(seeds[:count]), tuple(seeds[count:])), seeds[:count])
        return [*found, *[None] * len(reasons)]

    # The results' gradients reach the rule as those of zeros that it makes, which can be typed only now. The
    # weights are inputs too, so that the rule runs even if no argument's gradient is asked for.
    messengers = [p.full(0, y.dtype, y.shape) for y in outputs]
    hooked = custom([*inputs, *messengers], [*inputs, *reasons], on_nodes(rule))
    for alias, node in zip(aliases, hooked, strict=False):
        alias.operands = (node,)
    passed = custom(outputs, [*outputs, *hooked[count:]], lambda seeds, *_: seeds * 2)
    return with_tensors(result, recording.tensors_for(passed))


def recompute(block: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a Cell or a function, and keep none of its intermediates for the gradient, which computes them again."""
    kwargs = {name: value for name, value in kwargs.items() if name not in RECOMPUTE_OPTIONS}
    recording, start = state.recording, now()
    result = block(*args, **kwargs)
    if recording is None or not recording.is_differentiating:
        return result
    outputs = list(map(recording.node_of, tensors_in(result)))
    # An alias may be what a gradient is taken for, so that must pass through it.
    inside = as_written(outputs, lambda node: node.serial < start or node.primitive in (p.input_, p.identity))
    reached = dict.fromkeys([*(operand for node in inside for operand in node.operands), *outputs])
    computed = set(inside)
    edges = [node for node in reached if node not in computed]

    def rule(seeds: list[Node | None], _: list[Node], inputs: list[Node]) -> list[Node | None]:
        again = [x if is_tape(x) else p.again(x) for x in inputs]
        copies = without_effects(outputs, dict(zip(edges, again, strict=True)))
        pairs = [(copy, seed) for copy, seed in zip(copies, seeds, strict=True) if seed]
        reached, found = reached_by_gradient([copy for copy, _ in pairs]), gradients(pairs, [[x] for x in again], True)
        return [gradient if x in reached else None for x, gradient in zip(again, found, strict=True)]

    tensors = recording.tensors_for(custom(outputs, edges, rule))
    for node in computed.difference(outputs):
        node.value = node.value if node.primitive.kind is Kind.CALL else None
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
