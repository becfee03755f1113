"""The CPU back end. Importing `program` loads Numba; importing `memory` does not."""

import os

FIRST_PROCESS = os.getpid()  # A process with another number is a forked child.
