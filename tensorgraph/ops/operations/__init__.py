"""Operators as classes: make one, then call it.

Most come from the table of operators. Those that do more than call a function are written out in the files here.
A file that MindSpore has too also lists, in its `__all__`, the classes from the table that MindSpore keeps there.
"""

from ..primitive import Primitive, PrimitiveWithCheck, PrimitiveWithInfer, prim_attr_register
from ._from_table import *
from .array_ops import *
from .comm_ops import *
from .conv_ops import *
from .custom_ops import *
from .detection_ops import *
from .image_ops import *
from .linalg_ops import *
from .loss_ops import *
from .math_ops import *
from .nn_ops import *
from .optimizer_ops import *
from .other_ops import *
from .pool_ops import *
from .random_ops import *
from .reduction_ops import *
from .rnn_ops import *
from .scatter_ops import *
from .sparse_optimizer_ops import *
from .summary_ops import *
