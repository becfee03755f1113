"""How a run calls its callbacks."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

from ..._checkparam import Validator
from ._callback import Callback, RunContext

Callbacks = Callback | Iterable[Callback] | None
_MOMENTS = "begin", "epoch_begin", "step_begin", "step_end", "epoch_end", "end"


def _listed(callbacks: Callbacks) -> list[Callback]:
    listed = [] if callbacks is None else list(callbacks) if isinstance(callbacks, Iterable) else [callbacks]
    for callback in listed:
        Validator.check_value_type("a callback", callback, Callback, "Model")
    return listed


@contextlib.contextmanager
def entered(callbacks: Callbacks) -> Iterator[list[Callback]]:
    """Enter each callback's context, and give the list of them."""
    listed = _listed(callbacks)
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


class CallbackManager(Callback):
    """Several callbacks as one. Each of its hooks calls theirs."""

    def __init__(self, callbacks: Callbacks) -> None:
        self._callbacks = _listed(callbacks)
        self._stack = contextlib.ExitStack()
        for moment in _MOMENTS:
            for name in (moment, f"on_train_{moment}", f"on_eval_{moment}"):
                setattr(self, name, functools.partial(self._tell, name))

    def __enter__(self) -> Self:
        self._callbacks = self._stack.enter_context(entered(self._callbacks))
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)

    def _tell(self, name: str, run_context: RunContext) -> None:
        for callback in self._callbacks:
            getattr(callback, name)(run_context)
