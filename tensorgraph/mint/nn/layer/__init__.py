"""The layers of `mint.nn`, by topic."""

from .activation import *
from .basic import *
from .conv import *
from .loss import *
from .normalization import *
from .padding import *
from .pooling import *
from .shaping import *
