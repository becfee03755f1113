"""Training loops, metrics, callbacks and checkpoints."""

from . import callback as callback
from . import metrics as metrics
from . import model as model
from . import serialization as serialization
from .callback import *  # noqa: F403
from .metrics import *  # noqa: F403
from .model import *  # noqa: F403
from .serialization import *  # noqa: F403
