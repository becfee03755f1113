"""What MindSpore 2 keeps under this name: optimizers with parameter groups, and their schedulers."""

from ..compat.names import complete_modules as _complete_modules
from . import optim as optim

_complete_modules()
