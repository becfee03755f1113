"""Training loops, metrics, callbacks and checkpoints."""

from . import amp as amp
from . import callback as callback
from . import loss_scale_manager as loss_scale_manager
from . import metrics as metrics
from . import model as model
from . import serialization as serialization
from ._sinking import data_sink as data_sink
from .amp import build_train_network as build_train_network
from .callback import *  # noqa: F403
from .loss_scale_manager import *  # noqa: F403
from .metrics import *  # noqa: F403
from .model import *  # noqa: F403
from .serialization import *  # noqa: F403
from .summary import SummaryRecord as SummaryRecord
