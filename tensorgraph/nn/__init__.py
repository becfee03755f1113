"""Networks."""

from .cell import Cell
from .dynamic_lr import *
from .grad import *
from .graph_cell import *
from .layer import *
from .learning_rate_schedule import *
from .learning_rate_schedule import LearningRateSchedule
from .loss.loss import *
from .metrics import *
from .optim import *
from .roc import *
from .wrap import *
