"""Code that `Model` calls as it trains and evaluates."""

from ._callback import Callback, InternalCallbackParam, LambdaCallback, RunContext
from ._calling import CallbackManager
from ._checkpoint import CheckpointConfig, ModelCheckpoint
from ._control import EarlyStopping, LearningRateScheduler, ReduceLROnPlateau
from ._monitors import History, LossMonitor, TimeMonitor
from ._summary_collector import SummaryCollector

# fmt: off
__all__ = [
    "Callback", "CheckpointConfig", "EarlyStopping", "History", "LambdaCallback", "LearningRateScheduler",
    "LossMonitor", "ModelCheckpoint", "ReduceLROnPlateau", "RunContext", "SummaryCollector", "TimeMonitor",
]
# fmt: on

# Libraries with training loops of their own import these.
_CallbackManager, _InternalCallbackParam = CallbackManager, InternalCallbackParam
