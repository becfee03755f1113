"""The progress bar, which only a terminal gets, and only from the first rank."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

from ..operators.distributed import mpi
from .callback._callback import mean_loss


class _BesideBar:
    """A stream that wipes the bar before it writes, so that what callbacks print starts on a clean line."""

    def __init__(self, stream: Any, bar: Any) -> None:
        self._stream, self._bar = stream, bar
        self.is_bar_drawn = True

    def write(self, text: str) -> int:
        if self.is_bar_drawn:
            self._bar.clear()
            self.is_bar_drawn = False
        return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextlib.contextmanager
def progress(title: str, steps: int, shows_loss: bool) -> Iterator[Callable[[Any], None]]:
    """Give a function to call with each step's outputs."""
    if (mpi.joined and mpi.joined.rank) or not (hasattr(sys.stderr, "isatty") and sys.stderr.isatty()):
        yield lambda outputs: None
        return
    from tqdm import tqdm

    with tqdm(desc=title, total=steps, unit="step", leave=False) as bar:
        stream: Any = _BesideBar(sys.stdout, bar)

        def advance(outputs: Any) -> None:
            if bar.update():  # Reading the loss waits for the device, so only a redraw does it.
                stream.is_bar_drawn = True
                if shows_loss:
                    with contextlib.suppress(TypeError, ValueError):  # A custom step may return anything.
                        bar.set_postfix_str(f"loss {mean_loss(outputs):.4g}")

        with contextlib.redirect_stdout(stream):
            yield advance
