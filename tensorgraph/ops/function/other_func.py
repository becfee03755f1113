"""State, effects and transforms."""

from ...functions.state import assign, assign_add, assign_sub, depend, stop_gradient
from ...transforms.grad import get_grad, grad, value_and_grad
from ...transforms.jacobians import derivative, jacfwd, jacrev, jet, jvp, vjp
from ...transforms.vmap import vmap
from ..operations.other_ops import Partial as _Partial
from ..operations.other_ops import Print as _Print
from ..structures import *

partial = _Partial()
print = print_ = _Print()
