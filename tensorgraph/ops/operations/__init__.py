"""Operators as classes: make one, then call it."""

from ..primitive import Primitive, PrimitiveWithCheck, PrimitiveWithInfer, prim_attr_register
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
