"""Ending the whole job when one rank fails, since the others would wait for it for ever."""

import atexit
import contextlib
import sys
import time
from typing import Any

from ..operators.distributed.mpi import Ranks

_SECONDS_FOR_OUTPUT = 0.2  # An abort makes the launcher drop the text that it has not yet passed on.


def end_job_on_failure(job: Ranks, mpi: Any) -> None:
    """Abort the job at an exception that nothing catches, or if this rank exits while others need it."""
    show = sys.excepthook

    def abort() -> None:
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(AttributeError, OSError, ValueError):
                stream.flush()
        time.sleep(_SECONDS_FOR_OUTPUT)
        mpi.COMM_WORLD.Abort(1)

    def on_exception(*error: Any) -> None:
        try:
            show(*error)
        finally:
            if job.is_usable:
                abort()

    def on_exit() -> None:
        # Python tells no hook of `sys.exit` or of its status. But the exit is one more thing to agree on.
        try:
            if job.is_usable:
                job.meet("the end of its program")
        except (RuntimeError, KeyboardInterrupt) as error:
            print(f"tensorgraph: rank {job.rank} ends the job: {str(error) or 'interrupted'}", file=sys.stderr)
            abort()

    sys.excepthook = on_exception
    atexit.register(on_exit)
