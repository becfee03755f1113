"""How a run calls its callbacks."""

import contextlib
from collections.abc import Callable, Iterable, Iterator

from ..._checkparam import Validator
from ._callback import Callback, RunContext

Callbacks = Callback | Iterable[Callback] | None
_MOMENTS = "begin", "epoch_begin", "step_begin", "step_end", "epoch_end", "end"


@contextlib.contextmanager
def entered(callbacks: Callbacks) -> Iterator[list[Callback]]:
    """Enter each callback's context, and give the list of them."""
    listed = [] if callbacks is None else list(callbacks) if isinstance(callbacks, Iterable) else [callbacks]
    for callback in listed:
        Validator.check_value_type("a callback", callback, Callback, "Model")
    with contextlib.ExitStack() as stack:
        results = map(stack.enter_context, listed)
        yield [new if isinstance(new, Callback) else old for old, new in zip(listed, results, strict=True)]


def notifier(callbacks: list[Callback], context: RunContext, is_nested: bool = False) -> Callable[[str], None]:
    """Return a function that tells the callbacks of a moment. Within `fit`, the short names serve training alone."""
    hooks = {}
    for moment in _MOMENTS:
        name = f"on_{context.original_args().mode}_{moment}"
        default = getattr(Callback, name)
        found = [getattr(callback, name) for callback in callbacks]
        hooks[moment] = [hook for hook in found if not is_nested or getattr(hook, "__func__", None) is not default]

    def notify(moment: str) -> None:
        for hook in hooks[moment]:
            hook(context)

    return notify
