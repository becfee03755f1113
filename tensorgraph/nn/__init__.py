"""Networks."""

from .cell import Cell
from .grad import *
from .layer import *
from .loss.loss import *
