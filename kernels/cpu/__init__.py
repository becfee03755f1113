"""The CPU back end. Importing `runtime.launcher` loads Numba; importing `backend` does not."""

import os

FIRST_PROCESS = os.getpid()  # A process with another number is a forked child.
