"""Layers, by topic."""

from .activation import *
from .algebra import *
from .attention import *
from .basic import *
from .combined import *
from .container import *
from .conv import *
from .dropout import *
from .embedding import *
from .image import *
from .normalization import *
from .padding import *
from .pooling import *
from .rnn_cells import *
from .rnns import *
from .shaping import *
from .sync_batch_norm import *
from .transformer import *
